//! What the solver is asked, and what it answers.

use rustc_hash::FxHashMap;

use crate::logic::terms::{Atom, Fact, Symbol, Term, Terms, Variable};

/// How to treat what linear arithmetic cannot say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Products are unknowns, with a few lemmas on their factors. Enough to tell two indices apart.
    Factoring,
    /// As `Factoring`, and products are compared with one another and split by the values of their factors.
    Splitting,
    /// Products are uninterpreted, and comparisons are multiplied by the launch's sizes. Can show two indices equal.
    Scaling,
    /// Exact products, for small queries only: Z3 counts its work on them loosely.
    Nonlinear,
    /// Exact products and bitwise operations, on bounded integers only.
    BitVectors,
}

/// Whether all of `facts` can hold together.
#[derive(Clone, Copy)]
pub struct Query<'a> {
    pub facts: &'a [Fact],
    pub method: Method,
    /// The most work for one check.
    pub work: u64,
    /// How many models may be checked for a product with a wrong value, each being ruled out if it has one.
    pub refinements: usize,
    /// The model should meet as many of these as it can, from the first on.
    pub preferences: &'a [Fact],
    /// Passed on to the query's script.
    pub label: Option<usize>,
}

impl Query<'_> {
    pub fn new(facts: &[Fact], method: Method, work: u64) -> Query<'_> {
        Query { facts, method, work, refinements: 0, preferences: &[], label: None }
    }
}

/// A fact about a function that holds for all values of `parameters`, which stand for its arguments.
#[derive(Clone)]
pub struct Axiom {
    pub parameters: Vec<Variable>,
    pub fact: Fact,
}

/// What the lemmas may draw on, besides the query.
#[derive(Default)]
pub struct Theory {
    pub axioms: FxHashMap<Symbol, Vec<Axiom>>,
    /// By how many terms one sum may be longer than another that it is compared with, where the gap is no constant.
    pub longest_step: i128,
}

#[derive(Debug)]
pub enum Answer {
    Unsat,
    Sat(Model),
    /// The budget ran out.
    Unknown,
    /// The query is too large for the method, or holds what the method cannot say.
    Unsuitable,
}

impl Answer {
    pub fn is_unsat(&self) -> bool {
        matches!(self, Answer::Unsat)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Integer(i128),
    Real(f64),
}

#[derive(Clone, Debug)]
pub struct Model {
    /// It may give a product a value that its factors do not have.
    pub is_approximate: bool,
    /// In the order in which the query mentions them.
    pub atoms: Vec<Atom>,
    pub(super) values: FxHashMap<Atom, Number>,
    /// The values of the arguments of the functions that take one.
    pub(super) arguments: FxHashMap<Term, Number>,
}

impl Model {
    /// `None` if the query does not mention the atom.
    pub fn of_atom(&self, atom: Atom) -> Option<Number> {
        self.values.get(&atom).copied()
    }

    /// The value of a constant, an atom, or the only argument of a function.
    pub fn integer(&self, terms: &Terms, term: Term) -> Option<i128> {
        let found = terms.as_atom(term).and_then(|atom| self.of_atom(atom)).or(self.arguments.get(&term).copied());
        if let Some(Number::Integer(value)) = found { Some(value) } else { terms.value(term) }
    }
}

/// A query in SMT-LIB, with its lemmas.
pub struct Script {
    pub label: Option<usize>,
    pub text: String,
    pub is_unsat: bool,
}
