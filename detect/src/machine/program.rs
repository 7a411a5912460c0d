//! A kernel made ready to run: one list of steps, with registers packed into slots.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use cufix_ir::address::{self, ObjectId, Region};
use cufix_ir::flow::Flow;
use cufix_ir::provenance::Provenance;
use cufix_ir::{
    BlockId, Bulk, Cluster, Edge, Footprint, Inst, InstId, Kernel, Launch, Op, Operand, Orders, Product, Reg, Scope,
    Strength, TensorMemory, Terminator, cfg,
};
use rustc_hash::FxHashMap;

use super::descriptors::origins;
use super::idioms::{Idioms, is_update};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot(u32);

impl Slot {
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// An index into [`Program::steps`].
pub type Pc = usize;

pub struct Jump {
    pub to: BlockId,
    /// In an order that lets them run one by one.
    pub moves: Vec<(Slot, Slot)>,
}

pub struct Step<'k> {
    pub id: InstId,
    /// `None` for the end of a block.
    pub op: Option<&'k Op>,
    pub result: Option<Slot>,
    pub args: Vec<Slot>,
    pub jumps: Vec<Jump>,
    pub polls: bool,
    pub peeks: bool,
    pub is_used: bool,
    pub takes_ticket: bool,
    /// It stores an update of its place, and lockstep orders the loads of all lanes ahead of that.
    pub loses_updates: bool,
    /// The widest scope within which its access is atomic, or counts as that.
    pub atomic_within: Option<Scope>,
    /// The shared array that the address read, and the address written, can only have come from.
    pub shared_arrays: [Option<ObjectId>; 2],
}

pub struct Program<'k> {
    pub kernel: &'k Kernel,
    pub steps: Vec<Step<'k>>,
    pub starts: Vec<Pc>,
    pub spins: Vec<bool>,
    pub has_polls: bool,
    pub is_lockstep: bool,
    pub constants: Vec<(Slot, u64)>,
    pub first_temporary: usize,
    pub slot_count: usize,
    /// The slots of the registers that outlive a segment of code in which no thread waits.
    pub long_lived: Vec<Option<Slot>>,
    /// Blocks may wait for each other, so a sample of them may not finish.
    pub blocks_interact: bool,
    /// Nothing but block and warp barriers orders accesses or delays a write.
    pub orders_by_barriers_alone: bool,
    /// It has `mbarrier`s or tensor loads, which write shared memory that `written` does not list.
    pub has_pipeline: bool,
    /// It can form addresses in other blocks' shared memory.
    pub maps_addresses: bool,
    /// For each operand that is a matrix descriptor, the variables that it may name.
    pub descriptors: FxHashMap<(InstId, usize), Vec<ObjectId>>,
    /// The objects and the parameters' buffers that stores can go to; `None` if anywhere.
    written: Option<BTreeSet<Region>>,
    joins: Vec<OnceLock<Vec<bool>>>,
}

fn orders_otherwise(op: &Op) -> bool {
    let effects = op.effects();
    matches!(effects.orders, Orders::Arrivals | Orders::Pipeline | Orders::Grid | Orders::Fence(_))
        || effects.is_asynchronous
        || matches!(effects.strength, Strength::Atomic(_, order) if order.release)
}

fn atomic_within(op: &Op, polls: bool) -> Option<Scope> {
    match op.strength() {
        Strength::Atomic(scope, _) => Some(scope),
        Strength::Volatile if polls => Some(Scope::Device),
        Strength::Volatile | Strength::Plain => None,
    }
}

fn shared_arrays(kernel: &Kernel, provenance: &Provenance, inst: &Inst) -> [Option<ObjectId>; 2] {
    [inst.op.reads(), inst.op.writes()].map(|at| match provenance.of(inst.args[at?]).only()? {
        region @ Region::Object(id) if kernel.is_shared(region) => Some(id),
        _ => None,
    })
}

fn written(kernel: &Kernel, provenance: &Provenance) -> Option<BTreeSet<Region>> {
    let mut regions = BTreeSet::new();
    for (_, inst) in kernel.insts() {
        match inst.op.effects().writes {
            Footprint::Bytes { address, .. } | Footprint::Allocation(address) | Footprint::Pointees(address) => {
                regions.extend(Some(provenance.of(inst.args[address])).filter(|targets| !targets.is_unknown())?.known);
            }
            Footprint::Global => return None,
            // A run ends at what may write anything, or passes over it.
            Footprint::Nothing | Footprint::Textures | Footprint::Surfaces | Footprint::Anything => {}
        }
    }
    Some(regions)
}

