//! The search for inputs.
//!
//! It starts from launches in which all sizes agree, and evolves them towards the accesses, barriers
//! and second rounds of loops that no run has reached. Budgets count steps, so a search repeats.
//! Blind spot: a branch that needs one exact value is left to the solver.

mod bounds;
mod influence;
mod judge;
mod seeds;
mod shape;
mod space;
mod trial;
mod wellformed;

use std::collections::BTreeSet;

use cufix_ir::flow::Flow;
use cufix_ir::{BlockId, Compare, InstId, Kernel, LaunchFacts, Loop, Op, Pure, Ty, cfg};
use fastrand::Rng;
use rustc_hash::FxHashMap;

use self::influence::{Influence, Sources};
pub use self::judge::findings_of;
use self::space::Space;
use self::trial::Trial;
use crate::machine::{Machine, Program};
use crate::{Ending, Exploration, Input, Rule, SearchOptions, Settings};

/// Steps for a first look at an input, and for all the mutations of one kernel.
const RUN_STEPS: u64 = 40_000_000;
/// Once every access has been reached, and every loop has gone round twice.
const GLANCE_STEPS: u64 = 4_000_000;
const EVOLUTION_STEPS: u64 = 160_000_000;
/// Mutations in a row that may bring nothing, while something is left to reach and once nothing is.
const PATIENCE: usize = 60;
const IDLE_PATIENCE: usize = 6;

struct Search<'a> {
    kernel: &'a Kernel,
    program: &'a Program<'a>,
    influence: &'a Influence,
    spaces: &'a [Space<'a>],
    options: &'a SearchOptions,
    rng: Rng,
    trials: Vec<Trial>,
    tried: FxHashMap<Input, usize>,
    /// The trials that reached something first.
    pioneers: Vec<usize>,
    /// For each block, how often a sound run went through it, up to twice.
    reached: Vec<u32>,
    finished: bool,
    steps: u64,
    guesses: Vec<String>,
}

/// `facts` holds each way in which the kernel is launched, and is never empty.
pub fn search(kernel: &Kernel, facts: &[LaunchFacts], options: &SearchOptions) -> Exploration {
    let (program, influence) = (Program::new(kernel), Influence::new(kernel));
    let spaces: Vec<Space> = facts
        .iter()
        .enumerate()
        .map(|(index, facts)| Space::new(kernel, facts, index, &influence, options.strict))
        .collect();
    let mut search = Search {
        kernel,
        program: &program,
        influence: &influence,
        spaces: &spaces,
        options,
        rng: Rng::with_seed(options.seed),
        trials: Vec::new(),
        tried: FxHashMap::default(),
        pioneers: Vec::new(),
        reached: vec![0; kernel.blocks.len()],
        finished: false,
        steps: 0,
        guesses: kernel
            .undefined_calls
            .iter()
            .map(|name| format!("`{name}`, which has no definition here, touches no shared or global memory"))
            .collect(),
    };
    for input in &options.inputs {
        search.explore(input.clone(), Settings::for_input(input, options.strict).max_steps);
    }
    if !options.only_given {
        let has_real = facts.iter().any(|facts| !facts.hypothetical);
        spaces.iter().filter(|space| !(has_real && space.facts.hypothetical)).for_each(|space| search.seed(space));
        search.persevere();
        search.overflow_grids();
        search.evolve();
        search.vary_contents();
    }
    search.conclude()
}

