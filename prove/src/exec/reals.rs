//! Float arithmetic as arithmetic on real numbers.
//!
//! Blind spots: nothing rounds, and most of the math library is uninterpreted.

use cufix_ir::{BinOp, Cast, Math, Pure, Ty};

use super::context::Context;
use super::domain::Domain;
use super::obstacle::{Modelled, Opaque};
use super::value::{Value, signature_of};
use crate::logic::{Fact, Level, Signature, Sort, Term};

pub fn library_call(cx: &mut Context, op: Pure, args: &[Term]) -> Term {
    let takes = if op.operand(0).is_float() { Sort::Real } else { Sort::Integer };
    let name = || if let Pure::Math(function, _) = op { format!("{function:?}") } else { "convert".to_owned() };
    cx.uninterpreted(op, args, || Signature { takes, ..signature_of(&name(), Level::Launch, op.result()) })
}

fn reciprocal(cx: &mut Context, term: Term) -> Term {
    match cx.terms.as_fraction(term).filter(|value| *value.numer() != 0) {
        Some(value) => cx.terms.fraction(value.recip()),
        None => library_call(cx, Pure::Math(Math::Recip, Ty::F64), &[term]),
    }
}

pub fn binary(cx: &mut Context, op: BinOp, ty: Ty, a: Value, b: Value) -> Modelled<Term> {
    // An infinity is no real number, but it is the usual start of a reduction, which it leaves as it is.
    let identity = match op {
        BinOp::SMin | BinOp::UMin => Some(Value::Bits(ty.nearest(f64::INFINITY))),
        BinOp::SMax | BinOp::UMax => Some(Value::Bits(ty.nearest(f64::NEG_INFINITY))),
        _ => None,
    };
    if identity == Some(a) || identity == Some(b) {
        return if identity == Some(a) { b } else { a }.real(cx, ty);
    }
    let (a, b) = (a.real(cx, ty)?, b.real(cx, ty)?);
    Ok(match op {
        BinOp::Add => cx.terms.add(a, b),
        BinOp::Sub => cx.terms.sub(a, b),
        BinOp::Mul => cx.terms.mul(a, b),
        BinOp::SDiv => {
            let inverse = reciprocal(cx, b);
            cx.terms.mul(a, inverse)
        }
        BinOp::SMin | BinOp::UMin => cx.terms.min(a, b),
        BinOp::SMax | BinOp::UMax => cx.terms.max(a, b),
        _ => return Err(Opaque::FloatRemainder),
    })
}

/// A function of the math library. One on integers, such as `__popc`, is always uninterpreted.
pub fn math(cx: &mut Context, function: Math, ty: Ty, args: &[Value], guard: Fact) -> Modelled<Term> {
    let read = |arg: &Value| if ty.is_float() { arg.real(cx, ty) } else { arg.read(cx, ty, Cast::Unsigned, guard) };
    let mut args = args.iter().map(read).collect::<Modelled<Vec<Term>>>()?;
    args.resize(3, Term::ZERO);
    Ok(match function {
        _ if !ty.is_float() => library_call(cx, Pure::Math(function, ty), &args),
        Math::Fma => {
            let product = cx.terms.mul(args[0], args[1]);
            cx.terms.add(product, args[2])
        }
        Math::Neg => cx.terms.scale(args[0], -1),
        Math::Abs => {
            let negated = cx.terms.scale(args[0], -1);
            cx.terms.max(args[0], negated)
        }
        Math::Recip => reciprocal(cx, args[0]),
        // In the reals, `sinf` and `sin` are one function.
        _ => library_call(cx, Pure::Math(function, Ty::F64), &args),
    })
}
