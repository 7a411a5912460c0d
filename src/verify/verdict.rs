//! The answer for each obligation of a case, and what its proofs reached.

use std::collections::{BTreeMap, BTreeSet};

use cufix_prove::verify::{Claim, CoverPoint, Example};

use super::case::Case;
use super::reason::Reason;

pub enum Verdict<'a> {
    ProvedForEverySize,
    ProvedForThisLaunch,
    Unknown(Reason),
    /// The launch of the case in which it fails, and the counterexample.
    Refuted(Box<(Case<'a>, Example)>),
}

pub struct CaseResult<'a> {
    pub verdicts: BTreeMap<Claim, Verdict<'a>>,
    /// The most thread orders that were explored in one launch.
    pub schedules: u64,
    pub reachability: Reachability,
}

/// The parts of a kernel and its contract that one launch configuration does not reach.
#[derive(Default)]
pub struct Reachability {
    pub unreached: BTreeSet<CoverPoint>,
    /// The unreached parts that the contract is to blame for, and not the host's constants.
    pub ruled_out: BTreeSet<CoverPoint>,
}
