//! What registers hold, and the IR's operations on it.
//!
//! An integer's term is only congruent to its value; the wrap-around is put in where the value itself is read and is
//! not known to fit. A float is a real number. A value with no model spoils only what is computed from it.

use cufix_ir::address::{self, Region};
use cufix_ir::{BinOp, Cast, Compare, Pure, Ty};

use super::algebra::{Bounds, FALSE, Ratio, Sort, TRUE, Term};
use super::solver::Logic;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    Bits(u64),
    Word(Term),
    Real(Term),
    Truth(Term),
    /// With the offset in bytes.
    Pointer(Region, Term),
    /// Says what it is, as in "an address that is used as a number".
    Unmodelled(&'static str),
}

pub type Modelled<T> = Result<T, &'static str>;

const PUNNED: &str = "a value whose bits are used as another type";

impl Value {
    pub fn terms_mapped(self, change: impl FnOnce(Term) -> Term) -> Value {
        match self {
            Value::Word(term) => Value::Word(change(term)),
            Value::Real(term) => Value::Real(change(term)),
            Value::Truth(term) => Value::Truth(change(term)),
            Value::Pointer(region, offset) => Value::Pointer(region, change(offset)),
            Value::Bits(_) | Value::Unmodelled(_) => self,
        }
    }

    fn misused<T>(self) -> Modelled<T> {
        Err(if let Value::Unmodelled(what) = self { what } else { PUNNED })
    }
}

/// The sort and the bounds in which an unknown of the type is held.
pub fn domain(ty: Ty) -> (Sort, Bounds) {
    if ty.is_float() { (Sort::Real, Bounds::ANY) } else { (Sort::Integer, Bounds::of_type(ty.bits(), ty.bits() >= 32)) }
}

impl Logic {
    pub fn value_of(&self, term: Term, ty: Ty) -> Value {
        match self.terms.sort(term) {
            Sort::Truth if term == TRUE || term == FALSE => Value::Bits((term == TRUE).into()),
            Sort::Truth => Value::Truth(term),
            Sort::Real => Value::Real(term),
            Sort::Integer if ty == Ty::Ptr => Value::Unmodelled("a pointer that comes from memory or from a number"),
            Sort::Integer => self.terms.whole(term).map_or(Value::Word(term), |it| Value::Bits(it as u64 & ty.mask())),
        }
    }

    /// Any value of the type, as a new function of `args`.
    pub fn unknown(&mut self, name: &str, ty: Ty, args: &[Term]) -> Value {
        let (sort, bounds) = domain(ty);
        let term = self.terms.fresh(name, sort, bounds, args);
        self.value_of(term, ty)
    }

    pub fn word(&mut self, value: Value, ty: Ty) -> Modelled<Term> {
        match value {
            Value::Bits(bits) if ty == Ty::BOOL => Ok(self.terms.integer((bits & 1).into())),
            Value::Bits(bits) => Ok(self.terms.integer(ty.signed(bits).into())),
            Value::Word(term) => Ok(term),
            Value::Truth(fact) => {
                let [zero, one] = [0, 1].map(|value| self.terms.integer(value));
                Ok(self.terms.choice(fact, one, zero))
            }
            _ => value.misused(),
        }
    }

    /// The integer's value itself, where `guard` holds.
    pub fn exact(&mut self, value: Value, ty: Ty, is_signed: bool, guard: Term) -> Modelled<Term> {
        let (term, bounds) = (self.word(value, ty)?, Bounds::of_type(ty.bits(), is_signed));
        if self.terms.bounds(term).within(bounds) {
            return Ok(term);
        }
        let fits = self.terms.within(term, bounds);
        Ok(if fits != FALSE && self.follows(guard, fits) { term } else { self.terms.wrap(term, ty.bits(), is_signed) })
    }

    pub fn truth(&mut self, value: Value) -> Modelled<Term> {
        match value {
            Value::Bits(bits) => Ok(if bits & 1 == 1 { TRUE } else { FALSE }),
            Value::Truth(fact) => Ok(fact),
            Value::Word(term) => {
                let (bit, one) = (self.terms.wrap(term, 1, false), self.terms.integer(1));
                Ok(self.terms.equal(bit, one))
            }
            _ => value.misused(),
        }
    }

