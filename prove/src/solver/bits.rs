//! Terms and facts as bit-vectors, each as wide as its range needs, so nothing wraps that the term does not.
//!
//! This is exact for products and bitwise operations, and quick while their operands are narrow.

use rustc_hash::FxHashMap;
use z3::ast::{Ast, BV, Bool};
use z3::{FuncDecl, Solver, Sort};

use super::Encoding;
use crate::term::{Atom, AtomKind, Contents, Fact, FactKind, Range, Term, Terms};

const MOST_WIDTH: u32 = 100;

/// Every vector is read as signed.
pub struct Bits<'a> {
    solver: &'a Solver,
    atoms: FxHashMap<Atom, BV>,
    facts: FxHashMap<Fact, Bool>,
}

fn width_of(range: Range) -> u32 {
    129 - range.high.max(!range.low).max(0).leading_zeros()
}

fn number(value: i128, width: u32) -> BV {
    match i64::try_from(value) {
        Ok(value) => resized(&BV::from_i64(value, 64), width),
        Err(_) => resized(&BV::from_i64((value >> 64) as i64, 64).concat(BV::from_u64(value as u64, 64)), width),
    }
}

fn resized(value: &BV, width: u32) -> BV {
    match width.checked_sub(value.get_size()) {
        Some(more) => value.sign_ext(more),
        None => value.extract(width - 1, 0),
    }
}

impl<'a> Bits<'a> {
    /// `None` if some term is too wide.
    pub fn new(solver: &'a Solver, terms: &Terms, contents: &Contents) -> Option<Bits<'a>> {
        let atoms = contents.atoms.iter().map(|&atom| terms.atom_traits(atom).bounds.sure);
        let mut ranges = atoms.chain(contents.terms.iter().map(|&term| terms.range(term)));
        ranges.all(|range| width_of(range) <= MOST_WIDTH).then(|| Bits {
            solver,
            atoms: FxHashMap::default(),
            facts: FxHashMap::default(),
        })
    }

    /// The low `width` bits.
    fn term(&mut self, terms: &Terms, term: Term, width: u32) -> BV {
        let own = width_of(terms.range(term)).min(width);
        let mut sum = number(0, own);
        for &(product, scale) in terms.parts(term).iter() {
            let narrow = width_of(terms.product_range(product)).min(own);
            let factors = terms.factors(product);
            let factors = factors.iter().map(|&atom| resized(&self.atom(terms, atom), narrow));
            let product =
                factors.reduce(|all, factor| all.bvmul(factor)).map_or(number(1, own), |it| resized(&it, own));
            let part = product.bvmul(number(scale.abs(), own));
            sum = if scale < 0 { sum.bvsub(part) } else { sum.bvadd(part) };
        }
        resized(&sum, width)
    }

    fn atom(&mut self, terms: &Terms, atom: Atom) -> BV {
        if let Some(known) = self.atoms.get(&atom) {
            return known.clone();
        }
        let range = terms.atom_traits(atom).bounds.sure;
        let width = width_of(range);
        let mut both = |a: Term, b: Term| {
            let wide = width_of(terms.range(a).hull(terms.range(b))) + 1;
            (self.term(terms, a, wide), self.term(terms, b, wide))
        };
        let value = match terms.kind(atom) {
            AtomKind::Min(a, b) => {
                let (a, b) = both(a, b);
                a.bvsle(&b).ite(&a, &b)
            }
            AtomKind::And(a, b) => self.term(terms, a, width).bvand(self.term(terms, b, width)),
            AtomKind::Quotient(a, b) => {
                let (a, b) = both(a, b);
                b.eq(number(0, b.get_size())).ite(&b, &a.bvsdiv(&b))
            }
            AtomKind::Remainder(a, b) => {
                let (a, b) = both(a, b);
                b.eq(number(0, b.get_size())).ite(&b, &a.bvsrem(&b))
            }
            kind @ (AtomKind::Div(a, by) | AtomKind::Mod(a, by)) => {
                let wide = width_of(terms.range(a).hull(Range::point(by))) + 1;
                let (a, divisor) = (self.term(terms, a, wide), number(by, wide));
                match (matches!(kind, AtomKind::Div(..)), by.count_ones() == 1) {
                    (true, true) => a.bvashr(number(by.trailing_zeros().into(), wide)),
                    (false, true) => a.bvand(number(by - 1, wide)),
                    (true, false) => a.bvsub(a.bvsmod(&divisor)).bvsdiv(&divisor),
                    (false, false) => a.bvsmod(&divisor),
                }
            }
            AtomKind::Flag(fact) => self.fact(terms, fact).ite(&number(1, width), &number(0, width)),
            AtomKind::Choice(fact, yes, no) => {
                self.fact(terms, fact).ite(&self.term(terms, yes, width), &self.term(terms, no, width))
            }
            AtomKind::Unknown { symbol, second, args } => {
                let args: Vec<BV> = args.iter().map(|&arg| self.term(terms, arg, MOST_WIDTH)).collect();
                let (name, domain) =
                    (format!("{}{}", if second { "d" } else { "c" }, symbol.0), Sort::bitvector(MOST_WIDTH));
                // A natural number needs no sign bit, and one that is known to be clear lets much fold away.
                let own = width - u32::from(range.low >= 0);
                let function = FuncDecl::new(name, &vec![&domain; args.len()], &Sort::bitvector(own));
                let value = function.apply(&args.iter().map(|arg| arg as &dyn Ast).collect::<Vec<_>>());
                let value = value.as_bv().expect("the function gives a vector").zero_ext(width - own);
                self.solver.assert(value.bvsge(number(range.low, width)) & value.bvsle(number(range.high, width)));
                value
            }
        };
        let value = resized(&value, width);
        self.atoms.insert(atom, value.clone());
        value
    }
}

impl Encoding for Bits<'_> {
    fn fact(&mut self, terms: &Terms, fact: Fact) -> Bool {
        let positive = self.facts.get(&fact.positive()).cloned().unwrap_or_else(|| match terms.fact_kind(fact) {
            FactKind::All(members) => Bool::and(&members.iter().map(|&it| self.fact(terms, it)).collect::<Vec<_>>()),
            FactKind::AtMostZero(term) => {
                let width = width_of(terms.range(term));
                self.term(terms, term, width).bvsle(number(0, width))
            }
        });
        self.facts.insert(fact.positive(), positive.clone());
        if fact.is_negated() { positive.not() } else { positive }
    }

    fn value(&mut self, terms: &Terms, model: &z3::Model, atom: Atom) -> Option<i128> {
        let bits = model.eval(&resized(&self.atom(terms, atom), 64), true)?.as_u64()?;
        Some(if terms.atom_traits(atom).bounds.sure.low < 0 { (bits as i64).into() } else { bits.into() })
    }
}
