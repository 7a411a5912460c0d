//! Asks the solver what the premises imply of each variable of the launch.
//!
//! A size that is known to be positive needs no case for its sign in a division or an unsigned index, and one that is
//! known to be a power of two can be put in value by value.

use super::inputs::Case;
use super::trace::Trace;
use crate::exec::Context;
use crate::logic::solver::{Method, Query, in_fresh_context};
use crate::logic::{Fact, Range, Subterms};

const WORK_PER_QUERY: u64 = 30_000;
/// Each is tried only if the one before it holds.
const LOWS: [i128; 2] = [0, 1];
const HIGHS: [i128; 4] = [1 << 22, 1 << 16, 1 << 13, 1 << 10];

/// Narrower cases that together cover all of `case` that the premises allow. Empty if none were found.
pub fn sharpened(trace: &mut Trace, case: &Case) -> Vec<Case> {
    let (holds, mut subterms) = (trace.holds_throughout(), Subterms::default());
    let (cx, mut narrowed, mut listed) = (&mut trace.cx, case.clone(), None);
    subterms.add_fact(&cx.terms, holds);
    let follows = |cx: &mut Context, fact: Fact| {
        let facts = [holds, !fact];
        cx.solver.check(&mut cx.terms, Query::new(&facts, Method::Factoring, WORK_PER_QUERY)).is_unsat()
    };
    in_fresh_context(|| {
        for (var, &term) in trace.inputs.vars.iter().enumerate() {
            let range = cx.terms.range(term);
            if !cx.terms.as_atom(term).is_some_and(|atom| subterms.atoms.contains(&atom)) {
                continue;
            }
            let values =
                cx.terms.likely_values(term, &subterms).filter(|it| it.len() as i128 <= range.high - range.low);
            if let Some(values) = values.filter(|_| listed.is_none()) {
                let is_listed = cx.terms.one_of(term, values.iter().copied());
                listed = follows(cx, is_listed).then_some((var, values));
            }
            for bounds in [&LOWS.map(Range::at_least)[..], &HIGHS.map(Range::at_most)] {
                for &bound in bounds.iter().filter(|&&bound| !range.within(bound)) {
                    let is_within = cx.terms.within(term, bound);
                    if !follows(cx, is_within) {
                        break;
                    }
                    narrowed.narrow(var, bound);
                }
            }
        }
    });
    match listed {
        Some((var, values)) => values.into_iter().map(|value| narrowed.pinned(var, value)).collect(),
        None => Vec::from_iter((narrowed != *case).then_some(narrowed)),
    }
}
