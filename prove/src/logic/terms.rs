//! What terms and facts are made of, and the tables that hold each of them once.

use std::hash::Hash;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::range::{Bounds, Range};

/// A sum of products, each with a coefficient. It is an integer or a real number, and never wraps around.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Term(pub(super) u32);

/// Atoms multiplied together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Product(pub(super) u32);

/// A number that is no polynomial.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Atom(pub(super) u32);

/// A statement that is true or false. The lowest bit negates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Fact(pub(super) u32);

/// An uninterpreted constant or function. Later ones compare as greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Symbol(pub u32);

/// A constant that a [`Substitution`] may replace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variable {
    pub symbol: Symbol,
    pub term: Term,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Substitution(pub(super) u32);

/// The widest group of threads that agree on a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Level {
    Launch,
    Block,
    Thread,
}

/// An integer may stand wherever a real number may.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Sort {
    Integer,
    Real,
}

/// In two's complement, on integers of unlimited width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bitwise {
    And,
    Or,
    Xor,
}

/// `body`, as `variable` runs from `from` up to but not including `to`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Binder<Body> {
    pub variable: Variable,
    pub from: Term,
    pub to: Term,
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum AtomKind {
    Apply {
        symbol: Symbol,
        /// This is the second of two threads' own copy of the symbol.
        second: bool,
        args: Arc<[Term]>,
    },
    /// 1 if the fact holds, else 0.
    Flag(Fact),
    Choice(Fact, Term, Term),
    /// Of two or more sorted operands, so that any order of a reduction gives one term.
    Min(Arc<[Term]>),
    /// The same.
    Bitwise(Bitwise, Arc<[Term]>),
    /// Rounds down; the divisor is positive.
    Div(Term, i128),
    Mod(Term, i128),
    /// Rounds towards zero, as C does. Any value in range if the divisor is 0.
    Quotient(Term, Term),
    Remainder(Term, Term),
    Sum(Binder<Term>),
    /// The term itself, kept out of a polynomial that would grow too big.
    Boxed(Term),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum FactKind {
    /// In rising order.
    All(Arc<[Fact]>),
    AtMostZero(Term),
    ForAll(Binder<Fact>),
}

/// What the parts of a term or a fact tell about the whole.
#[derive(Clone, Copy, Debug)]
pub struct Attributes {
    pub bounds: Bounds,
    pub sort: Sort,
    pub level: Level,
    pub(super) has_variables: bool,
}

impl Attributes {
    pub(super) fn constant(value: i128) -> Attributes {
        let bounds = Bounds::of(Range::point(value));
        Attributes { bounds, sort: Sort::Integer, level: Level::Launch, has_variables: false }
    }

    pub(super) fn combine(self, other: Attributes, how: impl Fn(Range, Range) -> Range) -> Attributes {
        let (bounds, sort) = (self.bounds.combine(other.bounds, how), self.sort.max(other.sort));
        Attributes { bounds, sort, ..self.depending_on(other) }
    }

    /// Keeps the bounds and the sort.
    pub(super) fn depending_on(self, other: Attributes) -> Attributes {
        Attributes {
            level: self.level.max(other.level),
            has_variables: self.has_variables || other.has_variables,
            ..self
        }
    }
}

#[derive(Clone, Debug)]
pub struct Signature {
    /// For whoever reads a query.
    pub name: String,
    pub level: Level,
    pub bounds: Bounds,
    pub sort: Sort,
    /// The sort of every argument.
    pub takes: Sort,
}

impl Signature {
    pub fn integer(name: &str, level: Level, bounds: Bounds) -> Signature {
        Signature { name: name.to_owned(), level, bounds, sort: Sort::Integer, takes: Sort::Integer }
    }
}

/// Products in rising order, each with a coefficient that is not 0.
pub type Parts = Arc<[(Product, i128)]>;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Polynomial {
    pub parts: Parts,
    /// Divides the whole sum. It is positive and shares no factor with all the coefficients; an integer's is 1.
    pub denominator: i128,
}

pub(super) struct Table<K> {
    pub rows: Vec<(K, Attributes)>,
    ids: FxHashMap<K, u32>,
}

impl<K: Clone + Eq + Hash> Table<K> {
    fn new(first: Option<(K, Attributes)>) -> Table<K> {
        let mut table = Table { rows: Vec::new(), ids: FxHashMap::default() };
        first.map(|(key, attributes)| table.intern(key, attributes));
        table
    }

    /// A row that is there already gains what has been learnt of its range since.
    pub fn intern(&mut self, key: K, attributes: Attributes) -> u32 {
        let id = *self.ids.entry(key).or_insert_with_key(|key| {
            self.rows.push((key.clone(), attributes));
            self.rows.len() as u32 - 1
        });
        self.narrow(id, attributes.bounds.sure);
        id
    }

    pub fn narrow(&mut self, id: u32, range: Range) {
        let bounds = &mut self.rows[id as usize].1.bounds;
        if !bounds.sure.within(range) {
            *bounds = bounds.narrowed(range);
        }
    }
}

/// What one substitution does.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Rule {
    /// The symbols from this level on become the second thread's.
    pub second_from: Option<Level>,
    pub values: Vec<(Variable, Term)>,
}

/// The substitutions, and what each has made of an atom or a fact so far.
#[derive(Default)]
pub(super) struct Substitutions {
    pub rules: Vec<Rule>,
    pub ids: FxHashMap<Rule, Substitution>,
    pub atoms: FxHashMap<(Substitution, Atom), Term>,
    pub facts: FxHashMap<(Substitution, Fact), Fact>,
}

