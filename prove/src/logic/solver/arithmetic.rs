//! Terms and facts in Z3's arithmetic of integers and reals, with uninterpreted functions.
//!
//! All that Z3 learns of a division by an unknown, a bitwise operation, a sum or a `forall` comes from lemmas.

use std::str::FromStr;

use rustc_hash::FxHashMap;
use z3::FuncDecl;
use z3::ast::{Ast, Bool, Dynamic, Int, Real};

use super::encoding::{Encoding, name};
use super::query::{Method, Number};
use crate::logic::range::Range;
use crate::logic::subterms::Subterms;
use crate::logic::terms::{Atom, AtomKind, Fact, FactKind, Product, Sort, Term, Terms};

pub struct Arithmetic<'a> {
    z3: &'a z3::Solver,
    method: Method,
    atoms: FxHashMap<Atom, Expression>,
    products: FxHashMap<Product, Expression>,
    quotients: FxHashMap<(Term, i128), Int>,
    facts: FxHashMap<Fact, Bool>,
}

/// Z3 keeps the two sorts apart, so an integer is converted where it meets a real number.
#[derive(Clone)]
enum Expression {
    Integer(Int),
    Real(Real),
}

fn number(value: i128) -> Int {
    i64::try_from(value).map_or_else(|_| Int::from_str(&value.to_string()).expect("a numeral"), Int::from_i64)
}

fn within(value: &Int, range: Range) -> Bool {
    let [low, high] = range.ends().map(|end| end.map(number));
    Bool::and(&Vec::from_iter(low.map(|low| value.ge(low)).into_iter().chain(high.map(|high| value.le(high)))))
}

fn z3_sort(sort: Sort) -> z3::Sort {
    if sort == Sort::Integer { z3::Sort::int() } else { z3::Sort::real() }
}

impl Expression {
    fn of(value: Dynamic) -> Expression {
        value.as_int().map_or_else(|| Expression::Real(value.as_real().expect("a number")), Expression::Integer)
    }

    fn fresh(name: &str, sort: Sort) -> Expression {
        Expression::of(Dynamic::fresh_const(name, &z3_sort(sort)))
    }

    fn call(name: String, args: &[Expression], takes: Sort, gives: Sort) -> Expression {
        let args = Vec::from_iter(args.iter().map(|arg| arg.as_sort(takes)));
        let function = FuncDecl::new(name, &vec![&z3_sort(takes); args.len()], &z3_sort(gives));
        Expression::of(function.apply(&Vec::from_iter(args.iter().map(|arg| arg as &dyn Ast))))
    }

    fn integer(&self) -> Int {
        match self {
            Expression::Integer(value) => value.clone(),
            Expression::Real(value) => value.to_int(),
        }
    }

    fn real(&self) -> Real {
        match self {
            Expression::Integer(value) => value.to_real(),
            Expression::Real(value) => value.clone(),
        }
    }

    fn as_sort(&self, sort: Sort) -> Dynamic {
        if sort == Sort::Integer { self.integer().into() } else { self.real().into() }
    }

    fn at_most(&self, other: &Expression) -> Bool {
        match (self, other) {
            (Expression::Integer(a), Expression::Integer(b)) => a.le(b),
            _ => self.real().le(other.real()),
        }
    }

    fn equals(&self, other: &Expression) -> Bool {
        match (self, other) {
            (Expression::Integer(a), Expression::Integer(b)) => a.eq(b),
            _ => self.real().eq(other.real()),
        }
    }

    fn choose(condition: &Bool, yes: &Expression, no: &Expression, sort: Sort) -> Expression {
        Expression::of(condition.ite(&yes.as_sort(sort), &no.as_sort(sort)))
    }

    fn value_in(&self, model: &z3::Model) -> Option<Number> {
        match self {
            Expression::Integer(value) => integer_in(model, value).map(Number::Integer),
            Expression::Real(value) => Some(Number::Real(model.eval(value, true)?.approx_f64())),
        }
    }
}

fn integer_in(model: &z3::Model, term: &Int) -> Option<i128> {
    let value = model.eval(term, true)?;
    value.as_i64().map(i128::from).or_else(|| value.as_u64().map(i128::from))
}

