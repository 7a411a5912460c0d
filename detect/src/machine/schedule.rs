//! Chooses which of a block's threads run next.
//!
//! Threads at one instruction form a group, and the group that is earliest in the program goes first,
//! so groups meet again where branches join. While some wait at a barrier the others stop at the join:
//! that is the lockstep run, and it shows who went round the barrier. A group that polls in vain steps
//! aside, and until the block is together again nobody stops for anybody.

use std::collections::BTreeMap;

use cufix_ir::InstId;

use super::Machine;
use super::copies::Flight;
use super::lanes::Lanes;
use super::order::{BlockSlot, Clocks};
use super::pages::Pages;
use super::phases::Phases;
use super::program::Pc;
use super::registers::{Active, Registers};
use super::sites::Sites;
use super::stretch::DeferredReads;
use super::window::Window;
use crate::{Ending, ThreadId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    Ready,
    Barrier,
    Warp,
    Named(u64),
    Grid,
    Polling,
}

#[derive(Clone, Copy)]
pub struct Group {
    pub pc: Pc,
    pub lanes: Lanes,
    pub wait: Wait,
    /// The version of memory when it last went round a polling loop.
    pub seen: u64,
}

pub struct Block {
    pub index: u64,
    pub threads: usize,
    pub all: Lanes,
    pub live: Lanes,
    /// The threads that have run a `return` statement of the kernel itself.
    pub returned: Lanes,
    pub groups: Vec<Group>,
    pub scattered: bool,
    pub active: Active,
    pub registers: Registers,
    pub shared: Pages,
    /// Where the last access went.
    pub window: Window,
    pub deferred: DeferredReads,
    /// By object, with each level of recursion after the last.
    pub private: Vec<Vec<u64>>,
    /// For each thread, the registers that each recursive call saved.
    pub frames: Vec<Vec<Vec<u64>>>,
    pub clocks: Clocks,
    pub sites: Sites,
    pub phases: Phases,
    pub flights: BTreeMap<usize, Flight>,
    /// The `return` statements that threads have run since they last met.
    pub returns: BTreeMap<InstId, Lanes>,
    /// A barrier that these live threads missed by returning from a function, and a thread that waited there.
    pub missed: Option<(InstId, usize, Lanes)>,
    pub visits: Vec<u32>,
    pub barriers_passed: u32,
}

impl Block {
    pub fn new(machine: &mut Machine, index: u64) -> Block {
        let (program, threads) = (machine.program, machine.launch.block.volume() as usize);
        let all = Lanes::first_n(threads);
        machine.history.blocks.push(index);
        machine.steps += (program.slot_count + threads + 500) as u64;
        let mut visits = vec![0; program.starts.len()];
        visits[0] = 1;
        Block {
            index,
            threads,
            all,
            live: all,
            returned: Lanes::default(),
            groups: vec![Group { pc: 0, lanes: all, wait: Wait::Ready, seen: 0 }],
            scattered: false,
            active: Active::default(),
            registers: Registers::new(program, threads),
            shared: Pages::default(),
            window: Window::default(),
            deferred: DeferredReads::default(),
            private: vec![Vec::new(); program.kernel.objects.len()],
            frames: Vec::new(),
            clocks: Clocks::new(machine.history.blocks.len() as BlockSlot - 1, threads),
            sites: Sites::default(),
            phases: Phases::default(),
            flights: BTreeMap::new(),
            returns: BTreeMap::new(),
            missed: None,
            barriers_passed: 0,
            visits,
        }
    }

    pub fn thread_id(&self, thread: usize) -> ThreadId {
        ThreadId { block: self.index, thread: thread as u32 }
    }

    pub fn add(&mut self, group: Group) {
        match self.groups.iter_mut().find(|known| (known.pc, known.wait) == (group.pc, group.wait)) {
            Some(known) => (known.lanes, known.seen) = (known.lanes | group.lanes, known.seen.min(group.seen)),
            None if group.lanes.is_empty() => {}
            None => self.groups.push(group),
        }
    }

    /// Takes out the groups that `wanted` accepts, earliest first.
    pub fn take(&mut self, wanted: impl Fn(&Group) -> bool) -> Vec<Group> {
        let mut taken: Vec<Group> = self.groups.extract_if(.., |group| wanted(group)).collect();
        taken.sort_by_key(|group| group.pc);
        taken
    }

    /// Lets a group go on past the instruction that it waits at.
    pub fn release(&mut self, group: Group) {
        self.add(Group { pc: group.pc + 1, wait: Wait::Ready, ..group });
    }

    pub fn lanes_where(&self, wanted: impl Fn(Wait) -> bool) -> Lanes {
        self.groups.iter().filter(|group| wanted(group.wait)).fold(Lanes::default(), |lanes, group| lanes | group.lanes)
    }

    pub fn awaits_grid(&self) -> bool {
        self.groups.iter().all(|group| group.wait == Wait::Grid)
    }

    pub fn pass_grid_barrier(&mut self) {
        self.take(|_| true).into_iter().for_each(|group| self.release(group));
        self.sites.clear();
    }

    fn wake(&mut self, due: impl Fn(u64) -> bool) {
        for group in self.take(|group| group.wait == Wait::Polling && due(group.seen)) {
            self.add(Group { wait: Wait::Ready, ..group });
        }
    }
}

/// A block while it runs.
pub struct Run<'r, 'a> {
    pub machine: &'r mut Machine<'a>,
    pub block: &'r mut Block,
}

impl Run<'_, '_> {
    pub fn until_blocked(&mut self) -> Result<(), Ending> {
        self.block.wake(|_| true);
        loop {
            if self.block.scattered {
                self.block.wake(|seen| seen != self.machine.version);
            }
            self.machine.spend(30 + 2 * self.block.groups.len())?;
            if let Some(next) = self.next_group() {
                let group = self.block.groups.swap_remove(next);
                if self.gives_way(&group) {
                    self.block.scattered = true;
                    self.block.add(Group { wait: Wait::Polling, seen: self.machine.version, ..group });
                    continue;
                }
                self.block.scattered &= group.lanes != self.block.live;
                self.execute(group)?;
            } else if !(self.release_warps() || self.release_named() || self.release_block()) {
                return Ok(());
            }
        }
    }

    /// A reversed run lets the other threads have the first try at a lock.
    pub fn gives_way(&self, group: &Group) -> bool {
        self.machine.launch.reversed
            && group.seen == 0
            && self.machine.program.starts_spin(group.pc)
            && self.block.groups.iter().any(|other| other.wait == Wait::Ready)
            && self.block.groups.iter().all(|other| other.wait != Wait::Polling)
    }

    fn next_group(&self) -> Option<usize> {
        let (groups, program) = (&self.block.groups, self.machine.program);
        let holds = |waiter: &Group, group: &Group| {
            matches!(waiter.wait, Wait::Barrier | Wait::Warp) && program.is_join(waiter.pc, group.pc)
        };
        let anyone_holds = !self.block.scattered && groups.iter().any(|group| group.wait != Wait::Ready);
        let is_free = |group: &Group| {
            group.wait == Wait::Ready && !(anyone_holds && groups.iter().any(|waiter| holds(waiter, group)))
        };
        (0..groups.len()).filter(|&at| is_free(&groups[at])).min_by_key(|&at| groups[at].pc)
    }
}
