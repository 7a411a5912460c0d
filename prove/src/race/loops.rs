//! Loops: unrolled when a value halves or doubles, else summarised by one arbitrary iteration.
//!
//! A first run, with a variable for each carried value, finds their recurrences. One that gains the same step each time
//! is `start + iteration * step`, and values that repeat after two iterations go by the iteration's parity. Any other
//! is unknown, but equal in threads for which all that it depends on is equal.

use std::collections::BTreeMap;

use cufix_ir::{Reg, Ty};

use super::recorder::Recorder;
use super::trace::Summary;
use super::verdict::Reason;
use crate::exec::{Context, Domain, Executor, Iteration, Jump, Word, default_sign, range_of};
use crate::logic::{Bounds, Fact, Level, Range, Signature, Symbol, Term, Terms, Variable};

const MOST_UNROLLED: usize = 34;
const MOST_UNROLLED_EVENTS: usize = 1_500;
const LONG_LOOP: i128 = 256;
const MOST_ITERATIONS: i128 = 1 << 62;

#[derive(Clone, Copy)]
enum Recurrence {
    /// `is_exact` if the sum never wraps around.
    Affine {
        step: Term,
        is_exact: bool,
    },
    /// With the value in odd iterations.
    Alternating(Word),
    Unknown(Level),
}

struct Carried {
    reg: Reg,
    ty: Ty,
    start: Word,
    /// Stands for the value in the first run.
    variable: Variable,
    recurrence: Recurrence,
}

/// A carried value whose next value depends on nothing in the loop but other such values.
struct Closed {
    /// Its index among the carried values.
    at: usize,
    next: Word,
    needs: Vec<Symbol>,
}

struct Plan {
    carried: Vec<Carried>,
    worth_unrolling: bool,
    /// No thread begins a later iteration.
    last: i128,
    /// Every thread that enters begins this iteration.
    surely_begun: i128,
}

/// How many events and summaries there were when a loop began.
#[derive(Clone, Copy)]
struct Checkpoint {
    events: usize,
    summaries: usize,
}

