//! Integer terms and the facts about them, each stored once and simplified as it is built.
//!
//! A term is a polynomial over atoms, in the unbounded integers. The normal form makes `a[t]` and `a[t + 1]` differ by
//! a constant, so most pairs of addresses never reach the solver. Every term knows its range, which is what lets
//! [`crate::word`] leave out the wrap-around of most machine operations.

mod atoms;
mod logic;
mod range;
mod rename;

use std::hash::Hash;
use std::sync::Arc;

pub use logic::{Fact, FactKind};
pub use range::{Bounds, Range, is_finite};
pub use rename::{Contents, Renaming};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Term(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Atom(u32);

/// Atoms multiplied together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Product(u32);

/// The name of an unknown value or function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Symbol(pub u32);

/// The widest group of threads that agree on a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Level {
    Launch,
    Block,
    Thread,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum AtomKind {
    Unknown {
        symbol: Symbol,
        /// It belongs to the second of two threads.
        second: bool,
        args: Arc<[Term]>,
    },
    /// 1 if the fact holds, else 0.
    Flag(Fact),
    Choice(Fact, Term, Term),
    Min(Term, Term),
    /// Rounds down; the divisor is positive.
    Div(Term, i128),
    Mod(Term, i128),
    /// Rounds towards zero, as C does. Any value in range if the divisor is 0.
    Quotient(Term, Term),
    Remainder(Term, Term),
    /// Bitwise, in two's complement.
    And(Term, Term),
}

/// What a term's parts tell about the whole.
#[derive(Clone, Copy, Debug)]
pub struct Traits {
    pub bounds: Bounds,
    pub level: Level,
    /// It mentions a symbol that stands for a loop's round or state.
    pub in_loop: bool,
}

impl Traits {
    fn constant(value: i128) -> Traits {
        Traits { bounds: Bounds::of(Range::point(value)), level: Level::Launch, in_loop: false }
    }

    fn combine(self, other: Traits, how: impl Fn(Range, Range) -> Range) -> Traits {
        Traits {
            bounds: self.bounds.combine(other.bounds, how),
            level: self.level.max(other.level),
            in_loop: self.in_loop || other.in_loop,
        }
    }

    /// Keeps the bounds.
    fn depending_on(self, other: Traits) -> Traits {
        self.combine(other, |own, _| own)
    }
}

struct Table<K> {
    rows: Vec<(K, Traits)>,
    ids: FxHashMap<K, u32>,
}

impl<K: Clone + Eq + Hash> Table<K> {
    fn starting_with(key: K, traits: Traits) -> Table<K> {
        let mut table = Table { rows: Vec::new(), ids: FxHashMap::default() };
        table.intern(key, traits);
        table
    }

    fn intern(&mut self, key: K, traits: Traits) -> u32 {
        *self.ids.entry(key).or_insert_with_key(|key| {
            self.rows.push((key.clone(), traits));
            self.rows.len() as u32 - 1
        })
    }
}

/// Products in rising order, each with a coefficient that is not 0.
pub type Parts = Arc<[(Product, i128)]>;

pub struct Terms {
    terms: Table<Parts>,
    products: Table<Arc<[Atom]>>,
    atoms: Table<AtomKind>,
    facts: Table<FactKind>,
    symbols: Vec<Traits>,
    renamings: rename::Renamings,
    /// Parts and conjuncts handled so far.
    pub work: u64,
    /// A coefficient left the range of `i128`, so no term can be trusted.
    pub overflowed: bool,
}

impl Term {
    pub const ZERO: Term = Term(0);
}

impl Product {
    pub const ONE: Product = Product(0);
}

pub fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a.abs() } else { gcd(b, a % b) }
}

impl Terms {
    pub fn new() -> Terms {
        Terms {
            terms: Table::starting_with([].into(), Traits::constant(0)),
            products: Table::starting_with([].into(), Traits::constant(1)),
            atoms: Table { rows: Vec::new(), ids: FxHashMap::default() },
            facts: Table::starting_with(FactKind::All([].into()), Traits::constant(1)),
            symbols: Vec::new(),
            renamings: rename::Renamings::default(),
            work: 0,
            overflowed: false,
        }
    }

    pub fn parts(&self, term: Term) -> Parts {
        self.terms.rows[term.0 as usize].0.clone()
    }

    pub fn factors(&self, product: Product) -> Arc<[Atom]> {
        self.products.rows[product.0 as usize].0.clone()
    }

    pub fn kind(&self, atom: Atom) -> AtomKind {
        self.atoms.rows[atom.0 as usize].0.clone()
    }

    pub fn traits(&self, term: Term) -> Traits {
        self.terms.rows[term.0 as usize].1
    }

    pub fn atom_traits(&self, atom: Atom) -> Traits {
        self.atoms.rows[atom.0 as usize].1
    }

    pub fn range(&self, term: Term) -> Range {
        self.traits(term).bounds.sure
    }