/// Searches the launches that a solver suggests, and nothing else.
///
/// A solver picks any value that it is allowed, so what the facts leave open is first put back to what
/// `known` guessed. A launch that overruns one of the kernel's arrays is then dropped, unless `strict`.
pub fn try_suggestions(
    kernel: &Kernel,
    facts: &[LaunchFacts],
    suggested: &[Input],
    known: &[Input],
    options: &SearchOptions,
) -> Exploration {
    let (program, influence) = (Program::new(kernel), Influence::new(kernel));
    let conformed = suggested.iter().filter_map(|input| {
        let space = Space::new(kernel, &facts[input.facts], input.facts, &influence, options.strict);
        let input = space.conform(input, known.iter().find(|known| known.facts == input.facts))?;
        let settings = Settings { max_steps: RUN_STEPS, ..Settings::for_input(&input, options.strict) };
        let trial = Trial {
            outcome: Machine::new(&program, &input.launch, &settings, false).run(),
            input,
            is_scaled: false,
            max_steps: RUN_STEPS,
        };
        (options.strict || trial.overruns().is_empty() && trial.is_finished()).then_some(trial.input)
    });
    let given = |inputs| search(kernel, facts, &SearchOptions { inputs, only_given: true, ..options.clone() });
    let conformed: Vec<Input> = conformed.collect();
    let mut found = given(conformed.clone());
    // Whether a race is the input's fault also shows in the inputs that avoid it.
    if !options.strict && found.errors().any(|finding| finding.rule == Rule::DataRace) {
        let judged = given([conformed, known.to_vec()].concat()).findings;
        for finding in found.findings.iter_mut().filter(|finding| finding.rule == Rule::DataRace) {
            if judged.iter().any(|other| other.places == finding.places && other.rule == Rule::InputDependentRace) {
                finding.rule = Rule::InputDependentRace;
            }
        }
    }
    // One launch cannot show that every launch overruns a buffer.
    found.findings.retain(|finding| finding.rule != Rule::OutOfBounds);
    found
}

/// The accesses and barriers on lines where none was reached.
fn uncovered(kernel: &Kernel, targets: &[InstId], visits: impl Fn(InstId) -> u32) -> Vec<InstId> {
    let line = |target: &InstId| Some(kernel.location_of(*target)).map(|place| (&place.path, place.line));
    let reached: BTreeSet<_> = targets.iter().filter(|target| visits(**target) > 0).map(line).collect();
    targets.iter().copied().filter(|target| !reached.contains(&line(target))).collect()
}

