//! Partial-order reduction over the atomics whose order matters.
//!
//! A schedule is run to its end. Where two of its atomics conflict, the threads that ran between them become
//! alternatives to the earlier one. A thread sleeps while only atomics that commute with its own have run since its
//! alternative was explored, so no two finished schedules differ just in the order of such atomics.

use std::collections::{BTreeMap, BTreeSet};

use super::arrays::Arrays;
use super::atomics::{self, Footprint};
use super::machine::{Machine, Setting};
use crate::contract::paths::{Duties, Step};
use crate::contract::solver::Logic;

const MOST_RUNS: u64 = 2000;

/// A block, and a thread in it.
type Who = (u64, usize);

/// One choice of the schedule that ran last.
struct Choice {
    taken: Who,
    /// The threads that were waiting, and not asleep.
    open: BTreeSet<Who>,
    wanted: BTreeSet<Who>,
    explored: BTreeSet<Who>,
}

#[derive(Default)]
pub struct Schedules {
    choices: Vec<Choice>,
    runs: u64,
    pub finished: u64,
}

impl Schedules {
    /// What the next schedule leaves; `None` when all have been explored.
    pub fn next(&mut self, logic: &mut Logic, setting: &Setting) -> Result<Option<(Arrays, Duties)>, String> {
        while self.runs == 0 || self.turn() {
            self.runs += 1;
            if self.runs > MOST_RUNS {
                return Err(format!("its atomics have more orders than the {} that were explored", self.finished));
            } else if let Some(result) = self.run(logic, setting)? {
                self.finished += 1;
                return Ok(Some(result));
            }
        }
        Ok(None)
    }

    pub fn is_done(&mut self) -> bool {
        !self.turn()
    }

    /// Changes the last choice that has an alternative.
    fn turn(&mut self) -> bool {
        while let Some(choice) = self.choices.last_mut() {
            choice.explored.insert(choice.taken);
            if let Some(&other) = choice.wanted.difference(&choice.explored).next() {
                choice.taken = other;
                return true;
            }
            self.choices.pop();
        }
        false
    }

    /// `None` if the schedule could only repeat one that was explored.
    fn run(&mut self, logic: &mut Logic, setting: &Setting) -> Result<Option<(Arrays, Duties)>, String> {
        let mut machine = Machine::launch(logic, setting)?;
        let (mut asleep, mut steps) = (BTreeSet::<Who>::new(), Vec::new());
        while !machine.blocks.is_empty() {
            let waiting = machine.waiting(logic)?;
            if steps.len() == self.choices.len() {
                let open: BTreeSet<Who> = waiting.keys().copied().filter(|who| !asleep.contains(who)).collect();
                let Some(&taken) = open.first() else { break };
                self.choices.push(Choice { taken, open, wanted: BTreeSet::new(), explored: BTreeSet::new() });
            }
            let choice = &self.choices[steps.len()];
            let step = *waiting.get(&choice.taken).ok_or("a schedule did not repeat")?;
            asleep.extend(&choice.explored);
            asleep.retain(|who| waiting.get(who).is_some_and(|own| !own.conflicts(logic, &step)));
            machine.take(logic, step)?;
            steps.push(step);
        }
        logic.spend((steps.len() * steps.len()) as u64)?;
        for (at, choice) in self.choices.iter_mut().enumerate().take(steps.len()) {
            let (own, later) = (&steps[at], &steps[at + 1..]);
            let last = later.iter().rposition(|other| !own.at.is_ordered_with(other.at) && own.conflicts(logic, other));
            let between = later[..last.map_or(0, |last| last + 1)].iter().map(|it| (it.at.block, it.at.thread));
            choice.wanted.extend(between.filter(|who| choice.open.contains(who)));
        }
        machine.blocks.is_empty().then(|| machine.finish(logic)).transpose()
    }
}

impl Machine<'_> {
    fn waiting(&mut self, logic: &mut Logic) -> Result<BTreeMap<Who, Footprint>, String> {
        let (setting, mut waiting) = (self.setting, BTreeMap::new());
        for thread in self.blocks.values().flatten() {
            let (inst, Some((at, path))) = (self.awaited(thread), &thread.current) else { continue };
            if inst.op.strength() != cufix_ir::Strength::Plain {
                self.memory.moment = thread.moment;
                let (code, position) = (setting.code, &setting.position(thread.moment));
                let mut step = Step { logic, code, position, memory: &mut self.memory, duties: &mut Duties::default() };
                let footprint = setting.atomics.footprint(&mut step, (*at, inst), path)?;
                waiting.insert((thread.moment.block, thread.moment.thread), footprint);
            }
        }
        logic.spend(waiting.len() as u64)?;
        Ok(waiting)
    }

    fn take(&mut self, logic: &mut Logic, step: Footprint) -> Result<(), String> {
        let mut threads = self.blocks.remove(&step.at.block).unwrap_or_default();
        for thread in threads.iter_mut().filter(|thread| thread.moment.thread == step.at.thread) {
            let (inst, Some((_, path))) = (self.awaited(thread), &thread.current) else { continue };
            self.memory.moment = thread.moment;
            let old = atomics::run(logic, &mut self.memory, inst, path, step)?;
            thread.resume(inst, old);
        }
        self.advance(logic, threads)
    }
}
