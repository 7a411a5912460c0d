//! The loop that proposes a patch, checks it and improves it.
//!
//! [`examine`] looks at one kernel. [`synthesize`] takes all the examined kernels of a run and gives the one
//! patch that serves them all. Nothing here writes a user's file.

mod draft;
mod memo;
mod patch;
mod prune;
mod removal;
mod repair;
mod solver;

use std::collections::BTreeSet;

use cufix_detect::{Exploration, SearchOptions};
use cufix_frontend::{Compiler, Unit};
use cufix_ir::{Kernel, LaunchFacts, Place};
pub use memo::Memo;
pub use patch::{Confidence, FindingId, Patch, Redundant, Remedy};
pub use solver::Verdict;

/// Which of the two jobs to do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Jobs {
    #[default]
    Both,
    Bugs,
    Redundant,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub jobs: Jobs,
    pub strict: bool,
    pub unsafe_fixes: bool,
    pub seed: u64,
}

impl Options {
    fn search(&self) -> SearchOptions {
        SearchOptions { seed: self.seed, strict: self.strict, ..SearchOptions::default() }
    }
}

/// A kernel with all that the search and the prover found out about it.
#[derive(Clone, Debug)]
pub struct Examined {
    pub kernel: Kernel,
    pub facts: Vec<LaunchFacts>,
    pub exploration: Exploration,
    pub verdict: Verdict,
}

/// A compiled file with those of its kernels that the run looks at.
#[derive(Clone, Copy)]
pub struct Analysed<'a> {
    pub unit: &'a Unit,
    pub kernels: &'a [Examined],
}

/// `facts` holds each way in which the kernel is launched, and is never empty.
pub fn examine(kernel: Kernel, facts: Vec<LaunchFacts>, options: &Options) -> Examined {
    let (exploration, verdict) = search_and_prove(&kernel, &facts, options);
    Examined { kernel, facts, exploration, verdict }
}

fn search_and_prove(kernel: &Kernel, facts: &[LaunchFacts], options: &Options) -> (Exploration, Verdict) {
    let mut exploration = cufix_detect::search(kernel, facts, &options.search());
    let verdict = solver::settle(kernel, facts, &mut exploration, options);
    (exploration, verdict)
}

/// What a patch has to leave alone.
pub struct Spared<'a> {
    pub errors: &'a BTreeSet<FindingId>,
    /// Of the barriers in the text as it was read.
    pub barriers: &'a (dyn Fn(&Place) -> bool + Sync),
}

/// Mends the errors, then takes out the barriers that nothing needs.
pub fn synthesize(compiler: &Compiler, units: &[Analysed], spared: &Spared, options: &Options) -> Patch {
    let repair = match options.jobs {
        Jobs::Redundant => repair::Repair::default(),
        Jobs::Both | Jobs::Bugs => repair::repair(compiler, units, spared.errors, options),
    };
    prune::prune(compiler, units, repair, spared, options)
}
