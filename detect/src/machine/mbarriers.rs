//! `mbarrier`s. Arriving releases, and finding the phase complete acquires.
//!
//! A phase is complete once its arrivals have come and as many bytes have landed as it expects. Setting a barrier up and
//! invalidating it are plain writes and every use is a read, so a use that may come before the one or after the other
//! is a race.

use std::collections::BTreeMap;

use cufix_ir::{Phase, Ty, Unmodelled, WARP};

use super::happens_before::{End, Epoch};
use super::lanes::Lanes;
use super::ledger::{ArrivalRecord, BarrierRecord, Operation};
use super::pages::Stamp;
use super::pending::{FailedTest, Landing, Mbarrier, RemoteAccess, SharedPlace, Signal};
use super::program::{Pc, Step};
use super::state::{Executor, Machine};
use crate::outcome::Ending;
use crate::pipeline::Doing;

/// A token holds the phase's number below this bit.
const PENDING_SHIFT: u32 = 32;

impl Executor<'_, '_> {
    pub fn phase_barrier(&mut self, phase: Phase, step: &Step, pc: Pc) -> Result<(), Ending> {
        let now = self.tick(pc)?;
        let operands = |thread| [0, step.args.len() - 1].map(|index| self.arg(step, index, thread));
        let mut parts: Vec<([u64; 2], Lanes)> = Vec::new();
        for thread in self.block.active.threads() {
            match parts.last_mut() {
                Some((known, lanes)) if *known == operands(thread) => lanes.insert(thread),
                _ => parts.push((operands(thread), Lanes::only(thread))),
            }
        }
        // libcu++'s pipeline lets one lane of each warp sign off for the others, with no warp barrier, and then invalidates.
        let kernel = self.machine.program.kernel;
        let writes =
            phase == Phase::Init || phase == Phase::Invalidate && kernel.spans.frame(kernel.inst(step.id).span).is_user;
        let mut results = vec![0; self.block.threads];
        for ([address, operand], lanes) in parts {
            let place = self.place_of(address)?;
            self.touch_barrier(place, lanes, now, writes)?;
            match phase {
                Phase::Init => self.machine.initialise(place, operand),
                Phase::Invalidate => _ = self.machine.cluster.mbarriers.remove(&place),
                Phase::Arrive | Phase::ArriveAndDrop => {
                    self.arrive_on(place, lanes, operand, phase == Phase::ArriveAndDrop, &mut results)?;
                }
                Phase::AwaitCopies => {
                    for thread in lanes.iter() {
                        let mut clock = self.track_copies(thread);
                        clock.join(&self.block.clocks.snapshot(Lanes::only(thread), now));
                        self.machine.mbarrier(place).arriving.join(&clock);
                        self.machine.spend(200)?;
                    }
                }
                Phase::Test | Phase::TestParity => {
                    let is_over = self.test(place, lanes, operand, phase == Phase::TestParity)?;
                    lanes.iter().for_each(|thread| results[thread] = is_over.into());
                }
                Phase::ExpectBytes | Phase::CompleteBytes => {
                    let bytes = (operand & u64::from(u32::MAX)) * lanes.count() as u64;
                    if phase == Phase::ExpectBytes {
                        self.machine.make_way(place)?;
                        let barrier = self.machine.mbarrier(place);
                        (barrier.bytes_expected, barrier.expect) = (barrier.bytes_expected + bytes, Some(step.id));
                    } else {
                        self.machine.mbarrier(place).bytes_landed += bytes;
                    }
                    self.machine.settle(place);
                }
            }
        }
        step.result.inspect(|&result| self.block.registers.set_each(result, &self.block.active, |at| results[at]));
        self.machine.spend(200 + 8 * self.block.active.count)
    }

