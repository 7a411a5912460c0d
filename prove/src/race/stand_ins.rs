//! Kernels with instructions added, so that the proof of an idle barrier also answers another question.
//!
//! A barrier ahead of a clock read or of a flag's store makes that wait for the work of the block's other threads. With
//! a store to one shared cell at each such observer, and a load of it at each piece of work, that order is a conflict
//! like any other. The barrier is then idle if no other thread can have worked since the barrier before it.

use std::collections::BTreeMap;

use cufix_ir::address::{self, ObjectId};
use cufix_ir::flow::Flow;
use cufix_ir::{
    BlockId, Inst, InstId, Kernel, Object, Op, Operand, Orders, Pure, Space, Strength, Terminator, Ty, Visible, cfg,
};

use super::purpose::{Global, Purpose, purposes};

/// A changed kernel, and where some barriers are in it.
type Changed = (Kernel, Vec<InstId>);

/// The kernel with a `__syncwarp()` at each of `weakened`.
pub fn with_warp_syncs(kernel: &Kernel, weakened: &[InstId], barriers: &[InstId]) -> Changed {
    let sync = |&id: &InstId| (id, (Op::WarpSync, vec![Operand::Const(u32::MAX.into())]));
    insert_before(kernel.clone(), weakened.iter().map(sync).collect(), barriers)
}

/// The kernel with its observers and its work as accesses. `None` if a barrier has a purpose that those cannot express.
pub fn with_progress_cell(kernel: &Kernel, barriers: &[InstId]) -> Option<Changed> {
    let all = Vec::from_iter(barriers.iter().flat_map(|&barrier| purposes(kernel, barrier)));
    all.iter().all(|it| matches!(it, Purpose::Timing | Purpose::Signal)).then_some(())?;
    let (is_timed, global) = (all.contains(&Purpose::Timing), Global::new(kernel));
    let conditions = kernel.blocks.iter().filter_map(|block| match block.end {
        Terminator::Branch(condition, _) => Some(condition),
        _ => None,
    });
    let steering = Flow::new(kernel).walk(conditions, |_, _| true);
    let only_steers = |inst: &Inst| match inst.op {
        Op::Pure(Pure::Math(..) | Pure::Opaque(..)) => false,
        Op::Pure(_) => inst.result.is_some_and(|it| steering.contains(&it) && !kernel.registers[it.index()].is_float()),
        Op::Param(_) | Op::Special(_) | Op::Barrier(..) | Op::Returning | Op::Site(_) => true,
        _ => false,
    };
    let cell = Operand::Const(address::of_object(ObjectId(kernel.objects.len() as u32), Space::Shared));
    let load = (Op::Load(Ty::I32, Strength::Plain), vec![cell]);
    let store = (Op::Store(Ty::I32, Strength::Plain), vec![cell, Operand::Const(0)]);

    // One access stands for all the work up to the next barrier or branch.
    let (mut added, mut marked) = (BTreeMap::new(), None);
    for (id, inst) in kernel.insts() {
        let effects = inst.op.effects();
        let is_published = global.is_touched(inst) || matches!(effects.orders, Orders::Fence(_));
        if effects.visible == Visible::Progress || all.contains(&Purpose::Signal) && global.may_signal(inst, true) {
            added.insert(id, store.clone());
        } else if matches!(effects.orders, Orders::Block | Orders::Lanes | Orders::Grid) {
            marked = None;
        } else if (is_published || effects.visible != Visible::Nothing || is_timed && !only_steers(inst))
            && marked.replace(id.block) != Some(id.block)
        {
            added.insert(id, load.clone());
        }
    }
    // A loop takes time even if it only counts.
    for header in loops_without_barrier(kernel, barriers).filter(|_| is_timed) {
        added.entry(InstId { block: header, index: 0 }).or_insert(load.clone());
    }
    let mut changed = kernel.clone();
    changed.objects.push(Object::unnamed("progress", Space::Shared, Some(4)));
    Some(insert_before(changed, added, barriers))
}

/// The headers of the loops that can go round with no barrier, once `removed` are gone.
fn loops_without_barrier(kernel: &Kernel, removed: &[InstId]) -> impl Iterator<Item = BlockId> {
    let staying = kernel.insts().filter(|(id, inst)| matches!(inst.op, Op::Barrier(..)) && !removed.contains(id));
    let waiting = Vec::from_iter(staying.map(|(id, _)| id.block));
    let free = kernel.loops.iter().filter(move |it| {
        let enters = |_, to: BlockId| it.contains(to) && !waiting.contains(&to);
        cfg::reached(kernel, it.header, enters)[it.header.index()]
    });
    free.map(|it| it.header)
}

fn insert_before(mut kernel: Kernel, added: BTreeMap<InstId, (Op, Vec<Operand>)>, barriers: &[InstId]) -> Changed {
    let moved = |&id: &InstId| {
        let ahead = added.range(InstId { index: 0, ..id }..=id).count();
        InstId { index: id.index + ahead as u32, ..id }
    };
    let barriers = barriers.iter().map(moved).collect();
    for (id, (op, args)) in added.into_iter().rev() {
        let block = &mut kernel.blocks[id.block.index()];
        let span = block.insts.get(id.index as usize).map_or(block.end_span, |inst| inst.span);
        block.insts.insert(id.index as usize, Inst { op, result: None, args, span });
    }
    (kernel, barriers)
}
