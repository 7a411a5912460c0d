//! The state of a launch and of each block. The files beside this add the methods that run instructions.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;

use cufix_ir::address::Region;
use cufix_ir::{InstId, Launch, Matrix, Ty};
use rustc_hash::FxHashMap;

use super::boxes::Boxes;
use super::happens_before::{BlockSlot, Clocks, Epoch, Released};
use super::lanes::Lanes;
use super::pages::Pages;
use super::pending::{AsyncCopies, ClusterState, SplitBarriers};
use super::program::{Pc, Program};
use super::read_log::DeferredReads;
use super::registers::{Active, Registers};
use super::shadow::History;
use super::sites::{PassCounts, Sites};
use super::tracking::{Taint, Tracking};
use super::window::Window;
use crate::input::Settings;
use crate::misuse::MaskFault;
use crate::outcome::{Divergence, Ending, OutOfBounds, Trace};
use crate::pipeline::{Activity, Deadlock};
use crate::sample::Samples;
use crate::thread::ThreadId;

/// What one access costs, in units of one thread's arithmetic.
pub const ACCESS_COST: usize = 12;

/// The operations whose threads may meet from different places.
#[derive(Clone, Copy)]
pub enum Meeting {
    GroupSync,
    Warp,
}

/// How the meetings of one kind go in a run.
#[derive(Clone, Copy, Default)]
pub struct Meetings {
    /// Those who wait there stop no other thread at a join.
    pub is_free: bool,
    /// Some threads went on without others that they were to meet.
    pub fell_short: bool,
    pub met_apart: bool,
}

/// What one block's cluster has done.
#[derive(Default)]
pub struct Timeline {
    pub block: u64,
    pub activities: Vec<Activity>,
    /// Those that have not ended, by index.
    pub open: Vec<usize>,
}

/// A thread's wait for a value in global memory.
#[derive(Clone, Copy)]
pub struct Poll {
    pub inst: InstId,
    pub thread: usize,
    pub address: u64,
    pub ty: Ty,
    pub since: Epoch,
}

/// A write that lowered a value which some thread polls.
#[derive(Clone, Copy)]
pub struct Reset {
    pub inst: InstId,
    pub by: ThreadId,
    pub epoch: Epoch,
    pub old: u64,
}

/// What all the blocks of a launch share.
pub struct Machine<'a> {
    pub program: &'a Program<'a>,
    pub launch: &'a Launch,
    pub settings: &'a Settings,
    /// Gives other values to whatever the kernel has no right to depend on.
    pub perturbed: bool,
    pub global: Pages,
    /// Where stores can go; `None` if anywhere.
    pub written: Option<BTreeSet<Region>>,
    /// The blocks outside the sample, which count as having taken their tickets.
    pub skipped_blocks: u64,
    /// A grid of at most this many blocks is run whole when its blocks may wait for each other.
    pub whole_grid_blocks: u64,
    pub paid_pages: usize,
    pub fault: Option<InstId>,
    pub history: History,
    pub released: FxHashMap<u64, Released>,
    /// Counts the changes that a polling loop could see.
    pub version: u64,
    pub mallocs: Vec<u64>,
    pub child_grids: u32,
    pub clock_reads: u64,
    pub steps: u64,
    pub step_limit: u64,
    pub block_limit: u64,
    pub accesses: u64,
    pub visits: Vec<u32>,
    pub pass_counts: PassCounts,
    pub trace: Option<Trace>,
    pub samples: Option<Samples>,
    pub divergences: BTreeMap<(InstId, bool), Divergence>,
    pub out_of_bounds: BTreeMap<InstId, OutOfBounds>,
    pub uninitialised: BTreeSet<InstId>,
    pub unsourced: BTreeSet<InstId>,
    pub went_without: BTreeSet<InstId>,
    pub suspect_blocks: BTreeSet<u64>,
    /// By instruction, and by whether a lane is absent.
    pub mask_faults: BTreeMap<(InstId, bool), MaskFault>,
    /// Lanes that wait in vain are noted, and the run goes on.
    pub finds_hangs: bool,
    pub tracking: Option<Box<Tracking>>,
    /// The last for each address that is polled.
    pub resets: FxHashMap<u64, Option<Reset>>,
    /// For each kind of [`Meeting`].
    pub meetings: [Meetings; 2],
    /// That of the running block.
    pub cluster: ClusterState,
    pub boxes: Boxes,
    /// The offsets that each descriptor names.
    pub footprints: FxHashMap<(u64, Matrix), Rc<[Range<u64>]>>,
    /// The most phases that an `mbarrier` has completed.
    pub phases: u64,
    pub deadlock: Option<Deadlock>,
    pub timeline: Option<Timeline>,
}

