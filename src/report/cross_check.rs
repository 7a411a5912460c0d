//! What a second solver made of the proofs of a run.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::source_line::Line;

/// The proofs include those that cufix made on the way, as of a patch that it then improved.
#[derive(Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CrossCheck {
    /// Its name and version.
    pub solver: String,
    pub proofs: usize,
    /// The proofs that cufix's own simplifier settled, which left nothing to decide again.
    pub without_solver: usize,
    /// This and the next two count distinct obligations.
    pub agreed: usize,
    pub undecided: usize,
    pub disagreed: usize,
    pub doubts: BTreeSet<Doubt>,
}

/// A proof with an obligation that the second solver did not confirm.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Doubt {
    #[serde(flatten)]
    pub at: Line,
    pub kernel: String,
    /// What the proof is to show.
    pub goal: String,
    /// The second solver disagreed. Otherwise it gave no answer, and the proof rests on Z3 alone.
    pub withdrawn: bool,
    pub reason: String,
}

impl CrossCheck {
    pub(super) fn append(&mut self, other: CrossCheck) {
        self.solver = other.solver;
        self.proofs += other.proofs;
        self.without_solver += other.without_solver;
        self.agreed += other.agreed;
        self.undecided += other.undecided;
        self.disagreed += other.disagreed;
        self.doubts.extend(other.doubts);
    }
}