pub struct Terms {
    pub(super) terms: Table<Polynomial>,
    pub(super) products: Table<Arc<[Atom]>>,
    pub(super) atoms: Table<AtomKind>,
    pub(super) facts: Table<FactKind>,
    /// Each with whether it is a variable.
    pub(super) symbols: Vec<(Signature, bool)>,
    pub(super) substitutions: Substitutions,
    /// The variable of a binder, by how many others are round it.
    pub(super) bound: Vec<Variable>,
    /// Parts and conjuncts handled so far. Budgets count this in place of time.
    pub work: u64,
}

impl Term {
    pub const ZERO: Term = Term(0);
}

impl Product {
    pub const ONE: Product = Product(0);
}

impl Fact {
    pub const TRUE: Fact = Fact(0);
    pub const FALSE: Fact = Fact(1);

    pub fn is_negated(self) -> bool {
        self.0 & 1 == 1
    }

    pub fn positive(self) -> Fact {
        Fact(self.0 & !1)
    }

    pub fn negated_if(self, negate: bool) -> Fact {
        Fact(self.0 ^ u32::from(negate))
    }
}

impl std::ops::Not for Fact {
    type Output = Fact;

    fn not(self) -> Fact {
        self.negated_if(true)
    }
}

impl Default for Terms {
    fn default() -> Terms {
        let zero = Polynomial { parts: [].into(), denominator: 1 };
        Terms {
            terms: Table::new(Some((zero, Attributes::constant(0)))),
            products: Table::new(Some(([].into(), Attributes::constant(1)))),
            atoms: Table::new(None),
            facts: Table::new(Some((FactKind::All([].into()), Attributes::constant(1)))),
            symbols: Vec::new(),
            substitutions: Substitutions::default(),
            bound: Vec::new(),
            work: 0,
        }
    }
}

impl Terms {
    /// Of the numerator, if the term has a [denominator](Terms::denominator).
    pub fn parts(&self, term: Term) -> Parts {
        self.terms.rows[term.0 as usize].0.parts.clone()
    }

    pub fn denominator(&self, term: Term) -> i128 {
        self.terms.rows[term.0 as usize].0.denominator
    }

    pub fn factors(&self, product: Product) -> Arc<[Atom]> {
        self.products.rows[product.0 as usize].0.clone()
    }

    pub fn kind(&self, atom: Atom) -> AtomKind {
        self.atoms.rows[atom.0 as usize].0.clone()
    }

    /// Leaves the negation aside.
    pub fn fact_kind(&self, fact: Fact) -> FactKind {
        self.facts.rows[fact.0 as usize / 2].0.clone()
    }

    pub fn attributes(&self, term: Term) -> Attributes {
        self.terms.rows[term.0 as usize].1
    }

    pub fn product_attributes(&self, product: Product) -> Attributes {
        self.products.rows[product.0 as usize].1
    }

    pub fn atom_attributes(&self, atom: Atom) -> Attributes {
        self.atoms.rows[atom.0 as usize].1
    }

    pub fn fact_attributes(&self, fact: Fact) -> Attributes {
        self.facts.rows[fact.0 as usize / 2].1
    }

    pub fn range(&self, term: Term) -> Range {
        self.attributes(term).bounds.sure
    }

    pub fn product_range(&self, product: Product) -> Range {
        self.product_attributes(product).bounds.sure
    }

    pub fn atom_range(&self, atom: Atom) -> Range {
        self.atom_attributes(atom).bounds.sure
    }

    pub fn is_integer(&self, term: Term) -> bool {
        self.attributes(term).sort == Sort::Integer
    }

    /// If the term can be only one whole number.
    pub fn value(&self, term: Term) -> Option<i128> {
        self.range(term).single()
    }

    pub fn signature(&self, symbol: Symbol) -> &Signature {
        &self.symbols[symbol.0 as usize].0
    }

    /// The symbol that will be declared next.
    pub fn next_symbol(&self) -> Symbol {
        Symbol(self.symbols.len() as u32)
    }

    /// The symbol that the atom applies, if it applies one.
    pub fn symbol_of(&self, atom: Atom) -> Option<Symbol> {
        if let AtomKind::Apply { symbol, .. } = self.atoms.rows[atom.0 as usize].0 { Some(symbol) } else { None }
    }

    pub fn declare(&mut self, signature: Signature) -> Symbol {
        self.symbols.push((signature, false));
        Symbol(self.symbols.len() as u32 - 1)
    }

    pub fn apply(&mut self, symbol: Symbol, args: &[Term]) -> Term {
        self.atom(AtomKind::Apply { symbol, second: false, args: args.into() })
    }

    /// A new function, applied to `args`.
    pub fn unknown(&mut self, signature: Signature, args: &[Term]) -> Term {
        let symbol = self.declare(signature);
        self.apply(symbol, args)
    }

    pub fn variable(&mut self, signature: Signature) -> Variable {
        let symbol = self.next_symbol();
        self.symbols.push((signature, true));
        Variable { symbol, term: self.apply(symbol, &[]) }
    }

    /// Terms that are built from now on take the product to lie in `range`. The caller must assume as much.
    pub fn narrow(&mut self, product: Product, range: Range) {
        self.products.narrow(product.0, range);
        if let [atom] = *self.factors(product) {
            self.atoms.narrow(atom.0, range);
        }
        self.of_product(product);
    }
}
