//! Symbolic checks on two arbitrary threads, and the weighted choice of barrier sites.
//!
//! Every check takes all the ways in which a kernel is launched, and holds only if it holds for each.
//! Budgets count work and not seconds, so an answer repeats. Nothing here touches a file.

mod cover;
mod verdict;

pub use cover::cheapest_cover;
use cufix_ir::uniformity::Exits;
use cufix_ir::{InstId, Kernel, LaunchFacts};
pub use verdict::{Model, Verdict};

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// A `return` ahead of a barrier that other threads reach counts as divergence.
    pub strict: bool,
}

/// The threads that must reach an instruction together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Group {
    Block,
    /// In each warp, all of these lanes that exist or none, and never another lane.
    Lanes(u32),
}

/// What a removal may assume of pointer parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pointers {
    /// At any offset, unless `__restrict__` or the host's allocations rule it out.
    MayOverlap,
    Distinct,
}

/// Whether the kernel is free of races and of barrier divergence.
pub fn prove(_kernel: &Kernel, _facts: &[LaunchFacts], _options: Options) -> Verdict {
    unknown()
}

/// Whether the whole group reaches `inst`, a site or a barrier, the same number of times.
pub fn is_uniform(_kernel: &Kernel, _facts: &[LaunchFacts], _inst: InstId, _group: Group, _exits: Exits) -> Verdict {
    unknown()
}

/// Whether taking out all of `barriers` at once leaves every pair of conflicting accesses as ordered as it was.
pub fn idle(_kernel: &Kernel, _facts: &[LaunchFacts], _barriers: &[InstId], _pointers: Pointers) -> Verdict {
    unknown()
}

/// A launch in which some thread may get to `inst`.
pub fn reach(_kernel: &Kernel, _facts: &[LaunchFacts], _inst: InstId) -> Option<Model> {
    None
}

fn unknown() -> Verdict {
    Verdict::Unknown("the prover has no model of this kernel".into())
}