    pub fn real(&mut self, value: Value, ty: Ty) -> Modelled<Term> {
        let mut number = match value {
            Value::Real(term) => return Ok(term),
            Value::Bits(bits) if ty.to_float(bits).is_finite() => ty.to_float(bits),
            Value::Bits(_) => return Err("an infinity or a NaN, which is no real number"),
            _ => return value.misused(),
        };
        // Halving and doubling are exact, and leave a whole number that a fraction can hold.
        let (mut exponent, limit) = (0i32, (1u64 << 60) as f64);
        while number.fract() != 0.0 || number.abs() > limit {
            (number, exponent) =
                if number.abs() > limit { (number / 2.0, exponent + 1) } else { (number * 2.0, exponent - 1) };
        }
        let mut term = self.terms.number(Sort::Real, Ratio::whole(number as i128));
        while exponent != 0 {
            let step = exponent.clamp(-60, 60);
            let power = Ratio { above: 1 << step.max(0), below: 1 << (-step).max(0) };
            let power = self.terms.number(Sort::Real, power);
            (term, exponent) = (self.terms.mul(term, power), exponent - step);
        }
        Ok(term)
    }

    /// Of any value but a pointer.
    pub fn term(&mut self, value: Value, ty: Ty) -> Modelled<Term> {
        match ty {
            Ty::BOOL => self.truth(value),
            _ if ty.is_float() => self.real(value, ty),
            _ => self.word(value, ty),
        }
    }

    pub fn pointer(&mut self, value: Value) -> Modelled<(Region, Term)> {
        match value {
            Value::Pointer(region, offset) => Ok((region, offset)),
            Value::Bits(0) => Ok((Region::Nowhere, self.terms.integer(0))),
            Value::Bits(bits) => match address::split(bits) {
                (Region::Nowhere, _) => Err("an address that points into no array"),
                (region, offset) => Ok((region, self.terms.integer(offset.into()))),
            },
            _ => value.misused(),
        }
    }

    pub fn choose(&mut self, condition: Term, yes: Value, no: Value, ty: Ty) -> Value {
        if condition == TRUE || condition == FALSE || yes == no {
            return if condition == TRUE { yes } else { no };
        }
        self.try_choose(condition, yes, no, ty).unwrap_or_else(Value::Unmodelled)
    }

    fn try_choose(&mut self, condition: Term, yes: Value, no: Value, ty: Ty) -> Modelled<Value> {
        if ty == Ty::Ptr {
            let ((region, yes), (other, no)) = (self.pointer(yes)?, self.pointer(no)?);
            let pointer = (region == other).then(|| Value::Pointer(region, self.terms.choice(condition, yes, no)));
            return pointer.ok_or("a pointer into one of several arrays");
        }
        let (yes, no) = (self.term(yes, ty)?, self.term(no, ty)?);
        let chosen = self.terms.choice(condition, yes, no);
        Ok(self.value_of(chosen, ty))
    }

    /// The result is right where `guard` holds.
    pub fn apply(&mut self, op: Pure, args: &[Value], guard: Term) -> Value {
        let bits = |at: usize| match args.get(at) {
            Some(&Value::Bits(bits)) => Some(bits),
            other => other.is_none().then_some(0),
        };
        let rounds = op.operand(0).is_float() && !matches!(op, Pure::Cmp(..)) || op.result().is_float();
        match (bits(0), bits(1), bits(2)) {
            (_, Some(0), _) if is_division(op) => Value::Unmodelled("a division by zero"),
            _ if matches!(op, Pure::Opaque(..)) => Value::Unmodelled("the result of a function that has no model"),
            (Some(a), Some(b), Some(c)) if !rounds => Value::Bits(op.eval(a, b, c)),
            _ => self.try_apply(op, args, guard).unwrap_or_else(Value::Unmodelled),
        }
    }

