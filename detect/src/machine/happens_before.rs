//! Happens-before.
//!
//! An epoch counts the steps of the whole run that touch memory or synchronize. An earlier access is
//! ordered before a thread's next one if a barrier of their block or their warp came between, which one
//! comparison shows. Only kernels that use fences, named barriers or `mbarrier`s carry [`VectorClock`].
//!
//! A thread's asynchronous copies end in the order in which it waits for them, so they count as the accesses of a second
//! thread, which has rows of its own in a clock.
//!
//! A clock also holds the [`End`]s of bulk copies and matrix operations, and a second set of rows for the accesses that a
//! proxy fence has come after. Both travel with it, so whatever orders threads passes them on.
//!
//! Blind spots: a read that observes a release acquires it with no fence of its own, as the usual last-block reduction
//! expects, and a releasing atomic counts as a fence, which it is on today's GPUs. `--strict` takes an order that the
//! source names at its word, and wants a fence after taking a compare-and-swap lock.

use std::collections::BTreeMap;
use std::rc::Rc;

use cufix_ir::{Scope, Target, WARP};

use super::lanes::{Lanes, bits};
use super::lockstep::Lockstep;

pub type Epoch = u32;

/// A block, numbered in the order in which the run started them.
pub type BlockSlot = u32;

/// A series of asynchronous operations that end in order.
pub type Channel = u32;

/// The end of a channel's operations up to a time.
#[derive(Clone, Copy)]
pub struct End {
    pub channel: Channel,
    pub at: Epoch,
}

type Row = [Epoch; WARP];

const WHOLE_BLOCK: usize = 32;
/// The row for the asynchronous copies of warp 0. The other warps' follow.
const COPIES: usize = 33;
/// Added to a row's number for the accesses that a proxy fence has come after.
const PROXIED: usize = 128;
/// Stands for a block in the keys of the channels' rows.
const CHANNELS: BlockSlot = BlockSlot::MAX;

/// For each warp of each block, the epoch up to which each lane's accesses happen before the clock's owner.
#[derive(Clone, Default)]
pub struct VectorClock(Option<Rc<BTreeMap<(BlockSlot, usize), Row>>>);

fn raise(row: &mut Row, other: &Row) {
    row.iter_mut().zip(other).for_each(|(epoch, &other)| *epoch = (*epoch).max(other));
}

impl VectorClock {
    pub fn size(&self) -> usize {
        self.0.as_ref().map_or(0, |rows| rows.len())
    }

    #[inline]
    fn reaches(&self, key: (BlockSlot, usize), thread: usize, epoch: Epoch) -> bool {
        self.0.as_ref().and_then(|rows| rows.get(&key)).is_some_and(|row| epoch <= row[thread % WARP])
    }

    #[inline]
    pub fn covers(&self, block: BlockSlot, thread: usize, epoch: Epoch) -> bool {
        self.reaches((block, WHOLE_BLOCK), thread, epoch) || self.reaches((block, thread / WARP), thread, epoch)
    }

    fn covers_copy(&self, block: BlockSlot, thread: usize, epoch: Epoch) -> bool {
        self.reaches((block, COPIES + thread / WARP), thread, epoch)
    }

    pub fn covers_end(&self, end: End) -> bool {
        self.reaches((CHANNELS, end.channel as usize / WARP), end.channel as usize, end.at)
    }

    pub fn add_end(&mut self, end: End) {
        let mut row = [0; WARP];
        row[end.channel as usize % WARP] = end.at;
        self.add((CHANNELS, end.channel as usize / WARP), &row);
    }

    /// Whether the two share their rows, as the clocks of threads that have waited together do.
    fn is_same(&self, other: &VectorClock) -> bool {
        self.0.as_ref().map(Rc::as_ptr) == other.0.as_ref().map(Rc::as_ptr)
    }

    fn join_all<'c>(&mut self, others: impl IntoIterator<Item = &'c VectorClock>) {
        let mut last = &VectorClock::default();
        for other in others {
            if !other.is_same(last) {
                self.join(other);
            }
            last = other;
        }
    }

    /// Adds the asynchronous copies that the thread started up to this epoch.
    pub fn add_copies(&mut self, block: BlockSlot, thread: usize, until: Epoch) {
        let mut row = [0; WARP];
        row[thread % WARP] = until;
        self.add((block, COPIES + thread / WARP), &row);
    }

    fn add(&mut self, key: (BlockSlot, usize), row: &Row) {
        let clock = self.0.as_ref().and_then(|rows| rows.get(&key));
        if clock.is_none_or(|clock| clock.iter().zip(row).any(|(clock, new)| clock < new)) {
            raise(Rc::make_mut(self.0.get_or_insert_default()).entry(key).or_default(), row);
        }
    }

    pub fn join(&mut self, other: &VectorClock) {
        match (&self.0, &other.0) {
            (_, None) => {}
            (None, _) => *self = other.clone(),
            (Some(own), Some(rows)) if Rc::ptr_eq(own, rows) => {}
            (_, Some(rows)) => rows.iter().for_each(|(&key, row)| self.add(key, row)),
        }
    }
}

