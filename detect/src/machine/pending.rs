//! What a block has started and not finished: asynchronous copies, and barriers that count arrivals.

use std::collections::{BTreeMap, VecDeque};

use super::happens_before::{Epoch, VectorClock};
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

/// An `mbarrier`.
#[derive(Default)]
pub struct Mbarrier {
    pub expected: u64,
    pub pending: u64,
    pub phase: u64,
    pub arriving: VectorClock,
    pub completed: VectorClock,
}

#[derive(Default)]
pub struct SplitBarriers {
    /// By id, oldest first.
    pub named: BTreeMap<u64, Vec<Arrival>>,
    pub mbarriers: BTreeMap<u64, Mbarrier>,
}