    fn try_apply(&mut self, op: Pure, args: &[Value], guard: Term) -> Modelled<Value> {
        let term = match op {
            Pure::Select(ty) => {
                let condition = self.truth(args[0])?;
                return Ok(self.choose(condition, args[1], args[2], ty));
            }
            Pure::Offset(ty, scale) => {
                let ((region, start), index) = (self.pointer(args[0])?, self.exact(args[1], ty, true, guard)?);
                let bytes = self.terms.scale(index, scale.into());
                return Ok(Value::Pointer(region, self.terms.add(start, bytes)));
            }
            Pure::Cmp(how, ty) => self.compare(how, ty, args[0], args[1], guard)?,
            Pure::Cast(_, Ty::Ptr, _) | Pure::Cast(_, _, Ty::Ptr) => return Err("an address that is used as a number"),
            Pure::Cast(_, from, to) if from.is_float() && to.is_float() => self.real(args[0], from)?,
            Pure::Cast(_, from, _) if from.is_float() => match args[0] {
                Value::Bits(bits) => return Ok(Value::Bits(op.eval(bits, 0, 0))),
                value => self.real(value, from).map(|value| self.library_call(op, &[value]))?,
            },
            Pure::Cast(_, _, Ty::BOOL) => self.truth(args[0])?,
            Pure::Cast(_, from, to) if !to.is_float() && to.bits() <= from.bits() => self.word(args[0], from)?,
            Pure::Cast(sign, from, to) => {
                let value = self.exact(args[0], from, sign == Cast::Signed, guard)?;
                if to.is_float() { self.terms.real_of(value) } else { value }
            }
            Pure::Bin(how, ty) | Pure::Exact(how, ty) if ty.is_float() => {
                self.real_binary(how, ty, args[0], args[1])?
            }
            Pure::Bin(how, ty) | Pure::Exact(how, ty) => self.integer_binary(how, ty, args[0], args[1], guard)?,
            Pure::Math(function, ty) => self.math(function, ty, args, guard)?,
            Pure::Opaque(..) => return Err("the result of a function that has no model"),
        };
        Ok(self.value_of(term, op.result()))
    }

    pub fn compare(&mut self, how: Compare, ty: Ty, a: Value, b: Value, guard: Term) -> Modelled<Term> {
        let is_equation = matches!(how, Compare::Eq | Compare::Ne);
        let (a, b) = if ty.is_float() {
            (self.real(a, ty)?, self.real(b, ty)?)
        } else if ty == Ty::Ptr {
            match (self.pointer(a)?, self.pointer(b)?) {
                ((region, a), (other, b)) if region == other => (a, b),
                ((Region::Nowhere, _), _) | (_, (Region::Nowhere, _)) if is_equation => {
                    (self.terms.integer(0), self.terms.integer(1))
                }
                _ => return Err("a comparison of pointers into two arrays"),
            }
        } else if is_equation {
            let (a, b, most) = (self.word(a, ty)?, self.word(b, ty)?, i128::from(ty.mask()));
            let (difference, zero) = (self.terms.sub(a, b), self.terms.integer(0));
            let is_near = self.terms.within(difference, Bounds::new(-most, most));
            (
                if self.follows(guard, is_near) { difference } else { self.terms.wrap(difference, ty.bits(), false) },
                zero,
            )
        } else {
            let is_signed = matches!(how, Compare::SLt | Compare::SLe);
            (self.exact(a, ty, is_signed, guard)?, self.exact(b, ty, is_signed, guard)?)
        };
        Ok(match how {
            Compare::Eq => self.terms.equal(a, b),
            Compare::Ne => {
                let is_equal = self.terms.equal(a, b);
                self.terms.not(is_equal)
            }
            Compare::SLt | Compare::ULt => self.terms.less(a, b),
            Compare::SLe | Compare::ULe => self.terms.at_most(a, b),
        })
    }
}

pub fn is_division(op: Pure) -> bool {
    let (Pure::Bin(how, _) | Pure::Exact(how, _)) = op else { return false };
    matches!(how, BinOp::UDiv | BinOp::SDiv | BinOp::URem | BinOp::SRem)
}
