//! Tries plans in the simulator, and keeps for each race the first that ends it.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use cufix_detect::{Cause, Distance, Input, Outcome, Settings, simulate};
use cufix_ir::{Kernel, SiteId};

use super::faults::{Fault, Need, Run};
use super::switches::{Choice, switched};
use crate::repair::actions::Errors;
use crate::repair::affected::AffectedKernel;
use crate::repair::simulation::Observations;

/// How many more plans are tried after one that ends its race but uncovers another.
const PATIENCE: usize = 6;
/// No further plan is tried after this many steps of the simulator.
const MAX_STEPS: u64 = 20_000_000_000;

/// An affected kernel's index, and an input for it.
pub type Witness = (usize, Input);
/// The index of a witness, and a fault that it shows.
pub type Target = (usize, Fault);

/// Runs choices of switches on the witnesses, each once.
pub struct Trials<'a> {
    kernels: &'a [AffectedKernel<'a>],
    witnesses: &'a [Witness],
    strict: bool,
    /// For each affected kernel: at first its original, and then its code with switches.
    code: Vec<Kernel>,
    runs: RefCell<BTreeMap<(usize, Choice), Rc<Run>>>,
    steps: Cell<u64>,
}

impl<'a> Trials<'a> {
    pub fn new(kernels: &'a [AffectedKernel<'a>], witnesses: &'a [Witness], strict: bool) -> Trials<'a> {
        let code = kernels.iter().map(|affected| affected.analysis.kernel.clone()).collect();
        Trials { kernels, witnesses, strict, code, runs: RefCell::default(), steps: Cell::new(0) }
    }

    pub fn use_code(&mut self, code: Vec<Kernel>) {
        self.code = code;
        self.runs.get_mut().clear();
    }

    fn simulate(&self, witness: usize, choice: &Choice) -> (Outcome, Rc<Run>) {
        let (id, input) = &self.witnesses[witness];
        let kernel = switched(&self.code[*id], choice);
        let outcome = simulate(&kernel, &input.launch, &Settings::for_input(input, self.strict));
        self.steps.set(self.steps.get() + outcome.steps);
        let run = Rc::new(Run::new(&self.kernels[*id], &kernel, &outcome));
        tracing::trace!(?choice, faults = run.faults.len(), ending = ?run.ending, outcome.steps, "simulated");
        self.runs.borrow_mut().insert((witness, choice.clone()), run.clone());
        (outcome, run)
    }

    fn run(&self, witness: usize, choice: &Choice) -> Rc<Run> {
        let known = self.runs.borrow().get(&(witness, choice.clone())).cloned();
        known.unwrap_or_else(|| self.simulate(witness, choice).1)
    }

    fn runs(&self, choice: &Choice) -> impl Iterator<Item = (usize, Rc<Run>)> {
        (0..self.witnesses.len()).map(move |witness| (witness, self.run(witness, choice)))
    }

    /// How the threads of one kernel pass the switches.
    pub fn observe(&self, kernel: usize, choice: &Choice) -> Observations {
        let mut observed = Observations::default();
        for witness in (0..self.witnesses.len()).filter(|&witness| self.witnesses[witness].0 == kernel) {
            self.simulate(witness, choice).0.passes.iter().for_each(|(&inst, passes)| observed.count(inst, passes));
        }
        observed
    }

    /// The errors of the original that show with these switches on.
    pub fn findings(&self, switches: &[SiteId]) -> Errors {
        let mut errors = Errors::new();
        for (witness, run) in self.runs(&switches.iter().copied().collect()) {
            let findings = run.faults.values().flat_map(|detail| &detail.findings);
            errors.extend(findings.map(|&finding| (self.witnesses[witness].0, finding)));
        }
        errors
    }

