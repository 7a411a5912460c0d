//! The IR's operations in Dafny. One that has no definition here is a function without a body, which equals only itself.

use cufix_ir::{BinOp, Cast, Compare, Math, Pure, Ty};

use super::printer::{Printed, Printer, Text, range_of, symbol};
use super::unsupported::Unsupported;
use crate::verify::spec::tree::Spec;

const ANY: (i128, i128) = (i128::MIN, i128::MAX);

fn infix(a: &Text, symbol: &str, b: &Text, range: (i128, i128)) -> Text {
    Text { code: format!("({} {symbol} {})", a.code, b.code), range }
}

fn as_constant(value: &Text) -> Option<i128> {
    value.code.parse().ok()
}

fn product(a: &Text, b: &Text) -> Text {
    let ends = [a.range.0, a.range.1].map(|x| [b.range.0, b.range.1].map(|y| x.saturating_mul(y))).concat();
    infix(a, "*", b, ends.iter().fold((ANY.1, ANY.0), |(low, high), &end| (low.min(end), high.max(end))))
}

impl Printer<'_> {
    pub fn operation(&mut self, op: Pure, args: &[Spec]) -> Printed<Text> {
        let exact = self.unwrapped(op, args)?;
        Ok(if matches!(op.result(), Ty::Int(2..)) { self.wrapped(exact, op.result()) } else { exact })
    }

    /// The mathematical result.
    pub fn unwrapped(&mut self, op: Pure, args: &[Spec]) -> Printed<Text> {
        if matches!(op, Pure::Opaque(..)) || op.operand(0) == Ty::Ptr {
            return Err(if op.operand(0) == Ty::Ptr { Unsupported::Pointer } else { Unsupported::Value });
        }
        let args =
            args.iter().enumerate().map(|(at, arg)| self.value(arg, op.operand(at))).collect::<Printed<Vec<_>>>()?;
        let typed = |code: String| Text::of_type(code, op.result());
        Ok(match (op, &args[..]) {
            (Pure::Select(_), [condition, yes, no]) => match (&*yes.code, &*no.code) {
                ("false", "true") => typed(format!("(!{})", condition.code)),
                (_, "false") => infix(condition, "&&", yes, ANY),
                ("true", _) => infix(condition, "||", no, ANY),
                (_, "true") => infix(condition, "==>", yes, ANY),
                _ => Text {
                    code: format!("(if {} then {} else {})", condition.bare(), yes.bare(), no.bare()),
                    range: (yes.range.0.min(no.range.0), yes.range.1.max(no.range.1)),
                },
            },
            (Pure::Cmp(how @ (Compare::Eq | Compare::Ne), _), [a, b]) => infix(a, symbol(how), b, ANY),
            (Pure::Cmp(_, Ty::BOOL), _) => return Err(Unsupported::Value),
            (Pure::Cmp(how @ (Compare::ULt | Compare::ULe), ty @ Ty::Int(_)), [a, b]) => {
                infix(&self.unsigned(a.clone(), ty), symbol(how), &self.unsigned(b.clone(), ty), ANY)
            }
            (Pure::Cmp(how, _), [a, b]) => infix(a, symbol(how), b, ANY),
            (Pure::Cast(sign, from, to), [value]) => self.cast(sign, from, to, value.clone()),
            (Pure::Bin(op, ty) | Pure::Exact(op, ty), [a, b]) => match (op, ty) {
                (BinOp::And, Ty::BOOL) => infix(a, "&&", b, ANY),
                (BinOp::Or, Ty::BOOL) => infix(a, "||", b, ANY),
                (BinOp::Xor, Ty::BOOL) => infix(a, "!=", b, ANY),
                (_, Ty::BOOL) => return Err(Unsupported::Value),
                (_, Ty::Int(_)) => self.on_integers(op, ty, a, b),
                _ => self.on_reals(op, a, b)?,
            },
            (Pure::Math(Math::Fma, _), [a, b, c]) => infix(&product(a, b), "+", c, ANY),
            (Pure::Math(Math::Neg, _), [a, ..]) => typed(format!("(-{})", a.code)),
            (Pure::Math(Math::Abs, _), [a, ..]) => {
                self.call("Abs", "(x: real): real { if x < 0.0 then -x else x }", &[a], ANY)
            }
            (Pure::Math(function, ty), _) => {
                let count = args.len();
                self.unknown(&format!("{function:?}{count}"), ty, ty, &Vec::from_iter(&args))
            }
            _ => return Err(Unsupported::Value),
        })
    }

    pub fn wrapped(&mut self, value: Text, ty: Ty) -> Text {
        let (low, high) = range_of(ty);
        if low <= value.range.0 && value.range.1 <= high {
            return value;
        }
        let (name, half) = (self.ty(ty), -low);
        let definition =
            format!("(x: int): {name} {{ if {low} <= x <= {high} then x else (x + {half}) % {} - {half} }}", 2 * half);
        self.call(&name.to_uppercase(), &definition, &[&value], (low, high))
    }

    pub fn unsigned(&mut self, value: Text, ty: Ty) -> Text {
        let modulus = 1i128 << ty.bits();
        let definition = format!("(x: int): int {{ if x < 0 then x + {modulus} else x }}");
        if value.range.0 >= 0 {
            value
        } else {
            self.call(&format!("U{}", ty.bits()), &definition, &[&value], (0, modulus - 1))
        }
    }

    /// The quotient that leaves no negative remainder.
    pub fn divided(&mut self, a: &Text, b: &Text) -> Text {
        match as_constant(b) {
            Some(1) => a.clone(),
            Some(by @ 2..) => infix(a, "/", b, (a.range.0.div_euclid(by), a.range.1.div_euclid(by))),
            _ => self.by_unknown("Div", "a / b", a, b),
        }
    }

    pub fn remainder(&mut self, a: &Text, b: &Text) -> Text {
        match as_constant(b) {
            Some(by @ 1..) => infix(a, "%", b, (0, by - 1)),
            _ => self.by_unknown("Mod", "a % b", a, b),
        }
    }

    /// Division by zero gives any value.
    fn by_unknown(&mut self, name: &str, result: &str, a: &Text, b: &Text) -> Text {
        self.declarations.insert(format!("function method {name}ByZero(a: int): int"));
        self.call(
            name,
            &format!("(a: int, b: int): int {{ if b == 0 then {name}ByZero(a) else {result} }}"),
            &[a, b],
            ANY,
        )
    }

    fn call(&mut self, name: &str, definition: &str, args: &[&Text], range: (i128, i128)) -> Text {
        self.declarations.insert(format!("function method {name}{definition}"));
        Text { code: format!("{name}({})", Vec::from_iter(args.iter().map(|arg| arg.bare())).join(", ")), range }
    }

    fn unknown(&mut self, name: &str, takes: Ty, gives: Ty, args: &[&Text]) -> Text {
        let (parameter, result) = (if takes.is_float() { "real" } else { "int" }, self.ty(gives));
        let parameters = Vec::from_iter((0..args.len()).map(|at| format!("x{at}: {parameter}"))).join(", ");
        self.call(&format!("{name}_{result}"), &format!("({parameters}): {result}"), args, range_of(gives))
    }

    fn cast(&mut self, sign: Cast, from: Ty, to: Ty, value: Text) -> Text {
        let integer = match (from, sign) {
            _ if from == to || from.is_float() && to.is_float() => return value,
            _ if from.is_float() => return self.unknown(&format!("{sign:?}Truncation"), from, to, &[&value]),
            (Ty::BOOL, Cast::Signed) => Text { code: format!("(if {} then -1 else 0)", value.bare()), range: (-1, 0) },
            (Ty::BOOL, Cast::Unsigned) => Text { code: format!("(if {} then 1 else 0)", value.bare()), range: (0, 1) },
            (_, Cast::Unsigned) if to.is_float() || to.bits() > from.bits() => self.unsigned(value, from),
            _ => value,
        };
        match to {
            Ty::BOOL => Text::of_type(format!("({} % 2 == 1)", integer.code), to),
            _ if to.is_float() => Text::of_type(format!("({} as real)", integer.code), to),
            _ => integer,
        }
    }

    fn on_reals(&mut self, op: BinOp, a: &Text, b: &Text) -> Printed<Text> {
        Ok(match op {
            BinOp::Add => infix(a, "+", b, ANY),
            BinOp::Sub => infix(a, "-", b, ANY),
            BinOp::Mul => infix(a, "*", b, ANY),
            BinOp::SDiv => {
                self.declarations.insert("function method OverZero(a: real): real".to_owned());
                self.call("Over", "(a: real, b: real): real { if b == 0.0 then OverZero(a) else a / b }", &[a, b], ANY)
            }
            BinOp::SMin | BinOp::UMin => {
                self.call("RealMin", "(a: real, b: real): real { if a < b then a else b }", &[a, b], ANY)
            }
            BinOp::SMax | BinOp::UMax => {
                self.call("RealMax", "(a: real, b: real): real { if a < b then b else a }", &[a, b], ANY)
            }
            _ => return Err(Unsupported::Value),
        })
    }

    fn on_integers(&mut self, op: BinOp, ty: Ty, a: &Text, b: &Text) -> Text {
        use BinOp::*;
        let (mut a, mut b) = (a.clone(), b.clone());
        if matches!(op, UDiv | URem | UMin | UMax | UMulHigh | LShr) {
            (a, b) = (self.unsigned(a, ty), self.unsigned(b, ty));
        }
        let (a, b, hull) = (&a, &b, (a.range.0.min(b.range.0), a.range.1.max(b.range.1)));
        let is_natural = a.range.0 >= 0 && b.range.0 >= 0;
        let is_mask =
            |it: &Text| as_constant(it).filter(|&mask| (mask + 1) & mask == 0).map(|mask| Text::number(mask + 1));
        match op {
            Add => infix(a, "+", b, (a.range.0 + b.range.0, a.range.1 + b.range.1)),
            Sub => infix(a, "-", b, (a.range.0 - b.range.1, a.range.1 - b.range.0)),
            Mul => product(a, b),
            UDiv | SDiv if is_natural => self.divided(a, b),
            URem | SRem if is_natural => self.remainder(a, b),
            UDiv | SDiv => self.by_unknown("Quotient", "if a < 0 then -(-a / b) else a / b", a, b),
            URem | SRem => self.by_unknown("Remainder", "if a < 0 then -(-a % b) else a % b", a, b),
            SMin | UMin => self.call("Min", "(a: int, b: int): int { if a < b then a else b }", &[a, b], hull),
            SMax | UMax => self.call("Max", "(a: int, b: int): int { if a < b then b else a }", &[a, b], hull),
            SMulHigh | UMulHigh => self.divided(&product(a, b), &Text::number(1 << ty.bits())),
            Shl => product(a, &self.power_of_two(b, ty)),
            LShr | AShr => {
                let by = self.power_of_two(b, ty);
                self.divided(a, &by)
            }
            And | Or | Xor => match is_mask(b).map(|it| (a, it)).or(is_mask(a).map(|it| (b, it))) {
                Some((value, modulus)) if op == And => self.remainder(value, &modulus),
                _ => self.unknown(&format!("Bitwise{op:?}"), ty, ty, &[a, b]),
            },
        }
    }

    /// A shift as wide as its type has any factor.
    fn power_of_two(&mut self, exponent: &Text, ty: Ty) -> Text {
        if let Some(bits) = as_constant(exponent).filter(|&bits| bits < ty.bits().into()) {
            return Text::number(1 << bits);
        }
        self.declarations.insert("function method WideShift(k: int): int".to_owned());
        let cases = String::from_iter((0..ty.bits()).map(|bits| format!("if k == {bits} then {} else ", 1u64 << bits)));
        self.call(&format!("Shift{}", ty.bits()), &format!("(k: int): int {{ {cases}WideShift(k) }}"), &[exponent], ANY)
    }
}
