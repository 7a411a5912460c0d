//! LLVM IR to cufix's own.
//!
//! LLVM only inlines and turns locals into registers. No pass runs that could merge, move or drop an
//! access or a barrier: optimisers assume that there are no races, and hide them.

mod builder;
mod calls;
mod cluster;
mod constants;
mod function;
mod in_flight;
mod instructions;
mod intrinsics;
mod kernel;
mod libdevice;
mod lowering;
mod math;
mod matrix;
mod mbarrier;
mod prepare;
mod ptx;
mod runtime;
mod simplify;
pub mod source_effects;
mod warp;
mod wavefront;

pub use self::kernel::kernels;
