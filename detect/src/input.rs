//! What to run, and within what limits.

use cufix_ir::Launch;
use serde::{Deserialize, Serialize};

/// A point in the space of launches. It fits every compile of the same kernel.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Input {
    /// Which of the kernel's launch facts it meets.
    pub facts: usize,
    /// One for each of their variables.
    pub values: Vec<u64>,
    pub launch: Launch,
    /// Blocks to run besides the usual sample of a big grid, by linear index.
    pub blocks: Vec<u64>,
    /// The steps after which the search stopped it. To run it much further again would only cost time.
    pub cut_at: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Blocks {
    All,
    /// The first, the last, neighbours on each axis, and these.
    Sample(Vec<u64>),
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub blocks: Blocks,
    /// Instructions, each weighted by the lanes that run it.
    pub max_steps: u64,
    pub strict: bool,
}

impl Settings {
    /// The most that the search spends on one input.
    pub(crate) const SEARCH_STEPS: u64 = 600_000_000;

    /// As the search ran this input.
    pub fn for_input(input: &Input, strict: bool) -> Settings {
        // Markers and new barriers take steps of their own.
        let max_steps = input.cut_at.map_or(Settings::SEARCH_STEPS, |steps| steps + steps / 2);
        Settings { blocks: Blocks::Sample(input.blocks.clone()), max_steps, strict }
    }

    /// Every block, with a budget that only an endless kernel spends.
    pub fn whole_grid(strict: bool) -> Settings {
        Settings { blocks: Blocks::All, max_steps: 50_000_000_000, strict }
    }
}

#[derive(Clone, Debug, Default)]
pub struct SearchOptions {
    pub seed: u64,
    pub strict: bool,
    /// Tried first: inputs kept from another compile of the kernel, or the solver's models.
    pub inputs: Vec<Input>,
    /// Try `inputs` and nothing else, but for what it takes to tell an error from a note.
    pub replay_only: bool,
}
