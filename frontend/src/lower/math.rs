//! The math library, by name. What has no model here is an opaque function of its arguments.

use cufix_ir::{BinOp, Cast, Compare, Math, Op, Operand, Pure, Strength, Ty};

use super::Lowering;
use super::builder::Builder;
use super::calls::External;

impl Builder {
    pub fn math(&mut self, function: Math, ty: Ty, args: &[Operand]) -> Operand {
        self.pure(Pure::Math(function, ty), &args[..args.len().min(3)])
    }

    /// `rounding` is PTX's `rn`, `rz`, `rm` or `rp`, or libdevice's `rd` or `ru`.
    pub fn round(&mut self, rounding: &str, ty: Ty, value: Operand) -> Operand {
        let function = match rounding {
            "rn" => Math::Rint,
            "rd" | "rm" => Math::Floor,
            "ru" | "rp" => Math::Ceil,
            _ => Math::Trunc,
        };
        self.math(function, ty, &[value])
    }

    pub fn integer_abs(&mut self, ty: Ty, value: Operand) -> Operand {
        let negated = self.binary(BinOp::Sub, ty, Operand::Const(0), value);
        self.binary(BinOp::SMax, ty, value, negated)
    }

    /// The upper (`left`) or lower half of `high:low`, shifted by at most the width.
    pub fn funnel_shift(&mut self, left: bool, ty: Ty, high: Operand, low: Operand, by: Operand) -> Operand {
        let rest = self.binary(BinOp::Sub, ty, Operand::Const(ty.bits().into()), by);
        let (up, down) = if left { (by, rest) } else { (rest, by) };
        let (high, low) = (self.binary(BinOp::Shl, ty, high, up), self.binary(BinOp::LShr, ty, low, down));
        self.binary(BinOp::Or, ty, high, low)
    }
}

fn binary_named(name: &str) -> Option<BinOp> {
    Some(match name {
        "min" | "llmin" | "smin" | "fmin" | "minnum" | "minimum" | "minimumnum" => BinOp::SMin,
        "max" | "llmax" | "smax" | "fmax" | "maxnum" | "maximum" | "maximumnum" => BinOp::SMax,
        "umin" | "ullmin" => BinOp::UMin,
        "umax" | "ullmax" => BinOp::UMax,
        "mul24" | "umul24" | "fmul" | "dmul" | "mul" => BinOp::Mul,
        "mulhi" | "mul64hi" => BinOp::SMulHigh,
        "umulhi" | "umul64hi" => BinOp::UMulHigh,
        "fadd" | "dadd" | "add" => BinOp::Add,
        "fsub" | "dsub" => BinOp::Sub,
        "fdiv" | "ddiv" | "fdivide" | "div" => BinOp::SDiv,
        "fmod" => BinOp::SRem,
        _ => return None,
    })
}

