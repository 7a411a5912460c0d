//! Checks each access against the earlier ones that its cells remember.
//!
//! A cell keeps two reads and two writes: the latest, and the one farthest from it in the thread
//! hierarchy that it is not ordered with. Blind spot: a third access can hide behind those two until a
//! barrier has fixed their races. What an atomic takes the place of is kept apart, for other atomics to be checked
//! against.

use cufix_ir::conflict::Distance;
use cufix_ir::conflict::{self, Conflict};
use cufix_ir::{AtomicOp, Bulk, Op, Order, Scope, Space, Strength, WARP, address};
use rustc_hash::FxHashMap;

use super::happens_before::{BlockSlot, Clocks, Epoch};
use super::ledger::{Ledger, Queue};
use super::pages::{Cell, PAGE, Page, Stamp};
use super::program::{Pc, Program, Step};
use super::sites::Sites;
use crate::outcome::{Access, AccessKind, Cause, Race, Separation};
use crate::thread::ThreadId;

/// One execution of a step by a group of threads. Its index in the history is its epoch.
#[derive(Clone, Copy, Default)]
pub struct Event {
    pub pc: u32,
    pub block: BlockSlot,
    pub iteration: u32,
    /// Every live thread of the block stored one value at one address.
    pub is_uniform_store: bool,
}

const RECENT_CONFLICTS: usize = 32;

/// Two epochs, the threads' distance, whether each writes, and whether the later repeats the value.
type ConflictKey = (Epoch, Epoch, Distance, [bool; 3]);

pub struct KnownRace {
    pub race: Race,
    /// The example's two accesses, and its address.
    pub stamps: [Stamp; 2],
    pub address: u64,
    /// The block whose memory it is in.
    pub owner: u64,
    /// The last pair of accesses whose sites were looked at.
    separated: (Epoch, Epoch, Distance),
}

pub struct History {
    pub events: Vec<Event>,
    /// The linear index of each block that has started.
    pub blocks: Vec<u64>,
    /// The epoch of the last grid barrier.
    pub grid_barrier: Epoch,
    /// The epoch at which the running block took over.
    pub resumed: Epoch,
    /// The blocks of a cluster, whose slots follow each other.
    pub cluster_size: BlockSlot,
    /// The block whose shared memory the running one has reached into.
    pub visited: Option<u64>,
    pub ledger: Ledger,
    /// By the two steps, and by whether the threads are in different blocks: one kind can be a bug while the other is
    /// not.
    pub races: FxHashMap<(u32, u32, bool), KnownRace>,
    recent: [Option<ConflictKey>; RECENT_CONFLICTS],
}

/// One thread's access to some bytes within a page.
#[derive(Clone, Copy)]
pub struct MemoryAccess {
    pub stamp: Stamp,
    pub address: u64,
    pub width: usize,
    pub writes: bool,
    /// A store of the value that is there already.
    pub repeats: bool,
}

pub struct Checker<'a> {
    program: &'a Program<'a>,
    history: &'a mut History,
    clocks: &'a Clocks,
    sites: &'a Sites,
    /// All accesses up to this epoch happen before now.
    ordered_until: Epoch,
    /// All accesses after this epoch are the running block's.
    own_since: Epoch,
}

fn kind(step: &Step, writes: bool) -> AccessKind {
    match step.op.map(|op| op.strength()) {
        Some(Strength::Atomic(..)) => AccessKind::Atomic,
        _ if writes => AccessKind::Write,
        _ => AccessKind::Read,
    }
}

/// The step's access, as [`conflict::classify`] wants it. `None` for a terminator, which makes none.
fn described(step: &Step, writes: bool, within_cluster: bool) -> Option<conflict::Access> {
    let mut access =
        conflict::Access { polls: step.polls, peeks: step.peeks, ..conflict::Access::of(step.op?, writes) };
    match (step.op?, &mut access.strength) {
        (
            Op::Bulk(Bulk::Copy { reduces } | Bulk::TensorStore { reduces, .. } | Bulk::Element { reduces, .. }),
            strength,
        ) if *reduces && writes => *strength = Strength::Atomic(Scope::Device, Order::default()),
        (_, Strength::Atomic(scope @ Scope::Cluster, _)) if within_cluster => *scope = Scope::Device,
        _ => {}
    }
    Some(access)
}

