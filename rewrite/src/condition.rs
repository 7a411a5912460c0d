//! Reads the C condition of a `requires` comment. Integers are compared as 64-bit signed numbers.

use cufix_ir::{BinOp, Cast, Compare, Expr, Pure, Ty};
use tree_sitter::Node;

use crate::syntax::{children, descendants, field};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ConditionError {
    #[error("`{0}` is not a C condition over integers")]
    Unreadable(String),
    #[error("`{0}` is not an integer parameter of the kernel, `blockDim` or `gridDim`")]
    UnknownName(String),
}

/// `lookup` gives the value and type of a name such as `n`, `params.n` or `blockDim.x`.
pub fn parse_condition(text: &str, lookup: &dyn Fn(&str) -> Option<(Expr, Ty)>) -> Result<Expr, ConditionError> {
    if let Some((premise, conclusion)) =
        text.split_once("==>").filter(|(left, _)| left.matches('(').count() == left.matches(')').count())
    {
        let premise = parse_condition(premise, lookup)?.negated();
        return Ok(Expr::binary(BinOp::Or, Ty::BOOL, premise, parse_condition(conclusion, lookup)?));
    }
    let program = format!("int f() {{ return ({text}); }}");
    let tree = crate::source::parse(program.as_bytes());
    let too_long = text.len() > 2000;
    let top = descendants(tree.root_node()).find(|node| node.kind() == "parenthesized_expression");
    let top = top.filter(|top| !too_long && !tree.root_node().has_error() && top.byte_range().len() == text.len() + 2);
    let top = top.ok_or_else(|| ConditionError::Unreadable(text.trim().to_owned()))?;
    Reader { program: &program, lookup }.value(top).map(truth)
}

fn truth(value: Expr) -> Expr {
    match &value {
        Expr::Op(Pure::Cast(_, Ty::BOOL, _), args) => args[0].clone(),
        _ => Expr::compare(Compare::Ne, Ty::I64, value, Expr::Const(0)),
    }
}

struct Reader<'a> {
    program: &'a str,
    lookup: &'a dyn Fn(&str) -> Option<(Expr, Ty)>,
}

impl Reader<'_> {
    fn value(&self, node: Node) -> Result<Expr, ConditionError> {
        let text = &self.program[node.byte_range()];
        let unreadable = || ConditionError::Unreadable(text.to_owned());
        let part = |name: &str| self.value(field(node, name).ok_or_else(unreadable)?);
        let operator = field(node, "operator").map_or("", |operator| operator.kind());
        let number = |condition: Expr| condition.resized(Ty::BOOL, Ty::I64);
        Ok(match (node.kind(), operator) {
            ("parenthesized_expression", _) => self.value(*children(node).first().ok_or_else(unreadable)?)?,
            ("true", _) => Expr::Const(1),
            ("false" | "null", _) => Expr::Const(0),
            ("number_literal", _) => Expr::Const(integer(text).ok_or_else(unreadable)?),
            ("identifier" | "field_expression", _) => {
                let (value, ty) = (self.lookup)(text).ok_or_else(|| ConditionError::UnknownName(text.to_owned()))?;
                let sign = if ty == Ty::BOOL { Cast::Unsigned } else { Cast::Signed };
                Expr::op(Pure::Cast(sign, ty, Ty::I64), [value])
            }
            ("conditional_expression", _) => {
                Expr::op(Pure::Select(Ty::I64), [truth(part("condition")?), part("consequence")?, part("alternative")?])
            }
            ("unary_expression", "!") => number(truth(part("argument")?).negated()),
            ("unary_expression", "-") => Expr::binary(BinOp::Sub, Ty::I64, Expr::Const(0), part("argument")?),
            ("unary_expression", "~") => Expr::binary(BinOp::Xor, Ty::I64, Expr::Const(u64::MAX), part("argument")?),
            ("binary_expression", _) => {
                let (left, right) = (part("left")?, part("right")?);
                let compare = |how, a, b| number(Expr::compare(how, Ty::I64, a, b));
                match operator {
                    "&&" => number(Expr::binary(BinOp::And, Ty::BOOL, truth(left), truth(right))),
                    "||" => number(Expr::binary(BinOp::Or, Ty::BOOL, truth(left), truth(right))),
                    "==" => compare(Compare::Eq, left, right),
                    "!=" => compare(Compare::Ne, left, right),
                    "<" => compare(Compare::SLt, left, right),
                    "<=" => compare(Compare::SLe, left, right),
                    ">" => compare(Compare::SLt, right, left),
                    ">=" => compare(Compare::SLe, right, left),
                    _ => Expr::binary(arithmetic(operator).ok_or_else(unreadable)?, Ty::I64, left, right),
                }
            }
            _ => return Err(unreadable()),
        })
    }
}

fn arithmetic(operator: &str) -> Option<BinOp> {
    Some(match operator {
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
        _ => return None,
    })
}

fn integer(literal: &str) -> Option<u64> {
    let digits = literal.trim_end_matches(['u', 'U', 'l', 'L']).replace('\'', "");
    match digits.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16).ok(),
        None if digits.starts_with('0') => u64::from_str_radix(&digits, 8).ok(),
        None => digits.parse::<i64>().ok().map(|value| value as u64),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holds(text: &str, n: u64) -> Result<bool, ConditionError> {
        let lookup = |name: &str| (name == "n").then_some((Expr::Var(cufix_ir::VarId(0)), Ty::I32));
        parse_condition(text, &lookup).map(|condition| condition.eval(&[n]) == 1)
    }

    #[test]
    fn conditions_follow_c() {
        assert_eq!(holds("n % 16 == 0 && n > 0", 32), Ok(true));
        assert_eq!(holds("n % 16 == 0 && n > 0", 0xffff_fff0), Ok(false));
        assert_eq!(holds("n > 4 ==> !(n & 1)", 3), Ok(true));
        assert_eq!(holds("m > 1", 0), Err(ConditionError::UnknownName("m".into())));
        assert!(matches!(holds("n >", 0), Err(ConditionError::Unreadable(_))));
        assert!(matches!(holds("n); (n", 0), Err(ConditionError::Unreadable(_))));
    }
}
