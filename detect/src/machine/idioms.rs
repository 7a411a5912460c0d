//! Recognises the idioms that change what an access means: polling, peeking ahead of an atomic, taking a ticket, and
//! updating a place.

use std::collections::BTreeSet;

use cufix_ir::address::Region;
use cufix_ir::flow::Flow;
use cufix_ir::provenance::Provenance;
use cufix_ir::{
    AtomicOp, BinOp, BlockId, Compare, Inst, InstId, Kernel, Loop, Op, Operand, Phase, Pure, Special, Strength, cfg,
};

const SAME_DEPTH: u32 = 8;

#[derive(Default)]
pub struct Idioms {
    /// The reads that decide whether a loop goes on, at an address that stays the same, and the volatile
    /// stores to those flags.
    pub polls: BTreeSet<InstId>,
    pub polls_globally: bool,
    /// The latches of those loops.
    pub spins: BTreeSet<BlockId>,
    /// The loads that give a compare-and-swap its first guess, or decide whether an atomic on that address is worth
    /// doing.
    pub peeks: BTreeSet<InstId>,
    /// The atomics with which blocks count themselves, to find the last.
    pub tickets: BTreeSet<InstId>,
}

impl Idioms {
    pub fn new(flow: &Flow) -> Idioms {
        let (kernel, mut idioms) = (flow.kernel, Idioms::default());
        let is_strong = |op: &Op| {
            op.strength() != Strength::Plain || matches!(op, Op::PhaseBarrier(Phase::Test | Phase::TestParity))
        };
        if !kernel.any_op(is_strong) {
            return idioms;
        }
        for found in &kernel.loops {
            let mut polls = Vec::new();
            flow.walk(deciding(flow, found), |id, inst| {
                let inside = found.contains(id.block);
                if inside && is_strong(&inst.op) && stays(flow, found, inst.args[0]) {
                    polls.push(id);
                }
                inside
            });
            idioms.spins.extend((!polls.is_empty()).then_some(found.latch));
            idioms.polls.extend(polls);
        }
        if !idioms.polls.is_empty() {
            idioms.find_flags(kernel);
        }
        let (dominators, tests_for_last) = (cfg::dominators(kernel), compares_with_grid(flow));
        for (at, atomic) in kernel.insts() {
            let Op::Atomic(op, ..) = atomic.op else { continue };
            let counts =
                op == AtomicOp::Increment || op == AtomicOp::Apply(BinOp::Add) && atomic.args[1] == Operand::Const(1);
            idioms.tickets.extend((counts && tests_for_last).then_some(at));
            let guard = kernel.block(dominators[at.block.index()]).end.condition().filter(|_| at.block.0 > 0);
            flow.walk(guard, |id, inst| {
                let peeks = matches!(inst.op, Op::Load(..)) && is_same(flow, inst.args[0], atomic.args[0], SAME_DEPTH);
                idioms.peeks.extend(peeks.then_some(id));
                matches!(inst.op, Op::Pure(_))
            });
            flow.walk((op == AtomicOp::CompareSwap).then_some(atomic.args[1]), |id, inst| {
                idioms.peeks.extend(matches!(inst.op, Op::Load(..)).then_some(id));
                matches!(inst.op, Op::Pure(_))
            });
        }
        idioms
    }

    fn find_flags(&mut self, kernel: &Kernel) {
        let provenance = Provenance::new(kernel);
        let polls =
            self.polls.iter().map(|&poll| kernel.inst(poll)).filter(|poll| !matches!(poll.op, Op::PhaseBarrier(_)));
        let flags: Vec<Option<Region>> = polls.map(|poll| provenance.of(poll.args[0]).only()).collect();
        self.polls_globally = flags.iter().any(|flag| !flag.is_some_and(|region| kernel.is_shared(region)));
        let stores = kernel.insts().filter(|(_, inst)| matches!(inst.op, Op::Store(_, Strength::Volatile)));
        self.polls
            .extend(stores.filter(|(_, store)| flags.contains(&provenance.of(store.args[0]).only())).map(|(id, _)| id));
    }
}

/// The conditions that lead out of the loop, and those that pick the constants which these test.
fn deciding(flow: &Flow, found: &Loop) -> Vec<Operand> {
    let blocks = &flow.kernel.blocks[found.header.index()..=found.latch.index()];
    let leaving = blocks.iter().filter(|block| block.end.edges().iter().any(|edge| !found.contains(edge.to)));
    let exits: Vec<Operand> = leaving.filter_map(|block| block.end.condition()).collect();
    let tested =
        flow.walk(exits.iter().copied(), |id, inst| found.contains(id.block) && matches!(inst.op, Op::Pure(_)));
    let mut moves = blocks.iter().flat_map(|block| block.end.edges()).flat_map(|edge| &edge.moves);
    match moves.any(|(to, from)| {
        tested.contains(to) && from.constant().is_some() && flow.kernel.registers[to.index()].bits() <= 32
    }) {
        true => blocks.iter().filter_map(|block| block.end.condition()).collect(),
        false => exits,
    }
}

/// Whether the address is the same in every iteration, as far as the loop's own registers go.
fn stays(flow: &Flow, found: &Loop, address: Operand) -> bool {
    let sources =
        flow.walk([address], |id, inst| found.contains(id.block) && !matches!(inst.op, Op::Pure(Pure::Opaque(..))));
    let blocks = &flow.kernel.blocks[found.header.index()..=found.latch.index()];
    let mut again = blocks
        .iter()
        .flat_map(|block| block.end.edges())
        .filter(|edge| edge.to == found.latch)
        .flat_map(|edge| &edge.moves);
    !again.any(|(to, _)| sources.contains(to))
}

/// Whether two values are spelt alike.
/// Whether the instruction stores what is computed from a load of the same place.
pub fn is_update(flow: &Flow, store: &Inst) -> bool {
    let mut found = false;
    flow.walk(matches!(store.op, Op::Store(..)).then(|| store.args[1]), |_, inst| {
        found |= matches!(inst.op, Op::Load(..)) && is_same(flow, inst.args[0], store.args[0], SAME_DEPTH);
        matches!(inst.op, Op::Pure(_))
    });
    found
}

fn is_same(flow: &Flow, a: Operand, b: Operand, depth: u32) -> bool {
    let (Some((_, x)), Some((_, y))) = (flow.definition(a), flow.definition(b)) else { return a == b };
    a == b || depth > 0 && x.op == y.op && x.args.iter().zip(&y.args).all(|(&a, &b)| is_same(flow, a, b, depth - 1))
}

/// Whether a value from memory is tested for being the size of the grid, or near it.
fn compares_with_grid(flow: &Flow) -> bool {
    let uses = |operand: Operand, wanted: fn(&Op) -> bool| {
        let mut found = false;
        flow.walk([operand], |_, inst| {
            found |= wanted(&inst.op);
            matches!(inst.op, Op::Pure(_) | Op::Collective(_))
        });
        found
    };
    let is_last = |count, size| {
        uses(size, |op| matches!(op, Op::Special(Special::GridDim(_)))) && uses(count, |op| op.reads().is_some())
    };
    let mut tests =
        flow.kernel.insts().filter(|(_, inst)| matches!(inst.op, Op::Pure(Pure::Cmp(Compare::Eq | Compare::Ne, _))));
    tests.any(|(_, test)| is_last(test.args[0], test.args[1]) || is_last(test.args[1], test.args[0]))
}