impl Search<'_> {
    fn simulate(&mut self, input: Input, max_steps: u64) -> Trial {
        let settings = Settings { max_steps, ..Settings::for_input(&input, self.options.strict) };
        let outcome = Machine::new(self.program, &input.launch, &settings, false).run();
        self.steps += outcome.steps + 20_000;
        let is_scaled =
            self.spaces[input.facts].facts.launch(&input.values).is_none_or(|whole| whole.args != input.launch.args);
        Trial { input, outcome, is_scaled, max_steps }
    }

    /// Runs an input unless that has been done, and gives its trial's number.
    fn explore(&mut self, input: Input, max_steps: u64) -> usize {
        let is_settled = |trial: &Trial| trial.outcome.ending != Ending::OutOfSteps || max_steps <= trial.max_steps;
        if let Some(&known) = self.tried.get(&input).filter(|&&known| is_settled(&self.trials[known])) {
            return known;
        }
        let trial = self.simulate(input, max_steps);
        self.keep(trial)
    }

    fn keep(&mut self, trial: Trial) -> usize {
        let mut is_new = self.pioneers.is_empty() && !trial.is_refused();
        if !trial.is_refused() && trial.overruns().is_empty() {
            is_new |= trial.is_finished() && !std::mem::replace(&mut self.finished, true);
            for (most, &visits) in self.reached.iter_mut().zip(&trial.outcome.visits) {
                is_new |= visits.min(2) > *most;
                *most = visits.min(2).max(*most);
            }
        }
        self.pioneers.extend(is_new.then_some(self.trials.len()));
        self.tried.insert(trial.input.clone(), self.trials.len());
        self.trials.push(trial);
        self.trials.len() - 1
    }

    fn uncovered(&self) -> Vec<InstId> {
        uncovered(self.kernel, &self.influence.targets, |inst| self.most_visits(inst))
    }

    fn most_visits(&self, inst: InstId) -> u32 {
        self.trials.iter().filter(|trial| !trial.is_refused()).map(|trial| trial.visits(inst)).max().unwrap_or(0)
    }

    /// Whether every run was cut short by the budget alone, in loops that count towards a limit.
    fn is_only_long(&self) -> bool {
        let flow = Flow::new(self.kernel);
        let counts = |found: &Loop| {
            let blocks = &self.kernel.blocks[found.header.index()..=found.latch.index()];
            let leaving = blocks.iter().filter(|block| block.end.edges().iter().any(|edge| !found.contains(edge.to)));
            let tests = leaving.filter_map(|block| block.end.condition()).filter(|&test| {
                flow.definition(test).is_some_and(|(_, inst)| matches!(inst.op, Op::Pure(Pure::Cmp(how, Ty::Int(_))) if how != Compare::Eq && how != Compare::Ne))
            });
            let tested = flow.walk(tests, |id, inst| found.contains(id.block) && matches!(inst.op, Op::Pure(_)));
            let again = blocks.iter().flat_map(|block| block.end.edges()).filter(|edge| edge.to == found.latch);
            again.flat_map(|edge| &edge.moves).any(|(to, _)| tested.contains(to))
        };
        let is_busy = |found: &&Loop| self.reached[found.latch.index()] > 1 && !self.program.spins[found.latch.index()];
        let mut busy = self.kernel.loops.iter().filter(is_busy).peekable();
        busy.peek().is_some()
            && self.trials.iter().all(|trial| trial.outcome.ending == Ending::OutOfSteps)
            && busy.all(counts)
    }

    /// The blocks with an access or barrier that no run has reached, or has reached only once in a loop.
    fn goals(&self) -> Vec<BlockId> {
        let blocks: BTreeSet<BlockId> = self.influence.targets.iter().map(|target| target.block).collect();
        let wanted = |block: BlockId| 1 + u32::from(self.kernel.loops.iter().any(|found| found.contains(block)));
        let mut goals: Vec<BlockId> =
            blocks.iter().copied().filter(|&block| self.reached[block.index()] < wanted(block)).collect();
        let busy = self.kernel.loops.iter().filter(|found| blocks.range(found.header..=found.latch).next().is_some());
        goals.extend(busy.map(|found| found.latch).filter(|latch| self.reached[latch.index()] < 2));
        goals
    }

    fn steps_for_a_run(&self) -> u64 {
        if self.finished && self.goals().is_empty() { GLANCE_STEPS } else { RUN_STEPS }
    }

    /// What decides whether a run gets to `goal`, or gets there again.
    fn deciders(&self, goal: BlockId, dominators: &[BlockId]) -> (BlockId, Sources) {
        let (mut nearest, mut sources) = (goal, Sources::default());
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

    fn evolve(&mut self) {
        let (dominators, limit, mut fruitless) = (cfg::dominators(self.kernel), self.steps + EVOLUTION_STEPS, 0);
        let idle_limit = self.steps + 3 * GLANCE_STEPS;
        while self.steps < limit && !self.trials.is_empty() {
            let mut aims: Vec<(BlockId, Sources)> =
                self.goals().into_iter().map(|goal| self.deciders(goal, &dominators)).collect();
            aims.retain(|&(_, aim)| aim.data || self.spaces.iter().any(|space| !space.vars_of(aim).is_empty()));
            let is_content = aims.is_empty() && (self.finished || self.trials.iter().all(|trial| !trial.is_refused()));
            if fruitless
                >= if is_content { IDLE_PATIENCE * (1 + 4 * usize::from(self.options.strict)) } else { PATIENCE }
            {
                break;
            }
            if is_content && self.steps > idle_limit {
                break;
            }
            let aim = self.rng.choice(aims).filter(|_| self.finished);
            let near =
                |&&trial: &&usize| aim.is_none_or(|(block, _)| self.trials[trial].outcome.visits[block.index()] > 0);
            let parents: Vec<usize> = self.pioneers.iter().filter(near).copied().collect();
            let parent = self
                .rng
                .choice(parents)
                .filter(|_| self.rng.u8(..4) > 0)
                .unwrap_or_else(|| self.rng.usize(..self.trials.len()));
            let (parent, pioneers) = (&self.trials[parent].input, self.pioneers.len());
            let children =
                (0..8).filter_map(|_| self.spaces[parent.facts].mutate(parent, aim.map(|(_, aim)| aim), &mut self.rng));
            if let Some(child) = { children }.find(|child| !self.tried.contains_key(child)) {
                self.explore(child, self.steps_for_a_run());
            }
            fruitless = if self.pioneers.len() > pioneers { 0 } else { fruitless + 1 };
        }
    }
}
