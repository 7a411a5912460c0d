//! Machine integers as terms.
//!
//! A word's term is congruent to its value, so adding and multiplying need no wrap-around. It is put in only where the
//! value itself is read (by a comparison, a division or a widening) and the term's range does not fit.
//! Blind spots: signed overflow and division by zero are taken not to happen, since C++ leaves them undefined.

use cufix_ir::{BinOp, Cast, Compare, Math, Pure, Ty};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::term::{Atom, Bounds, Fact, Level, Range, Symbol, Term, Terms};

/// Beyond these a product is an unknown function of its factors, as a hash is.
const MOST_PARTS: usize = 64;
const MOST_DEGREE: usize = 6;
const MOST_COEFFICIENT: i128 = 1 << 72;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Word {
    pub term: Term,
    /// Whatever its range says, the term is the value read as signed.
    pub is_signed: bool,
    pub is_unsigned: bool,
}

impl Word {
    pub fn congruent(term: Term) -> Word {
        Word { term, is_signed: false, is_unsigned: false }
    }

    pub fn exact(term: Term, sign: Cast) -> Word {
        Word { term, is_signed: sign == Cast::Signed, is_unsigned: sign == Cast::Unsigned }
    }

    /// An address, or another value whose highest bit is clear.
    pub fn natural(term: Term) -> Word {
        Word { term, is_signed: true, is_unsigned: true }
    }
}

pub fn range_of(ty: Ty, sign: Cast) -> Range {
    match sign {
        Cast::Signed => Range::signed(ty.bits()),
        Cast::Unsigned => Range::unsigned(ty.bits()),
    }
}

/// The reading in which a value of the type is held when nothing speaks for the other.
pub fn default_sign(ty: Ty) -> Cast {
    if matches!(ty, Ty::BOOL | Ty::Ptr) { Cast::Unsigned } else { Cast::Signed }
}

pub fn read_as(bits: u64, ty: Ty, sign: Cast) -> i128 {
    if sign == Cast::Signed { ty.signed(bits).into() } else { (bits & ty.mask()).into() }
}

/// What to make of unsigned arithmetic that may wrap around.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overflow {
    Wraps,
    /// A value that fits its type while grids, sizes and round numbers are small is taken to fit always.
    UsuallyAbsent,
}

pub struct Words {
    pub terms: Terms,
    /// Some term that fits its type for usual sizes was taken to fit always.
    pub assumed_no_overflow: bool,
    /// The single unknowns that were read as unsigned though their highest bit may be set.
    pub read_unsigned: FxHashSet<Atom>,
    overflow: Overflow,
    functions: FxHashMap<Pure, Symbol>,
}

impl Words {
    pub fn new(overflow: Overflow) -> Words {
        Words {
            terms: Terms::new(),
            assumed_no_overflow: false,
            read_unsigned: FxHashSet::default(),
            overflow,
            functions: FxHashMap::default(),
        }
    }

    pub fn constant(&mut self, bits: u64, ty: Ty) -> Word {
        Word::congruent(self.terms.constant(read_as(bits, ty, default_sign(ty))))
    }

    pub fn truth(&mut self, word: Word) -> Fact {
        let value = self.read(word, Ty::BOOL, Cast::Unsigned);
        self.terms.nonzero(value)
    }

    pub fn fits(&self, word: Word, ty: Ty, sign: Cast) -> bool {
        let range = self.terms.range(word.term);
        range.within(range_of(ty, sign))
            || match sign {
                Cast::Signed => word.is_signed,
                Cast::Unsigned => word.is_unsigned || (word.is_signed && range.low >= 0),
            }
    }

    /// The word's value.
    pub fn read(&mut self, word: Word, ty: Ty, sign: Cast) -> Term {
        if self.fits(word, ty, sign) {
            return word.term;
        }
        self.read_unsigned.extend(self.terms.as_atom(word.term).filter(|_| sign == Cast::Unsigned));
        let (term, size, wanted) = (word.term, 1 << ty.bits(), range_of(ty, sign));
        let Bounds { sure, usual } = self.terms.traits(term).bounds;
        let other = if sign == Cast::Signed { Cast::Unsigned } else { Cast::Signed };
        let may_assume =
            self.overflow == Overflow::UsuallyAbsent && ty.bits() >= 32 && self.terms.as_atom(term).is_none();
        if may_assume && usual.within(wanted) && (sign == Cast::Signed || sure.low >= 0) {
            self.assumed_no_overflow = true;
            return term;
        }
        let fits_other = self.fits(word, ty, other);
        if fits_other || (may_assume && usual.within(range_of(ty, Cast::Signed))) {
            self.assumed_no_overflow |= !fits_other;
            let edge = self.terms.constant(if sign == Cast::Signed { size / 2 } else { 0 });
            let below = self.terms.less(term, edge);
            let flips = self.terms.flag(below.negated_if(sign == Cast::Signed));
            return self.terms.add_scaled(term, if sign == Cast::Signed { -size } else { size }, flips);
        }
        self.wrapped(term, ty, sign)
    }

