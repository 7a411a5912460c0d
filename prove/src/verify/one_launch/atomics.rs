//! Atomics, and which of them commute: those of one kind whose old values nobody looks at.

use std::cell::RefCell;
use std::collections::BTreeMap;

use cufix_ir::address::Region;
use cufix_ir::{AtomicOp, BinOp, Compare, Inst, InstId, Kernel, Op, Pure, Strength, Ty, conflict};

use super::accessor::Accessor;
use super::arrays::{ArrayId, Change};
use super::races::Epoch;
use crate::exec::{Context, Domain, Opaque, Thread, Value, is_used};
use crate::logic::{Fact, Term};
use crate::verify::reason::Reason;
use crate::verify::step::Step;

/// Two atomics of one class commute.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Load,
    Reduction(BinOp, Ty),
}

/// The atomic that a thread is about to run.
#[derive(Clone, Copy)]
pub struct AtomicAccess {
    pub epoch: Epoch,
    array: ArrayId,
    offset: Term,
    guard: Fact,
    class: Option<Class>,
}

impl AtomicAccess {
    /// Whether the order of the two may matter.
    pub fn is_dependent(&self, cx: &mut Context, other: &AtomicAccess) -> bool {
        let commutes = self.class.is_some() && self.class == other.class;
        self.array == other.array && !commutes && cx.terms.equal(self.offset, other.offset) != Fact::FALSE
    }
}

pub struct Atomics {
    classes: BTreeMap<InstId, Option<Class>>,
    /// Whether all the atomics that may reach each array commute.
    all_commute: RefCell<BTreeMap<Region, bool>>,
}

fn type_of(inst: &Inst) -> Ty {
    if let Op::Load(ty, _) | Op::Store(ty, _) | Op::Atomic(_, ty, ..) = inst.op { ty } else { Ty::I32 }
}

impl Atomics {
    pub fn new(kernel: &Kernel) -> Atomics {
        let class = |inst: &Inst| match inst.op {
            Op::Load(..) => Some(Class::Load),
            Op::Atomic(AtomicOp::Apply(op), ty, ..) if !is_used(kernel, inst) => {
                Some(Class::Reduction(if op == BinOp::Sub { BinOp::Add } else { op }, ty))
            }
            _ => None,
        };
        let atomics = kernel.insts().filter(|(_, inst)| matches!(inst.op.strength(), Strength::Atomic(..)));
        Atomics { classes: atomics.map(|(id, inst)| (id, class(inst))).collect(), all_commute: RefCell::default() }
    }

    fn all_commute(&self, step: &Step<Accessor>, region: Region) -> bool {
        *self.all_commute.borrow_mut().entry(region).or_insert_with(|| {
            let may_reach =
                |id| step.code.may_reach(step.environment.launch, step.code.kernel.inst(id).args[0], region);
            let classes =
                Vec::from_iter(self.classes.iter().filter(|(id, _)| may_reach(**id)).map(|(_, class)| *class));
            !classes.is_empty() && classes.iter().all(|class| class.is_some() && *class == classes[0])
        })
    }

    pub fn access(
        &self,
        step: &mut Step<Accessor>,
        thread: &Thread<Value>,
        id: InstId,
    ) -> Result<AtomicAccess, Reason> {
        let inst = step.code.kernel.inst(id);
        let pointer = thread.value(step.cx, inst.args[0], Ty::Ptr);
        let ((region, offset), guard) = (step.locate(pointer, type_of(inst))?, step.guard);
        Ok(AtomicAccess {
            epoch: step.memory.epoch,
            array: step.memory.array(region),
            offset,
            guard,
            class: self.classes[&id],
        })
    }

    /// False if the atomic has to wait for its turn in the schedule.
    pub fn run_if_it_commutes(
        &self,
        step: &mut Step<Accessor>,
        thread: &mut Thread<Value>,
        id: InstId,
    ) -> Result<bool, Reason> {
        let (access, inst) = (self.access(step, thread, id)?, step.code.kernel.inst(id));
        let commutes = self.all_commute(step, access.array.0);
        if commutes {
            let old = run(step.cx, step.memory, thread, inst, access)?;
            inst.result.inspect(|&result| thread.set(result, old));
        }
        Ok(commutes)
    }
}

/// Gives the old value.
pub fn run(
    cx: &mut Context,
    memory: &mut Accessor,
    thread: &Thread<Value>,
    inst: &Inst,
    access: AtomicAccess,
) -> Result<Value, Reason> {
    let (AtomicAccess { array, offset, guard, class, .. }, ty) = (access, type_of(inst));
    memory.record((array.0, offset), conflict::Access::of(&inst.op, inst.op.writes().is_some()), None, guard);
    let args = Vec::from_iter(inst.args.iter().map(|&arg| thread.value(cx, arg, ty)));
    let old = match (class, &inst.op) {
        (Some(Class::Reduction(..)), _) | (_, Op::Store(..)) => Value::Opaque(Opaque::AtomicResult),
        _ => memory.arrays.load(cx, memory.kernel, array, offset, ty)?,
    };
    let mut apply = |op: Pure, args: &[Value]| Value::apply(cx, op, args, guard);
    let (value, op) = match inst.op {
        Op::Atomic(AtomicOp::Apply(op), ..) => (args[1], Some(op)),
        Op::Store(..) | Op::Atomic(AtomicOp::Exchange, ..) => (args[1], None),
        Op::Atomic(AtomicOp::CompareSwap, ..) => {
            let matches = apply(Pure::Cmp(Compare::Eq, ty), &[old, args[1]]);
            (apply(Pure::Select(ty), &[matches, args[2], old]), None)
        }
        Op::Atomic(AtomicOp::Increment, ..) => {
            let next = apply(Pure::Bin(BinOp::Add, ty), &[old, Value::Bits(1)]);
            let is_below = apply(Pure::Cmp(Compare::ULt, ty), &[old, args[1]]);
            (apply(Pure::Select(ty), &[is_below, next, Value::Bits(0)]), None)
        }
        Op::Atomic(AtomicOp::Decrement, ..) => {
            let next = apply(Pure::Bin(BinOp::Sub, ty), &[old, Value::Bits(1)]);
            (apply(Pure::Bin(BinOp::UMin, ty), &[next, args[1]]), None)
        }
        Op::Atomic(AtomicOp::AddPair(_), ..) => (Value::Opaque(Opaque::PairedAtomic), None),
        _ => return Ok(old),
    };
    memory.arrays.change(cx, memory.kernel, array, Change { offset, ty, value, guard, op })?;
    Ok(old)
}
