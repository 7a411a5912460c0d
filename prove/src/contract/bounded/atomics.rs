//! Atomics, and which of them commute: those of one kind whose old values nobody looks at.

use std::collections::BTreeMap;

use cufix_ir::address::Region;
use cufix_ir::{AtomicOp, BinOp, Compare, Inst, InstId, Op, Operand, Pure, Scope, Strength, Ty};

use super::arrays::{Change, Home};
use super::machine::Accessor;
use super::races::{Kind, Moment};
use crate::contract::algebra::{FALSE, Term};
use crate::contract::launch::Start;
use crate::contract::paths::{Code, Path, Step};
use crate::contract::solver::Logic;
use crate::contract::values::Value;

/// Two atomics of one family commute.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Family {
    Load,
    Join(BinOp, Ty),
}

/// What a thread is about to do.
#[derive(Clone, Copy)]
pub struct Footprint {
    pub at: Moment,
    home: Home,
    offset: Term,
    family: Option<Family>,
}

impl Footprint {
    pub fn conflicts(&self, logic: &mut Logic, other: &Footprint) -> bool {
        let commutes = self.family.is_some() && self.family == other.family;
        self.home == other.home && !commutes && logic.terms.equal(self.offset, other.offset) != FALSE
    }
}

pub struct Atomics {
    families: BTreeMap<InstId, Option<Family>>,
    /// Whether all the atomics that may reach each array commute.
    is_free: std::cell::RefCell<BTreeMap<Region, bool>>,
}

fn type_of(inst: &Inst) -> Ty {
    if let Op::Load(ty, _) | Op::Store(ty, _) | Op::Atomic(_, ty, ..) = inst.op { ty } else { Ty::I32 }
}

impl Atomics {
    pub fn new(code: &Code) -> Atomics {
        let kernel = code.kernel;
        let is_used = |operand: Operand| {
            kernel.insts().any(|(_, inst)| inst.args.contains(&operand))
                || kernel.moves().any(|&(_, from)| from == operand)
                || kernel.blocks.iter().any(|block| block.end.condition() == Some(operand))
        };
        let family = |inst: &Inst| match inst.op {
            Op::Load(..) => Some(Family::Load),
            Op::Atomic(AtomicOp::Apply(op), ty, ..) if !inst.result.map(Operand::Reg).is_some_and(is_used) => {
                Some(Family::Join(if op == BinOp::Sub { BinOp::Add } else { op }, ty))
            }
            _ => None,
        };
        let atomics = kernel.insts().filter(|(_, inst)| matches!(inst.op.strength(), Strength::Atomic(..)));
        Atomics { families: atomics.map(|(id, inst)| (id, family(inst))).collect(), is_free: Default::default() }
    }

    fn is_free(&self, code: &Code, start: &Start, region: Region) -> bool {
        *self.is_free.borrow_mut().entry(region).or_insert_with(|| {
            let near =
                self.families.iter().filter(|(id, _)| code.may_reach(start, code.kernel.inst(**id).args[0], region));
            let families: Vec<Option<Family>> = near.map(|(_, family)| *family).collect();
            !families.is_empty() && families.iter().all(|family| family.is_some() && *family == families[0])
        })
    }

    pub fn footprint(
        &self,
        step: &mut Step<Accessor>,
        (id, inst): (InstId, &Inst),
        path: &Path,
    ) -> Result<Footprint, String> {
        let (region, offset) = step.locate(path.value(inst.args[0]), type_of(inst), path.guard)?;
        Ok(Footprint { at: step.memory.moment, home: step.memory.home(region), offset, family: self.families[&id] })
    }

    /// False if the atomic has to wait for its turn in the schedule.
    pub fn run_if_free(&self, step: &mut Step<Accessor>, at: (InstId, &Inst), path: &mut Path) -> Result<bool, String> {
        let footprint = self.footprint(step, at, path)?;
        let is_free = self.is_free(step.code, step.position.start, footprint.home.0);
        if is_free {
            let old = run(step.logic, step.memory, at.1, path, footprint)?;
            path.set(at.1.result, old);
        }
        Ok(is_free)
    }
}

/// Gives the old value.
pub fn run(
    logic: &mut Logic,
    memory: &mut Accessor,
    inst: &Inst,
    path: &Path,
    footprint: Footprint,
) -> Result<Value, String> {
    let (Footprint { home, offset, family, .. }, ty, guard) = (footprint, type_of(inst), path.guard);
    let scope = if let Strength::Atomic(scope, _) = inst.op.strength() { scope } else { Scope::Device };
    memory.record((home.0, offset), Kind::Atomic(scope), guard);
    let (kernel, arg) = (memory.code.kernel, |at: usize| path.value(inst.args[at]));
    let old = match (family, &inst.op) {
        (Some(Family::Join(..)), _) | (_, Op::Store(..)) => Value::Unmodelled("the old value of an atomic"),
        _ => memory.arrays.load(logic, kernel, home, offset, ty)?,
    };
    let mut apply = |op: Pure, args: &[Value]| logic.apply(op, args, guard);
    let (value, op) = match inst.op {
        Op::Atomic(AtomicOp::Apply(op), ..) => (arg(1), Some(op)),
        Op::Store(..) | Op::Atomic(AtomicOp::Exchange, ..) => (arg(1), None),
        Op::Atomic(AtomicOp::CompareSwap, ..) => {
            let matches = apply(Pure::Cmp(Compare::Eq, ty), &[old, arg(1)]);
            (apply(Pure::Select(ty), &[matches, arg(2), old]), None)
        }
        Op::Atomic(AtomicOp::Increment, ..) => {
            let next = apply(Pure::Bin(BinOp::Add, ty), &[old, Value::Bits(1)]);
            let is_below = apply(Pure::Cmp(Compare::ULt, ty), &[old, arg(1)]);
            (apply(Pure::Select(ty), &[is_below, next, Value::Bits(0)]), None)
        }
        Op::Atomic(AtomicOp::Decrement, ..) => {
            let next = apply(Pure::Bin(BinOp::Sub, ty), &[old, Value::Bits(1)]);
            (apply(Pure::Bin(BinOp::UMin, ty), &[next, arg(1)]), None)
        }
        Op::Atomic(AtomicOp::AddPair(_), ..) => (Value::Unmodelled("an atomic on a pair of halves"), None),
        _ => return Ok(old),
    };
    memory.arrays.change(logic, kernel, home, Change { offset, ty, value, guard, op })?;
    Ok(old)
}
