//! Pairs of accesses that may touch the same bytes with nothing ordering them.
//!
//! Blind spots: fences and atomics order nothing here, and stores of one value conflict like any others.

use std::collections::BTreeSet;

use cufix_ir::conflict::{Conflict, classify};
use num_integer::Integer;

use super::obligation::{Obligation, Property};
use super::order::{Interval, SyncEvent, Warps};
use super::pairs::{Pair, Side};
use super::regions::{Area, Overlap, Regions};
use super::trace::{Access, Action, Trace};
use super::verdict::Reason;
use crate::logic::{Fact, Product, Term, Terms};

const MOST_WORK: u64 = 10_000_000;

pub struct Conflicts<'a> {
    pub regions: Regions<'a>,
    pub pair: Pair,
    pub syncs: &'a [SyncEvent],
    pub warps: Warps,
    /// Whether two atomics count too, or two calls of `printf`. They never race, but a barrier may be there to order them.
    pub order_matters: bool,
    /// Which intervals to ask about.
    pub picks: &'a dyn Fn(&Trace, &Interval) -> bool,
}

impl Conflicts<'_> {
    /// For the pairs that simplification alone does not settle.
    pub fn obligations(&self, trace: &mut Trace) -> Result<Vec<Obligation>, Reason> {
        let threads = trace.two_threads(self.pair);
        let accesses = Vec::from_iter((0..).zip(&trace.events).filter_map(|(at, event)| match &event.action {
            Action::Access(access) => Some((at, access.clone())),
            _ => None,
        }));
        let (mut obligations, barriers) = (Vec::new(), self.unconditional_barriers(trace));
        for (count, later) in accesses.iter().enumerate().filter(|_| threads != Fact::FALSE) {
            let barrier = barriers.range(..later.0).next_back();
            let since = accesses[..=count].iter().rev().take_while(|(at, _)| Some(at) > barrier);
            for earlier in since.filter(|(_, earlier)| self.must_be_ordered(earlier, &later.1)) {
                let overlap =
                    self.regions.overlap_of(&earlier.1.area, &later.1.area, self.pair == Pair::DifferentBlocks);
                if overlap == Overlap::Never {
                    continue;
                }
                let directions = [(earlier, later), (later, earlier)];
                for ((a, first), (b, second)) in directions.into_iter().take(1 + usize::from(earlier.0 != later.0)) {
                    for interval in Interval::all(trace, *a, *b) {
                        obligations.extend(self.obligation(trace, &interval, [first, second], overlap, threads));
                    }
                }
                if trace.cx.terms.work > MOST_WORK {
                    return Err(Reason::TooManyPairs);
                }
            }
        }
        Ok(obligations)
    }

    /// The barriers that every thread passes exactly once. No pair across one needs a look.
    fn unconditional_barriers(&self, trace: &Trace) -> BTreeSet<usize> {
        let events = self.syncs.iter().filter(|it| it.is_passed_by_all).map(|it| it.event);
        events.filter(|&at| trace.events[at].loops.is_empty() && trace.events[at].guard == Fact::TRUE).collect()
    }

    fn must_be_ordered(&self, a: &Access, b: &Access) -> bool {
        match classify(a.kind, b.kind, self.pair.distance(), false) {
            Conflict::None => false,
            conflict => self.order_matters || conflict.is_race() && !matches!(a.area, Area::Service(_)),
        }
    }

    /// `threads` says that the two threads exist. `None` if the accesses plainly cannot meet.
    fn obligation(
        &self,
        trace: &mut Trace,
        interval: &Interval,
        accesses: [&Access; 2],
        overlap: Overlap,
        threads: Fact,
    ) -> Option<Obligation> {
        if !(self.picks)(trace, interval) {
            return None;
        }
        let sides = [(Side::First, &interval.earlier), (Side::Second, &interval.later)];
        let ranges = [0, 1].map(|at| {
            let Area::Bytes { address, length, .. } = accesses[at].area else { return None };
            let view = trace.view_at(self.pair, sides[at].0, sides[at].1);
            Some([address, length].map(|term| trace.cx.terms.substitute(view, term)))
        });
        let overlaps = match ranges {
            [Some(first), Some(second)] if overlap == Overlap::ByAddress => {
                share_byte(&mut trace.cx.terms, first, second)
            }
            _ => Fact::TRUE,
        };
        let is_possible = |&fact: &Fact| fact != Fact::FALSE;
        let meet = Some(trace.cx.terms.and(overlaps, threads)).filter(is_possible)?;
        let unordered = Some(interval.unordered(trace, self.pair, self.syncs, self.warps)).filter(is_possible)?;
        let [first, second] = sides.map(|(side, instance)| trace.assumed_before(self.pair, side, instance));
        let violation = Some(trace.cx.terms.all(&[meet, unordered, first, second])).filter(is_possible)?;
        let [a, b] = sides.map(|(_, instance)| trace.events[instance.event].inst);
        Some(Obligation {
            property: Property::NoRace(a, b, overlap),
            violation,
            overlap: Some(overlaps),
            pair: self.pair,
        })
    }
}

/// Each range is an address and a length.
pub fn share_byte(terms: &mut Terms, [a, a_bytes]: [Term; 2], [b, b_bytes]: [Term; 2]) -> Fact {
    let gap = terms.sub(a, b);
    if let (Some(a_bytes), Some(b_bytes)) = (terms.value(a_bytes), terms.value(b_bytes)) {
        // The gap keeps its remainder by the stride, as between two fields of an array of structs.
        let parts = terms.parts(gap);
        let stride = parts.iter().filter(|part| part.0 != Product::ONE).fold(0, |all: i128, part| all.gcd(&part.1));
        let offset = terms.constant_part(gap);
        if stride > 0 && (offset + a_bytes - 1).rem_euclid(stride) > a_bytes + b_bytes - 2 {
            return Fact::FALSE;
        }
    }
    let past = terms.scale(a_bytes, -1);
    let sides = [terms.less(gap, b_bytes), terms.less(past, gap)];
    terms.all(&sides)
}
