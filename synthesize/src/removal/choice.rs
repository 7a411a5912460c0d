//! Chooses, among barriers that are each idle alone, a set that is idle as a whole and saves the most executions.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Mutex;

use cufix_ir::{ArgFact, Callers, InstId, LaunchFacts};
use cufix_prove::{Pointers, Verdict};
use rayon::prelude::*;

use super::barrier::{Barrier, Caller, Run};
use super::{builds, callers};
use crate::Examined;

/// How many barriers that lost to others get a try at going first.
const MOST_RESTARTS: usize = 4;

/// What a proof may rest on, from the most to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Premises {
    /// The launches as they are written, with pointers that do not overlap.
    Today,
    /// As `Today`, for any sizes.
    AnySize,
    /// As `AnySize`, and from any code that can launch the kernel.
    AnyCaller,
    /// As `AnyCaller`, with pointers that may overlap. Only this survives an edit of the host code.
    Lasting,
}

/// A kernel, and the barriers that go from it.
type Question = (usize, Vec<InstId>, Premises);

pub struct Chooser<'a> {
    run: &'a Run<'a>,
    answers: Mutex<HashMap<Question, Verdict>>,
}

/// The copies in one kernel of all these barriers, in rising order.
pub fn insts_in(kernel: usize, chosen: &[&Barrier], barrier: &Barrier) -> Vec<InstId> {
    let uses = chosen.iter().copied().chain([barrier]).flat_map(|it| &it.uses).filter(|it| it.kernel == kernel);
    uses.flat_map(|it| it.insts.iter().copied()).collect::<BTreeSet<_>>().into_iter().collect()
}

impl<'a> Chooser<'a> {
    pub fn new(run: &'a Run<'a>) -> Chooser<'a> {
        Chooser { run, answers: Mutex::default() }
    }

    /// Whether the barrier can go along with `chosen`; the first kernel where it cannot decides.
    pub fn verdict(&self, chosen: &[&Barrier], barrier: &Barrier, premises: Premises) -> Verdict {
        self.verdict_in(barrier.uses.iter().map(|it| it.kernel), chosen, barrier, premises)
    }

    fn verdict_in(
        &self,
        kernels: impl Iterator<Item = usize>,
        chosen: &[&Barrier],
        barrier: &Barrier,
        premises: Premises,
    ) -> Verdict {
        let mut verdicts = kernels.map(|kernel| self.ask((kernel, insts_in(kernel, chosen, barrier), premises)));
        verdicts.find(|verdict| !verdict.is_proved()).unwrap_or(Verdict::Proved(Vec::new()))
    }

    fn ask(&self, question: Question) -> Verdict {
        let answers = || self.answers.lock().expect("nothing panics while it holds the lock");
        let known = answers().get(&question).cloned();
        known.unwrap_or_else(|| {
            let (kernel, barriers, premises) = &question;
            let caller = &self.run.kernels[*kernel];
            let pointers = if *premises == Premises::Lasting { Pointers::MayOverlap } else { Pointers::Distinct };
            let facts = self.launches(caller, *premises);
            let verdict = self.run.memo.idle(&caller.examined.kernel, &facts, barriers, pointers);
            answers().insert(question, verdict.clone());
            verdict
        })
    }

    fn launches(&self, caller: &Caller, premises: Premises) -> Vec<LaunchFacts> {
        let Examined { kernel, facts, .. } = caller.examined;
        let (callers, keeps_shape) = match premises {
            Premises::Today => return facts.clone(),
            Premises::AnySize => (Callers::Seen, true),
            Premises::AnyCaller | Premises::Lasting => {
                (callers::of_kernel(self.run, caller), !builds::may_change_shape(self.run, caller))
            }
        };
        let mut general = Vec::new();
        for own in facts {
            let mut launch = own.generalised(kernel, if keeps_shape { callers } else { Callers::Any });
            if callers == Callers::Seen && !keeps_shape {
                keep_allocations(&mut launch, own);
            }
            general.extend((!general.contains(&launch)).then_some(launch));
        }
        general
    }

    pub fn best_set<'b>(&self, idle: &[&'b Barrier], premises: Premises) -> Vec<&'b Barrier> {
        let mut order: Vec<&Barrier> =
            idle.par_iter().copied().filter(|it| self.verdict(&[], it, premises).is_proved()).collect();
        let contested = self.contested(&order, premises);
        // Of two that save as much, the later goes: a barrier belongs after its stores.
        order.sort_by_cached_key(|it| (Reverse(self.run.executions(it)), Reverse(it.place.clone())));
        let saving = |set: &[&Barrier]| (set.iter().map(|it| self.run.executions(it)).sum::<u64>(), set.len());
        let mut best = self.greedily(order.iter().copied(), &contested, premises);
        let losers: Vec<&Barrier> = order.iter().copied().filter(|it| !holds(&best, it)).collect();
        for first in losers.into_iter().take(MOST_RESTARTS) {
            let other = self.greedily(
                [first].into_iter().chain(best.clone()).chain(order.iter().copied()),
                &contested,
                premises,
            );
            if saving(&other) > saving(&best) {
                best = other;
            }
        }
        best
    }

    /// The kernels from which these barriers cannot all go. Any of them can go from the others, with no more questions.
    fn contested(&self, barriers: &[&Barrier], premises: Premises) -> BTreeSet<usize> {
        let users: BTreeMap<usize, &Barrier> =
            barriers.iter().flat_map(|&barrier| barrier.uses.iter().map(move |it| (it.kernel, barrier))).collect();
        let needs_some = |&(kernel, own): &(usize, &Barrier)| {
            !self.ask((kernel, insts_in(kernel, barriers, own), premises)).is_proved()
        };
        users.into_par_iter().filter(needs_some).map(|(kernel, _)| kernel).collect()
    }

    fn greedily<'b>(
        &self,
        order: impl Iterator<Item = &'b Barrier>,
        contested: &BTreeSet<usize>,
        premises: Premises,
    ) -> Vec<&'b Barrier> {
        let mut chosen = Vec::new();
        for barrier in order {
            let kernels = barrier.uses.iter().map(|it| it.kernel).filter(|kernel| contested.contains(kernel));
            if !holds(&chosen, barrier) && self.verdict_in(kernels, &chosen, barrier, premises).is_proved() {
                chosen.push(barrier);
            }
        }
        chosen
    }
}

/// Only those that no two parameters share, so that no offset matters.
fn keep_allocations(general: &mut LaunchFacts, own: &LaunchFacts) {
    let pointers = || own.args.iter().filter_map(|arg| if let ArgFact::Pointer(it) = arg { Some(it) } else { None });
    for (any, arg) in general.args.iter_mut().zip(&own.args) {
        if let (ArgFact::Pointer(any), ArgFact::Pointer(pointer)) = (any, arg) {
            any.allocated = pointer.allocated && pointers().filter(|it| it.buffer == pointer.buffer).count() == 1;
        }
    }
}

fn holds(set: &[&Barrier], barrier: &Barrier) -> bool {
    set.iter().any(|it| it.place == barrier.place)
}
