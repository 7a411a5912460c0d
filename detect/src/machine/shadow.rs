//! Checks each access against the earlier ones that its cells remember.
//!
//! A cell keeps two reads and two writes: the latest, and the one farthest from it in the thread
//! hierarchy that it is not ordered with. Blind spot: a third access can hide behind those two until a
//! barrier has mended their races.

use cufix_ir::conflict::{self, Conflict};
use cufix_ir::{Space, Strength, WARP, address};
use rustc_hash::FxHashMap;

use super::order::{BlockSlot, Clocks, Time};
use super::pages::{Cell, Mark};
use super::program::{Pc, Program, Step};
use super::sites::Sites;
use crate::{Access, AccessKind, Distance, Race, Separation, ThreadId};

/// One execution of a step by a group of threads. Its index in the history is its time.
#[derive(Clone, Copy, Default)]
pub struct Event {
    pub pc: u32,
    pub block: BlockSlot,
    pub round: u32,
    /// Every live thread of the block stored one value in one place.
    pub is_unanimous: bool,
}

const RECENT_MEETINGS: usize = 32;

/// Two times, their distance, whether each writes, and whether the later repeats the value.
type Meeting = (Time, Time, Distance, [bool; 3]);

struct Met {
    race: Race,
    /// The last meeting whose sites were looked at.
    separated: (Time, Time, Distance),
}

pub struct History {
    pub events: Vec<Event>,
    /// The linear index of each block that has started.
    pub blocks: Vec<u64>,
    /// The time of the last grid barrier.
    pub grid_barrier: Time,
    /// The time at which the running block took over.
    pub resumed: Time,
    /// By the two steps, and by whether they met across blocks: one kind can be a bug while the other is not.
    races: FxHashMap<(u32, u32, bool), Met>,
    recent: [Option<Meeting>; RECENT_MEETINGS],
}

/// One thread's access to some bytes within a page.
#[derive(Clone, Copy)]
pub struct Touch {
    pub mark: Mark,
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
    /// All accesses up to this time are ordered before now.
    settled: Time,
    /// All accesses after this time are the running block's.
    own_since: Time,
}

fn kind(step: &Step, writes: bool) -> AccessKind {
    match step.op.map(|op| op.strength()) {
        Some(Strength::Atomic(..)) => AccessKind::Atomic,
        _ if writes => AccessKind::Write,
        _ => AccessKind::Read,
    }
}

/// The step's access, as [`conflict::classify`] wants it. `None` for a terminator, which makes none.
fn described(step: &Step, writes: bool) -> Option<conflict::Access> {
    Some(conflict::Access { polls: step.polls, peeks: step.guesses, ..conflict::Access::of(step.op?, writes) })
}

impl History {
    pub fn new() -> History {
        History {
            events: vec![Event::default()],
            blocks: Vec::new(),
            grid_barrier: 0,
            resumed: 0,
            races: FxHashMap::default(),
            recent: [None; RECENT_MEETINGS],
        }
    }

    pub fn now(&self) -> Time {
        self.events.len() as Time - 1
    }

    pub fn pc_at(&self, time: Time) -> Pc {
        self.events[time as usize].pc as Pc
    }

    pub fn access(&self, program: &Program, mark: Mark, writes: bool) -> Access {
        let event = self.events[mark.time as usize];
        let step = &program.steps[event.pc as Pc];
        let by = ThreadId { block: self.blocks[event.block as usize], thread: mark.thread() as u32 };
        Access { inst: step.id, by, kind: kind(step, writes), round: event.round }
    }

    pub fn races(&self) -> Vec<Race> {
        let mut races: Vec<Race> = self.races.values().map(|met| met.race.clone()).collect();
        races.sort_by_key(|race| (race.second.inst, race.first.inst, race.reach));
        races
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
        let (settled, own_since) = match space {
            Space::Shared => (history.grid_barrier.max(clocks.barrier), 0),
            _ => (history.grid_barrier, history.resumed),
        };
        Checker { program, history, clocks, sites, settled, own_since }
    }

    /// The usual reasons why `earlier` is ordered before `new`.
    #[inline(always)]
    fn plainly_precedes(&self, earlier: Mark, new: Mark) -> bool {
        let time = earlier.time;
        let is_own = (time > self.own_since) & ((time <= self.clocks.barrier) | (earlier.thread() == new.thread()));
        ((time <= self.settled) | is_own) & !earlier.is_flying()
    }

    /// How far apart the two threads are, if nothing orders `earlier` before `new`.
    #[inline(always)]
    fn distance(&self, earlier: Mark, new: Mark) -> Option<Distance> {
        let (time, other, thread) = (earlier.time, earlier.thread(), new.thread());
        if self.plainly_precedes(earlier, new) {
            return None;
        }
        let block = if time > self.own_since { self.clocks.slot } else { self.history.events[time as usize].block };
        if block != self.clocks.slot {
            return (!self.clocks.has_learnt(block, other, time, thread)).then_some(Distance::Grid);
        }
        let ordered = if earlier.is_flying() { other == thread } else { self.clocks.orders_own(other, time, thread) };
        (!ordered).then_some(if other / WARP == thread / WARP { Distance::Warp } else { Distance::Block })
    }