impl<'a> Machine<'a> {
    pub fn new(program: &'a Program<'a>, launch: &'a Launch, settings: &'a Settings, perturbed: bool) -> Machine<'a> {
        Machine {
            program,
            launch,
            settings,
            perturbed,
            global: Pages::default(),
            written: program.written_in(launch),
            skipped_blocks: 0,
            whole_grid_blocks: 24,
            paid_pages: 0,
            fault: None,
            history: History::new(launch.cluster.volume().clamp(1, 16) as BlockSlot),
            released: FxHashMap::default(),
            version: 1,
            mallocs: Vec::new(),
            child_grids: 0,
            clock_reads: 0,
            steps: 0,
            step_limit: settings.max_steps,
            block_limit: u64::MAX,
            accesses: 0,
            visits: vec![0; program.starts.len()],
            pass_counts: PassCounts::default(),
            trace: None,
            samples: None,
            divergences: BTreeMap::new(),
            out_of_bounds: BTreeMap::new(),
            uninitialised: BTreeSet::new(),
            unsourced: BTreeSet::new(),
            went_without: BTreeSet::new(),
            mask_faults: BTreeMap::new(),
            suspect_blocks: BTreeSet::new(),
            finds_hangs: false,
            tracking: None,
            resets: FxHashMap::default(),
            meetings: Default::default(),
            cluster: ClusterState::default(),
            boxes: Boxes::default(),
            footprints: FxHashMap::default(),
            phases: 0,
            deadlock: None,
            timeline: None,
        }
    }

    pub fn is_reversed(&self) -> bool {
        self.launch.reversed != self.perturbed
    }

    pub fn meetings(&mut self, kind: Meeting) -> &mut Meetings {
        &mut self.meetings[kind as usize]
    }

    pub fn meets_freely(&self, kind: Meeting) -> bool {
        self.meetings[kind as usize].is_free
    }

    /// Whether letting threads through the joins has not given all of them their partners.
    pub fn has_failed_to_meet(&self) -> bool {
        !self.finds_hangs && self.meetings.iter().any(|kind| kind.is_free && kind.fell_short)
    }

    pub fn spend(&mut self, steps: usize) -> Result<(), Ending> {
        self.steps += steps as u64;
        if self.steps > self.step_limit.min(self.block_limit) { Err(Ending::OutOfSteps) } else { Ok(()) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    Ready,
    Barrier,
    Warp,
    Named(u64),
    Cluster,
    /// For the rest of its warp or warp group, or for free columns of tensor memory.
    Aligned,
    Grid,
    Polling,
}

#[derive(Clone, Copy)]
pub struct Group {
    pub pc: Pc,
    pub lanes: Lanes,
    pub wait: Wait,
    /// The version of memory at its last iteration of a polling loop.
    pub seen: u64,
}

pub struct Block {
    pub index: u64,
    /// In its cluster.
    pub rank: usize,
    pub threads: usize,
    pub all: Lanes,
    pub live: Lanes,
    /// The threads that have run a `return` statement of the kernel itself.
    pub returned: Lanes,
    pub groups: Vec<Group>,
    pub out_of_lockstep: bool,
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
    pub split_barriers: SplitBarriers,
    pub async_copies: BTreeMap<usize, AsyncCopies>,
    /// The `return` statements that threads have run since their last barrier.
    pub returns: BTreeMap<InstId, Lanes>,
    /// A barrier that these live threads missed by returning from a function, and a thread that waited there.
    pub missed: Option<(InstId, usize, Lanes)>,
    pub visits: Vec<u32>,
    pub barriers_passed: u32,
    /// A bit for each 32 columns of tensor memory that are allocated.
    pub columns: u32,
    /// By warp, an operation that some lanes skipped and made up for with a later one, and the barriers passed by then.
    pub out_of_step: BTreeMap<usize, (u32, MaskFault)>,
    pub taint: Taint,
    /// The latest.
    pub poll: Option<Poll>,
}

impl Block {
    pub fn new(machine: &mut Machine, index: u64, rank: usize) -> Block {
        let (program, threads) = (machine.program, machine.launch.block.volume() as usize);
        let all = Lanes::first_n(threads);
        machine.history.blocks.push(index);
        machine.steps += (program.slot_count + threads + 500) as u64;
        let mut visits = vec![0; program.starts.len()];
        visits[0] = 1;
        let marked_slots = if machine.tracking.is_some() { program.slot_count } else { 0 };
        Block {
            index,
            rank,
            out_of_step: BTreeMap::new(),
            taint: Taint { registers: vec![Lanes::default(); marked_slots], ..Taint::default() },
            poll: None,
            columns: 0,
            threads,
            all,
            live: all,
            returned: Lanes::default(),
            groups: vec![Group { pc: 0, lanes: all, wait: Wait::Ready, seen: 0 }],
            out_of_lockstep: false,
            active: Active::default(),
            registers: Registers::new(program, threads),
            shared: Pages::default(),
            window: Window::default(),
            deferred: DeferredReads::default(),
            private: vec![Vec::new(); program.kernel.objects.len()],
            frames: Vec::new(),
            clocks: Clocks::new(machine.history.blocks.len() as BlockSlot - 1, threads, program.kernel.target),
            sites: Sites::default(),
            split_barriers: SplitBarriers::default(),
            async_copies: BTreeMap::new(),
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

    pub fn pass_grid_barrier(&mut self, now: Epoch) {
        self.clocks.block_barrier(now);
        self.take(|_| true).into_iter().for_each(|group| self.release(group));
        self.sites.clear();
    }

    pub fn wake(&mut self, due: impl Fn(u64) -> bool) {
        for group in self.take(|group| group.wait == Wait::Polling && due(group.seen)) {
            self.add(Group { wait: Wait::Ready, ..group });
        }
    }
}

/// Blocks that start together.
pub struct Cluster {
    pub blocks: Vec<Block>,
    pub state: ClusterState,
}

/// Runs one block's instructions.
pub struct Executor<'r, 'a> {
    pub machine: &'r mut Machine<'a>,
    pub block: &'r mut Block,
}
