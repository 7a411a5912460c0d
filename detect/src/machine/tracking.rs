//! The state of a run that follows undefined values. [`taint`](super::taint) moves them.

use std::collections::{BTreeMap, BTreeSet};

use cufix_ir::{BlockId, InstId, Kernel, Ty, cfg};
use rustc_hash::{FxHashMap, FxHashSet};

use super::lanes::Lanes;
use crate::misuse::{Source, Use};
use crate::thread::ThreadId;

/// What stands in for the undefined values of one run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Garbage {
    #[default]
    Zero,
    /// Every byte holds this.
    Bytes(u8),
    Number(i64),
}

impl Garbage {
    pub fn of(self, ty: Ty) -> u64 {
        match self {
            Garbage::Zero => 0,
            Garbage::Bytes(byte) => u64::from_le_bytes([byte; 8]) & ty.mask(),
            Garbage::Number(number) if ty.is_float() => ty.nearest(number as f64),
            Garbage::Number(number) => number as u64 & ty.mask(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sink {
    pub inst: InstId,
    pub by: ThreadId,
    pub how: Use,
}

/// A read of an unwritten byte: the block, the address and the instruction.
pub type EarlyRead = (u64, u64, InstId);

#[derive(Default)]
pub struct Tracking {
    /// The reads and shuffles whose undefined values are followed.
    pub origins: BTreeSet<InstId>,
    /// The reads among them that are not followed after all.
    pub excused: FxHashSet<EarlyRead>,
    /// The reads that were followed. When a block ends, only those of bytes that it wrote later stay.
    pub early_reads: FxHashSet<EarlyRead>,
    pub garbage: Garbage,
    /// Where the arms of each block's branch meet again.
    pub joins: Vec<Option<BlockId>>,
    /// Each thread's first undefined value.
    pub first_values: BTreeMap<ThreadId, (InstId, Source)>,
    /// The ranges of global memory that were written with such a value, or because of one.
    pub stores: Vec<(Sink, u64, u64)>,
    /// For each other use, a hash of its operands.
    pub uses: BTreeMap<Sink, u64>,
    pub has_branched: bool,
    /// The numbers that such a value was tested for being equal to.
    pub compared: BTreeSet<i64>,
}

impl Tracking {
    pub fn new(kernel: &Kernel, origins: BTreeSet<InstId>, garbage: Garbage) -> Tracking {
        let joins = cfg::post_dominators(kernel, &cfg::doomed(kernel, |_| false));
        Tracking { origins, garbage, joins, ..Tracking::default() }
    }

    /// For another start of the same run.
    pub fn emptied(&self) -> Tracking {
        let (origins, joins) = (self.origins.clone(), self.joins.clone());
        Tracking { origins, excused: self.excused.clone(), garbage: self.garbage, joins, ..Tracking::default() }
    }
}

/// Threads that an undefined value has sent down one arm of a branch.
pub struct Steered {
    pub branch: InstId,
    pub until: Option<BlockId>,
    pub lanes: Lanes,
}

/// Which of one block's values may be undefined.
#[derive(Default)]
pub struct Taint {
    /// By slot.
    pub registers: Vec<Lanes>,
    /// By the address of a word: the threads whose own word it is, or thread 0 for shared memory.
    pub words: FxHashMap<u64, Lanes>,
    pub steered: Vec<Steered>,
}

impl Taint {
    fn words_of(address: u64, bytes: u64) -> impl Iterator<Item = u64> {
        address / 4..address.saturating_add(bytes).div_ceil(4)
    }

    pub fn holds(&self, address: u64, bytes: u64, owner: usize) -> bool {
        Taint::words_of(address, bytes).any(|word| self.words.get(&word).is_some_and(|it| it.contains(owner)))
    }

    /// A word stays undefined until one store covers all of it.
    pub fn write(&mut self, address: u64, bytes: u64, owner: usize, is_undefined: bool) {
        for word in Taint::words_of(address, bytes) {
            if is_undefined {
                self.words.entry(word).or_default().insert(owner);
            } else if let Some(lanes) = self.words.get_mut(&word).filter(|_| bytes >= 4) {
                lanes.remove(owner);
            }
        }
    }

    pub fn steered_lanes(&self) -> Lanes {
        self.steered.iter().fold(Lanes::default(), |all, it| all | it.lanes)
    }
}
