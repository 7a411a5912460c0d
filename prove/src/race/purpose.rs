//! What a barrier may be there for, other than ordering the accesses of its own block.

use cufix_ir::flow::Flow;
use cufix_ir::{
    BarrierKind, Footprint, Inst, InstId, Kernel, Op, Operand, Orders, Scope, Special, Strength, Terminator, Varies,
    Visible, cfg,
};
use serde::{Deserialize, Serialize};
use thiserror::Error;

use crate::exec::is_used;

#[derive(Clone, Copy, Debug, Error, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purpose {
    #[error("it computes a value, or is no barrier of a whole block")]
    NotPlain,
    #[error("a clock read or a signal after it may be meant to wait for the whole block")]
    Timing,
    #[error("it decides which lanes are active after it")]
    ActiveMask,
    #[error("it may hold back a trap until all threads have printed")]
    PrintBeforeTrap,
    #[error("a store after it may tell the host or another block that this block is done")]
    Signal,
    #[error("one thread may wait ahead of it for the whole block")]
    Wait,
}

/// Why the barrier may have to stay even if no two accesses of its block need it.
pub fn other_purpose(kernel: &Kernel, barrier: InstId) -> Option<Purpose> {
    purposes(kernel, barrier).into_iter().next()
}

pub fn purposes(kernel: &Kernel, barrier: InstId) -> Vec<Purpose> {
    if !matches!(kernel.inst(barrier).op, Op::Barrier(BarrierKind::Plain, _)) {
        return vec![Purpose::NotPlain];
    }
    let onward = cfg::reached(kernel, barrier.block, |_, _| true);
    let after = |test: &dyn Fn(&Inst) -> bool| {
        kernel
            .insts()
            .any(|(id, inst)| (onward[id.block.index()] || (id.block == barrier.block && id > barrier)) && test(inst))
    };
    let before = |test: &dyn Fn(&Inst) -> bool| {
        kernel.insts().any(|(id, inst)| (id < barrier || shares_loop(kernel, id, barrier)) && test(inst))
    };
    let global = Global::new(kernel);
    let touches = |inst: &Inst| global.is_touched(inst);
    let has_results = before(&|inst| global.contains(inst, inst.op.effects().writes));
    let may_trap = kernel
        .block_ids()
        .any(|id| (onward[id.index()] || id == barrier.block) && matches!(kernel.block(id).end, Terminator::Trap));
    let reads_active_mask = |inst: &Inst| matches!(inst.op, Op::Collective(_)) && inst.args[0] == Operand::Const(0);
    let all = [
        (Purpose::Timing, after(&|inst| inst.op.effects().visible == Visible::Progress)),
        (Purpose::ActiveMask, after(&reads_active_mask)),
        (Purpose::PrintBeforeTrap, before(&|inst| matches!(inst.op, Op::Print { .. })) && may_trap),
        (Purpose::Signal, before(&touches) && after(&|inst| global.may_signal(inst, has_results))),
        (Purpose::Wait, before(&|inst| global.may_poll(inst)) && after(&touches)),
    ];
    all.into_iter().filter_map(|(purpose, holds)| holds.then_some(purpose)).collect()
}

/// What instructions do to global memory, where the host and other blocks can see it.
pub struct Global<'a> {
    flow: Flow<'a>,
    /// The kernel has a fence or a release, or uses what an atomic or a volatile load gives.
    synchronizes: bool,
    has_wide_fence: bool,
}

impl<'a> Global<'a> {
    pub fn new(kernel: &'a Kernel) -> Global<'a> {
        let has_wide_fence = kernel.any_op(|op| op.effects().orders == Orders::Fence(Scope::Device));
        let global = Global { flow: Flow::new(kernel), synchronizes: false, has_wide_fence };
        let synchronizes = kernel.insts().any(|(_, inst)| {
            let effects = inst.op.effects();
            global.may_poll(inst)
                || matches!(effects.orders, Orders::Fence(_))
                || matches!(effects.strength, Strength::Atomic(_, order) if order.release)
        });
        Global { synchronizes, ..global }
    }

    fn contains(&self, inst: &Inst, footprint: Footprint) -> bool {
        match footprint {
            Footprint::Nothing => false,
            Footprint::Bytes { address, .. } => {
                self.flow.provenance().of(inst.args[address]).may_be_global(self.flow.kernel)
            }
            Footprint::Allocation(_)
            | Footprint::Pointees(_)
            | Footprint::Textures
            | Footprint::Surfaces
            | Footprint::Global
            | Footprint::Anything => true,
        }
    }

    pub fn is_touched(&self, inst: &Inst) -> bool {
        inst.op.effects().footprints().any(|(footprint, _)| self.contains(inst, footprint))
    }

    /// Whether the instruction may be waiting for someone outside the block.
    fn may_poll(&self, inst: &Inst) -> bool {
        let effects = inst.op.effects();
        effects.visible == Visible::OutsideWork
            || effects.strength != Strength::Plain
                && self.contains(inst, effects.reads)
                && is_used(self.flow.kernel, inst)
    }

    /// Whether someone outside the block may be polling for this write. Once the block has stored results, any value
    /// can be the flag; before that, only one that is not itself a result.
    pub fn may_signal(&self, inst: &Inst, has_results: bool) -> bool {
        let effects = inst.op.effects();
        let is_flag =
            || has_results || inst.args.iter().skip(1).all(|&value| !self.comes_from(value, |op| op.reads().is_some()));
        let is_one_address = || {
            let is_own = |op: &Op| matches!(op, Op::Special(Special::ThreadIdx(_)));
            inst.args.first().is_some_and(|&address| !self.comes_from(address, is_own))
        };
        self.contains(inst, effects.writes)
            && (self.has_wide_fence
                || match (effects.strength, &inst.op) {
                    (Strength::Volatile, _) | (Strength::Atomic(..), Op::Store(..)) => true,
                    (Strength::Atomic(..), _) => self.synchronizes || is_flag(),
                    (Strength::Plain, op) => matches!(op, Op::Store(..)) && is_flag() && is_one_address(),
                })
    }

    fn comes_from(&self, value: Operand, source: impl Fn(&Op) -> bool) -> bool {
        let mut found = false;
        self.flow.walk([value], |_, inst| {
            found |= source(&inst.op);
            inst.op.effects().result == Varies::WithOperands && inst.op.reads().is_none()
                || matches!(inst.op, Op::Collective(_))
        });
        found
    }
}

fn shares_loop(kernel: &Kernel, a: InstId, b: InstId) -> bool {
    kernel.loops.iter().any(|it| it.contains(a.block) && it.contains(b.block))
}
