//! Sums and products. A polynomial that would grow too big is boxed, which loses its normal form and nothing else.

use num_integer::Integer;
use num_rational::Ratio;

use super::range::{Range, is_finite};
use super::terms::{Atom, AtomKind, Attributes, Polynomial, Product, Sort, Term, Terms};

const MOST_PARTS: usize = 4096;
const MOST_DEGREE: usize = 8;

impl Terms {
    pub fn constant(&mut self, value: i128) -> Term {
        self.of_parts(vec![(Product::ONE, value)])
    }

    pub fn fraction(&mut self, value: Ratio<i128>) -> Term {
        self.polynomial(vec![(Product::ONE, *value.numer())], *value.denom())
    }

    pub fn as_fraction(&self, term: Term) -> Option<Ratio<i128>> {
        match *self.parts(term) {
            [(Product::ONE, numerator)] => Some(Ratio::new_raw(numerator, self.denominator(term))),
            _ => self.value(term).map(Ratio::from_integer),
        }
    }

    /// The term as `scale * product + offset`.
    pub fn as_affine(&self, term: Term) -> Option<(i128, Product, i128)> {
        match *self.parts(term) {
            _ if self.denominator(term) != 1 => None,
            [(product, scale)] if product != Product::ONE => Some((scale, product, 0)),
            [(Product::ONE, offset), (product, scale)] => Some((scale, product, offset)),
            _ => None,
        }
    }

    /// The term as `scale * atom + offset`.
    pub fn as_linear(&self, term: Term) -> Option<(i128, Atom, i128)> {
        let (scale, product, offset) = self.as_affine(term)?;
        if let [atom] = *self.factors(product) { Some((scale, atom, offset)) } else { None }
    }

    pub fn as_atom(&self, term: Term) -> Option<Atom> {
        self.as_linear(term).and_then(|(scale, atom, offset)| (scale == 1 && offset == 0).then_some(atom))
    }

    pub fn constant_part(&self, term: Term) -> i128 {
        self.parts(term).iter().find(|part| part.0 == Product::ONE).map_or(0, |part| part.1)
    }

    /// The greatest number that divides every coefficient.
    pub fn content(&self, term: Term) -> i128 {
        self.parts(term).iter().fold(0, |common, (_, scale)| common.gcd(scale))
    }

    pub fn product(&mut self, mut atoms: Vec<Atom>) -> Product {
        atoms.sort();
        let each = atoms.iter().map(|&atom| self.atom_attributes(atom));
        let attributes = each.fold(Attributes::constant(1), |all, factor| all.combine(factor, Range::times));
        Product(self.products.intern(atoms.into(), attributes))
    }

    pub fn of_product(&mut self, product: Product) -> Term {
        self.of_parts(vec![(product, 1)])
    }

    pub fn of_atom(&mut self, atom: Atom) -> Term {
        let product = self.product(vec![atom]);
        self.of_product(product)
    }

    /// No two parts may have one product.
    pub fn of_parts(&mut self, parts: Vec<(Product, i128)>) -> Term {
        self.polynomial(parts, 1)
    }

    pub(super) fn polynomial(&mut self, mut parts: Vec<(Product, i128)>, mut denominator: i128) -> Term {
        self.work += parts.len() as u64;
        parts.retain(|&(_, scale)| scale != 0);
        parts.sort_by_key(|&(product, _)| product);
        if denominator != 1 {
            let common = parts.iter().fold(denominator, |common, (_, scale)| common.gcd(scale));
            parts.iter_mut().for_each(|(_, scale)| *scale /= common);
            denominator /= common;
        }
        let mut attributes = parts.iter().fold(Attributes::constant(0), |all, &(product, scale)| {
            let part = self.product_attributes(product).combine(Attributes::constant(scale), Range::times);
            all.combine(part, Range::plus)
        });
        if denominator != 1 {
            attributes =
                Attributes { sort: Sort::Real, ..attributes.combine(attributes, |own, _| own.divided(denominator)) };
        }
        Term(self.terms.intern(Polynomial { parts: parts.into(), denominator }, attributes))
    }

    /// Adds up the parts that have one product. `None` if a number gets too big.
    fn collected(&mut self, mut parts: Vec<(Product, i128)>, denominator: i128) -> Option<Term> {
        let count = parts.len();
        parts.sort_by_key(|&(product, _)| product);
        let mut fits = is_finite(denominator) && parts.iter().all(|&(_, scale)| is_finite(scale));
        parts.dedup_by(|later, kept| {
            if later.0 == kept.0 {
                kept.1 = kept.1.saturating_add(later.1);
                fits &= is_finite(kept.1);
            }
            later.0 == kept.0
        });
        self.work += (count - parts.len()) as u64;
        fits.then(|| self.polynomial(parts, denominator))
    }

