//! Which pieces of memory may be the same piece under two names.

use cufix_ir::address::{BufferId, Region};
use cufix_ir::provenance::Targets;
use cufix_ir::{ArgFact, Kernel, LaunchFacts, PointerFact, Space, Visible};

use super::options::Pointers;
use crate::logic::Term;

/// What an access may touch.
#[derive(Clone, Debug)]
pub enum Area {
    Bytes {
        address: Term,
        length: Term,
        targets: Targets,
    },
    /// Any part of these.
    Regions(Targets),
    Textures,
    Surfaces,
    Global,
    /// The output or the heap. Their users do not race, but a barrier may be there to put them in order.
    Service(Visible),
}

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
    pub fn overlap_of(&self, a: &Area, b: &Area, across_blocks: bool) -> Overlap {
        use Area::{Bytes, Global, Regions, Service, Surfaces, Textures};
        let may_meet = match (a, b) {
            (Bytes { targets: a, .. }, Bytes { targets: b, .. }) => return self.overlap(a, b, across_blocks),
            (Bytes { targets: a, .. } | Regions(a), Bytes { targets: b, .. } | Regions(b)) => {
                self.overlap(a, b, across_blocks) != Overlap::Never
            }
            (Service(a), Service(b)) => a == b,
            (Service(_), _) | (_, Service(_)) => false,
            (Global | Textures | Surfaces, Global | Textures | Surfaces) => true,
            (Surfaces, _) | (_, Surfaces) => false,
            (Global, Bytes { targets, .. } | Regions(targets)) | (Bytes { targets, .. } | Regions(targets), Global) => {
                targets.may_be_global(self.kernel)
            }
            (Textures, Bytes { targets, .. } | Regions(targets))
            | (Bytes { targets, .. } | Regions(targets), Textures) => {
                let is_distinct =
                    self.pointers == Pointers::Distinct && targets.only().is_some_and(|it| self.is_restrict(it));
                targets.may_be_global(self.kernel) && !is_distinct
            }
        };
        if may_meet { Overlap::Anywhere } else { Overlap::Never }
    }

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

    /// A pointer parameter may also hold a function's address, which is compared as a number.
    pub fn is_buffer(&self, region: Region) -> bool {
        self.pointer(region).is_some()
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
