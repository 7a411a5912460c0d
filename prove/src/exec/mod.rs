//! Symbolic execution of one thread: the IR's operations as terms, and its control flow as guards.
//!
//! Both arms of a branch are run, in the order of the layout, and merged where they meet, so the work grows with the
//! code and not with the number of paths. A client chooses a [`Domain`] of values, and says as an [`Executor`] what
//! memory, barriers and loops mean to it.

mod context;
mod domain;
mod executor;
mod launch;
mod obstacle;
mod operations;
mod program;
mod reals;
#[cfg(test)]
mod tests;
mod thread;
mod value;

mod words;

pub use context::{Array, Context, Overflow, SideConditions};
pub use domain::Domain;
pub use executor::Executor;
pub use launch::{BLOCK_LIMITS, Binding, GRID_LIMITS, Launch, MOST_THREADS, Position, listed_values};
pub use obstacle::{Modelled, Obstacle, Opaque};
pub use operations::is_division;
pub use program::{Program, is_used};
pub use thread::{Frontier, Iteration, Jump, Path, Thread, Trap};
pub use value::{Value, signature_of};
pub use words::{Word, default_sign, range_of};
