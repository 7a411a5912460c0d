//! Barriers, and the exchanges within a warp. All the threads concerned must wait at one and the same instruction.

use cufix_ir::{BarrierKind, Collective, Compare, Op, Operand, Pure, Shuffle, Ty, WARP};

use super::state::ThreadState;
use crate::exec::{Context, Domain, Modelled, Opaque, Value};
use crate::logic::{Fact, Range, Term};
use crate::verify::reason::Reason;

/// Of the instruction that the thread waits at.
fn arg(cx: &mut Context, state: &ThreadState, index: usize) -> Value {
    state.thread.value(cx, state.awaited().args.get(index).copied().unwrap_or(Operand::Const(0)), Ty::I32)
}

fn lane(state: &ThreadState) -> u64 {
    (state.epoch.thread % WARP) as u64
}

fn wait_together(a: &ThreadState, b: &ThreadState) -> bool {
    a.is_waiting && b.is_waiting && a.current.map(|it| it.0) == b.current.map(|it| it.0)
}

/// The sum of the weights of the threads whose `index`th operand is true.
fn tally(
    cx: &mut Context,
    voters: &[&ThreadState],
    index: usize,
    weight: impl Fn(&ThreadState) -> i128,
) -> Modelled<Term> {
    let mut votes = Vec::new();
    for &voter in voters {
        let holds = arg(cx, voter, index).compare(cx, Compare::Ne, Ty::I32, Value::Bits(0), Fact::TRUE)?;
        votes.push((weight(voter), cx.terms.flag(holds)));
    }
    Ok(cx.terms.linear(&votes))
}

/// PTX's rule for `shfl`. `None` stands for the lane's own value.
fn shuffled_from(kind: Shuffle, lane: u64, by: u64, clamp: u64) -> Option<u64> {
    let (by, segment) = (by & 31, clamp >> 8 & 31);
    let limit = lane & segment | clamp & 31 & !segment;
    match kind {
        Shuffle::Up => lane.checked_sub(by).filter(|&source| source >= limit),
        Shuffle::Down => Some(lane + by).filter(|&source| source <= limit),
        Shuffle::Xor => Some(lane ^ by).filter(|&source| source <= limit),
        Shuffle::Index => Some(lane & segment | by & !segment).filter(|&source| source <= limit),
    }
}

/// Takes all the threads of a block that have not ended past their barrier.
pub fn pass_barrier(cx: &mut Context, states: &mut [ThreadState]) -> Result<(), Reason> {
    let inst = states[0].awaited();
    let (Op::Barrier(kind, _), true) = (&inst.op, states.iter().all(|state| wait_together(state, &states[0]))) else {
        return Err(Reason::DivergentBarrier(states[0].thread.program.kernel.spans.location(inst.span).line));
    };
    let voters = Vec::from_iter(states.iter().filter(|_| inst.result.is_some()));
    let result = tally(cx, &voters, 0, |_| 1).map_or_else(Value::Opaque, |count| {
        let least = if *kind == BarrierKind::All { states.len() as i128 } else { 1 };
        let is_enough = cx.terms.within(count, Range::at_least(least));
        if *kind == BarrierKind::Count { Value::of_term(cx, count, Ty::I32) } else { Value::of_fact(cx, is_enough) }
    });
    for state in states {
        state.epoch.barriers += 1;
        state.resume(result);
    }
    Ok(())
}

/// Takes the lanes whose whole mask has come past their `__syncwarp` or their exchange. Gives whether there were any.
pub fn pass_warp_operations(cx: &mut Context, states: &mut [ThreadState], block_size: usize) -> Result<bool, Reason> {
    let mut has_passed = false;
    for warp in states.chunk_by_mut(|a, b| a.epoch.thread / WARP == b.epoch.thread / WARP) {
        for first in 0..warp.len() {
            if !warp[first].is_waiting || !matches!(warp[first].awaited().op, Op::WarpSync | Op::Collective(_)) {
                continue;
            }
            let Value::Bits(mask @ 1..) = arg(cx, &warp[first], 0) else { return Err(Reason::UnknownMask) };
            let named = Vec::from_iter((0..warp.len()).filter(|&at| mask >> lane(&warp[at]) & 1 == 1));
            let has_come =
                |&at: &usize| wait_together(&warp[at], &warp[first]) && arg(cx, &warp[at], 0) == Value::Bits(mask);
            if !named.contains(&first) || !named.iter().all(has_come) {
                continue;
            }
            let members = Vec::from_iter(named.iter().map(|&at| &warp[at]));
            let results = Vec::from_iter(members.iter().map(|state| exchanged(cx, state, &members)));
            // A `__syncwarp` of some lanes is taken to order nothing.
            let lanes = (block_size - warp[0].epoch.thread / WARP * WARP).min(WARP);
            let orders = warp[first].awaited().op == Op::WarpSync && mask.trailing_ones() as usize >= lanes;
            for (at, result) in named.into_iter().zip(results) {
                warp[at].epoch.warp_barriers += u32::from(orders);
                warp[at].resume(result);
            }
            has_passed = true;
        }
    }
    Ok(has_passed)
}

fn exchanged(cx: &mut Context, state: &ThreadState, members: &[&ThreadState]) -> Value {
    let inst = state.awaited();
    let ty = inst.result.map_or(Ty::I32, |reg| state.thread.type_of(reg));
    match (&inst.op, arg(cx, state, 2), arg(cx, state, 3)) {
        (&Op::Collective(Collective::Shuffle(kind)), Value::Bits(by), Value::Bits(clamp)) => {
            let source = shuffled_from(kind, lane(state), by, clamp).unwrap_or(lane(state));
            match members.iter().find(|member| lane(member) == source) {
                Some(source) => arg(cx, source, 1),
                None => Value::arbitrary(cx, "undefined", ty, &[]),
            }
        }
        (Op::Collective(Collective::Ballot), ..) => {
            tally(cx, members, 1, |it| 1 << lane(it)).map_or_else(Value::Opaque, |lanes| Value::of_term(cx, lanes, ty))
        }
        (&Op::Collective(Collective::Reduce(op)), ..) => {
            let values = Vec::from_iter(members.iter().map(|member| arg(cx, member, 1))).into_iter();
            values.reduce(|a, b| Value::apply(cx, Pure::Bin(op, ty), &[a, b], Fact::TRUE)).unwrap_or(Value::Bits(0))
        }
        _ => Value::Opaque(Opaque::DataDependentShuffle),
    }
}