    #[inline(always)]
    pub fn check(&mut self, cell: &mut Cell, touch: Touch) {
        let precede = |[first, second]: [Mark; 2]| {
            self.plainly_precedes(first, touch.mark) & self.plainly_precedes(second, touch.mark)
        };
        if !precede(cell.writes) || touch.writes && !precede(cell.reads) {
            self.check_closely(cell, touch);
        } else if touch.writes {
            cell.writes[0] = touch.mark;
        } else {
            self.remember_read(cell, touch.mark);
        }
    }

    #[inline(always)]
    pub fn remember_read(&self, cell: &mut Cell, new: Mark) {
        let latest = self.distance(cell.reads[0], new);
        let apart = [latest, latest.and_then(|_| self.distance(cell.reads[1], new))];
        remember(&mut cell.reads, apart, new);
    }

    #[inline(never)]
    fn check_closely(&mut self, cell: &mut Cell, touch: Touch) {
        let apart = [self.distance(cell.writes[0], touch.mark), self.distance(cell.writes[1], touch.mark)];
        for (earlier, reach) in cell.writes.into_iter().zip(apart) {
            reach.inspect(|&reach| self.meet(earlier, true, touch, reach));
        }
        if !touch.writes {
            return self.remember_read(cell, touch.mark);
        }
        for earlier in cell.reads {
            self.distance(earlier, touch.mark).inspect(|&reach| self.meet(earlier, false, touch, reach));
        }
        remember(&mut cell.writes, apart, touch.mark);
        // Whoever draws a ticket has seen the earlier draws, so the last one may reset the counter.
        let draws = |mark: Mark| self.program.steps[self.history.pc_at(mark.time)].takes_ticket;
        if draws(touch.mark) && cell.writes[1].time != 0 && draws(cell.writes[1]) {
            cell.writes[1] = Mark::default();
        }
    }

    /// The lanes of one instruction mostly meet the same few earlier ones, and only the first meeting is news.
    #[inline(always)]
    fn meet(&mut self, earlier: Mark, earlier_writes: bool, touch: Touch, reach: Distance) {
        let meeting = Some((earlier.time, touch.mark.time, reach, [earlier_writes, touch.writes, touch.repeats]));
        let slot = (earlier.time as usize * 3 + reach as usize) % RECENT_MEETINGS;
        if std::mem::replace(&mut self.history.recent[slot], meeting) != meeting {
            self.report(earlier, earlier_writes, touch, reach);
        }
    }

    #[inline(never)]
    fn report(&mut self, earlier: Mark, earlier_writes: bool, touch: Touch, reach: Distance) {
        let (program, history) = (self.program, &mut *self.history);
        let pcs = [earlier, touch.mark].map(|mark| history.pc_at(mark.time));
        let [first, second] = pcs.map(|pc| &program.steps[pc]);
        let (Some(first), Some(second)) = (described(first, earlier_writes), described(second, touch.writes)) else {
            return;
        };
        let same_value = match (earlier_writes, touch.writes) {
            (true, true) => touch.repeats,
            // The reader has stored that very value itself.
            (true, false) => reach != Distance::Grid && history.events[earlier.time as usize].is_unanimous,
            (false, _) => false,
        };
        let harmless = match conflict::classify(first, second, reach, same_value) {
            Conflict::None | Conflict::MorallyStrong | Conflict::Tolerated => return,
            Conflict::SameValue | Conflict::Peek => true,
            Conflict::Harmful => false,
        };
        let key = (pcs[0] as u32, pcs[1] as u32, reach == Distance::Grid);
        // The example is a harmful meeting if there is one.
        if history.races.get(&key).is_none_or(|met| met.race.harmless && !harmless) {
            let (region, offset) = address::split(touch.address);
            let (first, second) =
                (history.access(program, earlier, earlier_writes), history.access(program, touch.mark, touch.writes));
            let race = Race {
                first,
                second,
                region,
                offset,
                bytes: touch.width as u32,
                reach,
                harmless,
                separations: Default::default(),
            };
            history.races.insert(key, Met { race, separated: (0, 0, reach) });
        }
        let Some(met) = history.races.get_mut(&key).filter(|met| met.race.harmless == harmless) else { return };
        met.race.reach = met.race.reach.max(reach);
        let meeting = (earlier.time, touch.mark.time, reach);
        if reach != Distance::Grid && std::mem::replace(&mut met.separated, meeting) != meeting {
            let since = if earlier.is_flying() { touch.mark.time } else { earlier.time };
            let sites = self
                .sites
                .passed_together(since, [earlier.thread(), touch.mark.thread()])
                .map(|pc| program.steps[pc].id);
            let mut sites: Vec<_> = sites.collect();
            sites.sort_unstable();
            met.race.separations.insert(Separation { sites, within_warp: reach == Distance::Warp });
        }
    }
}

#[inline(always)]
fn remember(marks: &mut [Mark; 2], apart: [Option<Distance>; 2], new: Mark) {
    if apart[0].is_some() && apart[0] >= apart[1] {
        marks[1] = marks[0];
    }
    marks[0] = new;
}
