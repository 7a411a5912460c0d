//! Proofs that hold only because their premises leave out what the kernel is for.
//!
//! A loop that the host's own constants skip is no fault of the contract. So a part of the kernel counts as ruled out
//! when no launch reaches it under the `requires`, and a simulated one does without them.

use std::collections::BTreeSet;

use cufix_prove::contract::{Claim, Contract, Part};

use super::case::Case;
use super::decide::{Decision, Verdict};
use super::samples::{self, Sample};
use super::witness;

/// What one way of launching a kernel leaves out.
#[derive(Default)]
pub struct Gaps {
    unreached: BTreeSet<Part>,
    /// Those of them that are left out through a fault of the contract.
    ruled_out: BTreeSet<Part>,
}

impl Gaps {
    /// `unreached` are the parts that the proof found no way to.
    pub fn new(case: &Case, samples: &[Sample], mut unreached: BTreeSet<Part>) -> Gaps {
        // The solver does not see that a `forall` has no model for most sizes, but the samples do.
        let without_input = samples.iter().filter(|sample| sample.input.is_none());
        let mut ruled_out: BTreeSet<Part> = without_input.flat_map(|it| witness::reachable(&it.launch)).collect();
        for sample in samples.iter().filter(|sample| sample.input.is_some()) {
            if !ruled_out.is_empty() {
                ruled_out = &ruled_out - &sample.run().map(|run| run.reached).unwrap_or_default();
            }
        }
        let contract = case.sides[0].0;
        if !unreached.is_empty() && contract.requires.len() + contract.guards.len() > 0 {
            let free = samples::small_launches(&case.without_requires());
            let reachable: BTreeSet<Part> = free.iter().flat_map(witness::reachable).collect();
            ruled_out.extend(unreached.iter().filter(|part| free.is_empty() || reachable.contains(part)));
        }
        ruled_out.extend(unreached.iter().filter(|part| matches!(part, Part::Range(_))));
        unreached.extend(&ruled_out);
        Gaps { unreached, ruled_out }
    }
}

/// Takes back the empty proofs of one kernel. `decisions` has one for each way of launching it, and `broken` tells of a
/// launch of the host's that the premises leave out.
pub fn withdraw(contract: &Contract, decisions: &mut [&mut Decision], broken: Option<String>) {
    let ruled_out = decisions.iter().flat_map(|decision| &decision.gaps.ruled_out).copied();
    let everywhere = ruled_out.filter(|part| decisions.iter().all(|it| it.gaps.unreached.contains(part)));
    let everywhere: BTreeSet<Part> = everywhere.collect();
    let why_empty = |claim: &Claim| {
        let reason = |part: &Part| match *part {
            Part::Loop(header) => {
                let line = contract.kernel.spans.place(contract.kernel.block(header).end_span).line;
                Some(format!("under the `requires`, the loop at line {line} is never seen to run"))
            }
            Part::Stores => Some("under the `requires`, the kernel is never seen to store a result".to_owned()),
            Part::Range(clause) | Part::Conclusion(clause) if *claim != Claim::Clause(clause) => None,
            Part::Range(_) => Some("the range of its `forall` is empty in every launch that is allowed".to_owned()),
            Part::Conclusion(_) => Some("the `requires` leave no case that it speaks of".to_owned()),
        };
        broken.clone().or_else(|| everywhere.iter().find_map(reason))
    };
    // A protocol is checked on every path, and has no premises.
    let is_protocol = |claim: &Claim| contract.protocols.iter().any(|it| *claim == Claim::Clause(it.0));
    for (claim, verdict) in decisions.iter_mut().flat_map(|decision| &mut decision.verdicts) {
        if matches!(verdict, Verdict::EverySize | Verdict::ThisLaunch)
            && !is_protocol(claim)
            && let Some(why) = why_empty(claim)
        {
            *verdict = Verdict::Unknown(why);
        }
    }
}
