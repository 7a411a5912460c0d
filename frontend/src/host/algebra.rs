//! Builds expressions in their simplest form. Host pointers are 64-bit integers here.

use cufix_ir::{BinOp, Cast, Compare, Expr, Pure, Ty};

pub const TRUE: Expr = Expr::Const(1);
pub const FALSE: Expr = Expr::Const(0);

pub fn binary(op: BinOp, ty: Ty, a: Expr, b: Expr) -> Expr {
    build(Pure::Bin(op, ty), vec![a, b])
}

pub fn compare(how: Compare, ty: Ty, a: Expr, b: Expr) -> Expr {
    build(Pure::Cmp(how, ty), vec![a, b])
}

pub fn select(ty: Ty, condition: Expr, yes: Expr, no: Expr) -> Expr {
    build(Pure::Select(ty), vec![condition, yes, no])
}

pub fn not(condition: Expr) -> Expr {
    binary(BinOp::Xor, Ty::BOOL, condition, TRUE)
}

pub fn and(a: Expr, b: Expr) -> Expr {
    binary(BinOp::And, Ty::BOOL, a, b)
}

pub fn or(a: Expr, b: Expr) -> Expr {
    binary(BinOp::Or, Ty::BOOL, a, b)
}

pub fn resize(value: Expr, from: Ty, to: Ty) -> Expr {
    build(Pure::Cast(Cast::Unsigned, from, to), vec![value])
}

pub fn displace(pointer: Expr, bytes: i64) -> Expr {
    binary(BinOp::Add, Ty::I64, pointer, Expr::Const(bytes as u64))
}

/// The operator and operands of an integer operation.
pub fn as_binary(expr: &Expr) -> Option<(BinOp, &Expr, &Expr)> {
    match expr {
        Expr::Op(Pure::Bin(op, ty) | Pure::Exact(op, ty), args) if !ty.is_float() => Some((*op, &args[0], &args[1])),
        _ => None,
    }
}

pub fn build(op: Pure, args: Vec<Expr>) -> Expr {
    let is_constant = args.iter().all(|arg| arg.constant().is_some());
    let simpler = match (op, &args[..]) {
        _ if is_constant => None,
        (Pure::Bin(how, ty) | Pure::Exact(how, ty), [a, b]) if !ty.is_float() => simpler_binary(op, how, ty, a, b),
        (Pure::Cmp(how, ty), [a, b]) if !ty.is_float() => simpler_comparison(how, ty, a, b),
        (Pure::Select(ty), [condition, yes, no]) => simpler_select(ty, condition, yes, no),
        (Pure::Cast(_, from @ Ty::Int(wide), to @ Ty::Int(narrow)), [value]) if narrow < wide => {
            Some(slice(value, from, 0, to))
        }
        _ => None,
    };
    simpler.unwrap_or_else(|| Expr::op(op, args))
}

fn simpler_binary(op: Pure, how: BinOp, ty: Ty, a: &Expr, b: &Expr) -> Option<Expr> {
    use BinOp::*;
    Some(match (how, a.constant(), b.constant()) {
        (Add | Mul | And | Or | Xor, Some(_), None) => build(op, vec![b.clone(), a.clone()]),
        (Add | Sub | Or | Xor | Shl | LShr | AShr, _, Some(0)) | (Mul | UDiv | SDiv, _, Some(1)) => a.clone(),
        (Mul | And, _, Some(0)) => FALSE,
        (And, _, Some(mask)) if mask == ty.mask() => a.clone(),
        (Or, _, Some(mask)) if mask == ty.mask() => b.clone(),
        (And | Or, ..) if a == b => a.clone(),
        (Sub, ..) if a == b => FALSE,
        (Or, ..) if ty == Ty::BOOL && not(a.clone()) == *b => TRUE,
        (Xor, _, Some(1)) if ty == Ty::BOOL => return opposite(a),
        (Add | Sub, _, Some(last)) => {
            let (Add, rest, Expr::Const(first)) = as_binary(a)? else { return None };
            let sum = op.eval(*first, last, 0);
            // The two steps did not overflow, but their sum's might.
            binary(Add, ty, rest.clone(), Expr::Const(sum))
        }
        _ => return None,
    })
}

