//! The end of asynchronous copies.
//!
//! A copy's bytes are moved when it starts, but its write stays marked as in flight, and so races with every access,
//! its own thread's too. A wait by that thread turns it into an ordinary write made at the wait. A copy that an
//! `mbarrier` tracks keeps the mark, and is ordered before those whose clock has it from that barrier.
//!
//! Blind spot: the source of a copy that nothing ever waits for may be overwritten, as no right code can use the result.

use cufix_ir::Space;

use super::happens_before::{Epoch, VectorClock};
use super::lanes::Lanes;
use super::pages::{PAGE, Stamp, pieces};
use super::pending::AsyncCopy;
use super::program::{Pc, Slot};
use super::shadow::Checker;
use super::state::Executor;
use crate::outcome::Ending;

impl Executor<'_, '_> {
    pub fn commit_copies(&mut self, lanes: Lanes) {
        let now = self.machine.history.now();
        lanes.iter().for_each(|thread| self.block.async_copies.entry(thread).or_default().commits.push_back(now));
    }

    /// Ends the copies of all but the latest `kept` groups that each thread has committed.
    pub fn await_groups(&mut self, lanes: Lanes, kept: Slot) -> Result<(), Ending> {
        let mut landings: Vec<(Pc, Epoch)> = Vec::new();
        for thread in lanes.iter() {
            let Some(copies) = self.block.async_copies.get_mut(&thread) else { continue };
            let due = copies.commits.len().saturating_sub(self.block.registers.get(kept, thread) as usize);
            let Some(until) = copies.commits.drain(..due).next_back() else { continue };
            let count = copies.in_flight.partition_point(|copy| copy.epoch <= until);
            let landed: Vec<AsyncCopy> = copies.in_flight.drain(..count).collect();
            if copies.tracked_until > 0 {
                let mut clock = VectorClock::default();
                clock.add_copies(self.block.clocks.slot, thread, until.min(copies.tracked_until));
                self.block.clocks.join_clock(thread, &clock);
                self.block.clocks.last_wait = self.machine.history.now();
            }
            for copy in landed {
                let pc = self.machine.history.pc_at(copy.epoch);
                let known = landings.iter().find(|(known, _)| *known == pc).map(|&(_, epoch)| epoch);
                let epoch = known.map_or_else(|| self.tick(pc), Ok)?;
                landings.extend(known.is_none().then_some((pc, epoch)));
                self.land(copy, Stamp::new(epoch, thread));
            }
        }
        Ok(())
    }

    /// Leaves all of the thread's copies to an `mbarrier`. Gives the clock that its phase is to release.
    pub fn track_copies(&mut self, thread: usize) -> VectorClock {
        let (copies, now) = (self.block.async_copies.entry(thread).or_default(), self.machine.history.now());
        copies.tracked_until = now;
        for copy in std::mem::take(&mut copies.in_flight) {
            self.read_source_until(copy, Stamp::new(copy.epoch, thread).in_flight());
        }
        let mut clock = VectorClock::default();
        clock.add_copies(self.block.clocks.slot, thread, now);
        clock
    }

    fn land(&mut self, copy: AsyncCopy, landed: Stamp) {
        let started = Stamp::new(copy.epoch, landed.thread()).in_flight();
        for (address, width) in pieces(copy.to, copy.bytes) {
            let cells = self.block.shared.page(address).cells(address as usize % PAGE, width);
            let writes = cells.iter_mut().flat_map(|cell| &mut cell.writes);
            writes.filter(|write| **write == started).for_each(|write| *write = landed);
        }
        self.read_source_until(copy, landed);
    }

    fn read_source_until(&mut self, copy: AsyncCopy, until: Stamp) {
        let (machine, block) = (&mut *self.machine, &*self.block);
        let started = Stamp::new(copy.epoch, until.thread()).in_flight();
        let mut checker =
            Checker::new(machine.program, &mut machine.history, &block.clocks, &block.sites, Space::Global);
        for (address, width) in pieces(copy.from, copy.exposed) {
            checker.check_source(machine.global.page(address), address, width, started, until);
        }
    }
}
