//! What a barrier may be there for, other than ordering the accesses of its own block.

use cufix_ir::provenance::Provenance;
use cufix_ir::{BarrierKind, Inst, InstId, Kernel, Op, Operand, Space, Strength, address::Region, cfg};

/// Why the barrier must stay even if no two accesses of its block need it.
pub fn other_duty(kernel: &Kernel, barrier: InstId) -> Option<&'static str> {
    let inst = kernel.inst(barrier);
    if inst.op != Op::Barrier(BarrierKind::Plain) {
        return Some("it computes a value, or is no barrier of a whole block");
    }
    let provenance = Provenance::new(kernel);
    let is_global = |address: Operand| {
        let targets = provenance.of(address);
        let is_global =
            |region: &Region| !matches!(region, Region::Object(id) if kernel.object(*id).space != Space::Global);
        targets.is_unknown() || targets.known.iter().any(is_global)
    };
    let touches = |inst: &Inst| inst.op.reads().into_iter().chain(inst.op.writes()).any(|at| is_global(inst.args[at]));
    let is_strong = |inst: &Inst| inst.op.strength() != Strength::Plain && touches(inst);
    let signals = |inst: &Inst| is_strong(inst) && inst.op.writes().is_some();
    let listens = |inst: &Inst| is_strong(inst) && inst.op.reads().is_some() && is_used(kernel, inst);

    let onward = cfg::reached(kernel, barrier.block, |_, _| true);
    let after = |test: &dyn Fn(&Inst) -> bool| {
        kernel
            .insts()
            .any(|(id, inst)| (onward[id.block.index()] || (id.block == barrier.block && id > barrier)) && test(inst))
    };
    let before = |test: &dyn Fn(&Inst) -> bool| {
        kernel.insts().any(|(id, inst)| (id < barrier || shares_loop(kernel, id, barrier)) && test(inst))
    };
    let hands_over = kernel.insts().any(|(_, inst)| listens(inst) || matches!(inst.op, Op::Fence(_)))
        || kernel.any_op(|op| matches!(op.strength(), Strength::Atomic(_, order) if order.release));
    // One thread signals for the whole block, or hears for it.
    let relays = (before(&touches) && after(&signals)) || (before(&listens) && after(&touches));
    (hands_over && relays).then_some("it may take part in a release to another block")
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
