//! What the addresses and the paths of a race's two accesses depend on, and so what a caller could change about it.

use std::collections::BTreeSet;

use cufix_ir::address::Region;
use cufix_ir::conflict::Distance;
use cufix_ir::flow::Flow;
use cufix_ir::{BinOp, BlockId, Compare, InstId, Loop, Op, Operand, Pure, cfg};

use super::influence::{Dependencies, Influence};
use super::run::pair;
use crate::outcome::{AccessKind, Race};

/// A race that has yet to be judged.
pub struct Suspect<'a> {
    pub race: &'a Race,
    pub flow: &'a Flow<'a>,
    pub insts: [InstId; 2],
    /// What each address depends on.
    pub sources: [Dependencies; 2],
}

impl<'a> Suspect<'a> {
    pub fn new(race: &'a Race, flow: &'a Flow, influence: &Influence) -> Suspect<'a> {
        let mut suspect = Suspect { race, flow, insts: pair(race), sources: Default::default() };
        for at in 0..2 {
            for address in suspect.addresses(suspect.insts[at]) {
                suspect.sources[at] |= influence.of(address);
            }
        }
        suspect
    }

    pub fn all_sources(&self) -> Dependencies {
        let [mut all, other] = self.sources;
        all |= other;
        all
    }

    /// Whether each address comes from the contents of memory.
    pub fn by_data(&self) -> [bool; 2] {
        self.sources.map(|sources| sources.data)
    }

    pub fn is_in_shared_memory(&self) -> bool {
        self.flow.kernel.is_shared(self.race.region)
    }

    pub fn both_write(&self) -> bool {
        [self.race.first, self.race.second].iter().all(|access| access.kind != AccessKind::Read)
    }

    /// One statement gives two threads the same element. It may be several instructions, as `a[i] += x` is.
    pub fn is_self_collision(&self) -> bool {
        let [first, second] = self.insts.map(|inst| self.flow.kernel.inst(inst));
        let is_same = self.flow.kernel.location_of(self.insts[0]) == self.flow.kernel.location_of(self.insts[1]);
        is_same && (first.op == second.op || self.addresses(self.insts[0]) == self.addresses(self.insts[1]))
    }

    /// Whether the only address that comes from data is a load's, for which repeated indices are no flaw.
    pub fn is_gather(&self) -> bool {
        let is_load = |inst| self.flow.kernel.inst(inst).op.writes().is_none();
        self.insts.into_iter().zip(self.by_data()).all(|(inst, by_data)| !by_data || is_load(inst))
    }

    /// Of a copy's two, those that may point into the memory of the race.
    fn addresses(&self, inst: InstId) -> Vec<Operand> {
        let inst = self.flow.kernel.inst(inst);
        let mut all = Vec::from_iter(inst.op.writes().into_iter().chain(inst.op.reads()).map(|at| inst.args[at]));
        let points_there = |address: &Operand| self.flow.provenance().of(*address).known.contains(&self.race.region);
        all.dedup();
        if all.iter().any(points_there) {
            all.retain(points_there);
        }
        all
    }

    /// The memory that these values are loaded from, or computed from loads of.
    fn loaded_from(&self, values: impl IntoIterator<Item = Operand>) -> BTreeSet<Region> {
        let mut regions = BTreeSet::new();
        self.flow.walk(values, |_, inst| {
            regions.extend(inst.op.reads().into_iter().flat_map(|at| self.flow.provenance().of(inst.args[at]).known));
            matches!(inst.op, Op::Pure(_) | Op::Collective(_))
        });
        regions
    }

    /// The memory that holds the indices in either address.
    pub fn index_buffers(&self) -> BTreeSet<Region> {
        self.loaded_from(self.insts.into_iter().flat_map(|inst| self.addresses(inst)))
    }

    /// The buffers that together give each block its part of the memory, if there are several. They must agree with each
    /// other, and no fill can be shown to do so.
    pub fn partitioning_tables(&self) -> Option<Vec<Region>> {
        let tables = Vec::from_iter(self.index_buffers().into_iter().filter(|it| matches!(it, Region::Buffer(_))));
        (self.race.distance == Distance::Grid && self.by_data() == [true; 2] && tables.len() > 1).then_some(tables)
    }

    /// The buffers that hold the trip count of a loop which lies between the two accesses and has a barrier.
    pub fn counts_between(&self) -> BTreeSet<Region> {
        let kernel = self.flow.kernel;
        let has_barrier =
            |found: &Loop| kernel.insts().any(|(id, it)| found.contains(id.block) && matches!(it.op, Op::Barrier(..)));
        let between =
            kernel.loops.iter().filter(|it| self.insts[0].block < it.header && it.latch < self.insts[1].block);
        self.loaded_from(between.filter(|it| has_barrier(it)).filter_map(|it| kernel.block(it.header).end.condition()))
    }

    /// The conditions of the branches that every path to the instruction passes.
    fn conditions(&self, inst: InstId) -> Vec<Operand> {
        let dominators = cfg::dominators(self.flow.kernel);
        let above = |block: &BlockId| (block.0 > 0).then(|| dominators[block.index()]);
        let blocks = std::iter::successors(above(&inst.block), above);
        blocks.filter_map(|block| self.flow.kernel.block(block).end.condition()).collect()
    }

    /// Whether the indices form a structure with rules that only the caller knows: they come out of the very buffer
    /// that they point into, or they also decide whether the other access happens.
    pub fn follows_structure(&self) -> bool {
        !self.is_in_shared_memory()
            && [0, 1].into_iter().any(|at| {
                let indices = self.loaded_from(self.addresses(self.insts[at]));
                let deciding = || self.loaded_from(self.conditions(self.insts[1 - at]));
                indices.contains(&self.race.region) || !indices.is_disjoint(&deciding())
            })
    }

    /// Whether a store is made by whichever thread finds a loaded value equal to another unknown, as in a lookup.
    pub fn stores_a_match(&self) -> bool {
        let store = self.flow.kernel.inst(self.insts[0]);
        let is_match = |&condition: &Operand| {
            self.flow.definition(condition).is_some_and(|(_, test)| {
                matches!(test.op, Op::Pure(Pure::Cmp(Compare::Eq | Compare::Ne, _)))
                    && test.args.iter().all(|arg| arg.constant().is_none())
                    && !self.loaded_from([condition]).is_empty()
            })
        };
        self.insts[0] == self.insts[1]
            && matches!(store.op, Op::Store(..))
            && !self.loaded_from([store.args[1]]).contains(&self.race.region)
            && self.conditions(self.insts[0]).iter().any(is_match)
    }

    /// The constants by which the picked addresses step from one row to the next.
    pub fn constant_strides(&self, picks: [bool; 2]) -> BTreeSet<u64> {
        let picked = self.insts.into_iter().zip(picks).filter(|(_, is_picked)| *is_picked);
        let mut strides = BTreeSet::new();
        self.flow.walk(picked.flat_map(|(inst, _)| self.addresses(inst)), |_, inst| {
            let constants = inst.args.iter().filter_map(|arg| arg.constant());
            match inst.op {
                Op::Pure(Pure::Bin(BinOp::Mul, _) | Pure::Exact(BinOp::Mul, _)) => strides.extend(constants),
                Op::Pure(Pure::Bin(BinOp::Shl, _) | Pure::Exact(BinOp::Shl, _)) => {
                    strides.extend(inst.args[1].constant().map(|by| 1 << by.min(32)))
                }
                _ => {}
            }
            matches!(inst.op, Op::Pure(_))
        });
        if let Region::Object(id) = self.race.region {
            strides.extend(self.flow.kernel.object(id).extents.iter().skip(1));
        }
        strides
    }
}