fn opposite(condition: &Expr) -> Option<Expr> {
    match as_binary(condition) {
        Some((BinOp::Xor, inner, Expr::Const(1))) => return Some(inner.clone()),
        Some((BinOp::And, a, b)) => return Some(Expr::binary(BinOp::Or, Ty::BOOL, not(a.clone()), not(b.clone()))),
        Some((BinOp::Or, a, b)) => return Some(and(not(a.clone()), not(b.clone()))),
        _ => {}
    }
    let Expr::Op(Pure::Cmp(how, ty @ Ty::Int(_)), args) = condition else { return None };
    let (how, first) = match how {
        Compare::Eq => (Compare::Ne, 0),
        Compare::Ne => (Compare::Eq, 0),
        Compare::SLt => (Compare::SLe, 1),
        Compare::SLe => (Compare::SLt, 1),
        Compare::ULt => (Compare::ULe, 1),
        Compare::ULe => (Compare::ULt, 1),
    };
    Some(Expr::compare(how, *ty, args[first].clone(), args[1 - first].clone()))
}

/// A constant, or a choice among constants.
fn is_table(value: &Expr) -> bool {
    matches!(value, Expr::Const(_))
        || matches!(value, Expr::Op(Pure::Select(_), args) if args[1..].iter().all(is_table))
}

fn simpler_comparison(how: Compare, ty: Ty, a: &Expr, b: &Expr) -> Option<Expr> {
    let is_equality = matches!(how, Compare::Eq | Compare::Ne);
    match (a, b) {
        _ if a == b => Some(Expr::Const(matches!(how, Compare::Eq | Compare::SLe | Compare::ULe).into())),
        (Expr::Const(_), _) if is_equality => Some(compare(how, ty, b.clone(), a.clone())),
        (_, Expr::Const(value)) if is_equality && ty == Ty::BOOL => {
            Some(if (*value == 1) == (how == Compare::Eq) { a.clone() } else { not(a.clone()) })
        }
        (Expr::Op(Pure::Cast(Cast::Unsigned, from @ Ty::Int(bits), _), inner), Expr::Const(value))
            if is_equality && u32::from(*bits) < ty.bits() && *value <= from.mask() =>
        {
            Some(compare(how, *from, inner[0].clone(), b.clone()))
        }
        (Expr::Op(Pure::Select(_), arms), Expr::Const(_)) if is_table(a) => {
            let [yes, no] = [1, 2].map(|arm| compare(how, ty, arms[arm].clone(), b.clone()));
            Some(select(Ty::BOOL, arms[0].clone(), yes, no))
        }
        _ => None,
    }
}

fn simpler_select(ty: Ty, condition: &Expr, yes: &Expr, no: &Expr) -> Option<Expr> {
    let holds = || condition.clone();
    match (ty, yes.constant(), no.constant()) {
        _ if yes == no => None,
        (Ty::BOOL, Some(1), _) => Some(or(holds(), no.clone())),
        (Ty::BOOL, Some(0), _) => Some(and(not(holds()), no.clone())),
        (Ty::BOOL, _, Some(1)) => Some(or(not(holds()), yes.clone())),
        (Ty::BOOL, _, Some(0)) => Some(and(holds(), yes.clone())),
        _ => {
            let Expr::Op(Pure::Cmp(how, Ty::Int(_)), sides) = condition else { return None };
            let (least, most) = match how {
                Compare::SLt | Compare::SLe => (BinOp::SMin, BinOp::SMax),
                Compare::ULt | Compare::ULe => (BinOp::UMin, BinOp::UMax),
                Compare::Eq | Compare::Ne => return None,
            };
            let order = [(least, [yes, no]), (most, [no, yes])];
            let (op, _) = order.into_iter().find(|(_, arms)| sides.iter().eq(arms.iter().copied()))?;
            let is_same_type = matches!(condition, Expr::Op(Pure::Cmp(_, compared), _) if *compared == ty);
            is_same_type.then(|| binary(op, ty, sides[0].clone(), sides[1].clone()))
        }
    }
}