impl Lowering<'_> {
    /// A function of libdevice.
    pub(super) fn library(&mut self, call: &External) -> Vec<Operand> {
        let name = call.name.trim_start_matches("__nv_").trim_start_matches("fast_");
        let (stem, suffix) = name.split_once('_').unwrap_or((name, ""));
        let stems = [Some(stem), stem.strip_suffix('f'), stem.strip_suffix('d'), stem.strip_suffix("ll")];
        if suffix.starts_with("as_") {
            return vec![call.arg(0)];
        } else if let Some(value) = self.conversion(stem, suffix, call) {
            return vec![value];
        } else if let Some(value) = stems.into_iter().flatten().find_map(|stem| self.named_function(stem, call)) {
            return vec![value];
        }
        let inputs: Vec<Operand> =
            call.args.iter().zip(&call.types).filter(|(_, ty)| **ty != Ty::Ptr).map(|(arg, _)| *arg).collect();
        let outputs = call.args.iter().zip(&call.types).filter(|(_, ty)| **ty == Ty::Ptr);
        if let (true, &[value, to]) = (stem.starts_with("modf"), &call.args[..]) {
            let (ty, whole) = (call.types[0], self.out.math(Math::Trunc, call.types[0], &[value]));
            self.out.effect(Op::Store(ty, Strength::Plain), &[to, whole]);
            return vec![self.out.binary(BinOp::Sub, ty, value, whole)];
        } else if stem.starts_with("sincos") || stem.starts_with("frexp") || stem.starts_with("remquo") {
            let ty = if stem.starts_with("frexp") || stem.starts_with("remquo") { Ty::I32 } else { call.types[0] };
            for ((&to, _), function) in outputs.zip([Math::Sin, Math::Cos]) {
                let value = match stem.starts_with("sincos") {
                    true => self.out.math(function, ty, &inputs),
                    false => self.out.opaque(stem, &inputs, &[ty])[0],
                };
                self.out.effect(Op::Store(ty, Strength::Plain), &[to, value]);
            }
        } else if !stem.starts_with("nan") && outputs.count() > 0 {
            self.out.unsupported(format!("the library function `{}`", call.name));
        }
        self.out.opaque(name, &inputs, &call.results)
    }

    /// `float2int_rz` and its kin.
    fn conversion(&mut self, stem: &str, rounding: &str, call: &External) -> Option<Operand> {
        let is_number = |name: &str| ["float", "double", "int", "uint", "ll", "ull"].contains(&name);
        let (from, to) = stem.split_once('2').filter(|(from, to)| is_number(from) && is_number(to))?;
        let (source, result) = (*call.types.first()?, call.result());
        let sign = if from.starts_with('u') || to.starts_with('u') { Cast::Unsigned } else { Cast::Signed };
        let value = if result.is_float() { call.arg(0) } else { self.out.round(rounding, source, call.arg(0)) };
        Some(self.out.pure(Pure::Cast(sign, source, result), &[value]))
    }

    /// A function that libdevice and LLVM's intrinsics may both have.
    pub(super) fn named_function(&mut self, name: &str, call: &External) -> Option<Operand> {
        let (ty, result, value) = (*call.types.first()?, call.result(), call.arg(0));
        let out = &mut self.out;
        let mut of_bits = |function| {
            let count = out.math(function, ty, &[value]);
            out.fit(count, result)
        };
        Some(match name {
            "popc" | "ctpop" => of_bits(Math::PopCount),
            "clz" | "ctlz" => of_bits(Math::LeadingZeros),
            "cttz" => of_bits(Math::TrailingZeros),
            "brev" | "bitreverse" => of_bits(Math::Reverse),
            "bswap" => of_bits(Math::SwapBytes),
            "ffs" => {
                let zeros = of_bits(Math::TrailingZeros);
                let (position, is_zero) =
                    (out.word(BinOp::Add, zeros, 1), out.compare(Compare::Eq, ty, value, Operand::Const(0)));
                out.select(Ty::I32, is_zero, Operand::Const(0), position)
            }
            "byte" => {
                let selector = out.word(BinOp::And, call.arg(2), 0x7777);
                out.math(Math::Permute, ty, &[value, call.arg(1), selector])
            }
            "prmt" => out.math(Math::Permute, ty, &call.args),
            "fns" => out.math(Math::NthSetBit, ty, &call.args),
            "abs" | "llabs" if !ty.is_float() => out.integer_abs(ty, value),
            "isnan" | "isinf" | "isfinite" | "finite" => {
                let (size, infinity) = (out.math(Math::Abs, ty, &[value]), Operand::Const(ty.nearest(f64::INFINITY)));
                let holds = match name {
                    "isnan" => out.compare(Compare::Ne, ty, value, value),
                    "isinf" => out.compare(Compare::Eq, ty, size, infinity),
                    _ => out.compare(Compare::SLt, ty, size, infinity),
                };
                out.fit(holds, result)
            }
            "lround" | "llround" | "lrint" | "llrint" => {
                let rounded = out.math(Math::named(name.trim_start_matches('l'))?, ty, &[value]);
                out.pure(Pure::Cast(Cast::Signed, ty, result), &[rounded])
            }
            _ if ty != result => return None,
            _ if call.args.len() == 2 && binary_named(name).is_some() => {
                out.binary(binary_named(name)?, ty, value, call.arg(1))
            }
            _ => {
                let function = Math::named(name).filter(|_| ty.is_float())?;
                let widened = call
                    .args
                    .iter()
                    .zip(&call.types)
                    .map(|(&arg, &from)| out.pure(Pure::Cast(Cast::Signed, from, ty), &[arg]));
                let args: Vec<Operand> = widened.collect();
                out.math(function, ty, &args)
            }
        })
    }
}
