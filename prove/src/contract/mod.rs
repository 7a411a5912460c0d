//! Proves that a kernel meets its contracts, for one launch or for every size.
//!
//! Integers wrap as on the device, and floats are real numbers. Whatever has no model gives an unknown outcome with its
//! reason. A claim is refuted only by an example that the caller has confirmed.

mod algebra;
mod arithmetic;
mod bounded;
mod launch;
mod memory;
mod parts;
mod paths;
pub mod protocols;
mod samples;
mod sizes;
mod solver;
mod spec;
mod values;

use std::collections::{BTreeMap, BTreeSet};

use cufix_ir::address::BufferId;
use cufix_ir::{Kernel, LaunchFacts, Op, Place, Terminator, Ty, VarId};

use self::bounded::Bounded;
pub use self::parts::Part;
pub use self::samples::{open_sizes, replace};
use self::solver::{Doubts, Logic};
pub use self::spec::{Breach, Concrete, Contract, Spec, probe};

pub const NO_INPUT: &str = "no input was found that meets its `requires`";
const WRITES_VARIABLE: &str = "only buffers are compared, and a kernel writes a global variable";

/// A kernel with one way of launching it. Of two subjects the first is compared with the second, and the facts of both
/// have the same variables and number their buffers alike.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub contract: &'a Contract,
    pub facts: &'a LaunchFacts,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Claim {
    /// No two threads race, and no access lies outside a variable or an allocation.
    Safe,
    Assert(Place),
    /// An `ensures` or an `invariant`, by the index of its clause.
    Clause(usize),
    /// Two kernels leave the same results.
    Same,
}

impl Claim {
    /// The places of a kernel's assertions, traps and assumptions.
    pub fn asserts(kernel: &Kernel) -> BTreeSet<Place> {
        let traps = kernel.blocks.iter().filter(|block| matches!(block.end, Terminator::Trap)).map(|it| it.end_span);
        let assumed = kernel.insts().filter(|(_, inst)| inst.op == Op::Assume).map(|(_, inst)| inst.span);
        traps.chain(assumed).map(|span| kernel.spans.place(span).clone()).collect()
    }

    pub fn all(subjects: &[Subject], with_invariants: bool) -> BTreeSet<Claim> {
        let mut all = BTreeSet::from([Claim::Safe]);
        for Subject { contract, .. } in subjects {
            all.extend(Claim::asserts(&contract.kernel).into_iter().map(Claim::Assert));
            all.extend(contract.invariants.iter().filter(|_| with_invariants).map(|it| Claim::Clause(it.0)));
        }
        match subjects {
            [only] => all.extend(only.contract.ensures.iter().map(|it| Claim::Clause(it.0))),
            _ => _ = all.insert(Claim::Same),
        }
        all
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Array {
    Buffer(BufferId),
    /// A global variable, by its symbol.
    Variable(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Element {
    pub array: Array,
    /// In bytes.
    pub offset: i64,
    pub ty: Ty,
    pub bits: u64,
}

impl Element {
    /// No offset is as great.
    pub const FARTHEST: u64 = 1 << 38;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Example {
    /// One for each variable of the launch facts.
    pub values: Vec<u64>,
    /// All other elements of a buffer are zero.
    pub elements: Vec<Element>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Holds,
    Refuted(Example),
    Unknown(String),
}

pub struct Results {
    pub outcomes: BTreeMap<Claim, Outcome>,
    /// How many orders of the threads were run to their end.
    pub schedules: u64,
    /// The parts of the first subject that the premises are sure to rule out.
    pub unreached: BTreeSet<Part>,
}

impl Results {
    fn holding(claims: BTreeSet<Claim>) -> Results {
        let outcomes = claims.into_iter().map(|claim| (claim, Outcome::Holds)).collect();
        Results { outcomes, schedules: 0, unreached: BTreeSet::new() }
    }

    fn doubt_all(&mut self, why: &str) {
        let held = self.outcomes.values_mut().filter(|outcome| **outcome == Outcome::Holds);
        held.for_each(|outcome| *outcome = Outcome::Unknown(why.to_owned()));
    }
}

/// Why there are no results at all.
#[derive(Clone, Debug)]
pub enum Failure {
    /// No launch and no input meets the `requires`.
    Contradictory,
    /// All the rest would rest on this claim.
    Unproved(Claim),
    Unknown(String),
}

impl From<String> for Failure {
    fn from(why: String) -> Failure {
        Failure::Unknown(why)
    }
}

/// One question to Z3, in SMT-LIB.
pub struct Script {
    /// `None` for a side condition.
    pub claim: Option<Claim>,
    pub text: String,
}

/// `scripts` gets the questions, if they are wanted.
fn solving<T: Send + Sync>(
    doubts: Doubts,
    scripts: Option<&mut Vec<Script>>,
    work: impl FnOnce(&mut Logic) -> T + Send + Sync,
) -> T {
    // A context of its own keeps the answers independent of what the thread solved before.
    z3::with_z3_config(&z3::Config::new(), || {
        let mut logic = Logic::new(doubts, scripts.is_some());
        let result = work(&mut logic);
        scripts.into_iter().zip(logic.scripts).for_each(|(all, own)| all.extend(own));
        result
    })
}

/// The dimensions of the launches must be constants. `confirms` tells whether a claim fails on an example.
pub fn in_one_launch(
    subjects: &[Subject],
    checks_invariants: bool,
    confirms: &(dyn Fn(&Claim, &Example) -> bool + Sync),
    scripts: Option<&mut Vec<Script>>,
) -> Result<Results, Failure> {
    solving(Doubts::Stand, scripts, |logic| Bounded { subjects, checks_invariants, confirms }.verify(logic))
}

/// Refutes nothing. The proof is empty unless some input meets the `requires`, which is for the caller to show.
pub fn for_every_size(subjects: &[Subject], scripts: Option<&mut Vec<Script>>) -> Result<Results, Failure> {
    solving(Doubts::Asked, scripts, |logic| sizes::verify(logic, subjects))
}

/// An input that meets the `requires`, in a launch with no open size. The solver's own need not, since it does not
/// know every function, so `confirms` has the last word.
pub fn some_input(subjects: &[Subject], confirms: &(dyn Fn(&Example) -> bool + Sync)) -> Option<Example> {
    solving(Doubts::Stand, None, |logic| bounded::some_input(logic, subjects, confirms))
}

/// A few choices of small values for [`open_sizes`]. The launch of one may still be illegal.
pub fn samples(subjects: &[Subject]) -> Result<Vec<Vec<(VarId, u64)>>, Failure> {
    let mut found = Vec::new();
    for number in 0..samples::SAMPLES {
        let sample = z3::with_z3_config(&z3::Config::new(), || samples::sample(subjects, number))?;
        found.extend(sample.filter(|sample| !found.contains(sample)));
    }
    Ok(found)
}
