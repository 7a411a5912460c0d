//! The kernel IR, source spans and launch facts as plain data, with control-flow analyses.
//!
//! A [`Kernel`] is one flat graph with every call inlined. Registers hold at most 64 bits,
//! zero-extended; aggregates and vectors are several registers.

pub mod address;
mod arithmetic;
pub mod cfg;
mod demands;
mod effects;
mod expr;
mod facts;
pub mod flow;
mod general;
mod kernel;
mod launch;
mod layout;
mod math;
mod op;
pub mod provenance;
mod source;
pub mod uniformity;

pub use arithmetic::{BinOp, Cast, Compare, Pure, Ty, mix};
pub use demands::Demands;
pub use effects::{Effects, Footprint, Length, Orders, Varies, Visible};
pub use expr::{Expr, VarId};
pub use facts::{ArgFact, LaunchFacts, PointerFact, Var, VarKind};
pub use general::Callers;
pub use kernel::{
    Block, BlockId, Edge, Inst, InstId, Kernel, Object, ObjectId, Operand, Param, Reg, Space, Terminator,
};
pub use launch::{Dim3, Fill, Launch, WARP};
pub use layout::{Loop, lay_out};
pub use math::Math;
pub use op::{AtomicOp, BarrierKind, Collective, Op, Order, Phase, Scope, Shuffle, SiteId, Special, Strength};
pub use source::{Frame, Place, SpanId, Spans};
