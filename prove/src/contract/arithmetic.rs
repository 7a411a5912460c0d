//! Arithmetic on words and on reals.
//!
//! Blind spots: the math library is a set of unknown functions, and a shift by an unknown amount has no model.

use cufix_ir::{BinOp, Math, Pure, Ty};

use super::algebra::{Ratio, Sort, Term};
use super::solver::Logic;
use super::values::{Modelled, Value, domain};

impl Logic {
    pub fn integer_binary(&mut self, op: BinOp, ty: Ty, a: Value, b: Value, guard: Term) -> Modelled<Term> {
        let bits = ty.bits();
        match (op, a, b) {
            (BinOp::And | BinOp::Or | BinOp::Xor, ..) if ty == Ty::BOOL => {
                let (a, b) = (self.truth(a)?, self.truth(b)?);
                let opposite = self.terms.not(b);
                Ok(match op {
                    BinOp::And => self.terms.and(a, b),
                    BinOp::Or => self.terms.any(&[a, b]),
                    _ => self.terms.choice(a, opposite, b),
                })
            }
            (BinOp::Add | BinOp::Sub | BinOp::Mul, ..) => {
                let (a, b) = (self.word(a, ty)?, self.word(b, ty)?);
                let result = match op {
                    BinOp::Add => self.terms.add(a, b),
                    BinOp::Sub => self.terms.sub(a, b),
                    _ => self.terms.mul(a, b),
                };
                Ok(self.tamed(result, bits))
            }
            (BinOp::Shl, _, Value::Bits(by)) if by < bits.into() => {
                let word = self.word(a, ty)?;
                let shifted = self.terms.scale(word, 1 << by);
                Ok(self.tamed(shifted, bits))
            }
            (BinOp::LShr | BinOp::AShr, _, Value::Bits(by)) if by < bits.into() => {
                let (value, divisor) = (self.exact(a, ty, op == BinOp::AShr, guard)?, self.terms.integer(1 << by));
                Ok(self.terms.quotient(value, divisor))
            }
            (BinOp::Shl | BinOp::LShr | BinOp::AShr, ..) => Err("a shift by an amount that is unknown or too great"),
            (BinOp::And, value, Value::Bits(mask)) | (BinOp::And, Value::Bits(mask), value)
                if mask != 0 && (mask >> mask.trailing_zeros()).trailing_ones() == mask.count_ones() =>
            {
                let word = self.word(value, ty)?;
                let [low, high] = [mask.trailing_zeros(), 64 - mask.leading_zeros()].map(|end| {
                    let modulus = self.terms.integer(1 << end);
                    if end == bits { word } else { self.terms.remainder(word, modulus) }
                });
                Ok(self.terms.sub(high, low))
            }
            (BinOp::Xor, value, Value::Bits(mask)) | (BinOp::Xor, Value::Bits(mask), value) if mask == ty.mask() => {
                let word = self.word(value, ty)?;
                let negated = self.terms.scale(word, -1);
                Ok(self.terms.plus(negated, -1))
            }
            (BinOp::And | BinOp::Or | BinOp::Xor, ..) => {
                let operands = [self.word(a, ty)?, self.word(b, ty)?];
                Ok(self.terms.fold(op, bits, &operands))
            }
            _ => {
                let is_signed = matches!(op, BinOp::SDiv | BinOp::SRem | BinOp::SMin | BinOp::SMax | BinOp::SMulHigh);
                let (a, b) = (self.exact(a, ty, is_signed, guard)?, self.exact(b, ty, is_signed, guard)?);
                Ok(match op {
                    BinOp::SMin | BinOp::UMin => self.terms.fold(BinOp::SMin, 0, &[a, b]),
                    BinOp::SMax | BinOp::UMax => self.terms.fold(BinOp::SMax, 0, &[a, b]),
                    BinOp::SMulHigh | BinOp::UMulHigh => {
                        let (product, divisor) = (self.terms.mul(a, b), self.terms.integer(1 << bits));
                        self.terms.quotient(product, divisor)
                    }
                    _ => self.divide(a, b, matches!(op, BinOp::SRem | BinOp::URem), guard),
                })
            }
        }
    }

