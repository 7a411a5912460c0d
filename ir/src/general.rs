//! Launch facts without what a program merely happens to do today: its problem sizes, grids and null pointers.

use std::collections::BTreeMap;

use crate::arithmetic::{BinOp, Compare};
use crate::expr::{Expr, VarId};
use crate::facts::{ArgFact, LaunchFacts, PointerFact, Preconditions, VarKind};
use crate::kernel::Kernel;
use crate::op::{Op, Special};
use crate::origin::Origin;
use crate::ty::Ty;

/// Who may launch a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Callers {
    /// The code in sight, with its block shapes and its allocations.
    Seen,
    /// Any code that keeps to the kernel's `requires` and `__launch_bounds__`.
    Any,
}

impl LaunchFacts {
    /// The launches that these become when the sizes change, or the caller does.
    pub fn generalised(&self, kernel: &Kernel, callers: Callers) -> LaunchFacts {
        let unknown = LaunchFacts::unknown(kernel);
        let mut general = LaunchFacts { cooperative: self.cooperative, ..unknown.clone() };
        match callers {
            Callers::Seen => self.copy_shape_and_buffers(&mut general),
            // Threads along an axis that the kernel never reads would all do the same work.
            Callers::Any => (0..3)
                .filter(|&axis| self.flat_axes()[axis])
                .filter(|&axis| !kernel.any_op(|op| *op == Op::Special(Special::ThreadIdx(axis))))
                .for_each(|axis| general.block[axis] = Expr::Const(1)),
        }
        let now: Vec<(&Expr, Expr)> = unknown.named().zip(general.named().cloned()).collect();
        let value_of = |var| now.iter().find(|(was, _)| **was == Expr::Var(var)).map(|(_, value)| value.clone());
        for required in &self.preconditions.required {
            let required = required.substitute(&|var| value_of(var).unwrap_or(Expr::Var(var)));
            general.add_guard(required, Origin::Requires(None));
        }
        if let Some(most) = kernel.max_threads {
            let [x, y, z] = general.block.clone();
            let threads = Expr::binary(BinOp::Mul, Ty::I32, Expr::binary(BinOp::Mul, Ty::I32, x, y), z);
            let fits = Expr::compare(Compare::ULe, Ty::I32, threads, Expr::Const(most.into()));
            general.add_guard(fits, Origin::LaunchBounds(kernel.location.clone()));
        }
        LaunchFacts { preconditions: Preconditions::default(), ..general }
    }

    /// What a `requires` can name.
    fn named(&self) -> impl Iterator<Item = &Expr> {
        let args = self.args.iter().map(|arg| match arg {
            ArgFact::Scalar(value) => value,
            ArgFact::Pointer(pointer) => &pointer.present,
        });
        self.grid.iter().chain(&self.block).chain(args)
    }

    fn copy_shape_and_buffers(&self, general: &mut LaunchFacts) {
        let shape_vars = self.block_vars();
        let mut copies = BTreeMap::new();
        for &var in &shape_vars {
            copies.insert(var, Expr::Var(VarId(general.vars.len() as u32)));
            general.vars.push(self.vars[var.index()].clone());
        }
        let copy = |expr: &Expr| expr.substitute(&|var| copies[&var].clone());
        general.block = self.block.each_ref().map(copy);
        let on_shape = self.guards.iter().filter(|(guard, _)| guard.vars().is_subset(&shape_vars));
        general.guards.extend(on_shape.map(|(guard, origin)| (copy(guard), origin.clone())));

        let mut offsets: Vec<(&PointerFact, Expr)> = Vec::new();
        for (index, arg) in self.args.iter().enumerate() {
            match (arg, general.args[index].clone()) {
                // The host hands over the very variable that gives the block its size.
                (ArgFact::Scalar(value), _) if value.constant().is_none() && self.block.contains(value) => {
                    general.args[index] = ArgFact::Scalar(copy(value));
                }
                (ArgFact::Pointer(own), ArgFact::Pointer(any)) if own.present != Expr::Const(0) => {
                    let mut earlier = offsets.iter().filter(|(other, _)| other.buffer == own.buffer);
                    let offset = match earlier.clone().find(|(other, _)| other.offset == own.offset) {
                        Some((_, same)) => same.clone(),
                        None if earlier.next().is_none() => Expr::Const(0),
                        None => general.fresh(format!("offset {index}"), Ty::I64, VarKind::Free),
                    };
                    offsets.push((own, offset.clone()));
                    let (buffer, allocated) = (own.buffer, own.allocated);
                    general.args[index] = ArgFact::Pointer(PointerFact { buffer, offset, allocated, ..any });
                }
                _ => {}
            }
        }
    }
}
