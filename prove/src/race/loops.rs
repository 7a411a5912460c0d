//! Loops: unrolled when a value halves or doubles or a private array is filled, else summarised by one arbitrary
//! iteration, in which each carried value is what its recurrence gives and the loop's invariant holds.

use cufix_ir::{BlockId, InstId};

use super::candidates::candidates;
use super::invariants::Invariant;
use super::recorder::Recorder;
use super::recurrences::{MOST_ITERATIONS, Plan, Recurrence};
use super::trace::{Action, Summary};
use super::verdict::Reason;
use crate::exec::{Context, Executor, Iteration, Jump, Word};
use crate::logic::{Bounds, Fact, Level, Range, Signature, Term, Terms, Variable};

const MOST_UNROLLED: usize = 34;
const MOST_UNROLLED_EVENTS: usize = 1_500;
const LONG_LOOP: i128 = 256;

/// How many events, summaries and writes there were when a loop began.
#[derive(Clone, Copy)]
struct Checkpoint {
    index: usize,
    events: usize,
    summaries: usize,
    writes: usize,
}

impl Recorder<'_> {
    pub fn unroll_or_summarise(&mut self, cx: &mut Context, index: usize) -> Result<Vec<Jump<Word>>, Reason> {
        let (events, summaries, writes) = (self.events.len(), self.summaries.len(), self.writes.len());
        let checkpoint = Checkpoint { index, events, summaries, writes };
        let mut plan = self.plan(cx, index)?;
        self.roll_back(checkpoint);
        if plan.worth_unrolling || (plan.last < MOST_UNROLLED as i128 && self.fills_private_array(index)) {
            let start = Vec::from_iter(plan.carried.iter().map(|value| (value.reg, value.start)));
            let is_short = |this: &Self, _: &[_]| this.events.len() <= checkpoint.events + MOST_UNROLLED_EVENTS;
            if let Some((exits, _)) = self.unroll(cx, index, &start, MOST_UNROLLED, is_short)? {
                return Ok(exits);
            }
        }
        let bounds = match plan.last {
            MOST_ITERATIONS => Bounds::usually_small(Range::new(0, plan.last)),
            last => Bounds::of(Range::new(0, last)),
        };
        self.summarise(cx, &mut plan, bounds, checkpoint)
    }

    fn roll_back(&mut self, checkpoint: Checkpoint) {
        self.events.truncate(checkpoint.events);
        self.summaries.truncate(checkpoint.summaries);
        self.writes.truncate(checkpoint.writes);
        self.memory.clear();
    }

    /// `bounds` are those of the iteration's number.
    fn summarise(
        &mut self,
        cx: &mut Context,
        plan: &mut Plan,
        bounds: Bounds,
        checkpoint: Checkpoint,
    ) -> Result<Vec<Jump<Word>>, Reason> {
        let (terms, entered) = (&mut cx.terms, self.thread.context);
        let iteration = terms.variable(Signature::integer("iteration", Level::Launch, bounds));
        let arbitrary = [(); 2].map(|()| terms.unknown(Signature::integer("iteration", Level::Launch, bounds), &[]));
        // Threads may disagree on the last iteration, but what holds of it is said of each.
        let last = terms.declare(Signature::integer("last", Level::Thread, bounds));
        let (outer, events) = (self.loops.clone(), checkpoint.events..checkpoint.events);
        let summary =
            Summary { iteration, last, ended: last, arbitrary, outer, entered, continues: Fact::FALSE, events };
        let (body, invariant) = self.arbitrary_iteration(cx, plan, summary, checkpoint)?;
        // Overflow in iterations that the launch is sure to run may not be assumed away.
        if bounds == Bounds::usually_small(Range::new(0, MOST_ITERATIONS)) {
            let begun = surely_begun(&mut cx.terms, iteration, body.next.guard);
            if begun > bounds.usual.high {
                return self.summarise(cx, plan, Bounds { usual: Range::new(0, begun), ..bounds }, checkpoint);
            }
        }
        let terms = &mut cx.terms;
        let ended = terms.declare(Signature::integer("ended", terms.fact_attributes(body.next.guard).level, bounds));
        let summary = &mut self.summaries[checkpoint.summaries];
        (summary.ended, summary.continues, summary.events.end) = (ended, body.next.guard, self.events.len());
        let ended = terms.apply(ended, &self.iterations);
        let (at_end, mut exits) = (terms.substitution(None, &[(iteration, ended)]), body.exits);
        exits.iter_mut().for_each(|(_, path)| path.substitute(terms, at_end));
        self.assume(self.header(checkpoint), terms.substitute_fact(at_end, invariant));
        self.forget_writes_of(checkpoint.index);
        Ok(exits)
    }

    /// Runs the body again until no unknown value turns out to differ between more threads than was thought, and the
    /// body keeps all that is left of the invariant. Gives that too.
    fn arbitrary_iteration(
        &mut self,
        cx: &mut Context,
        plan: &mut Plan,
        summary: Summary,
        checkpoint: Checkpoint,
    ) -> Result<(Iteration<Word>, Fact), Reason> {
        self.roll_back(checkpoint);
        let proposed = self.setup.hints.map_or(Vec::new(), |hints| candidates(cx, plan, summary.iteration, hints));
        let mut invariant = Invariant::new(proposed, &plan.carried, summary.iteration);
        let starts = Vec::from_iter(plan.carried.iter().map(|value| value.start));
        self.weaken(cx, &mut invariant, &starts, Term::ZERO, Fact::TRUE);

        let (number, last) = (summary.iteration.term, cx.terms.apply(summary.last, &self.iterations));
        let begins = cx.terms.at_most(number, last);
        self.thread.context = cx.terms.and(summary.entered, begins);
        self.loops = [&summary.outer[..], &[checkpoint.summaries]].concat().into();
        self.iterations.push(number);
        let found = loop {
            self.roll_back(checkpoint);
            self.forget_writes_of(checkpoint.index);
            self.summaries.push(summary.clone());
            let now = Vec::from_iter(plan.carried.iter().map(|value| self.in_iteration(cx, value, number)));
            plan.carried.iter().zip(&now).for_each(|(value, &word)| self.thread.set(value.reg, word));
            let holds = invariant.of(cx, &now, number);
            self.assume(self.header(checkpoint), holds);
            let (body, mut is_stable, mut nexts) = (self.iteration(cx, checkpoint.index)?, true, now.clone());
            for &(reg, next) in &body.next.moves {
                let Some(at) = plan.carried.iter().position(|it| it.reg == reg) else { continue };
                let value = &mut plan.carried[at];
                let unknown = match value.recurrence {
                    Recurrence::Unknown { .. } => next.term,
                    Recurrence::Strided { .. } => cx.terms.sub(next.term, now[at].term),
                    Recurrence::Affine { .. } | Recurrence::Alternating(_) => Term::ZERO,
                };
                let level = cx.terms.attributes(unknown).level;
                (is_stable, value.level, nexts[at]) = (is_stable && level <= value.level, level.max(value.level), next);
            }
            let following = cx.terms.offset(number, 1);
            if is_stable && !self.weaken(cx, &mut invariant, &nexts, following, body.next.guard) {
                break (body, holds);
            }
        };
        self.iterations.pop();
        (self.loops, self.thread.context) = (summary.outer, summary.entered);
        Ok(found)
    }

    fn header(&self, checkpoint: Checkpoint) -> BlockId {
        self.setup.regions.kernel.loops[checkpoint.index].header
    }

    fn assume(&mut self, block: BlockId, invariant: Fact) {
        if invariant != Fact::TRUE {
            self.record(InstId { block, index: 0 }, Action::Assume(invariant), self.thread.context);
        }
    }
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
