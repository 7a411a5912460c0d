//! Finds the warp operations that a new barrier would leave waiting for ever.
//!
//! A shuffle, a vote or a `__syncwarp` waits for each lane of its mask that has not exited. Lanes that used to skip it
//! and leave the kernel may now wait at a barrier behind it.
//!
//! Blind spot: a mask that is not a constant.

use std::collections::BTreeSet;

use cufix_detect::{Input, Settings, simulate};
use cufix_ir::provenance::Provenance;
use cufix_ir::uniformity::{Exits, Uniformity};
use cufix_ir::{Inst, InstId, Kernel, Location, Op, SiteId, cfg};

/// The locations of the operations whose mask names lanes that skip them and then come to a block barrier.
pub fn deadlocked(kernel: &Kernel, inputs: &[Input]) -> BTreeSet<Location> {
    let mask =
        |inst: &Inst| inst.args.first()?.constant().filter(|_| matches!(inst.op, Op::Collective(_) | Op::WarpSync));
    if kernel.insts().all(|(_, inst)| mask(inst).is_none()) {
        return BTreeSet::new();
    }
    let dataflow = Uniformity::new(kernel, &Provenance::new(kernel), [false; 3], Exits::Ignored);
    let has_barrier_ahead = |id: InstId| {
        let later = cfg::reached(kernel, id.block, |_, _| true);
        kernel.insts().any(|(at, inst)| matches!(inst.op, Op::Barrier(..)) && later[at.block.index()])
    };
    let masks = kernel.insts().filter_map(|(id, inst)| Some((id, mask(inst)? as u32)));
    let suspects: Vec<_> = masks.filter(|&(id, _)| !dataflow.is_uniform(id.block) && has_barrier_ahead(id)).collect();
    if suspects.is_empty() {
        return BTreeSet::new();
    }
    // A site at the end of its block tells which lanes ran it, and moves no instruction.
    let mut marked = kernel.clone();
    let mark = |(id, mask): (InstId, u32)| {
        let insts = &mut marked.blocks[id.block.index()].insts;
        insts.push(Inst { op: Op::Site(SiteId(0)), result: None, args: Vec::new(), span: kernel.inst(id).span });
        (InstId { index: insts.len() as u32 - 1, ..id }, id, mask)
    };
    let sites: Vec<_> = suspects.into_iter().map(mark).collect();
    let mut found = BTreeSet::new();
    for input in inputs {
        let passes = simulate(&marked, &input.launch, &Settings::for_input(input, false)).passes;
        let is_short = |site, mask: u32| {
            passes
                .get(site)
                .is_some_and(|it| !it.together && mask != 0 && it.warp_mask.is_none_or(|came| mask & !came != 0))
        };
        found.extend(
            sites
                .iter()
                .filter(|(site, _, mask)| is_short(site, *mask))
                .map(|&(_, id, _)| kernel.location_of(id).clone()),
        );
    }
    found
}
