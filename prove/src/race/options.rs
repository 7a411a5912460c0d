//! What a caller may choose about a check.

use cufix_ir::Reg;
use cufix_ir::uniformity::Exits;

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// A `return` ahead of a barrier that other threads reach counts as divergence.
    pub strict: bool,
}

impl Options {
    pub(super) fn exits(self) -> Exits {
        if self.strict { Exits::Diverge } else { Exits::Ignored }
    }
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

/// What a value that a loop carries was seen to be. The prover takes it as a guess, and checks it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hint {
    pub reg: Reg,
    pub least: i64,
    pub most: i64,
    /// The value changed only by multiples of this.
    pub stride: u64,
}

/// Called only if a proof needs invariants.
pub type Hints<'a> = &'a dyn Fn() -> Vec<Hint>;
