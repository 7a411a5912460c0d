//! Terms and facts as bit-vectors, each as wide as its range needs, so nothing wraps that the term does not.
//!
//! This is exact for products and bitwise operations, and quick while their operands are narrow.

use rustc_hash::FxHashMap;
use z3::ast::{Ast, BV, Bool};
use z3::{FuncDecl, Solver, Sort};

use super::encoding::{Encoding, name};
use super::query::Number;
use crate::logic::range::Range;
use crate::logic::subterms::Subterms;
use crate::logic::terms::{Atom, AtomKind, Bitwise, Fact, FactKind, Term, Terms};

const MOST_WIDTH: u32 = 100;
const MOST_GATES: u64 = 8_000;

/// Every vector is read as signed.
pub struct BitVectors<'a> {
    solver: &'a Solver,
    atoms: FxHashMap<Atom, BV>,
    facts: FxHashMap<Fact, Bool>,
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

impl<'a> BitVectors<'a> {
    /// With the circuit's size, roughly in full adders, since Z3's budget does not cover the building of it.
    /// `None` if it would be too large, or if the query holds more than bounded integers.
    pub fn new(solver: &'a Solver, terms: &Terms, subterms: &Subterms) -> Option<(BitVectors<'a>, u64)> {
        let width = |term: Term| u64::from(terms.range(term).width());
        let (mut gates, mut calls) = (0, FxHashMap::<_, u64>::default());
        for &atom in &subterms.atoms {
            gates += match terms.kind(atom) {
                AtomKind::Quotient(a, b) | AtomKind::Remainder(a, b) => 3 * width(a).max(width(b)).pow(2),
                AtomKind::Div(a, by) | AtomKind::Mod(a, by) if by.count_ones() > 1 => 3 * width(a).pow(2),
                AtomKind::Apply { symbol, args, .. } => {
                    let count = calls.entry(symbol).or_default();
                    *count += 1;
                    *count * args.len() as u64 * u64::from(MOST_WIDTH)
                }
                _ => 0,
            };
        }
        gates += subterms.products.iter().map(|&it| u64::from(terms.product_range(it).width()).pow(2) / 2).sum::<u64>();
        gates += subterms.terms.iter().map(|&term| width(term) * terms.parts(term).len() as u64).sum::<u64>();
        let atoms = subterms.atoms.iter().map(|&atom| terms.atom_range(atom));
        let mut ranges = atoms.chain(subterms.terms.iter().map(|&term| terms.range(term)));
        let is_whole = subterms.for_alls.is_empty() && subterms.terms.iter().all(|&term| terms.is_integer(term));
        let fits = is_whole && gates <= MOST_GATES && ranges.all(|range| range.width() <= MOST_WIDTH);
        fits.then(|| (BitVectors { solver, atoms: FxHashMap::default(), facts: FxHashMap::default() }, gates))
    }

    /// The low `width` bits.
    fn term(&mut self, terms: &Terms, term: Term, width: u32) -> BV {
        let own = terms.range(term).width().min(width);
        let [added, taken] = self.sides(terms, term, own);
        resized(&added.bvsub(taken), width)
    }

    /// The sums of the parts with a positive coefficient and with a negative one. Z3 subtracts through a multiplier.
    fn sides(&mut self, terms: &Terms, term: Term, width: u32) -> [BV; 2] {
        let mut sides = [number(0, width), number(0, width)];
        for &(product, scale) in terms.parts(term).iter() {
            let narrow = terms.product_range(product).width().min(width);
            let factors = terms.factors(product);
            let factors = factors.iter().map(|&atom| resized(&self.atom(terms, atom), narrow));
            let product =
                factors.reduce(|all, factor| all.bvmul(factor)).map_or(number(1, width), |it| resized(&it, width));
            let side = &mut sides[usize::from(scale < 0)];
            for bit in (0..width).filter(|bit| scale.abs() >> bit & 1 == 1) {
                *side = side.bvadd(product.bvshl(BV::from_u64(bit.into(), width)));
            }
        }
        sides
    }

