//! The first inputs of a search.

use cufix_ir::{Dim3, Fill, InstId, Strength, Ty};

use super::space::{Role, Space};
use super::trial::Trial;
use super::{GLANCE_STEPS, RUN_STEPS, Search, shape};
use crate::{AccessKind, Distance, Ending, Input, Settings};

/// Steps for the seeds of one kernel, after which only the first of each launch is run.
const SEED_STEPS: u64 = 160_000_000;
const LEAST_SCALE: i64 = 8;

impl Search<'_> {
    pub(super) fn seed(&mut self, space: &Space) {
        let shape = self.choose_shape(space);
        let Some(first) = self.even_input(space, shape, 2, 64, 0) else { return };
        let threads = first.launch.block.volume();
        let width = u64::from(first.launch.block.0[0]).max(first.launch.block.0[1].into()).max(16);
        // Whole blocks with loops that go round, a last block that is partial, then small and large sizes.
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
            let Some(mut input) = self.even_input(space, shape, blocks, size, pick) else { continue };
            let is_repeat = !has_sizes && input.values == first.values && !self.influence.control.data;
            let is_thorough = space.index == 0 && !is_repeat || self.steps < SEED_STEPS / 4;
            if pick > 0 && self.steps > SEED_STEPS || pick > 1 && !is_thorough || pick > 2 && is_repeat {
                continue;
            }
            (input.launch.fill, input.launch.reversed) =
                (fill, pick % 2 == 1 && self.kernel.any_op(|op| op.strength() != Strength::Plain));
            let most = if self.steps > SEED_STEPS && self.finished { RUN_STEPS / 4 } else { RUN_STEPS };
            // Each way of launching gets one whole run, as its block may differ from the others'.
            let most = if pick == 0 { most } else { most.min(self.steps_for_a_run()) };
            // A size may count whole tiles, and then a few of them show as much as a run that cannot end.
            if pick == 0 && has_sizes && self.is_long(&input) {
                self.even_input(space, shape, 2, 3, 0).map(|small| self.explore(small, GLANCE_STEPS));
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

    /// A grid that is capped sends its blocks round a loop only for sizes beyond the cap.
    pub(super) fn overflow_grids(&mut self) {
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

    /// The seeds with telling contents may all have had sizes that the kernel was not written for.
    pub(super) fn vary_contents(&mut self) {
        let follows_data = |&inst: &InstId| self.influence.of_address(self.kernel.inst(inst)).data;
        let Some(base) = self.last_finished().filter(|_| self.influence.targets.iter().any(follows_data)) else {
            return;
        };
        let steps = self.trials[self.tried[&base]].outcome.steps;
        for fill in [Fill::Random, Fill::Offsets, Fill::Lengths] {
            if !self.trials.iter().any(|trial| trial.is_finished() && trial.input.launch.fill == fill) {
                let mut input = base.clone();
                (input.launch.fill, input.launch.fills) = (fill, Default::default());
                self.explore(input, (2 * steps).clamp(GLANCE_STEPS, RUN_STEPS));
            }
        }
    }

    fn last_finished(&self) -> Option<Input> {
        let mut pioneers = self.pioneers.iter().map(|&number| &self.trials[number]);
        pioneers.rfind(|trial| trial.is_finished()).map(|trial| trial.input.clone())
    }

    fn is_long(&mut self, input: &Input) -> bool {
        let number = self.explore(input.clone(), GLANCE_STEPS);
        self.trials[number].outcome.ending == Ending::OutOfSteps
    }

    fn even_input(&mut self, space: &Space, shape: [u32; 3], blocks: u64, size: u64, pick: usize) -> Option<Input> {
        let mut input = space.admit(space.even(shape, blocks, size, pick), None, &mut self.rng)?;
        input.launch.seed = self.options.seed;
        Some(input)
    }

    /// The shape under which the kernel stays within its arrays, reads only what it wrote, and runs the most of its code.
    fn choose_shape(&mut self, space: &Space) -> [u32; 3] {
        let free = [0, 1, 2].map(|axis| space.roles.contains(&Role::BlockExtent(axis)));
        if free == [false; 3] {
            return [1; 3];
        }
        let mut tried: Vec<([usize; 5], [u32; 3])> = Vec::new();
        for shape in shape::candidates(self.kernel, self.influence, free) {
            let size = 4 * u64::from(shape[0].max(shape[1]).max(16));
            let inputs: Vec<Input> =
                [size, 32].into_iter().filter_map(|size| self.even_input(space, shape, 2, size, 0)).collect();
            for input in inputs {
                let trial = self.simulate(input, RUN_STEPS / 4);
                let flaws = self.flaws(&trial);
                tried.push((flaws, trial.input.launch.block.0));
                if flaws[..3] == [0; 3] && trial.outcome.ending == Ending::Finished {
                    break;
                }
            }
            if tried.iter().any(|(flaws, _)| *flaws == [0; 5]) {
                break;
            }
        }
        let best = |keeps: &dyn Fn(&[usize; 5]) -> bool| {
            tried.iter().filter(|(flaws, _)| keeps(flaws)).min_by_key(|(flaws, _)| *flaws).copied()
        };
        // A block that is flat along an axis which the kernel reads may have no clash only because it skips the code.
        let shape = best(&|_| true).map_or([1; 3], |(least, shape)| {
            let is_flat = (0..3).any(|axis| free[axis] && shape[axis] == 1);
            let fuller = best(&|flaws| is_flat && flaws[..3] == least[..3] && flaws[4] < least[4]);
            fuller.map_or(shape, |(_, fuller)| fuller)
        });
        let guess = format!("blockDim = {} (a guess from the kernel's code)", Dim3(shape));
        self.guesses.extend((!self.guesses.contains(&guess)).then_some(guess));
        shape
    }

    /// Signs of a wrong shape, the gravest first.
    fn flaws(&self, trial: &Trial) -> [usize; 5] {
        let outcome = &trial.outcome;
        let overwrites = outcome
            .races
            .iter()
            .filter(|race| race.first.inst == race.second.inst && race.first.kind == AccessKind::Write);
        // A single warp would hide a missing barrier, and fewer threads any race at all.
        let is_tiny = trial.input.launch.block.volume() < 32;
        let clashes = overwrites.filter(|race| race.reach != Distance::Warp).count() + outcome.divergences.len();
        let unreached = self.influence.targets.iter().filter(|&&target| trial.visits(target) == 0).count();
        let has_overrun = !trial.overruns().is_empty();
        [
            trial.is_refused().into(),
            has_overrun.into(),
            outcome.uninitialised.len() + usize::from(is_tiny),
            clashes,
            unreached,
        ]
    }

    /// When every run was too long: one longer run, and then smaller values for the arguments that the host code fixes.
    pub(super) fn persevere(&mut self) {
        let is_long = |trial: &&Trial| trial.outcome.ending == Ending::OutOfSteps;
        let Some(input) = self.trials.iter().find(is_long).map(|trial| trial.input.clone()) else { return };
        if self.trials.iter().any(Trial::is_finished) {
            return;
        }
        let space = &self.spaces[input.facts];
        for size in [2, 1] {
            let mut values = input.values.clone();
            space.with_role(|role| role == Role::Size).into_iter().for_each(|var| values[var] = size);
            let Some(small) = space.admit(values, Some(&input), &mut self.rng) else { continue };
            let number = self.explore(small, RUN_STEPS);
            if self.trials[number].is_finished() {
                return;
            }
        }
        // One block gets the whole budget, where the grid is free.
        let mut values = input.values.clone();
        space.with_role(|role| matches!(role, Role::GridExtent(_))).into_iter().for_each(|var| values[var] = 1);
        let number = self.explore(space.input(values, Some(&input)).unwrap_or(input.clone()), Settings::SEARCH_STEPS);
        if self.trials[number].is_finished() {
            return;
        }
        for most in [1 << 16, 4096, 512, 64, LEAST_SCALE] {
            let mut scaled = input.clone();
            for (index, (value, param)) in scaled.launch.args.iter_mut().zip(&self.kernel.params).enumerate() {
                if matches!(param.ty, Ty::Int(_))
                    && self.influence.control.has(index)
                    && !self.influence.tiling.has(index)
                    && param.ty.signed(*value) > most
                {
                    *value = most as u64;
                }
            }
            // Even one round of a big tile can outlast a short run.
            let steps = if most == LEAST_SCALE && scaled != input { Settings::SEARCH_STEPS } else { RUN_STEPS };
            let number = self.explore(scaled, steps);
            if self.trials[number].is_finished() {
                return self
                    .guesses
                    .push(format!("arguments above {most} were also tried at {most}, so that a run could end"));
            }
        }
    }
}