    /// The races that no plan has been tried for. A fault that brings others with it comes first: a barrier that is
    /// not set up, and then a race across blocks, whose repair also serves within them. Two writes often race
    /// only because a read between them does.
    pub fn races(&self, choice: &Choice, settled: &BTreeSet<Target>) -> Vec<(Target, Need)> {
        let mut races: Vec<(Target, Need)> = Vec::new();
        for (witness, run) in self.runs(choice) {
            let needs = run.faults.iter().filter_map(|(fault, it)| Some(((witness, fault.clone()), it.need.clone()?)));
            races.extend(needs.filter(|(target, _)| !settled.contains(target)));
        }
        // Races between the same few lines have much the same plans, so one of each kind goes ahead of its like.
        let mut seen = BTreeMap::new();
        let mut ranked: Vec<_> = (races.into_iter())
            .map(|(target, need)| {
                let lines = need.sides.each_ref().map(|side| side.stack.first().map(|place| place.line / 8));
                let repeats: &mut u32 = seen.entry((self.witnesses[target.0].0, lines)).or_default();
                *repeats += 1;
                (
                    (
                        *repeats,
                        !need.is_init,
                        need.cause == Cause::BlockExited,
                        need.distance != Distance::Grid,
                        need.sides.iter().all(|side| side.writes),
                    ),
                    target,
                    need,
                )
            })
            .collect();
        ranked.sort_by_key(|(rank, ..)| *rank);
        ranked.into_iter().map(|(_, target, need)| (target, need)).collect()
    }

    /// Adds to `choice` the first option that ends the race and brings no other. Failing that, one that ends it and
    /// uncovers the fewest.
    pub fn choose(
        &self,
        (witness, race): &Target,
        options: impl Iterator<Item = Choice>,
        choice: &mut BTreeMap<SiteId, Errors>,
    ) {
        let before: Choice = choice.keys().copied().collect();
        if !self.run(*witness, &before).faults.contains_key(race) {
            return;
        }
        let uncovered = |option: &Choice| -> Option<usize> {
            let after = option | &before;
            let own = self.run(*witness, &after);
            (!own.faults.contains_key(race) && own.is_as_live_as(&self.run(*witness, &before))).then_some(())?;
            let is_same_kernel = |other: usize| self.witnesses[other].0 == self.witnesses[*witness].0;
            let each = self.runs(&after).map(|(other, run)| {
                let old = self.run(other, &before);
                let is_untouched = run.ending == old.ending && run.faults.keys().eq(old.faults.keys());
                let is_fine = match is_same_kernel(other) {
                    true => !run.faults.contains_key(race) && run.is_as_live_as(&old),
                    false => is_untouched || run.is_as_live_as(&old),
                };
                is_fine.then(|| run.faults.keys().filter(|fault| !old.faults.contains_key(fault)).count())
            });
            each.sum()
        };
        let (mut best, mut patience) = (None::<(usize, Choice)>, usize::MAX);
        for option in options {
            if patience == 0 || self.steps.get() > MAX_STEPS {
                break;
            }
            patience -= 1;
            if let Some(count) = uncovered(&option).filter(|count| best.as_ref().is_none_or(|(least, _)| count < least))
            {
                (best, patience) = (Some((count, option)), if count == 0 { 0 } else { patience.min(PATIENCE) });
            }
        }
        let Some((_, option)) = best else { return };
        let after = &option | &before;
        let mut serves = Errors::new();
        for (other, old) in self.runs(&before) {
            let new = self.run(other, &after);
            let gone = old.faults.iter().filter(|(fault, _)| !new.faults.contains_key(fault));
            serves.extend(gone.flat_map(|(_, it)| &it.findings).map(|&finding| (self.witnesses[other].0, finding)));
        }
        option.into_iter().for_each(|id| choice.entry(id).or_default().extend(&serves));
    }

    /// Takes back each insertion that a later one has made needless. Once the choice `is_final`, also each that
    /// mends only a part of an error which stays.
    pub fn drop_needless(&self, choice: &mut BTreeMap<SiteId, Errors>, is_final: bool) {
        for id in Vec::from_iter(choice.keys().copied().filter(|_| choice.len() > 1)) {
            let with: Choice = choice.keys().copied().collect();
            let (without, left) = (&with - &Choice::from([id]), self.findings(&Vec::from_iter(with.iter().copied())));
            let is_needless = self.runs(&without).all(|(witness, run)| {
                let (full, kernel) = (self.run(witness, &with), self.witnesses[witness].0);
                let stays_anyway = |findings: &BTreeSet<usize>| {
                    is_final && !findings.is_empty() && findings.iter().all(|&it| left.contains(&(kernel, it)))
                };
                run.ending == full.ending
                    && run
                        .faults
                        .iter()
                        .all(|(fault, it)| full.faults.contains_key(fault) || stays_anyway(&it.findings))
            });
            if is_needless && let Some(serves) = choice.remove(&id) {
                // One of the others in its kernel now does its work.
                let is_near =
                    |others: &&mut Errors| others.iter().any(|other| serves.iter().any(|own| own.0 == other.0));
                choice.values_mut().filter(is_near).for_each(|others| others.extend(&serves));
            }
        }
    }
}
