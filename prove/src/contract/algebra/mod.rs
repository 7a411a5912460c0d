//! Terms over the integers, the reals and truth values, each held once and in a normal form.
//!
//! Arithmetic is kept as polynomials, so two orders of one sum are one term and most conditions of a correct kernel
//! never get to Z3. A polynomial that grows too big is boxed, which loses only that normal form.

mod connectives;
mod integers;
mod numbers;
mod substitute;

use std::rc::Rc;

use cufix_ir::BinOp;
use rustc_hash::FxHashMap;

pub use self::numbers::{Bounds, HUGE, Ratio, gcd};

const MOST_PRODUCTS: usize = 4096;
const MOST_DEGREE: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Term(pub u32);

/// An unknown function. One with no arguments is a variable. Later ones compare as greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Function(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sort {
    Truth,
    Integer,
    Real,
}

pub struct Signature {
    pub name: String,
    pub sort: Sort,
    pub bounds: Bounds,
}

/// A monomial and its coefficient.
pub type Part = (Term, Ratio);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    /// Sorted, and never one monomial alone.
    Polynomial(Sort, Rc<[Part]>),
    /// Sorted factors: none, as in [`UNIT`], or at least two.
    Product(Rc<[Term]>),
    Boxed(Term),
    Apply(Function, Rc<[Term]>),
    Choice(Term, Term, Term),
    /// Rounded down. Unknown unless the divisor is positive.
    Quotient(Term, Term),
    /// The value of this many bits, read as signed or not, that is congruent to the term.
    Wrapped(Term, u32, bool),
    /// A minimum, a maximum, or a bitwise operation on this many bits, of sorted operands.
    Fold(BinOp, u32, Rc<[Term]>),
    AsReal(Term),
    /// A sum or, of truth values, a `forall`: its variable, the range's start and end, and the body.
    Over([Term; 4]),
    AtMostZero(Term),
    IsZero(Term),
    Not(Term),
    All(Rc<[Term]>),
}

pub const TRUE: Term = Term(0);
pub const FALSE: Term = Term(1);
/// The monomial of a constant.
pub const UNIT: Term = Term(2);

pub struct Terms {
    nodes: Vec<(Node, Sort, Bounds)>,
    known: FxHashMap<Node, Term>,
    functions: Vec<Signature>,
    /// The operands of all the terms that were asked for.
    pub work: u64,
}

impl Terms {
    pub fn new() -> Terms {
        let mut terms = Terms { nodes: Vec::new(), known: FxHashMap::default(), functions: Vec::new(), work: 0 };
        terms.intern(Node::All([].into()), Sort::Truth, Bounds::ANY);
        terms.intern(Node::Not(TRUE), Sort::Truth, Bounds::ANY);
        terms.intern(Node::Product([].into()), Sort::Integer, Bounds::point(1));
        terms
    }

    fn intern(&mut self, node: Node, sort: Sort, bounds: Bounds) -> Term {
        self.work += 1;
        let nodes = &mut self.nodes;
        let term = *self.known.entry(node).or_insert_with_key(|node| {
            nodes.push((node.clone(), sort, Bounds::ANY));
            Term(nodes.len() as u32 - 1)
        });
        self.narrow(term, bounds)
    }

    /// The bounds must hold wherever the term's variables keep to theirs.
    pub fn narrow(&mut self, term: Term, bounds: Bounds) -> Term {
        let (_, sort, known) = &mut self.nodes[term.0 as usize];
        if *sort == Sort::Integer {
            *known = known.meet(bounds);
        }
        term
    }

    pub fn node(&self, term: Term) -> &Node {
        &self.nodes[term.0 as usize].0
    }

    pub fn sort(&self, term: Term) -> Sort {
        self.nodes[term.0 as usize].1
    }

    pub fn bounds(&self, term: Term) -> Bounds {
        self.nodes[term.0 as usize].2
    }

    pub fn function(&mut self, name: &str, sort: Sort, bounds: Bounds) -> Function {
        self.functions.push(Signature { name: name.to_owned(), sort, bounds });
        Function(self.functions.len() as u32 - 1)
    }

    pub fn next_function(&self) -> Function {
        Function(self.functions.len() as u32)
    }

    pub fn signature(&self, function: Function) -> &Signature {
        &self.functions[function.0 as usize]
    }

    pub fn apply(&mut self, function: Function, args: &[Term]) -> Term {
        let Signature { sort, bounds, .. } = *self.signature(function);
        self.intern(Node::Apply(function, args.into()), sort, bounds)
    }

    /// A new function, applied to `args`.
    pub fn fresh(&mut self, name: &str, sort: Sort, bounds: Bounds, args: &[Term]) -> Term {
        let function = self.function(name, sort, bounds);
        self.apply(function, args)
    }

    pub fn function_of(&self, term: Term) -> Option<Function> {
        if let Node::Apply(function, _) = self.node(term) { Some(*function) } else { None }
    }

    pub fn number(&mut self, sort: Sort, value: Ratio) -> Term {
        self.polynomial(sort, if value.above == 0 { Vec::new() } else { vec![(UNIT, value)] })
    }

