//! `wgmma`, the matrices in shared memory that descriptors name, and results that are used too early.

use std::ops::Range;
use std::rc::Rc;

use cufix_ir::address::{self, ObjectId};
use cufix_ir::conflict::Distance;
use cufix_ir::{Matrix, Product, Space, Unmodelled};

use super::aligned::units;
use super::descriptors::footprint;
use super::happens_before::Epoch;
use super::lanes::Lanes;
use super::ledger::Queue;
use super::pages::Stamp;
use super::program::{Pc, Step};
use super::shadow::Sweep;
use super::state::Executor;
use crate::outcome::{Cause, Ending, Race};

impl Executor<'_, '_> {
    pub fn product(&mut self, product: Product, step: &Step, pc: Pc) -> Result<(), Ending> {
        self.tick(pc)?;
        let mut tickets = Vec::new();
        let size = self.unit_size(step.op);
        for (owner, lanes) in units(self.block.active.lanes, size) {
            let (thread, last) = (lanes.first().unwrap_or(owner), lanes.iter().last());
            match product {
                Product::Start { a, b } => {
                    lanes.warps().for_each(|(warp, word)| self.block.clocks.pool(warp, word));
                    let stamp = self.issue(pc, thread, owner, Queue::Products)?;
                    for (operand, matrix) in a.map(|a| (0, a)).into_iter().chain([(1, b)]) {
                        let sweep = Sweep { partner: last, ..self.sweep(stamp, false) };
                        self.read_matrix(sweep, self.block.rank, step, operand, matrix)?;
                    }
                    tickets.resize(owner / size + 1, u64::from(stamp.epoch));
                }
                Product::Commit => self.commit(owner, Queue::Products),
                Product::Wait => {
                    self.await_queue(lanes, owner, Queue::Products, Some(self.arg(step, 0, thread) as usize))?
                }
            }
        }
        self.set_tickets(step, &tickets, size);
        self.machine.spend(2 * self.block.active.count)
    }

    /// There is one for each run of `size` threads.
    pub fn set_tickets(&mut self, step: &Step, tickets: &[u64], size: usize) {
        let (block, ticket) = (&mut *self.block, |thread: usize| tickets.get(thread / size).copied().unwrap_or(0));
        step.result.inspect(|&result| block.registers.set_each(result, &block.active, ticket));
    }

    pub fn read_matrix(
        &mut self,
        sweep: Sweep,
        rank: usize,
        step: &Step,
        operand: usize,
        matrix: Matrix,
    ) -> Result<(), Ending> {
        let (program, descriptor) = (self.machine.program, self.arg(step, operand, sweep.stamp.thread()));
        let origins = program.descriptors.get(&(step.id, operand)).map_or(&[][..], Vec::as_slice);
        let mut fitting = Vec::new();
        for &id in origins {
            let Some(offsets) = self.offsets(descriptor, id, matrix) else { continue };
            let (size, end) = (program.kernel.object(id).bytes, offsets.last().map_or(0, |last| last.end));
            fitting.extend((origins.len() == 1 || size.is_none_or(|size| end <= size)).then_some((id, offsets)));
        }
        let [(id, offsets)] = &fitting[..] else { return Err(self.machine.unmodelled(Unmodelled::UnknownDescriptor)) };
        let start = address::of_object(*id, Space::Shared);
        self.mark(sweep, rank, offsets.iter().map(|range| start + range.start..start + range.end))
    }

    fn offsets(&mut self, descriptor: u64, id: ObjectId, matrix: Matrix) -> Option<Rc<[Range<u64>]>> {
        // Real shared addresses are small, so some code shifts one without masking it.
        let window = address::of_object(id, Space::Shared) >> 4;
        let descriptor = if descriptor & window == window { descriptor - window } else { descriptor };
        if !self.machine.footprints.contains_key(&(descriptor, matrix)) {
            self.machine.steps += 40 * u64::from(matrix.rows);
            self.machine.footprints.insert((descriptor, matrix), footprint(descriptor, matrix)?.into());
        }
        self.machine.footprints.get(&(descriptor, matrix)).cloned()
    }

    pub fn use_result(&mut self, step: &Step, pc: Pc) -> Result<(), Ending> {
        let active = self.block.active.lanes;
        self.machine.spend(40)?;
        for (warp, word) in active.warps() {
            let thread = warp * cufix_ir::WARP + word.trailing_zeros() as usize;
            let (epoch, ledger) = (self.arg(step, 0, thread) as Epoch, &self.machine.history.ledger);
            let Some(end) = ledger.end(epoch).filter(|&end| !self.block.clocks.has_seen(end, thread)) else { continue };
            // The hardware holds a warp back until the registers that it loads are there.
            if ledger.queue(epoch) == Some(Queue::TensorLoads) && !self.machine.settings.strict {
                self.learn(Lanes::of_warp(warp, word), end)?;
                continue;
            }
            let stamps = [Stamp::new(epoch, thread).in_flight(), Stamp::new(self.tick(pc)?, thread)];
            let (history, program) = (&mut self.machine.history, self.machine.program);
            let (first, second) = (history.access(program, stamps[0], true), history.access(program, stamps[1], false));
            history.add_race(
                Race::between(first, second, Distance::Warp, Cause::InFlight),
                stamps,
                0,
                self.block.index,
            );
        }
        Ok(())
    }
}
