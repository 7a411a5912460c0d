//! Partial-order reduction over the atomics whose order matters.
//!
//! A schedule is run to its end. Where two of its atomics conflict, the threads that ran between them become
//! alternatives to the earlier one. A thread sleeps while only atomics that commute with its own have run since its
//! alternative was explored, so no two finished schedules differ just in the order of such atomics.

use std::collections::{BTreeMap, BTreeSet};

use cufix_ir::Strength;

use super::arrays::Arrays;
use super::atomics::{self, AtomicAccess};
use super::machine::{Machine, Setup};
use crate::exec::Context;
use crate::verify::budget::spend;
use crate::verify::claim::Obligations;
use crate::verify::reason::Reason;
use crate::verify::step::Step;

const MOST_RUNS: u64 = 2000;

/// A block, and a thread in it.
type ThreadId = (u64, usize);

/// One choice of the schedule that ran last.
struct Choice {
    taken: ThreadId,
    /// The threads that were waiting, and not asleep.
    enabled: BTreeSet<ThreadId>,
    alternatives: BTreeSet<ThreadId>,
    explored: BTreeSet<ThreadId>,
}

#[derive(Default)]
pub struct Schedules {
    choices: Vec<Choice>,
    runs: u64,
    pub finished: u64,
}

impl Schedules {
    /// What the next schedule leaves; `None` when all have been explored.
    pub fn next(&mut self, cx: &mut Context, setup: &Setup) -> Result<Option<(Arrays, Obligations)>, Reason> {
        while self.runs == 0 || self.backtrack() {
            self.runs += 1;
            if self.runs > MOST_RUNS {
                return Err(Reason::TooManySchedules(self.finished));
            } else if let Some(result) = self.run(cx, setup)? {
                self.finished += 1;
                return Ok(Some(result));
            }
        }
        Ok(None)
    }

    pub fn is_done(&mut self) -> bool {
        !self.backtrack()
    }

    /// Changes the last choice that has an alternative.
    fn backtrack(&mut self) -> bool {
        while let Some(choice) = self.choices.last_mut() {
            choice.explored.insert(choice.taken);
            if let Some(&other) = choice.alternatives.difference(&choice.explored).next() {
                choice.taken = other;
                return true;
            }
            self.choices.pop();
        }
        false
    }

    /// `None` if the schedule could only repeat one that was explored.
    fn run(&mut self, cx: &mut Context, setup: &Setup) -> Result<Option<(Arrays, Obligations)>, Reason> {
        let mut machine = Machine::launch(cx, setup)?;
        let (mut asleep, mut steps) = (BTreeSet::<ThreadId>::new(), Vec::new());
        while !machine.blocks.is_empty() {
            let waiting = machine.waiting(cx)?;
            if steps.len() == self.choices.len() {
                let enabled: BTreeSet<ThreadId> = waiting.keys().copied().filter(|id| !asleep.contains(id)).collect();
                let Some(&taken) = enabled.first() else { break };
                self.choices.push(Choice { taken, enabled, alternatives: BTreeSet::new(), explored: BTreeSet::new() });
            }
            let choice = &self.choices[steps.len()];
            let step = *waiting.get(&choice.taken).ok_or(Reason::ScheduleChanged)?;
            asleep.extend(&choice.explored);
            asleep.retain(|id| waiting.get(id).is_some_and(|own| !own.is_dependent(cx, &step)));
            machine.take(cx, step)?;
            steps.push(step);
        }
        spend(cx, (steps.len() * steps.len()) as u64)?;
        for (at, choice) in self.choices.iter_mut().enumerate().take(steps.len()) {
            let (own, later) = (&steps[at], &steps[at + 1..]);
            let last =
                later.iter().rposition(|other| !own.epoch.is_ordered_with(other.epoch) && own.is_dependent(cx, other));
            let between = later[..last.map_or(0, |last| last + 1)].iter().map(|it| (it.epoch.block, it.epoch.thread));
            choice.alternatives.extend(between.filter(|id| choice.enabled.contains(id)));
        }
        machine.blocks.is_empty().then(|| machine.finish(cx)).transpose()
    }
}

impl Machine<'_> {
    /// The atomic that each thread is about to run.
    fn waiting(&mut self, cx: &mut Context) -> Result<BTreeMap<ThreadId, AtomicAccess>, Reason> {
        let (setup, mut waiting) = (self.setup, BTreeMap::new());
        for state in self.blocks.values().flatten() {
            let (inst, Some((at, guard))) = (state.awaited(), state.current) else { continue };
            if inst.op.strength() != Strength::Plain {
                self.memory.epoch = state.epoch;
                let (code, environment, obligations) =
                    (setup.code, setup.environment(state.epoch), &mut Obligations::default());
                let mut step = Step { cx, code, environment, memory: &mut self.memory, obligations, guard };
                waiting.insert(
                    (state.epoch.block, state.epoch.thread),
                    setup.atomics.access(&mut step, &state.thread, at)?,
                );
            }
        }
        spend(cx, waiting.len() as u64)?;
        Ok(waiting)
    }

    fn take(&mut self, cx: &mut Context, access: AtomicAccess) -> Result<(), Reason> {
        let mut states = self.blocks.remove(&access.epoch.block).unwrap_or_default();
        for state in states.iter_mut().filter(|state| state.epoch.thread == access.epoch.thread) {
            self.memory.epoch = state.epoch;
            let old = atomics::run(cx, &mut self.memory, &state.thread, state.awaited(), access)?;
            state.resume(old);
        }
        self.advance(cx, states)
    }
}
