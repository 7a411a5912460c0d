//! Takes addresses apart: what they point into, where, and whether they are null.

use cufix_ir::{BinOp, Compare, Expr, Pure, Ty, VarId};

use super::algebra::{self, FALSE, TRUE, and, binary, select};
use super::slicer::Slicer;
use super::unknowns::Class;
use crate::llvm::Value;

/// An address that is more choices than this is taken as unknown.
const MAX_CASES: usize = 16;

/// Where an address points on one condition.
pub struct Case {
    pub condition: Expr,
    /// `None` for null.
    pub object: Option<VarId>,
    pub offset: Expr,
}

/// An address as the part that varies and a constant.
pub fn split_constant(address: &Expr) -> (&Expr, i64) {
    match algebra::as_binary(address) {
        Some((BinOp::Add, rest, Expr::Const(offset))) => (rest, *offset as i64),
        _ => (address, 0),
    }
}

impl Slicer<'_> {
    /// The one object that an address points into unless it is null, and its offset there.
    pub fn object_of(&self, address: &Expr) -> Option<(VarId, Expr)> {
        match (address, algebra::as_binary(address)) {
            (Expr::Var(var), _) if *self.class(*var) != Class::Number => Some((*var, FALSE)),
            (_, Some((op @ (BinOp::Add | BinOp::Sub), base, by))) => {
                self.object_of(base).map(|(object, offset)| (object, binary(op, Ty::I64, offset, by.clone())))
            }
            (Expr::Op(Pure::Select(_), args), _) => match &args[1..] {
                [Expr::Const(0), other] | [other, Expr::Const(0)] => self.object_of(other),
                arms => {
                    let ((object, yes), (other, no)) = (self.object_of(&arms[0])?, self.object_of(&arms[1])?);
                    (object == other).then(|| (object, select(Ty::I64, args[0].clone(), yes, no)))
                }
            },
            _ => None,
        }
    }

    /// Every object that an address may point into.
    pub fn cases(&self, address: &Expr) -> Option<Vec<Case>> {
        let only = |object| Some(vec![Case { condition: TRUE, object, offset: FALSE }]);
        match (address, algebra::as_binary(address)) {
            (Expr::Const(0), _) => only(None),
            (Expr::Var(var), _) if *self.class(*var) != Class::Number => only(Some(*var)),
            (_, Some((op @ (BinOp::Add | BinOp::Sub), base, by))) => {
                let moved = |case: Case| Case { offset: binary(op, Ty::I64, case.offset, by.clone()), ..case };
                Some(self.cases(base)?.into_iter().map(moved).collect())
            }
            (Expr::Op(Pure::Select(_), args), _) => {
                let mut all = Vec::new();
                for (holds, arm) in [args[0].clone(), algebra::not(args[0].clone())].into_iter().zip(&args[1..]) {
                    let narrowed = |case: Case| Case { condition: and(holds.clone(), case.condition), ..case };
                    all.extend(self.cases(arm)?.into_iter().map(narrowed));
                }
                (all.len() <= MAX_CASES).then_some(all)
            }
            _ => None,
        }
    }

    /// Whether two addresses are equal, if that follows from numbers alone.
    pub fn are_equal(&self, a: &Expr, b: &Expr) -> Option<Expr> {
        let (ones, others) = (self.cases(a)?, self.cases(b)?);
        let is_known = |case: &Case| case.object.is_none_or(|it| !matches!(self.class(it), Class::Pointer(_)));
        let mut pairs = ones.iter().flat_map(|a| others.iter().map(move |b| (a, b)));
        pairs.try_fold(FALSE, |any, (a, b)| {
            if a.object != b.object {
                return (is_known(a) && is_known(b)).then_some(any);
            }
            let are_level = algebra::compare(Compare::Eq, Ty::I64, a.offset.clone(), b.offset.clone());
            Some(algebra::or(any, and(and(a.condition.clone(), b.condition.clone()), are_level)))
        })
    }

    /// Whether an address is not null. For one from out of sight, that is left as `address != 0`.
    pub fn presence(&self, address: &Expr) -> Expr {
        match (address, algebra::as_binary(address)) {
            (Expr::Var(var), _) if matches!(self.class(*var), Class::Symbol(_) | Class::Allocation { .. }) => TRUE,
            (_, Some((BinOp::Add | BinOp::Sub, base, _))) if self.object_of(base).is_some() => self.presence(base),
            (Expr::Op(Pure::Select(_), args), _) => {
                select(Ty::BOOL, args[0].clone(), self.presence(&args[1]), self.presence(&args[2]))
            }
            _ => algebra::compare(Compare::Ne, Ty::I64, address.clone(), FALSE),
        }
    }

    /// The condition on which a function pointer is `function`; `None` if it could be anything.
    pub fn is_function(&self, pointer: &Expr, function: Value) -> Option<Expr> {
        match pointer {
            Expr::Const(_) => Some(FALSE),
            Expr::Var(var) => match self.class(*var) {
                Class::Symbol((_, symbol)) => Some(Expr::Const((*symbol == function).into())),
                _ => None,
            },
            Expr::Op(Pure::Select(_), args) => {
                let [yes, no] = [1, 2].map(|arm| self.is_function(&args[arm], function));
                Some(select(Ty::BOOL, args[0].clone(), yes?, no?))
            }
            Expr::Op(..) => None,
        }
    }
}
