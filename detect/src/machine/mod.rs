//! The simulator. It runs a block's threads together, one instruction for all that have come to it.
//!
//! Blocks run one after another, and take turns only when one waits for another. Races follow from
//! happens-before ([`order`]) and not from the order that happened to run.

mod access;
mod barriers;
mod contents;
mod copies;
mod execute;
mod given;
mod idioms;
mod lanes;
mod order;
mod outside;
mod pages;
mod phases;
mod private;
mod program;
mod registers;
mod results;
mod schedule;
mod shadow;
mod sites;
mod stretch;
mod trace;
mod vector;
mod warp;
mod window;

use std::collections::{BTreeMap, BTreeSet};

use cufix_ir::address::Region;
use cufix_ir::{Dim3, InstId, Launch, Object};
use rustc_hash::FxHashMap;

use self::order::Released;
use self::pages::Pages;
pub use self::program::Program;
pub use self::results::difference;
use self::schedule::{Block, Run};
use self::shadow::History;
use self::sites::Tally;
pub use self::trace::{Touched, Trace};
use crate::{Blocks, Divergence, Ending, OutOfBounds, Outcome, Settings};

/// A grid of at most this many blocks is run whole when its blocks may wait for each other.
const INTERACTING_BLOCKS: u64 = 24;
/// From the start of the last block, however big the grid's budget is: an endless kernel should end soon.
const MAX_BLOCK_STEPS: u64 = 3_000_000_000;
const MAX_RESIDENT_BLOCKS: usize = 1024;
/// Rounds that loops may poll with nothing changing, in case they give up by themselves.
const PATIENCE: u32 = 300;

/// What all the blocks of a launch share.
pub struct Machine<'a> {
    program: &'a Program<'a>,
    launch: &'a Launch,
    settings: &'a Settings,
    /// Gives other values to whatever the kernel has no right to depend on.
    perturbed: bool,
    global: Pages,
    /// Where stores can go; `None` if anywhere.
    written: Option<BTreeSet<Region>>,
    /// The blocks outside the sample, which count as having taken their tickets.
    skipped_blocks: u64,
    paid_pages: usize,
    fault: Option<InstId>,
    history: History,
    released: FxHashMap<u64, Released>,
    /// Counts the changes that a polling loop could see.
    version: u64,
    mallocs: Vec<u64>,
    child_grids: u32,
    clock_reads: u64,
    steps: u64,
    step_limit: u64,
    block_limit: u64,
    accesses: u64,
    visits: Vec<u32>,
    tally: Tally,
    pub trace: Option<Trace>,
    divergences: BTreeMap<(InstId, bool), Divergence>,
    out_of_bounds: BTreeMap<InstId, OutOfBounds>,
    uninitialised: BTreeSet<InstId>,
}

