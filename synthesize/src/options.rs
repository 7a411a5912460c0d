//! What the user asks of a run.

use cufix_detect::SearchOptions;

/// Whether to fix bugs, remove redundant barriers, or both.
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
    pub(crate) fn search(&self) -> SearchOptions {
        SearchOptions { seed: self.seed, strict: self.strict, ..SearchOptions::default() }
    }
}