    /// Keeps coefficients from growing without end, as those of a hash would.
    fn tamed(&mut self, word: Term, bits: u32) -> Term {
        let is_wild = self.terms.parts(word).iter().any(|part| part.1.above.abs() >> bits > 0);
        if is_wild { self.terms.reduced(word, bits) } else { word }
    }

    /// As in C, towards zero. A division by zero gives an unknown quotient.
    fn divide(&mut self, a: Term, b: Term, wants_remainder: bool, guard: Term) -> Term {
        let zero = self.terms.integer(0);
        let [(a_is_natural, a), (b_is_natural, b)] = [a, b].map(|value| {
            let is_natural = self.terms.at_most(zero, value);
            let is_natural = if self.follows(guard, is_natural) { super::algebra::TRUE } else { is_natural };
            (is_natural, self.signed_if(is_natural, value))
        });
        if wants_remainder {
            let rest = self.terms.remainder(a, b);
            return self.signed_if(a_is_natural, rest);
        }
        let (quotient, signs_agree) = (self.terms.quotient(a, b), self.terms.equal(a_is_natural, b_is_natural));
        self.signed_if(signs_agree, quotient)
    }

    fn signed_if(&mut self, stays: Term, value: Term) -> Term {
        let negated = self.terms.scale(value, -1);
        self.terms.choice(stays, value, negated)
    }

    /// A function of which nothing is known but that equal operands give equal results.
    pub fn library_call(&mut self, op: Pure, operands: &[Term]) -> Term {
        let (sort, bounds) = domain(op.result());
        let name = || if let Pure::Math(function, _) = op { format!("{function:?}") } else { "convert".to_owned() };
        let function = *self.library.entry(op).or_insert_with(|| self.terms.function(&name(), sort, bounds));
        self.terms.apply(function, operands)
    }

    fn reciprocal(&mut self, term: Term) -> Term {
        match self.terms.constant(term).and_then(|value| Ratio::new(value.below, value.above)) {
            Some(inverse) => self.terms.number(Sort::Real, inverse),
            None => self.library_call(Pure::Math(Math::Recip, Ty::F64), &[term]),
        }
    }

    pub fn real_binary(&mut self, op: BinOp, ty: Ty, a: Value, b: Value) -> Modelled<Term> {
        let is_start = |value: Value, infinity: f64| value == Value::Bits(ty.nearest(infinity));
        let (pick, start) = match op {
            BinOp::SMin | BinOp::UMin => (BinOp::SMin, f64::INFINITY),
            _ => (BinOp::SMax, f64::NEG_INFINITY),
        };
        let picks = matches!(op, BinOp::SMin | BinOp::UMin | BinOp::SMax | BinOp::UMax);
        if picks && (is_start(a, start) || is_start(b, start)) {
            return self.real(if is_start(a, start) { b } else { a }, ty);
        }
        let (a, b) = (self.real(a, ty)?, self.real(b, ty)?);
        Ok(match op {
            BinOp::Add => self.terms.add(a, b),
            BinOp::Sub => self.terms.sub(a, b),
            BinOp::Mul => self.terms.mul(a, b),
            BinOp::SDiv => {
                let inverse = self.reciprocal(b);
                self.terms.mul(a, inverse)
            }
            _ if picks => self.terms.fold(pick, 0, &[a, b]),
            _ => return Err("a remainder of floats"),
        })
    }

    pub fn math(&mut self, function: Math, ty: Ty, args: &[Value], guard: Term) -> Modelled<Term> {
        let mut read =
            |&arg: &Value| if ty.is_float() { self.real(arg, ty) } else { self.exact(arg, ty, false, guard) };
        let mut args = args.iter().map(&mut read).collect::<Modelled<Vec<Term>>>()?;
        let zero = self.terms.number(domain(ty).0, Ratio::whole(0));
        args.resize(3, zero);
        Ok(match function {
            Math::Fma => {
                let product = self.terms.mul(args[0], args[1]);
                self.terms.add(product, args[2])
            }
            Math::Neg => self.terms.scale(args[0], -1),
            Math::Abs => {
                let negated = self.terms.scale(args[0], -1);
                self.terms.fold(BinOp::SMax, 0, &[args[0], negated])
            }
            Math::Recip => self.reciprocal(args[0]),
            _ => self.library_call(Pure::Math(function, if ty.is_float() { Ty::F64 } else { ty }), &args),
        })
    }
}
