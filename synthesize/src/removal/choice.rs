//! Chooses, among barriers that are each idle alone, a set that is idle as a whole and saves the most executions.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Mutex;

use cufix_ir::InstId;
use cufix_prove::{Pointers, Verdict};
use rayon::prelude::*;

use super::barrier::{Barrier, Run};

/// How many barriers that lost to others get a try at going first.
const MOST_RESTARTS: usize = 4;

/// A kernel, the barriers that go from it, and what its pointers may do.
type Question = (usize, Vec<InstId>, Pointers);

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
    pub fn verdict(&self, chosen: &[&Barrier], barrier: &Barrier, pointers: Pointers) -> Verdict {
        self.verdict_in(barrier.uses.iter().map(|it| it.kernel), chosen, barrier, pointers)
    }

    fn verdict_in(
        &self,
        kernels: impl Iterator<Item = usize>,
        chosen: &[&Barrier],
        barrier: &Barrier,
        pointers: Pointers,
    ) -> Verdict {
        let mut verdicts = kernels.map(|kernel| self.ask((kernel, insts_in(kernel, chosen, barrier), pointers)));
        verdicts.find(|verdict| !verdict.is_proved()).unwrap_or(Verdict::Proved(Vec::new()))
    }

    fn ask(&self, question: Question) -> Verdict {
        let answers = || self.answers.lock().expect("nothing panics while it holds the lock");
        let known = answers().get(&question).cloned();
        known.unwrap_or_else(|| {
            let verdict = self.run.memo.idle(self.run.kernels[question.0].examined, &question.1, question.2);
            answers().insert(question, verdict.clone());
            verdict
        })
    }

    pub fn best_set<'b>(&self, idle: &[&'b Barrier], pointers: Pointers) -> Vec<&'b Barrier> {
        let mut order: Vec<&Barrier> =
            idle.par_iter().copied().filter(|it| self.verdict(&[], it, pointers).is_proved()).collect();
        let contested = self.contested(&order, pointers);
        // Of two that save as much, the later goes: a barrier belongs after its stores.
        order.sort_by_cached_key(|it| (Reverse(self.run.executions(it)), Reverse(it.place.clone())));
        let saving = |set: &[&Barrier]| (set.iter().map(|it| self.run.executions(it)).sum::<u64>(), set.len());
        let mut best = self.greedily(order.iter().copied(), &contested, pointers);
        let losers: Vec<&Barrier> = order.iter().copied().filter(|it| !holds(&best, it)).collect();
        for first in losers.into_iter().take(MOST_RESTARTS) {
            let other = self.greedily(
                [first].into_iter().chain(best.clone()).chain(order.iter().copied()),
                &contested,
                pointers,
            );
            if saving(&other) > saving(&best) {
                best = other;
            }
        }
        best
    }

    /// The kernels from which these barriers cannot all go. Any of them can go from the others, with no more questions.
    fn contested(&self, barriers: &[&Barrier], pointers: Pointers) -> BTreeSet<usize> {
        let users: BTreeMap<usize, &Barrier> =
            barriers.iter().flat_map(|&barrier| barrier.uses.iter().map(move |it| (it.kernel, barrier))).collect();
        let needs_some = |&(kernel, own): &(usize, &Barrier)| {
            !self.ask((kernel, insts_in(kernel, barriers, own), pointers)).is_proved()
        };
        users.into_par_iter().filter(needs_some).map(|(kernel, _)| kernel).collect()
    }

    fn greedily<'b>(
        &self,
        order: impl Iterator<Item = &'b Barrier>,
        contested: &BTreeSet<usize>,
        pointers: Pointers,
    ) -> Vec<&'b Barrier> {
        let mut chosen = Vec::new();
        for barrier in order {
            let kernels = barrier.uses.iter().map(|it| it.kernel).filter(|kernel| contested.contains(kernel));
            if !holds(&chosen, barrier) && self.verdict_in(kernels, &chosen, barrier, pointers).is_proved() {
                chosen.push(barrier);
            }
        }
        chosen
    }
}

fn holds(set: &[&Barrier], barrier: &Barrier) -> bool {
    set.iter().any(|it| it.place == barrier.place)
}