/// One asynchronous operation's way through its cells.
pub struct Sweep {
    pub stamp: Stamp,
    pub writes: bool,
    /// Another thread that issues it, and so has to be ordered as well.
    pub partner: Option<usize>,
    pub proxy: Proxy,
    /// The last cell, before and after. Most of a tile's cells are alike.
    pub last: Option<(Cell, Cell)>,
}

/// Which earlier accesses need a proxy fence before an asynchronous one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Proxy {
    None,
    /// Ordinary stores, other than `cp.async`.
    Stores,
    All,
}

impl History {
    pub fn new(cluster_size: BlockSlot) -> History {
        History {
            events: vec![Event::default()],
            blocks: Vec::new(),
            grid_barrier: 0,
            resumed: 0,
            cluster_size,
            visited: None,
            ledger: Ledger::default(),
            races: FxHashMap::default(),
            recent: [None; RECENT_CONFLICTS],
        }
    }

    pub fn now(&self) -> Epoch {
        self.events.len() as Epoch - 1
    }

    pub fn pc_at(&self, epoch: Epoch) -> Pc {
        self.events[epoch as usize].pc as Pc
    }

    pub fn access(&self, program: &Program, stamp: Stamp, writes: bool) -> Access {
        let event = self.events[stamp.epoch as usize];
        let step = &program.steps[event.pc as Pc];
        let by = ThreadId { block: self.blocks[event.block as usize], thread: stamp.thread() as u32 };
        Access { inst: step.id, by, kind: kind(step, writes), iteration: event.iteration }
    }

    /// Records a race that no cell shows. Of an instruction's races with one cause, the first stays.
    pub fn add_race(&mut self, race: Race, stamps: [Stamp; 2], address: u64, owner: u64) {
        let [first, second] = stamps.map(|stamp| self.pc_at(stamp.epoch) as u32);
        let second = match race.cause {
            Cause::BlockExited => u32::MAX,
            Cause::BlockNotStarted => u32::MAX - 1,
            _ => second,
        };
        let (key, separated) = ((first, second, race.distance == Distance::Grid), (0, 0, race.distance));
        self.races.entry(key).or_insert(KnownRace { race, stamps, address, owner, separated });
    }

    pub fn slot_at(&self, epoch: Epoch) -> BlockSlot {
        self.events[epoch as usize].block
    }
}

