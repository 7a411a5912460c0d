//! Barriers, and the exchanges within a warp. All the threads concerned must wait at one and the same instruction.

use cufix_ir::{BarrierKind, BinOp, Collective, Op, Pure, Shuffle, Ty, WARP};

use super::machine::{Machine, Thread};
use crate::contract::algebra::{Sort, TRUE, Term};
use crate::contract::solver::Logic;
use crate::contract::values::{Modelled, Value};

fn arg(machine: &Machine, thread: &Thread, index: usize) -> Value {
    let operand = machine.awaited(thread).args.get(index);
    thread.current.as_ref().zip(operand).map_or(Value::Bits(0), |((_, path), &operand)| path.value(operand))
}

fn stand_together(a: &Thread, b: &Thread) -> bool {
    a.is_waiting && b.is_waiting && a.current.as_ref().map(|it| it.0) == b.current.as_ref().map(|it| it.0)
}

/// The sum of the weights whose predicates hold.
fn tally(logic: &mut Logic, votes: impl Iterator<Item = (Value, i128)>) -> Modelled<Term> {
    let mut weights = Vec::new();
    for (predicate, weight) in votes {
        let holds = match predicate {
            Value::Truth(holds) => holds,
            _ => logic.compare(cufix_ir::Compare::Ne, Ty::I32, predicate, Value::Bits(0), TRUE)?,
        };
        let (weight, zero) = (logic.terms.integer(weight), logic.terms.integer(0));
        weights.push(logic.terms.choice(holds, weight, zero));
    }
    Ok(logic.terms.total(Sort::Integer, &weights))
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

impl Machine<'_> {
    pub fn meet_at_barrier(&mut self, logic: &mut Logic, threads: &mut [Thread]) -> Result<(), String> {
        let inst = self.awaited(&threads[0]);
        let (Op::Barrier(kind), true) = (&inst.op, threads.iter().all(|thread| stand_together(thread, &threads[0])))
        else {
            let line = self.setting.code.kernel.spans.place(inst.span).line;
            return Err(format!("the threads that should meet at line {line} wait in different places"));
        };
        let count = tally(logic, threads.iter().filter(|_| inst.result.is_some()).map(|it| (arg(self, it, 0), 1)));
        let result = count.map_or_else(Value::Unmodelled, |count| {
            let least = logic.terms.integer(if *kind == BarrierKind::All { threads.len() as i128 } else { 1 });
            let result = if *kind == BarrierKind::Count { count } else { logic.terms.at_most(least, count) };
            logic.value_of(result, Ty::I32)
        });
        for thread in threads {
            thread.moment.barriers += 1;
            thread.resume(inst, result);
        }
        Ok(())
    }

    /// Whether any lanes could go on.
    pub fn meet_in_warps(&mut self, logic: &mut Logic, threads: &mut [Thread]) -> Result<bool, String> {
        let mut has_met = false;
        for warp in threads.chunk_by_mut(|a, b| a.moment.thread / WARP == b.moment.thread / WARP) {
            for first in 0..warp.len() {
                if !warp[first].is_waiting || !matches!(self.awaited(&warp[first]).op, Op::WarpSync | Op::Collective(_))
                {
                    continue;
                }
                let inst = self.awaited(&warp[first]);
                let Value::Bits(mask @ 1..) = arg(self, &warp[first], 0) else {
                    return Err("the mask of a warp's exchange is not known".to_owned());
                };
                let named: Vec<usize> =
                    (0..warp.len()).filter(|&at| mask >> (warp[at].moment.thread % WARP) & 1 == 1).collect();
                let has_come = |&at: &usize| {
                    stand_together(&warp[at], &warp[first]) && arg(self, &warp[at], 0) == Value::Bits(mask)
                };
                if !named.contains(&first) || !named.iter().all(has_come) {
                    continue;
                }
                let members: Vec<&Thread> = named.iter().map(|&at| &warp[at]).collect();
                let results: Vec<Value> =
                    members.iter().map(|thread| self.exchanged(logic, thread, &members)).collect();
                // A `__syncwarp` of some lanes is taken to order nothing.
                let lanes = (self.setting.block.volume() as usize - warp[0].moment.thread / WARP * WARP).min(WARP);
                let orders = inst.op == Op::WarpSync && mask.trailing_ones() as usize >= lanes;
                for (at, result) in named.into_iter().zip(results) {
                    warp[at].moment.warp_barriers += u32::from(orders);
                    warp[at].resume(inst, result);
                }
                has_met = true;
            }
        }
        Ok(has_met)
    }

    fn exchanged(&self, logic: &mut Logic, thread: &Thread, members: &[&Thread]) -> Value {
        let (inst, lane) = (self.awaited(thread), |thread: &Thread| (thread.moment.thread % WARP) as u64);
        let ty = inst.result.map_or(Ty::I32, |reg| self.setting.code.kernel.registers[reg.index()]);
        let values = members.iter().map(|member| arg(self, member, 1));
        match (&inst.op, arg(self, thread, 2), arg(self, thread, 3)) {
            (&Op::Collective(Collective::Shuffle(kind)), Value::Bits(by), Value::Bits(clamp)) => {
                let source = shuffled_from(kind, lane(thread), by, clamp).unwrap_or(lane(thread));
                let source = members.iter().find(|member| lane(member) == source);
                source.map_or_else(|| logic.unknown("undefined", ty, &[]), |source| arg(self, source, 1))
            }
            (Op::Collective(Collective::Ballot), ..) => {
                tally(logic, values.zip(members.iter().map(|it| 1 << lane(it))))
                    .map_or_else(Value::Unmodelled, |lanes| logic.value_of(lanes, ty))
            }
            (&Op::Collective(Collective::Reduce(op)), ..) => {
                let join = |op: BinOp| Pure::Bin(op, ty);
                values.reduce(|a, b| logic.apply(join(op), &[a, b], TRUE)).unwrap_or(Value::Bits(0))
            }
            _ => Value::Unmodelled("an exchange between lanes that the data choose"),
        }
    }
}
