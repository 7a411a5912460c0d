//! C's promotions and conversions, applied to a contract's formula.

use cufix_ir::{BinOp, Cast, Compare, Math, Pure, Ty};
use cufix_rewrite::contract::{Formula, Scalar};

use super::tree::Spec;

/// A variable with its value, or an array with the address of its first element.
pub struct Leaf {
    pub scalar: Scalar,
    pub value: Spec,
    /// In bytes, for each subscript.
    pub strides: Vec<u64>,
}

type Typed = (Spec, Scalar);

pub fn condition(formula: &Formula, leaves: &[Leaf]) -> Result<Spec, String> {
    Typer { leaves, bound: Vec::new(), is_old: false }.typed(formula).map(truth)
}

fn truth((spec, scalar): Typed) -> Spec {
    if scalar.ty == Ty::BOOL { spec } else { Spec::Op(Pure::Cmp(Compare::Ne, scalar.ty), vec![spec, Spec::Bits(0)]) }
}

fn converted((spec, from): Typed, to: Scalar) -> Spec {
    let is_signed = if from.ty.is_float() { to.is_signed } else { from.is_signed };
    let sign = if is_signed { Cast::Signed } else { Cast::Unsigned };
    if from.ty == to.ty { spec } else { Spec::Op(Pure::Cast(sign, from.ty, to.ty), vec![spec]) }
}

/// The usual arithmetic conversions.
fn common(a: Scalar, b: Scalar) -> Scalar {
    let rank = |it: &Scalar| (it.ty.is_float(), it.ty.bits(), !it.is_signed);
    [a, b, Scalar::INT].into_iter().max_by_key(rank).unwrap_or(a)
}

fn select(condition: Spec, yes: Spec, no: Spec) -> Typed {
    (Spec::Op(Pure::Select(Ty::BOOL), vec![condition, yes, no]), Scalar::BOOL)
}

fn before_launch(spec: Spec) -> Spec {
    match spec {
        Spec::Load(address, ty, _) => Spec::Load(Box::new(before_launch(*address)), ty, true),
        Spec::Op(op, args) => Spec::Op(op, args.into_iter().map(before_launch).collect()),
        other => other,
    }
}

struct Typer<'a> {
    leaves: &'a [Leaf],
    bound: Vec<Scalar>,
    is_old: bool,
}

impl Typer<'_> {
    fn each(&mut self, formulas: &[Formula]) -> Result<Vec<Typed>, String> {
        formulas.iter().map(|formula| self.typed(formula)).collect()
    }

    fn typed(&mut self, formula: &Formula) -> Result<Typed, String> {
        Ok(match formula {
            Formula::Number(bits, scalar) => (Spec::Bits(*bits), *scalar),
            Formula::Bound(depth) => (Spec::Bound(*depth), self.bound[*depth]),
            Formula::Leaf(leaf, subscripts) => self.leaf(&self.leaves[*leaf], subscripts)?,
            Formula::Old(inner) => {
                let was_old = std::mem::replace(&mut self.is_old, true);
                let typed = self.typed(inner)?;
                self.is_old = was_old;
                typed
            }
            Formula::Operator(sign, operands) if self.misuses_pointer(sign, operands) => {
                return Err(
                    "a pointer stands only for whether it is null, as in `p`, `!p` and `p != nullptr`".to_owned()
                );
            }
            Formula::Operator(sign, operands) => operator(sign, self.each(operands)?)?,
            Formula::Cast(scalar, inner) => (converted(self.typed(inner)?, *scalar), *scalar),
            Formula::Call(function, args) => call(function, self.each(args)?)?,
            Formula::Forall(parts) | Formula::Sum(parts) => {
                let (from, to) = (self.typed(&parts[0])?, self.typed(&parts[1])?);
                let index = common(from.1, to.1);
                if index.ty.is_float() {
                    return Err("the ends of a range must be integers".to_owned());
                }
                self.bound.push(index);
                let body = self.typed(&parts[2])?;
                self.bound.pop();
                let result = if matches!(formula, Formula::Sum(_)) { common(body.1, body.1) } else { Scalar::BOOL };
                let body = if result == Scalar::BOOL { truth(body) } else { converted(body, result) };
                (Spec::Over(index, result.ty, Box::new([converted(from, index), converted(to, index), body])), result)
            }
        })
    }

    fn misuses_pointer(&self, sign: &str, operands: &[Formula]) -> bool {
        let tests_pointer = |spec: &&Spec| matches!(spec, Spec::Op(Pure::Cmp(_, Ty::Ptr), _));
        let is_pointer = |operand: &Formula| matches!(operand, Formula::Leaf(leaf, _) if self.leaves[*leaf].value.parts().iter().any(tests_pointer));
        let is_test = match sign {
            "==" | "!=" => operands.iter().any(|operand| matches!(operand, Formula::Number(0, _))),
            _ => ["!", "&&", "||", "==>", "?"].contains(&sign),
        };
        !is_test && operands.iter().any(is_pointer)
    }

    fn leaf(&mut self, leaf: &Leaf, subscripts: &[Formula]) -> Result<Typed, String> {
        let mut spec = if self.is_old { before_launch(leaf.value.clone()) } else { leaf.value.clone() };
        for (index, &stride) in self.each(subscripts)?.into_iter().zip(&leaf.strides) {
            if index.1.ty.is_float() {
                return Err("a subscript must be an integer".to_owned());
            }
            let index = converted(index, Scalar { ty: Ty::I64, is_signed: true });
            spec = Spec::Op(Pure::Offset(Ty::I64, stride as i64), vec![spec, index]);
        }
        Ok((
            if subscripts.is_empty() { spec } else { Spec::Load(Box::new(spec), leaf.scalar.ty, self.is_old) },
            leaf.scalar,
        ))
    }
}

