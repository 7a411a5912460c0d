//! What holds of one atom: the axioms of a function, and the laws of division and of bits.

use super::set::Lemmas;
use crate::logic::range::Range;
use crate::logic::solver::query::{Axiom, Theory};
use crate::logic::terms::{Atom, AtomKind, Bitwise, Fact, Term, Terms};

/// A wider bitwise and is only bounded, not written out bit by bit.
const MOST_BITS: u32 = 12;
const MOST_BITWISE_OPERANDS: usize = 4;

pub fn add(terms: &mut Terms, theory: &Theory, atom: Atom, lemmas: &mut Lemmas) {
    let lemma = match terms.kind(atom) {
        AtomKind::Apply { symbol, args, .. } => {
            for Axiom { parameters, fact } in theory.axioms.get(&symbol).into_iter().flatten() {
                let values = Vec::from_iter(parameters.iter().copied().zip(args.iter().copied()));
                let (applies, fact) = (terms.keep_bounds(&values), terms.replace_in_fact(*fact, &values));
                lemmas.add_implication(terms, &[applies], fact);
            }
            return;
        }
        AtomKind::Quotient(a, b) | AtomKind::Remainder(a, b) => division(terms, a, b),
        AtomKind::Bitwise(..) if let Some(tested) = terms.as_power_test(atom) => power_test(terms, atom, tested),
        AtomKind::Bitwise(op, operands) if operands.len() <= MOST_BITWISE_OPERANDS => {
            let (own, sides) = (terms.of_atom(atom), [operands[0], terms.bitwise_atom(op, &operands[1..])]);
            if op == Bitwise::And {
                bitwise_and(terms, own, sides)
            } else {
                let common = terms.bitwise_atom(Bitwise::And, &[sides[0].min(sides[1]), sides[0].max(sides[1])]);
                let value = terms.bitwise_from_and(op, sides, common);
                terms.equal(own, value)
            }
        }
        _ => return,
    };
    lemmas.add(terms, lemma);
}

/// `a == a / b * b + a % b`, and the remainder is smaller than `b` and has the sign of `a`.
fn division(terms: &mut Terms, a: Term, b: Term) -> Fact {
    let (quotient, remainder) = (terms.atom(AtomKind::Quotient(a, b)), terms.atom(AtomKind::Remainder(a, b)));
    let whole = terms.mul(quotient, b);
    let whole = terms.add(whole, remainder);
    let (minus_b, mut facts) = (terms.scale(b, -1), vec![terms.equal(whole, a)]);
    for (size, opposite) in [(b, minus_b), (minus_b, b)] {
        let is_size = terms.less(Term::ZERO, size);
        let within = [terms.less(remainder, size), terms.less(opposite, remainder)];
        facts.extend(within.map(|within| terms.implies(&[is_size], within)));
    }
    for sign in [1, -1] {
        let [of_a, of_remainder] = [a, remainder].map(|term| terms.scale(term, sign));
        let (condition, then) = (terms.at_most_zero(of_a), terms.at_most_zero(of_remainder));
        facts.push(terms.implies(&[condition], then));
    }
    let (past, are_natural) = (terms.offset(a, 1), [terms.at_most(Term::ZERO, a), terms.less(Term::ZERO, b)]);
    let shrinks = terms.between(quotient, Term::ZERO, past);
    facts.push(terms.implies(&are_natural, shrinks));
    let (divides, facts) = (terms.nonzero(b), terms.all(&facts));
    terms.implies(&[divides], facts)
}

/// `x & (x - 1)` takes away the lowest bit that is set in `x`.
fn power_test(terms: &mut Terms, atom: Atom, x: Term) -> Fact {
    let (own, twice, range) = (terms.of_atom(atom), terms.scale(x, 2), terms.range(x));
    let (is_negative, is_zero) = (terms.less(x, Term::ZERO), !terms.nonzero(own));
    let is_narrow = terms.within(x, Range::unsigned(64));
    let is_power = terms.one_of(x, range.powers_of_two());
    let (agree, past) = (terms.choose_fact(is_power, is_zero, !is_zero), terms.offset(x, 1));
    let (shrinks, grows) = (terms.between(own, Term::ZERO, past), terms.between(own, twice, x));
    let facts = [terms.implies(&[is_narrow], agree), terms.choose_fact(is_negative, grows, shrinks)];
    terms.all(&facts)
}

fn bitwise_and(terms: &mut Terms, own: Term, sides: [Term; 2]) -> Fact {
    let range = terms.range(own);
    if !range.within(Range::unsigned(MOST_BITS)) {
        let bounded = sides.map(|side| {
            let (is_natural, past) = (terms.at_most(Term::ZERO, side), terms.offset(side, 1));
            let within = terms.between(own, Term::ZERO, past);
            terms.implies(&[is_natural], within)
        });
        return terms.all(&bounded);
    }
    let mut sum = Term::ZERO;
    for bit in (0..MOST_BITS).map(|at| 1 << at).take_while(|&bit| bit <= range.high) {
        let set = sides.map(|side| {
            let masked = terms.masked(side, bit);
            terms.nonzero(masked)
        });
        let set = terms.all(&set);
        let set = terms.flag(set);
        sum = terms.add_scaled(sum, bit, set);
    }
    terms.equal(own, sum)
}
