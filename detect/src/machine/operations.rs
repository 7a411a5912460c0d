//! What all bulk copies and matrix operations share: their issue, their marks in the shadow, and the waits for them.
//!
//! An operation's bytes are checked and marked when it is issued, a range at a time. The mark then races with every
//! access whose thread has not learnt of the operation's end.

use std::ops::Range;

use cufix_ir::address;
use cufix_ir::{InstId, Space, Unmodelled};

use super::happens_before::{End, Epoch};
use super::lanes::Lanes;
use super::ledger::{Operation, Queue};
use super::pages::{Stamp, TENSOR_MEMORY, pieces};
use super::pending::{Landing, RemoteAccess, SharedPlace, Signal};
use super::program::Pc;
use super::shadow::{Checker, Proxy, Sweep};
use super::state::{ACCESS_COST, Executor, Machine};
use crate::outcome::Ending;
use crate::pipeline::Doing;

/// What joining one row of two clocks costs.
const ROW_COST: usize = 40;

impl Machine<'_> {
    pub fn inst_at(&self, epoch: Epoch) -> InstId {
        self.program.steps[self.history.pc_at(epoch)].id
    }

    /// The instruction of the current epoch.
    pub fn running(&self) -> InstId {
        self.inst_at(self.history.now())
    }

    pub fn unmodelled(&self, what: Unmodelled) -> Ending {
        Ending::Unsupported(self.running(), what)
    }
}

impl Executor<'_, '_> {
    pub fn charge_clocks(&mut self, rows: usize) -> Result<(), Ending> {
        self.machine.spend(ROW_COST * rows)
    }

    /// Starts an operation in the queue of `owner`, which is the thread or the first of its warp or warp group.
    pub fn issue(&mut self, pc: Pc, thread: usize, owner: usize, queue: Queue) -> Result<Stamp, Ending> {
        let now = self.tick(pc)?;
        self.machine.history.ledger.enqueue(now, self.block.clocks.slot, owner, queue);
        self.note_activity(Doing::InFlight, Lanes::only(thread), None);
        self.machine.spend(100)?;
        Ok(Stamp::new(now, thread).in_flight())
    }

    /// Starts an operation that tells an `mbarrier` of its end, and of the end of those in `after`.
    pub fn issue_signalling(
        &mut self,
        pc: Pc,
        thread: usize,
        (barrier, signal): (SharedPlace, Signal),
        after: Option<End>,
    ) -> Result<Stamp, Ending> {
        let epoch = self.tick(pc)?;
        let (stamp, phase) = (Stamp::new(epoch, thread).in_flight(), self.machine.mbarrier(barrier).current());
        self.machine.history.ledger.operations.insert(epoch, Operation::Signalling(phase, None));
        self.note_activity(Doing::InFlight, Lanes::only(thread), Some(phase));
        let mut clock = self.block.clocks.snapshot(Lanes::only(thread), epoch);
        after.inspect(|&end| clock.add_end(end));
        self.charge_clocks(2 * clock.size())?;
        self.machine.cluster.in_flight.push_back(Landing { epoch, barrier, signal, clock });
        let sweep = Sweep { proxy: Proxy::None, ..self.sweep(stamp, false) };
        self.mark(sweep, barrier.rank, std::iter::once(barrier.address..barrier.address + 8))?;
        Ok(stamp)
    }

    pub fn sweep(&self, stamp: Stamp, writes: bool) -> Sweep {
        let proxy = match (self.machine.settings.strict, writes) {
            (true, _) => Proxy::All,
            (false, false) => Proxy::Stores,
            (false, true) => Proxy::None,
        };
        Sweep { stamp, writes, partner: None, proxy, last: None }
    }

    /// Checks and marks ranges that all lie in global memory, or in the shared or tensor memory of one block.
    pub fn mark(
        &mut self,
        mut sweep: Sweep,
        rank: usize,
        ranges: impl Iterator<Item = Range<u64>>,
    ) -> Result<(), Ending> {
        let mut pieces = ranges.flat_map(|range| pieces(range.start, range.end.wrapping_sub(range.start))).peekable();
        let Some(&(address, bytes)) = pieces.peek() else { return Ok(()) };
        let is_global = !address::is_shared(address) && address < TENSOR_MEMORY;
        self.note_remote(rank, RemoteAccess { stamp: sweep.stamp, address, bytes, writes: sweep.writes });
        let cost = self.in_block(rank, |Executor { machine, block }| {
            let (pages, space) =
                if is_global { (&mut machine.global, Space::Global) } else { (&mut block.shared, Space::Shared) };
            let mut checker = Checker::new(machine.program, &mut machine.history, &block.clocks, &block.sites, space);
            let costs = pieces.map(|(address, width)| {
                1 + width / 64 + 4 * checker.sweep(&mut sweep, pages.page(address), address, width)
            });
            costs.sum::<usize>()
        });
        self.machine.accesses += 1;
        self.machine.steps += (ACCESS_COST * cost / 2) as u64;
        self.charge_accesses(cost / 2)
    }

    pub fn commit(&mut self, owner: usize, queue: Queue) {
        let (now, ledger) = (self.machine.history.now(), &mut self.machine.history.ledger);
        ledger.channel(self.block.clocks.slot, owner, queue).inspect(|&channel| ledger.commit(channel, now));
    }

    /// Tells `lanes` of the end of all but the queue's latest `kept` groups, or with `None` of all its operations.
    pub fn await_queue(&mut self, lanes: Lanes, owner: usize, queue: Queue, kept: Option<usize>) -> Result<(), Ending> {
        let (at, ledger) = (self.machine.history.now(), &self.machine.history.ledger);
        let Some(channel) = ledger.channel(self.block.clocks.slot, owner, queue) else { return Ok(()) };
        kept.map_or(Some(End { channel, at }), |kept| ledger.due(channel, kept))
            .map_or(Ok(()), |end| self.learn(lanes, end))
    }

    pub fn learn(&mut self, lanes: Lanes, end: End) -> Result<(), Ending> {
        let mut clock = super::happens_before::VectorClock::default();
        clock.add_end(end);
        let rows = self.block.clocks.join_lanes(lanes, &clock);
        self.end_wait(lanes, None);
        self.charge_clocks(rows)
    }
}