    pub fn product_range(&self, product: Product) -> Range {
        self.products.rows[product.0 as usize].1.bounds.sure
    }

    pub fn value(&self, term: Term) -> Option<i128> {
        self.range(term).single()
    }

    /// The term as `scale * atom + offset`.
    pub fn as_linear(&self, term: Term) -> Option<(i128, Atom, i128)> {
        let (product, scale, offset) = match *self.parts(term) {
            [(product, scale)] => (product, scale, 0),
            [(Product::ONE, offset), (product, scale)] => (product, scale, offset),
            _ => return None,
        };
        match *self.factors(product) {
            [atom] => Some((scale, atom, offset)),
            _ => None,
        }
    }

    pub fn as_atom(&self, term: Term) -> Option<Atom> {
        self.as_linear(term).and_then(|(scale, atom, offset)| (scale == 1 && offset == 0).then_some(atom))
    }

    /// The greatest number that divides every coefficient.
    pub fn content(&self, term: Term) -> i128 {
        self.parts(term).iter().fold(0, |common, &(_, scale)| gcd(common, scale))
    }

    pub fn constant(&mut self, value: i128) -> Term {
        self.sum(vec![(Product::ONE, value)])
    }

    pub fn sum(&mut self, mut parts: Vec<(Product, i128)>) -> Term {
        self.work += parts.len() as u64;
        parts.sort_by_key(|&(product, _)| product);
        parts.dedup_by(|later, kept| {
            let same = later.0 == kept.0;
            kept.1 = if same { kept.1.saturating_add(later.1) } else { kept.1 };
            same
        });
        parts.retain(|&(_, scale)| scale != 0);
        let mut traits = Traits::constant(0);
        for (product, scale) in &mut parts {
            if !is_finite((*scale).max(-i128::MAX)) {
                (self.overflowed, *scale) = (true, 1);
            }
            let part = self.products.rows[product.0 as usize].1.combine(Traits::constant(*scale), Range::times);
            traits = traits.combine(part, Range::plus);
        }
        Term(self.terms.intern(parts.into(), traits))
    }

    pub fn product(&mut self, mut atoms: Vec<Atom>) -> Product {
        atoms.sort();
        let traits = atoms.iter().fold(Traits::constant(1), |all, &at| all.combine(self.atom_traits(at), Range::times));
        Product(self.products.intern(atoms.into(), traits))
    }

    pub fn of_product(&mut self, product: Product) -> Term {
        self.sum(vec![(product, 1)])
    }

    pub fn of_atom(&mut self, atom: Atom) -> Term {
        let product = self.product(vec![atom]);
        self.of_product(product)
    }

    /// `a + scale * b`
    pub fn add_scaled(&mut self, a: Term, scale: i128, b: Term) -> Term {
        let mut parts = self.parts(a).to_vec();
        parts.extend(self.parts(b).iter().map(|&(product, own)| (product, own.saturating_mul(scale))));
        self.sum(parts)
    }

    pub fn add(&mut self, a: Term, b: Term) -> Term {
        self.add_scaled(a, 1, b)
    }

    pub fn sub(&mut self, a: Term, b: Term) -> Term {
        self.add_scaled(a, -1, b)
    }

    pub fn scale(&mut self, term: Term, scale: i128) -> Term {
        self.add_scaled(Term::ZERO, scale, term)
    }

    pub fn offset(&mut self, term: Term, offset: i128) -> Term {
        let mut parts = self.parts(term).to_vec();
        parts.push((Product::ONE, offset));
        self.sum(parts)
    }

    pub fn mul(&mut self, a: Term, b: Term) -> Term {
        let mut parts = Vec::new();
        for &(left, x) in self.parts(a).iter() {
            for &(right, y) in self.parts(b).iter() {
                let product = match (left, right) {
                    (Product::ONE, other) | (other, Product::ONE) => other,
                    _ => self.product([self.factors(left), self.factors(right)].concat()),
                };
                parts.push((product, x.saturating_mul(y)));
            }
        }
        self.sum(parts)
    }

    pub fn symbol(&mut self, level: Level, bounds: Bounds) -> Symbol {
        self.symbols.push(Traits { bounds, level, in_loop: false });
        Symbol(self.symbols.len() as u32 - 1)
    }

    /// A symbol that a [`Renaming`] may replace.
    pub fn loop_symbol(&mut self, bounds: Bounds) -> Symbol {
        self.symbols.push(Traits { bounds, level: Level::Launch, in_loop: true });
        Symbol(self.symbols.len() as u32 - 1)
    }

    pub fn level_of(&self, symbol: Symbol) -> Level {
        self.symbols[symbol.0 as usize].level
    }

    pub fn apply(&mut self, symbol: Symbol, args: &[Term]) -> Term {
        self.atom(AtomKind::Unknown { symbol, second: false, args: args.into() })
    }

    pub fn unknown(&mut self, level: Level, bounds: Bounds, args: &[Term]) -> Term {
        let symbol = self.symbol(level, bounds);
        self.apply(symbol, args)
    }
}
