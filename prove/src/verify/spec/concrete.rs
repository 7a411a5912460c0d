//! The value of a contract's condition in one simulated run. It shares nothing with the terms, whose verdict it checks.

use cufix_ir::{BinOp, Compare, Pure, Ty};

use super::tree::Spec;
use crate::exec::is_division;

const MOST_STEPS: u64 = 50_000_000;
/// Floats that differ by less than this share of their size may differ only by rounding.
const TOLERANCE: f64 = 1e-5;

/// How a condition fails.
#[derive(Clone, Debug, Default)]
pub struct FailingCase {
    /// The values of the `forall` variables, outermost first.
    pub indices: Vec<i64>,
    /// The two sides of the last comparison.
    pub sides: Option<(Ty, [u64; 2])>,
}

pub struct Concrete<'a> {
    /// The value of a `Param`, a `Special` or a `Register`.
    leaf: &'a dyn Fn(&Spec) -> Option<u64>,
    /// Takes an address, a type, and whether the contents before the launch are meant.
    memory: &'a dyn Fn(u64, Ty, bool) -> Option<u64>,
    bound: Vec<u64>,
    failing: FailingCase,
    steps: u64,
}

impl<'a> Concrete<'a> {
    pub fn new(leaf: &'a dyn Fn(&Spec) -> Option<u64>, memory: &'a dyn Fn(u64, Ty, bool) -> Option<u64>) -> Self {
        Concrete { leaf, memory, bound: Vec::new(), failing: FailingCase::default(), steps: 0 }
    }

    /// `None` if it cannot be told.
    pub fn check(&mut self, spec: &Spec) -> Option<Result<(), FailingCase>> {
        let holds = self.value(spec)? != 0;
        let failing = std::mem::take(&mut self.failing);
        Some(if holds { Ok(()) } else { Err(failing) })
    }

    pub fn are_close(ty: Ty, a: u64, b: u64) -> bool {
        let (x, y) = (ty.to_float(a), ty.to_float(b));
        a == b || ty.is_float() && (x.is_nan() || y.is_nan() || (x - y).abs() <= TOLERANCE * x.abs().max(y.abs()))
    }

    fn value(&mut self, spec: &Spec) -> Option<u64> {
        self.steps = Some(self.steps + 1).filter(|&steps| steps < MOST_STEPS)?;
        match spec {
            Spec::Bits(bits) => Some(*bits),
            Spec::Param(_) | Spec::Special(_) | Spec::Register(_) => (self.leaf)(spec),
            Spec::Bound(depth) => Some(self.bound[*depth]),
            Spec::Load(address, ty, is_old) => (self.memory)(self.value(address)?, *ty, *is_old),
            Spec::Op(Pure::Select(_), args) => {
                let taken = if self.value(&args[0])? != 0 { 1 } else { 2 };
                self.value(&args[taken])
            }
            Spec::Op(op, args) => {
                let mut values = [0; 3];
                for (value, arg) in values.iter_mut().zip(args) {
                    *value = self.value(arg)?;
                }
                let [a, b, c] = values;
                if b == 0 && is_division(*op) {
                    return None;
                }
                let Pure::Cmp(how, ty) = *op else { return Some(op.eval(a, b, c)) };
                self.failing = FailingCase { indices: Vec::new(), sides: Some((ty, [a, b])) };
                let allows_equal = matches!(how, Compare::Eq | Compare::SLe | Compare::ULe);
                Some(if allows_equal && Concrete::are_close(ty, a, b) { 1 } else { op.eval(a, b, 0) })
            }
            Spec::Over(index, ty, parts) => {
                let read = |bits: u64| if index.is_signed { index.ty.signed(bits).into() } else { i128::from(bits) };
                let (range, mut total) = (read(self.value(&parts[0])?)..read(self.value(&parts[1])?), 0);
                for at in range {
                    self.bound.push(at as u64 & index.ty.mask());
                    let value = self.value(&parts[2]);
                    self.bound.pop();
                    if *ty != Ty::BOOL {
                        total = Pure::Bin(BinOp::Add, *ty).eval(total, value?, 0);
                    } else if value? == 0 {
                        self.failing.indices.insert(0, at as i64);
                        return Some(0);
                    }
                }
                Some(if *ty == Ty::BOOL { 1 } else { total })
            }
        }
    }
}