/// The first block, its neighbours on each axis, the last, and `extra`.
pub fn sample(grid: Dim3, extra: &[u64]) -> BTreeSet<u64> {
    let [x, y, _] = grid.0.map(u64::from);
    let blocks = [0, 1, x, x * y, grid.volume() - 1].into_iter().chain(extra.iter().copied());
    blocks.filter(|&block| block < grid.volume()).collect()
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
            paid_pages: 0,
            fault: None,
            history: History::new(),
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
            tally: Tally::default(),
            trace: None,
            divergences: BTreeMap::new(),
            out_of_bounds: BTreeMap::new(),
            uninitialised: BTreeSet::new(),
        }
    }

    pub fn run(&mut self) -> Outcome {
        let (grid, interact) = (self.launch.grid, self.program.blocks_interact);
        if self.launch.fault().is_some() {
            return self.outcome(Ending::Rejected);
        }
        let ended = match &self.settings.blocks {
            Blocks::Sample(extra) if !interact || grid.volume() > INTERACTING_BLOCKS => {
                let blocks: Vec<u64> = self.in_order(sample(grid, extra).into_iter()).collect();
                self.skipped_blocks = grid.volume() - blocks.len() as u64;
                if interact { self.run_blocks(blocks.into_iter()) } else { self.run_apart(&blocks) }
            }
            _ => self.run_blocks(self.in_order(0..grid.volume())),
        };
        self.outcome(ended.err().unwrap_or(Ending::Finished))
    }

    fn is_reversed(&self) -> bool {
        self.launch.reversed != self.perturbed
    }

    fn in_order<I: DoubleEndedIterator>(&self, mut items: I) -> impl Iterator<Item = I::Item> + use<I> {
        let is_reversed = self.is_reversed();
        std::iter::from_fn(move || if is_reversed { items.next_back() } else { items.next() })
    }

    /// Each block gets a share of the budget, so that a long one does not keep the others from running.
    fn run_apart(&mut self, blocks: &[u64]) -> Result<(), Ending> {
        let mut ended = Ok(());
        for (done, &block) in blocks.iter().enumerate() {
            let left = self.settings.max_steps.saturating_sub(self.steps);
            // With steps to spare, one block that ends shows more than several that do not.
            let share = if done == 0 && left >= Settings::SEARCH_STEPS {
                left / 8 * 7
            } else {
                left / (blocks.len() - done) as u64
            };
            self.step_limit = self.steps + share;
            match self.run_blocks(std::iter::once(block)) {
                Err(Ending::OutOfSteps) => ended = Err(Ending::OutOfSteps),
                other => other?,
            }
        }
        ended
    }

    fn run_blocks(&mut self, mut indices: impl Iterator<Item = u64>) -> Result<(), Ending> {
        let (mut waiting, mut idle_rounds) = (Vec::new(), 0);
        loop {
            while waiting.len() < MAX_RESIDENT_BLOCKS
                && let Some(index) = indices.next()
            {
                self.block_limit = self.steps + MAX_BLOCK_STEPS;
                let block = Block::new(self, index);
                waiting.extend(self.resume(block)?);
            }
            if waiting.is_empty() {
                return Ok(());
            }
            let version = self.version;
            if waiting.iter().all(Block::awaits_grid) {
                if indices.next().is_some() {
                    return Err(Ending::Stuck);
                }
                self.history.grid_barrier = self.history.now();
                waiting.iter_mut().for_each(Block::pass_grid_barrier);
                idle_rounds = 0;
            }
            for block in std::mem::take(&mut waiting) {
                waiting.extend(self.resume(block)?);
            }
            idle_rounds = if self.version == version { idle_rounds + 1 } else { 0 };
            if idle_rounds > PATIENCE {
                return Err(Ending::Stuck);
            }
        }
    }

    /// Gives the block back if it has to wait for another.
    fn resume(&mut self, mut block: Block) -> Result<Option<Block>, Ending> {
        self.history.resumed = self.history.now();
        let ran = Run { machine: self, block: &mut block }.until_blocked();
        self.visits.iter_mut().zip(&block.visits).for_each(|(most, &own)| *most = own.max(*most));
        ran.map(|()| Some(block).filter(|block| !block.live.is_empty()))
    }

    fn spend(&mut self, steps: usize) -> Result<(), Ending> {
        self.steps += steps as u64;
        if self.steps > self.step_limit.min(self.block_limit) { Err(Ending::OutOfSteps) } else { Ok(()) }
    }

    fn outcome(&mut self, ending: Ending) -> Outcome {
        let mut races = self.history.races();
        // The library's own scratch space relies on shuffles for order, and the user cannot reach it.
        races.retain(|race| !matches!(race.region, Region::Object(id) if self.program.kernel.object(id).symbol == Object::RESERVED));
        Outcome {
            ending: self.fault.filter(|_| ending != Ending::Rejected).map_or(ending, Ending::Fault),
            races,
            divergences: self.divergences.values().cloned().collect(),
            out_of_bounds: self.out_of_bounds.values().cloned().collect(),
            passes: self.tally.0.iter().map(|(&pc, &passes)| (self.program.steps[pc].id, passes)).collect(),
            accesses: self.accesses,
            steps: self.steps,
            visits: std::mem::take(&mut self.visits),
            uninitialised: std::mem::take(&mut self.uninitialised),
        }
    }
}
