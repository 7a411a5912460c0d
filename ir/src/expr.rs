//! Expressions over the unknowns of a launch.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::arithmetic::{BinOp, Cast, Compare, Pure};
use crate::ty::Ty;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct VarId(pub u32);

impl VarId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    Const(u64),
    Var(VarId),
    Op(Pure, Arc<[Expr]>),
}

impl Expr {
    /// Folds what is constant.
    pub fn op(op: Pure, args: impl Into<Arc<[Expr]>>) -> Expr {
        let args: Arc<[Expr]> = args.into();
        match (op, &args[..]) {
            (_, all) if all.iter().all(|arg| arg.constant().is_some()) => {
                Expr::Const(Expr::Op(op, args.clone()).eval(&[]))
            }
            (Pure::Select(_), [Expr::Const(condition), yes, no]) => if *condition != 0 { yes } else { no }.clone(),
            (Pure::Select(_), [_, yes, no]) if yes == no => yes.clone(),
            (Pure::Cast(_, from, to), [value]) if from == to => value.clone(),
            _ => Expr::Op(op, args),
        }
    }

    pub fn binary(op: BinOp, ty: Ty, a: Expr, b: Expr) -> Expr {
        Expr::op(Pure::Bin(op, ty), [a, b])
    }

    pub fn compare(how: Compare, ty: Ty, a: Expr, b: Expr) -> Expr {
        Expr::op(Pure::Cmp(how, ty), [a, b])
    }

    pub fn negated(self) -> Expr {
        Expr::binary(BinOp::Xor, Ty::BOOL, self, Expr::Const(1))
    }

    pub fn resized(self, from: Ty, to: Ty) -> Expr {
        Expr::op(Pure::Cast(Cast::Unsigned, from, to), [self])
    }

    pub fn constant(&self) -> Option<u64> {
        match self {
            Expr::Const(value) => Some(*value),
            _ => None,
        }
    }

    /// `values` holds one value for each variable.
    pub fn eval(&self, values: &[u64]) -> u64 {
        match self {
            Expr::Const(value) => *value,
            Expr::Var(var) => values[var.index()],
            Expr::Op(op, args) => {
                let arg = |at: usize| args.get(at).map_or(0, |arg| arg.eval(values));
                op.eval(arg(0), arg(1), arg(2))
            }
        }
    }

    pub fn visit(&self, visitor: &mut impl FnMut(&Expr)) {
        visitor(self);
        if let Expr::Op(_, args) = self {
            args.iter().for_each(|arg| arg.visit(visitor));
        }
    }

    pub fn vars(&self) -> BTreeSet<VarId> {
        let mut vars = BTreeSet::new();
        self.visit(&mut |part| {
            if let Expr::Var(var) = part {
                vars.insert(*var);
            }
        });
        vars
    }

    pub fn size(&self) -> usize {
        let mut size = 0;
        self.visit(&mut |_| size += 1);
        size
    }

    pub fn substitute(&self, value_of: &impl Fn(VarId) -> Expr) -> Expr {
        match self {
            Expr::Const(_) => self.clone(),
            Expr::Var(var) => value_of(*var),
            Expr::Op(op, args) => Expr::op(*op, args.iter().map(|arg| arg.substitute(value_of)).collect::<Vec<_>>()),
        }
    }

    /// C-like text, with conversions left out.
    pub fn show(&self, ty: Ty, name: &impl Fn(VarId) -> String) -> String {
        let (op, args) = match self {
            Expr::Const(value) if ty.is_float() => return ty.to_float(*value).to_string(),
            Expr::Const(value) if ty == Ty::BOOL => return (*value != 0).to_string(),
            Expr::Const(value) => return ty.signed(*value).to_string(),
            Expr::Var(var) => return name(*var),
            Expr::Op(op, args) => (*op, args),
        };
        let bare = |at: usize| args[at].show(op.operand(at), name);
        let nested = |at: usize| match bare(at) {
            text if text.contains(' ') => format!("({text})"),
            text => text,
        };
        let infix = |symbol: &str| format!("{} {symbol} {}", nested(0), nested(1));
        let call = |function: &str| format!("{function}({})", (0..args.len()).map(bare).collect::<Vec<_>>().join(","));
        match op {
            Pure::Bin(BinOp::Xor, Ty::BOOL) if args[1] == Expr::Const(1) => format!("!{}", nested(0)),
            Pure::Bin(op, _) | Pure::Exact(op, _) => match op {
                BinOp::Add => infix("+"),
                BinOp::Sub => infix("-"),
                BinOp::Mul => infix("*"),
                BinOp::UDiv | BinOp::SDiv => infix("/"),
                BinOp::URem | BinOp::SRem => infix("%"),
                BinOp::And => infix("&"),
                BinOp::Or => infix("|"),
                BinOp::Xor => infix("^"),
                BinOp::Shl => infix("<<"),
                BinOp::LShr | BinOp::AShr => infix(">>"),
                BinOp::SMin | BinOp::UMin => call("min"),
                BinOp::SMax | BinOp::UMax => call("max"),
                BinOp::SMulHigh | BinOp::UMulHigh => call("mulhi"),
            },
            Pure::Cmp(Compare::Eq, _) => infix("=="),
            Pure::Cmp(Compare::Ne, _) => infix("!="),
            Pure::Cmp(Compare::SLt | Compare::ULt, _) => infix("<"),
            Pure::Cmp(Compare::SLe | Compare::ULe, _) => infix("<="),
            Pure::Cast(..) => bare(0),
            Pure::Select(_) => format!("{} ? {} : {}", nested(0), nested(1), nested(2)),
            Pure::Math(function, _) => call(&format!("{function:?}").to_lowercase()),
            Pure::Offset(..) | Pure::Opaque(..) => call("f"),
        }
    }
}
