//! Happens-before: whether a barrier lies between two accesses.
//!
//! Instances of events have a lockstep order: by the iterations of the loops that hold both, then by their place in the
//! trace. Two accesses are ordered if both threads pass some instance of a barrier between them. Only a few instances
//! are tried (those in either access's own iteration, an iteration next to it, and the first iteration of any other
//! loop), so a pair can wrongly look unordered, and never wrongly ordered.

use std::ops::Range;

use cufix_ir::WARP;

use super::pairs::{Instance, Pair, Side};
use super::trace::{Action, Trace};
use crate::logic::{Fact, Term};

/// From an access of the first thread to one of the second that comes no earlier.
pub struct Interval {
    pub earlier: Instance,
    pub later: Instance,
    /// How many loops hold both in the same iteration.
    same: usize,
    /// The next loop holds both too, and `later` is in a later iteration of it.
    crosses: bool,
}

/// An event that orders accesses.
#[derive(Clone, Copy)]
pub struct SyncEvent {
    pub event: usize,
    /// Where one thread passes it, every thread of the block does.
    pub is_passed_by_all: bool,
}

/// How the threads of a block fall into warps or wavefronts.
#[derive(Clone, Copy)]
pub struct Warps {
    pub size: usize,
    /// Whether running together counts as an order.
    pub lockstep: bool,
}

fn shared_loops(trace: &Trace, a: usize, b: usize) -> usize {
    trace.events[a].loops.iter().zip(trace.events[b].loops.iter()).take_while(|(a, b)| a == b).count()
}

impl Interval {
    /// Every way for the event `a` to come before `b`, or to be the same instance.
    pub fn all(trace: &Trace, a: usize, b: usize) -> Vec<Interval> {
        let shared = shared_loops(trace, a, b);
        let interval = |same: usize| {
            let (earlier, mut later) = (trace.any_instance(a, Side::First), trace.any_instance(b, Side::Second));
            later.iterations[..same].copy_from_slice(&earlier.iterations[..same]);
            Interval { earlier, later, same, crosses: same < shared }
        };
        (0..shared + usize::from(a <= b)).map(interval).collect()
    }

    /// That the earlier access is in an earlier iteration, where it has to be.
    fn is_forwards(&self, trace: &mut Trace) -> Fact {
        match self.crosses {
            true => trace.cx.terms.less(self.earlier.iterations[self.same], self.later.iterations[self.same]),
            false => Fact::TRUE,
        }
    }

    /// The events that may run between the two.
    pub fn events(&self, trace: &Trace) -> Range<usize> {
        let [earlier, later] = [self.earlier.event, self.later.event].map(|event| {
            trace.events[event].loops.get(self.same).map_or(event..event + 1, |&at| trace.summaries[at].events.clone())
        });
        earlier.start..later.end
    }

    /// Holds if the two threads do their accesses and nothing that was tried orders them.
    pub fn unordered(&self, trace: &mut Trace, pair: Pair, syncs: &[SyncEvent], warps: Warps) -> Fact {
        let reached = [
            trace.runs(pair, Side::First, &self.earlier),
            trace.runs(pair, Side::Second, &self.later),
            self.is_forwards(trace),
        ];
        let reached = trace.cx.terms.all(&reached);
        let (between, mut facts) = (self.events(trace), vec![reached]);
        let mut meetings = Vec::new();
        // Two lanes also meet at an access that both make, unless it is the one in question for both.
        if warps.lockstep && pair == Pair::SameBlock && (self.crosses || self.earlier.event != self.later.event) {
            meetings
                .extend([trace.runs(pair, Side::Second, &self.earlier), trace.runs(pair, Side::First, &self.later)]);
        }
        for sync in syncs.iter().filter(|sync| between.contains(&sync.event)) {
            for (iterations, is_between) in self.instances(trace, sync.event) {
                let passed = passed(trace, pair, *sync, &Instance { event: sync.event, iterations });
                if matches!(trace.events[sync.event].action, Action::Meeting) {
                    meetings.push(trace.cx.terms.and(is_between, passed));
                    continue;
                }
                let missed = trace.cx.terms.implies(&[is_between], !passed);
                if trace.cx.terms.all(&[reached, missed]) == Fact::FALSE {
                    return Fact::FALSE;
                }
                facts.push(missed);
            }
        }
        if !meetings.is_empty() {
            let both = [trace.same_warp(warps.size), trace.cx.terms.any(&meetings)];
            facts.push(!trace.cx.terms.all(&both));
        }
        trace.cx.terms.all(&facts)
    }

    /// Iterations for an event that may run between the two, each with the condition under which that instance does.
    fn instances(&self, trace: &mut Trace, event: usize) -> Vec<(Vec<Term>, Fact)> {
        let Interval { earlier, later, same, crosses } = self;
        let depth = trace.events[event].loops.len();
        let (with_earlier, with_later) =
            (shared_loops(trace, event, earlier.event), shared_loops(trace, event, later.event));
        let padded = |own: &[Term], next: Option<Term>| -> Vec<Term> {
            own.iter().copied().chain(next).chain(std::iter::repeat(Term::ZERO)).take(depth).collect()
        };
        let (terms, pinned, mut found) = (&mut trace.cx.terms, same + usize::from(*crosses), Vec::new());
        if event > earlier.event && (*crosses || with_later == *same) {
            found.push((padded(&earlier.iterations[..with_earlier], None), Fact::TRUE));
        }
        if event < later.event && (*crosses || with_later > *same) {
            found.push((padded(&later.iterations[..with_later], None), Fact::TRUE));
        }
        for at in pinned..with_earlier {
            found.push((padded(&earlier.iterations[..at], Some(terms.offset(earlier.iterations[at], 1))), Fact::TRUE));
        }
        for at in pinned..with_later {
            let before = terms.offset(later.iterations[at], -1);
            found.push((padded(&later.iterations[..at], Some(before)), terms.at_most(Term::ZERO, before)));
        }
        if *crosses {
            let next = terms.offset(earlier.iterations[*same], 1);
            found.push((padded(&earlier.iterations[..*same], Some(next)), terms.less(next, later.iterations[*same])));
        }
        found
    }
}

/// That the instance of a barrier orders the two threads.
fn passed(trace: &mut Trace, pair: Pair, sync: SyncEvent, instance: &Instance) -> Fact {
    let mut facts = Side::BOTH.map(|side| trace.runs(pair, side, instance)).to_vec();
    if sync.is_passed_by_all {
        return trace.cx.terms.any(&facts);
    }
    if let Action::WarpSync(mask) = trace.events[instance.event].action {
        let [first, second] = Side::BOTH.map(|side| {
            let view = trace.view_at(pair, side, instance);
            trace.cx.terms.substitute(view, mask)
        });
        facts.extend([trace.same_warp(WARP), trace.cx.terms.equal(first, second)]);
        facts.extend(Side::BOTH.map(|side| trace.names_lane(first, side)));
    }
    trace.cx.terms.all(&facts)
}