    /// The first and the last lane of each warp stand for the others.
    fn touch_barrier(&mut self, place: SharedPlace, lanes: Lanes, now: Epoch, writes: bool) -> Result<(), Ending> {
        for (warp, word) in lanes.warps() {
            for lane in [word.trailing_zeros(), word.ilog2()].into_iter().take(word.count_ones() as usize) {
                let (stamp, address) = (Stamp::new(now, warp * WARP + lane as usize), place.address);
                self.in_block(place.rank, |this| match writes {
                    // No two of these count as stores of the same value.
                    true => this.write(stamp, address, Ty::I64, now.into()),
                    false => this.read(stamp, address, Ty::I64),
                })?;
                self.note_remote(place.rank, RemoteAccess { stamp, address, bytes: 8, writes: true });
            }
        }
        Ok(())
    }

    fn arrive_on(
        &mut self,
        place: SharedPlace,
        lanes: Lanes,
        count: u64,
        drops: bool,
        tokens: &mut [u64],
    ) -> Result<(), Ending> {
        self.machine.make_way(place)?;
        let (epoch, block, mut left) = (self.machine.history.now(), self.block.clocks.slot, lanes);
        let phase = self.machine.mbarrier(place).current();
        let records = lanes.warps().map(|(warp, lanes)| ArrivalRecord { epoch, warp, lanes, block, phase });
        self.machine.history.ledger.arrivals.extend(records);
        self.note_activity(Doing::Arriving, lanes, Some(phase));
        while !left.is_empty() {
            let (barrier, mut come) = (self.machine.mbarrier(place), Lanes::default());
            for thread in left.iter() {
                tokens[thread] = barrier.phase | barrier.pending() << PENDING_SHIFT;
                come.insert(thread);
                barrier.arrived = barrier.arrived.saturating_add(count);
                if let Some([_, next]) = barrier.counts.as_mut().filter(|_| drops) {
                    *next = next.saturating_sub(count);
                }
                if barrier.is_due() {
                    break;
                }
            }
            let clock = self.block.clocks.snapshot(come, epoch);
            barrier.arriving.join(&clock);
            self.machine.settle(place);
            self.charge_clocks(clock.size())?;
            left = left - come;
        }
        Ok(())
    }

    fn test(&mut self, place: SharedPlace, lanes: Lanes, operand: u64, is_parity: bool) -> Result<bool, Ending> {
        let (epoch, inst) = (self.machine.history.now(), self.machine.running());
        let barrier = self.machine.mbarrier(place);
        let compared = if is_parity { 1 } else { (1 << PENDING_SHIFT) - 1 };
        let is_over = barrier.counts.is_some() && (operand ^ barrier.phase) & compared != 0;
        let (phase, waits) = (barrier.current(), &mut self.block.split_barriers);
        waits.failed_tests.iter_mut().for_each(|test| test.lanes = test.lanes - lanes);
        waits.failed_tests.retain(|test| !test.lanes.is_empty());
        if is_over {
            (barrier.seen, waits.retrying) = (barrier.phase, waits.retrying - lanes);
            let rows = self.block.clocks.join_lanes(lanes, &barrier.completed);
            self.end_wait(lanes, Some(phase.barrier));
            self.charge_clocks(rows)?;
        } else {
            waits.retrying = waits.retrying | lanes;
            waits.failed_tests.push(FailedTest {
                lanes,
                epoch,
                barrier: place,
                parity: is_parity.then_some(operand & 1),
            });
            self.note_activity(Doing::Waiting, lanes, Some(phase));
        }
        self.machine.history.ledger.barriers.entry(phase.barrier).and_modify(|record| record.wait = Some(inst));
        Ok(is_over)
    }

    /// At the end of a loop's iteration: whether these threads have failed a test in it.
    pub fn retries(&mut self, lanes: Lanes) -> bool {
        let retrying = self.block.split_barriers.retrying;
        self.block.split_barriers.retrying = retrying - lanes;
        (lanes - retrying).is_empty()
    }
}

