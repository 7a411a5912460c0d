//! Machine integers as terms, and the IR's operations on them.
//!
//! A word's term is congruent to its value, so adding and multiplying need no wrap-around. It is put in only where the
//! value itself is read (by a comparison, a division or a widening) and is not known to fit. A result is right wherever
//! the `guard` that was given holds.

use cufix_ir::{BinOp, Cast, Compare, Math, Pure, Ty};

use super::context::{Context, Overflow};
use super::obstacle::{Modelled, Opaque};
use crate::logic::{Bitwise, Bounds, Fact, Level, Range, Signature, Term, Terms};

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

pub fn number_of(bits: u64, ty: Ty) -> i128 {
    if default_sign(ty) == Cast::Signed { ty.signed(bits).into() } else { (bits & ty.mask()).into() }
}

impl Context {
    pub fn word(&mut self, bits: u64, ty: Ty) -> Word {
        Word::congruent(self.terms.constant(number_of(bits, ty)))
    }

    pub fn flag(&mut self, fact: Fact) -> Word {
        Word::congruent(self.terms.flag(fact))
    }

    pub fn truth(&mut self, word: Word) -> Fact {
        let value = self.read(word, Ty::BOOL, Cast::Unsigned, Fact::TRUE);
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
    pub fn read(&mut self, word: Word, ty: Ty, sign: Cast, guard: Fact) -> Term {
        let (term, wanted) = (word.term, range_of(ty, sign));
        if self.fits(word, ty, sign) {
            return term;
        } else if self.overflow == Overflow::Wraps {
            let fits = self.terms.within(term, wanted);
            return if fits != Fact::FALSE && self.follows(guard, fits) { term } else { self.terms.wrap(term, wanted) };
        }
        self.read_unsigned.extend(self.terms.as_atom(term).filter(|_| sign == Cast::Unsigned));
        let Bounds { sure, usual } = self.terms.attributes(term).bounds;
        let may_assume =
            self.overflow == Overflow::UsuallyAbsent && ty.bits() >= 32 && self.terms.as_atom(term).is_none();
        if may_assume && usual.within(wanted) && (sign == Cast::Signed || sure.low >= 0) {
            self.assumed_no_overflow = true;
            return term;
        }
        let fits_other = self.fits(word, ty, if sign == Cast::Signed { Cast::Unsigned } else { Cast::Signed });
        if fits_other || (may_assume && usual.within(range_of(ty, Cast::Signed))) {
            self.assumed_no_overflow |= !fits_other;
            let size = 1 << ty.bits();
            let edge = self.terms.constant(if sign == Cast::Signed { size / 2 } else { 0 });
            let below = self.terms.less(term, edge);
            let flips = self.terms.flag(below.negated_if(sign == Cast::Signed));
            return self.terms.add_scaled(term, if sign == Cast::Signed { -size } else { size }, flips);
        }
        self.terms.wrap(term, wanted)
    }

    pub fn choose(&mut self, fact: Fact, yes: Word, no: Word, ty: Ty) -> Word {
        let term = self.terms.choose(fact, yes.term, no.term);
        self.fitting_like([yes, no], term, ty)
    }

    /// For a result that fits its type whenever both operands do.
    fn fitting_like(&self, [a, b]: [Word; 2], term: Term, ty: Ty) -> Word {
        let both = |sign| self.fits(a, ty, sign) && self.fits(b, ty, sign);
        Word { term, is_signed: both(Cast::Signed), is_unsigned: both(Cast::Unsigned) }
    }

    /// An operation on integers. A pointer counts as its address.
    pub fn integer_operation(&mut self, op: Pure, args: &[Word], guard: Fact) -> Modelled<Word> {
        Ok(match op {
            Pure::Bin(how, ty) => self.binary(how, ty, args[0], args[1], guard)?,
            Pure::Exact(how @ (BinOp::Add | BinOp::Sub | BinOp::Mul), ty) if self.overflow != Overflow::Wraps => {
                let [a, b] = [args[0], args[1]].map(|word| self.read(word, ty, Cast::Signed, guard));
                Word::exact(self.ring_operation(how, a, b), Cast::Signed)
            }
            Pure::Exact(how, ty) => self.binary(how, ty, args[0], args[1], guard)?,
            Pure::Cmp(how, ty) => {
                let fact = self.compare(how, ty, args[0], args[1], guard);
                self.flag(fact)
            }
            Pure::Cast(sign, from, to) => self.cast(sign, from, to, args[0], guard),
            Pure::Select(ty) => {
                let fact = self.truth(args[0]);
                self.choose(fact, args[1], args[2], ty)
            }
            Pure::Offset(ty, scale) => {
                let base = self.read(args[0], Ty::Ptr, Cast::Unsigned, guard);
                let index = self.read(args[1], ty, Cast::Signed, guard);
                Word::natural(self.terms.add_scaled(base, scale.into(), index))
            }
            Pure::Math(..) | Pure::Opaque(..) => return Err(Opaque::FunctionResult),
        })
    }

    /// The operation as an uninterpreted function from bits to bits.
    pub fn function_of_words(&mut self, op: Pure, args: &[Word]) -> Word {
        let range = match op {
            Pure::Math(Math::PopCount | Math::LeadingZeros | Math::TrailingZeros, ty) => {
                Range::new(0, ty.bits().into())
            }
            _ => range_of(op.result(), default_sign(op.result())),
        };
        let signature = || Signature::integer("operation", Level::Launch, Bounds::of(range));
        Word::congruent(self.uninterpreted(op, &Vec::from_iter(args.iter().map(|arg| arg.term)), signature))
    }

    fn cast(&mut self, sign: Cast, from: Ty, to: Ty, word: Word, guard: Fact) -> Word {
        if to.bits() == from.bits() {
            word
        } else if to == Ty::BOOL {
            Word::congruent(self.terms.modulo(word.term, 2))
        } else if to.bits() < from.bits() {
            Word::congruent(word.term)
        } else {
            Word { term: self.read(word, from, sign, guard), is_signed: true, is_unsigned: sign == Cast::Unsigned }
        }
    }

    pub fn compare(&mut self, how: Compare, ty: Ty, a: Word, b: Word, guard: Fact) -> Fact {
        let both_fit = |sign| self.fits(a, ty, sign) && self.fits(b, ty, sign);
        let sign = match how {
            Compare::SLt | Compare::SLe => Cast::Signed,
            Compare::ULt | Compare::ULe => Cast::Unsigned,
            _ if both_fit(Cast::Unsigned) => Cast::Unsigned,
            _ if self.overflow == Overflow::Wraps && !both_fit(Cast::Signed) => {
                return self.are_congruent(a.term, b.term, ty, guard).negated_if(how == Compare::Ne);
            }
            _ => default_sign(ty),
        };
        let [a, b] = [a, b].map(|word| self.read(word, ty, sign, guard));
        self.compare_numbers(how, a, b)
    }

    pub(super) fn compare_numbers(&mut self, how: Compare, a: Term, b: Term) -> Fact {
        match how {
            Compare::Eq => self.terms.equal(a, b),
            Compare::Ne => !self.terms.equal(a, b),
            Compare::SLt | Compare::ULt => self.terms.less(a, b),
            Compare::SLe | Compare::ULe => self.terms.at_most(a, b),
        }
    }

    /// By their difference, in which two long sums that may each overflow mostly cancel.
    fn are_congruent(&mut self, a: Term, b: Term, ty: Ty, guard: Fact) -> Fact {
        let (gap, unsigned) = (self.terms.sub(a, b), Range::unsigned(ty.bits()));
        let is_near = self.terms.within(gap, Range::new(-unsigned.high, unsigned.high));
        let gap = if self.follows(guard, is_near) { gap } else { self.terms.wrap(gap, unsigned) };
        !self.terms.nonzero(gap)
    }

    fn ring_operation(&mut self, how: BinOp, a: Term, b: Term) -> Term {
        match how {
            BinOp::Add => self.terms.add(a, b),
            BinOp::Sub => self.terms.sub(a, b),
            _ => self.terms.mul(a, b),
        }
    }

    fn binary(&mut self, how: BinOp, ty: Ty, a: Word, b: Word, guard: Fact) -> Modelled<Word> {
        let is_signed = matches!(how, BinOp::SDiv | BinOp::SRem | BinOp::SMin | BinOp::SMax | BinOp::SMulHigh);
        let sign = if is_signed { Cast::Signed } else { Cast::Unsigned };
        let on_values = |cx: &mut Context, build: &dyn Fn(&mut Terms, Term, Term) -> Term| {
            let [a, b] = [a, b].map(|word| cx.read(word, ty, sign, guard));
            Word::exact(build(&mut cx.terms, a, b), sign)
        };
        Ok(match how {
            BinOp::Add | BinOp::Sub | BinOp::Mul => {
                let result = self.ring_operation(how, a.term, b.term);
                self.with_small_coefficients(result, ty)
            }
            BinOp::UMin | BinOp::SMin => on_values(self, &Terms::min),
            BinOp::UMax | BinOp::SMax => on_values(self, &Terms::max),
            BinOp::UMulHigh | BinOp::SMulHigh => on_values(self, &|terms, a, b| {
                let product = terms.mul(a, b);
                terms.div(product, 1 << ty.bits())
            }),
            BinOp::UDiv | BinOp::SDiv | BinOp::URem | BinOp::SRem => self.divide(how, ty, sign, [a, b], guard),
            BinOp::And => self.bitwise(Bitwise::And, ty, a, b),
            BinOp::Or => self.bitwise(Bitwise::Or, ty, a, b),
            BinOp::Xor => self.bitwise(Bitwise::Xor, ty, a, b),
            BinOp::Shl | BinOp::LShr | BinOp::AShr => self.shift(how, ty, a, b, guard)?,
        })
    }

    /// Keeps coefficients from growing without end, as those of a hash would.
    fn with_small_coefficients(&mut self, term: Term, ty: Ty) -> Word {
        let is_large = self.terms.parts(term).iter().any(|part| part.1.abs() >> ty.bits() > 0);
        Word::congruent(if is_large { self.terms.reduced(term, ty.bits()) } else { term })
    }

    fn divide(&mut self, how: BinOp, ty: Ty, sign: Cast, operands: [Word; 2], guard: Fact) -> Word {
        let [a, b] = operands.map(|word| self.read(word, ty, sign, guard));
        let (wants_remainder, by) =
            (matches!(how, BinOp::URem | BinOp::SRem), self.terms.value(b).filter(|&by| by > 0));
        if let Some(by) = by {
            let is_natural = self.terms.at_most(Term::ZERO, a);
            if self.follows(guard, is_natural) {
                return Word::exact(
                    if wants_remainder { self.terms.modulo(a, by) } else { self.terms.div(a, by) },
                    sign,
                );
            }
        }
        if by.is_some() || self.overflow != Overflow::Wraps {
            return Word::exact(
                if wants_remainder { self.terms.remainder(a, b) } else { self.terms.quotient(a, b) },
                sign,
            );
        }
        let (mut quotient, divides) = (self.terms.quotient(a, b), self.terms.nonzero(b));
        if !self.follows(guard, divides) {
            let division = if sign == Cast::Signed { BinOp::SDiv } else { BinOp::UDiv };
            let by_zero = self.function_of_words(Pure::Bin(division, ty), &[Word::congruent(a)]);
            quotient = self.terms.choose(divides, quotient, by_zero.term);
        }
        // Written with the quotient, so that `a / b * b + a % b` is `a`.
        let whole = self.terms.mul(quotient, b);
        if wants_remainder { Word::exact(self.terms.sub(a, whole), sign) } else { Word::congruent(quotient) }
    }

    fn bitwise(&mut self, op: Bitwise, ty: Ty, a: Word, b: Word) -> Word {
        if ty != Ty::BOOL && !(self.terms.is_flag(a.term) && self.terms.is_flag(b.term)) {
            let term = self.terms.bitwise(op, a.term, b.term);
            return self.fitting_like([a, b], term, ty);
        }
        let (a, b) = (self.truth(a), self.truth(b));
        let fact = match op {
            Bitwise::And => self.terms.and(a, b),
            Bitwise::Or => self.terms.any(&[a, b]),
            Bitwise::Xor => self.terms.choose_fact(a, !b, b),
        };
        self.flag(fact)
    }

    /// A shift by the type's width or more is undefined. An index gets what the hardware gives, and a contract nothing.
    fn shift(&mut self, how: BinOp, ty: Ty, a: Word, b: Word, guard: Fact) -> Modelled<Word> {
        let (amount, width) = (self.read(b, ty, Cast::Unsigned, guard), i128::from(ty.bits()));
        if self.overflow == Overflow::Wraps {
            let is_defined = self.terms.within(amount, Range::at_most(width - 1));
            self.follows(guard, is_defined).then_some(()).ok_or(Opaque::WideShift)?;
        }
        let sign = if how == BinOp::AShr { Cast::Signed } else { Cast::Unsigned };
        let value = if how == BinOp::Shl { a.term } else { self.read(a, ty, sign, guard) };
        let shifted = |terms: &mut Terms, by: i128| match how {
            BinOp::Shl if by == width => Term::ZERO,
            BinOp::Shl => terms.scale(value, 1 << by),
            _ => terms.div(value, 1 << by),
        };
        let Range { low, high } = self.terms.range(amount);
        let mut result = shifted(&mut self.terms, high.clamp(0, width));
        for by in (low.clamp(0, width)..high.clamp(0, width)).rev() {
            let (own, is_here) = (shifted(&mut self.terms, by), self.terms.within(amount, Range::at_most(by)));
            result = self.terms.choose(is_here, own, result);
        }
        Ok(if how == BinOp::Shl { self.with_small_coefficients(result, ty) } else { Word::exact(result, sign) })
    }
}
