//! What a barrier may be there for, other than ordering the accesses of its own block.

use cufix_ir::flow::Flow;
use cufix_ir::{
    BarrierKind, Footprint, Inst, InstId, Kernel, Op, Operand, Orders, Scope, Special, Strength, Terminator, Varies,
    Visible, cfg,
};

/// Why the barrier must stay even if no two accesses of its block need it.
pub fn other_duty(kernel: &Kernel, barrier: InstId) -> Option<&'static str> {
    if kernel.inst(barrier).op != Op::Barrier(BarrierKind::Plain) {
        return Some("it computes a value, or is no barrier of a whole block");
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
    let has_results = before(&|inst| global.holds(inst, inst.op.effects().writes));
    let may_trap = kernel
        .block_ids()
        .any(|id| (onward[id.index()] || id == barrier.block) && matches!(kernel.block(id).end, Terminator::Trap));
    if after(&|inst| inst.op.effects().visible == Visible::Progress) {
        Some("a clock read or a signal after it may be meant to wait for the whole block")
    } else if after(&|inst| matches!(inst.op, Op::Collective(_)) && inst.args[0] == Operand::Const(0)) {
        Some("it decides which lanes are active after it")
    } else if before(&|inst| matches!(inst.op, Op::Print { .. })) && may_trap {
        Some("it may hold back a trap until all threads have printed")
    } else if before(&touches) && after(&|inst| global.signals(inst, has_results)) {
        Some("a store after it may tell the host or another block that this block is done")
    } else if before(&|inst| global.listens(inst)) && after(&touches) {
        Some("one thread may wait ahead of it for the whole block")
    } else {
        None
    }
}

/// What instructions do to global memory, where the host and other blocks can see it.
struct Global<'a> {
    flow: Flow<'a>,
    /// The kernel has a fence or a release, or uses what an atomic or a volatile load gives.
    hands_over: bool,
    has_wide_fence: bool,
}

impl<'a> Global<'a> {
    fn new(kernel: &'a Kernel) -> Global<'a> {
        let has_wide_fence = kernel.any_op(|op| op.effects().orders == Orders::Fence(Scope::Device));
        let global = Global { flow: Flow::new(kernel), hands_over: false, has_wide_fence };
        let hands_over = kernel.insts().any(|(_, inst)| {
            let effects = inst.op.effects();
            global.listens(inst)
                || matches!(effects.orders, Orders::Fence(_))
                || matches!(effects.strength, Strength::Atomic(_, order) if order.release)
        });
        Global { hands_over, ..global }
    }

    fn holds(&self, inst: &Inst, footprint: Footprint) -> bool {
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

    fn is_touched(&self, inst: &Inst) -> bool {
        inst.op.effects().footprints().any(|(footprint, _)| self.holds(inst, footprint))
    }

    fn listens(&self, inst: &Inst) -> bool {
        let effects = inst.op.effects();
        effects.visible == Visible::OutsideWork
            || effects.strength != Strength::Plain && self.holds(inst, effects.reads) && is_used(self.flow.kernel, inst)
    }

    /// Whether someone outside the block may be polling for this write. Once the block has stored results, any value
    /// can be the flag; before that, only one that is not itself a result.
    fn signals(&self, inst: &Inst, has_results: bool) -> bool {
        let effects = inst.op.effects();
        let is_flag =
            || has_results || inst.args.iter().skip(1).all(|&value| !self.comes_from(value, |op| op.reads().is_some()));
        let is_one_place = || {
            let is_own = |op: &Op| matches!(op, Op::Special(Special::ThreadIdx(_)));
            inst.args.first().is_some_and(|&address| !self.comes_from(address, is_own))
        };
        self.holds(inst, effects.writes)
            && (self.has_wide_fence
                || match (effects.strength, &inst.op) {
                    (Strength::Volatile, _) | (Strength::Atomic(..), Op::Store(..)) => true,
                    (Strength::Atomic(..), _) => self.hands_over || is_flag(),
                    (Strength::Plain, op) => matches!(op, Op::Store(..)) && is_flag() && is_one_place(),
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

fn is_used(kernel: &Kernel, inst: &Inst) -> bool {
    let Some(result) = inst.result.map(Operand::Reg) else { return false };
    kernel.insts().any(|(_, user)| user.args.contains(&result))
        || kernel.moves().any(|&(_, from)| from == result)
        || kernel.blocks.iter().any(|block| block.end.condition() == Some(result))
}