fn descriptors(flow: &Flow) -> FxHashMap<(InstId, usize), Vec<ObjectId>> {
    let operands = flow.kernel.insts().flat_map(|(id, inst)| {
        let operands = match inst.op {
            Op::Product(Product::Start { a, .. }) => usize::from(a.is_none())..2,
            Op::TensorMemory(TensorMemory::Multiply { a_is_shared, .. }) => 2 - usize::from(a_is_shared)..3,
            Op::TensorMemory(TensorMemory::Copy { .. }) => 1..2,
            _ => 0..0,
        };
        operands.map(move |at| ((id, at), origins(flow, inst.args[at])))
    });
    operands.collect()
}

/// For each register, its last use if all its uses are in the segment that defines it.
fn last_uses(kernel: &Kernel) -> Vec<Option<InstId>> {
    let (mut defined_in, mut last) = (vec![0; kernel.registers.len()], vec![None; kernel.registers.len()]);
    let (mut is_long_lived, mut segment) = (vec![false; kernel.registers.len()], 0);
    for block in kernel.block_ids() {
        let (insts, end) = (&kernel.block(block).insts, &kernel.block(block).end);
        let ending: Vec<Operand> =
            end.edges().iter().flat_map(|edge| &edge.moves).map(|&(_, from)| from).chain(end.condition()).collect();
        segment += 1;
        for index in 0..=insts.len() {
            let (inst, id) = (insts.get(index), InstId { block, index: index as u32 });
            let waits = usize::from(inst.is_some_and(|inst| inst.op.effects().waits));
            segment += waits;
            for reg in inst.map_or(&ending, |inst| &inst.args).iter().filter_map(|arg| arg.reg()) {
                is_long_lived[reg.index()] |= defined_in[reg.index()] != segment;
                last[reg.index()] = Some(id);
            }
            if let Some(result) = inst.and_then(|inst| inst.result) {
                (defined_in[result.index()], last[result.index()]) = (segment, Some(id));
            }
            segment += waits;
        }
    }
    kernel.moves().for_each(|(to, _)| is_long_lived[to.index()] = true);
    is_long_lived.into_iter().zip(last).map(|(is_long_lived, last)| last.filter(|_| !is_long_lived)).collect()
}

struct Slots {
    of: Vec<Option<Slot>>,
    constants: FxHashMap<u64, Slot>,
    free: Vec<Slot>,
    count: u32,
}

impl Slots {
    fn fresh(&mut self) -> Slot {
        self.count += 1;
        Slot(self.count - 1)
    }

    fn temporary(&mut self) -> Slot {
        self.free.pop().unwrap_or_else(|| self.fresh())
    }

    fn register(&mut self, reg: Reg) -> Slot {
        let slot = self.of[reg.index()].unwrap_or_else(|| self.temporary());
        *self.of[reg.index()].insert(slot)
    }

    fn operand(&mut self, operand: Operand) -> Slot {
        match operand {
            Operand::Reg(reg) => self.register(reg),
            Operand::Const(value) => {
                let slot = self.constants.get(&value).copied().unwrap_or_else(|| self.fresh());
                *self.constants.entry(value).or_insert(slot)
            }
        }
    }

    fn jump(&mut self, edge: &Edge) -> Jump {
        let mut moves: Vec<(Slot, Slot)> =
            edge.moves.iter().map(|&(to, from)| (self.register(to), self.operand(from))).collect();
        moves.retain(|(to, from)| to != from);
        let mut saves = Vec::new();
        for at in 0..moves.len() {
            if moves[..at].iter().any(|&(to, _)| to == moves[at].1) {
                let spare = self.temporary();
                saves.push((spare, std::mem::replace(&mut moves[at].1, spare)));
            }
        }
        self.free.extend(saves.iter().map(|&(spare, _)| spare));
        Jump { to: edge.to, moves: [saves, moves].concat() }
    }
}