impl<'a> Checker<'a> {
    #[inline]
    pub fn new(
        program: &'a Program<'a>,
        history: &'a mut History,
        clocks: &'a Clocks,
        sites: &'a Sites,
        space: Space,
    ) -> Checker<'a> {
        let (ordered_until, own_since) = match space {
            Space::Shared if history.cluster_size == 1 => (history.grid_barrier.max(clocks.barrier), 0),
            _ => (history.grid_barrier, history.resumed),
        };
        Checker { program, history, clocks, sites, ordered_until, own_since }
    }

    /// The common reasons why `earlier` happens before `new`, tested without a branch.
    #[inline(always)]
    fn is_trivially_ordered(&self, earlier: Stamp, new: Stamp) -> bool {
        let epoch = earlier.epoch;
        let is_own = (epoch > self.own_since) & ((epoch <= self.clocks.barrier) | (earlier.thread() == new.thread()));
        ((epoch <= self.ordered_until) | is_own) & !earlier.is_in_flight()
    }

    /// A quick test that a write is ordered after all that the cell holds. It may miss that.
    #[inline(always)]
    pub fn is_quiet(&self, cell: &Cell, write: Stamp) -> bool {
        let old = cell.writes[0].bound(cell.writes[1]).bound(cell.reads[1]);
        old.epoch <= self.ordered_until && !old.is_in_flight() && self.is_trivially_ordered(cell.reads[0], write)
    }

    /// How far apart the two threads are, unless `earlier` happens before `new`.
    #[inline(always)]
    fn distance(&self, earlier: Stamp, new: Stamp) -> Option<Distance> {
        let (epoch, other, thread) = (earlier.epoch, earlier.thread(), new.thread());
        if self.is_trivially_ordered(earlier, new) {
            return None;
        }
        let block = if epoch > self.own_since { self.clocks.slot } else { self.history.events[epoch as usize].block };
        if earlier.is_in_flight() {
            return self.distance_from_copy(block, earlier, new);
        } else if block != self.clocks.slot {
            return (!self.clocks.has_acquired(block, other, epoch, thread)).then_some(Distance::Grid);
        }
        (!self.clocks.happens_before(other, epoch, thread)).then_some(self.within_block(other, thread))
    }

    #[inline(always)]
    fn within_block(&self, one: usize, other: usize) -> Distance {
        if one ^ other < self.clocks.warp_size { Distance::Warp } else { Distance::Block }
    }

    #[inline(never)]
    fn distance_from_copy(&self, block: BlockSlot, copy: Stamp, new: Stamp) -> Option<Distance> {
        let (ledger, thread) = (&self.history.ledger, new.thread());
        let is_over = match ledger.operations.contains_key(&copy.epoch) {
            true => {
                ledger.end(copy.epoch).is_some_and(|end| self.clocks.has_seen(end, thread))
                    || new.is_in_flight() && self.is_pipelined(block, copy, new)
            }
            false => self.clocks.has_awaited(block, copy.thread(), copy.epoch, thread),
        };
        if is_over {
            None
        } else if block == self.clocks.slot {
            Some(self.within_block(copy.thread(), thread))
        } else {
            // What another block has waited for is not known here, so it gets the benefit of the doubt.
            (copy.epoch > self.history.grid_barrier).then_some(Distance::Grid)
        }
    }

    /// Whether the hardware runs two asynchronous operations in the order of their issue.
    fn is_pipelined(&self, block: BlockSlot, earlier: Stamp, new: Stamp) -> bool {
        use Queue::{Products, TensorCore, TensorLoads, TensorStores};
        let is_own = block == self.clocks.slot && earlier.thread() / WARP == new.thread() / WARP;
        match [earlier, new].map(|stamp| self.history.ledger.queue(stamp.epoch)) {
            _ if earlier.epoch == new.epoch => true,
            [Some(TensorCore), Some(TensorCore)] => {
                self.distance(Stamp::new(earlier.epoch, earlier.thread()), new).is_none()
            }
            [Some(Products), Some(Products)] | [Some(TensorLoads | TensorStores), Some(TensorLoads | TensorStores)] => {
                is_own
            }
            _ => false,
        }
    }

    /// Checks and marks the cells of some bytes within a page. Gives how many were unlike the one before.
    pub fn sweep(&mut self, sweep: &mut Sweep, page: &mut Page, start: u64, width: usize) -> usize {
        let (cells, mut checked) = (page.cells(start as usize % PAGE, width), 0);
        let width = width / cells.len();
        for (cell, address) in cells.iter_mut().zip((start..).step_by(width)) {
            if let Some((_, after)) = sweep.last.filter(|(before, _)| before == cell) {
                *cell = after;
                continue;
            }
            let before = *cell;
            let access = MemoryAccess { stamp: sweep.stamp, address, width, writes: sweep.writes, repeats: false };
            if sweep.proxy != Proxy::None {
                self.check_proxy(cell.writes[0], true, access, sweep.proxy);
            }
            if sweep.proxy == Proxy::All && sweep.writes {
                self.check_proxy(cell.reads[0], false, access, sweep.proxy);
            }
            if let Some(partner) = sweep.partner {
                let stamp = Stamp::new(sweep.stamp.epoch, partner).in_flight();
                self.check(&mut before.clone(), MemoryAccess { stamp, ..access });
            }
            self.check(cell, access);
            (sweep.last, checked) = (Some((before, *cell)), checked + 1);
        }
        checked
    }

    fn check_proxy(&mut self, earlier: Stamp, writes: bool, access: MemoryAccess, proxy: Proxy) {
        let (block, thread) = (self.history.slot_at(earlier.epoch), access.stamp.thread());
        let is_own = block == self.clocks.slot;
        // A grid barrier does not carry the fences of other blocks.
        let is_exempt = earlier.epoch <= if is_own { 0 } else { self.history.grid_barrier }
            || earlier.is_in_flight()
            || proxy == Proxy::Stores && self.step_at(earlier).op == Some(&Op::AsyncCopy);
        if !is_exempt
            && !self.clocks.is_proxied(block, earlier.thread(), earlier.epoch, thread)
            && self.distance(earlier, access.stamp).is_none()
        {
            let distance = if is_own { self.within_block(earlier.thread(), thread) } else { Distance::Grid };
            self.report(earlier, writes, access, distance, Some(Cause::NoProxyFence));
        }
    }

    /// For an atomic, ahead of [`Checker::check`]: checks it against what earlier atomics displaced, and keeps what it
    /// is about to displace itself.
    #[inline(always)]
    pub fn check_displaced(&mut self, page: &mut Page, access: MemoryAccess) {
        let at = access.address as usize % PAGE;
        let is_weaker = |this: &Self, old: Stamp| {
            (this.ordered_until + 1..access.stamp.epoch).contains(&old.epoch)
                && !old.is_in_flight()
                && this.step_at(old).atomic_within < this.step_at(access.stamp).atomic_within
        };
        let replaced = |cell: &Cell| if access.writes { cell.writes[0] } else { cell.reads[0] };
        let adds = page.cells(at, access.width).iter().any(|cell| is_weaker(self, replaced(cell)));
        if !adds && !page.has_displaced() {
            return;
        }
        let (cells, displaced) = page.displaced(at, access.width);
        for (cell, displaced) in cells.iter().zip(displaced) {
            for (earlier, writes) in [(displaced.write, true), (displaced.read, false)] {
                if let Some(distance) = self.distance(earlier, access.stamp).filter(|_| writes || access.writes) {
                    self.note_conflict(earlier, writes, access, distance);
                }
            }
            if is_weaker(self, replaced(cell)) {
                *if access.writes { &mut displaced.write } else { &mut displaced.read } = replaced(cell);
            }
        }
    }

    /// Checks a word that an asynchronous copy reads against the writes made since it started, and remembers the read
    /// as `until`.
    pub fn check_source(&mut self, page: &mut Page, address: u64, width: usize, started: Stamp, until: Stamp) {
        for cell in page.cells(address as usize % PAGE, width) {
            for stamp in cell.writes.into_iter().filter(|write| write.epoch > started.epoch) {
                let distance = match self.history.events[stamp.epoch as usize].block == self.clocks.slot {
                    true => self.within_block(started.thread(), stamp.thread()),
                    false => Distance::Grid,
                };
                let write = MemoryAccess { stamp, address, width, writes: true, repeats: false };
                self.note_conflict(started, false, write, distance);
            }
            self.remember_read(cell, until);
        }
    }

    /// Whether `write` set a flag that a loop has waited for since, ahead of `new`. Seeing a write orders that write
    /// itself, though no fence came after it, so the last to wait may reset the flag with a plain store.
    fn was_polled(&self, cell: &Cell, write: Stamp, new: Stamp) -> bool {
        let has_waited = |poll: Stamp| {
            let step = self.step_at(poll);
            // A loop that retries a compare-and-swap waits for no one.
            let only_looks = |op: &Op| op.reads().is_some() && !matches!(op, Op::Atomic(AtomicOp::CompareSwap, ..));
            step.polls && step.op.is_some_and(only_looks) && self.distance(poll, new).is_none()
        };
        [write, new].map(|stamp| self.step_at(stamp).atomic_within) == [Some(Scope::Device), None]
            && cell.reads.into_iter().chain(cell.writes).any(|poll| poll.epoch > write.epoch && has_waited(poll))
    }

    fn step_at(&self, stamp: Stamp) -> &'a Step<'a> {
        &self.program.steps[self.history.pc_at(stamp.epoch)]
    }

    fn cause(&self, earlier: Stamp, later: Stamp, distance: Distance) -> Cause {
        let (block, threads) = (self.history.events[earlier.epoch as usize].block, [earlier.thread(), later.thread()]);
        if self.history.ledger.operations.contains_key(&earlier.epoch) {
            let is_awaited = self.history.ledger.end(earlier.epoch).is_some_and(|end| self.clocks.has_anyone_seen(end));
            if is_awaited { Cause::Unordered } else { Cause::InFlight }
        } else if earlier.is_in_flight() {
            let is_awaited = block != self.clocks.slot || self.clocks.has_anyone_awaited(threads[0], earlier.epoch);
            if is_awaited { Cause::Unordered } else { Cause::CopyInFlight }
        } else if self.clocks.has_observed(block, threads[0], earlier.epoch, threads[1]) {
            Cause::NotAcquired
        } else {
            let barrier = self.sites.contested_by(earlier.epoch, threads).filter(|_| distance == Distance::Block);
            barrier.map_or(Cause::Unordered, |pc| Cause::SharedBarrierId(self.program.steps[pc].id))
        }
    }

    #[inline(always)]
    pub fn check(&mut self, cell: &mut Cell, access: MemoryAccess) {
        let precede = |[first, second]: [Stamp; 2]| {
            self.is_trivially_ordered(first, access.stamp) & self.is_trivially_ordered(second, access.stamp)
        };
        if !precede(cell.writes) || access.writes && !precede(cell.reads) {
            self.check_slow(cell, access);
        } else if access.writes {
            cell.writes[0] = access.stamp;
        } else {
            self.remember_read(cell, access.stamp);
        }
    }

    #[inline(always)]
    pub fn remember_read(&self, cell: &mut Cell, new: Stamp) {
        let latest = self.distance(cell.reads[0], new);
        let distances = [latest, latest.and_then(|_| self.distance(cell.reads[1], new))];
        remember(&mut cell.reads, distances, new);
    }

    #[inline(never)]
    fn check_slow(&mut self, cell: &mut Cell, access: MemoryAccess) {
        let distances = [self.distance(cell.writes[0], access.stamp), self.distance(cell.writes[1], access.stamp)];
        for (earlier, distance) in cell.writes.into_iter().zip(distances) {
            if let Some(distance) = distance
                && !(self.program.has_polls && self.was_polled(cell, earlier, access.stamp))
            {
                self.note_conflict(earlier, true, access, distance);
            }
        }
        if !access.writes {
            return self.remember_read(cell, access.stamp);
        }
        for earlier in cell.reads {
            self.distance(earlier, access.stamp)
                .inspect(|&distance| self.note_conflict(earlier, false, access, distance));
        }
        remember(&mut cell.writes, distances, access.stamp);
        // In a last-block reduction, whoever draws a ticket has seen the earlier draws, so the last one may reset the
        // counter.
        let takes_ticket = |stamp: Stamp| self.step_at(stamp).takes_ticket;
        if takes_ticket(access.stamp) && cell.writes[1].epoch != 0 && takes_ticket(cell.writes[1]) {
            cell.writes[1] = Stamp::default();
        }
    }

    /// The lanes of one instruction mostly conflict with the same few earlier ones, so repeats are filtered out here.
    #[inline(always)]
    fn note_conflict(&mut self, earlier: Stamp, earlier_writes: bool, access: MemoryAccess, distance: Distance) {
        let pair = Some((earlier.epoch, access.stamp.epoch, distance, [earlier_writes, access.writes, access.repeats]));
        let slot = (earlier.epoch as usize * 3 + distance as usize) % RECENT_CONFLICTS;
        if std::mem::replace(&mut self.history.recent[slot], pair) != pair {
            self.report(earlier, earlier_writes, access, distance, None);
        }
    }

    #[inline(never)]
    fn report(
        &mut self,
        earlier: Stamp,
        earlier_writes: bool,
        access: MemoryAccess,
        distance: Distance,
        cause: Option<Cause>,
    ) {
        let (program, history) = (self.program, &*self.history);
        let pcs = [earlier, access.stamp].map(|stamp| history.pc_at(stamp.epoch));
        let [first, second] = pcs.map(|pc| &program.steps[pc]);
        // The copy of a struct is one step here, and loads and then stores on the GPU.
        let is_one_copy = earlier.epoch == access.stamp.epoch && earlier_writes != access.writes;
        if program.is_lockstep && distance == Distance::Warp && is_one_copy && matches!(first.op, Some(Op::Copy(_))) {
            return;
        }
        let is_near = history.slot_at(earlier.epoch) / history.cluster_size == self.clocks.slot / history.cluster_size;
        let (Some(first), Some(second)) =
            (described(first, earlier_writes, is_near), described(second, access.writes, is_near))
        else {
            return;
        };
        let same_value = match (earlier_writes, access.writes) {
            _ if [earlier, access.stamp].iter().any(|it| history.ledger.operations.contains_key(&it.epoch)) => false,
            (true, true) => access.repeats && !program.steps[pcs[1]].loses_updates,
            // The reader has stored that very value itself.
            (true, false) => distance != Distance::Grid && history.events[earlier.epoch as usize].is_uniform_store,
            (false, _) => false,
        };
        let harmless = match conflict::classify(first, second, distance, same_value) {
            Conflict::None | Conflict::MorallyStrong | Conflict::Tolerated => return,
            Conflict::SameValue | Conflict::Peek => true,
            Conflict::Harmful => false,
        };
        let key = (pcs[0] as u32, pcs[1] as u32, distance == Distance::Grid);
        let (cause, history) =
            (cause.unwrap_or_else(|| self.cause(earlier, access.stamp, distance)), &mut *self.history);
        // The example is a harmful pair if there is one, and of those one that no barrier would order.
        let rank = |harmless: bool, cause| (!harmless, cause != Cause::Unordered);
        if history
            .races
            .get(&key)
            .is_none_or(|known| rank(known.race.harmless, known.race.cause) < rank(harmless, cause))
        {
            let (region, offset) = address::split(access.address);
            let (first, second) = (
                history.access(program, earlier, earlier_writes),
                history.access(program, access.stamp, access.writes),
            );
            let race = Race {
                first,
                second,
                region,
                offset,
                bytes: access.width as u32,
                distance,
                harmless,
                cause,
                hazard: None,
                separations: Default::default(),
            };
            let (stamps, owner) = ([earlier, access.stamp], history.visited.unwrap_or(second.by.block));
            history
                .races
                .insert(key, KnownRace { race, stamps, address: access.address, owner, separated: (0, 0, distance) });
        }
        let Some(known) = history.races.get_mut(&key).filter(|known| known.race.harmless == harmless) else { return };
        known.race.distance = known.race.distance.max(distance);
        let pair = (earlier.epoch, access.stamp.epoch, distance);
        if distance != Distance::Grid && std::mem::replace(&mut known.separated, pair) != pair {
            let since = match cause {
                Cause::CopyInFlight | Cause::InFlight | Cause::NoProxyFence => Epoch::MAX,
                _ if earlier.is_in_flight() => self.clocks.last_wait.max(earlier.epoch),
                _ => earlier.epoch,
            };
            let sites = self
                .sites
                .passed_together(since, [earlier.thread(), access.stamp.thread()])
                .map(|pc| program.steps[pc].id);
            let mut sites: Vec<_> = sites.collect();
            sites.sort_unstable();
            known.race.separations.insert(Separation { sites, within_warp: distance == Distance::Warp });
        }
    }
}

#[inline(always)]
fn remember(stamps: &mut [Stamp; 2], distances: [Option<Distance>; 2], new: Stamp) {
    if distances[0].is_some() && distances[0] >= distances[1] {
        stamps[1] = stamps[0];
    }
    stamps[0] = new;
}
