//! The simulator, its shadow memory, and the search for inputs. Nothing here touches a file.
//!
//! [`simulate`] runs one launch. [`search`] tries many, and decides what is an error and what a note.
//! A barrier is tried at a site by changing that `Site` instruction in a copy of the kernel.

mod finding;
mod outcome;

use cufix_ir::{Kernel, Launch, LaunchFacts};
pub use finding::{Evidence, Exploration, Finding, Input, Rule};
pub use outcome::{
    Absence, Access, AccessKind, Divergence, Ending, OutOfBounds, Outcome, Passes, Race, Reach, Separation, ThreadId,
};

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
    /// As the search ran this input.
    pub fn for_input(_input: &Input, _strict: bool) -> Settings {
        todo!()
    }

    /// Every block, with a budget that only an endless kernel spends.
    pub fn whole_grid(_strict: bool) -> Settings {
        todo!()
    }
}

pub fn simulate(_kernel: &Kernel, _launch: &Launch, _settings: &Settings) -> Outcome {
    todo!()
}

/// The findings of exactly one launch, with no search and no judgement of whether its input is well-formed.
pub fn replay(_kernel: &Kernel, _input: &Input, _settings: &Settings) -> Exploration {
    todo!()
}

/// Whether `patched` leaves global memory as the lockstep run of `original` does. The error says where not.
pub fn same_results(_original: &Kernel, _patched: &Kernel, _input: &Input) -> Result<(), String> {
    todo!()
}

#[derive(Clone, Debug, Default)]
pub struct SearchOptions {
    pub seed: u64,
    pub strict: bool,
    /// Tried first: inputs kept from another compile of the kernel, or the solver's models.
    pub inputs: Vec<Input>,
    /// Try `inputs` and nothing else, but for what it takes to tell an error from a note.
    pub only_given: bool,
}

/// `facts` holds each way in which the kernel is launched, and is never empty.
pub fn search(_kernel: &Kernel, _facts: &[LaunchFacts], _options: &SearchOptions) -> Exploration {
    todo!()
}
