//! Which code all threads of a block reach together, by dataflow.
//!
//! A value varies if the table of effects says so, if it comes from private memory that holds such a value, or if
//! it is set under a varying branch. A plain load from a uniform address is uniform,
//! which holds when the load does not race. Blind spot: arithmetic that cancels, as in `t - t`.

use crate::address::{ObjectId, Region, Space};
use crate::cfg;
use crate::kernel::{BlockId, Kernel, Operand};
use crate::op::{Op, Special, Strength, Varies};
use crate::provenance::Provenance;

/// How to count threads that leave the kernel through a `return` statement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exits {
    /// They miss all later code.
    Diverge,
    /// Only the threads that stay count.
    Ignored,
}

pub struct Uniformity {
    varying: Vec<bool>,
    /// For each block, the blocks whose varying branch decides whether a thread gets there.
    deciders: Vec<Vec<BlockId>>,
}

impl Uniformity {
    /// `flat_axes` are the axes along which a block is known to be one thread wide.
    pub fn new(kernel: &Kernel, provenance: &Provenance, flat_axes: [bool; 3], exits: Exits) -> Uniformity {
        let ignored = cfg::doomed(kernel, |block| exits == Exits::Ignored && cfg::returns(kernel, block));
        let joins = cfg::post_dominators(kernel, &ignored);
        let mut found = Uniformity {
            varying: vec![false; kernel.registers.len()],
            deciders: vec![Vec::new(); kernel.blocks.len()],
        };
        let mut splits = vec![false; kernel.blocks.len()];
        let mut private_varies = vec![false; kernel.objects.len()];
        let locals = |address: Operand| -> Vec<usize> {
            let reachable = provenance.of(address);
            let all = (0..kernel.objects.len()).filter(|&id| kernel.objects[id].space == Space::Local);
            all.filter(|&id| reachable.may_reach(Region::Object(ObjectId(id as u32)))).collect()
        };
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for id in kernel.block_ids() {
                let block = kernel.block(id);
                let divergent = !found.is_uniform(id);
                for inst in &block.insts {
                    let mut varies = divergent || inst.args.iter().any(|&arg| found.varies(arg));
                    if let Some(read) = inst.op.reads() {
                        varies |= locals(inst.args[read]).iter().any(|&object| private_varies[object]);
                    }
                    if let Some(written) = inst.op.writes().filter(|_| varies) {
                        for object in locals(inst.args[written]) {
                            changed |= !std::mem::replace(&mut private_varies[object], true);
                        }
                    }
                    let is_shared = |address| provenance.of(address).only().is_some_and(|at| kernel.is_shared(at));
                    let varies = match (&inst.op, inst.op.effects().result) {
                        (&Op::Special(Special::ThreadIdx(axis)), _) => !flat_axes[axis],
                        // Only the block itself can change its shared memory.
                        (Op::Load(_, Strength::Volatile), _) if is_shared(inst.args[0]) => varies,
                        (_, Varies::WithOperands) => varies,
                        (_, Varies::ByLaunch | Varies::ByBlock) => divergent,
                        (_, Varies::ByThread) => true,
                    };
                    if let Some(result) = inst.result.filter(|_| varies) {
                        changed |= !std::mem::replace(&mut found.varying[result.index()], true);
                    }
                }
                let splitting = block.end.condition().is_some_and(|condition| found.varies(condition));
                if splitting && !std::mem::replace(&mut splits[id.index()], true) {
                    found.split_at(kernel, id, joins[id.index()], &ignored);
                    changed = true;
                }
                let chooses = splitting && cfg::successors(kernel, id).all(|to| !ignored[to.index()]);
                for &(to, from) in block.end.edges().iter().flat_map(|edge| &edge.moves) {
                    if divergent || chooses || found.varies(from) {
                        changed |= !std::mem::replace(&mut found.varying[to.index()], true);
                    }
                }
            }
        }
        found
    }

    fn split_at(&mut self, kernel: &Kernel, branch: BlockId, join: Option<BlockId>, ignored: &[bool]) {
        let region = cfg::reached(kernel, branch, |from, to| Some(to) != join && !ignored[from.index()]);
        let region_ignored = ignored[branch.index()].then(|| cfg::reached(kernel, branch, |_, to| Some(to) != join));
        // A path that leaves is divergent all along, up to the exit that it shares with the others.
        let mut region = region_ignored.unwrap_or(region);
        for block in kernel.block_ids() {
            if region[block.index()] && ignored[block.index()] {
                cfg::successors(kernel, block).for_each(|to| region[to.index()] |= ignored[to.index()]);
            }
        }
        for (deciders, _) in self.deciders.iter_mut().zip(region).filter(|(_, inside)| *inside) {
            deciders.push(branch);
        }
    }

    pub fn varies(&self, operand: Operand) -> bool {
        operand.reg().is_some_and(|reg| self.varying[reg.index()])
    }

    pub fn is_uniform(&self, block: BlockId) -> bool {
        self.deciders[block.index()].is_empty()
    }

    /// The blocks whose branch may send only some threads to `block`.
    pub fn deciders(&self, block: BlockId) -> &[BlockId] {
        &self.deciders[block.index()]
    }
}
