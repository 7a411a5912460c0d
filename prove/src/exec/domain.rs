//! What a register holds in a symbolic run.

use cufix_ir::{Cast, Expr, Pure, Ty};

use super::context::Context;
use super::obstacle::Modelled;
use super::words::{Word, default_sign, range_of};
use crate::logic::{Bounds, Fact, Level, Signature, Substitution, Term, Terms};

/// Beyond these a [`Word`] is an uninterpreted function of its operands, as a hash is.
const MOST_PARTS: usize = 64;
const MOST_DEGREE: usize = 6;
const MOST_COEFFICIENT: i128 = 1 << 72;

/// There are two: a [`Word`] is enough for addresses, and a `Value` follows what a kernel computes.
pub trait Domain: Copy + PartialEq {
    fn constant(cx: &mut Context, bits: u64, ty: Ty) -> Self;

    fn of_word(cx: &Context, word: Word, ty: Ty) -> Self;

    /// What a register holds before anything is put there.
    fn unset(cx: &mut Context, ty: Ty) -> Self;

    /// The result is right wherever `guard` holds.
    fn apply(cx: &mut Context, op: Pure, args: &[Self], guard: Fact) -> Self;

    fn choose(cx: &mut Context, condition: Fact, yes: Self, no: Self, ty: Ty) -> Self;

    fn word(self, cx: &mut Context, ty: Ty) -> Modelled<Word>;

    fn substitute(self, terms: &mut Terms, substitution: Substitution) -> Self;

    fn truth(self, cx: &mut Context) -> Modelled<Fact> {
        self.word(cx, Ty::BOOL).map(|word| cx.truth(word))
    }

    /// An integer's value, wherever `guard` holds.
    fn read(self, cx: &mut Context, ty: Ty, sign: Cast, guard: Fact) -> Modelled<Term> {
        self.word(cx, ty).map(|word| cx.read(word, ty, sign, guard))
    }

    /// An expression of the launch facts, whose `variables` have these values. `ty` is the type of a constant.
    fn evaluate(cx: &mut Context, variables: &[Self], expr: &Expr, ty: Ty) -> Self {
        match expr {
            Expr::Const(bits) => Self::constant(cx, *bits, ty),
            Expr::Var(var) => variables[var.index()],
            Expr::Op(op, args) => {
                let args = (0..).zip(&args[..]).map(|(at, arg)| Self::evaluate(cx, variables, arg, op.operand(at)));
                let args = Vec::from_iter(args);
                Self::apply(cx, *op, &args, Fact::TRUE)
            }
        }
    }
}

impl Word {
    /// Any value of the type, as a new function of `args`.
    pub fn arbitrary(cx: &mut Context, name: &str, ty: Ty, level: Level, args: &[Term]) -> Word {
        let bounds = Bounds::of(range_of(ty, default_sign(ty)));
        Word::congruent(cx.terms.unknown(Signature::integer(name, level, bounds), args))
    }

    fn is_small(self, terms: &Terms) -> bool {
        let parts = terms.parts(self.term);
        let is_small =
            |part: &(_, i128)| part.1.abs() <= MOST_COEFFICIENT && terms.factors(part.0).len() <= MOST_DEGREE;
        parts.len() <= MOST_PARTS && parts.iter().all(is_small)
    }
}

/// Every type is its bits. A pointer is its address, and an operation on floats is uninterpreted.
impl Domain for Word {
    fn constant(cx: &mut Context, bits: u64, ty: Ty) -> Word {
        cx.word(bits, ty)
    }

    fn of_word(_: &Context, word: Word, _: Ty) -> Word {
        word
    }

    fn unset(cx: &mut Context, ty: Ty) -> Word {
        Word::arbitrary(cx, "unset", ty, Level::Thread, &[])
    }

    /// The guard goes unused, so that one expression is one term wherever it stands.
    fn apply(cx: &mut Context, op: Pure, args: &[Word], _: Fact) -> Word {
        let bits = |at: usize| args.get(at).map_or(Some(0), |arg| cx.terms.value(arg.term));
        if let [Some(a), Some(b), Some(c)] = [0, 1, 2].map(|at| bits(at).map(|it| it as u64 & op.operand(at).mask()))
            && !matches!(op, Pure::Opaque(..))
        {
            return cx.word(op.eval(a, b, c), op.result());
        }
        let has_float = op.result().is_float() || op.operand(0).is_float();
        let word = if has_float { None } else { cx.integer_operation(op, args, Fact::TRUE).ok() };
        word.filter(|word| word.is_small(&cx.terms)).unwrap_or_else(|| cx.function_of_words(op, args))
    }

    fn choose(cx: &mut Context, condition: Fact, yes: Word, no: Word, ty: Ty) -> Word {
        cx.choose(condition, yes, no, ty)
    }

    fn word(self, _: &mut Context, _: Ty) -> Modelled<Word> {
        Ok(self)
    }

    fn substitute(self, terms: &mut Terms, substitution: Substitution) -> Word {
        Word { term: terms.substitute(substitution, self.term), ..self }
    }
}
