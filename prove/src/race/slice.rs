//! The part of a kernel that decides where it accesses memory and where it synchronizes.

use std::collections::BTreeSet;

use cufix_ir::provenance::{Provenance, Targets};
use cufix_ir::{Footprint, Inst, Kernel, Op, Operand, Orders, Pure, Reg, Space, cfg};

use super::followed::Followed;
use crate::exec::Program;

pub struct Slice<'a> {
    pub program: Program<'a>,
    /// Where the stores may go.
    pub written: Vec<Targets>,
    pub has_locals: bool,
    pub followed: Followed,
    /// The registers that are used, but only as the index of an address.
    pub indices: BTreeSet<Reg>,
}

impl Slice<'_> {
    pub fn new(kernel: &Kernel) -> Slice<'_> {
        let provenance = Provenance::new(kernel);
        let targets = |inst: &Inst| match inst.op.effects().writes {
            Footprint::Bytes { address, .. } => Some(provenance.of(inst.args[address])),
            Footprint::Nothing | Footprint::Surfaces | Footprint::Textures => None,
            Footprint::Allocation(_) | Footprint::Pointees(_) | Footprint::Global | Footprint::Anything => {
                Some(Targets::default())
            }
        };
        let mut written = Vec::new();
        for targets in kernel.insts().filter_map(|(_, inst)| targets(inst)) {
            if !written.contains(&targets) {
                written.push(targets);
            }
        }
        let ((needed, followed), has_locals) =
            (needed(kernel, &provenance), kernel.objects.iter().any(|it| it.space == Space::Local));
        Slice {
            program: Program::new(kernel, provenance, needed, doomed(kernel), &[]),
            written,
            has_locals,
            followed,
            indices: indices(kernel),
        }
    }
}

/// The registers that an address, a branch, a mask or an assumption depends on, and the arrays that they pass through.
fn needed(kernel: &Kernel, provenance: &Provenance) -> (Vec<bool>, Followed) {
    let (mut followed, mut defined_by) = (Followed::default(), vec![None; kernel.registers.len()]);
    let mut sources: Vec<Vec<Operand>> = vec![Vec::new(); kernel.registers.len()];
    kernel.moves().for_each(|&(to, from)| sources[to.index()].push(from));
    let mut work = Vec::from_iter(kernel.blocks.iter().filter_map(|block| block.end.condition()));
    for (id, inst) in kernel.insts() {
        if let Some(result) = inst.result {
            sources[result.index()].extend(&inst.args);
            defined_by[result.index()] = Some(id);
        }
        match inst.op {
            Op::Assume | Op::WarpSync | Op::NamedBarrier { .. } => work.extend(&inst.args),
            _ if !provenance.is_visible_access(kernel, inst) => {}
            Op::Load(..) | Op::Store(..) | Op::Atomic(..) => work.push(inst.args[0]),
            _ => work.extend(&inst.args),
        }
    }
    let mut needed = vec![false; kernel.registers.len()];
    while let Some(operand) = work.pop() {
        if let Some(reg) = operand.reg().filter(|reg| !std::mem::replace(&mut needed[reg.index()], true)) {
            work.extend(&sources[reg.index()]);
            let writers = defined_by[reg.index()].into_iter().flat_map(|id| followed.add(kernel, provenance, id));
            work.extend(writers.flat_map(|id| &kernel.inst(id).args));
        }
    }
    (needed, followed)
}

fn indices(kernel: &Kernel) -> BTreeSet<Reg> {
    let (mut indices, mut others) = (BTreeSet::new(), BTreeSet::from_iter(kernel.moves().filter_map(|it| it.1.reg())));
    for (_, inst) in kernel.insts() {
        for (at, arg) in inst.args.iter().enumerate() {
            let is_index = at == 1 && matches!(inst.op, Op::Pure(Pure::Offset(..)));
            if is_index { &mut indices } else { &mut others }.extend(arg.reg());
        }
    }
    &indices - &others
}

/// A trap after an instruction with no model may stand for code that goes on, so it dooms nothing.
fn doomed(kernel: &Kernel) -> Vec<bool> {
    let mut doomed = cfg::doomed(kernel, |_| false);
    for id in kernel.block_ids().rev() {
        doomed[id.index()] &= cfg::successors(kernel, id).all(|to| doomed[to.index()])
            && !kernel.block(id).insts.iter().any(|inst| inst.op.effects().orders == Orders::Anything);
    }
    doomed
}
