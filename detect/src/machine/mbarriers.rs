//! `mbarrier`s. Arriving releases, and finding the phase complete acquires.

use cufix_ir::{Phase, Ty};

use super::lanes::Lanes;
use super::pages::Stamp;
use super::pending::Mbarrier;
use super::program::{Pc, Step};
use super::state::Executor;
use crate::outcome::Ending;

impl Executor<'_, '_> {
    pub fn phase_barrier(&mut self, phase: Phase, step: &Step, pc: Pc) -> Result<(), Ending> {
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
            let copies = (phase == Phase::AwaitCopies).then(|| this.track_copies(thread));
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
                    this.block.clocks.last_wait = now;
                }
                return Ok(is_over.into());
            }
            let token = barrier.phase;
            copies.inspect(|copies| barrier.arriving.join(copies));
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
