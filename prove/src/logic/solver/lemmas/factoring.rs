//! Lemmas that tell two indices apart.
//!
//! Z3 sees a product of unknowns as one more unknown. What a race proof needs of products is nearly always that
//! `stride * (row - other_row)` is 0 or at least a whole stride, so that is stated for each factor that can be pulled out.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::set::Lemmas;
use crate::logic::terms::{Atom, AtomKind, Fact, Term, Terms};

const MOST_GAPS: usize = 50;

/// `asked` are the atoms of the query itself.
pub fn add(terms: &mut Terms, asked: &[Atom], lemmas: &mut Lemmas) {
    let mut work = lemmas.subterms.compared.clone();
    work.extend(gaps_between_dividends(terms, asked));
    work.extend(lemmas.subterms.products.iter().map(|&product| terms.of_product(product)));
    work.retain(|&term| terms.is_integer(term));
    let (mut seen, mut next) = (FxHashSet::default(), 0);
    while let Some(&term) = work.get(next).filter(|_| lemmas.has_room()) {
        next += 1;
        for (factor, rest) in factorings(terms, term) {
            if seen.insert((factor, rest)) {
                let lemma = signs_of_product(terms, factor, rest);
                lemmas.add(terms, lemma);
                work.push(rest);
            }
        }
    }
}

/// For two divisions by one divisor, the difference of their dividends, and of their whole parts.
pub fn gaps_between_dividends(terms: &mut Terms, atoms: &[Atom]) -> Vec<Term> {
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
    let pairs = (0..divisions.len()).flat_map(|a| (0..a).map(move |b| (a, b)));
    let alike = pairs.map(|(a, b)| (divisions[a], divisions[b])).filter(|(a, b)| a.0 == b.0);
    alike.take(MOST_GAPS).map(|(a, b)| terms.sub(a.1, b.1)).collect()
}

/// Each atom that is a factor of a product in the term, with the sum of all that it multiplies.
fn factorings(terms: &mut Terms, term: Term) -> Vec<(Term, Term)> {
    let parts = terms.parts(term);
    let products = parts.iter().map(|&(product, _)| terms.factors(product)).filter(|factors| factors.len() > 1);
    let factors: BTreeSet<Atom> = products.flat_map(|factors| factors.to_vec()).collect();
    let pulled = factors.into_iter().filter_map(|factor| {
        let divisor = terms.product(vec![factor]);
        let (multiple, _) = terms.factor_out(term, divisor)?;
        Some((terms.of_atom(factor), terms.div(multiple, terms.content(multiple))))
    });
    pulled.collect()
}

/// `factor * rest` is 0 if `rest` is, and otherwise at least as far from 0 as `factor`.
pub fn signs_of_product(terms: &mut Terms, factor: Term, rest: Term) -> Fact {
    let whole = terms.mul(factor, rest);
    let (rest_is_zero, whole_is_zero) = (!terms.nonzero(rest), !terms.nonzero(whole));
    let mut facts = vec![terms.implies(&[rest_is_zero], whole_is_zero)];
    for (factor_sign, rest_sign) in [(1, 1), (1, -1), (-1, 1), (-1, -1)] {
        let (size, times) = (terms.scale(factor, factor_sign), terms.scale(rest, rest_sign));
        let whole = terms.scale(whole, factor_sign * rest_sign);
        let (conditions, then) =
            ([terms.at_most(Term::ZERO, size), terms.less(Term::ZERO, times)], terms.at_most(size, whole));
        facts.push(terms.implies(&conditions, then));
    }
    terms.all(&facts)
}