impl Machine<'_> {
    pub fn mbarrier(&mut self, place: SharedPlace) -> &mut Mbarrier {
        self.cluster.mbarriers.entry(place).or_insert_with(|| {
            let (channel, block) = (self.history.ledger.new_channel(), self.cluster.blocks[place.rank]);
            self.history
                .ledger
                .barriers
                .insert(channel, BarrierRecord { block, address: place.address, init: None, wait: None });
            self.boxes.limits.insert(place.address);
            Mbarrier { channel, ..Mbarrier::default() }
        })
    }

    /// What came too early is a race. It still counts, so that the run can go on.
    fn initialise(&mut self, place: SharedPlace, count: u64) {
        if self.mbarrier(place).counts.is_some() {
            self.cluster.mbarriers.remove(&place);
        }
        let (init, barrier) = (self.running(), self.mbarrier(place));
        barrier.counts = Some([count; 2]);
        let channel = barrier.channel;
        self.history.ledger.barriers.entry(channel).and_modify(|record| record.init = Some(init));
        self.settle(place);
        self.version += 1;
    }

    fn settle(&mut self, place: SharedPlace) {
        let barrier = self.mbarrier(place);
        if barrier.settle() {
            let phases = barrier.phase;
            (self.phases, self.version) = (self.phases.max(phases), self.version + 1);
        }
    }

    /// A phase that has all its arrivals ends before the next one's come, if what is in flight can end it.
    fn make_way(&mut self, place: SharedPlace) -> Result<(), Ending> {
        if self.mbarrier(place).pending() == 0 { self.land(Some(place)).map(drop) } else { Ok(()) }
    }

    /// Ends operations, oldest first, until one completes a phase. Tells whether one did.
    pub fn land(&mut self, only: Option<SharedPlace>) -> Result<bool, Ending> {
        let (version, mut at) = (self.version, 0);
        while self.version == version
            && let Some(landing) = self.cluster.in_flight.get(at)
        {
            let place = landing.barrier;
            if only.is_some_and(|only| only != place) {
                at += 1;
            } else if let Signal::Box(_) = landing.signal {
                self.infer_boxes(place)?;
                at += 1;
            } else if let Some(landing) = self.cluster.in_flight.remove(at) {
                self.signal(landing);
            }
        }
        self.steps += at as u64;
        match self.cluster.in_flight.front().filter(|_| only.is_none() && self.version == version) {
            Some(left) => Err(Ending::Unsupported(self.inst_at(left.epoch), Unmodelled::UnknownBox)),
            None => Ok(self.version != version),
        }
    }

    fn signal(&mut self, landing: Landing) {
        // Ends count in the order in which they land, which need not be that of issue.
        self.history.ledger.landings += 1;
        let (at, barrier) = (self.history.ledger.landings, self.mbarrier(landing.barrier));
        let (phase, end) = (barrier.current(), End { channel: barrier.channel, at });
        barrier.arriving.join(&landing.clock);
        barrier.arriving.add_end(end);
        match landing.signal {
            Signal::Bytes(bytes) => barrier.bytes_landed += bytes,
            Signal::Arrival => barrier.arrived += 1,
            Signal::Box(_) => {}
        }
        self.history.ledger.operations.insert(landing.epoch, Operation::Signalling(phase, Some(end)));
        self.settle(landing.barrier);
    }

    /// Works out the unknown boxes from the bytes that the phase still expects, and then stops the run for a new start.
    fn infer_boxes(&mut self, place: SharedPlace) -> Result<(), Ending> {
        let barrier = self.mbarrier(place);
        let (mut bytes, mut maps) = (barrier.bytes_expected.saturating_sub(barrier.bytes_landed), BTreeMap::new());
        for landing in self.cluster.in_flight.iter().filter(|landing| landing.barrier == place) {
            match landing.signal {
                Signal::Bytes(known) => bytes = bytes.saturating_sub(known),
                Signal::Box(map) => *maps.entry(map).or_default() += 1,
                Signal::Arrival => {}
            }
        }
        if bytes == 0 {
            return Ok(());
        }
        self.boxes.share(bytes, &maps);
        Err(self.unmodelled(Unmodelled::UnknownBox))
    }
}