impl Recorder<'_> {
    pub fn unroll_or_summarise(&mut self, cx: &mut Context, index: usize) -> Result<Vec<Jump<Word>>, Reason> {
        let checkpoint = Checkpoint { events: self.events.len(), summaries: self.summaries.len() };
        let plan = self.plan(cx, index)?;
        self.roll_back(checkpoint);
        if plan.worth_unrolling {
            let start = Vec::from_iter(plan.carried.iter().map(|value| (value.reg, value.start)));
            let is_short = |this: &Self, _: &[_]| this.events.len() <= checkpoint.events + MOST_UNROLLED_EVENTS;
            if let Some((exits, _)) = self.unroll(cx, index, &start, MOST_UNROLLED, is_short)? {
                return Ok(exits);
            }
        }
        self.summarise(cx, index, plan, checkpoint)
    }

    fn roll_back(&mut self, checkpoint: Checkpoint) {
        self.events.truncate(checkpoint.events);
        self.summaries.truncate(checkpoint.summaries);
    }

    fn plan(&mut self, cx: &mut Context, index: usize) -> Result<Plan, Reason> {
        let (starts, first_own) = (self.thread.carried(cx, index), cx.terms.next_symbol());
        let mut plan = Plan { carried: Vec::new(), worth_unrolling: false, last: MOST_ITERATIONS, surely_begun: 0 };
        for (reg, start) in starts {
            let (ty, recurrence) =
                (self.thread.type_of(reg), Recurrence::Unknown(cx.terms.attributes(start.term).level));
            let bounds = Bounds::of(range_of(ty, default_sign(ty)));
            let variable = cx.terms.variable(Signature::integer("carried", Level::Launch, bounds));
            self.thread.set(reg, Word::congruent(variable.term));
            plan.carried.push(Carried { reg, ty, start, variable, recurrence });
        }
        if plan.carried.is_empty() {
            return Ok(plan);
        }
        let next = self.iteration(cx, index)?.next;
        let (nexts, mut closed) = (BTreeMap::from_iter(next.moves), BTreeMap::<Symbol, Closed>::new());
        let variables = Vec::from_iter(plan.carried.iter().map(|value| value.variable.symbol));
        let made_in_loop = |cx: &Context, term: Term| {
            let all = cx.terms.symbols_in(term).into_iter();
            Vec::from_iter(all.filter(|&symbol| symbol >= first_own && !cx.is_operation(symbol)))
        };
        for (at, value) in plan.carried.iter_mut().enumerate() {
            let Some(&next) = nexts.get(&value.reg) else { continue };
            let (step, needs) = (cx.terms.sub(next.term, value.variable.term), made_in_loop(cx, next.term));
            if made_in_loop(cx, step).is_empty() {
                value.recurrence =
                    Recurrence::Affine { step, is_exact: cx.fits(next, value.ty, default_sign(value.ty)) };
            } else if needs.iter().all(|need| variables.contains(need)) && !value.ty.is_float() {
                closed.insert(value.variable.symbol, Closed { at, next, needs });
            } else if let Recurrence::Unknown(level) = &mut value.recurrence {
                *level = cx.terms.attributes(next.term).level.max(*level);
            }
        }
        while let Some((&open, _)) =
            closed.iter().find(|(_, it)| it.needs.iter().any(|need| !closed.contains_key(need)))
        {
            closed.remove(&open);
        }
        plan.worth_unrolling = !find_alternation(cx, &mut plan.carried, &Vec::from_iter(closed.into_values()));
        plan.last = last_iteration(&cx.terms, &plan.carried, next.guard);
        if plan.last == MOST_ITERATIONS {
            plan.last = surely_ended(&mut cx.terms, &plan.carried, next.guard).unwrap_or(MOST_ITERATIONS);
        }
        Ok(plan)
    }

    fn summarise(
        &mut self,
        cx: &mut Context,
        index: usize,
        mut plan: Plan,
        checkpoint: Checkpoint,
    ) -> Result<Vec<Jump<Word>>, Reason> {
        let all = Range::new(0, plan.last);
        let bounds = match (plan.last, plan.surely_begun) {
            (MOST_ITERATIONS, 0) => Bounds::usually_small(all),
            (MOST_ITERATIONS, begun) => Bounds { sure: all, usual: Range::new(0, begun) },
            _ => Bounds::of(all),
        };
        let (terms, entered) = (&mut cx.terms, self.thread.context);
        let iteration = terms.variable(Signature::integer("iteration", Level::Launch, bounds));
        let arbitrary = [(); 2].map(|()| terms.unknown(Signature::integer("iteration", Level::Launch, bounds), &[]));
        // Threads may disagree on the last iteration, but what holds of it is said of each.
        let last = terms.declare(Signature::integer("last", Level::Thread, bounds));
        let (outer, events) = (self.loops.clone(), checkpoint.events..checkpoint.events);
        let summary =
            Summary { iteration, last, ended: last, arbitrary, outer, entered, continues: Fact::FALSE, events };
        let body = self.arbitrary_iteration(cx, index, &mut plan.carried, summary, checkpoint)?;
        // Overflow in iterations that the launch is sure to run may not be assumed away.
        if (plan.last, plan.surely_begun) == (MOST_ITERATIONS, 0) {
            plan.surely_begun = surely_begun(&mut cx.terms, iteration, body.next.guard);
            if plan.surely_begun > bounds.usual.high {
                return self.summarise(cx, index, plan, checkpoint);
            }
        }
        let terms = &mut cx.terms;
        let ended = terms.declare(Signature::integer("ended", terms.fact_attributes(body.next.guard).level, bounds));
        let summary = &mut self.summaries[checkpoint.summaries];
        (summary.ended, summary.continues, summary.events.end) = (ended, body.next.guard, self.events.len());
        let ended = terms.apply(ended, &self.iterations);
        let (at_end, mut exits) = (terms.substitution(None, &[(iteration, ended)]), body.exits);
        exits.iter_mut().for_each(|(_, path)| path.substitute(terms, at_end));
        Ok(exits)
    }

    /// Runs the body again until no unknown value turns out to differ between more threads than was thought.
    fn arbitrary_iteration(
        &mut self,
        cx: &mut Context,
        index: usize,
        carried: &mut [Carried],
        summary: Summary,
        checkpoint: Checkpoint,
    ) -> Result<Iteration<Word>, Reason> {
        let (number, last) = (summary.iteration.term, cx.terms.apply(summary.last, &self.iterations));
        let begins = cx.terms.at_most(number, last);
        self.thread.context = cx.terms.and(summary.entered, begins);
        self.loops = [&summary.outer[..], &[checkpoint.summaries]].concat().into();
        self.iterations.push(number);
        let body = loop {
            self.roll_back(checkpoint);
            self.summaries.push(summary.clone());
            for value in carried.iter() {
                let word = self.in_iteration(cx, value, number);
                self.thread.set(value.reg, word);
            }
            let (body, mut is_stable) = (self.iteration(cx, index)?, true);
            for &(reg, next) in &body.next.moves {
                let (found, own) = (cx.terms.attributes(next.term).level, carried.iter_mut().find(|it| it.reg == reg));
                if let Some(Carried { recurrence: Recurrence::Unknown(level), .. }) = own {
                    (is_stable, *level) = (is_stable && found <= *level, found.max(*level));
                }
            }
            if is_stable {
                break body;
            }
        };
        self.iterations.pop();
        (self.loops, self.thread.context) = (summary.outer, summary.entered);
        Ok(body)
    }

    fn in_iteration(&self, cx: &mut Context, value: &Carried, number: Term) -> Word {
        let (ty, sign) = (value.ty, default_sign(value.ty));
        match value.recurrence {
            Recurrence::Affine { step, is_exact } => {
                let start = if is_exact { cx.read(value.start, ty, sign, Fact::TRUE) } else { value.start.term };
                let gained = cx.terms.mul(step, number);
                let term = cx.terms.add(start, gained);
                if is_exact { Word::exact(term, sign) } else { Word::congruent(term) }
            }
            Recurrence::Alternating(odd) => {
                let parity = cx.terms.modulo(number, 2);
                let is_odd = cx.terms.nonzero(parity);
                cx.choose(is_odd, odd, value.start, ty)
            }
            Recurrence::Unknown(level) => {
                let (is_later, later) = (cx.terms.nonzero(number), self.arbitrary(cx, ty, level));
                cx.choose(is_later, later, value.start, ty)
            }
        }
    }
}