    /// The value of a congruent term, with nothing assumed.
    pub fn wrapped(&mut self, term: Term, ty: Ty, sign: Cast) -> Term {
        let wanted = range_of(ty, sign);
        if self.terms.range(term).within(wanted) {
            return term;
        }
        let raised = self.terms.offset(term, -wanted.low);
        let reduced = self.terms.modulo(raised, 1 << ty.bits());
        self.terms.offset(reduced, wanted.low)
    }

    pub fn choose(&mut self, fact: Fact, yes: Word, no: Word, ty: Ty) -> Word {
        let both = |sign| self.fits(yes, ty, sign) && self.fits(no, ty, sign);
        let (is_signed, is_unsigned) = (both(Cast::Signed), both(Cast::Unsigned));
        Word { term: self.terms.choose(fact, yes.term, no.term), is_signed, is_unsigned }
    }

    /// Whether the result is a function of the operands that [`Words::apply`] can give.
    pub fn models(op: Pure) -> bool {
        !matches!(op, Pure::Opaque(..)) && !op.result().is_float() && !op.operand(0).is_float()
    }

    pub fn apply(&mut self, op: Pure, args: &[Word]) -> Word {
        let value = |at: usize| args.get(at).map_or(Some(0), |arg| self.terms.value(arg.term));
        if let [Some(a), Some(b), Some(c)] = [0, 1, 2].map(|at| value(at).map(|v| v as u64 & op.operand(at).mask()))
            && !matches!(op, Pure::Opaque(..))
        {
            return self.constant(op.eval(a, b, c), op.result());
        }
        let word = match op {
            _ if !Words::models(op) => None,
            Pure::Bin(how, ty) => self.binary(how, ty, args[0], args[1], false),
            Pure::Exact(how, ty) => self.binary(how, ty, args[0], args[1], true),
            Pure::Cmp(how, ty) => {
                let fact = self.compare(how, ty, args[0], args[1]);
                Some(Word::congruent(self.terms.flag(fact)))
            }
            Pure::Cast(sign, from, to) => Some(self.cast(sign, from, to, args[0])),
            Pure::Select(ty) => {
                let fact = self.truth(args[0]);
                Some(self.choose(fact, args[1], args[2], ty))
            }
            Pure::Offset(ty, scale) => {
                let (base, index) = (self.read(args[0], Ty::Ptr, Cast::Unsigned), self.read(args[1], ty, Cast::Signed));
                Some(Word::natural(self.terms.add_scaled(base, scale.into(), index)))
            }
            Pure::Math(..) | Pure::Opaque(..) => None,
        };
        word.filter(|word| self.is_tame(word.term)).unwrap_or_else(|| self.function(op, args))
    }

    fn is_tame(&self, term: Term) -> bool {
        let parts = self.terms.parts(term);
        let tame = |&(product, scale): &(_, i128)| {
            scale.abs() <= MOST_COEFFICIENT && self.terms.factors(product).len() <= MOST_DEGREE
        };
        parts.len() <= MOST_PARTS && parts.iter().all(tame)
    }

    /// The operation as an unknown function of its operands.
    pub fn function(&mut self, op: Pure, args: &[Word]) -> Word {
        let symbol = self.function_symbol(op);
        Word::congruent(self.terms.apply(symbol, &args.iter().map(|arg| arg.term).collect::<Vec<_>>()))
    }

    pub fn is_function(&self, symbol: Symbol) -> bool {
        self.functions.values().any(|&function| function == symbol)
    }

    pub fn function_symbol(&mut self, op: Pure) -> Symbol {
        let range = match op {
            Pure::Math(Math::PopCount | Math::LeadingZeros | Math::TrailingZeros, ty) => {
                Range::new(0, ty.bits().into())
            }
            _ => range_of(op.result(), default_sign(op.result())),
        };
        *self.functions.entry(op).or_insert_with(|| self.terms.symbol(Level::Launch, Bounds::of(range)))
    }

    fn cast(&mut self, sign: Cast, from: Ty, to: Ty, word: Word) -> Word {
        if to.bits() == from.bits() {
            word
        } else if to == Ty::BOOL {
            Word::congruent(self.terms.modulo(word.term, 2))
        } else if to.bits() < from.bits() {
            Word::congruent(word.term)
        } else {
            Word { term: self.read(word, from, sign), is_signed: true, is_unsigned: sign == Cast::Unsigned }
        }
    }

    fn compare(&mut self, how: Compare, ty: Ty, a: Word, b: Word) -> Fact {
        let sign = match how {
            Compare::SLt | Compare::SLe => Cast::Signed,
            Compare::ULt | Compare::ULe => Cast::Unsigned,
            _ if self.fits(a, ty, Cast::Unsigned) && self.fits(b, ty, Cast::Unsigned) => Cast::Unsigned,
            _ => default_sign(ty),
        };
        let (a, b) = (self.read(a, ty, sign), self.read(b, ty, sign));
        match how {
            Compare::Eq => self.terms.equal(a, b),
            Compare::Ne => !self.terms.equal(a, b),
            Compare::SLt | Compare::ULt => self.terms.less(a, b),
            Compare::SLe | Compare::ULe => self.terms.at_most(a, b),
        }
    }

