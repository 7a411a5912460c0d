//! Runs the blocks of a launch. They go one after another, and take turns only when one waits for another.

use std::collections::BTreeSet;

use cufix_ir::address::Region;
use cufix_ir::{Dim3, Object};

use super::state::{Block, Executor, Machine};
use crate::input::{Blocks, Settings};
use crate::outcome::{Ending, Outcome};

/// A grid of at most this many blocks is run whole when its blocks may wait for each other.
const INTERACTING_BLOCKS: u64 = 24;
/// From the start of the last block, however big the grid's budget is: an endless kernel should end soon.
const MAX_BLOCK_STEPS: u64 = 3_000_000_000;
const MAX_RESIDENT_BLOCKS: usize = 1024;
/// Iterations that loops may poll with nothing changing, in case they give up by themselves.
const MAX_IDLE_POLLS: u32 = 300;

/// The first block, its neighbours on each axis, the last, and `extra`.
pub fn sample(grid: Dim3, extra: &[u64]) -> BTreeSet<u64> {
    let [x, y, _] = grid.0.map(u64::from);
    let blocks = [0, 1, x, x * y, grid.volume() - 1].into_iter().chain(extra.iter().copied());
    blocks.filter(|&block| block < grid.volume()).collect()
}

impl Machine<'_> {
    pub fn run_grid(&mut self) -> Outcome {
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
        let (mut waiting, mut idle_polls) = (Vec::new(), 0);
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
                waiting.iter_mut().for_each(|block| block.pass_grid_barrier(self.history.grid_barrier));
                idle_polls = 0;
            }
            for block in std::mem::take(&mut waiting) {
                waiting.extend(self.resume(block)?);
            }
            idle_polls = if self.version == version { idle_polls + 1 } else { 0 };
            if idle_polls > MAX_IDLE_POLLS {
                return Err(Ending::Stuck);
            }
        }
    }

    /// Gives the block back if it has to wait for another.
    fn resume(&mut self, mut block: Block) -> Result<Option<Block>, Ending> {
        self.history.resumed = self.history.now();
        let ran = Executor { machine: self, block: &mut block }.until_blocked();
        self.visits.iter_mut().zip(&block.visits).for_each(|(most, &own)| *most = own.max(*most));
        ran.map(|()| Some(block).filter(|block| !block.live.is_empty()))
    }

    fn outcome(&mut self, ending: Ending) -> Outcome {
        let mut races = self.history.races();
        // The library's own scratch space relies on shuffles for order, and the user cannot reach it.
        races.retain(|race| !matches!(race.region, Region::Object(id) if self.program.kernel.object(id).symbol == Object::RESERVED));
        Outcome {
            ending: self.fault.filter(|_| ending != Ending::Rejected).map_or(ending, Ending::Fault),
            races,
            deadlock: None,
            inferred_boxes: Default::default(),
            divergences: self.divergences.values().cloned().collect(),
            out_of_bounds: self.out_of_bounds.values().cloned().collect(),
            passes: self.pass_counts.0.iter().map(|(&pc, &passes)| (self.program.steps[pc].id, passes)).collect(),
            accesses: self.accesses,
            steps: self.steps,
            visits: std::mem::take(&mut self.visits),
            uninitialised: std::mem::take(&mut self.uninitialised),
        }
    }
}