/// What a fence, or an atomic location after it, makes visible.
#[derive(Clone, Default)]
pub struct Released {
    to_device: VectorClock,
    to_block: BTreeMap<BlockSlot, VectorClock>,
}

impl Released {
    pub fn size(&self) -> usize {
        self.to_device.size() + self.to_block.len()
    }

    pub fn join(&mut self, other: &Released) {
        self.to_device.join(&other.to_device);
        other.to_block.iter().for_each(|(&block, clock)| self.to_block.entry(block).or_default().join(clock));
    }

    fn add(&mut self, scope: Scope, block: BlockSlot, clock: &VectorClock) {
        if scope != Scope::Block { &mut self.to_device } else { self.to_block.entry(block).or_default() }.join(clock);
    }
}

pub struct Clocks {
    pub slot: BlockSlot,
    /// The epoch of the block's last barrier.
    pub barrier: Epoch,
    /// The epoch at which a thread last found an `mbarrier`'s phase complete.
    pub last_wait: Epoch,
    /// The epoch of each warp's last barrier of all its lanes.
    warps: Row,
    /// For each thread, once a `__syncwarp` has named only part of a warp.
    pairs: Vec<Row>,
    /// The lanes of a warp or a wavefront, which is a power of two.
    pub warp_size: usize,
    /// On an AMD GPU, in place of `warps` and `pairs`.
    lockstep: Option<Box<Lockstep>>,
    block_acquired: VectorClock,
    /// For each thread, once one has acquired anything.
    acquired: Vec<VectorClock>,
    block_fenced: Released,
    fenced: BTreeMap<usize, Released>,
    /// What each thread's next fence acquires.
    observed: BTreeMap<usize, Released>,
    threads: usize,
}

impl Clocks {
    pub fn new(slot: BlockSlot, threads: usize, target: Target) -> Clocks {
        let (block_acquired, block_fenced, fenced) = Default::default();
        Clocks {
            slot,
            barrier: 0,
            last_wait: 0,
            warps: [0; WARP],
            pairs: Vec::new(),
            warp_size: target.warp_size(),
            lockstep: target.amd().map(|gpu| Box::new(Lockstep::new(gpu.lanes, threads))),
            block_acquired,
            acquired: Vec::new(),
            block_fenced,
            fenced,
            observed: BTreeMap::new(),
            threads,
        }
    }

    /// Whether what `earlier` of this block did at `epoch` is ordered before what `thread` does now.
    #[inline(always)]
    pub fn happens_before(&self, earlier: usize, epoch: Epoch, thread: usize) -> bool {
        let met = || match &self.lockstep {
            Some(lockstep) => lockstep.orders(earlier, epoch, thread),
            None => {
                epoch <= self.warps[thread / WARP]
                    || self.pairs.get(thread).is_some_and(|row| epoch <= row[earlier % WARP])
            }
        };
        earlier == thread
            || epoch <= self.barrier
            || earlier ^ thread < self.warp_size && met()
            || self.has_acquired(self.slot, earlier, epoch, thread)
    }

    #[inline(always)]
    pub fn has_acquired(&self, block: BlockSlot, earlier: usize, epoch: Epoch, thread: usize) -> bool {
        (self.block_acquired.0.is_some() || !self.acquired.is_empty())
            && self.lookup_acquired(block, earlier, epoch, thread)
    }

    #[inline(never)]
    fn lookup_acquired(&self, block: BlockSlot, earlier: usize, epoch: Epoch, thread: usize) -> bool {
        self.block_acquired.covers(block, earlier, epoch)
            || self.acquired.get(thread).is_some_and(|clock| clock.covers(block, earlier, epoch))
    }

    /// Whether `thread` is ordered after a wait for the copy that `starter` started at `epoch`.
    pub fn has_awaited(&self, block: BlockSlot, starter: usize, epoch: Epoch, thread: usize) -> bool {
        self.clocks_of(thread).any(|clock| clock.covers_copy(block, starter, epoch))
    }

