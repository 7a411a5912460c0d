//! Symbolic checks on two arbitrary threads, and the weighted choice of barrier sites.
//!
//! Every check takes all the ways in which a kernel is launched, and holds only if it holds for each.
//! Budgets count work and not seconds, so an answer repeats. Nothing here touches a file.

mod checks;
mod conflict;
pub mod contract;
mod cover;
mod divergence;
mod duty;
mod inputs;
mod launches;
mod order;
mod regions;
mod solver;
mod term;
mod threads;
mod trace;
mod verdict;
mod word;

pub use cover::cheapest_cover;
use cufix_ir::uniformity::Exits;
use cufix_ir::{InstId, Kernel, LaunchFacts};
pub use duty::other_duty;
pub use verdict::{Model, Verdict};

use crate::launches::Launches;
use crate::solver::Wanted;
use crate::word::Overflow;

/// In Z3's units of work, for one call.
const PROOF_BUDGET: u64 = 1_500_000;
const BUDGET: u64 = 1_000_000;
const REACH_BUDGET: u64 = 100_000;

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// A `return` ahead of a barrier that other threads reach counts as divergence.
    pub strict: bool,
}

/// The threads that must reach an instruction together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Group {
    Block,
    /// In each warp, all of these lanes that exist or none, and never another lane.
    Lanes(u32),
}

/// What a removal may assume of pointer parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pointers {
    /// At any offset, unless `__restrict__` or the host's allocations rule it out.
    MayOverlap,
    Distinct,
}

/// Whether the kernel is free of races and of barrier divergence.
pub fn prove(kernel: &Kernel, facts: &[LaunchFacts], options: Options) -> Verdict {
    let exits = if options.strict { Exits::Diverge } else { Exits::Ignored };
    Launches { budget: PROOF_BUDGET, ..launches(kernel, facts) }.verdict(|traced| traced.free_of_bugs(exits))
}

/// Whether the whole group reaches `inst`, a site or a barrier, the same number of times.
pub fn is_uniform(kernel: &Kernel, facts: &[LaunchFacts], inst: InstId, group: Group, exits: Exits) -> Verdict {
    Launches { watched: Some(inst), ..launches(kernel, facts) }.verdict(|traced| traced.uniform(group, exits))
}

/// Whether taking out all of `barriers` at once leaves every pair of conflicting accesses as ordered as it was.
///
/// All of `facts` are premises, so none may be a guess. Unsigned arithmetic is free to wrap around.
pub fn idle(kernel: &Kernel, facts: &[LaunchFacts], barriers: &[InstId], pointers: Pointers) -> Verdict {
    match barriers.iter().find_map(|&barrier| other_duty(kernel, barrier)) {
        Some(duty) => Verdict::Unknown(duty.to_owned()),
        None => Launches { pointers, overflow: Overflow::Wraps, ..launches(kernel, facts) }
            .verdict(|traced| traced.idle(barriers)),
    }
}

/// A launch in which some thread may get to `inst`.
pub fn reach(kernel: &Kernel, facts: &[LaunchFacts], inst: InstId) -> Option<Model> {
    let verdict = Launches { watched: Some(inst), budget: REACH_BUDGET, ..launches(kernel, facts) }.verdict(|traced| {
        let ways = traced.watched().into_iter().flat_map(|event| traced.reaching(event, Wanted::Examples(1)));
        Ok(ways.take(1).collect())
    });
    if let Verdict::Refuted(models) = verdict { models.into_iter().next() } else { None }
}

/// The version of Z3 in use.
pub fn solver_version() -> &'static str {
    z3::full_version()
}

fn launches<'a>(kernel: &'a Kernel, facts: &'a [LaunchFacts]) -> Launches<'a> {
    Launches {
        kernel,
        facts,
        pointers: Pointers::Distinct,
        overflow: Overflow::UsuallyAbsent,
        watched: None,
        budget: BUDGET,
    }
}
