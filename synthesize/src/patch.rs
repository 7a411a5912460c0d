//! What the synthesizer hands back. Every place is in the text as it was read.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use cufix_ir::Place;

/// Indices into the units, that unit's kernels, and that kernel's `exploration.findings`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FindingId {
    pub unit: usize,
    pub kernel: usize,
    pub finding: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Confidence {
    Tested,
    Proved,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Remedy {
    /// The patch mends the finding.
    Fix { summary: String, evidence: Confidence },
    /// A fix that is withheld, or advice where no barrier helps.
    Suggestion(String),
}

/// A barrier that nothing needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Redundant {
    pub place: Place,
    /// The name of the first kernel that runs it.
    pub kernel: String,
    pub message: String,
    /// A warning if so, else a note.
    pub proved: bool,
    pub remedy: Remedy,
}

#[derive(Clone, Debug, Default)]
pub struct Patch {
    /// The whole new text of each file that changes. The old text is in [`cufix_frontend::Unit::sources`].
    pub texts: BTreeMap<Arc<Path>, Vec<u8>>,
    /// For each error that is not ignored, when bugs are being mended.
    pub remedies: BTreeMap<FindingId, Remedy>,
    pub redundant: Vec<Redundant>,
}
