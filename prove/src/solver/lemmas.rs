//! True statements that let linear arithmetic reason about loops, products and bits.
//!
//! Z3 sees a product of unknowns as one more unknown. What index arithmetic needs of products is nearly always that
//! `stride * (row - other_row)` is 0 or at least a whole stride, so that is stated for each factor that can be pulled out.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::{Concern, Doubt};
use crate::term::{Atom, AtomKind, Contents, Fact, Product, Range, Term, Terms};
use crate::threads::Side;
use crate::trace::Trace;

const MOST_LEMMAS: usize = 400;
const MOST_BITS: u32 = 12;
const LOOP_PASSES: usize = 3;

/// A doubt's own fact, then lemmas; and all that they are made of.
#[derive(Clone, Default)]
pub struct Known {
    pub facts: Vec<Fact>,
    pub contents: Contents,
}

impl Known {
    pub fn about_loops(trace: &mut Trace, doubt: &Doubt) -> Known {
        let mut known = Known::default();
        known.add(&trace.words.terms, doubt.fact);
        for _ in 0..LOOP_PASSES {
            for lemma in loop_lemmas(trace, doubt, &known.contents) {
                known.add(&trace.words.terms, lemma);
            }
        }
        known
    }

    pub fn with_arithmetic(mut self, terms: &mut Terms) -> Known {
        let atoms = self.contents.atoms.clone();
        for &atom in &atoms {
            let lemma = definition(terms, atom);
            self.add(terms, lemma);
        }
        let mut work = self.contents.compared.clone();
        work.extend(twin_gaps(terms, &atoms));
        work.extend(self.contents.products.clone().into_iter().map(|product| terms.of_product(product)));
        let (mut seen, mut next) = (FxHashSet::default(), 0);
        while let Some(&term) = work.get(next).filter(|_| self.facts.len() < MOST_LEMMAS) {
            next += 1;
            for (factor, rest) in factorings(terms, term) {
                if seen.insert((factor, rest)) {
                    let lemma = product_lemma(terms, factor, rest);
                    self.add(terms, lemma);
                    work.push(rest);
                }
            }
        }
        self
    }

    fn add(&mut self, terms: &Terms, fact: Fact) {
        if fact != Fact::TRUE && !self.facts.contains(&fact) && self.facts.len() < MOST_LEMMAS {
            self.facts.push(fact);
            self.contents.add_fact(terms, fact);
        }
    }
}

