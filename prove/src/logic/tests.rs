//! The normal form, the ranges and substitution.

use num_rational::Ratio;

use super::{Binder, Bitwise, Bounds, Fact, Level, Range, Signature, Sort, Term, Terms, Variable};

pub fn integers<const N: usize>(terms: &mut Terms, range: Range) -> [Variable; N] {
    [(); N].map(|()| terms.variable(Signature::integer("x", Level::Thread, Bounds::of(range))))
}

pub fn real(terms: &mut Terms) -> Term {
    terms.unknown(Signature { sort: Sort::Real, ..Signature::integer("r", Level::Thread, Bounds::ANY) }, &[])
}

fn start<const N: usize>(range: Range) -> (Terms, [Term; N]) {
    let mut terms = Terms::default();
    let variables = integers::<N>(&mut terms, range).map(|variable| variable.term);
    (terms, variables)
}

#[test]
fn equal_polynomials_are_one_term() {
    let (mut terms, [x, y]) = start(Range::ANY);
    let (sum, difference) = (terms.add(x, y), terms.sub(x, y));
    let [xx, yy] = [x, y].map(|it| terms.mul(it, it));
    assert_eq!(terms.mul(sum, difference), terms.sub(xx, yy));
    assert_eq!(terms.sub(sum, sum), Term::ZERO);
}

#[test]
fn reductions_are_one_term_in_any_order() {
    let (mut terms, [x, y, z]) = start(Range::signed(32));
    let xor = |terms: &mut Terms, a, b| terms.bitwise(Bitwise::Xor, a, b);
    for join in [Terms::min, Terms::max, Terms::add, xor] {
        let (left, right) = (join(&mut terms, x, y), join(&mut terms, z, y));
        assert_eq!(join(&mut terms, left, z), join(&mut terms, right, x));
    }
    let both = xor(&mut terms, x, y);
    assert_eq!(xor(&mut terms, both, y), x);
}

#[test]
fn ranges_settle_comparisons_and_remainders() {
    let (mut terms, [lane, row]) = start(Range::new(0, 31));
    let index = terms.add_scaled(lane, 32, row);
    assert_eq!(terms.range(index), Range::new(0, 1023));
    assert_eq!((terms.div(index, 32), terms.modulo(index, 32)), (row, lane));
    assert_eq!(terms.within(index, Range::at_most(1023)), Fact::TRUE);
    assert_eq!(terms.within(index, Range::at_least(1024)), Fact::FALSE);
    assert!(terms.within(index, Range::at_most(1022)).positive() != Fact::TRUE);
}

#[test]
fn only_integers_cannot_lie_between_two_whole_numbers() {
    let (mut terms, [x]) = start(Range::ANY);
    let (r, one) = (real(&mut terms), terms.constant(1));
    let [twice_x, twice_r] = [x, r].map(|it| terms.scale(it, 2));
    assert_eq!(terms.equal(twice_x, one), Fact::FALSE);
    assert_ne!(terms.equal(twice_r, one), Fact::FALSE);
}

#[test]
fn fractions_are_exact() {
    let mut terms = Terms::default();
    let r = real(&mut terms);
    let shares = [2, 3, 6].map(|below| {
        let share = terms.fraction(Ratio::new(1, below));
        terms.mul(r, share)
    });
    assert_eq!(terms.total(&shares), r);
    let half = terms.fraction(Ratio::new(1, 2));
    assert_eq!((terms.value(half), terms.is_flag(half), terms.less(Term::ZERO, half)), (None, false, Fact::TRUE));
}

#[test]
fn the_arms_of_a_branch_join_to_its_guard() {
    let (mut terms, [x, y]) = start(Range::ANY);
    let [outer, inner] = [x, y].map(|it| terms.at_most_zero(it));
    let arms = [inner, !inner].map(|side| terms.and(outer, side));
    assert_eq!(terms.any(&arms), outer);
    assert_eq!(terms.all(&arms), Fact::FALSE);
}

#[test]
fn a_conditional_addition_is_the_addition_of_a_conditional() {
    let (mut terms, [sum, x]) = start(Range::ANY);
    let (condition, more) = (terms.at_most_zero(x), terms.add(sum, x));
    let addend = terms.choose(condition, x, Term::ZERO);
    assert_eq!(terms.choose(condition, more, sum), terms.add(sum, addend));
}

#[test]
fn an_outer_wrap_around_undoes_an_inner_one() {
    let (mut terms, [x, y]) = start(Range::signed(32));
    let sum = terms.add(x, y);
    let wrapped = terms.wrap(sum, Range::signed(32));
    let back = terms.sub(wrapped, y);
    assert_ne!(back, x);
    assert_eq!(terms.wrap(back, Range::signed(32)), x);
}

#[test]
fn a_polynomial_that_outgrows_its_coefficients_keeps_a_true_range() {
    let (mut terms, [x]) = start(Range::new(1, 2));
    let huge = (0..5).fold(x, |term, _| terms.scale(term, 1 << 62));
    let shrunk = terms.div(huge, 1 << 100);
    assert_eq!(terms.less(Term::ZERO, huge), Fact::TRUE);
    assert_eq!((terms.value(shrunk), terms.range(shrunk).ends()[1]), (None, None));
}

#[test]
fn a_second_thread_shares_only_the_symbols_below_its_level() {
    let mut terms = Terms::default();
    let [size, block, thread] = [Level::Launch, Level::Block, Level::Thread]
        .map(|it| terms.unknown(Signature::integer("x", it, Bounds::ANY), &[]));
    for (level, shared) in [(Level::Thread, [true, true, false]), (Level::Block, [true, false, false])] {
        let second = terms.substitution(Some(level), &[]);
        assert_eq!([size, block, thread].map(|it| terms.substitute(second, it) == it), shared);
    }
}

#[test]
fn substitution_leaves_a_bound_variable_alone() {
    let mut terms = Terms::default();
    let ([end], variable, three) = (integers(&mut terms, Range::ANY), terms.bound_variable(0), terms.constant(3));
    let parts = Binder { variable, from: Term::ZERO, to: end.term, body: variable.term };
    let sum = terms.sum(parts);
    assert_eq!(terms.replace(sum, &[(variable, three)]), sum);
    assert_eq!(terms.replace(sum, &[(end, three)]), terms.sum(Binder { to: three, ..parts }));
    assert_eq!(terms.replace(sum, &[(end, Term::ZERO)]), Term::ZERO);
}
