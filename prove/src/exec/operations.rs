//! The IR's operations on [`Value`]s. Those on integers are the words' own, and those on floats are in `reals`.

use cufix_ir::address::Region;
use cufix_ir::{BinOp, Cast, Compare, Pure, Ty};

use super::context::Context;
use super::domain::Domain;
use super::obstacle::{Modelled, Opaque};
use super::reals;
use super::value::Value;
use super::words::Word;
use crate::logic::{Fact, Substitution, Terms};

pub fn is_division(op: Pure) -> bool {
    let (Pure::Bin(how, _) | Pure::Exact(how, _)) = op else { return false };
    matches!(how, BinOp::UDiv | BinOp::SDiv | BinOp::URem | BinOp::SRem)
}

impl Domain for Value {
    fn constant(_: &mut Context, bits: u64, _: Ty) -> Value {
        Value::Bits(bits)
    }

    fn of_word(cx: &Context, word: Word, ty: Ty) -> Value {
        Value::of_integer(cx, word, ty)
    }

    fn unset(_: &mut Context, _: Ty) -> Value {
        Value::Opaque(Opaque::Unset)
    }

    fn apply(cx: &mut Context, op: Pure, args: &[Value], guard: Fact) -> Value {
        let bits = |at: usize| match args.get(at) {
            Some(&Value::Bits(bits)) => Some(bits),
            other => other.is_none().then_some(0),
        };
        // The simulator's float arithmetic rounds, and a real number does not.
        let rounds =
            op.result().is_float() || op.operand(0).is_float() && !matches!(op, Pure::Cmp(..) | Pure::Cast(..));
        match (bits(0), bits(1), bits(2)) {
            (_, Some(0), _) if is_division(op) => Value::Opaque(Opaque::DivisionByZero),
            _ if matches!(op, Pure::Opaque(..)) => Value::Opaque(Opaque::FunctionResult),
            (Some(a), Some(b), Some(c)) if !rounds => Value::Bits(op.eval(a, b, c)),
            _ => symbolic(cx, op, args, guard).unwrap_or_else(Value::Opaque),
        }
    }

    fn choose(cx: &mut Context, condition: Fact, yes: Value, no: Value, ty: Ty) -> Value {
        match condition {
            Fact::FALSE => no,
            _ if condition == Fact::TRUE || yes == no => yes,
            _ => choice(cx, condition, yes, no, ty).unwrap_or_else(Value::Opaque),
        }
    }

    fn word(self, cx: &mut Context, ty: Ty) -> Modelled<Word> {
        self.integer(cx, ty)
    }

    fn substitute(self, terms: &mut Terms, substitution: Substitution) -> Value {
        match self {
            Value::Word(word) => Value::Word(word.substitute(terms, substitution)),
            Value::Real(term) => Value::Real(terms.substitute(substitution, term)),
            Value::Pointer(region, offset) => Value::Pointer(region, terms.substitute(substitution, offset)),
            Value::Bits(_) | Value::Opaque(_) => self,
        }
    }

    fn truth(self, cx: &mut Context) -> Modelled<Fact> {
        match self {
            Value::Bits(bits) => Ok(Fact::TRUE.negated_if(bits & 1 == 0)),
            _ => self.integer(cx, Ty::BOOL).map(|word| cx.truth(word)),
        }
    }
}

fn choice(cx: &mut Context, condition: Fact, yes: Value, no: Value, ty: Ty) -> Modelled<Value> {
    if ty == Ty::Ptr {
        let ((region, yes), (other, no)) = (yes.pointer(cx)?, no.pointer(cx)?);
        let pointer = (region == other).then(|| Value::Pointer(region, cx.terms.choose(condition, yes, no)));
        pointer.ok_or(Opaque::SeveralArrays)
    } else if ty.is_float() {
        let (yes, no) = (yes.real(cx, ty)?, no.real(cx, ty)?);
        Ok(Value::Real(cx.terms.choose(condition, yes, no)))
    } else {
        let (yes, no) = (yes.integer(cx, ty)?, no.integer(cx, ty)?);
        let chosen = cx.choose(condition, yes, no, ty);
        Ok(Value::of_integer(cx, chosen, ty))
    }
}

fn symbolic(cx: &mut Context, op: Pure, args: &[Value], guard: Fact) -> Modelled<Value> {
    let term = match op {
        Pure::Select(ty) => return args[0].truth(cx).map(|fact| Value::choose(cx, fact, args[1], args[2], ty)),
        Pure::Offset(ty, scale) => {
            let ((region, start), index) = (args[0].pointer(cx)?, args[1].read(cx, ty, Cast::Signed, guard)?);
            return Ok(Value::Pointer(region, cx.terms.add_scaled(start, scale.into(), index)));
        }
        Pure::Cmp(how, ty) => return args[0].compare(cx, how, ty, args[1], guard).map(|it| Value::of_fact(cx, it)),
        Pure::Cast(_, Ty::Ptr, _) | Pure::Cast(_, _, Ty::Ptr) => return Err(Opaque::AddressAsNumber),
        Pure::Cast(_, from, to) if from.is_float() => {
            let number = args[0].real(cx, from)?;
            if to.is_float() { number } else { reals::library_call(cx, op, &[number]) }
        }
        Pure::Cast(sign, from, to) if to.is_float() => args[0].read(cx, from, sign, guard)?,
        Pure::Bin(how, ty) | Pure::Exact(how, ty) if ty.is_float() => reals::binary(cx, how, ty, args[0], args[1])?,
        Pure::Math(function, ty) => reals::math(cx, function, ty, args, guard)?,
        Pure::Bin(..) | Pure::Exact(..) | Pure::Cast(..) | Pure::Opaque(..) => {
            let words = (0..).zip(args).map(|(at, arg)| arg.integer(cx, op.operand(at)));
            let words = words.collect::<Modelled<Vec<Word>>>()?;
            return cx.integer_operation(op, &words, guard).map(|word| Value::of_integer(cx, word, op.result()));
        }
    };
    Ok(Value::of_term(cx, term, op.result()))
}

impl Value {
    /// The result is right wherever `guard` holds.
    pub fn compare(self, cx: &mut Context, how: Compare, ty: Ty, other: Value, guard: Fact) -> Modelled<Fact> {
        let (a, b) = if ty.is_float() {
            (self.real(cx, ty)?, other.real(cx, ty)?)
        } else if ty == Ty::Ptr {
            match (self.pointer(cx)?, other.pointer(cx)?, how) {
                ((region, a), (other, b), _) if region == other => (a, b),
                ((Region::Nowhere, _), _, Compare::Eq | Compare::Ne)
                | (_, (Region::Nowhere, _), Compare::Eq | Compare::Ne) => {
                    return Ok(Fact::TRUE.negated_if(how == Compare::Eq));
                }
                _ => return Err(Opaque::PointerComparison),
            }
        } else {
            let (a, b) = (self.integer(cx, ty)?, other.integer(cx, ty)?);
            return Ok(cx.compare(how, ty, a, b, guard));
        };
        Ok(cx.compare_numbers(how, a, b))
    }
}
