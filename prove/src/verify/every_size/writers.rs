//! Guesses which thread stores to a given offset, by taking the offset apart digit by digit.
//!
//! Nothing rests on a guess: whoever uses it has the solver check that the thread exists and that it stores there.
//! Blind spot: an offset that is not linear in the indices and the iterations, such as `(i % n) * n + i / n`.

use num_integer::Integer;

use crate::exec::Context;
use crate::logic::{AtomKind, Fact, Product, Term, Terms, Variable};

/// A thread's or a block's index along one axis, or a loop's iteration.
#[derive(Clone, Copy)]
pub struct Index {
    pub variable: Variable,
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
pub fn guess(cx: &mut Context, indices: &[Index], offset: Term, wanted: Term, guard: Fact) -> Vec<(Variable, Term)> {
    let (zero, offset) = (Term::ZERO, without_remainders(&mut cx.terms, offset));
    let mut values: Vec<(Variable, Term)> = indices.iter().map(|index| (index.variable, zero)).collect();
    let base = cx.terms.replace(offset, &values);
    let (mut rest, mut digits) = (cx.terms.sub(wanted, base), Vec::new());
    for &index in indices {
        let variable = cx.terms.parts(index.variable.term)[0].0;
        let Some((weight, _)) = cx.terms.factor_out(offset, variable) else { continue };
        let weight = cx.terms.replace(weight, &values);
        let Some(&(_, leading)) = cx.terms.parts(weight).last() else { continue };
        digits.push(Digit { index, weight: cx.terms.scale(weight, leading.signum()), counts_down: leading < 0 });
    }
    if digits.iter().all(|digit| digit.counts_down) {
        rest = cx.terms.scale(rest, -1);
        digits.iter_mut().for_each(|digit| digit.counts_down = false);
    }
    // An index that counts down is read from its last value.
    let last = |cx: &mut Context, digit: &Digit| digit.index.extent.map_or(zero, |extent| cx.terms.offset(extent, -1));
    for digit in digits.iter().filter(|digit| digit.counts_down) {
        let last = last(cx, digit);
        let span = cx.terms.mul(last, digit.weight);
        rest = cx.terms.add(rest, span);
    }
    let unit = digits.iter().fold(0, |all: i128, digit| all.gcd(&cx.terms.content(digit.weight))).max(1);
    rest = cx.terms.div(rest, unit);
    digits.iter_mut().for_each(|digit| digit.weight = cx.terms.div(digit.weight, unit));
    digits.sort_by_cached_key(|digit| std::cmp::Reverse(magnitude(cx, digit.weight)));
    for digit in digits {
        let count = how_many(cx, rest, digit.weight, guard);
        let (taken, last) = (cx.terms.mul(count, digit.weight), last(cx, &digit));
        rest = cx.terms.sub(rest, taken);
        let value = if digit.counts_down { cx.terms.sub(last, count) } else { count };
        values.iter_mut().filter(|pair| pair.0 == digit.index.variable).for_each(|pair| pair.1 = value);
    }
    values
}

/// More unknown factors weigh more, then greater values.
fn magnitude(cx: &Context, weight: Term) -> (usize, i128) {
    let degree = cx.terms.parts(weight).iter().map(|part| cx.terms.factors(part.0).len()).max();
    (degree.unwrap_or(0), cx.terms.range(weight).high)
}

/// Writes each `a % by` as `a - a / by * by`, so that an index which was taken apart and put together again is whole.
fn without_remainders(terms: &mut Terms, term: Term) -> Term {
    let mut addends = vec![(1, term)];
    for &(product, scale) in terms.parts(term).iter() {
        if let [atom] = *terms.factors(product)
            && let AtomKind::Mod(a, by) = terms.kind(atom)
            && let Some(whole) = scale.checked_mul(by)
        {
            addends.extend([(-scale, terms.of_atom(atom)), (scale, a), (-whole, terms.div(a, by))]);
        }
    }
    terms.linear(&addends)
}

/// `total / weight` rounded down, with the division done by hand where `total` is plainly `multiple * size + less`.
fn how_many(cx: &mut Context, mut total: Term, weight: Term, guard: Fact) -> Term {
    let [(product, by @ 1..)] = cx.terms.parts(weight)[..] else { return floor_quotient(cx, total, weight, guard) };
    let mut left = Vec::new();
    for &factor in cx.terms.factors(product).iter() {
        let size = cx.terms.product(vec![factor]);
        match exactly(cx, total, size, guard) {
            Some(multiple) => total = multiple,
            None => left.push(factor),
        }
    }
    if !left.is_empty() {
        let sizes = cx.terms.product(left);
        let ((multiple, rest), sizes) =
            (cx.terms.factor_out(total, sizes).unwrap_or((Term::ZERO, total)), cx.terms.of_product(sizes));
        let more = floor_quotient(cx, rest, sizes, guard);
        total = cx.terms.add(multiple, more);
    }
    cx.terms.div(total, by)
}

/// The divisor is positive where the result matters.
fn floor_quotient(cx: &mut Context, a: Term, b: Term, guard: Fact) -> Term {
    let (quotient, is_natural) = (cx.terms.quotient(a, b), cx.terms.at_most(Term::ZERO, a));
    if cx.follows(guard, is_natural) {
        return quotient;
    }
    let whole = cx.terms.mul(quotient, b);
    let is_rounded_up = cx.terms.less(a, whole);
    let correction = cx.terms.flag(is_rounded_up);
    cx.terms.sub(quotient, correction)
}

fn exactly(cx: &mut Context, total: Term, size: Product, guard: Fact) -> Option<Term> {
    let ((multiple, rest), size) = (cx.terms.factor_out(total, size)?, cx.terms.of_product(size));
    [0, 1].into_iter().find_map(|borrowed| {
        let rest = cx.terms.add_scaled(rest, borrowed, size);
        let is_less = cx.terms.between(rest, Term::ZERO, size);
        cx.follows(guard, is_less).then(|| cx.terms.offset(multiple, -borrowed))
    })
}
