//! The record of a run's bulk copies and matrix operations, and of what tells of their end.
//!
//! Each is an access of its own epoch, marked as in flight in the shadow. It is over for a thread once that thread's
//! clock holds its [`End`], which only a wait puts there and which barriers then pass on. Ends come in order within a
//! *channel*: an `mbarrier`, or one of a thread's [`Queue`]s.

use cufix_ir::{InstId, WARP, address};
use rustc_hash::FxHashMap;

use super::happens_before::{BlockSlot, Channel, End, Epoch};
use crate::pipeline::{BarrierPhase, Tracker};

/// The operations of one thread, warp or warp group that one kind of wait covers.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Queue {
    BulkReads,
    BulkWrites,
    Products,
    /// `tcgen05.mma`, `cp` and `shift`.
    TensorCore,
    TensorLoads,
    TensorStores,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct PhaseId {
    pub barrier: Channel,
    pub number: u64,
}

#[derive(Clone, Copy)]
pub enum Operation {
    Queued(Queue, Channel),
    /// The phase that is under way, until it has landed. Then the one that it counted for.
    Signalling(PhaseId, Option<End>),
}

pub struct BarrierRecord {
    pub block: u64,
    pub address: u64,
    pub init: Option<InstId>,
    pub wait: Option<InstId>,
}

pub struct ArrivalRecord {
    pub epoch: Epoch,
    pub warp: usize,
    pub lanes: u32,
    pub block: BlockSlot,
    pub phase: PhaseId,
}

#[derive(Default)]
pub struct Ledger {
    pub operations: FxHashMap<Epoch, Operation>,
    pub barriers: FxHashMap<Channel, BarrierRecord>,
    /// Oldest first.
    pub arrivals: Vec<ArrivalRecord>,
    /// How many operations have signalled their `mbarrier`.
    pub landings: u32,
    /// For each channel, when its groups were committed. A `tcgen05.commit` has the epoch of its own operation.
    commits: Vec<Vec<Epoch>>,
    queues: FxHashMap<(BlockSlot, usize, Queue), Channel>,
}

impl Ledger {
    pub fn new_channel(&mut self) -> Channel {
        self.commits.push(Vec::new());
        self.commits.len() as Channel - 1
    }

    pub fn enqueue(&mut self, epoch: Epoch, block: BlockSlot, thread: usize, queue: Queue) {
        let channel = self.channel(block, thread, queue).unwrap_or_else(|| self.new_channel());
        self.queues.insert((block, thread, queue), channel);
        self.operations.insert(epoch, Operation::Queued(queue, channel));
    }

    /// `None` until the thread has used the queue.
    pub fn channel(&self, block: BlockSlot, thread: usize, queue: Queue) -> Option<Channel> {
        self.queues.get(&(block, thread, queue)).copied()
    }

    pub fn commit(&mut self, channel: Channel, now: Epoch) {
        self.commits[channel as usize].push(now);
    }

    /// The end of all but the latest `kept` groups.
    pub fn due(&self, channel: Channel, kept: usize) -> Option<End> {
        self.commits[channel as usize].iter().nth_back(kept).map(|&at| End { channel, at })
    }

    /// `None` while it has not landed.
    pub fn end(&self, epoch: Epoch) -> Option<End> {
        match *self.operations.get(&epoch)? {
            Operation::Queued(_, channel) => Some(End { channel, at: epoch }),
            Operation::Signalling(_, end) => end,
        }
    }

    pub fn queue(&self, epoch: Epoch) -> Option<Queue> {
        match self.operations.get(&epoch)? {
            Operation::Queued(queue, _) => Some(*queue),
            Operation::Signalling(..) => None,
        }
    }

    pub fn described(&self, phase: PhaseId) -> BarrierPhase {
        let BarrierRecord { block, address, init, wait } = self.barriers[&phase.barrier];
        let (region, offset) = address::split(address);
        BarrierPhase { block, region, offset, phase: phase.number, init, wait }
    }

    /// What tracks the operation of this epoch, as of `now`.
    pub fn tracker(&self, epoch: Epoch, now: Epoch) -> Option<Tracker> {
        let (queue, channel) = match *self.operations.get(&epoch)? {
            Operation::Signalling(phase, _) => return Some(Tracker::Mbarrier(self.described(phase))),
            Operation::Queued(queue, channel) => (queue, channel),
        };
        let commits = &self.commits[channel as usize];
        let since = &commits[commits.partition_point(|&commit| commit < epoch)..];
        let later = (since.partition_point(|&commit| commit < now) as u32).checked_sub(1);
        Some(match queue {
            Queue::BulkReads | Queue::BulkWrites => Tracker::BulkGroup { later },
            Queue::Products => Tracker::ProductGroup { later },
            Queue::TensorCore => since.first().and_then(|&it| self.tracker(it, now)).unwrap_or(Tracker::Uncommitted),
            Queue::TensorLoads => Tracker::TensorLoads,
            Queue::TensorStores => Tracker::TensorStores,
        })
    }

    /// The thread's first arrival after this epoch.
    pub fn next_arrival(&self, block: BlockSlot, thread: usize, epoch: Epoch) -> Option<BarrierPhase> {
        let later = &self.arrivals[self.arrivals.partition_point(|arrival| arrival.epoch <= epoch)..];
        let is_own =
            |it: &&ArrivalRecord| (it.block, it.warp, it.lanes >> (thread % WARP) & 1) == (block, thread / WARP, 1);
        later.iter().find(is_own).map(|arrival| self.described(arrival.phase))
    }
}