/// The bits of `value` from `shift` upwards. It sees through the packing of a `dim3` into one word.
pub fn slice(value: &Expr, from: Ty, shift: u32, to: Ty) -> Expr {
    let part = |inner: &Expr, shift: u32| slice(inner, from, shift, to);
    let end = shift + to.bits();
    match (value, as_binary(value)) {
        _ if shift == 0 && from.bits() == to.bits() => value.clone(),
        (_, Some((op @ (BinOp::And | BinOp::Or), a, b))) => binary(op, to, part(a, shift), part(b, shift)),
        (_, Some((BinOp::Shl, _, &Expr::Const(by)))) if by >= end.into() => FALSE,
        (_, Some((BinOp::Shl, inner, &Expr::Const(by)))) if by <= shift.into() => part(inner, shift - by as u32),
        (_, Some((BinOp::LShr, inner, &Expr::Const(by)))) if by <= (from.bits() - end).into() => {
            part(inner, shift + by as u32)
        }
        (Expr::Op(Pure::Cast(_, inner @ Ty::Int(bits), Ty::Int(_)), args), _) if end <= (*bits).into() => {
            slice(&args[0], *inner, shift, to)
        }
        (Expr::Op(Pure::Cast(Cast::Unsigned, Ty::Int(bits), Ty::Int(_)), _), _) if shift >= (*bits).into() => FALSE,
        (Expr::Op(Pure::Select(_), args), _) => {
            select(to, args[0].clone(), part(&args[1], shift), part(&args[2], shift))
        }
        _ => {
            let (from, to) = (Ty::Int(from.bits() as u8), Ty::Int(to.bits() as u8));
            binary(BinOp::LShr, from, value.clone(), Expr::Const(shift.into())).resized(from, to)
        }
    }
}

/// Rebuilds an expression, outermost parts first, with what `replace` gives for them.
pub fn rewrite(expr: &Expr, replace: &impl Fn(&Expr) -> Option<Expr>) -> Expr {
    replace(expr).unwrap_or_else(|| match expr {
        Expr::Op(op, args) => build(*op, args.iter().map(|arg| rewrite(arg, replace)).collect()),
        leaf => leaf.clone(),
    })
}

pub fn replace(expr: &Expr, old: &Expr, new: &Expr) -> Expr {
    rewrite(expr, &|part| (part == old).then(|| new.clone()))
}

pub fn conjuncts(condition: &Expr) -> Vec<Expr> {
    match as_binary(condition) {
        Some((BinOp::And, a, b)) => [conjuncts(a), conjuncts(b)].concat(),
        _ if *condition == TRUE => Vec::new(),
        _ => vec![condition.clone()],
    }
}

/// A condition that follows from this one, made only of the parts that `is_kept` accepts.
pub fn weaken(condition: &Expr, is_kept: &impl Fn(&Expr) -> bool) -> Expr {
    let weaker = |part: &Expr| weaken(part, is_kept);
    match (condition, as_binary(condition)) {
        _ if is_kept(condition) => condition.clone(),
        (_, Some((op @ (BinOp::And | BinOp::Or), a, b))) => binary(op, Ty::BOOL, weaker(a), weaker(b)),
        (Expr::Op(Pure::Select(_), args), _) => {
            or(and(weaker(&args[0]), weaker(&args[1])), and(weaker(&not(args[0].clone())), weaker(&args[2])))
        }
        _ => TRUE,
    }
}

#[cfg(test)]
mod tests {
    use cufix_ir::VarId;

    use super::*;

    const X: Expr = Expr::Var(VarId(0));
    const Y: Expr = Expr::Var(VarId(1));

    #[test]
    fn a_packed_pair_comes_apart() {
        let wide = |value| resize(value, Ty::I32, Ty::I64);
        let packed = binary(BinOp::Or, Ty::I64, wide(X), binary(BinOp::Shl, Ty::I64, wide(Y), Expr::Const(32)));
        assert_eq!([0, 32].map(|shift| slice(&packed, Ty::I64, shift, Ty::I32)), [X, Y]);
    }

    #[test]
    fn a_weaker_condition_forgets_only_what_it_must() {
        let small = |var| compare(Compare::SLt, Ty::I32, var, Expr::Const(9));
        let without_y = |condition| weaken(&condition, &|part| !part.vars().contains(&VarId(1)));
        assert_eq!(without_y(and(small(X), small(Y))), small(X));
        assert_eq!(without_y(or(small(X), small(Y))), TRUE);
        assert_eq!(without_y(not(and(small(X), small(Y)))), TRUE);
    }
}
