//! What a report says about one barrier: whether it is needed, and what its removal saves.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::source_line::Line;

/// The answer of `cufix explain`. The report's findings are the races that appear without the barrier.
#[derive(Serialize, Deserialize)]
pub struct Barrier {
    #[serde(flatten)]
    pub at: Line,
    pub status: BarrierStatus,
    pub reason: String,
    /// The kernels that race without it.
    pub needed_by: Vec<String>,
    pub suggestion: Option<String>,
    pub saving: Option<Saving>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum BarrierStatus {
    /// A race appears without it.
    Needed,
    /// It is proved idle as long as the other barriers stay.
    Idle,
    /// No race appears, and a proof is lacking or rests on an assumption.
    MaybeIdle,
    /// No race appears, and it stays for another reason.
    Kept,
}

/// How many block barriers one block runs on a simulated launch, before and after the removals in its kernel.
#[derive(Serialize, Deserialize)]
pub struct Saving {
    pub kernel: String,
    pub launch: String,
    pub before: u64,
    pub after: u64,
}

impl fmt::Display for Saving {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Saving { kernel, launch, before, after } = self;
        write!(f, "barriers run by a block of `{kernel}`: {before} before, {after} after ({launch})")
    }
}
