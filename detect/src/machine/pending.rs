//! What a block or a cluster has started and not finished: asynchronous copies, and barriers that count arrivals.

use std::collections::{BTreeMap, VecDeque};

use cufix_ir::InstId;

use super::boxes::MapKey;
use super::happens_before::{Channel, Epoch, VectorClock};
use super::lanes::Lanes;
use super::ledger::PhaseId;
use super::pages::{Pages, Stamp};
use super::program::Pc;

/// An asynchronous copy that has been started.
#[derive(Clone, Copy)]
pub struct AsyncCopy {
    pub epoch: Epoch,
    pub to: u64,
    pub from: u64,
    pub bytes: u64,
    /// How many bytes it reads that a store of the kernel could overwrite.
    pub exposed: u64,
}

/// One thread's asynchronous copies.
#[derive(Default)]
pub struct AsyncCopies {
    /// Those that it has neither waited for nor left to an `mbarrier`, oldest first.
    pub in_flight: VecDeque<AsyncCopy>,
    /// The epoch of each commit that it has not waited for.
    pub commits: VecDeque<Epoch>,
    /// The epoch up to which an `mbarrier` tracks its copies.
    pub tracked_until: Epoch,
}

/// A warp's arrival at a named barrier. Its lanes may come one after another, and from different places.
pub struct Arrival {
    pub pc: Pc,
    pub warp: usize,
    pub lanes: u32,
    pub waiting: u32,
    /// The threads that the barrier counts; 0 for the whole block.
    pub count: usize,
    pub clock: VectorClock,
    /// More warps than that were there at once.
    pub is_contested: bool,
}

#[derive(Default)]
pub struct Mbarrier {
    pub channel: Channel,
    /// The arrivals that this phase needs, and that later ones do. `None` until it is initialised.
    pub counts: Option<[u64; 2]>,
    pub arrived: u64,
    pub bytes_expected: u64,
    pub bytes_landed: u64,
    pub expect: Option<InstId>,
    pub phase: u64,
    /// How many phases a test has found complete.
    pub seen: u64,
    pub arriving: VectorClock,
    pub completed: VectorClock,
}

impl Mbarrier {
    pub fn current(&self) -> PhaseId {
        PhaseId { barrier: self.channel, number: self.phase }
    }

    pub fn pending(&self) -> u64 {
        self.counts.map_or(1, |[count, _]| count.max(1).saturating_sub(self.arrived))
    }

    pub fn is_due(&self) -> bool {
        self.pending() == 0 && self.bytes_expected == self.bytes_landed
    }

    /// Completes the phase if it is due.
    pub fn settle(&mut self) -> bool {
        let Some([_, next]) = self.counts.filter(|_| self.is_due()) else { return false };
        (self.counts, self.phase, self.completed) = (Some([next; 2]), self.phase + 1, self.arriving.clone());
        (self.arrived, self.bytes_expected, self.bytes_landed) = (0, 0, 0);
        true
    }
}

/// The last test of an `mbarrier` by these threads, which found the phase under way.
pub struct FailedTest {
    pub lanes: Lanes,
    pub epoch: Epoch,
    pub barrier: SharedPlace,
    pub parity: Option<u64>,
}

#[derive(Default)]
pub struct SplitBarriers {
    /// By id, oldest first.
    pub named: BTreeMap<u64, Vec<Arrival>>,
    pub failed_tests: Vec<FailedTest>,
    /// The threads that have failed a test in this iteration of their loop.
    pub retrying: Lanes,
    /// The threads that have arrived at the cluster barrier's current phase.
    pub at_cluster: Lanes,
    /// Those whose phase is complete, and that have yet to wait for it.
    pub past_cluster: Lanes,
}

/// An address in the shared memory of one of a cluster's blocks.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct SharedPlace {
    pub rank: usize,
    pub address: u64,
}

/// What an asynchronous operation does to its `mbarrier` when it ends.
#[derive(Clone, Copy)]
pub enum Signal {
    Bytes(u64),
    /// As many as a box of this map holds, which is not known yet.
    Box(MapKey),
    Arrival,
}

pub struct Landing {
    pub epoch: Epoch,
    pub barrier: SharedPlace,
    pub signal: Signal,
    pub clock: VectorClock,
}

/// An access to another block's shared or tensor memory.
pub struct RemoteAccess {
    pub stamp: Stamp,
    pub address: u64,
    pub bytes: usize,
    pub writes: bool,
}

/// What the blocks of a cluster share. Without clusters, each block is one of its own.
#[derive(Default)]
pub struct ClusterState {
    /// The linear index of each block, by rank.
    pub blocks: Vec<u64>,
    /// The shared memory of the blocks that are not running, if there are several.
    pub memories: Vec<Pages>,
    pub mbarriers: BTreeMap<SharedPlace, Mbarrier>,
    /// Oldest first.
    pub in_flight: VecDeque<Landing>,
    pub arriving: VectorClock,
    pub completed: VectorClock,
    /// The latest by each instruction, rank and thread, to each rank.
    pub remote_accesses: BTreeMap<(Pc, usize, usize, usize), RemoteAccess>,
}
