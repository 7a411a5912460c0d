//! Which objects and buffers each address may point into.
//!
//! Provenance follows pointers through arithmetic, integer casts, joins and private memory. A pointer
//! that comes out of any other memory may point anywhere.

use std::collections::BTreeSet;

use crate::address::{self, BufferId, ObjectId, Region, Space};
use crate::arithmetic::{BinOp, Pure};
use crate::kernel::{Inst, Kernel, Operand};
use crate::op::{Collective, Op};
use crate::pipeline::Cluster;
use crate::ty::Ty;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Targets {
    pub known: BTreeSet<Region>,
    pub anywhere: bool,
}

impl Targets {
    fn absorb(&mut self, other: &Targets) -> bool {
        let before = (self.known.len(), self.anywhere);
        self.known.extend(&other.known);
        self.anywhere |= other.anywhere;
        before != (self.known.len(), self.anywhere)
    }

    /// Whether nothing limits an address with these targets.
    pub fn is_unknown(&self) -> bool {
        self.anywhere || self.known.is_empty()
    }

    pub fn may_reach(&self, region: Region) -> bool {
        self.is_unknown() || self.known.contains(&region)
    }

    /// The one region that the address can be in.
    pub fn only(&self) -> Option<Region> {
        self.known.first().copied().filter(|_| !self.anywhere && self.known.len() == 1)
    }

    pub fn may_be_global(&self, kernel: &Kernel) -> bool {
        let is_global =
            |region: &Region| !matches!(region, Region::Object(id) if kernel.object(*id).space != Space::Global);
        self.is_unknown() || self.known.iter().any(is_global)
    }

    /// Whether the address may be in shared or global memory.
    pub fn may_be_visible(&self, kernel: &Kernel) -> bool {
        self.is_unknown()
            || self.known.iter().any(|region| match region {
                Region::Object(id) => matches!(kernel.object(*id).space, Space::Shared | Space::Global),
                _ => true,
            })
    }
}

pub struct Provenance {
    registers: Vec<Targets>,
    spaces: Vec<Space>,
    /// What the pointers in each private object may point to.
    stored: Vec<Targets>,
}

impl Provenance {
    pub fn new(kernel: &Kernel) -> Provenance {
        let mut found = Provenance {
            registers: vec![Targets::default(); kernel.registers.len()],
            spaces: kernel.objects.iter().map(|object| object.space).collect(),
            stored: Vec::new(),
        };
        let mut stored = vec![Targets::default(); kernel.objects.len()];
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for block in &kernel.blocks {
                for inst in &block.insts {
                    changed |= found.store_privately(inst, &mut stored);
                    if let Some(result) = inst.result {
                        let targets = found.result_of(kernel, inst, &stored);
                        changed |= found.registers[result.index()].absorb(&targets);
                    }
                }
                for &(to, from) in block.end.edges().iter().flat_map(|edge| &edge.moves) {
                    let targets = found.of(from);
                    changed |= found.registers[to.index()].absorb(&targets);
                }
            }
        }
        Provenance { stored, ..found }
    }

    /// What the pointers that are stored at `address` may point to.
    pub fn pointees(&self, address: Operand) -> Targets {
        self.contents(address, &self.stored)
    }

    pub fn of(&self, operand: Operand) -> Targets {
        match operand {
            Operand::Reg(reg) => self.registers[reg.index()].clone(),
            Operand::Const(value) => {
                let is_object = |id: ObjectId| {
                    let space = self.spaces.get(id.0 as usize);
                    space.is_some_and(|&space| (space == Space::Shared) == address::is_shared(value))
                };
                let known = match address::split(value) {
                    (Region::Object(id), offset) if is_object(id) && offset.abs() < 1 << 19 => {
                        [Region::Object(id)].into()
                    }
                    _ => BTreeSet::new(),
                };
                Targets { known, anywhere: false }
            }
        }
    }

    fn private(&self, region: Region) -> Option<usize> {
        match region {
            Region::Object(id) if self.spaces[id.0 as usize] == Space::Local => Some(id.0 as usize),
            _ => None,
        }
    }

    /// What a pointer that is loaded from `address` may point to.
    fn contents(&self, address: Operand, stored: &[Targets]) -> Targets {
        let targets = self.of(address);
        let mut contents = Targets { known: BTreeSet::new(), anywhere: targets.anywhere };
        for &region in &targets.known {
            match self.private(region) {
                Some(object) => _ = contents.absorb(&stored[object]),
                None => contents.anywhere = true,
            }
        }
        contents
    }

    fn store_privately(&self, inst: &Inst, stored: &mut [Targets]) -> bool {
        let value = match inst.op {
            Op::Store(Ty::Ptr | Ty::Int(64), _) => self.of(inst.args[1]),
            Op::Copy(_) => self.contents(inst.args[1], stored),
            _ => return false,
        };
        let targets = self.of(inst.args[0]);
        let objects: Vec<usize> = match targets.anywhere {
            true => (0..stored.len()).collect(),
            false => targets.known.iter().filter_map(|&region| self.private(region)).collect(),
        };
        objects.into_iter().fold(false, |changed, object| stored[object].absorb(&value) | changed)
    }

    fn result_of(&self, kernel: &Kernel, inst: &Inst, stored: &[Targets]) -> Targets {
        let sources = match inst.op {
            Op::Param(index) if kernel.params[index].ty == Ty::Ptr => {
                return Targets { known: [Region::Buffer(BufferId(index as u32))].into(), anywhere: false };
            }
            Op::Load(Ty::Ptr | Ty::Int(64), _) => return self.contents(inst.args[0], stored),
            Op::Malloc | Op::Atomic(_, Ty::Ptr | Ty::Int(64), ..) => {
                return Targets { known: BTreeSet::new(), anywhere: true };
            }
            Op::Pure(Pure::Offset(..) | Pure::Cast(..) | Pure::Bin(BinOp::Sub, _)) | Op::FrameAddress => {
                &inst.args[..1]
            }
            Op::Cluster(Cluster::Map | Cluster::PairLeader) => &inst.args[..1],
            Op::Pure(Pure::Select(_)) => &inst.args[1..],
            Op::Pure(Pure::Bin(BinOp::Add | BinOp::And | BinOp::Or | BinOp::Xor, _) | Pure::Exact(BinOp::Add, _)) => {
                &inst.args[..]
            }
            Op::Collective(Collective::Shuffle(_) | Collective::WavefrontShuffle) => &inst.args[1..2],
            _ => &[],
        };
        let mut targets = Targets::default();
        sources.iter().for_each(|&source| _ = targets.absorb(&self.of(source)));
        let from_integer = matches!(inst.op, Op::Pure(Pure::Cast(_, Ty::Int(_), Ty::Ptr)));
        targets.anywhere |= from_integer && targets.known.is_empty();
        targets
    }

    /// Whether the instruction may read or write known bytes of shared or global memory.
    pub fn is_visible_access(&self, kernel: &Kernel, inst: &Inst) -> bool {
        let mut addresses = inst.op.reads().into_iter().chain(inst.op.writes());
        addresses.any(|at| self.of(inst.args[at]).may_be_visible(kernel))
    }
}
