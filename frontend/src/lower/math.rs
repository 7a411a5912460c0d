//! The math library, by name. What has no model here is an opaque function of its arguments.

use cufix_ir::{BinOp, Cast, Compare, Math, Op, Operand, Pure, Strength, Ty, Unmodelled};

use super::builder::Builder;
use super::calls::External;
use super::lowering::Lowering;

/// The words of an NVVM intrinsic's name that choose only a rounding or a type. Others, such as `sat`, change its
/// value.
const PLAIN_SUFFIXES: &str = "rn rz rm rp ftz approx full f d f16 bf16 f32 f64";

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

    /// The low `bits` bits of a value, extended to the whole of `ty`.
    pub fn low_bits(&mut self, sign: Cast, ty: Ty, value: Operand, bits: u32) -> Operand {
        let low = self.binary(BinOp::And, ty, value, Operand::Const((1 << bits) - 1));
        if sign == Cast::Unsigned {
            return low;
        }
        let sign_bit = self.binary(BinOp::And, ty, value, Operand::Const(1 << (bits - 1)));
        let weight = self.binary(BinOp::Mul, ty, sign_bit, Operand::Const(2));
        self.binary(BinOp::Sub, ty, low, weight)
    }

    /// Of the 48-bit product of two words' low 24 bits, the upper (`high`) or the lower 32 bits.
    pub fn multiply_24(&mut self, sign: Cast, high: bool, factors: [Operand; 2]) -> Operand {
        let factors = factors.map(|factor| self.low_bits(sign, Ty::I32, factor, 24));
        let ty = if high { Ty::I64 } else { Ty::I32 };
        let [a, b] = factors.map(|factor| self.pure(Pure::Cast(sign, Ty::I32, ty), &[factor]));
        let product = self.binary(BinOp::Mul, ty, a, b);
        let wanted = self.binary(BinOp::AShr, ty, product, Operand::Const(if high { 16 } else { 0 }));
        self.fit(wanted, Ty::I32)
    }

    /// `(a + b) >> 1`, or `(a + b + 1) >> 1`, with no overflow in the sum.
    fn average(&mut self, sign: Cast, rounds_up: bool, words: [Operand; 2]) -> Operand {
        let [a, b] = words.map(|word| self.pure(Pure::Cast(sign, Ty::I32, Ty::I64), &[word]));
        let sum = self.binary(BinOp::Add, Ty::I64, a, b);
        let sum = self.binary(BinOp::Add, Ty::I64, sum, Operand::Const(rounds_up.into()));
        let half = self.binary(BinOp::AShr, Ty::I64, sum, Operand::Const(1));
        self.fit(half, Ty::I32)
    }

    /// `|a - b| + c`
    pub fn add_distance(&mut self, sign: Cast, ty: Ty, [a, b, c]: [Operand; 3]) -> Operand {
        let ends = if sign == Cast::Signed { [BinOp::SMax, BinOp::SMin] } else { [BinOp::UMax, BinOp::UMin] };
        let [high, low] = ends.map(|end| self.binary(end, ty, a, b));
        let distance = self.binary(BinOp::Sub, ty, high, low);
        self.binary(BinOp::Add, ty, distance, c)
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
        "fmul" | "dmul" | "mul" => BinOp::Mul,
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
            let pair = if stem.starts_with("sincospi") { [Math::SinPi, Math::CosPi] } else { [Math::Sin, Math::Cos] };
            for ((&to, _), function) in outputs.zip(pair) {
                let value = match stem.starts_with("sincos") {
                    true => self.out.math(function, ty, &inputs),
                    false => self.out.opaque(stem, &inputs, &[ty])[0],
                };
                self.out.effect(Op::Store(ty, Strength::Plain), &[to, value]);
            }
        } else if !stem.starts_with("nan") && outputs.count() > 0 {
            self.out.unsupported(Unmodelled::LibraryFunction(call.name.clone()));
        }
        self.out.opaque(name, &inputs, &call.results)
    }

    /// `float2int_rz` and the like.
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
        let mut suffixes = call.name.strip_prefix("llvm.nvvm.").unwrap_or_default().split('.').skip(1);
        if suffixes.any(|suffix| !PLAIN_SUFFIXES.split(' ').any(|plain| plain == suffix)) {
            return None;
        }
        let (out, sign) = (&mut self.out, if name.starts_with('u') { Cast::Unsigned } else { Cast::Signed });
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
            "mul24" | "umul24" => out.multiply_24(sign, false, [value, call.arg(1)]),
            "hadd" | "uhadd" => out.average(sign, false, [value, call.arg(1)]),
            "rhadd" | "urhadd" => out.average(sign, true, [value, call.arg(1)]),
            "sad" | "usad" if call.name.starts_with("__nv_") => {
                out.add_distance(sign, ty, [0, 1, 2].map(|at| call.arg(at)))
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