/// A thread goes on from each round before its last, and not from that one.
fn loop_lemmas(trace: &mut Trace, doubt: &Doubt, contents: &Contents) -> Vec<Fact> {
    let mut lemmas = Vec::new();
    for &atom in &contents.atoms {
        let AtomKind::Unknown { symbol, second, args } = trace.words.terms.kind(atom) else { continue };
        let Some(at) = trace.summaries.iter().position(|it| it.last == symbol || it.ended == symbol) else { continue };
        let summary = trace.summaries[at].clone();
        let (own, is_end) = (trace.words.terms.of_atom(atom), symbol == summary.ended);
        let is_common = trace.words.terms.level_of(symbol) < doubt.apart.level();
        let sides =
            [Side::First, Side::Second].into_iter().filter(|&side| is_common || (side == Side::Second) == second);
        let mut rounds = BTreeSet::from([Term::ZERO]);
        let terms = &mut trace.words.terms;
        if is_end {
            rounds.extend([own, terms.offset(own, -1)]);
        } else {
            // Only the rounds that the doubt itself names get a predecessor, or there would be no end to them.
            for &conjunct in terms.conjuncts(doubt.fact).iter() {
                let crate::term::FactKind::AtMostZero(term) = terms.fact_kind(conjunct) else { continue };
                rounds.extend(round_in(terms, term, atom).map(|round| terms.offset(round, -1)));
            }
            rounds.extend(contents.compared.iter().filter_map(|&term| round_in(terms, term, atom)));
            if matches!(doubt.concern, Concern::Divergence(_)) {
                let is_twin = |&&other: &&Atom| matches!(terms.kind(other), AtomKind::Unknown { symbol: its, .. } if its == symbol);
                let twins: Vec<Atom> = contents.atoms.iter().filter(is_twin).copied().collect();
                rounds.extend(twins.into_iter().map(|twin| terms.of_atom(twin)));
            }
        }
        let loops = [&summary.outer[..], &[at]].concat();
        for side in sides {
            let second = side == Side::Second;
            let last = trace.words.terms.atom(AtomKind::Unknown { symbol: summary.last, second, args: args.clone() });
            for &round in &rounds {
                let all_rounds = [&args[..], &[round]].concat();
                let view = trace.view(doubt.apart, side, &loops, &all_rounds);
                let terms = &mut trace.words.terms;
                let mut begun: Vec<Fact> = all_rounds.iter().map(|&round| terms.at_most(Term::ZERO, round)).collect();
                begun.push(terms.rename_fact(view, summary.entered));
                if is_end && round == own {
                    let agree = terms.equal(own, last);
                    lemmas.push(terms.implies(&begun, agree));
                }
                begun.push(terms.at_most(round, last));
                let (begun, goes_on) = (terms.all(&begun), terms.rename_fact(view, summary.continues));
                let is_earlier = terms.less(round, last);
                lemmas.extend([
                    terms.implies(&[begun, is_earlier], goes_on),
                    terms.implies(&[begun, goes_on], is_earlier),
                ]);
            }
        }
    }
    lemmas
}

/// The round of a term that compares `round <= last`, if it is an unknown plus a small constant.
fn round_in(terms: &mut Terms, term: Term, last: Atom) -> Option<Term> {
    let &(product, scale) = terms.parts(term).iter().find(|&&(product, _)| *terms.factors(product) == [last])?;
    let last = terms.of_product(product);
    let round = if scale < 0 { terms.add(term, last) } else { terms.sub(last, term) };
    let round = terms.offset(round, i128::from(scale > 0));
    let (1, atom, -1..=1) = terms.as_linear(round)? else { return None };
    // A last round is left out: to name it as a round would say that the loop ends.
    matches!(terms.kind(atom), AtomKind::Unknown { symbol, .. } if terms.level_of(symbol) == crate::term::Level::Launch)
        .then_some(round)
}

fn definition(terms: &mut Terms, atom: Atom) -> Fact {
    match terms.kind(atom) {
        AtomKind::Quotient(a, b) | AtomKind::Remainder(a, b) => {
            let (quotient, remainder) = (terms.atom(AtomKind::Quotient(a, b)), terms.atom(AtomKind::Remainder(a, b)));
            let whole = terms.mul(quotient, b);
            let whole = terms.add(whole, remainder);
            let (minus_b, mut facts) = (terms.scale(b, -1), vec![terms.equal(whole, a)]);
            for (size, opposite) in [(b, minus_b), (minus_b, b)] {
                let (is_size, within) =
                    (terms.less(Term::ZERO, size), [terms.less(remainder, size), terms.less(opposite, remainder)]);
                facts.extend(within.map(|within| terms.implies(&[is_size], within)));
            }
            for sign in [1, -1] {
                let [of_a, of_remainder] = [a, remainder].map(|term| terms.scale(term, sign));
                let (given, then) = (terms.at_most_zero(of_a), terms.at_most_zero(of_remainder));
                facts.push(terms.implies(&[given], then));
            }
            let (divides, facts) = (terms.nonzero(b), terms.all(&facts));
            terms.implies(&[divides], facts)
        }
        AtomKind::And(a, b) => {
            let own = terms.of_atom(atom);
            let range = terms.range(own);
            if !range.within(Range::unsigned(MOST_BITS)) {
                let bounded = [a, b].map(|side| {
                    let (natural, within) =
                        (terms.at_most(Term::ZERO, side), [terms.at_most(Term::ZERO, own), terms.at_most(own, side)]);
                    let within = terms.all(&within);
                    terms.implies(&[natural], within)
                });
                return terms.all(&bounded);
            }
            let mut sum = Term::ZERO;
            for bit in (0..MOST_BITS).map(|at| 1 << at).take_while(|&bit| bit <= range.high) {
                let set = [a, b].map(|side| {
                    let masked = terms.masked(side, bit);
                    terms.nonzero(masked)
                });
                let set = terms.all(&set);
                let set = terms.flag(set);
                sum = terms.add_scaled(sum, bit, set);
            }
            terms.equal(own, sum)
        }
        _ => Fact::TRUE,
    }
}

