//! The kernel IR, source spans and launch facts as plain data, with control-flow analyses.
//!
//! A [`Kernel`] is one flat graph with every call inlined. Registers hold at most 64 bits,
//! zero-extended; aggregates and vectors are several registers.

pub mod address;
mod arithmetic;
mod assumption;
pub mod cfg;
pub mod conflict;
pub mod deadline;
mod effects;
mod expr;
mod facts;
pub mod flow;
mod general;
pub mod graph;
mod graph_fill;
mod kernel;
mod launch;
mod layout;
mod listing;
mod math;
mod op;
mod origin;
mod pipeline;
mod preconditions;
pub mod provenance;
mod released;
mod source;
pub mod streams;
mod target;
mod tensor_map;
mod test_graph;
mod ty;
pub mod uniformity;
mod unmodelled;

pub use address::{ObjectId, Space};
pub use arithmetic::{BinOp, Cast, Compare, Pure, mix};
pub use assumption::Assumption;
pub use effects::{Effects, Footprint, Length, Orders, Visible};
pub use expr::{Expr, VarId};
pub use facts::{ArgFact, LaunchFacts, PointerFact, Preconditions, Var, VarKind, Violation};
pub use general::Callers;
pub use graph_fill::{GraphFill, GraphPart};
pub use kernel::{Block, BlockId, Edge, Inst, InstId, Kernel, Loop, Object, Operand, Param, Reg, Terminator};
pub use launch::{Dim3, Fill, Launch, WARP};
pub use layout::lay_out;
pub use math::Math;
pub use op::{
    Alignment, AtomicOp, BarrierKind, Collective, Op, Order, Phase, Scope, Shuffle, SiteId, Special, Strength, Varies,
};
pub use origin::Origin;
pub use pipeline::{BoxMode, Bulk, Cluster, Elements, Matrix, Product, TensorMemory};
#[allow(deprecated)]
pub use released::{Demands, Place};
pub use source::{Frame, Location, SpanId, Spans};
pub use target::{AmdGpu, Target};
pub use tensor_map::TensorMap;
pub use test_graph::{GraphShape, TestGraph};
pub use ty::Ty;
pub use unmodelled::Unmodelled;
