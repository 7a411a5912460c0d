//! What the synthesizer hands back. Every location is in the text as it was read.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use cufix_ir::{Launch, Location};

use crate::reasons::{Advice, FixSummary, Idleness};

/// Indices into the units, that unit's kernels, and that kernel's `exploration.findings`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FindingId {
    pub unit: usize,
    pub kernel: usize,
    pub finding: usize,
}

/// What a patch has to leave alone.
pub struct Exclusions<'a> {
    pub errors: &'a BTreeSet<FindingId>,
    /// Takes the location of a barrier in the text as it was read.
    pub barriers: &'a (dyn Fn(&Location) -> bool + Sync),
}

/// What shows that a fix is right.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Confidence {
    Tested,
    Proved,
}

/// What became of a finding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Resolution {
    /// The patch fixes the finding.
    Fix { summary: FixSummary, evidence: Confidence },
    /// A fix that is withheld, or advice where no barrier helps.
    Suggestion(Advice),
}

/// A barrier that nothing needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RedundantBarrier {
    pub place: Location,
    /// The name of the first kernel that runs it.
    pub kernel: String,
    pub message: Idleness,
    /// A proved one is reported as a warning, and any other as a note.
    pub proved: bool,
    pub resolution: Resolution,
    /// For a barrier that the patch removes.
    pub saving: Option<Saving>,
}

/// How many block barriers a block runs on one launch, before and after all the patch's removals.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Saving {
    /// Indices into the units, and into that unit's kernels.
    pub unit: usize,
    pub kernel: usize,
    pub launch: Launch,
    pub before: u64,
    pub after: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Patch {
    /// The whole new text of each file that changes. The old text is in [`cufix_frontend::Unit::sources`].
    pub texts: BTreeMap<Arc<Path>, Vec<u8>>,
    /// For each error that is not ignored, when bugs are being fixed.
    pub resolutions: BTreeMap<FindingId, Resolution>,
    pub redundant: Vec<RedundantBarrier>,
}
