//! The types of registers, and how their bits are read.

use std::fmt;

use half::{bf16, f16};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ty {
    /// 1 to 64 bits.
    Int(u8),
    Ptr,
    F16,
    BF16,
    F32,
    F64,
}

impl Ty {
    pub const BOOL: Ty = Ty::Int(1);
    pub const I32: Ty = Ty::Int(32);
    pub const I64: Ty = Ty::Int(64);

    #[inline]
    pub fn bits(self) -> u32 {
        match self {
            Ty::Int(bits) => bits.into(),
            Ty::F16 | Ty::BF16 => 16,
            Ty::F32 => 32,
            Ty::Ptr | Ty::F64 => 64,
        }
    }

    #[inline]
    pub fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    #[inline]
    pub fn is_float(self) -> bool {
        !matches!(self, Ty::Int(_) | Ty::Ptr)
    }

    #[inline]
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    #[inline]
    pub fn signed(self, value: u64) -> i64 {
        let spare = 64 - self.bits();
        ((value << spare) as i64) >> spare
    }

    #[inline]
    pub fn to_float(self, value: u64) -> f64 {
        match self {
            Ty::F16 => f16::from_bits(value as u16).to_f64(),
            Ty::BF16 => bf16::from_bits(value as u16).to_f64(),
            Ty::F32 => f32::from_bits(value as u32).into(),
            Ty::F64 => f64::from_bits(value),
            Ty::Int(_) | Ty::Ptr => self.signed(value) as f64,
        }
    }

    /// The value of this type that is nearest to `value`.
    #[inline]
    pub fn nearest(self, value: f64) -> u64 {
        match self {
            Ty::F16 => f16::from_f64(value).to_bits().into(),
            Ty::BF16 => bf16::from_f64(value).to_bits().into(),
            Ty::F32 => (value as f32).to_bits().into(),
            Ty::F64 => value.to_bits(),
            Ty::Int(_) | Ty::Ptr => value as i64 as u64 & self.mask(),
        }
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Ty::Int(bits) => write!(f, "i{bits}"),
            Ty::Ptr => f.write_str("ptr"),
            Ty::BF16 => f.write_str("bf16"),
            Ty::F16 | Ty::F32 | Ty::F64 => write!(f, "f{}", self.bits()),
        }
    }
}
