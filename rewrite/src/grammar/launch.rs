//! Turns a condition into an expression over the integers of a launch, for every command but `cufix verify`.
//!
//! Only the IR's types are known here, and those have no sign. So every value is a signed 64-bit number, and a product
//! of two `int`s does not wrap.

use cufix_ir::{BinOp, Cast, Compare, Expr, Pure, Ty};

use super::formula::{Condition, Formula, Scalar};
use super::parser::Limits;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ConditionError {
    #[error("`{text}` is not a C condition over integers: {problem}")]
    Unreadable { text: String, problem: String },
    #[error("`{0}` is not an integer parameter of the kernel, `blockDim` or `gridDim`")]
    UnknownName(String),
    /// Names the construct.
    #[error("only `cufix verify` can use {0}, and only in a comment")]
    NeedsVerify(String),
}

/// `lookup` gives the value and type of a name such as `n`, `params.dims[1]` or `blockDim.x`.
pub fn parse_condition(text: &str, lookup: &dyn Fn(&str) -> Option<(Expr, Ty)>) -> Result<Expr, ConditionError> {
    let Condition { formula, leaves } = Condition::parse_within(text, Limits::LAUNCH)
        .map_err(|problem| ConditionError::Unreadable { text: text.trim().to_owned(), problem })?;
    Lowering { leaves: &leaves, lookup }.value(&formula).map(truth)
}

struct Lowering<'a> {
    leaves: &'a [String],
    lookup: &'a dyn Fn(&str) -> Option<(Expr, Ty)>,
}

type Lowered = Result<Expr, ConditionError>;

impl Lowering<'_> {
    fn value(&self, formula: &Formula) -> Lowered {
        match formula {
            Formula::Number(_, scalar) | Formula::Cast(scalar, _) if scalar.ty.is_float() => {
                Err(needs_verify("a floating-point value"))
            }
            Formula::Number(value, _) => Ok(Expr::Const(*value)),
            Formula::Leaf(leaf, subscripts) => self.variable(&self.leaves[*leaf], subscripts),
            Formula::Cast(scalar, inner) => Ok(widened(self.value(inner)?.resized(Ty::I64, scalar.ty), *scalar)),
            Formula::Operator(name, operands) | Formula::Call(name, operands) => {
                let operands = operands.iter().map(|it| self.value(it)).collect::<Result<Vec<_>, _>>()?;
                apply(name, &operands).ok_or_else(|| needs_verify(&format!("this call of `{name}`")))
            }
            Formula::Old(_) => Err(needs_verify("`old`")),
            Formula::Sum(_) => Err(needs_verify("`sum`")),
            Formula::Forall(_) | Formula::Bound(_) => Err(needs_verify("`forall`")),
        }
    }

    /// An array in a struct that is passed by value has a parameter for each element, named with its subscripts.
    fn variable(&self, leaf: &str, subscripts: &[Formula]) -> Lowered {
        let mut parts = leaf.split("[0]");
        let mut name = parts.next().unwrap_or_default().to_owned();
        for (subscript, rest) in subscripts.iter().zip(parts) {
            let index = self.value(subscript)?.constant().ok_or_else(|| needs_verify("a variable subscript"))?;
            name += &format!("[{index}]{rest}");
        }
        match ((self.lookup)(&name), name.as_str()) {
            // No macro is expanded here, but these two are common enough to be known.
            (_, "TRUE" | "FALSE") => Ok(Expr::Const((name == "TRUE").into())),
            (Some((value, ty)), _) => Ok(widened(value, Scalar { ty, is_signed: ty != Ty::BOOL })),
            (None, _) => Err(ConditionError::UnknownName(name)),
        }
    }
}

fn needs_verify(construct: &str) -> ConditionError {
    ConditionError::NeedsVerify(construct.to_owned())
}

fn widened(value: Expr, from: Scalar) -> Expr {
    Expr::op(Pure::Cast(if from.is_signed { Cast::Signed } else { Cast::Unsigned }, from.ty, Ty::I64), [value])
}

/// Whether the value is not zero.
fn truth(value: Expr) -> Expr {
    match &value {
        Expr::Op(Pure::Cast(_, Ty::BOOL, _), args) => args[0].clone(),
        _ => Expr::compare(Compare::Ne, Ty::I64, value, Expr::Const(0)),
    }
}

/// An operator or a function. `None` for a function that has no meaning on integers.
fn apply(name: &str, operands: &[Expr]) -> Option<Expr> {
    let number = |condition: Expr| widened(condition, Scalar::BOOL);
    let test = |value: &Expr| truth(value.clone());
    let compare = |how, a: &Expr, b: &Expr| number(Expr::compare(how, Ty::I64, a.clone(), b.clone()));
    let binary = |op, a: &Expr, b: &Expr| Expr::binary(op, Ty::I64, a.clone(), b.clone());
    Some(match (name, operands) {
        ("?", [a, yes, no]) => Expr::op(Pure::Select(Ty::I64), [test(a), yes.clone(), no.clone()]),
        ("!", [a]) => number(test(a).negated()),
        ("+", [a]) => a.clone(),
        ("-", [a]) => binary(BinOp::Sub, &Expr::Const(0), a),
        ("~", [a]) => binary(BinOp::Xor, &Expr::Const(u64::MAX), a),
        ("abs", [a]) => binary(BinOp::SMax, a, &apply("-", operands)?),
        ("&&", [a, b]) => number(Expr::binary(BinOp::And, Ty::BOOL, test(a), test(b))),
        ("||", [a, b]) => number(Expr::binary(BinOp::Or, Ty::BOOL, test(a), test(b))),
        ("==>", [a, b]) => number(Expr::binary(BinOp::Or, Ty::BOOL, test(a).negated(), test(b))),
        ("==", [a, b]) => compare(Compare::Eq, a, b),
        ("!=", [a, b]) => compare(Compare::Ne, a, b),
        ("<", [a, b]) | (">", [b, a]) => compare(Compare::SLt, a, b),
        ("<=", [a, b]) | (">=", [b, a]) => compare(Compare::SLe, a, b),
        (_, [a, b]) => binary(arithmetic(name)?, a, b),
        _ => return None,
    })
}

