//! Withdraws vacuous proofs, which hold only because the preconditions exclude what the kernel is for.
//!
//! A loop that the host's own constants skip is no fault of the contract. So a point of the kernel counts as ruled out
//! when no launch reaches it under the `requires`, and a simulated one does without them.

use std::collections::BTreeSet;

use cufix_prove::verify::{Claim, Contract, CoverPoint};

use super::case::Case;
use super::reason::Reason;
use super::samples::{self, Sample};
use super::verdict::{CaseResult, Reachability, Verdict};
use super::witness;

/// Works out which of the parts that the proof found `unreached` are ruled out by the contract.
pub fn reachability(case: &Case, samples: &[Sample], mut unreached: BTreeSet<CoverPoint>) -> Reachability {
    // The solver does not see that a `forall` has no model for most sizes, but the samples do.
    let without_input = samples.iter().filter(|sample| sample.input.is_none());
    let mut ruled_out: BTreeSet<CoverPoint> = without_input.flat_map(|it| witness::reachable(&it.launch)).collect();
    for sample in samples.iter().filter(|sample| sample.input.is_some()) {
        if !ruled_out.is_empty() {
            ruled_out = &ruled_out - &sample.run().map(|run| run.reached).unwrap_or_default();
        }
    }
    let contract = case.sides[0].0;
    if !unreached.is_empty() && contract.requires.len() + contract.guards.len() > 0 {
        let free = samples::small_launches(&case.without_requires());
        let reachable: BTreeSet<CoverPoint> = free.iter().flat_map(witness::reachable).collect();
        ruled_out.extend(unreached.iter().filter(|point| free.is_empty() || reachable.contains(point)));
    }
    ruled_out.extend(unreached.iter().filter(|point| matches!(point, CoverPoint::Range(_))));
    unreached.extend(&ruled_out);
    Reachability { unreached, ruled_out }
}

/// Withdraws the vacuous proofs of one kernel. `results` has an entry for each launch configuration. `uncovered_launch`
/// is set if the host can make a launch that the proofs do not cover, and then all of them go.
pub fn withdraw(contract: &Contract, results: &mut [&mut CaseResult], uncovered_launch: Option<Reason>) {
    let ruled_out = results.iter().flat_map(|result| &result.reachability.ruled_out).copied();
    let everywhere = ruled_out.filter(|point| results.iter().all(|it| it.reachability.unreached.contains(point)));
    let everywhere: BTreeSet<CoverPoint> = everywhere.collect();
    let why_vacuous = |claim: &Claim| {
        let reason = |point: &CoverPoint| match *point {
            CoverPoint::Loop(header) => {
                let line = contract.kernel.spans.location(contract.kernel.block(header).end_span).line;
                Some(Reason::LoopNeverRuns(line))
            }
            CoverPoint::Stores => Some(Reason::NoStoreRuns),
            CoverPoint::Range(clause) | CoverPoint::Conclusion(clause) if *claim != Claim::Clause(clause) => None,
            CoverPoint::Range(_) => Some(Reason::EmptyRange),
            CoverPoint::Conclusion(_) => Some(Reason::NoCaseLeft),
        };
        uncovered_launch.clone().or_else(|| everywhere.iter().find_map(reason))
    };
    // A protocol is checked on every path, and has no preconditions.
    let is_protocol = |claim: &Claim| contract.protocols.iter().any(|it| *claim == Claim::Clause(it.0));
    for (claim, verdict) in results.iter_mut().flat_map(|result| &mut result.verdicts) {
        if matches!(verdict, Verdict::ProvedForEverySize | Verdict::ProvedForThisLaunch)
            && !is_protocol(claim)
            && let Some(why) = why_vacuous(claim)
        {
            *verdict = Verdict::Unknown(why);
        }
    }
}
