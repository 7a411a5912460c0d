//! What must be proved.

use cufix_ir::InstId;

use super::pairs::Pair;
use super::regions::Overlap;
use crate::logic::Fact;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Property {
    NoRace(InstId, InstId, Overlap),
    /// All the threads that should reach the instruction together do.
    Convergent(InstId),
    Unreachable(InstId),
}

#[derive(Clone, Copy, Debug)]
pub struct Obligation {
    pub property: Property,
    /// The property holds if this is unsatisfiable.
    pub violation: Fact,
    /// For a race, the part of `violation` which says that the bytes overlap. It is often unsatisfiable by itself.
    pub overlap: Option<Fact>,
    pub pair: Pair,
}
