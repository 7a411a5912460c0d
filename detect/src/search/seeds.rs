//! The first inputs of a search.

use cufix_ir::conflict::Distance;
use cufix_ir::{Assumption, Dim3, Fill, InstId, Launch, Strength, Ty};

use super::run::Run;
use super::shape;
use super::space::{InputSpace, Role};
use super::state::{RUN_STEPS, SHORT_RUN_STEPS, Search};
use crate::input::{Input, Settings};
use crate::outcome::{AccessKind, Cause, Ending};

/// Steps for the seeds of one kernel, after which only the first of each launch is run.
const SEED_STEPS: u64 = 160_000_000;
const LEAST_SCALE: i64 = 8;
const MOST_SCALED_APART: usize = 8;

impl Search<'_> {
    pub fn seed(&mut self, space: &InputSpace) {
        let shape = self.choose_shape(space);
        let Some(first) = self.input_with_equal_sizes(space, shape, 2, 64, 0) else { return };
        let threads = first.launch.block.volume();
        let width = u64::from(first.launch.block.0[0]).max(first.launch.block.0[1].into()).max(16);
        // Whole blocks with loops that repeat, a last block that is partial, then small and large sizes.
        let plans = [
            (2, 4 * width, Fill::Rising),
            (3, 2 * width + 5, Fill::Shuffled),
            (2, 32, Fill::Random),
            (1, 8 * threads.max(64), Fill::Small),
            (2, 3, Fill::Zeros),
            (2, 8, Fill::Ones),
        ];
        let has_sizes = !space.with_role(|role| role == Role::Size).is_empty();
        for (pick, (blocks, size, fill)) in plans.into_iter().enumerate() {
            let Some(mut input) = self.input_with_equal_sizes(space, shape, blocks, size, pick) else { continue };
            let is_repeat = !has_sizes && input.values == first.values && !self.influence.control.data;
            let is_thorough = space.index == 0 && !is_repeat || self.steps < SEED_STEPS / 4;
            if pick > 0 && self.steps > SEED_STEPS || pick > 1 && !is_thorough || pick > 2 && is_repeat {
                continue;
            }
            (input.launch.fill, input.launch.reversed) =
                (fill, pick % 2 == 1 && self.kernel.any_op(|op| op.strength() != Strength::Plain));
            let most = if self.steps > SEED_STEPS && self.finished { RUN_STEPS / 4 } else { RUN_STEPS };
            // Each set of launch facts gets one whole run, as its block may differ from the others'.
            let most = if pick == 0 { most } else { most.min(self.steps_for_a_run()) };
            // A size may count whole tiles, and then a few of them show as much as a run that cannot end.
            if pick == 0 && has_sizes && self.is_long(&input) {
                self.input_with_equal_sizes(space, shape, 2, 3, 0).map(|small| self.explore(small, SHORT_RUN_STEPS));
                self.explore(input, most.min(self.steps_for_a_run()));
            } else {
                self.explore(input, most);
            }
        }
        let hinted = first.values.iter().zip(&space.facts.vars).zip(&space.roles);
        let hinted: Vec<u64> =
            hinted.map(|((&value, var), role)| var.hint.filter(|_| *role == Role::Size).unwrap_or(value)).collect();
        if let Some(input) =
            space.input(hinted, Some(&first)).filter(|input| input.values != first.values && self.steps < SEED_STEPS)
        {
            self.explore(input, self.steps_for_a_run());
        }
    }

    /// With a capped grid, a grid-stride loop repeats only for sizes beyond the cap, so this tries one.
    pub fn overflow_grids(&mut self) {
        let Some(base) = self.last_finished().filter(|_| !self.goals().is_empty()) else { return };
        let space = &self.spaces[base.facts];
        for extent in &space.facts.grid {
            for var in extent.vars().into_iter().map(|var| var.index()).filter(|&var| space.roles[var] == Role::Size) {
                let with = |size: u64| {
                    let mut values = base.values.clone();
                    values[var] = size;
                    values
                };
                let blocks = |size: u64| extent.eval(&with(size));
                let mut sizes = (1..30).map(|power| 1 << power);
                let capped = sizes.find(|&size| blocks(size) > blocks(1) && blocks(size) == blocks(1 << 30));
                if let Some(input) = capped.and_then(|size| space.input(with(2 * size), Some(&base))) {
                    self.explore(input, RUN_STEPS);
                }
            }
        }
    }

    /// Tries index-like contents at sizes that ran to the end: the seeds that had them may all have been rejected.
    pub fn vary_contents(&mut self) {
        let follows_data = |&inst: &InstId| self.influence.of_address(self.kernel.inst(inst)).data;
        let Some(base) = self.last_finished().filter(|_| self.influence.targets.iter().any(follows_data)) else {
            return;
        };
        let steps = self.runs[self.tried[&base]].outcome.steps;
        for fill in [Fill::Random, Fill::Offsets, Fill::Lengths] {
            if !self.runs.iter().any(|run| run.is_finished() && run.input.launch.fill == fill) {
                let mut input = base.clone();
                (input.launch.fill, input.launch.fills) = (fill, Default::default());
                self.explore(input, (2 * steps).clamp(SHORT_RUN_STEPS, RUN_STEPS));
            }
        }
    }

    fn last_finished(&self) -> Option<Input> {
        let mut interesting = self.interesting.iter().map(|&number| &self.runs[number]);
        interesting.rfind(|run| run.is_finished()).map(|run| run.input.clone())
    }

    fn is_long(&mut self, input: &Input) -> bool {
        let number = self.explore(input.clone(), SHORT_RUN_STEPS);
        self.runs[number].outcome.ending == Ending::OutOfSteps
    }

    fn input_with_equal_sizes(
        &mut self,
        space: &InputSpace,
        shape: [u32; 3],
        blocks: u64,
        size: u64,
        pick: usize,
    ) -> Option<Input> {
        let mut input = space.satisfy_guards(space.equal_sizes(shape, blocks, size, pick), None, &mut self.rng)?;
        input.launch.seed = self.options.seed;
        Some(input)
    }

    /// The shape under which the kernel stays within its arrays, reads only what it wrote, and runs the most of its
    /// code.
    fn choose_shape(&mut self, space: &InputSpace) -> [u32; 3] {
        let free = [0, 1, 2].map(|axis| space.roles.contains(&Role::BlockExtent(axis)));
        if free == [false; 3] {
            return [1; 3];
        }
        let mut tried: Vec<([usize; 5], [u32; 3])> = Vec::new();
        for shape in shape::candidates(self.kernel, self.influence, free) {
            let size = 4 * u64::from(shape[0].max(shape[1]).max(16));
            let inputs: Vec<Input> = [size, 32]
                .into_iter()
                .filter_map(|size| self.input_with_equal_sizes(space, shape, 2, size, 0))
                .collect();
            for input in inputs {
                let run = self.simulate(input, RUN_STEPS / 4);
                let penalties = self.penalties(&run);
                tried.push((penalties, run.input.launch.block.0));
                if penalties[..3] == [0; 3] && run.outcome.ending == Ending::Finished {
                    break;
                }
            }
            if tried.iter().any(|(penalties, _)| *penalties == [0; 5]) {
                break;
            }
        }
        let best = |keeps: &dyn Fn(&[usize; 5]) -> bool| {
            tried.iter().filter(|(penalties, _)| keeps(penalties)).min_by_key(|(penalties, _)| *penalties).copied()
        };
        // A block that is flat along an axis which the kernel reads may have no race only because it skips the code.
        let shape = best(&|_| true).map_or([1; 3], |(least, shape)| {
            let is_flat = (0..3).any(|axis| free[axis] && shape[axis] == 1);
            let fuller = best(&|penalties| is_flat && penalties[..3] == least[..3] && penalties[4] < least[4]);
            fuller.map_or(shape, |(_, fuller)| fuller)
        });
        let guess = Assumption::GuessedBlock(Dim3(shape));
        self.assumptions.extend((!self.assumptions.contains(&guess)).then_some(guess));
        shape
    }

    /// Signs of a wrong shape, the most severe first.
    fn penalties(&self, run: &Run) -> [usize; 5] {
        let outcome = &run.outcome;
        let overwrites = outcome
            .races
            .iter()
            .filter(|race| race.first.inst == race.second.inst && race.first.kind == AccessKind::Write);
        // A single warp would hide a missing barrier, and fewer threads any race at all.
        let is_tiny = run.input.launch.block.volume() < 32;
        let crowded = outcome.races.iter().filter(|race| matches!(race.cause, Cause::SharedBarrierId(_))).count();
        let conflicts =
            overwrites.filter(|race| race.distance != Distance::Warp).count() + outcome.divergences.len() + crowded;
        let unreached = self.influence.targets.iter().filter(|&&target| run.visits(target) == 0).count();
        let has_overrun = !run.overruns().is_empty();
        [
            (run.is_refused() || outcome.deadlock.is_some()).into(),
            has_overrun.into(),
            outcome.uninitialised.len() + usize::from(is_tiny),
            conflicts,
            unreached,
        ]
    }

    /// When every run was too long: one longer run, and then smaller values for the arguments that the host code fixes.
    pub fn shorten_long_runs(&mut self) {
        let is_long = |run: &&Run| run.outcome.ending == Ending::OutOfSteps;
        let Some(input) = self.runs.iter().find(is_long).map(|run| run.input.clone()) else { return };
        if self.runs.iter().any(Run::is_finished) {
            return;
        }
        let space = &self.spaces[input.facts];
        for size in [2, 1] {
            let mut values = input.values.clone();
            space.with_role(|role| role == Role::Size).into_iter().for_each(|var| values[var] = size);
            let Some(small) = space.satisfy_guards(values, Some(&input), &mut self.rng) else { continue };
            let number = self.explore(small, RUN_STEPS);
            if self.runs[number].is_finished() {
                return;
            }
        }
        // One block gets the whole budget, where the grid is free.
        let mut values = input.values.clone();
        space.with_role(|role| matches!(role, Role::GridExtent(_))).into_iter().for_each(|var| values[var] = 1);
        let number = self.explore(space.input(values, Some(&input)).unwrap_or(input.clone()), Settings::SEARCH_STEPS);
        if self.runs[number].is_finished() {
            return;
        }
        for most in [1 << 16, 4096, 512, 64, LEAST_SCALE] {
            let mut scaled = input.clone();
            for index in self.scalable(&input, most) {
                scaled.launch.args[index] = most as u64;
            }
            // Even one iteration over a big tile can outlast a short run.
            let steps = if most == LEAST_SCALE && scaled != input { Settings::SEARCH_STEPS } else { RUN_STEPS };
            let number = self.explore(scaled, steps);
            if self.runs[number].is_finished() {
                return self.assumptions.push(Assumption::ScaledArguments(most));
            }
        }
        if self.runs.iter().any(|run| run.is_scaled && run.is_refused()) && self.scale_one_by_one(&input) {
            return;
        }
        // A block that works through a list in memory stops at its end mark.
        if self.program.has_pipeline && self.influence.control.data {
            let launch = Launch { fill: Fill::Value(-1), ..input.launch.clone() };
            self.explore(Input { launch, ..input }, RUN_STEPS);
        }
    }

    /// The arguments above `most` that decide branches, but no address in shared memory.
    fn scalable(&self, input: &Input, most: i64) -> Vec<usize> {
        let is_scalable = |&index: &usize| {
            let ty = self.kernel.params[index].ty;
            matches!(ty, Ty::Int(_))
                && self.influence.control.has(index)
                && !self.influence.tiling.has(index)
                && ty.signed(input.launch.args[index]) > most
        };
        (0..input.launch.args.len().min(self.kernel.params.len())).filter(is_scalable).collect()
    }

    /// For a kernel that asserts that some sizes are multiples of a tile: each is lowered as far as it accepts.
    fn scale_one_by_one(&mut self, input: &Input) -> bool {
        const SIZES: [u64; 4] = [512, 1024, 2048, 4096];
        let (mut scaled, mut most) = (input.clone(), SIZES[0]);
        for index in self.scalable(input, SIZES[0] as i64).into_iter().take(MOST_SCALED_APART) {
            for size in SIZES.into_iter().filter(|&size| size < input.launch.args[index]) {
                let mut tried = scaled.clone();
                tried.launch.args[index] = size;
                if !self.simulate(tried.clone(), SHORT_RUN_STEPS).is_refused() {
                    (scaled, most) = (tried, most.max(size));
                    break;
                }
            }
        }
        let number = self.explore(scaled, Settings::SEARCH_STEPS / 4);
        let has_finished = self.runs[number].is_finished();
        self.assumptions.extend(has_finished.then_some(Assumption::ScaledArguments(most as i64)));
        has_finished
    }
}
