//! The parts of a `requires` that speak only of the launch, as guards among its facts.

use cufix_ir::{ArgFact, BinOp, Cast, Compare, Expr, LaunchFacts, Pure, Special, Ty};

use super::tree::Spec;

const TRUE: Expr = Expr::Const(1);
const FALSE: Expr = Expr::Const(0);

impl Spec {
    /// The operands of its outer `&&`s.
    pub(super) fn conjuncts(self) -> Vec<Spec> {
        match self {
            Spec::Op(Pure::Select(Ty::BOOL), mut args) if args[2] == Spec::Bits(0) && args[1] != Spec::Bits(1) => {
                args.drain(..2).flat_map(Spec::conjuncts).collect()
            }
            other => vec![other],
        }
    }

    /// C leaves signed overflow undefined, so a launch meets the condition only if it has none.
    /// `None` if the condition speaks of more than the launch's integers and of which pointers are null.
    pub fn as_guards(&self, facts: &LaunchFacts) -> Option<[Expr; 2]> {
        let (value, is_defined) = self.in_launch(facts)?;
        Some([is_defined, value])
    }

    /// The value, and when no overflow went into it.
    fn in_launch(&self, facts: &LaunchFacts) -> Option<(Expr, Expr)> {
        let value = match self {
            Spec::Bits(bits) => Expr::Const(*bits),
            Spec::Special(Special::GridDim(axis)) => facts.grid[*axis].clone(),
            Spec::Special(Special::BlockDim(axis)) => facts.block[*axis].clone(),
            Spec::Param(index) => match &facts.args[*index] {
                ArgFact::Scalar(value) => value.clone(),
                ArgFact::Pointer(_) => return None,
            },
            Spec::Op(Pure::Cmp(Compare::Ne, Ty::Ptr), args) => match args[..] {
                [Spec::Param(index), Spec::Bits(0)] => match &facts.args[index] {
                    ArgFact::Pointer(pointer) => pointer.present.clone(),
                    ArgFact::Scalar(address) => Expr::compare(Compare::Ne, Ty::Ptr, address.clone(), FALSE),
                },
                _ => return None,
            },
            Spec::Op(op, args) if [op.operand(0), op.result()].iter().all(|ty| matches!(ty, Ty::Int(_))) => {
                let (values, defined) = args.iter().map(|arg| arg.in_launch(facts)).collect::<Option<_>>()?;
                return Some(operation(*op, values, defined));
            }
            _ => return None,
        };
        Some((value, TRUE))
    }
}

fn operation(op: Pure, values: Vec<Expr>, defined: Vec<Expr>) -> (Expr, Expr) {
    if let (Pure::Select(ty), [condition, yes, no]) = (op, &values[..]) {
        let arm = choice(condition.clone(), defined[1].clone(), defined[2].clone());
        let value = match ty {
            Ty::BOOL => choice(condition.clone(), yes.clone(), no.clone()),
            _ => Expr::op(op, values),
        };
        return (value, and(defined[0].clone(), arm));
    }
    let mut is_defined = defined.into_iter().fold(TRUE, and);
    if let Pure::Exact(how, Ty::I32) = op {
        let [a, b] = [0, 1].map(|at| Expr::op(Pure::Cast(Cast::Signed, Ty::I32, Ty::I64), [values[at].clone()]));
        let [least, most] = [i32::MIN, i32::MAX].map(|end| Expr::Const(i64::from(end) as u64));
        let (wide, at_most) = (Expr::binary(how, Ty::I64, a, b), |a, b| Expr::compare(Compare::SLe, Ty::I64, a, b));
        is_defined = and(is_defined, and(at_most(least, wide.clone()), at_most(wide, most)));
    }
    (Expr::op(op, values), is_defined)
}

fn and(a: Expr, b: Expr) -> Expr {
    choice(a, b, FALSE)
}

/// In `&`, `|` and `!` where they serve, as the host's guards are.
fn choice(condition: Expr, yes: Expr, no: Expr) -> Expr {
    match (yes, no) {
        (yes, no) if condition.constant().is_some() || yes == no => {
            Expr::op(Pure::Select(Ty::BOOL), [condition, yes, no])
        }
        (Expr::Const(1), Expr::Const(0)) => condition,
        (Expr::Const(0), Expr::Const(1)) => condition.negated(),
        (yes, Expr::Const(0)) => Expr::binary(BinOp::And, Ty::BOOL, condition, yes),
        (Expr::Const(1), no) => Expr::binary(BinOp::Or, Ty::BOOL, condition, no),
        (yes, Expr::Const(1)) => Expr::binary(BinOp::Or, Ty::BOOL, condition.negated(), yes),
        (yes, no) => Expr::op(Pure::Select(Ty::BOOL), [condition, yes, no]),
    }
}
