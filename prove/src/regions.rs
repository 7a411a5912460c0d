//! Which pieces of memory may be the same piece under two names.

use cufix_ir::address::{BufferId, Region};
use cufix_ir::provenance::Targets;
use cufix_ir::{ArgFact, Kernel, LaunchFacts, PointerFact, Space};

use crate::Pointers;

/// How the addresses of two accesses relate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Overlap {
    Never,
    ByAddress,
    /// At an offset that nothing limits.
    Anywhere,
}

#[derive(Clone, Copy)]
pub struct Regions<'a> {
    pub kernel: &'a Kernel,
    pub facts: &'a LaunchFacts,
    pub pointers: Pointers,
}

impl Regions<'_> {
    /// `across_blocks` leaves out shared memory, of which each block has its own.
    pub fn overlap(&self, a: &Targets, b: &Targets, across_blocks: bool) -> Overlap {
        let is_common = |region: &&Region| match self.space(**region) {
            Space::Shared => !across_blocks,
            space => space == Space::Global,
        };
        let may_be_common = |targets: &Targets| targets.is_unknown() || targets.known.iter().any(|at| is_common(&at));
        let unknown = (a.is_unknown() || b.is_unknown()) && may_be_common(a) && may_be_common(b);
        let pairs =
            a.known.iter().filter(is_common).flat_map(|&a| b.known.iter().filter(is_common).map(move |&b| (a, b)));
        pairs.map(|(a, b)| self.between(a, b)).fold(if unknown { Overlap::ByAddress } else { Overlap::Never }, Ord::max)
    }

    pub fn space(&self, region: Region) -> Space {
        match region {
            Region::Object(id) => self.kernel.object(id).space,
            _ => Space::Global,
        }
    }

    fn between(&self, a: Region, b: Region) -> Overlap {
        let buffer = |region| self.pointer(region).map(|pointer| pointer.buffer);
        if a == b || (buffer(a).is_some() && buffer(a) == buffer(b)) {
            return Overlap::ByAddress;
        }
        let may_overlap = match (a, b) {
            (Region::Object(a), Region::Object(b)) => {
                [a, b].map(|id| self.kernel.object(id)).iter().all(|it| it.space == Space::Shared && it.bytes.is_none())
            }
            _ if self.pointers == Pointers::Distinct => false,
            _ if self.space(a) != self.space(b) || self.is_restrict(a) || self.is_restrict(b) => false,
            _ => ![a, b].iter().all(|&region| self.pointer(region).is_none_or(|pointer| pointer.allocated)),
        };
        if may_overlap { Overlap::Anywhere } else { Overlap::Never }
    }

    fn pointer(&self, region: Region) -> Option<&PointerFact> {
        let Region::Buffer(BufferId(param)) = region else { return None };
        match self.facts.args.get(param as usize)? {
            ArgFact::Pointer(pointer) => Some(pointer),
            ArgFact::Scalar(_) => None,
        }
    }

    fn is_restrict(&self, region: Region) -> bool {
        matches!(region, Region::Buffer(BufferId(param)) if self.kernel.params[param as usize].restrict)
    }
}
