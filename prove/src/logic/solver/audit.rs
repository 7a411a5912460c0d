//! Lets the caller see, and veto, the solver's answers that a proof rests on.
//!
//! A proof is taken to rest on every `unsat` that was given while it was made. Blind spot: what dataflow, the
//! simplifier and the lemmas say never comes to the solver as a question, so no auditor sees it.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use cufix_ir::Kernel;
use serde::{Deserialize, Serialize};
use thiserror::Error;

/// What a proof is to show.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Goal {
    RaceFreedom,
    /// The threads reach a barrier at this line together.
    Uniformity(u32),
    /// The barriers at these lines are idle together.
    Idleness(BTreeSet<u32>),
    Contracts,
}

impl fmt::Display for Goal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Goal::RaceFreedom => f.write_str("freedom from races and divergence"),
            Goal::Uniformity(line) => write!(f, "uniformity at line {line}"),
            Goal::Idleness(lines) => {
                let (plural, lines) = (if lines.len() > 1 { "s" } else { "" }, lines.iter().map(u32::to_string));
                write!(f, "idleness of the barrier{plural} at line{plural} {}", Vec::from_iter(lines).join(", "))
            }
            Goal::Contracts => f.write_str("contracts"),
        }
    }
}

pub struct Proof<'a> {
    pub kernel: &'a Kernel,
    pub goal: Goal,
    /// Standalone SMT-LIB scripts, each of which Z3 found unsatisfiable.
    pub obligations: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, Error, PartialEq, Eq, Serialize, Deserialize)]
#[error("the proof is withdrawn, since a second solver disagrees with Z3")]
pub struct Disputed;

pub trait Auditor: Send + Sync {
    /// An error withdraws the proof.
    fn review(&self, proof: Proof) -> Result<(), Disputed>;
}

thread_local! {
    static AUDITOR: RefCell<Option<Arc<dyn Auditor>>> = const { RefCell::new(None) };
    /// The obligations so far of the innermost proof in progress, if that is audited.
    static OBLIGATIONS: RefCell<Option<BTreeSet<String>>> = const { RefCell::new(None) };
}

/// For the proofs that this thread makes from now on.
pub fn set_auditor(auditor: Option<Arc<dyn Auditor>>) {
    AUDITOR.set(auditor);
}

/// If so, a stored verdict must not stand in for a proof.
pub fn has_auditor() -> bool {
    AUDITOR.with_borrow(Option::is_some)
}

/// Runs `attempt`, and has the auditor review its result if that `is_proof`.
pub(crate) fn audited<T>(
    kernel: &Kernel,
    goal: Goal,
    attempt: impl FnOnce() -> T,
    is_proof: impl FnOnce(&T) -> bool,
) -> Result<T, Disputed> {
    let Some(auditor) = AUDITOR.with_borrow(Clone::clone) else { return Ok(attempt()) };
    let outer = OBLIGATIONS.replace(Some(BTreeSet::new()));
    let result = attempt();
    let obligations = OBLIGATIONS.replace(outer).unwrap_or_default();
    if is_proof(&result) {
        auditor.review(Proof { kernel, goal, obligations })?;
    }
    Ok(result)
}

/// `script` is called only if the query is wanted.
pub(super) fn record_unsat(script: impl FnOnce() -> String) {
    OBLIGATIONS.with_borrow_mut(|all| _ = all.as_mut().map(|all| all.insert(script())));
}