    pub fn has_anyone_awaited(&self, starter: usize, epoch: Epoch) -> bool {
        self.acquired.iter().any(|clock| clock.covers_copy(self.slot, starter, epoch))
    }

    fn clocks_of(&self, thread: usize) -> impl Iterator<Item = &VectorClock> {
        self.acquired.get(thread).into_iter().chain([&self.block_acquired])
    }

    pub fn has_seen(&self, end: End, thread: usize) -> bool {
        self.clocks_of(thread).any(|clock| clock.covers_end(end))
    }

    pub fn has_anyone_seen(&self, end: End) -> bool {
        self.acquired.chunk_by(VectorClock::is_same).any(|alike| alike[0].covers_end(end))
    }

    /// Whether `thread` is ordered after anything that the other block has done.
    pub fn has_heard_from(&self, block: BlockSlot, thread: usize) -> bool {
        self.clocks_of(thread).any(|clock| clock.reaches((block, WHOLE_BLOCK), 0, 0))
    }

    /// Whether a proxy fence lies between what `earlier` did at `epoch` and what `thread` does now.
    pub fn is_proxied(&self, block: BlockSlot, earlier: usize, epoch: Epoch, thread: usize) -> bool {
        let rows = [WHOLE_BLOCK, earlier / WARP].map(|row| (block, PROXIED + row));
        self.clocks_of(thread).any(|clock| rows.iter().any(|&row| clock.reaches(row, earlier, epoch)))
    }

    /// Covers all that is ordered before these threads, or else only their own accesses. Gives the rows that it joined.
    pub fn proxy_fence(&mut self, lanes: Lanes, now: Epoch, is_cumulative: bool) -> usize {
        let mut fenced = VectorClock::default();
        for (warp, word) in lanes.warps() {
            fenced.add((self.slot, PROXIED + warp), &std::array::from_fn(|lane| now * (word >> lane & 1)));
        }
        if is_cumulative && let Some(rows) = self.snapshot(lanes, now).0 {
            let accesses = rows.iter().filter(|&(&(block, row), _)| block != CHANNELS && row <= WHOLE_BLOCK);
            accesses.for_each(|(&(block, row), epochs)| fenced.add((block, PROXIED + row), epochs));
        }
        self.join_lanes(lanes, &fenced)
    }

    /// Whether a fence by `thread` would order it after what `earlier` did at `epoch`.
    pub fn has_observed(&self, block: BlockSlot, earlier: usize, epoch: Epoch, thread: usize) -> bool {
        self.observed.get(&thread).is_some_and(|observed| {
            let mut clocks = observed.to_block.get(&self.slot).into_iter().chain([&observed.to_device]);
            clocks.any(|clock| clock.covers(block, earlier, epoch))
        })
    }

    pub fn block_barrier(&mut self, now: Epoch) {
        self.barrier = now;
        self.block_acquired.join_all(&std::mem::take(&mut self.acquired));
        std::mem::take(&mut self.fenced).values().for_each(|fenced| self.block_fenced.join(fenced));
    }

    /// `is_whole` when these are all the lanes that the warp has.
    pub fn warp_barrier(&mut self, warp: usize, lanes: u32, is_whole: bool, now: Epoch) {
        let threads = || bits(lanes).map(|lane| warp * WARP + lane);
        if is_whole {
            self.warps[warp] = now;
        } else {
            self.pairs.resize(self.threads, [0; WARP]);
            let mut joined = [0; WARP];
            threads().for_each(|thread| raise(&mut joined, &self.pairs[thread]));
            bits(lanes).for_each(|lane| joined[lane] = now);
            threads().for_each(|thread| self.pairs[thread] = joined);
        }
        self.pool(warp, lanes);
        self.pool_fences(threads);
    }

    /// On an AMD GPU: these threads run together, each with those of its wavefront.
    #[inline(never)]
    pub fn meet(&mut self, threads: Lanes, now: Epoch) {
        for (wavefront, lanes) in threads.wavefronts(self.warp_size) {
            let are_new = self.lockstep.as_mut().is_some_and(|lockstep| lockstep.meet(wavefront, lanes, now));
            let members = Lanes::of_wavefront(self.warp_size, wavefront, lanes);
            self.pool_acquired(|| members.iter());
            if are_new {
                self.pool_fences(|| members.iter());
            }
        }
    }

    fn pool_fences<I: Iterator<Item = usize>>(&mut self, threads: impl Fn() -> I) {
        let mut fenced = Released::default();
        if !self.fenced.is_empty() {
            threads().filter_map(|thread| self.fenced.get(&thread)).for_each(|own| fenced.join(own));
        }
        if fenced.size() > 0 {
            threads().for_each(|thread| _ = self.fenced.insert(thread, fenced.clone()));
        }
    }

