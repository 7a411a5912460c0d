//! Terms and facts as Z3's linear integer arithmetic with unknown functions.

use std::str::FromStr;

use rustc_hash::FxHashMap;
use z3::ast::{Ast, Bool, Int};
use z3::{FuncDecl, Solver, Sort};

use super::Encoding;
use crate::term::{Atom, AtomKind, Contents, Fact, FactKind, Product, Range, Term, Terms, is_finite};

/// Asserts what defines each atom as it first meets it.
pub struct Integers<'a> {
    solver: &'a Solver,
    atoms: FxHashMap<Atom, Int>,
    products: FxHashMap<Product, Int>,
    quotients: FxHashMap<(Term, i128), Int>,
    facts: FxHashMap<Fact, Bool>,
}

fn number(value: i128) -> Int {
    i64::try_from(value).map_or_else(|_| Int::from_str(&value.to_string()).expect("a numeral"), Int::from_i64)
}

fn within(value: &Int, range: Range) -> Bool {
    let low = is_finite(range.low).then(|| value.ge(number(range.low)));
    let high = is_finite(range.high).then(|| value.le(number(range.high)));
    Bool::and(&low.into_iter().chain(high).collect::<Vec<_>>())
}

impl<'a> Integers<'a> {
    pub fn new(solver: &'a Solver) -> Integers<'a> {
        let (atoms, products, quotients, facts) = Default::default();
        Integers { solver, atoms, products, quotients, facts }
    }

    fn term(&mut self, terms: &Terms, term: Term) -> Int {
        let parts = terms.parts(term);
        let parts = parts.iter().map(|&(product, scale)| match (product, scale) {
            (Product::ONE, _) => number(scale),
            (_, 1) => self.product(terms, product),
            _ => number(scale) * self.product(terms, product),
        });
        let parts: Vec<Int> = parts.collect();
        if parts.is_empty() { number(0) } else { Int::add(&parts) }
    }

    fn product(&mut self, terms: &Terms, product: Product) -> Int {
        if let [atom] = *terms.factors(product) {
            return self.atom(terms, atom);
        }
        let solver = self.solver;
        let fresh = || {
            let value = Int::fresh_const("product");
            solver.assert(within(&value, terms.product_range(product)));
            value
        };
        self.products.entry(product).or_insert_with(fresh).clone()
    }

    fn atom(&mut self, terms: &Terms, atom: Atom) -> Int {
        if let Some(known) = self.atoms.get(&atom) {
            return known.clone();
        }
        let kind = terms.kind(atom);
        let value = match kind {
            AtomKind::Unknown { symbol, second, ref args } => {
                self.function(terms, format!("{}{}", if second { "b" } else { "a" }, symbol.0), args)
            }
            AtomKind::Flag(fact) => self.fact(terms, fact).ite(&number(1), &number(0)),
            AtomKind::Choice(fact, yes, no) => {
                self.fact(terms, fact).ite(&self.term(terms, yes), &self.term(terms, no))
            }
            AtomKind::Min(a, b) => {
                let (a, b) = (self.term(terms, a), self.term(terms, b));
                a.le(&b).ite(&a, &b)
            }
            AtomKind::Div(a, by) => self.quotient(terms, a, by),
            AtomKind::Mod(a, by) => self.term(terms, a) - number(by) * self.quotient(terms, a, by),
            AtomKind::Quotient(a, b) => self.function(terms, "quotient".to_owned(), &[a, b]),
            AtomKind::Remainder(a, b) => self.function(terms, "remainder".to_owned(), &[a, b]),
            AtomKind::And(a, b) => self.function(terms, "bits".to_owned(), &[a, b]),
        };
        if matches!(
            kind,
            AtomKind::Unknown { .. } | AtomKind::Quotient(..) | AtomKind::Remainder(..) | AtomKind::And(..)
        ) {
            self.solver.assert(within(&value, terms.atom_traits(atom).bounds.sure));
        }
        self.atoms.insert(atom, value.clone());
        value
    }

    fn function(&mut self, terms: &Terms, name: String, args: &[Term]) -> Int {
        let (sort, args) = (Sort::int(), args.iter().map(|&arg| self.term(terms, arg)).collect::<Vec<_>>());
        let applied = FuncDecl::new(name, &vec![&sort; args.len()], &sort)
            .apply(&args.iter().map(|arg| arg as &dyn Ast).collect::<Vec<_>>());
        applied.as_int().expect("the function gives an integer")
    }

    fn quotient(&mut self, terms: &Terms, term: Term, by: i128) -> Int {
        if let Some(known) = self.quotients.get(&(term, by)) {
            return known.clone();
        }
        let quotient = Int::fresh_const("whole");
        let remainder = self.term(terms, term) - number(by) * &quotient;
        self.solver.assert(within(&remainder, Range::new(0, by - 1)));
        self.solver.assert(within(&quotient, terms.range(term).shrunk(|end| end.div_euclid(by))));
        self.quotients.insert((term, by), quotient.clone());
        quotient
    }
}

impl Encoding for Integers<'_> {
    fn fact(&mut self, terms: &Terms, fact: Fact) -> Bool {
        let positive = self.facts.get(&fact.positive()).cloned().unwrap_or_else(|| match terms.fact_kind(fact) {
            FactKind::All(members) => Bool::and(&members.iter().map(|&it| self.fact(terms, it)).collect::<Vec<_>>()),
            FactKind::AtMostZero(term) => self.term(terms, term).le(number(0)),
        });
        self.facts.insert(fact.positive(), positive.clone());
        if fact.is_negated() { positive.not() } else { positive }
    }

    fn value(&mut self, terms: &Terms, model: &z3::Model, atom: Atom) -> Option<i128> {
        value_in(model, &self.atom(terms, atom))
    }

    /// Where the model gives a product the wrong value, says what it is for the model's value of each factor.
    fn refine(&mut self, terms: &mut Terms, model: &z3::Model, contents: &Contents) -> bool {
        let mut refined = false;
        for &product in &contents.products {
            let factors = terms.factors(product);
            let rest = terms.product(factors[1..].to_vec());
            let parts = [self.atom(terms, factors[0]), self.product(terms, rest), self.product(terms, product)];
            if let [Some(first), Some(rest), Some(whole)] = parts.each_ref().map(|part| value_in(model, part))
                && first.checked_mul(rest) != Some(whole)
            {
                refined = true;
                for (own, value, other) in [(&parts[0], first, &parts[1]), (&parts[1], rest, &parts[0])] {
                    self.solver.assert(own.eq(number(value)).implies(parts[2].eq(number(value) * other)));
                }
            }
        }
        refined
    }
}

fn value_in(model: &z3::Model, term: &Int) -> Option<i128> {
    let value = model.eval(term, true)?;
    value.as_i64().map(i128::from).or_else(|| value.as_u64().map(i128::from))
}
