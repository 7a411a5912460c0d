//! Guesses which thread stores to a given offset, by taking the offset apart digit by digit.
//!
//! Nothing rests on a guess: whoever uses it has Z3 check that the thread exists and that it stores there.
//! Blind spot: an offset that is not linear in the indices and the rounds, such as `(i % n) * n + i / n`.

use crate::contract::algebra::{Sort, Term, UNIT, gcd};
use crate::contract::solver::Logic;

/// A thread's or a block's index along one axis, or a loop's round.
#[derive(Clone, Copy)]
pub struct Index {
    pub variable: Term,
    /// One past its last value, if that is known.
    pub extent: Option<Term>,
}

struct Digit {
    index: Index,
    /// What one more adds to the offset.
    weight: Term,
    counts_down: bool,
}

/// Values for `indices` that may make `offset` equal `wanted`, where `guard` holds.
pub fn guess(logic: &mut Logic, indices: &[Index], offset: Term, wanted: Term, guard: Term) -> Vec<(Term, Term)> {
    let zero = logic.terms.integer(0);
    let mut values: Vec<(Term, Term)> = indices.iter().map(|index| (index.variable, zero)).collect();
    let base = logic.terms.substitute(offset, &values);
    let (mut rest, mut digits) = (logic.terms.sub(wanted, base), Vec::new());
    for &index in indices {
        let Some((weight, _)) = logic.split(offset, index.variable) else { continue };
        let weight = logic.terms.substitute(weight, &values);
        let Some(&(_, leading)) = logic.terms.parts(weight).last() else { continue };
        digits.push(Digit {
            index,
            weight: logic.terms.scale(weight, leading.above.signum()),
            counts_down: leading.above < 0,
        });
    }
    if digits.iter().all(|digit| digit.counts_down) {
        rest = logic.terms.scale(rest, -1);
        digits.iter_mut().for_each(|digit| digit.counts_down = false);
    }
    // An index that counts down is read from its last value.
    let last =
        |logic: &mut Logic, digit: &Digit| digit.index.extent.map_or(zero, |extent| logic.terms.plus(extent, -1));
    for digit in digits.iter().filter(|digit| digit.counts_down) {
        let last = last(logic, digit);
        let span = logic.terms.mul(last, digit.weight);
        rest = logic.terms.add(rest, span);
    }
    let parts: Vec<_> = digits.iter().flat_map(|digit| logic.terms.parts(digit.weight).to_vec()).collect();
    let unit = logic.terms.integer(parts.iter().fold(0, |all, part| gcd(all, part.1.above)).max(1));
    rest = logic.terms.quotient(rest, unit);
    digits.iter_mut().for_each(|digit| digit.weight = logic.terms.quotient(digit.weight, unit));
    digits.sort_by_cached_key(|digit| std::cmp::Reverse(magnitude(logic, digit.weight)));
    for digit in digits {
        let count = how_many(logic, rest, digit.weight, guard);
        let (taken, last) = (logic.terms.mul(count, digit.weight), last(logic, &digit));
        rest = logic.terms.sub(rest, taken);
        let value = if digit.counts_down { logic.terms.sub(last, count) } else { count };
        values.iter_mut().filter(|pair| pair.0 == digit.index.variable).for_each(|pair| pair.1 = value);
    }
    values
}

/// More unknown factors weigh more, then greater values.
fn magnitude(logic: &Logic, weight: Term) -> (usize, i128) {
    let degree = logic.terms.parts(weight).iter().map(|part| logic.terms.factors(part.0).len()).max();
    (degree.unwrap_or(0), logic.terms.bounds(weight).high)
}

/// `total / weight`, with the division done by hand where `total` is plainly `multiple * size + less`.
fn how_many(logic: &mut Logic, mut total: Term, weight: Term, guard: Term) -> Term {
    let [(monomial, by)] = logic.terms.parts(weight)[..] else { return logic.terms.quotient(total, weight) };
    let mut left = Vec::new();
    for &size in logic.terms.factors(monomial).iter() {
        match exactly(logic, total, size, guard) {
            Some(multiple) => total = multiple,
            None => left.push(size),
        }
    }
    let sizes = logic.terms.monomial(left);
    if sizes != UNIT {
        let (multiple, rest) = logic.split(total, sizes).unwrap_or((logic.terms.integer(0), total));
        let more = logic.terms.quotient(rest, sizes);
        total = logic.terms.add(multiple, more);
    }
    let by = logic.terms.number(Sort::Integer, by);
    logic.terms.quotient(total, by)
}

fn exactly(logic: &mut Logic, total: Term, size: Term, guard: Term) -> Option<Term> {
    let ((multiple, rest), zero) = (logic.split(total, size)?, logic.terms.integer(0));
    [0, 1].into_iter().find_map(|borrowed| {
        let extra = logic.terms.scale(size, borrowed);
        let rest = logic.terms.add(rest, extra);
        let is_less = logic.terms.in_range(rest, zero, size);
        logic.follows(guard, is_less).then(|| logic.terms.plus(multiple, -borrowed))
    })
}
