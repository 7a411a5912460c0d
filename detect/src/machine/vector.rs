//! Loops over lanes, compiled once for each vector instruction set. The processor picks one at run time.

use std::ops::Range;

use cufix_ir::{BinOp, Cast, Compare, Math, Pure, Ty, WARP};
use multiversion::multiversion;

#[inline(always)]
fn apply(runs: &[Range<usize>], out: &mut [u64], [a, b, c]: [&[u64]; 3], function: impl Fn(u64, u64, u64) -> u64) {
    for run in runs {
        let (out, a, b, c) = (&mut out[run.clone()], &a[run.clone()], &b[run.clone()], &c[run.clone()]);
        for lane in 0..out.len() {
            out[lane] = function(a[lane], b[lane], c[lane]);
        }
    }
}

/// The quotient and the remainder, through doubles: they hold both exactly, and divide many lanes at once.
#[inline(always)]
fn signed_division(a: u64, b: u64) -> (u64, u64) {
    // Adding this to a whole number leaves that number in the low bits.
    const SHIFTER: f64 = (3u64 << 51) as f64;
    let (a, b) = (a as i32, b as i32);
    let quotient = if b == 0 { -1 } else { ((f64::from(a) / f64::from(b)).trunc() + SHIFTER).to_bits() as i32 };
    (u64::from(quotient as u32), u64::from(a.wrapping_sub(quotient.wrapping_mul(b)) as u32))
}

/// Gives the common operations a loop of their own.
#[multiversion(targets("x86_64+avx2"))]
pub fn evaluate(op: Pure, runs: &[Range<usize>], out: &mut [u64], args: [&[u64]; 3]) {
    let op = if let Pure::Exact(op, ty) = op { Pure::Bin(op, ty) } else { op };
    macro_rules! specialise {
        ($($family:ident($($how:path, $ty:path $(, $to:path)?);*))*) => {
            match op {
                $($(Pure::$family($how, $ty $(, $to)?) => apply(runs, out, args, |a, b, c| Pure::$family($how, $ty $(, $to)?).eval(a, b, c)),)*)*
                Pure::Select(_) => apply(runs, out, args, |a, b, c| if a != 0 { b } else { c }),
                Pure::Offset(I32, scale) => apply(runs, out, args, |a, b, _| Pure::Offset(I32, scale).eval(a, b, 0)),
                Pure::Offset(I64, scale) => apply(runs, out, args, |a, b, _| Pure::Offset(I64, scale).eval(a, b, 0)),
                Pure::Cast(Unsigned, Ty::Int(_) | Ty::Ptr, to @ (Ty::Int(_) | Ty::Ptr)) => apply(runs, out, args, |a, _, _| a & to.mask()),
                Pure::Bin(SDiv, I32) => apply(runs, out, args, |a, b, _| signed_division(a, b).0),
                Pure::Bin(SRem, I32) => apply(runs, out, args, |a, b, _| signed_division(a, b).1),
                Pure::Bin(And, Ty::Int(_)) => apply(runs, out, args, |a, b, _| a & b),
                Pure::Bin(Or, Ty::Int(_)) => apply(runs, out, args, |a, b, _| a | b),
                Pure::Bin(Xor, Ty::Int(_)) => apply(runs, out, args, |a, b, _| a ^ b),
                Pure::Cmp(Eq, Ty::Int(_) | Ty::Ptr) => apply(runs, out, args, |a, b, _| (a == b).into()),
                Pure::Cmp(Ne, Ty::Int(_) | Ty::Ptr) => apply(runs, out, args, |a, b, _| (a != b).into()),
                Pure::Cmp(ULt, Ty::Int(_) | Ty::Ptr) => apply(runs, out, args, |a, b, _| (a < b).into()),
                Pure::Opaque(salt, I32) => apply(runs, out, args, |a, b, c| Pure::Opaque(salt, I32).eval(a, b, c)),
                Pure::Opaque(salt, F32) => apply(runs, out, args, |a, b, c| Pure::Opaque(salt, F32).eval(a, b, c)),
                _ => apply(runs, out, args, |a, b, c| op.eval(a, b, c)),
            }
        };
    }
    use {BinOp::*, Cast::*, Compare::*, Ty::F32, Ty::F64};
    const I32: Ty = Ty::I32;
    const I64: Ty = Ty::I64;
    specialise! {
        Bin(Add, I32; Sub, I32; Mul, I32; Shl, I32; LShr, I32; AShr, I32; SMin, I32; SMax, I32)
        Bin(UDiv, I32; URem, I32; Add, I64; Sub, I64; Mul, I64; Shl, I64; LShr, I64)
        Bin(Add, F32; Sub, F32; Mul, F32; SDiv, F32; SMax, F32; SMin, F32; Add, F64; Sub, F64; Mul, F64)
        Cmp(SLt, I32; SLe, I32; ULe, I32; SLt, I64; SLt, F32; SLe, F32)
        Cast(Signed, I32, I64; Signed, I32, F32; Signed, F32, F64; Signed, F64, F32)
        Math(Math::Fma, F32; Math::Fma, F64)
    }
}

