//! Race freedom, barrier divergence and idle barriers, by the two-thread reduction of GPUVerify.
//!
//! The kernel is traced once, for an arbitrary thread. A second thread is a copy of that trace with symbols of its own,
//! and each pair of accesses that may conflict gives an obligation. Every check takes all the launch facts of a kernel,
//! and holds only if it holds for each.

mod any_launch;
mod attempts;
mod candidates;
mod checks;
mod conflicts;
mod counterexample;
mod discharge;
mod divergence;
mod followed;
mod inputs;
mod instructions;
mod invariants;
mod loads;
mod loop_lemmas;
mod loops;
mod obligation;
mod options;
mod order;
mod pairs;
mod problem;
mod purpose;
mod recorder;
mod recurrences;
mod regions;
mod sharpen;
mod slice;
mod stand_ins;
mod strides;
mod tables;
mod tickets;
mod trace;
mod tracer;
mod verdict;
mod writes;

pub use any_launch::any_launch;
use cufix_ir::uniformity::Exits;
use cufix_ir::{InstId, Kernel, LaunchFacts};
pub use options::{Group, Hint, Hints, Options, Pointers};
pub use purpose::{Purpose, other_purpose};
pub use stand_ins::with_warp_syncs;
pub use verdict::{Counterexample, Hazard, Reason, Verdict};

use self::discharge::Effort;
use self::problem::Problem;
use crate::exec::Overflow;
use crate::logic::solver::audit::Goal;

/// In Z3's units of work, for one call.
const PROOF_BUDGET: u64 = 2_000_000;
const REFUTING_BUDGET: u64 = 1_500_000;
const BUDGET: u64 = 1_000_000;
const REACH_BUDGET: u64 = 100_000;
const COUNTEREXAMPLES: Effort = Effort::Examples(3);

/// Whether the kernel is free of races and of barrier divergence. This does not rest on lockstep, so a thread's values
/// do not depend on what its wavefront does between two barriers.
pub fn prove(kernel: &Kernel, facts: &[LaunchFacts], options: Options) -> Verdict {
    Problem { budget: PROOF_BUDGET, ..problem(kernel, facts) }
        .verdict(Goal::RaceFreedom, |checker| checker.free_of_bugs(options.exits(), COUNTEREXAMPLES))
}

/// As [`prove`], with more candidates for the invariants of loops, and with lockstep where the target has it.
pub fn prove_with_hints(kernel: &Kernel, facts: &[LaunchFacts], options: Options, hints: Hints) -> Verdict {
    race_freedom(Problem { budget: PROOF_BUDGET, hints, ..problem(kernel, facts) }, options, COUNTEREXAMPLES)
}

/// As [`prove_with_hints`], for when no counterexample will be run. With no hints there are no second tries either.
pub fn prove_only(kernel: &Kernel, facts: &[LaunchFacts], options: Options, hints: Option<Hints>) -> Verdict {
    let (refines, hints) = (hints.is_some(), hints.unwrap_or(&Vec::new));
    race_freedom(Problem { budget: PROOF_BUDGET, refines, hints, ..problem(kernel, facts) }, options, Effort::First)
}

/// Lockstep makes every obligation bigger, and few kernels need it, so it comes second.
fn race_freedom(problem: Problem, options: Options, effort: Effort) -> Verdict {
    let verdict = |it: Problem| it.verdict(Goal::RaceFreedom, |checker| checker.free_of_bugs(options.exits(), effort));
    match verdict(problem) {
        Verdict::Refuted(_) if problem.kernel.target.is_lockstep() => verdict(Problem { lockstep: true, ..problem }),
        first => first,
    }
}

/// Launches on which the kernel may race or diverge, for when no proof is wanted. That saves the second tries.
pub fn refute(kernel: &Kernel, facts: &[LaunchFacts], options: Options) -> Verdict {
    Problem { budget: REFUTING_BUDGET, refines: false, lockstep: kernel.target.is_lockstep(), ..problem(kernel, facts) }
        .verdict(Goal::RaceFreedom, |checker| checker.free_of_bugs(options.exits(), COUNTEREXAMPLES))
}

/// Whether the whole group reaches `inst`, a site or a barrier, the same number of times.
pub fn is_uniform(kernel: &Kernel, facts: &[LaunchFacts], inst: InstId, group: Group, exits: Exits) -> Verdict {
    let goal = Goal::Uniformity(kernel.location_of(inst).line);
    Problem { watched: Some(inst), ..problem(kernel, facts) }.verdict(goal, |checker| checker.uniform(group, exits))
}

/// Whether taking out all of `barriers` at once leaves every pair of conflicting accesses as ordered as it was.
///
/// All of `facts` are premises, so none may be a guess. Unsigned arithmetic is free to wrap around.
pub fn idle(kernel: &Kernel, facts: &[LaunchFacts], barriers: &[InstId], pointers: Pointers) -> Verdict {
    let verdict = |kernel: &Kernel, barriers: &[InstId]| {
        let goal = Goal::Idleness(barriers.iter().map(|&barrier| kernel.location_of(barrier).line).collect());
        Problem { pointers, overflow: Overflow::Undefined, ..problem(kernel, facts) }
            .verdict(goal, |checker| checker.idle(barriers))
    };
    match barriers.iter().find_map(|&barrier| other_purpose(kernel, barrier)) {
        Some(purpose) => stand_ins::with_progress_cell(kernel, barriers)
            .map(|(kernel, barriers)| verdict(&kernel, &barriers))
            .filter(Verdict::is_proved)
            .unwrap_or(Verdict::Unknown(Reason::OtherPurpose(purpose))),
        None => verdict(kernel, barriers),
    }
}

/// A launch in which some thread may get to `inst`.
pub fn reach(kernel: &Kernel, facts: &[LaunchFacts], inst: InstId) -> Option<Counterexample> {
    let verdict = Problem { watched: Some(inst), budget: REACH_BUDGET, refines: false, ..problem(kernel, facts) }
        .try_verdict(|checker| {
            let reached =
                checker.watched().into_iter().flat_map(|event| checker.unreachable(event, Effort::Examples(1)));
            Ok(reached.take(1).collect())
        });
    if let Ok(Verdict::Refuted(examples)) = verdict { examples.into_iter().next() } else { None }
}

fn problem<'a>(kernel: &'a Kernel, facts: &'a [LaunchFacts]) -> Problem<'a> {
    let (pointers, overflow) = (Pointers::Distinct, Overflow::UsuallyAbsent);
    Problem {
        kernel,
        facts,
        pointers,
        overflow,
        watched: None,
        refines: true,
        lockstep: false,
        hints: &Vec::new,
        budget: BUDGET,
    }
}