    fn boxed(&mut self, term: Term) -> Atom {
        Atom(self.atoms.intern(AtomKind::Boxed(term), self.attributes(term)))
    }

    /// The sum of the terms, each times its scale.
    pub fn linear(&mut self, addends: &[(i128, Term)]) -> Term {
        self.expanded_sum(addends).unwrap_or_else(|| {
            let boxes = addends.iter().map(|&(scale, term)| match i64::try_from(scale) {
                Ok(_) => {
                    let boxed = self.boxed(term);
                    (self.product(vec![boxed]), scale)
                }
                Err(_) => {
                    let scale = self.constant(scale);
                    (self.boxed_product(scale, term), 1)
                }
            });
            let boxes = boxes.collect();
            self.collected(boxes, 1).expect("a sum of 64-bit coefficients fits")
        })
    }

    fn expanded_sum(&mut self, addends: &[(i128, Term)]) -> Option<Term> {
        let denominator = addends.iter().try_fold(1, |all: i128, &(_, term)| match self.denominator(term) {
            1 => Some(all),
            own => all.checked_mul(own / all.gcd(&own)),
        })?;
        let mut parts = Vec::new();
        for &(scale, term) in addends {
            let scale =
                if denominator == 1 { scale } else { scale.checked_mul(denominator / self.denominator(term))? };
            for &(product, own) in self.parts(term).iter() {
                parts.push((product, own.checked_mul(scale)?));
            }
        }
        self.collected(parts, denominator)
    }

    pub fn total(&mut self, addends: &[Term]) -> Term {
        self.linear(&Vec::from_iter(addends.iter().map(|&addend| (1, addend))))
    }

    /// `a + scale * b`
    pub fn add_scaled(&mut self, a: Term, scale: i128, b: Term) -> Term {
        self.linear(&[(1, a), (scale, b)])
    }

    pub fn add(&mut self, a: Term, b: Term) -> Term {
        self.add_scaled(a, 1, b)
    }

    pub fn sub(&mut self, a: Term, b: Term) -> Term {
        self.add_scaled(a, -1, b)
    }

    pub fn scale(&mut self, term: Term, scale: i128) -> Term {
        self.linear(&[(scale, term)])
    }

    pub fn offset(&mut self, term: Term, offset: i128) -> Term {
        let offset = self.constant(offset);
        self.add(term, offset)
    }

    pub fn mul(&mut self, a: Term, b: Term) -> Term {
        self.expanded_product(a, b).unwrap_or_else(|| {
            let product = self.boxed_product(a, b);
            self.of_product(product)
        })
    }

    fn boxed_product(&mut self, a: Term, b: Term) -> Product {
        let boxes = vec![self.boxed(a), self.boxed(b)];
        self.product(boxes)
    }

    fn expanded_product(&mut self, a: Term, b: Term) -> Option<Term> {
        let (left, right, mut parts) = (self.parts(a), self.parts(b), Vec::new());
        if left.len().min(right.len()) > 1 && left.len() * right.len() > MOST_PARTS {
            return None;
        }
        for (&(x, p), &(y, q)) in left.iter().flat_map(|x| right.iter().map(move |y| (x, y))) {
            let product = if x == Product::ONE || y == Product::ONE {
                x.max(y)
            } else {
                let factors = [self.factors(x), self.factors(y)].concat();
                (factors.len() <= MOST_DEGREE).then(|| self.product(factors))?
            };
            parts.push((product, p.checked_mul(q)?));
        }
        self.collected(parts, self.denominator(a).checked_mul(self.denominator(b))?)
    }

    /// The product without the factors of `divisor`, if it has them all.
    pub fn cofactor(&mut self, product: Product, divisor: Product) -> Option<Product> {
        let mut factors = self.factors(product).to_vec();
        for factor in self.factors(divisor).iter() {
            factors.remove(factors.iter().position(|own| own == factor)?);
        }
        Some(self.product(factors))
    }

    /// An integer as `multiple * divisor + rest`; `None` if no part is a multiple.
    pub fn factor_out(&mut self, term: Term, divisor: Product) -> Option<(Term, Term)> {
        let (mut multiple, mut rest) = (Vec::new(), Vec::new());
        for &(product, scale) in self.parts(term).iter() {
            match self.cofactor(product, divisor) {
                Some(cofactor) => multiple.push((cofactor, scale)),
                None => rest.push((product, scale)),
            }
        }
        (!multiple.is_empty()).then(|| (self.of_parts(multiple), self.of_parts(rest)))
    }
}
