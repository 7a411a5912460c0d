//! What a block has started and not finished: asynchronous copies, and barriers that count arrivals.

use std::collections::{BTreeMap, VecDeque};

use super::happens_before::VectorClock;
use super::lanes::Lanes;
use super::program::Pc;

/// One thread's asynchronous copies, by the words that they write.
#[derive(Default)]
pub struct AsyncCopies {
    pub open: Vec<(Pc, u64)>,
    pub committed: VecDeque<Vec<(Pc, u64)>>,
}

impl AsyncCopies {
    pub fn commit(&mut self) {
        self.committed.push_back(std::mem::take(&mut self.open));
    }
}

/// A `bar.sync` or `bar.arrive` with an id.
#[derive(Default)]
pub struct NamedBarrier {
    pub arrived: Lanes,
    /// 0 for the whole block.
    pub count: usize,
    pub clock: VectorClock,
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
    pub named: BTreeMap<u64, NamedBarrier>,
    pub mbarriers: BTreeMap<u64, Mbarrier>,
}
