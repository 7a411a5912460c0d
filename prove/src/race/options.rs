//! What a caller may choose about a check.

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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pointers {
    /// They may overlap at any offset, unless `__restrict__` or the host's allocations rule it out.
    MayOverlap,
    Distinct,
}
