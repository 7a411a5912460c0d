//! Checks a `protocol` on every path through the kernel, by running its state machine over the graph of blocks.
//!
//! An access that a thread's branch skips may have been made by the other threads, so it counts as made or not,
//! whichever suits the protocol. A thread that leaves by an early `return` need not finish the protocol.
//! Blind spot: no path is known to be impossible, so a violation counts only once the simulator shows it.

use std::collections::BTreeSet;

use cufix_ir::address::Region;
use cufix_ir::provenance::Provenance;
use cufix_ir::{BlockId, Footprint, InstId, Kernel, ObjectId, Op, Operand, Terminator, cfg};
use cufix_rewrite::contract::{Protocol, Steps, Use};
use thiserror::Error;

const MOST_STATES: usize = 1_000_000;

/// One use of the array, or a barrier.
#[derive(Clone, Copy)]
pub struct Event {
    pub inst: InstId,
    pub step: Use,
    pub address: Option<Operand>,
    /// False if the address may be in another array.
    is_sure: bool,
}

/// In the order of the layout. An atomic counts as a write.
pub fn events(kernel: &Kernel, array: ObjectId) -> Vec<Event> {
    let (provenance, region, mut events) = (Provenance::new(kernel), Region::Object(array), Vec::new());
    for (id, inst) in kernel.insts() {
        if matches!(inst.op, Op::Barrier(..) | Op::GridSync) {
            events.push(Event { inst: id, step: Use::Sync, address: None, is_sure: true });
        }
        let read = inst.op.reads().filter(|&at| Some(at) != inst.op.writes());
        for (at, step) in read.map(|at| (at, Use::Read)).into_iter().chain(inst.op.writes().map(|at| (at, Use::Write)))
        {
            let (address, targets) = (Some(inst.args[at]), provenance.of(inst.args[at]));
            let event = Event { inst: id, step, address, is_sure: targets.only() == Some(region) };
            events.extend(targets.may_reach(region).then_some(event));
        }
    }
    events
}

/// Why a protocol is not proved.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
pub enum Unproved {
    #[error("line {0} has no model")]
    Unmodelled(u32),
    #[error("the protocol has too many states")]
    TooManyStates,
    #[error("line {0} may be out of turn")]
    OutOfTurn(u32),
    #[error("the kernel may end before the protocol does")]
    EndsEarly,
}

pub fn check(kernel: &Kernel, array: ObjectId, protocol: &Protocol) -> Result<(), Unproved> {
    if let Some((id, _)) = kernel.insts().find(|(_, inst)| inst.op.effects().writes == Footprint::Anything) {
        return Err(Unproved::Unmodelled(kernel.location_of(id).line));
    }
    let events = events(kernel, array);
    let within = |from: BlockId, to: BlockId| {
        &events[events.partition_point(|it| it.inst.block < from)..events.partition_point(|it| it.inst.block < to)]
    };
    let (mut work, mut seen) = (vec![(BlockId(0), Protocol::START, false)], BTreeSet::new());
    while let Some((block, before, has_returned)) = work.pop() {
        if !seen.insert((block, before, has_returned)) {
            continue;
        } else if seen.len() > MOST_STATES {
            return Err(Unproved::TooManyStates);
        }
        let (next, mut states): (_, BTreeSet<Steps>) = (BlockId(block.0 + 1), [before].into());
        for event in within(block, next) {
            let after = states.iter().map(|&now| protocol.after(now, event.step));
            states = after.chain(states.iter().copied().filter(|_| !event.is_sure)).collect();
            if states.contains(&0) {
                return Err(Unproved::OutOfTurn(kernel.location_of(event.inst).line));
            }
        }
        let has_returned = has_returned || cfg::returns(kernel, block);
        let must_end = matches!(kernel.block(block).end, Terminator::Exit) && !has_returned;
        if must_end && !states.iter().all(|&now| protocol.may_end(now)) {
            return Err(Unproved::EndsEarly);
        }
        for to in cfg::successors(kernel, block) {
            let skipped = within(next, to.max(next)).iter().filter(|event| event.step != Use::Sync);
            let onward = |&now: &Steps| skipped.clone().fold(now, |now, event| now | protocol.after(now, event.step));
            work.extend(states.iter().map(|now| (to, onward(now), has_returned)));
        }
    }
    Ok(())
}
