//! Finds the barriers that nothing needs.
//!
//! A barrier is one statement in the source, so it goes only if the prover shows it idle in every kernel that runs it.
//! Two barriers can each be idle because of the other, so each is proved together with all that were chosen before it.
//!
//! A removal must survive the next edit. One that rests on today's sizes, on one build, on callers that were not seen
//! or on pointers that do not overlap is a note that names this assumption, and an unsafe fix.
//!
//! Blind spot: the set that goes is found greedily, with a few restarts, so a better one may exist.

mod builds;
mod callers;
mod candidates;
mod choice;
mod idle;
mod need;
mod other_builds;
mod partial;
mod project;
mod references;
mod requires;
mod shapes;
mod warps;

pub use self::idle::idle_barriers;
pub use self::need::{BarrierUse, barrier_use, barriers_on, without_barriers};
