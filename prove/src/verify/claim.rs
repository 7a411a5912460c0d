//! What is to be proved of a kernel, and what a run leaves for the solver.

use std::collections::{BTreeMap, BTreeSet};

use cufix_ir::{BlockId, Kernel, LaunchFacts, Location, Op, Terminator};

use super::reason::Reason;
use super::spec::tree::Contract;
use crate::logic::Fact;

/// A kernel with one set of launch facts. Of two targets the first is compared with the second, and the facts of both
/// have the same variables and number their buffers alike.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub contract: &'a Contract,
    pub facts: &'a LaunchFacts,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Claim {
    /// No two threads race, and no access lies outside a variable or an allocation.
    Safe,
    Assert(Location),
    /// An `ensures` or an `invariant`, by the index of its clause.
    Clause(usize),
    /// Two kernels leave the same results.
    Same,
}

impl Claim {
    /// The locations of a kernel's assertions, traps and assumptions.
    pub fn asserts(kernel: &Kernel) -> BTreeSet<Location> {
        let traps = kernel.blocks.iter().filter(|block| matches!(block.end, Terminator::Trap)).map(|it| it.end_span);
        let assumed = kernel.insts().filter(|(_, inst)| inst.op == Op::Assume).map(|(_, inst)| inst.span);
        traps.chain(assumed).map(|span| kernel.spans.location(span).clone()).collect()
    }

    pub fn all(targets: &[Target], with_invariants: bool) -> BTreeSet<Claim> {
        let mut all = BTreeSet::from([Claim::Safe]);
        for Target { contract, .. } in targets {
            all.extend(Claim::asserts(&contract.kernel).into_iter().map(Claim::Assert));
            all.extend(contract.invariants.iter().filter(|_| with_invariants).map(|it| Claim::Clause(it.0)));
        }
        match targets {
            [only] => all.extend(only.contract.ensures.iter().map(|it| Claim::Clause(it.0))),
            _ => _ = all.insert(Claim::Same),
        }
        all
    }
}

/// Something that a launch must be able to reach, or a proof is vacuous.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CoverPoint {
    /// An iteration of the loop with this header.
    Loop(BlockId),
    /// Any store to global memory.
    Stores,
    /// The ranges of the `forall`s of an `ensures`, by the index of its clause.
    Range(usize),
    /// What an `ensures` says, past its ranges and the left sides of its `==>`, with a term in each sum.
    Conclusion(usize),
}

#[derive(Clone, Default)]
pub struct Obligations {
    /// For each claim, the conditions under which it fails. It holds if none of them can.
    pub violations: BTreeMap<Claim, Vec<Fact>>,
    /// The claims that could not be put into terms.
    pub unmodelled: BTreeMap<Claim, Reason>,
    /// For each block, the conditions under which a thread comes to it.
    pub visits: BTreeMap<BlockId, BTreeSet<Fact>>,
}

impl Obligations {
    pub fn add(&mut self, claim: Claim, violation: Fact) {
        if violation != Fact::FALSE {
            self.violations.entry(claim).or_default().push(violation);
        }
    }

    pub fn of(&self, claim: &Claim) -> &[Fact] {
        self.violations.get(claim).map_or(&[], Vec::as_slice)
    }
}

/// Each violation once. A claim with none gets a false one, so that it too has a query to show.
pub fn distinct(violations: &[Fact]) -> Vec<Fact> {
    if violations.is_empty() {
        vec![Fact::FALSE]
    } else {
        BTreeSet::from_iter(violations).into_iter().copied().collect()
    }
}
