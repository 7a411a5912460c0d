//! Lemmas for indices of many dimensions, whose strides are products and sums of sizes.
//!
//! Two multiples of one stride are equal or a whole stride apart. That is stated for the multiples that different
//! comparisons hold, and for strides that are whole polynomials, as `n * (n + pad)` is.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashSet;

use super::factoring::{gaps_between_dividends, signs_of_product};
use super::set::Lemmas;
use crate::logic::terms::{Atom, Level, Product, Term, Terms};

const MOST_LEMMAS: usize = 160;
/// Each pass goes one dimension deeper.
const PASSES: usize = 4;
const MOST_MULTIPLES: usize = 6;

/// `asked` are the atoms of the query itself. The products in `split` need no lemma.
pub fn add(terms: &mut Terms, asked: &[Atom], split: &BTreeSet<Product>, lemmas: &mut Lemmas) {
    let mut work = lemmas.subterms.compared.clone();
    let bounds = Vec::from_iter(work.iter().filter_map(|&term| bound_in(terms, term)));
    work.extend(gaps_between_dividends(terms, asked));
    work.extend(lemmas.subterms.products.iter().map(|&product| terms.of_product(product)));
    let (mut multiples, mut seen) = (BTreeMap::<Term, Vec<Term>>::new(), FxHashSet::default());
    for _ in 0..PASSES {
        let mut found = Vec::new();
        for term in std::mem::take(&mut work) {
            for (stride, multiple) in divisions(terms, term, &bounds, split) {
                let others = multiples.entry(stride).or_default();
                found.push((0, stride, multiple));
                // Only a size makes two indices comparable.
                if terms.attributes(stride).level == Level::Launch
                    && others.len() < MOST_MULTIPLES
                    && !others.contains(&multiple)
                {
                    let gaps = Vec::from_iter(others.iter().map(|&other| terms.sub(multiple, other)));
                    found.extend(gaps.into_iter().map(|gap| (1, stride, normalised(terms, gap))));
                    others.push(multiple);
                }
            }
        }
        found.sort_by_key(|&(rank, ..)| rank);
        for (_, stride, multiple) in found {
            if seen.len() < MOST_LEMMAS && terms.value(multiple).is_none() && seen.insert((stride, multiple)) {
                let lemma = signs_of_product(terms, stride, multiple);
                lemmas.add(terms, lemma);
                work.push(multiple);
            }
        }
    }
}

/// The part of a comparison that is the same throughout the launch, if it is more than one atom.
fn bound_in(terms: &mut Terms, compared: Term) -> Option<Term> {
    let is_size =
        |product: Product| product != Product::ONE && terms.product_attributes(product).level == Level::Launch;
    let parts = Vec::from_iter(terms.parts(compared).iter().copied().filter(|part| is_size(part.0)));
    let bound = terms.of_parts(parts);
    let bound = normalised(terms, bound);
    (terms.is_integer(compared) && bound != Term::ZERO && terms.as_atom(bound).is_none()).then_some(bound)
}

/// With no common factor, and a first coefficient that is positive.
fn normalised(terms: &mut Terms, term: Term) -> Term {
    let first = terms.parts(term).iter().find(|part| part.0 != Product::ONE).map_or(1, |part| part.1.signum());
    let upward = terms.scale(term, first);
    terms.div(upward, terms.content(upward).max(1))
}

/// Each stride that a part of the term is a multiple of, with that multiple.
fn divisions(terms: &mut Terms, term: Term, bounds: &[Term], split: &BTreeSet<Product>) -> Vec<(Term, Term)> {
    let parts = terms.parts(term);
    let open = parts.iter().filter(|part| terms.factors(part.0).len() > 1 && !split.contains(&part.0));
    let atoms = BTreeSet::from_iter(open.flat_map(|part| terms.factors(part.0).to_vec()));
    if atoms.is_empty() || !terms.is_integer(term) {
        return Vec::new();
    }
    let mut strides = BTreeSet::from_iter(atoms.into_iter().map(|atom| terms.of_atom(atom)));
    strides.extend(bounds);
    strides.into_iter().filter_map(|stride| Some((stride, multiple_of(terms, term, stride)?))).collect()
}

/// Found from the stride's part of the highest degree. The lemma is true of any multiple, and useful if this one is right.
fn multiple_of(terms: &mut Terms, term: Term, stride: Term) -> Option<Term> {
    let parts = terms.parts(stride);
    let &(leading, _) = parts.iter().max_by_key(|part| terms.factors(part.0).len())?;
    let (multiple, _) = terms.factor_out(term, leading)?;
    let multiple = normalised(terms, multiple);
    let (whole, own) = (terms.mul(multiple, stride), terms.parts(term));
    terms.parts(whole).iter().all(|part| own.iter().any(|it| it.0 == part.0)).then_some(multiple)
}