fn arithmetic(name: &str) -> Option<BinOp> {
    Some(match name {
        "+" => BinOp::Add,
        "-" => BinOp::Sub,
        "*" => BinOp::Mul,
        "/" => BinOp::SDiv,
        "%" => BinOp::SRem,
        "&" => BinOp::And,
        "|" => BinOp::Or,
        "^" => BinOp::Xor,
        "<<" => BinOp::Shl,
        ">>" => BinOp::AShr,
        "min" => BinOp::SMin,
        "max" => BinOp::SMax,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With each of a few names standing for the `int` `n`.
    fn holds(text: &str, n: i32) -> Result<bool, ConditionError> {
        let names = ["n", "forall", "sum", "old", "größe", "a$b", "p.items[2].n"];
        let lookup = |name: &str| names.contains(&name).then_some((Expr::Var(cufix_ir::VarId(0)), Ty::I32));
        parse_condition(text, &lookup).map(|condition| condition.eval(&[u64::from(n as u32)]) == 1)
    }

    #[track_caller]
    fn all_hold(n: i32, conditions: &[&str]) {
        conditions.iter().for_each(|text| assert_eq!(holds(text, n), Ok(true), "{text}"));
    }

    #[test]
    fn operators_bind_as_in_c() {
        all_hold(
            32,
            &["n % 16 == 0 && n > 0", "1 << 2 + 3 == n", "!(n & 32 == 32)", "n - 2 - 30 == 0", "(n) - 1 == 31"],
        );
        all_hold(
            32,
            &["n > 0 ? 1 : 0 ? 0 : 0", "-n / 5 == -6 && -n % 5 == -2", "~n == -33", "+n == - -n", "0 < n < 2"],
        );
    }

    #[test]
    fn an_implication_binds_more_loosely_than_a_conditional() {
        all_hold(3, &["n > 4 ==> !(n & 1)", "n ? 0 : 1 ==> 0", "0 ==> 0 ==> 0", "(n > 4 ==> 0) && n"]);
        assert_eq!(Condition::parse("a ? b : c ==> d"), Condition::parse("(a ? b : c) ==> d"));
    }

    #[test]
    fn literals_are_read_as_in_c() {
        all_hold(8, &["n == 010", "-n == -010", "-n == -0x8", "n == 0X8", "n == 0b1000", "n == 8ull", "0X1e+2 == 32"]);
        all_hold(8, &["1'000 == n * 125", "n > -9223372036854775808", "true && TRUE && !(false || FALSE || NULL)"]);
    }

    #[test]
    fn values_are_signed_and_do_not_wrap_at_32_bits() {
        all_hold(-16, &["n < 0u", "n != 0xfffffff0", "(unsigned)n == 0xfffffff0", "(char)(n * 9) == 112"]);
        all_hold(-16, &["abs(n) == 16", "min(n, 1) == n", "max(n, 1) == 1"]);
        all_hold(1 << 20, &["n * n == 1 << 40", "(long)n * n == 1 << 40"]);
    }

    #[test]
    fn any_name_and_any_blank_of_c_is_read() {
        all_hold(1, &["forall + sum + old == 3", "größe == a$b", "p.items[2].n", "p.items[1 + 1].n"]);
        all_hold(1, &["n /* why */ > 0", "n // why\n > 0", "n \\\n > 0"]);
    }

    #[test]
    fn two_thousand_characters_are_read_however_they_nest() {
        let read = || {
            let nested = format!("{}n{}", "(".repeat(999), ")".repeat(999));
            let (negated, long) = ("!".repeat(1998) + "n", "n+".repeat(999) + "n");
            all_hold(1, &[&nested, &negated, &format!("{long}==>{long}")]);
            assert!(holds(&"(".repeat(3000), 1).is_err() && holds(&long.repeat(100), 1).is_err());
        };
        // The least that the command gives its threads.
        std::thread::Builder::new().stack_size(8 << 20).spawn(read).unwrap().join().unwrap();
    }

    #[test]
    fn each_error_names_its_cause() {
        assert_eq!(holds("m > 1", 0), Err(ConditionError::UnknownName("m".into())));
        for text in ["n >", "n); (n", "n == 09", "--n", "n--1", "n /* 2", "n = 1", "9223372036854775808"] {
            assert!(matches!(holds(text, 0), Err(ConditionError::Unreadable { .. })), "{text}");
        }
        for text in ["n > 0.5", "(float)n", "expf(n)", "old(n)", "forall i in 0..n: i", "sum(i in 0..n: i)", "n[n]"] {
            assert!(matches!(holds(text, 0), Err(ConditionError::NeedsVerify(_))), "{text}");
        }
    }
}