    fn binary(&mut self, how: BinOp, ty: Ty, a: Word, b: Word, exact: bool) -> Option<Word> {
        let mut on_values = |sign: Cast, build: fn(&mut Terms, Term, Term) -> Term| {
            let (a, b) = (self.read(a, ty, sign), self.read(b, ty, sign));
            Some(Word::exact(build(&mut self.terms, a, b), sign))
        };
        match how {
            BinOp::Add if exact => on_values(Cast::Signed, Terms::add),
            BinOp::Sub if exact => on_values(Cast::Signed, Terms::sub),
            BinOp::UDiv => on_values(Cast::Unsigned, Terms::quotient),
            BinOp::SDiv => on_values(Cast::Signed, Terms::quotient),
            BinOp::URem => on_values(Cast::Unsigned, Terms::remainder),
            BinOp::SRem => on_values(Cast::Signed, Terms::remainder),
            BinOp::UMin => on_values(Cast::Unsigned, Terms::min),
            BinOp::SMin => on_values(Cast::Signed, Terms::min),
            BinOp::UMax => on_values(Cast::Unsigned, Terms::max),
            BinOp::SMax => on_values(Cast::Signed, Terms::max),
            BinOp::Add => Some(Word::congruent(self.terms.add(a.term, b.term))),
            BinOp::Sub => Some(Word::congruent(self.terms.sub(a.term, b.term))),
            BinOp::Mul if exact => {
                let (a, b) = (self.read(a, ty, Cast::Signed), self.read(b, ty, Cast::Signed));
                self.product(a, b).map(|term| Word::exact(term, Cast::Signed))
            }
            BinOp::Mul => self.product(a.term, b.term).map(Word::congruent),
            BinOp::And | BinOp::Or | BinOp::Xor => Some(self.bitwise(how, ty, a, b)),
            BinOp::Shl | BinOp::LShr | BinOp::AShr => self.shift(how, ty, a, b),
            BinOp::SMulHigh | BinOp::UMulHigh => None,
        }
    }

    pub fn product(&mut self, a: Term, b: Term) -> Option<Term> {
        let largest = |term: Term| self.terms.parts(term).iter().map(|(_, scale)| scale.abs()).max().unwrap_or(0);
        let small = largest(a).saturating_mul(largest(b)) <= MOST_COEFFICIENT;
        (small && self.terms.parts(a).len() * self.terms.parts(b).len() <= 4 * MOST_PARTS).then(|| self.terms.mul(a, b))
    }

    fn bitwise(&mut self, how: BinOp, ty: Ty, a: Word, b: Word) -> Word {
        if ty == Ty::BOOL || self.terms.range(a.term).hull(self.terms.range(b.term)).within(Range::FLAG) {
            let (a, b) = (self.truth(a), self.truth(b));
            let fact = match how {
                BinOp::And => self.terms.all(&[a, b]),
                BinOp::Or => self.terms.any(&[a, b]),
                _ => {
                    let cases = [self.terms.all(&[a, !b]), self.terms.all(&[!a, b])];
                    self.terms.any(&cases)
                }
            };
            return Word::congruent(self.terms.flag(fact));
        }
        let both = |sign| self.fits(a, ty, sign) && self.fits(b, ty, sign);
        let (is_signed, is_unsigned) = (both(Cast::Signed), both(Cast::Unsigned));
        let (common, sum) = (self.terms.bit_and(a.term, b.term), self.terms.add(a.term, b.term));
        let term = match how {
            BinOp::And => common,
            BinOp::Or => self.terms.sub(sum, common),
            _ => self.terms.add_scaled(sum, -2, common),
        };
        Word { term, is_signed, is_unsigned }
    }

    /// A shift by the type's width or more gives what the hardware gives.
    fn shift(&mut self, how: BinOp, ty: Ty, a: Word, b: Word) -> Option<Word> {
        let amount = self.read(b, ty, Cast::Unsigned);
        let (range, width) = (self.terms.range(amount), i128::from(ty.bits()));
        let sign = if how == BinOp::AShr { Cast::Signed } else { Cast::Unsigned };
        let value = if how == BinOp::Shl { a.term } else { self.read(a, ty, sign) };
        let mut result = None;
        for by in (range.low.clamp(0, width)..=range.high.clamp(0, width)).rev() {
            let shifted = match how {
                BinOp::Shl if by == width => Term::ZERO,
                BinOp::Shl => self.product_by(value, 1 << by)?,
                _ => self.terms.div(value, 1 << by),
            };
            let limit = self.terms.constant(by);
            let here = self.terms.at_most(amount, limit);
            result = Some(result.map_or(shifted, |further| self.terms.choose(here, shifted, further)));
        }
        result.map(|term| if how == BinOp::Shl { Word::congruent(term) } else { Word::exact(term, sign) })
    }

    fn product_by(&mut self, term: Term, factor: i128) -> Option<Term> {
        let factor = self.terms.constant(factor);
        self.product(term, factor)
    }
}
