//! The prover's answers.

use std::collections::BTreeMap;

use cufix_ir::Fill;
use cufix_ir::address::BufferId;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Verdict {
    /// With what the proof assumes beyond the launch facts.
    Proved(Vec<String>),
    /// The claim fails in the prover's picture of the kernel, which allows more than the kernel does.
    /// A model is a bug only once the simulator confirms it.
    Refuted(Vec<Model>),
    /// With the reason.
    Unknown(String),
}

impl Verdict {
    pub fn is_proved(&self) -> bool {
        matches!(self, Verdict::Proved(_))
    }
}

/// A launch that the solver found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Model {
    /// Which of the launch facts it meets.
    pub facts: usize,
    /// One for each of their variables.
    pub values: Vec<u64>,
    /// The linear indices of the blocks that hold the threads concerned.
    pub blocks: Vec<u64>,
    /// Contents that give the loads on the way the values that the solver chose.
    pub fills: BTreeMap<BufferId, Fill>,
    /// What the solver could not rule out, as in "the accesses at lines 7 and 9 may race".
    pub doubt: String,
}
