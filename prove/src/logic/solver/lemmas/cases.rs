//! Lemmas that make a product, a division or a mask linear for each likely value of one operand, such as a stride that
//! doubles.

use std::collections::BTreeSet;

use super::set::Lemmas;
use crate::logic::terms::{AtomKind, Fact, Product, Term, Terms};

/// Gives the products that were split.
pub fn add(terms: &mut Terms, lemmas: &mut Lemmas) -> BTreeSet<Product> {
    let (query, mut split) = (lemmas.subterms.clone(), BTreeSet::new());
    // `own` is `outcome(operand)`. Says whether the operand has likely values.
    let mut by_values = |terms: &mut Terms, own: Term, operand: Term, outcome: &dyn Fn(&mut Terms, Term) -> Term| {
        let Some(values) = terms.likely_values(operand, &query).filter(|it| it.len() > 1) else { return false };
        let cases: Vec<Fact> = (values.into_iter())
            .map(|value| {
                let value = terms.constant(value);
                let (is_case, outcome) = (terms.equal(operand, value), outcome(terms, value));
                let then = terms.equal(own, outcome);
                terms.implies(&[is_case], then)
            })
            .collect();
        let lemma = terms.all(&cases);
        lemmas.add(terms, lemma);
        true
    };
    for &atom in &query.atoms {
        let own = terms.of_atom(atom);
        if let AtomKind::Bitwise(op, operands) = terms.kind(atom)
            && let [a, b] = *operands
            && terms.as_power_test(atom).is_none()
        {
            let _ = by_values(terms, own, a, &|terms, a| terms.bitwise(op, a, b))
                || by_values(terms, own, b, &|terms, b| terms.bitwise(op, a, b));
        } else if let AtomKind::Div(a, by) = terms.kind(atom) {
            by_values(terms, own, a, &|terms, a| terms.div(a, by));
        }
    }
    // A division is defined by a product, so it is split with that.
    for &product in &query.products {
        let (own, factors) = (terms.of_product(product), terms.factors(product));
        let count = |terms: &mut Terms, at: usize| {
            let factor = terms.of_atom(factors[at]);
            terms.likely_values(factor, &query).filter(|it| it.len() > 1).map(|values| (values.len(), at))
        };
        let Some((_, at)) = (0..factors.len()).filter_map(|at| count(terms, at)).min() else { continue };
        let (factor, rest) = (terms.of_atom(factors[at]), terms.product([&factors[..at], &factors[at + 1..]].concat()));
        let rest = terms.of_product(rest);
        by_values(terms, own, factor, &|terms, value| terms.mul(value, rest));
        split.extend((factors.len() == 2).then_some(product));
    }
    split
}
