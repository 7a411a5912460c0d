//! Chooses, among barriers that are each idle alone, a set that is idle as a whole and saves the most executions.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Mutex;

use cufix_ir::InstId;
use cufix_prove::{Pointers, Verdict};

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
    uses.flat_map(|it| it.insts.iter().copied()).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

impl<'a> Chooser<'a> {
    pub fn new(run: &'a Run<'a>) -> Chooser<'a> {
        Chooser { run, answers: Mutex::default() }
    }

    /// Whether the barrier can go along with `chosen`; the first kernel where it cannot decides.
    pub fn verdict(&self, chosen: &[&Barrier], barrier: &Barrier, pointers: Pointers) -> Verdict {
        let mut verdicts =
            barrier.uses.iter().map(|it| self.ask((it.kernel, insts_in(it.kernel, chosen, barrier), pointers)));
        verdicts.find(|verdict| !verdict.is_proved()).unwrap_or(Verdict::Proved(Vec::new()))
    }

    fn ask(&self, question: Question) -> Verdict {
        let answers = || self.answers.lock().expect("nothing panics while it holds the lock");
        let known = answers().get(&question).cloned();
        known.unwrap_or_else(|| {
            let caller = &self.run.kernels[question.0];
            let verdict = cufix_prove::idle(&caller.examined.kernel, &caller.examined.facts, &question.1, question.2);
            answers().insert(question, verdict.clone());
            verdict
        })
    }

    pub fn best_set<'b>(&self, idle: &[&'b Barrier], pointers: Pointers) -> Vec<&'b Barrier> {
        let mut order: Vec<&Barrier> =
            idle.iter().copied().filter(|it| self.verdict(&[], it, pointers).is_proved()).collect();
        // Of two that save as much, the later goes: a barrier belongs after its stores.
        order.sort_by_cached_key(|it| (Reverse(self.run.executions(it)), Reverse(it.place.clone())));
        let saving = |set: &[&Barrier]| (set.iter().map(|it| self.run.executions(it)).sum::<u64>(), set.len());
        let mut best = self.greedily(order.iter().copied(), pointers);
        let losers: Vec<&Barrier> = order.iter().copied().filter(|it| !holds(&best, it)).collect();
        for first in losers.into_iter().take(MOST_RESTARTS) {
            let other = self.greedily([first].into_iter().chain(best.clone()).chain(order.iter().copied()), pointers);
            if saving(&other) > saving(&best) {
                best = other;
            }
        }
        best
    }

    fn greedily<'b>(&self, order: impl Iterator<Item = &'b Barrier>, pointers: Pointers) -> Vec<&'b Barrier> {
        let mut chosen = Vec::new();
        for barrier in order {
            if !holds(&chosen, barrier) && self.verdict(&chosen, barrier, pointers).is_proved() {
                chosen.push(barrier);
            }
        }
        chosen
    }
}

fn holds(set: &[&Barrier], barrier: &Barrier) -> bool {
    set.iter().any(|it| it.place == barrier.place)
}
