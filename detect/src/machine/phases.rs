//! Barriers that count arrivals: named barriers and `mbarrier`s. Arriving releases, and waiting acquires.

use std::collections::BTreeMap;

use cufix_ir::{Phase, Ty, WARP};

use super::lanes::Lanes;
use super::order::Knowledge;
use super::pages::Mark;
use super::program::{Pc, Step};
use super::schedule::{Group, Run, Wait};
use crate::Ending;

#[derive(Default)]
struct Named {
    arrived: Lanes,
    /// 0 for the whole block.
    count: usize,
    known: Knowledge,
}

#[derive(Default)]
struct Counted {
    expected: u64,
    pending: u64,
    phase: u64,
    arriving: Knowledge,
    completed: Knowledge,
}

#[derive(Default)]
pub struct Phases {
    named: BTreeMap<u64, Named>,
    counted: BTreeMap<u64, Counted>,
}

impl Run<'_, '_> {
    pub fn named_barrier(&mut self, step: &Step, group: Group, waits: bool) {
        self.count_pass(group);
        for (warp, word) in group.lanes.warps() {
            let mut lanes = Lanes::default();
            lanes.0[warp] = word;
            let [id, count] = [0, 1].map(|index| self.arg(step, index, warp * WARP + word.trailing_zeros() as usize));
            let barrier = self.block.phases.named.entry(id).or_default();
            barrier.known.join(&self.block.clocks.snapshot(lanes, self.machine.history.now()));
            (barrier.arrived, barrier.count) = (barrier.arrived | lanes, count as usize);
            if waits {
                self.block.add(Group { lanes, wait: Wait::Named(id), ..group });
            } else {
                self.block.release(Group { lanes, ..group });
            }
            self.complete_named(id);
            self.machine.steps += 500;
        }
        self.block.scattered = true;
    }

    /// Exits can complete a barrier too.
    pub fn release_named(&mut self) -> bool {
        let ids: Vec<u64> = self.block.phases.named.keys().copied().collect();
        ids.into_iter().any(|id| self.complete_named(id))
    }

    fn complete_named(&mut self, id: u64) -> bool {
        let (barrier, live) = (&self.block.phases.named[&id], self.block.live);
        let whole_warps = barrier.arrived.warps().filter(|&(warp, word)| live.0[warp] & !word == 0).count();
        if !(live - barrier.arrived).is_empty() && (barrier.count == 0 || whole_warps * WARP < barrier.count) {
            return false;
        }
        let known = self.block.phases.named.remove(&id).unwrap_or_default().known;
        let waiting = self.block.lanes_where(|wait| wait == Wait::Named(id));
        if waiting == self.block.all {
            self.order_block();
        } else {
            waiting.iter().for_each(|thread| self.block.clocks.learn(thread, &known));
        }
        self.block.take(|group| group.wait == Wait::Named(id)).into_iter().for_each(|group| self.block.release(group));
        true
    }

    pub fn phase_barrier(&mut self, phase: Phase, step: &Step, pc: Pc) -> Result<(), Ending> {
        if phase == Phase::AwaitCopies {
            self.land(self.block.active.lanes, None)?;
        }
        let now = self.tick(pc)?;
        self.machine.spend(200 * self.block.active.count)?;
        self.give_each(step, |run, thread| {
            let (address, threads) = (run.arg(step, 0, thread), run.block.threads as u64);
            let operand = if phase == Phase::AwaitCopies { 0 } else { run.arg(step, 1, thread) };
            // Setting a barrier up is a plain write, which every use has to be ordered after.
            if phase == Phase::Init {
                run.write(Mark::new(now, thread), address, Ty::I64, 0)?;
                run.block
                    .phases
                    .counted
                    .insert(address, Counted { expected: operand, pending: operand, ..Counted::default() });
                return Ok(0);
            }
            run.read(Mark::new(now, thread), address, Ty::I64)?;
            let barrier = run.block.phases.counted.entry(address).or_insert(Counted {
                expected: threads,
                pending: threads,
                ..Counted::default()
            });
            if let Phase::Test | Phase::TestParity = phase {
                let is_over =
                    if phase == Phase::Test { operand != barrier.phase } else { operand & 1 != barrier.phase & 1 };
                if is_over {
                    run.block.clocks.learn(thread, &barrier.completed);
                }
                return Ok(is_over.into());
            }
            let token = barrier.phase;
            barrier.arriving.join(&run.block.clocks.snapshot(Lanes::only(thread), now));
            barrier.expected = barrier.expected.saturating_sub(if phase == Phase::ArriveAndDrop { operand } else { 0 });
            barrier.pending = barrier.pending.saturating_sub(operand);
            if barrier.pending == 0 && operand > 0 {
                (barrier.phase, barrier.pending, barrier.completed) =
                    (token + 1, barrier.expected, barrier.arriving.clone());
                run.machine.version += 1;
            }
            Ok(token)
        })
    }
}
