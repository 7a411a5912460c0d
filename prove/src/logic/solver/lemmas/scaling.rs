//! Lemmas that show two indices equal, or one within bounds: each comparison, multiplied by a size of the launch.
//!
//! From `row < rows` comes `row * cols + cols <= rows * cols`, which is linear in the two products.
//! Blind spot: products of two values that both vary within a launch.

use std::collections::BTreeSet;

use super::set::Lemmas;
use crate::logic::subterms::Subterms;
use crate::logic::terms::{AtomKind, Level, Product, Sort, Term, Terms};

/// A scaled comparison brings in new products, whose own comparisons the next pass scales.
const PASSES: usize = 3;

pub fn add(terms: &mut Terms, lemmas: &mut Lemmas) {
    let mut products = lemmas.subterms.products.clone();
    products.retain(|&product| terms.product_attributes(product).sort == Sort::Integer);
    let sizes = sizes(terms, &products);
    if sizes.is_empty() {
        return;
    }
    let compared = comparisons(terms, &lemmas.subterms, &products);
    let equations = Vec::from_iter(compared.iter().copied().filter(|&side| compared.contains(&terms.offset(side, 1))));
    for size in sizes {
        let mut open = compared.clone();
        // From `a * n + b == c * n + d` it matters how `a` and `c` compare.
        for &side in &equations {
            if let Some((multiple, _)) = terms.factor_out(side, size) {
                open.extend(equation(terms, multiple));
            }
        }
        let mut scaled: BTreeSet<Product> = products.iter().filter_map(|&it| terms.cofactor(it, size)).collect();
        scaled.remove(&Product::ONE);
        for _ in 0..PASSES {
            let matters = |&side: &Term| terms.parts(side).iter().any(|part| scaled.contains(&part.0));
            for side in Vec::from_iter(open.iter().copied().filter(matters)) {
                open.remove(&side);
                let parts = terms.parts(side);
                let is_plain = |product: Product| terms.factors(product).len() <= 1 || scaled.contains(&product);
                if lemmas.has_room() && parts.iter().all(|part| is_plain(part.0)) {
                    scaled.extend(parts.iter().map(|part| part.0).filter(|&product| product != Product::ONE));
                    scale(terms, side, size, lemmas);
                }
            }
        }
    }
}

/// The factors that are the same throughout the launch, one by one and together.
fn sizes(terms: &mut Terms, products: &[Product]) -> BTreeSet<Product> {
    let mut sizes = BTreeSet::new();
    for &product in products {
        let factors = terms.factors(product);
        let fixed =
            Vec::from_iter(factors.iter().copied().filter(|&it| terms.atom_attributes(it).level == Level::Launch));
        sizes.extend(fixed.iter().map(|&factor| terms.product(vec![factor])));
        sizes.extend((fixed.len() > 1 && fixed.len() < factors.len()).then(|| terms.product(fixed)));
    }
    sizes
}

/// The two comparisons with 0 that tell whether the term is 0.
fn equation(terms: &mut Terms, term: Term) -> [Term; 2] {
    [term, terms.offset(term, 1)]
}

/// The integers that the query compares with 0, itself or through the definitions and the ranges of its atoms.
fn comparisons(terms: &mut Terms, subterms: &Subterms, products: &[Product]) -> BTreeSet<Term> {
    let (mut compared, mut bounded) = (BTreeSet::from_iter(subterms.compared.iter().copied()), products.to_vec());
    for &atom in &subterms.atoms {
        let own = terms.of_atom(atom);
        bounded.push(terms.product(vec![atom]));
        let equals = match terms.kind(atom) {
            AtomKind::Flag(_) => vec![Term::ZERO],
            AtomKind::Choice(_, yes, no) => vec![yes, no],
            AtomKind::Min(operands) => operands.to_vec(),
            kind @ (AtomKind::Div(a, by) | AtomKind::Mod(a, by)) => {
                let quotient = terms.div(a, by);
                let remainder = terms.add_scaled(a, -by, quotient);
                compared.extend([terms.offset(remainder, 1), terms.offset(remainder, 1 - by)]);
                Vec::from_iter(matches!(kind, AtomKind::Mod(..)).then_some(remainder))
            }
            _ => Vec::new(),
        };
        for value in equals {
            let gap = terms.sub(own, value);
            compared.extend(equation(terms, gap));
        }
    }
    for product in bounded {
        let (own, [low, high]) = (terms.of_product(product), terms.product_range(product).ends());
        compared.extend(low.map(|low| terms.offset(own, 1 - low)));
        compared.extend(high.map(|high| terms.offset(own, -high)));
    }
    compared.retain(|&side| terms.is_integer(side));
    compared
}

/// Multiplies `side <= 0`, and its negation, by a size that is not negative.
fn scale(terms: &mut Terms, side: Term, size: Product, lemmas: &mut Lemmas) {
    let (size, negated) = (terms.of_product(size), terms.scale(side, -1));
    let is_natural = terms.at_most(Term::ZERO, size);
    for side in [side, terms.offset(negated, 1)] {
        let (holds, product) = (terms.at_most_zero(side), terms.mul(side, size));
        let conclusion = terms.at_most_zero(product);
        lemmas.add_implication(terms, &[holds, is_natural], conclusion);
    }
}
