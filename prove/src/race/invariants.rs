//! Finds the largest inductive set among the candidates for a loop's invariant, by Flanagan and Leino's Houdini.
//!
//! A candidate is dropped if it may fail on entry, or after an iteration that began with all that are left. One that the
//! solver cannot decide is dropped too, so a budget that runs out costs a proof and never gives one.

use cufix_ir::Ty;

use super::loop_lemmas::Loops;
use super::pairs::Pair;
use super::recorder::Recorder;
use super::recurrences::Carried;
use super::trace::Action;
use crate::exec::{Context, Word, default_sign};
use crate::logic::solver::{Answer, Method, Model, Query, in_fresh_context};
use crate::logic::{Fact, Substitution, Term, Terms, Variable};

const WORK_PER_QUERY: u64 = 60_000;

pub struct Invariant {
    members: Vec<Fact>,
    /// What stands for each carried value in them.
    variables: Vec<(Variable, Ty)>,
    iteration: Variable,
}

impl Invariant {
    pub fn new(candidates: Vec<Fact>, carried: &[Carried], iteration: Variable) -> Invariant {
        Invariant { members: candidates, variables: carried.iter().map(|it| (it.variable, it.ty)).collect(), iteration }
    }

    /// What it says of the iteration with this `number`, which begins with these `values`.
    pub fn of(&self, cx: &mut Context, values: &[Word], number: Term) -> Fact {
        let each = self.instances(cx, values, number);
        cx.terms.all(&each)
    }

    fn instances(&self, cx: &mut Context, values: &[Word], number: Term) -> Vec<Fact> {
        if self.members.is_empty() {
            return Vec::new();
        }
        let state = self.state(cx, values, number);
        self.members.iter().map(|&member| cx.terms.substitute_fact(state, member)).collect()
    }

    fn state(&self, cx: &mut Context, values: &[Word], number: Term) -> Substitution {
        let read = |(&(variable, ty), &value)| (variable, cx.read(value, ty, default_sign(ty), Fact::TRUE));
        let mut state = Vec::from_iter(self.variables.iter().zip(values).map(read));
        state.push((self.iteration, number));
        cx.terms.substitution(None, &state)
    }
}

impl Recorder<'_> {
    /// Drops the members that may not hold of `values` when the thread goes on from here under `guard`. Says whether
    /// there were any.
    pub fn weaken(
        &self,
        cx: &mut Context,
        invariant: &mut Invariant,
        values: &[Word],
        number: Term,
        guard: Fact,
    ) -> bool {
        let mut claims = invariant.instances(cx, values, number);
        if claims.is_empty() {
            return false;
        }
        let mut known = vec![self.inputs.premises, self.thread.context, guard];
        for event in self.events.iter().filter(|event| self.loops.starts_with(&event.loops)) {
            if let Action::Assume(fact) = event.action {
                known.push(cx.terms.implies(&[event.guard], fact));
            }
        }
        let (known, loops) = (cx.terms.all(&known), Loops { summaries: &self.summaries, unfinished: &self.loops });
        in_fresh_context(|| refute(cx, loops, known, &mut claims));
        let (before, mut claims) = (invariant.members.len(), claims.into_iter());
        invariant.members.retain(|_| claims.next() != Some(Fact::FALSE));
        invariant.members.len() < before
    }
}

/// Makes false each of the claims that is not shown to follow from `known`.
fn refute(cx: &mut Context, loops: Loops, known: Fact, claims: &mut [Fact]) {
    let ask = |cx: &mut Context, violation: Fact, method: Method| {
        let violation = cx.terms.and(known, violation);
        let (facts, _) = loops.with_lemmas(&mut cx.terms, violation, Pair::SameBlock, false);
        cx.solver.check(&mut cx.terms, Query::new(&facts, method, WORK_PER_QUERY))
    };
    let mut open = Vec::from_iter((0..claims.len()).filter(|&at| claims[at].positive() != Fact::TRUE));
    // One model rules out many at once, if it says which: so the query counts the claims that fail.
    while !open.is_empty() {
        let fails = Vec::from_iter(open.iter().map(|&at| cx.terms.flag(!claims[at])));
        let count = cx.terms.total(&fails);
        let some = cx.terms.less(Term::ZERO, count);
        let model = match ask(cx, some, Method::Factoring) {
            Answer::Unsat => return,
            Answer::Sat(model) => model,
            Answer::Unknown | Answer::Unsuitable => break,
        };
        let failed = Vec::from_iter(open.extract_if(.., |at| fails_in(&mut cx.terms, &model, claims[*at])));
        for &at in &failed {
            let may_hold = cx.terms.is_nonlinear(claims[at]) && ask(cx, !claims[at], Method::Splitting).is_unsat();
            claims[at] = Fact::TRUE.negated_if(!may_hold);
        }
        if failed.is_empty() {
            break;
        }
    }
    for at in open {
        claims[at] = Fact::TRUE.negated_if(!ask(cx, !claims[at], Method::Splitting).is_unsat());
    }
}

fn fails_in(terms: &mut Terms, model: &Model, claim: Fact) -> bool {
    let flag = terms.flag(claim.positive());
    model.integer(terms, flag) == Some(claim.is_negated().into())
}