/// Whether all of `closed` are back at their start after two iterations. If so, that is now their recurrence.
fn find_alternation(cx: &mut Context, carried: &mut [Carried], closed: &[Closed]) -> bool {
    let mut values = Vec::from_iter(closed.iter().map(|it| carried[it.at].start));
    let [first, odd, third] = [(); 3].map(|()| {
        let state = Vec::from_iter(closed.iter().zip(&values).map(|(it, &value)| {
            let Carried { variable, ty, .. } = carried[it.at];
            (variable, cx.read(value, ty, default_sign(ty), Fact::TRUE))
        }));
        let now = cx.terms.substitution(None, &state);
        values = closed.iter().map(|it| it.next.substitute(&mut cx.terms, now)).collect();
        state
    });
    for (it, &(_, odd)) in closed.iter().zip(&odd).filter(|_| first == third) {
        carried[it.at].recurrence = Recurrence::Alternating(Word::exact(odd, default_sign(carried[it.at].ty)));
    }
    first == third
}

/// An iteration in which every thread stops, from a counter that is compared with a constant.
fn last_iteration(terms: &Terms, carried: &[Carried], continues: Fact) -> i128 {
    let mut last = MOST_ITERATIONS;
    for (product, allowed) in terms.conjuncts(continues).iter().filter_map(|&fact| terms.as_bound(fact)) {
        if let Some(value) = carried.iter().find(|it| terms.as_affine(it.variable.term) == Some((1, product, 0)))
            && let (Recurrence::Affine { step, is_exact: true }, [_, Some(limit)]) = (value.recurrence, allowed.ends())
            && let (start, step @ 1..) = (terms.range(value.start.term), terms.range(step).low)
            && start.within(Range::signed(value.ty.bits()))
        {
            last = last.min((limit - start.low).div_euclid(step) + 1);
        }
    }
    last.max(1)
}

/// An iteration in which every thread stops, from a counter with a constant start and step that may wrap around.
fn surely_ended(terms: &mut Terms, carried: &[Carried], continues: Fact) -> Option<i128> {
    carried.iter().find_map(|value| {
        let Recurrence::Affine { step, is_exact: false } = value.recurrence else { return None };
        let (start, step) = (terms.value(value.start.term)?, terms.value(step)?);
        (0..16).map(|bit| 1 << bit).find(|number| {
            let reached = start + step * number;
            let counter = terms.constant(reached);
            Range::point(reached).within(range_of(value.ty, default_sign(value.ty)))
                && terms.replace_in_fact(continues, &[(value.variable, counter)]) == Fact::FALSE
        })
    })
}

/// A late iteration that no thread ends the loop in, by bisection; 0 if none is found.
fn surely_begun(terms: &mut Terms, iteration: Variable, continues: Fact) -> i128 {
    let mut goes_on = |number: i128| {
        let number = terms.constant(number);
        terms.replace_in_fact(continues, &[(iteration, number)]) == Fact::TRUE
    };
    if continues == Fact::TRUE || !goes_on(LONG_LOOP) {
        return 0;
    }
    (0..40).rev().fold(LONG_LOOP, |sure, bit| if goes_on(sure + (1 << bit)) { sure + (1 << bit) } else { sure })
}
