//! How much work one verification may do.

use super::reason::Reason;
use crate::exec::{Context, Overflow, SideConditions};
use crate::logic::solver::Solver;

/// In Z3's units, for one query about a claim.
pub const CLAIM_WORK: u64 = 6_000_000;
/// The same, for a method whose work Z3 counts loosely.
pub const EXACT_WORK: u64 = 400_000;
const SOLVER_WORK: u64 = 40_000_000;
/// Instructions run, and parts of the terms built.
const EXECUTION_WORK: u64 = 20_000_000;

pub fn context(side_conditions: SideConditions) -> Context {
    Context::new(Overflow::Wraps, side_conditions, Solver { budget: SOLVER_WORK, ..Solver::default() })
}

pub fn spend(cx: &mut Context, steps: u64) -> Result<(), Reason> {
    cx.terms.work = cx.terms.work.saturating_add(steps);
    if cx.terms.work > EXECUTION_WORK { Err(Reason::ExecutionBudget) } else { Ok(()) }
}
