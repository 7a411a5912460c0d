//! The verifier's answers.

use std::collections::{BTreeMap, BTreeSet};

use cufix_ir::Ty;

use super::claim::{Claim, CoverPoint};
use super::reason::Reason;
use crate::exec::Array;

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

/// The arguments and the contents of one launch.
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
    Unknown(Reason),
}

pub struct Results {
    pub outcomes: BTreeMap<Claim, Outcome>,
    /// How many orders of the threads were run to their end.
    pub schedules: u64,
    /// The cover points of the first target that the premises are sure to rule out.
    pub unreached: BTreeSet<CoverPoint>,
}

impl Results {
    pub(super) fn holding(claims: BTreeSet<Claim>) -> Results {
        let outcomes = claims.into_iter().map(|claim| (claim, Outcome::Holds)).collect();
        Results { outcomes, schedules: 0, unreached: BTreeSet::new() }
    }

    pub(super) fn withdraw_proofs(&mut self, reason: &Reason) {
        let held = self.outcomes.values_mut().filter(|outcome| **outcome == Outcome::Holds);
        held.for_each(|outcome| *outcome = Outcome::Unknown(reason.clone()));
    }
}

/// Why there are no results at all.
#[derive(Clone, Debug)]
pub enum Failure {
    /// No launch and no input meets the `requires`.
    Contradictory,
    /// All the rest would rest on this claim.
    Unproved(Claim),
    Unknown(Reason),
}

impl From<Reason> for Failure {
    fn from(reason: Reason) -> Failure {
        Failure::Unknown(reason)
    }
}

/// One query to Z3, in SMT-LIB.
pub struct Script {
    /// `None` for a side condition.
    pub claim: Option<Claim>,
    pub text: String,
}
