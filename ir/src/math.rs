//! The math library: functions of up to three operands that share the result's type.

use crate::ty::Ty;

macro_rules! functions {
    (float { $($float:ident $names:literal |$x:pat_param, $y:pat_param, $z:pat_param| $real:expr;)* }
     bits { $($bits:ident |$ty:pat_param, $a:pat_param, $b:pat_param, $c:pat_param| $word:expr;)* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Math { $($float,)* $($bits,)* }

        impl Math {
            /// The float function that C, LLVM or PTX calls `name`.
            pub fn named(name: &str) -> Option<Math> {
                $(if $names.split(' ').any(|known| known == name) { return Some(Math::$float); })*
                None
            }

            #[inline(always)]
            pub(crate) fn eval(self, ty: Ty, a: u64, b: u64, c: u64) -> u64 {
                match self {
                    $(Math::$float => {
                        let ($x, $y, $z) = (ty.to_float(a), ty.to_float(b), ty.to_float(c));
                        ty.nearest($real)
                    })*
                    $(Math::$bits => {
                        let ($ty, $a, $b, $c) = (ty, a, b, c);
                        $word & ty.mask()
                    })*
                }
            }
        }
    };
}

functions! {
    float {
        Fma "fma fmaf fmuladd mad" |x, y, z| x * y + z;
        Neg "neg" |x, _, _| -x;
        Abs "fabs abs" |x, _, _| x.abs();
        Sqrt "sqrt fsqrt dsqrt" |x, _, _| x.sqrt();
        Rsqrt "rsqrt frsqrt" |x, _, _| x.sqrt().recip();
        Cbrt "cbrt" |x, _, _| x.cbrt();
        Recip "rcp frcp drcp" |x, _, _| x.recip();
        Floor "floor" |x, _, _| x.floor();
        Ceil "ceil" |x, _, _| x.ceil();
        Trunc "trunc" |x, _, _| x.trunc();
        Round "round" |x, _, _| x.round();
        Rint "rint nearbyint roundeven" |x, _, _| x.round_ties_even();
        Exp "exp" |x, _, _| x.exp();
        Exp2 "exp2 ex2" |x, _, _| x.exp2();
        Exp10 "exp10" |x, _, _| 10f64.powf(x);
        Expm1 "expm1" |x, _, _| x.exp_m1();
        Log "log" |x, _, _| x.ln();
        Log2 "log2 lg2" |x, _, _| x.log2();
        Log10 "log10" |x, _, _| x.log10();
        Log1p "log1p" |x, _, _| x.ln_1p();
        Pow "pow powi" |x, y, _| x.powf(y);
        Ldexp "ldexp scalbn" |x, y, _| x * y.exp2();
        Sin "sin" |x, _, _| x.sin();
        Cos "cos" |x, _, _| x.cos();
        Tan "tan" |x, _, _| x.tan();
        SinPi "sinpi" |x, _, _| (x * std::f64::consts::PI).sin();
        CosPi "cospi" |x, _, _| (x * std::f64::consts::PI).cos();
        Asin "asin" |x, _, _| x.asin();
        Acos "acos" |x, _, _| x.acos();
        Atan "atan" |x, _, _| x.atan();
        Atan2 "atan2" |x, y, _| x.atan2(y);
        Sinh "sinh" |x, _, _| x.sinh();
        Cosh "cosh" |x, _, _| x.cosh();
        Tanh "tanh" |x, _, _| x.tanh();
        Hypot "hypot" |x, y, _| x.hypot(y);
        Dim "fdim" |x, y, _| (x - y).max(0.0);
        CopySign "copysign" |x, y, _| x.copysign(y);
        Saturate "saturate" |x, _, _| if x > 0.0 { x.min(1.0) } else { 0.0 };
    }
    bits {
        PopCount |_, a, _, _| u64::from(a.count_ones());
        LeadingZeros |ty, a, _, _| u64::from(a.leading_zeros() - (64 - ty.bits()));
        TrailingZeros |ty, a, _, _| u64::from(a.trailing_zeros().min(ty.bits()));
        Reverse |ty, a, _, _| a.reverse_bits() >> (64 - ty.bits());
        SwapBytes |ty, a, _, _| a.swap_bytes() >> (64 - ty.bits());
        Permute |_, a, b, c| permute(a | b << 32, c);
        NthSetBit |_, a, b, c| nth_set_bit(a, b, c as i32);
    }
}

/// PTX's `prmt`: each nibble of `selector` picks a byte, or with its top bit that byte's sign.
fn permute(bytes: u64, selector: u64) -> u64 {
    (0..4).fold(0, |result, at| {
        let nibble = selector >> (4 * at);
        let byte = (bytes >> (8 * (nibble & 7))) as u8;
        let byte = if nibble & 8 == 0 { byte } else { (byte as i8 >> 7) as u8 };
        result | u64::from(byte) << (8 * at)
    })
}

/// PTX's `fns`: the position of the `nth` set bit from `base`, downwards if `nth` is negative.
fn nth_set_bit(mask: u64, base: u64, nth: i32) -> u64 {
    let base = base.min(31);
    let set = |bit: &u64| mask >> bit & 1 == 1;
    let found = match nth {
        0 => Some(base).filter(set),
        1.. => (base..32).filter(set).nth(nth as usize - 1),
        _ => (0..=base).rev().filter(set).nth(nth.unsigned_abs() as usize - 1),
    };
    found.unwrap_or(u64::MAX)
}
