//! What the executor reads off a kernel's graph before it builds any term.

use std::collections::BTreeSet;

use cufix_ir::provenance::Provenance;
use cufix_ir::{BlockId, Inst, Kernel, Operand, Reg};

pub struct Program<'a> {
    pub kernel: &'a Kernel,
    pub provenance: Provenance,
    /// The registers whose values the client wants. No other gets a term.
    pub needed: Vec<bool>,
    /// The blocks that no path enters, because every path from them traps.
    pub doomed: Vec<bool>,
    /// For each loop, the needed registers that one iteration hands to the next.
    pub carried: Vec<Vec<Reg>>,
    /// For each loop, the needed registers that it sets and later code reads.
    pub live_out: Vec<Vec<Reg>>,
}

impl<'a> Program<'a> {
    /// The client may read the `observed` registers anywhere, though no instruction does.
    pub fn new(
        kernel: &'a Kernel,
        provenance: Provenance,
        needed: Vec<bool>,
        doomed: Vec<bool>,
        observed: &[Reg],
    ) -> Self {
        let mut set_in = vec![BlockId(0); kernel.registers.len()];
        let mut last_use = set_in.clone();
        let mut carried = vec![BTreeSet::new(); kernel.loops.len()];
        for id in kernel.block_ids() {
            let block = kernel.block(id);
            let mut used = Vec::from_iter(block.end.condition());
            for inst in &block.insts {
                used.extend(&inst.args);
                inst.result.inspect(|result| set_in[result.index()] = id);
            }
            for edge in block.end.edges() {
                edge.moves.iter().for_each(|&(to, _)| set_in[to.index()] = edge.to);
                used.extend(edge.moves.iter().map(|&(_, from)| from));
                if let Some(index) = kernel.loops.iter().position(|it| it.latch == edge.to) {
                    carried[index].extend(edge.moves.iter().map(|&(to, _)| to).filter(|to| needed[to.index()]));
                }
            }
            used.iter().filter_map(|operand| operand.reg()).for_each(|reg| last_use[reg.index()] = id);
        }
        observed.iter().for_each(|reg| last_use[reg.index()] = BlockId(u32::MAX));
        let live_out = kernel.loops.iter().map(|it| {
            let leaves = |&at: &usize| needed[at] && it.contains(set_in[at]) && last_use[at] > it.latch;
            (0..needed.len()).filter(leaves).map(|at| Reg(at as u32)).collect()
        });
        let (live_out, carried) = (live_out.collect(), carried.into_iter().map(Vec::from_iter).collect());
        Program { kernel, provenance, needed, doomed, carried, live_out }
    }

    /// Whether each loop is entered only at its header.
    pub fn is_reducible(&self) -> bool {
        self.kernel.block_ids().all(|from| {
            self.kernel.block(from).end.edges().iter().all(|edge| {
                self.kernel.loops.iter().all(|it| it.header == edge.to || !it.contains(edge.to) || it.contains(from))
            })
        })
    }
}

/// Whether anything reads the instruction's result.
pub fn is_used(kernel: &Kernel, inst: &Inst) -> bool {
    let Some(result) = inst.result.map(Operand::Reg) else { return false };
    kernel.insts().any(|(_, user)| user.args.contains(&result))
        || kernel.moves().any(|&(_, from)| from == result)
        || kernel.blocks.iter().any(|block| block.end.condition() == Some(result))
}
