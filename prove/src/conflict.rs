//! Pairs of accesses that may touch the same bytes with nothing ordering them.
//!
//! Blind spots: fences and atomics order nothing here, and stores of one value conflict like any others.

use std::collections::BTreeSet;

use cufix_ir::{Scope, Strength};

use crate::order::{Separator, Sequence};
use crate::regions::{Overlap, Regions};
use crate::solver::{Concern, Doubt};
use crate::term::{Fact, Product, Term, gcd};
use crate::threads::{Apart, Side};
use crate::trace::{Access, Action, Area, Trace};

const MOST_WORK: u64 = 10_000_000;

pub struct Conflicts<'a> {
    pub regions: Regions<'a>,
    pub apart: Apart,
    pub separators: &'a [Separator],
    /// Whether two atomics conflict, or two calls of `printf`, as they do when their order must not change.
    pub order_matters: bool,
    /// Picks the sequences to ask about.
    pub matters: &'a dyn Fn(&Trace, &Sequence) -> bool,
}

impl Conflicts<'_> {
    /// The pairs that arithmetic alone does not settle.
    pub fn doubts(&self, trace: &mut Trace) -> Result<Vec<Doubt>, String> {
        let threads = trace.two_threads(self.apart);
        let accesses: Vec<(usize, Access)> = (0..)
            .zip(&trace.events)
            .filter_map(
                |(at, event)| {
                    if let Action::Access(access) = &event.action { Some((at, access.clone())) } else { None }
                },
            )
            .collect();
        let (mut doubts, walls) = (Vec::new(), self.walls(trace));
        for (count, later) in accesses.iter().enumerate().filter(|_| threads != Fact::FALSE) {
            let wall = walls.range(..later.0).next_back();
            let near = accesses[..=count].iter().rev().take_while(|(at, _)| Some(at) > wall);
            for earlier in near.filter(|(_, earlier)| self.clash(earlier, &later.1)) {
                let overlap =
                    self.regions.overlap_of(&earlier.1.area, &later.1.area, self.apart == Apart::AcrossBlocks);
                if overlap == Overlap::Never {
                    continue;
                }
                let directions = [(earlier, later), (later, earlier)];
                for ((a, first), (b, second)) in directions.into_iter().take(1 + usize::from(earlier.0 != later.0)) {
                    for sequence in Sequence::all(trace, *a, *b) {
                        let meeting = self.meeting(trace, &sequence, [first, second], overlap, threads);
                        let concern = Concern::Conflict(trace.events[*a].inst, trace.events[*b].inst, overlap);
                        doubts.extend(meeting.map(|(fact, touch)| Doubt {
                            fact,
                            focus: Some(touch),
                            apart: self.apart,
                            concern,
                        }));
                    }
                }
                if trace.words.terms.work > MOST_WORK {
                    return Err("the kernel has too many pairs of accesses for the prover's budget".to_owned());
                }
            }
        }
        Ok(doubts)
    }

    /// The barriers that every thread passes exactly once. No pair across one needs a look.
    fn walls(&self, trace: &Trace) -> BTreeSet<usize> {
        let whole = self.separators.iter().filter(|it| it.is_whole).map(|it| it.event);
        whole.filter(|&at| trace.events[at].loops.is_empty() && trace.events[at].guard == Fact::TRUE).collect()
    }

    fn clash(&self, a: &Access, b: &Access) -> bool {
        let needed = if self.apart == Apart::WithinBlock { Scope::Block } else { Scope::Device };
        let is_atomic = |access: &Access| matches!(access.strength, Strength::Atomic(scope, _) if scope >= needed);
        let cannot_race = match (&a.area, &b.area) {
            // Atomics of different widths are not atomic with respect to each other.
            (Area::Bytes { length, .. }, Area::Bytes { length: other, .. }) => {
                is_atomic(a) && is_atomic(b) && length == other
            }
            (area, _) => matches!(area, Area::Service(_)),
        };
        (a.writes || b.writes) && (self.order_matters || !cannot_race)
    }

    /// That the two accesses conflict, and that their bytes overlap.
    fn meeting(
        &self,
        trace: &mut Trace,
        sequence: &Sequence,
        accesses: [&Access; 2],
        overlap: Overlap,
        threads: Fact,
    ) -> Option<(Fact, Fact)> {
        if !(self.matters)(trace, sequence) {
            return None;
        }
        let sides = [(Side::First, &sequence.earlier), (Side::Second, &sequence.later)];
        let stretches = [0, 1].map(|at| {
            let Area::Bytes { address, length, .. } = accesses[at].area else { return None };
            let view = trace.view_at(self.apart, sides[at].0, sides[at].1);
            Some([address, length].map(|term| trace.words.terms.rename(view, term)))
        });
        let touch = match stretches {
            [Some(first), Some(second)] if overlap == Overlap::ByAddress => touch(trace, first, second),
            _ => Fact::TRUE,
        };
        if trace.words.terms.all(&[touch, threads]) == Fact::FALSE {
            return None;
        }
        let unordered = sequence.unordered(trace, self.apart, self.separators);
        if unordered == Fact::FALSE {
            return None;
        }
        let assumed = sides.map(|(side, moment)| trace.assumed_before(self.apart, side, moment));
        let fact = trace.words.terms.all(&[touch, threads, unordered, assumed[0], assumed[1]]);
        (fact != Fact::FALSE).then_some((fact, touch))
    }
}

/// Whether two stretches of memory, each an address and a length, share a byte.
fn touch(trace: &mut Trace, [a, a_bytes]: [Term; 2], [b, b_bytes]: [Term; 2]) -> Fact {
    let terms = &mut trace.words.terms;
    let gap = terms.sub(a, b);
    if let (Some(a_bytes), Some(b_bytes)) = (terms.value(a_bytes), terms.value(b_bytes)) {
        // The gap keeps its remainder by the stride, as between two fields of an array of structs.
        let parts = terms.parts(gap);
        let stride = parts.iter().filter(|part| part.0 != Product::ONE).fold(0, |common, part| gcd(common, part.1));
        let offset = parts.iter().find(|part| part.0 == Product::ONE).map_or(0, |part| part.1);
        if stride > 0 && (offset + a_bytes - 1).rem_euclid(stride) > a_bytes + b_bytes - 2 {
            return Fact::FALSE;
        }
    }
    let past = terms.scale(a_bytes, -1);
    let sides = [terms.less(gap, b_bytes), terms.less(past, gap)];
    terms.all(&sides)
}