    /// Gives each of a warp's lanes what any of them has acquired.
    pub fn pool(&mut self, warp: usize, lanes: u32) {
        self.pool_acquired(|| bits(lanes).map(|lane| warp * WARP + lane));
    }

    fn pool_acquired<I: Iterator<Item = usize>>(&mut self, threads: impl Fn() -> I) {
        if !self.acquired.is_empty() {
            let mut clock = VectorClock::default();
            clock.join_all(threads().map(|thread| &self.acquired[thread]));
            threads().for_each(|thread| self.acquired[thread] = clock.clone());
        }
    }

    /// All that is ordered before one of these threads now.
    pub fn snapshot(&self, lanes: Lanes, now: Epoch) -> VectorClock {
        let mut clock = self.block_acquired.clone();
        clock.join_all(lanes.iter().map_while(|thread| self.acquired.get(thread)));
        clock.add((self.slot, WHOLE_BLOCK), &[self.barrier; WARP]);
        for (warp, word) in lanes.warps() {
            let mut row = [self.warps[warp]; WARP];
            for lane in bits(word) {
                self.pairs.get(warp * WARP + lane).inspect(|pairs| raise(&mut row, pairs));
                row[lane] = now;
            }
            clock.add((self.slot, warp), &row);
        }
        for (threads, epoch) in self.lockstep.iter().flat_map(|lockstep| lockstep.before(lanes)) {
            for (warp, word) in threads.warps() {
                clock.add((self.slot, warp), &std::array::from_fn(|lane| epoch * (word >> lane & 1)));
            }
        }
        clock
    }

    pub fn join_clock(&mut self, thread: usize, clock: &VectorClock) {
        if clock.size() > 0 {
            self.acquired.resize(self.threads, VectorClock::default());
            self.acquired[thread].join(clock);
        }
    }

    /// Threads that shared a clock still do. Gives the rows that it joined.
    pub fn join_lanes(&mut self, lanes: Lanes, clock: &VectorClock) -> usize {
        let (mut before, mut after, mut rows) = (VectorClock::default(), clock.clone(), 0);
        for thread in lanes.iter().filter(|_| clock.size() > 0) {
            self.acquired.resize(self.threads, VectorClock::default());
            if !self.acquired[thread].is_same(&before) {
                (before, after) = (self.acquired[thread].clone(), self.acquired[thread].clone());
                after.join(clock);
                rows += after.size();
            }
            self.acquired[thread] = after.clone();
        }
        rows
    }

    /// What the fences of these threads have released beyond their block.
    pub fn fenced_by(&self, lanes: Lanes) -> VectorClock {
        let mut released = Released::default();
        lanes.iter().for_each(|thread| self.release(thread, &mut released));
        released.to_device
    }

    /// Gives the size of what it had to copy.
    pub fn fence(&mut self, thread: usize, scope: Scope, now: Epoch) -> usize {
        if let Some(mut observed) = self.observed.get(&thread).cloned() {
            if let Some(rows) = observed.to_device.0.as_mut().filter(|_| scope == Scope::Block) {
                Rc::make_mut(rows).retain(|&(block, _), _| block == self.slot);
            }
            self.acquire(thread, &observed);
        }
        let clock = self.snapshot(Lanes::only(thread), now);
        self.fenced.entry(thread).or_default().add(scope, self.slot, &clock);
        clock.size()
    }

    /// Adds what the fences before a strong write by this thread make visible.
    pub fn release(&self, thread: usize, into: &mut Released) {
        into.join(&self.block_fenced);
        self.fenced.get(&thread).inspect(|own| into.join(own));
    }

    /// Adds what a releasing write by this thread makes visible to those who read that very location.
    pub fn release_once(&self, thread: usize, scope: Scope, now: Epoch, into: &mut Released) {
        into.add(scope, self.slot, &self.snapshot(Lanes::only(thread), now));
    }

    pub fn has_fenced(&self, thread: usize) -> bool {
        self.block_fenced.size() > 0 || self.fenced.contains_key(&thread)
    }

    pub fn observe(&mut self, thread: usize, released: &Released) {
        self.observed.entry(thread).or_default().join(released);
    }

    pub fn acquire(&mut self, thread: usize, from: &Released) {
        self.join_clock(thread, &from.to_device);
        from.to_block.get(&self.slot).inspect(|clock| self.join_clock(thread, clock));
    }
}