fn operator(sign: &str, mut operands: Vec<Typed>) -> Result<Typed, String> {
    let (zero, first) = ((Spec::Bits(0), Scalar::INT), operands.remove(0));
    let Some(last) = operands.pop() else {
        let promoted = common(first.1, first.1);
        return match sign {
            "!" => Ok(select(truth(first), Spec::Bits(0), Spec::Bits(1))),
            "~" => operator("^", vec![first, (Spec::Bits(promoted.ty.mask()), promoted)]),
            _ => operator(sign, vec![zero, first]),
        };
    };
    if let Some(yes) = operands.pop() {
        let scalar = if yes.1 == last.1 { yes.1 } else { common(yes.1, last.1) };
        let args = vec![truth(first), converted(yes, scalar), converted(last, scalar)];
        return Ok((Spec::Op(Pure::Select(scalar.ty), args), scalar));
    }
    let scalar = common(first.1, if matches!(sign, "<<" | ">>") { first.1 } else { last.1 });
    let (ty, is_signed, has_float) = (scalar.ty, scalar.is_signed, scalar.ty.is_float() || last.1.ty.is_float());
    let by_sign = |signed: BinOp, unsigned: BinOp| Pure::Bin(if is_signed { signed } else { unsigned }, ty);
    let may_overflow = |op: BinOp| if is_signed && !ty.is_float() { Pure::Exact(op, ty) } else { Pure::Bin(op, ty) };
    let op = match sign {
        "&&" => return Ok(select(truth(first), truth(last), Spec::Bits(0))),
        "||" => return Ok(select(truth(first), Spec::Bits(1), truth(last))),
        "==>" => return Ok(select(truth(first), truth(last), Spec::Bits(1))),
        ">" | ">=" => return operator(&sign.replace('>', "<"), vec![last, first]),
        "==" => Pure::Cmp(Compare::Eq, ty),
        "!=" => Pure::Cmp(Compare::Ne, ty),
        "<" => Pure::Cmp(if is_signed { Compare::SLt } else { Compare::ULt }, ty),
        "<=" => Pure::Cmp(if is_signed { Compare::SLe } else { Compare::ULe }, ty),
        "+" => may_overflow(BinOp::Add),
        "-" => may_overflow(BinOp::Sub),
        "*" => may_overflow(BinOp::Mul),
        "/" => by_sign(BinOp::SDiv, BinOp::UDiv),
        "min" => by_sign(BinOp::SMin, BinOp::UMin),
        "max" => by_sign(BinOp::SMax, BinOp::UMax),
        _ if has_float => return Err(format!("`{sign}` takes integers")),
        "%" => by_sign(BinOp::SRem, BinOp::URem),
        ">>" => by_sign(BinOp::AShr, BinOp::LShr),
        "<<" => may_overflow(BinOp::Shl),
        "&" => Pure::Bin(BinOp::And, ty),
        "|" => Pure::Bin(BinOp::Or, ty),
        _ => Pure::Bin(BinOp::Xor, ty),
    };
    let result = if matches!(op, Pure::Cmp(..)) { Scalar::BOOL } else { scalar };
    Ok((Spec::Op(op, vec![converted(first, scalar), converted(last, scalar)]), result))
}

fn call(function: &str, mut args: Vec<Typed>) -> Result<Typed, String> {
    let single = function.strip_suffix('f').filter(|_| Math::named(function).is_none());
    let real = Scalar { ty: if single.is_some() { Ty::F32 } else { Ty::F64 }, is_signed: true };
    let name = single.unwrap_or(function);
    match (name, args.len()) {
        ("min" | "max", 2) => operator(name, args),
        ("fmin" | "fmax", 2) => {
            operator(&name[1..], args.into_iter().map(|arg| (converted(arg, real), real)).collect())
        }
        ("abs", 1) if !args[0].1.ty.is_float() => {
            args.push(operator("-", args.clone())?);
            operator("max", args)
        }
        (_, count) => {
            let unknown = || format!("`{function}` is not `min`, `max`, `abs` or a function of the math library");
            let math = Math::named(name).ok_or_else(unknown)?;
            let wanted = match math {
                Math::Fma => 3,
                Math::Pow | Math::Ldexp | Math::Atan2 | Math::Hypot | Math::Dim | Math::CopySign => 2,
                _ => 1,
            };
            if count != wanted {
                return Err(format!("`{function}` has {wanted} parameters, not {count}"));
            }
            Ok((Spec::Op(Pure::Math(math, real.ty), args.into_iter().map(|arg| converted(arg, real)).collect()), real))
        }
    }
}