/// The differences between what two divisions by one divisor are applied to, and between their whole parts.
fn twin_gaps(terms: &mut Terms, atoms: &[Atom]) -> Vec<Term> {
    let mut divisions: Vec<(Term, Term)> = Vec::new();
    for &atom in atoms {
        match terms.kind(atom) {
            AtomKind::Div(a, by) | AtomKind::Mod(a, by) => divisions.push((terms.constant(by), a)),
            AtomKind::Quotient(a, b) | AtomKind::Remainder(a, b) => {
                let quotient = terms.atom(AtomKind::Quotient(a, b));
                divisions.extend([(b, a), (b, terms.mul(quotient, b))]);
            }
            _ => {}
        }
    }
    divisions.retain(|&(_, term)| terms.parts(term).iter().any(|&(product, _)| terms.factors(product).len() > 1));
    let pairs =
        (0..divisions.len()).flat_map(|a| (0..a).map(move |b| (a, b))).map(|(a, b)| (divisions[a], divisions[b]));
    pairs.filter(|(a, b)| a.0 == b.0).take(MOST_LEMMAS / 8).map(|(a, b)| terms.sub(a.1, b.1)).collect()
}

/// Each atom that is a factor of a product in the term, with the sum of all that it multiplies.
fn factorings(terms: &mut Terms, term: Term) -> Vec<(Atom, Term)> {
    let parts = terms.parts(term);
    let products = parts.iter().map(|&(product, _)| terms.factors(product)).filter(|factors| factors.len() > 1);
    let factors: BTreeSet<Atom> = products.flat_map(|factors| factors.to_vec()).collect();
    let pulled = factors.into_iter().map(|factor| {
        let mut rest: Vec<(Product, i128)> = Vec::new();
        for &(product, scale) in parts.iter() {
            let mut others = terms.factors(product).to_vec();
            if let Some(at) = others.iter().position(|&other| other == factor) {
                others.remove(at);
                rest.push((terms.product(others), scale));
            }
        }
        let common = rest.iter().fold(0, |common, part| crate::term::gcd(common, part.1));
        (factor, terms.sum(rest.into_iter().map(|(product, scale)| (product, scale / common)).collect()))
    });
    pulled.collect()
}

fn product_lemma(terms: &mut Terms, factor: Atom, rest: Term) -> Fact {
    let factor = terms.of_atom(factor);
    let whole = terms.mul(factor, rest);
    let (rest_is_zero, whole_is_zero) = (!terms.nonzero(rest), !terms.nonzero(whole));
    let mut facts = vec![terms.implies(&[rest_is_zero], whole_is_zero)];
    for (factor_sign, rest_sign) in [(1, 1), (1, -1), (-1, 1), (-1, -1)] {
        let (size, times) = (terms.scale(factor, factor_sign), terms.scale(rest, rest_sign));
        let whole = terms.scale(whole, factor_sign * rest_sign);
        let (given, then) =
            ([terms.at_most(Term::ZERO, size), terms.less(Term::ZERO, times)], terms.at_most(size, whole));
        facts.push(terms.implies(&given, then));
    }
    terms.all(&facts)
}