    pub fn integer(&mut self, value: i128) -> Term {
        self.number(Sort::Integer, Ratio::whole(value))
    }

    pub fn constant(&self, term: Term) -> Option<Ratio> {
        match self.node(term) {
            Node::Polynomial(_, parts) => match parts[..] {
                [] => Some(Ratio::whole(0)),
                [(UNIT, value)] => Some(value),
                _ => None,
            },
            _ => None,
        }
    }

    /// The value of an integer constant.
    pub fn whole(&self, term: Term) -> Option<i128> {
        self.constant(term).map(|value| value.above)
    }

    pub fn parts(&self, term: Term) -> Rc<[Part]> {
        if let Node::Polynomial(_, parts) = self.node(term) { parts.clone() } else { [(term, Ratio::whole(1))].into() }
    }

    pub fn factors(&self, monomial: Term) -> Rc<[Term]> {
        if let Node::Product(factors) = self.node(monomial) { factors.clone() } else { [monomial].into() }
    }

    pub fn monomial(&mut self, mut factors: Vec<Term>) -> Term {
        factors.sort();
        match factors[..] {
            [] => UNIT,
            [only] => only,
            [first, ..] => {
                let bounds = factors.iter().fold(Bounds::point(1), |all, &factor| all.times(self.bounds(factor)));
                self.intern(Node::Product(factors.into()), self.sort(first), bounds)
            }
        }
    }

    /// The parts are sorted, distinct and not zero.
    pub fn polynomial(&mut self, sort: Sort, parts: Vec<Part>) -> Term {
        self.work += parts.len() as u64;
        match parts[..] {
            [(monomial, factor)] if monomial != UNIT && factor == Ratio::whole(1) => monomial,
            _ if sort == Sort::Real => self.intern(Node::Polynomial(sort, parts.into()), sort, Bounds::ANY),
            _ => {
                let each = parts.iter().map(|(monomial, by)| self.bounds(*monomial).times(Bounds::point(by.above)));
                let bounds = each.fold(Bounds::point(0), Bounds::plus);
                self.intern(Node::Polynomial(sort, parts.into()), sort, bounds)
            }
        }
    }

    /// `None` if a coefficient gets too big.
    pub fn collect(&mut self, sort: Sort, mut parts: Vec<Part>) -> Option<Term> {
        parts.sort_by_key(|part| part.0);
        let mut joined: Vec<Part> = Vec::with_capacity(parts.len());
        for (monomial, by) in parts {
            match joined.last_mut() {
                Some(last) if last.0 == monomial => last.1 = last.1.plus(by)?,
                _ => joined.push((monomial, by)),
            }
        }
        joined.retain(|part| part.1.above != 0);
        Some(self.polynomial(sort, joined))
    }

    pub fn boxed(&mut self, term: Term) -> Term {
        self.intern(Node::Boxed(term), self.sort(term), self.bounds(term))
    }

    pub fn total(&mut self, sort: Sort, addends: &[Term]) -> Term {
        let parts = addends.iter().flat_map(|&addend| self.parts(addend).to_vec()).collect();
        let total = self.collect(sort, parts).unwrap_or_else(|| {
            let boxes: Vec<Term> = addends.iter().map(|&addend| self.boxed(addend)).collect();
            self.total(sort, &boxes)
        });
        let bounds = addends.iter().fold(Bounds::point(0), |all, &addend| all.plus(self.bounds(addend)));
        self.narrow(total, bounds)
    }

    pub fn add(&mut self, a: Term, b: Term) -> Term {
        self.total(self.sort(a), &[a, b])
    }

    pub fn plus(&mut self, term: Term, amount: i128) -> Term {
        let amount = self.number(self.sort(term), Ratio::whole(amount));
        self.add(term, amount)
    }

    pub fn scale(&mut self, term: Term, by: i128) -> Term {
        let by = self.number(self.sort(term), Ratio::whole(by));
        self.mul(term, by)
    }

    pub fn sub(&mut self, a: Term, b: Term) -> Term {
        let negated = self.scale(b, -1);
        self.add(a, negated)
    }

    pub fn mul(&mut self, a: Term, b: Term) -> Term {
        let product = self.expanded_product(a, b).unwrap_or_else(|| {
            let boxes = vec![self.boxed(a), self.boxed(b)];
            self.monomial(boxes)
        });
        self.narrow(product, self.bounds(a).times(self.bounds(b)))
    }

    fn expanded_product(&mut self, a: Term, b: Term) -> Option<Term> {
        let (left, right, mut parts) = (self.parts(a), self.parts(b), Vec::new());
        if left.len().min(right.len()) > 1 && left.len() * right.len() > MOST_PRODUCTS {
            return None;
        }
        for (&(x, p), &(y, q)) in left.iter().flat_map(|x| right.iter().map(move |y| (x, y))) {
            let monomial = if x == UNIT || y == UNIT {
                x.max(y)
            } else {
                let factors = [self.factors(x), self.factors(y)].concat();
                (factors.len() <= MOST_DEGREE).then(|| self.monomial(factors))?
            };
            parts.push((monomial, p.times(q)?));
        }
        self.collect(self.sort(a), parts)
    }
}