impl<'k> Program<'k> {
    pub fn new(kernel: &'k Kernel) -> Program<'k> {
        let flow = Flow::new(kernel);
        let (idioms, last, provenance) = (Idioms::new(&flow), last_uses(kernel), Provenance::new(kernel));
        let mut slots =
            Slots { of: vec![None; last.len()], constants: FxHashMap::default(), free: Vec::new(), count: 0 };
        let ends = kernel.blocks.iter().filter_map(|block| block.end.condition());
        let moved = kernel.moves().flat_map(|&(to, from)| [Operand::Reg(to), from]);
        for operand in kernel.insts().flat_map(|(_, inst)| inst.args.iter().copied()).chain(ends).chain(moved) {
            if operand.reg().is_none_or(|reg| last[reg.index()].is_none()) {
                slots.operand(operand);
            }
        }
        let (long_lived, first_temporary) = (slots.of.clone(), slots.count as usize);
        let (mut steps, mut starts) = (Vec::new(), Vec::new());
        for block in kernel.block_ids() {
            let (insts, end) = (&kernel.block(block).insts, &kernel.block(block).end);
            starts.push(steps.len());
            for index in 0..=insts.len() {
                let (inst, id) = (insts.get(index), InstId { block, index: index as u32 });
                let mut used: Vec<Operand> =
                    inst.map_or_else(|| end.condition().into_iter().collect(), |inst| inst.args.clone());
                let args = used.iter().map(|&arg| slots.operand(arg)).collect();
                let result = inst.and_then(|inst| inst.result);
                let edges = if inst.is_none() { end.edges() } else { &[] };
                let jumps = edges.iter().map(|edge| slots.jump(edge)).collect();
                let is_used = result.is_some_and(|reg| last[reg.index()] != Some(id));
                let (polls, peeks) = (idioms.polls.contains(&id), idioms.peeks.contains(&id));
                steps.push(Step {
                    id,
                    op: inst.map(|inst| &inst.op),
                    result: result.map(|reg| slots.register(reg)),
                    args,
                    jumps,
                    polls,
                    peeks,
                    is_used,
                    takes_ticket: is_used && idioms.tickets.contains(&id),
                    loses_updates: kernel.target.is_lockstep() && inst.is_some_and(|inst| is_update(&flow, inst)),
                    atomic_within: inst.and_then(|inst| atomic_within(&inst.op, polls)),
                    shared_arrays: inst.map_or([None; 2], |inst| shared_arrays(kernel, &provenance, inst)),
                });
                used.extend(
                    result
                        .map(Operand::Reg)
                        .into_iter()
                        .chain(edges.iter().flat_map(|edge| &edge.moves).map(|&(_, from)| from)),
                );
                for reg in used.into_iter().filter_map(Operand::reg).filter(|reg| last[reg.index()] == Some(id)) {
                    slots.free.extend(slots.of[reg.index()].take());
                }
            }
        }
        Program {
            kernel,
            steps,
            starts,
            spins: kernel.block_ids().map(|block| idioms.spins.contains(&block)).collect(),
            has_polls: !idioms.polls.is_empty(),
            is_lockstep: kernel.target.is_lockstep(),
            constants: slots.constants.into_iter().map(|(value, slot)| (slot, value)).collect(),
            first_temporary,
            slot_count: slots.count as usize,
            long_lived,
            blocks_interact: idioms.polls_globally || kernel.any_op(|op| *op == Op::GridSync),
            orders_by_barriers_alone: !kernel.any_op(orders_otherwise),
            has_pipeline: kernel.any_op(|op| matches!(op, Op::PhaseBarrier(_) | Op::Bulk(Bulk::TensorLoad { .. }))),
            maps_addresses: kernel.any_op(|op| matches!(op, Op::Cluster(Cluster::Map | Cluster::PairLeader))),
            descriptors: descriptors(&flow),
            written: written(kernel, &provenance),
            joins: kernel.blocks.iter().map(|_| OnceLock::new()).collect(),
        }
    }

    /// Two parameters may point into one buffer.
    pub fn written_in(&self, launch: &Launch) -> Option<BTreeSet<Region>> {
        let actual = |&region: &Region| match region {
            Region::Buffer(param) => Some(address::split(*launch.args.get(param.0 as usize)?).0),
            other => Some(other),
        };
        self.written.as_ref()?.iter().map(actual).collect()
    }

    pub fn starts_spin(&self, pc: Pc) -> bool {
        self.kernel.loops.iter().any(|found| self.spins[found.latch.index()] && self.starts[found.header.index()] == pc)
    }

    pub fn is_bare_exit(&self, block: BlockId) -> bool {
        let block = self.kernel.block(block);
        block.insts.is_empty() && matches!(block.end, Terminator::Exit)
    }

    /// Whether threads at `other` have come to a point that threads at `waiting` will come to as well.
    pub fn is_join(&self, waiting: Pc, other: Pc) -> bool {
        let (from, to) = (self.steps[waiting].id.block, self.steps[other].id.block);
        other > waiting && (from == to || self.joins[from.index()].get_or_init(|| self.joins_of(from))[to.index()])
    }

    /// What lies ahead within this iteration of each loop and after it, leaving aside paths that return or trap.
    fn joins_of(&self, from: BlockId) -> Vec<bool> {
        let kernel = self.kernel;
        let mut ahead = vec![false; kernel.blocks.len()];
        ahead[from.index()] = true;
        for block in kernel.block_ids().skip(from.index()) {
            let first = kernel.loops.iter().find(|found| found.latch == block).map_or(block, |found| found.header);
            if ahead[block.index()] {
                let targets = (first.0..=block.0).flat_map(|member| cfg::successors(kernel, BlockId(member)));
                targets.filter(|&to| to > block).for_each(|to| ahead[to.index()] = true);
            }
        }
        let returns = |block: BlockId| kernel.block(block).insts.iter().any(|inst| inst.op == Op::Returning);
        let leaving = cfg::doomed(kernel, returns);
        kernel
            .block_ids()
            .map(|block| ahead[block.index()] && !returns(block) && (leaving[from.index()] || !leaving[block.index()]))
            .collect()
    }
}
