//! Guesses at a loop's invariant, from the shape of its code and from what the simulator saw. Most are wrong, and
//! [`super::invariants`] drops those.

use super::options::Hint;
use super::recurrences::{Carried, Plan, Recurrence};
use crate::exec::{Context, default_sign};
use crate::logic::{Fact, Range, Term, Terms, Variable};

const MOST_CANDIDATES: usize = 80;

/// Facts over the variables of the carried values and `iteration`. Each is about a value that has no closed form.
pub fn candidates(cx: &mut Context, plan: &Plan, iteration: Variable, hints: &[Hint]) -> Vec<Fact> {
    let integers = plan.carried.iter().filter(|value| !value.ty.is_float());
    let values = Vec::from_iter(integers.map(|it| (it, cx.read(it.start, it.ty, default_sign(it.ty), Fact::TRUE))));
    let (terms, mut found) = (&mut cx.terms, Vec::new());
    let open = Vec::from_iter(values.iter().copied().filter(|(value, _)| !value.has_closed_form()));
    for &(value, start) in &open {
        let own = value.variable.term;
        let gain = terms.sub(own, start);
        found.extend(both_ways(terms, gain));
        found.extend([terms.at_most(Term::ZERO, own), terms.less(Term::ZERO, own)]);
        found.push(terms.one_of(own, terms.range(own).powers_of_two()));
        let step =
            if let Recurrence::Strided { stride, .. } = value.recurrence { stride.term } else { terms.constant(1) };
        let most = terms.mul(step, iteration.term);
        found.push(terms.at_most(gain, most));
        for hint in hints.iter().filter(|hint| hint.reg == value.reg) {
            let ends = [Range::at_least(hint.least.into()), Range::at_most(hint.most.into())];
            found.extend(ends.map(|range| terms.within(own, range)));
            let remainder = terms.modulo(gain, hint.stride.max(1).into());
            found.push(!terms.nonzero(remainder));
        }
    }
    let is_open = |terms: &Terms, term: Term| {
        terms.symbols_in(term).iter().any(|&symbol| open.iter().any(|(value, _)| value.variable.symbol == symbol))
    };
    // A test bounds what it compares, give or take the step that is made after it.
    for term in Vec::from_iter(plan.compared.iter().copied().filter(|&term| is_open(terms, term))) {
        for slack in [0, -1, 1] {
            let moved = terms.offset(term, slack);
            found.extend(both_ways(terms, moved));
        }
    }
    for &first in &open {
        let others = values.iter().filter(|(other, _)| other.ty == first.0.ty && other.reg != first.0.reg);
        others.for_each(|&second| found.extend(relations(terms, first, second)));
    }
    let mut distinct = Vec::new();
    for fact in found.into_iter().filter(|fact| fact.positive() != Fact::TRUE) {
        if distinct.len() < MOST_CANDIDATES && !distinct.contains(&fact) {
            distinct.push(fact);
        }
    }
    distinct
}

/// `term <= 0` and `term >= 0`
fn both_ways(terms: &mut Terms, term: Term) -> [Fact; 2] {
    [terms.at_most(term, Term::ZERO), terms.at_most(Term::ZERO, term)]
}

/// Each value comes with its start. One may trail the other, make up for it, or halve as the other doubles.
fn relations(terms: &mut Terms, (a, from_a): (&Carried, Term), (b, from_b): (&Carried, Term)) -> Vec<Fact> {
    let (x, y) = (a.variable.term, b.variable.term);
    let mut found = vec![terms.less(x, y), terms.at_most(x, y), terms.at_most(y, x)];
    for sign in [-1, 1] {
        let drift = terms.linear(&[(1, x), (-1, from_a), (sign, y), (-sign, from_b)]);
        found.extend(both_ways(terms, drift));
    }
    if !b.has_closed_form() {
        let (product, at_first) = (terms.mul(x, y), terms.mul(from_a, from_b));
        let (is_kept, is_spent) = (terms.equal(product, at_first), !terms.nonzero(x));
        found.extend([terms.at_most(product, at_first), terms.any(&[is_kept, is_spent])]);
    }
    found
}
