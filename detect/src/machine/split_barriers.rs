//! Barriers that count arrivals: named barriers and `mbarrier`s. Arriving releases, and waiting acquires.

use cufix_ir::{Phase, Ty, WARP};

use super::lanes::Lanes;
use super::pages::Stamp;
use super::pending::Mbarrier;
use super::program::{Pc, Step};
use super::state::{Executor, Group, Wait};
use crate::outcome::Ending;

impl Executor<'_, '_> {
    pub fn named_barrier(&mut self, step: &Step, group: Group, waits: bool) {
        self.count_pass(group);
        for (warp, word) in group.lanes.warps() {
            let mut lanes = Lanes::default();
            lanes.0[warp] = word;
            let [id, count] = [0, 1].map(|index| self.arg(step, index, warp * WARP + word.trailing_zeros() as usize));
            let barrier = self.block.split_barriers.named.entry(id).or_default();
            barrier.clock.join(&self.block.clocks.snapshot(lanes, self.machine.history.now()));
            (barrier.arrived, barrier.count) = (barrier.arrived | lanes, count as usize);
            if waits {
                self.block.add(Group { lanes, wait: Wait::Named(id), ..group });
            } else {
                self.block.release(Group { lanes, ..group });
            }
            self.complete_named(id);
            self.machine.steps += 500;
        }
        self.block.out_of_lockstep = true;
    }

    /// Exits can complete a barrier too.
    pub fn release_named(&mut self) -> bool {
        let ids: Vec<u64> = self.block.split_barriers.named.keys().copied().collect();
        ids.into_iter().any(|id| self.complete_named(id))
    }

    fn complete_named(&mut self, id: u64) -> bool {
        let (barrier, live) = (&self.block.split_barriers.named[&id], self.block.live);
        let whole_warps = barrier.arrived.warps().filter(|&(warp, word)| live.0[warp] & !word == 0).count();
        if !(live - barrier.arrived).is_empty() && (barrier.count == 0 || whole_warps * WARP < barrier.count) {
            return false;
        }
        let clock = self.block.split_barriers.named.remove(&id).unwrap_or_default().clock;
        let waiting = self.block.lanes_where(|wait| wait == Wait::Named(id));
        if waiting == self.block.all {
            self.order_block();
        } else {
            waiting.iter().for_each(|thread| self.block.clocks.join_clock(thread, &clock));
        }
        self.block.take(|group| group.wait == Wait::Named(id)).into_iter().for_each(|group| self.block.release(group));
        true
    }

    pub fn phase_barrier(&mut self, phase: Phase, step: &Step, pc: Pc) -> Result<(), Ending> {
        if phase == Phase::AwaitCopies {
            self.complete_copies(self.block.active.lanes, None)?;
        }
        let now = self.tick(pc)?;
        self.machine.spend(200 * self.block.active.count)?;
        self.set_results(step, |this, thread| {
            let (address, threads) = (this.arg(step, 0, thread), this.block.threads as u64);
            let operand = if phase == Phase::AwaitCopies { 0 } else { this.arg(step, 1, thread) };
            // Setting a barrier up is a plain write, which every use has to be ordered after.
            if phase == Phase::Init {
                this.write(Stamp::new(now, thread), address, Ty::I64, 0)?;
                this.block
                    .split_barriers
                    .mbarriers
                    .insert(address, Mbarrier { expected: operand, pending: operand, ..Mbarrier::default() });
                return Ok(0);
            }
            this.read(Stamp::new(now, thread), address, Ty::I64)?;
            let barrier = this.block.split_barriers.mbarriers.entry(address).or_insert(Mbarrier {
                expected: threads,
                pending: threads,
                ..Mbarrier::default()
            });
            if let Phase::Test | Phase::TestParity = phase {
                let is_over =
                    if phase == Phase::Test { operand != barrier.phase } else { operand & 1 != barrier.phase & 1 };
                if is_over {
                    this.block.clocks.join_clock(thread, &barrier.completed);
                }
                return Ok(is_over.into());
            }
            let token = barrier.phase;
            barrier.arriving.join(&this.block.clocks.snapshot(Lanes::only(thread), now));
            barrier.expected = barrier.expected.saturating_sub(if phase == Phase::ArriveAndDrop { operand } else { 0 });
            barrier.pending = barrier.pending.saturating_sub(operand);
            if barrier.pending == 0 && operand > 0 {
                (barrier.phase, barrier.pending, barrier.completed) =
                    (token + 1, barrier.expected, barrier.arriving.clone());
                this.machine.version += 1;
            }
            Ok(token)
        })
    }
}