    fn atom(&mut self, terms: &Terms, atom: Atom) -> BV {
        if let Some(known) = self.atoms.get(&atom) {
            return known.clone();
        }
        let range = terms.atom_range(atom);
        let width = range.width();
        let mut both = |a: Term, b: Term| {
            let wide = terms.range(a).hull(terms.range(b)).width() + 1;
            (self.term(terms, a, wide), self.term(terms, b, wide))
        };
        let value = match terms.kind(atom) {
            AtomKind::Min(operands) => {
                let wide = operands.iter().map(|&operand| terms.range(operand).width()).max().unwrap_or(width);
                let each = operands.iter().map(|&operand| self.term(terms, operand, wide));
                each.reduce(|a, b| a.bvsle(&b).ite(&a, &b)).expect("two or more operands")
            }
            AtomKind::Bitwise(op, operands) => {
                let join = |a: BV, b: BV| match op {
                    Bitwise::And => a.bvand(b),
                    Bitwise::Or => a.bvor(b),
                    Bitwise::Xor => a.bvxor(b),
                };
                operands
                    .iter()
                    .map(|&operand| self.term(terms, operand, width))
                    .reduce(join)
                    .expect("two or more operands")
            }
            AtomKind::Boxed(term) => self.term(terms, term, width),
            AtomKind::Sum(_) => BV::fresh_const("sum", width),
            AtomKind::Quotient(a, b) => {
                let (a, b) = both(a, b);
                b.eq(number(0, b.get_size())).ite(&b, &a.bvsdiv(&b))
            }
            AtomKind::Remainder(a, b) => {
                let (a, b) = both(a, b);
                b.eq(number(0, b.get_size())).ite(&b, &a.bvsrem(&b))
            }
            kind @ (AtomKind::Div(a, by) | AtomKind::Mod(a, by)) => {
                let wide = terms.range(a).hull(Range::point(by)).width() + 1;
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
            AtomKind::Apply { symbol, second, args } => {
                let args: Vec<BV> = args.iter().map(|&arg| self.term(terms, arg, MOST_WIDTH)).collect();
                let (name, domain) = (name(terms, symbol, second), Sort::bitvector(MOST_WIDTH));
                // A natural number needs no sign bit, and one that is known to be clear lets much fold away.
                let own = (width - u32::from(range.low >= 0)).max(1);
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

impl Encoding for BitVectors<'_> {
    fn fact(&mut self, terms: &Terms, fact: Fact) -> Bool {
        let positive = self.facts.get(&fact.positive()).cloned().unwrap_or_else(|| match terms.fact_kind(fact) {
            FactKind::All(members) => Bool::and(&members.iter().map(|&it| self.fact(terms, it)).collect::<Vec<_>>()),
            FactKind::AtMostZero(term) => {
                let parts = terms.parts(term);
                let sizes = parts
                    .iter()
                    .map(|&(product, scale)| terms.product_range(product).magnitude().saturating_mul(scale.abs()));
                let width = Range::point(sizes.fold(0, i128::saturating_add)).width();
                let [added, taken] = self.sides(terms, term, width);
                added.bvsle(taken)
            }
            FactKind::ForAll(_) => Bool::fresh_const("forall"),
        });
        self.facts.insert(fact.positive(), positive.clone());
        if fact.is_negated() { positive.not() } else { positive }
    }

    fn atom_value(&mut self, terms: &Terms, model: &z3::Model, atom: Atom) -> Option<Number> {
        value_in(model, &self.atom(terms, atom), terms.atom_range(atom))
    }

    fn term_value(&mut self, terms: &Terms, model: &z3::Model, term: Term) -> Option<Number> {
        value_in(model, &self.term(terms, term, 64), terms.range(term))
    }
}

/// Only the low 64 bits are read.
fn value_in(model: &z3::Model, vector: &BV, range: Range) -> Option<Number> {
    let bits = model.eval(&resized(vector, 64), true)?.as_u64()?;
    Some(Number::Integer(if range.low < 0 { (bits as i64).into() } else { bits.into() }))
}