/// As [`evaluate`], for a signed 32-bit quotient or remainder whose divisor is `1 << shift` in every lane.
#[multiversion(targets("x86_64+avx2"))]
pub fn divide_by_power(op: BinOp, runs: &[Range<usize>], out: &mut [u64], dividends: &[u64], shift: u32) {
    let low_bits = ((1u32 << shift) - 1) as i32;
    // A negative number is rounded towards zero.
    let rounded = |a: u64| (a as i32).wrapping_add(a as i32 >> 31 & low_bits) & !low_bits;
    match op {
        BinOp::SDiv => apply(runs, out, [dividends; 3], |a, _, _| u64::from((rounded(a) >> shift) as u32)),
        _ => apply(runs, out, [dividends; 3], |a, _, _| u64::from((a as i32).wrapping_sub(rounded(a)) as u32)),
    }
}

#[multiversion(targets("x86_64+avx2"))]
pub fn fill(values: &mut [u64], value: u64) {
    for slot in values {
        *slot = value;
    }
}

/// Clears the bit of each lane whose value is zero.
#[multiversion(targets("x86_64+avx2"))]
pub fn keep_nonzero(warps: &mut [u32], values: &[u64]) {
    let (whole, rest) = values.as_chunks::<WARP>();
    for (word, values) in warps.iter_mut().zip(whole) {
        *word &= nonzero_bits(values);
    }
    if let Some(word) = warps.get_mut(whole.len()) {
        *word &= nonzero_bits(rest);
    }
}

#[inline(always)]
fn nonzero_bits(values: &[u64]) -> u32 {
    let mut bits = 0;
    for (lane, &value) in values.iter().enumerate() {
        bits |= u32::from(value != 0) << lane;
    }
    bits
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn division_by_a_power_of_two_is_exact() {
        let edges = [0, 1, -1, 15, 16, -16, -17, 46_341, i32::MAX, i32::MIN].map(|n| u64::from(n as u32));
        for (op, shift) in [BinOp::SDiv, BinOp::SRem].into_iter().flat_map(|op| [0, 1, 4, 30].map(|it| (op, it))) {
            let mut out = [0; 10];
            divide_by_power(op, std::slice::from_ref(&(0..10)), &mut out, &edges, shift);
            assert_eq!(out, edges.map(|a| Pure::Bin(op, Ty::I32).eval(a, 1 << shift, 0)), "{op:?} {shift}");
        }
    }

    #[test]
    fn division_through_doubles_is_exact() {
        let edges = [0, 1, -1, 2, 3, -7, 16, 46_341, i32::MAX - 1, i32::MAX, i32::MIN].map(|n| u64::from(n as u32));
        for (a, b) in edges.into_iter().flat_map(|a| edges.map(|b| (a, b))) {
            let [quotient, remainder] = [BinOp::SDiv, BinOp::SRem].map(|op| Pure::Bin(op, Ty::I32).eval(a, b, 0));
            assert_eq!(signed_division(a, b), (quotient, remainder), "{a} / {b}");
        }
    }
}
