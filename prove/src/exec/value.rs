//! A value with a type's meaning: an integer, a real number, or a pointer into one array.

use cufix_ir::Ty;
use cufix_ir::address::{self, Region};
use num_rational::Ratio;
use num_traits::float::FloatCore;

use super::context::Context;
use super::obstacle::{Modelled, Opaque};
use super::words::Word;
use crate::logic::{Bounds, Fact, Level, Range, Signature, Sort, Term};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    /// A constant of any type. Most values in a launch of known size are, and need no term.
    Bits(u64),
    Word(Word),
    /// A float, without rounding.
    Real(Term),
    /// With the offset in bytes.
    Pointer(Region, Term),
    Opaque(Opaque),
}

/// For an unknown [`Value`]. Narrow integers are mostly unsigned, so they are held that way.
pub fn signature_of(name: &str, level: Level, ty: Ty) -> Signature {
    match ty.bits() {
        _ if ty.is_float() => Signature { sort: Sort::Real, ..Signature::integer(name, level, Bounds::ANY) },
        bits @ 32.. => Signature::integer(name, level, Bounds::of(Range::signed(bits))),
        bits => Signature::integer(name, level, Bounds::of(Range::unsigned(bits))),
    }
}

impl Value {
    /// An integer's term need only be congruent to it.
    pub fn of_term(cx: &Context, term: Term, ty: Ty) -> Value {
        if ty.is_float() { Value::Real(term) } else { Value::of_integer(cx, Word::congruent(term), ty) }
    }

    pub(super) fn of_integer(cx: &Context, word: Word, ty: Ty) -> Value {
        match cx.terms.value(word.term) {
            _ if ty == Ty::Ptr => Value::Opaque(Opaque::PointerFromData),
            Some(number) => Value::Bits(number as u64 & ty.mask()),
            None => Value::Word(word),
        }
    }

    pub fn of_fact(cx: &mut Context, fact: Fact) -> Value {
        let flag = cx.flag(fact);
        Value::of_integer(cx, flag, Ty::BOOL)
    }

    /// Any value of the type, as a new function of `args`.
    pub fn arbitrary(cx: &mut Context, name: &str, ty: Ty, args: &[Term]) -> Value {
        let term = cx.terms.unknown(signature_of(name, Level::Thread, ty), args);
        Value::of_term(cx, term, ty)
    }

    fn misused<T>(self) -> Modelled<T> {
        Err(if let Value::Opaque(why) = self { why } else { Opaque::Punned })
    }

    pub(super) fn integer(self, cx: &mut Context, ty: Ty) -> Modelled<Word> {
        match self {
            Value::Bits(bits) => Ok(cx.word(bits, ty)),
            Value::Word(word) => Ok(word),
            _ => self.misused(),
        }
    }

    pub fn real(self, cx: &mut Context, ty: Ty) -> Modelled<Term> {
        let number = match self {
            Value::Real(term) => return Ok(term),
            Value::Bits(bits) => Some(ty.to_float(bits)).filter(|it| it.is_finite()).ok_or(Opaque::NotFinite)?,
            _ => return self.misused(),
        };
        let (mantissa, exponent, sign) = number.integer_decode();
        let mut term = cx.terms.constant(i128::from(sign) * i128::from(mantissa));
        // In steps, since the whole power of two may be beyond a coefficient.
        let mut exponent = i32::from(exponent);
        while exponent != 0 && term != Term::ZERO {
            let step = exponent.clamp(-60, 60);
            let power = cx.terms.fraction(Ratio::from_integer(2).pow(step));
            (term, exponent) = (cx.terms.mul(term, power), exponent - step);
        }
        Ok(term)
    }

    /// Of any value but a pointer. An integer's is congruent to it.
    pub fn term(self, cx: &mut Context, ty: Ty) -> Modelled<Term> {
        if ty.is_float() { self.real(cx, ty) } else { self.integer(cx, ty).map(|word| word.term) }
    }

    /// The array, and the offset in bytes.
    pub fn pointer(self, cx: &mut Context) -> Modelled<(Region, Term)> {
        match self {
            Value::Pointer(region, offset) => Ok((region, offset)),
            Value::Bits(0) => Ok((Region::Nowhere, Term::ZERO)),
            Value::Bits(bits) => match address::split(bits) {
                (Region::Nowhere, _) => Err(Opaque::WildAddress),
                (region, offset) => Ok((region, cx.terms.constant(offset.into()))),
            },
            _ => self.misused(),
        }
    }
}
