//! Coverage-guided mutation: changes the arguments and contents that decide the branches on the way to what no run
//! has reached.

use cufix_ir::{BlockId, cfg};

use super::influence::Dependencies;
use super::state::{SHORT_RUN_STEPS, Search};

/// Steps for all the mutations of one kernel.
const EVOLUTION_STEPS: u64 = 160_000_000;
/// Mutations in a row that may add no coverage, while something is left to reach and once nothing is.
const MAX_FRUITLESS: usize = 60;
const MAX_FRUITLESS_WHEN_COVERED: usize = 6;

impl Search<'_> {
    /// The nearest reached block on the way to `goal`, and what its branches depend on.
    fn deciders(&self, goal: BlockId, dominators: &[BlockId]) -> (BlockId, Dependencies) {
        let (mut nearest, mut sources) = (goal, Dependencies::default());
        while self.reached[nearest.index()] == 0 && nearest.0 > 0 {
            nearest = dominators[nearest.index()];
        }
        let around = self.kernel.loops.iter().rfind(|found| found.contains(goal)).filter(|_| nearest == goal);
        let blocks = around.map_or(nearest.index()..goal.index(), |found| found.header.index()..found.latch.index());
        let passed = blocks
            .filter(|&block| self.reached[block] > 0)
            .filter_map(|block| self.kernel.blocks[block].end.condition());
        passed.for_each(|condition| sources |= self.influence.of(condition));
        (nearest, sources)
    }

    pub fn evolve(&mut self) {
        let (dominators, limit, mut fruitless) = (cfg::dominators(self.kernel), self.steps + EVOLUTION_STEPS, 0);
        let idle_limit = self.steps + 3 * SHORT_RUN_STEPS;
        while self.steps < limit && !self.runs.is_empty() {
            let mut aims: Vec<(BlockId, Dependencies)> =
                self.goals().into_iter().map(|goal| self.deciders(goal, &dominators)).collect();
            aims.retain(|&(_, aim)| aim.data || self.spaces.iter().any(|space| !space.vars_of(aim).is_empty()));
            let is_covered = aims.is_empty() && (self.finished || self.runs.iter().all(|run| !run.is_refused()));
            if fruitless
                >= if is_covered {
                    MAX_FRUITLESS_WHEN_COVERED * (1 + 4 * usize::from(self.options.strict))
                } else {
                    MAX_FRUITLESS
                }
            {
                break;
            }
            if is_covered && self.steps > idle_limit {
                break;
            }
            let aim = self.rng.choice(aims).filter(|_| self.finished);
            let near = |&&run: &&usize| aim.is_none_or(|(block, _)| self.runs[run].outcome.visits[block.index()] > 0);
            let parents: Vec<usize> = self.interesting.iter().filter(near).copied().collect();
            let parent = self
                .rng
                .choice(parents)
                .filter(|_| self.rng.u8(..4) > 0)
                .unwrap_or_else(|| self.rng.usize(..self.runs.len()));
            let (parent, interesting) = (&self.runs[parent].input, self.interesting.len());
            let children =
                (0..8).filter_map(|_| self.spaces[parent.facts].mutate(parent, aim.map(|(_, aim)| aim), &mut self.rng));
            if let Some(child) = { children }.find(|child| !self.tried.contains_key(child)) {
                self.explore(child, self.steps_for_a_run());
            }
            fruitless = if self.interesting.len() > interesting { 0 } else { fruitless + 1 };
        }
    }
}
