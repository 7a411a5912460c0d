//! What each method can prove, and that none proves too much.

use super::{Answer, Axiom, Method, Query, Solver, in_fresh_context};
use crate::logic::tests::{integers, real};
use crate::logic::{Binder, Bitwise, Bounds, Fact, Level, Range, Signature, Term, Terms};

const WORK: u64 = 1_000_000;

fn solver() -> Solver {
    Solver { budget: WORK, ..Solver::default() }
}

fn is_unsat(terms: &mut Terms, facts: &[Fact], method: Method) -> bool {
    in_fresh_context(|| solver().check(terms, Query::new(facts, method, WORK)).is_unsat())
}

fn size(terms: &mut Terms) -> Term {
    terms.unknown(Signature::integer("n", Level::Launch, Bounds::of(Range::new(0, 1 << 20))), &[])
}

fn row_major(terms: &mut Terms, row: Term, width: Term, column: Term) -> Term {
    let start = terms.mul(row, width);
    terms.add(start, column)
}

#[test]
fn two_rows_share_no_index_unless_a_column_is_too_great() {
    let terms = &mut Terms::default();
    let ([a, b, x, y], width) = (integers(terms, Range::new(0, 1 << 20)).map(|it| it.term), size(terms));
    let (first, second) = (row_major(terms, a, width, x), row_major(terms, b, width, y));
    let facts = [terms.equal(first, second), !terms.equal(a, b), terms.less(x, width), terms.less(y, width)];
    for method in [Method::Factoring, Method::Scaling] {
        assert!(is_unsat(terms, &facts, method), "{method:?}");
        assert!(!is_unsat(terms, &facts[..3], method), "{method:?}");
    }
}

#[test]
fn scaling_keeps_an_index_within_its_matrix() {
    let terms = &mut Terms::default();
    let ([row, column], rows, columns) = (integers(terms, Range::NATURAL).map(|it| it.term), size(terms), size(terms));
    let (index, count) = (row_major(terms, row, columns, column), terms.mul(rows, columns));
    let facts = [terms.at_most(count, index), terms.less(row, rows), terms.less(column, columns)];
    assert!(is_unsat(terms, &facts, Method::Scaling));
    assert!(!is_unsat(terms, &facts[..2], Method::Scaling));
}

#[test]
fn exclusive_or_with_one_value_is_a_permutation_and_or_is_not() {
    let terms = &mut Terms::default();
    let [a, b, mask] = integers(terms, Range::new(0, 7)).map(|it| it.term);
    for (op, is_permutation) in [(Bitwise::Xor, true), (Bitwise::Or, false)] {
        let [x, y] = [a, b].map(|it| terms.bitwise(op, it, mask));
        let facts = [terms.equal(x, y), !terms.equal(a, b)];
        assert_eq!(is_unsat(terms, &facts, Method::BitVectors), is_permutation);
        assert_eq!(is_unsat(terms, &facts, Method::Factoring), is_permutation);
    }
}

#[test]
fn a_square_is_not_negative_only_to_an_exact_method() {
    let terms = &mut Terms::default();
    let r = real(terms);
    let square = terms.mul(r, r);
    let facts = [terms.less(square, Term::ZERO)];
    assert!(is_unsat(terms, &facts, Method::Nonlinear) && !is_unsat(terms, &facts, Method::Scaling));
    assert!(matches!(solver().check(terms, Query::new(&facts, Method::BitVectors, WORK)), Answer::Unsuitable));
}

#[test]
fn a_forall_speaks_of_the_elements_in_its_range() {
    let terms = &mut Terms::default();
    let array = terms.declare(Signature::integer("array", Level::Thread, Bounds::ANY));
    let ([at], variable, to) = (integers(terms, Range::NATURAL), terms.bound_variable(0), size(terms));
    let [body, own] = [variable.term, at.term].map(|index| {
        let offset = terms.scale(index, 4);
        let element = terms.apply(array, &[offset]);
        terms.at_most_zero(element)
    });
    let facts = [terms.for_all(Binder { variable, from: Term::ZERO, to, body }), !own, terms.less(at.term, to)];
    assert!(is_unsat(terms, &facts, Method::Scaling));
    assert!(!is_unsat(terms, &facts[..2], Method::Scaling));
}

#[test]
fn a_sum_grows_by_its_next_term() {
    let terms = &mut Terms::default();
    let (variable, end) = (terms.bound_variable(0), size(terms));
    let [short, long] =
        [end, terms.offset(end, 1)].map(|to| terms.sum(Binder { variable, from: Term::ZERO, to, body: variable.term }));
    let grown = terms.add(short, end);
    let [right, wrong] = [grown, short].map(|it| !terms.equal(long, it));
    assert!(is_unsat(terms, &[right], Method::Scaling) && !is_unsat(terms, &[wrong], Method::Scaling));
}

#[test]
fn an_axiom_holds_only_within_the_bounds_of_its_parameter() {
    let (terms, mut solver) = (&mut Terms::default(), solver());
    let ([parameter], function) =
        (integers(terms, Range::new(0, 9)), terms.declare(Signature::integer("f", Level::Thread, Bounds::ANY)));
    let is_positive = |terms: &mut Terms, arg| {
        let value = terms.apply(function, &[arg]);
        terms.less(Term::ZERO, value)
    };
    solver
        .theory
        .axioms
        .insert(function, vec![Axiom { parameters: vec![parameter], fact: is_positive(terms, parameter.term) }]);
    let proved = [9, 10].map(|arg| {
        let arg = terms.constant(arg);
        let facts = [!is_positive(terms, arg)];
        solver.check(terms, Query::new(&facts, Method::Scaling, WORK)).is_unsat()
    });
    assert_eq!(proved, [true, false]);
}

#[test]
fn a_model_meets_the_preferences_that_it_can() {
    let terms = &mut Terms::default();
    let [x] = integers(terms, Range::ANY).map(|it| it.term);
    let facts = [terms.within(x, Range::at_least(5))];
    let preferences = &[Range::point(70), Range::at_most(0)].map(|range| terms.within(x, range));
    let answer = solver().check(terms, Query { preferences, ..Query::new(&facts, Method::Factoring, WORK) });
    assert!(matches!(&answer, Answer::Sat(model) if model.integer(terms, x) == Some(70)), "{answer:?}");
}

#[test]
fn a_spent_budget_proves_nothing() {
    let terms = &mut Terms::default();
    let [x, y] = integers(terms, Range::ANY).map(|it| it.term);
    let facts = [terms.less(x, y), terms.less(y, Term::ZERO), terms.less(Term::ZERO, x)];
    let answers = [WORK, 1, 0]
        .map(|budget| Solver { budget, ..solver() }.check(terms, Query::new(&facts, Method::Factoring, WORK)));
    assert!(matches!(answers, [Answer::Unsat, Answer::Unknown, Answer::Unknown]), "{answers:?}");
}
