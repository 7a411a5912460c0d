//! Guesses at the few values that a term takes. They only choose the cases to split by, so a wrong guess does no harm.

use std::collections::BTreeSet;

use super::subterms::Subterms;
use super::terms::{Atom, AtomKind, Bitwise, Product, Term, Terms};

const MOST_VALUES: usize = 66;
/// A range with no more values than this is listed.
const SHORT_RANGE: i128 = 8;
/// How many terms are looked at for one guess.
const MOST_STEPS: usize = 320;

type Values = BTreeSet<i128>;

impl Terms {
    /// `query` holds the facts that the term stands among.
    pub fn likely_values(&self, term: Term, query: &Subterms) -> Option<Values> {
        self.values_of_term(term, query, &mut { MOST_STEPS })
    }

    /// The `x` of an atom that is `x & (x - 1)`, which tests for a power of two.
    pub fn as_power_test(&self, atom: Atom) -> Option<Term> {
        let AtomKind::Bitwise(Bitwise::And, operands) = self.kind(atom) else { return None };
        let [a, b] = *operands else { return None };
        let varying = |term| Vec::from_iter(self.parts(term).iter().copied().filter(|part| part.0 != Product::ONE));
        match self.constant_part(a) - self.constant_part(b) {
            _ if varying(a) != varying(b) => None,
            1 => Some(a),
            -1 => Some(b),
            _ => None,
        }
    }

    fn values_of_term(&self, term: Term, query: &Subterms, steps: &mut usize) -> Option<Values> {
        *steps = steps.checked_sub(1)?;
        let mut sums = Values::from([0]);
        for &(product, scale) in self.parts(term).iter() {
            let mut own = Values::from([scale]);
            for &atom in self.factors(product).iter() {
                own = combined(&own, &self.values_of_atom(atom, query, steps)?, i128::checked_mul)?;
            }
            sums = combined(&sums, &own, i128::checked_add)?;
        }
        Some(sums)
    }

    fn values_of_atom(&self, atom: Atom, query: &Subterms, steps: &mut usize) -> Option<Values> {
        let (kind, range) = (self.kind(atom), self.atom_range(atom));
        if range.high - range.low < SHORT_RANGE {
            return Some((range.low..=range.high).collect());
        }
        let mut of = |term: Term| self.values_of_term(term, query, steps);
        let values: Values = match kind {
            AtomKind::Apply { .. } => self.tested_values(atom, query)?,
            AtomKind::Choice(..) | AtomKind::Min(_) | AtomKind::Boxed(_) => {
                kind.operands().into_iter().map(of).collect::<Option<Vec<_>>>()?.into_iter().flatten().collect()
            }
            AtomKind::Div(a, by) => of(a)?.iter().map(|value| value.div_euclid(by)).collect(),
            AtomKind::Mod(a, by) => of(a)?.iter().map(|value| value.rem_euclid(by)).collect(),
            AtomKind::Quotient(a, b) => combined(&of(a)?, &of(b)?, |a, b| Some(a.checked_div(b).unwrap_or(0)))?,
            AtomKind::Flag(_) | AtomKind::Bitwise(..) | AtomKind::Remainder(..) | AtomKind::Sum(_) => return None,
        };
        (values.len() <= MOST_VALUES).then_some(values)
    }

    /// The powers of two if the query tests for one, else the constants that it tests for being equal.
    fn tested_values(&self, atom: Atom, query: &Subterms) -> Option<Values> {
        let range = self.atom_range(atom);
        if query.atoms.iter().any(|&it| self.as_power_test(it).and_then(|it| self.as_atom(it)) == Some(atom)) {
            return Some(range.powers_of_two().collect());
        }
        let limit = |&term: &Term| self.as_linear(term).filter(|it| (it.0, it.1) == (1, atom)).map(|it| -it.2);
        let limits = Values::from_iter(query.compared.iter().filter_map(limit).chain([range.low - 1, range.high]));
        let values = Values::from_iter(limits.iter().copied().filter(|value| limits.contains(&(value - 1))));
        (!values.is_empty()).then_some(values)
    }
}

fn combined(a: &Values, b: &Values, how: impl Fn(i128, i128) -> Option<i128>) -> Option<Values> {
    let all = a.iter().flat_map(|&a| b.iter().map(move |&b| (a, b))).map(|(a, b)| how(a, b));
    all.collect::<Option<Values>>().filter(|values| values.len() <= MOST_VALUES)
}