impl<'a> Arithmetic<'a> {
    pub fn new(z3: &'a z3::Solver, method: Method) -> Arithmetic<'a> {
        let (atoms, products, quotients, facts) = Default::default();
        Arithmetic { z3, method, atoms, products, quotients, facts }
    }

    fn term(&mut self, terms: &Terms, term: Term) -> Expression {
        let parts = terms.parts(term);
        if terms.is_integer(term) {
            let parts = Vec::from_iter(parts.iter().map(|&(product, scale)| match (product, scale) {
                (Product::ONE, _) => number(scale),
                (_, 1) => self.product(terms, product).integer(),
                _ => number(scale) * self.product(terms, product).integer(),
            }));
            return Expression::Integer(if parts.is_empty() { number(0) } else { Int::add(&parts) });
        }
        let parts = parts.iter().map(|&(product, scale)| {
            let scale = Real::from_rational_str(&scale.to_string(), &terms.denominator(term).to_string());
            let scale = scale.expect("a numeral");
            if product == Product::ONE { scale } else { scale * self.product(terms, product).real() }
        });
        Expression::Real(Real::add(&Vec::from_iter(parts)))
    }

    fn product(&mut self, terms: &Terms, product: Product) -> Expression {
        let (atoms, sort) = (terms.factors(product), terms.product_attributes(product).sort);
        if let [atom] = *atoms {
            return self.atom(terms, atom);
        } else if let Some(known) = self.products.get(&product) {
            return known.clone();
        }
        let value = match (self.method, sort) {
            (Method::Nonlinear, Sort::Integer) => Expression::Integer(Int::mul(&Vec::from_iter(
                self.factors(terms, product).iter().map(Expression::integer),
            ))),
            (Method::Nonlinear, Sort::Real) => {
                Expression::Real(Real::mul(&Vec::from_iter(self.factors(terms, product).iter().map(Expression::real))))
            }
            (Method::Scaling, _) => {
                let factors = self.factors(terms, product);
                self.uninterpreted_product(&factors, sort)
            }
            (Method::Factoring | Method::Splitting | Method::BitVectors, _) => Expression::fresh("product", sort),
        };
        self.assert_within(&value, terms.product_range(product));
        self.products.insert(product, value.clone());
        value
    }

    fn factors(&mut self, terms: &Terms, product: Product) -> Vec<Expression> {
        terms.factors(product).iter().map(|&atom| self.atom(terms, atom)).collect()
    }

    /// Equal factors give equal products, and a factor of 0 gives 0.
    fn uninterpreted_product(&self, factors: &[Expression], sort: Sort) -> Expression {
        let times =
            |a: Expression, b: &Expression| Expression::call(format!("times{sort:?}"), &[a, b.clone()], sort, sort);
        let (value, zero) = (factors[1..].iter().fold(factors[0].clone(), times), Expression::Integer(number(0)));
        // Factors that turn out equal may be sorted the other way round.
        if let [a, b] = factors {
            self.z3.assert(value.equals(&times(b.clone(), a)));
        }
        factors.iter().for_each(|factor| self.z3.assert(factor.equals(&zero).implies(value.equals(&zero))));
        value
    }

    fn assert_within(&self, value: &Expression, range: Range) {
        if let (Expression::Integer(value), true) = (value, range != Range::ANY) {
            self.z3.assert(within(value, range));
        }
    }

    fn atom(&mut self, terms: &Terms, atom: Atom) -> Expression {
        if let Some(known) = self.atoms.get(&atom) {
            return known.clone();
        }
        let (kind, sort) = (terms.kind(atom), terms.atom_attributes(atom).sort);
        let args = Vec::from_iter(kind.operands().into_iter().map(|operand| self.term(terms, operand)));
        let on_integers = |name: &str, args: &[Expression]| Expression::call(name.to_owned(), args, sort, sort);
        let value = match kind {
            AtomKind::Apply { symbol, second, .. } => {
                Expression::call(name(terms, symbol, second), &args, terms.signature(symbol).takes, sort)
            }
            AtomKind::Flag(fact) => Expression::Integer(self.fact(terms, fact).ite(&number(1), &number(0))),
            AtomKind::Choice(fact, ..) => Expression::choose(&self.fact(terms, fact), &args[0], &args[1], sort),
            AtomKind::Min(_) => self.minimum(&args, sort),
            AtomKind::Bitwise(op, _) => {
                let join = |all, next: &Expression| on_integers(&format!("bitwise{op:?}"), &[all, next.clone()]);
                args[1..].iter().fold(args[0].clone(), join)
            }
            AtomKind::Div(a, by) => Expression::Integer(self.quotient(terms, a, by)),
            AtomKind::Mod(a, by) => Expression::Integer(args[0].integer() - number(by) * self.quotient(terms, a, by)),
            AtomKind::Quotient(..) => on_integers("quotient", &args),
            AtomKind::Remainder(..) => on_integers("remainder", &args),
            AtomKind::Sum(_) => Expression::fresh("sum", sort),
            AtomKind::Boxed(_) => args[0].clone(),
        };
        if matches!(
            kind,
            AtomKind::Apply { .. } | AtomKind::Bitwise(..) | AtomKind::Quotient(..) | AtomKind::Remainder(..)
        ) {
            self.assert_within(&value, terms.atom_range(atom));
        }
        self.atoms.insert(atom, value.clone());
        value
    }

    fn minimum(&self, operands: &[Expression], sort: Sort) -> Expression {
        if let [a, b] = operands {
            return Expression::choose(&a.at_most(b), a, b, sort);
        }
        let least = Expression::fresh("least", sort);
        operands.iter().for_each(|operand| self.z3.assert(least.at_most(operand)));
        self.z3.assert(Bool::or(&Vec::from_iter(operands.iter().map(|operand| least.equals(operand)))));
        least
    }

    fn quotient(&mut self, terms: &Terms, term: Term, by: i128) -> Int {
        if let Some(known) = self.quotients.get(&(term, by)) {
            return known.clone();
        }
        let quotient = Int::fresh_const("whole");
        let remainder = self.term(terms, term).integer() - number(by) * &quotient;
        self.z3.assert(within(&remainder, Range::new(0, by - 1)));
        self.assert_within(&Expression::Integer(quotient.clone()), terms.range(term).shrunk(|end| end.div_euclid(by)));
        self.quotients.insert((term, by), quotient.clone());
        quotient
    }
}

impl Encoding for Arithmetic<'_> {
    fn fact(&mut self, terms: &Terms, fact: Fact) -> Bool {
        let positive = self.facts.get(&fact.positive()).cloned().unwrap_or_else(|| match terms.fact_kind(fact) {
            FactKind::All(members) => Bool::and(&Vec::from_iter(members.iter().map(|&it| self.fact(terms, it)))),
            FactKind::AtMostZero(term) => self.term(terms, term).at_most(&Expression::Integer(number(0))),
            FactKind::ForAll(_) => Bool::fresh_const("forall"),
        });
        self.facts.insert(fact.positive(), positive.clone());
        if fact.is_negated() { positive.not() } else { positive }
    }

    fn atom_value(&mut self, terms: &Terms, model: &z3::Model, atom: Atom) -> Option<Number> {
        self.atom(terms, atom).value_in(model)
    }

    fn term_value(&mut self, terms: &Terms, model: &z3::Model, term: Term) -> Option<Number> {
        self.term(terms, term).value_in(model)
    }

    /// Says what a wrong product is for the model's value of each factor.
    fn refine(&mut self, terms: &mut Terms, model: &z3::Model, subterms: &Subterms) -> bool {
        let mut refined = false;
        for &product in &subterms.products {
            let factors = terms.factors(product);
            let rest = terms.product(factors[1..].to_vec());
            let parts = [self.atom(terms, factors[0]), self.product(terms, rest), self.product(terms, product)];
            if let [Expression::Integer(a), Expression::Integer(b), Expression::Integer(whole)] = &parts
                && let [Some(x), Some(y), Some(found)] = [a, b, whole].map(|part| integer_in(model, part))
                && x.checked_mul(y) != Some(found)
            {
                refined = true;
                for (own, value, other) in [(a, x, b), (b, y, a)] {
                    self.z3.assert(own.eq(number(value)).implies(whole.eq(number(value) * other)));
                }
            }
        }
        refined
    }
}
