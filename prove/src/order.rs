//! Whether a barrier lies between two accesses.
//!
//! Executions have a lockstep order: by the rounds of the loops that hold both, then by place. Two accesses are ordered
//! if both threads pass some execution of a barrier between them. Only a few executions are tried (those in either
//! access's own round, a round next to it, and the first round of any other loop), so a pair can wrongly look
//! unordered, and never wrongly ordered.

use std::ops::Range;

use crate::term::{Fact, Term};
use crate::threads::{Apart, Moment, Side};
use crate::trace::{Action, Trace};

/// One way for the first thread's access to come no later than the second thread's.
pub struct Sequence {
    pub earlier: Moment,
    pub later: Moment,
    /// How many loops hold both in the same round.
    same: usize,
    /// The next loop holds both too, and `later` is in a later round of it.
    crosses: bool,
}

/// An event that orders accesses.
#[derive(Clone, Copy)]
pub struct Separator {
    pub event: usize,
    /// Where one thread passes it, every thread of the block does.
    pub is_whole: bool,
}

fn shared_loops(trace: &Trace, a: usize, b: usize) -> usize {
    trace.events[a].loops.iter().zip(trace.events[b].loops.iter()).take_while(|(a, b)| a == b).count()
}

impl Sequence {
    /// Every way for `a` to come before `b`, or to be the same execution.
    pub fn all(trace: &Trace, a: usize, b: usize) -> Vec<Sequence> {
        let shared = shared_loops(trace, a, b);
        let sequence = |same: usize| {
            let (earlier, mut later) = (trace.any_moment(a, Side::First), trace.any_moment(b, Side::Second));
            later.rounds[..same].copy_from_slice(&earlier.rounds[..same]);
            Sequence { earlier, later, same, crosses: same < shared }
        };
        (0..shared + usize::from(a <= b)).map(sequence).collect()
    }

    pub fn holds(&self, trace: &mut Trace) -> Fact {
        match self.crosses {
            true => trace.words.terms.less(self.earlier.rounds[self.same], self.later.rounds[self.same]),
            false => Fact::TRUE,
        }
    }

    /// The events that may run between the two.
    pub fn span(&self, trace: &Trace) -> Range<usize> {
        let [earlier, later] = [self.earlier.event, self.later.event].map(|event| {
            trace.events[event].loops.get(self.same).map_or(event..event + 1, |&at| trace.summaries[at].events.clone())
        });
        earlier.start..later.end
    }

    /// Holds if the two threads do their accesses and nothing that was tried orders them.
    pub fn unordered(&self, trace: &mut Trace, apart: Apart, separators: &[Separator]) -> Fact {
        let reached = [
            trace.does(apart, Side::First, &self.earlier),
            trace.does(apart, Side::Second, &self.later),
            self.holds(trace),
        ];
        let reached = trace.words.terms.all(&reached);
        let (span, mut facts) = (self.span(trace), vec![reached]);
        for separator in separators.iter().filter(|separator| span.contains(&separator.event)) {
            for (rounds, is_between) in self.executions(trace, separator.event) {
                let passed = passed(trace, apart, *separator, &Moment { event: separator.event, rounds });
                let missed = trace.words.terms.implies(&[is_between], !passed);
                if trace.words.terms.all(&[reached, missed]) == Fact::FALSE {
                    return Fact::FALSE;
                }
                facts.push(missed);
            }
        }
        trace.words.terms.all(&facts)
    }

    /// Rounds for an event in the span, each with the condition under which that execution lies between the two.
    fn executions(&self, trace: &mut Trace, event: usize) -> Vec<(Vec<Term>, Fact)> {
        let Sequence { earlier, later, same, crosses } = self;
        let depth = trace.events[event].loops.len();
        let (with_earlier, with_later) =
            (shared_loops(trace, event, earlier.event), shared_loops(trace, event, later.event));
        let padded = |own: &[Term], next: Option<Term>| -> Vec<Term> {
            own.iter().copied().chain(next).chain(std::iter::repeat(Term::ZERO)).take(depth).collect()
        };
        let (terms, pinned, mut found) = (&mut trace.words.terms, same + usize::from(*crosses), Vec::new());
        if event > earlier.event && (*crosses || with_later == *same) {
            found.push((padded(&earlier.rounds[..with_earlier], None), Fact::TRUE));
        }
        if event < later.event && (*crosses || with_later > *same) {
            found.push((padded(&later.rounds[..with_later], None), Fact::TRUE));
        }
        for at in pinned..with_earlier {
            found.push((padded(&earlier.rounds[..at], Some(terms.offset(earlier.rounds[at], 1))), Fact::TRUE));
        }
        for at in pinned..with_later {
            let before = terms.offset(later.rounds[at], -1);
            found.push((padded(&later.rounds[..at], Some(before)), terms.at_most(Term::ZERO, before)));
        }
        if *crosses {
            let next = terms.offset(earlier.rounds[*same], 1);
            found.push((padded(&earlier.rounds[..*same], Some(next)), terms.less(next, later.rounds[*same])));
        }
        found
    }
}

fn passed(trace: &mut Trace, apart: Apart, separator: Separator, moment: &Moment) -> Fact {
    let mut facts = [Side::First, Side::Second].map(|side| trace.does(apart, side, moment)).to_vec();
    if separator.is_whole {
        return trace.words.terms.any(&facts);
    }
    if let Action::WarpSync(mask) = trace.events[moment.event].action {
        let [first, second] = [Side::First, Side::Second].map(|side| {
            let view = trace.view_at(apart, side, moment);
            trace.words.terms.rename(view, mask)
        });
        facts.extend([trace.same_warp(), trace.words.terms.equal(first, second)]);
        facts.extend([Side::First, Side::Second].map(|side| trace.names_lane(first, side)));
    }
    trace.words.terms.all(&facts)
}
