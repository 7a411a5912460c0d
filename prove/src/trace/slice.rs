//! What can be read off the graph before any term is built.

use cufix_ir::provenance::{Provenance, Targets};
use cufix_ir::{BlockId, Footprint, Inst, Kernel, Op, Operand, Orders, Reg, Space, Ty, cfg};

pub struct Slice {
    pub provenance: Provenance,
    /// The registers that an address, a branch, a mask or an assumption depends on.
    pub needed: Vec<bool>,
    /// The blocks from which every path traps.
    pub doomed: Vec<bool>,
    /// Where the stores may go.
    pub written: Vec<Targets>,
    pub has_locals: bool,
    /// For each loop, the needed registers that it sets and later code reads.
    pub live_out: Vec<Vec<Reg>>,
}

impl Slice {
    pub fn new(kernel: &Kernel) -> Result<Slice, String> {
        let provenance = Provenance::new(kernel);
        let mut sources: Vec<Vec<Operand>> = vec![Vec::new(); kernel.registers.len()];
        let mut set_in = vec![BlockId(0); kernel.registers.len()];
        let mut last_use = vec![BlockId(0); kernel.registers.len()];
        let mut work: Vec<Operand> = Vec::new();
        for id in kernel.block_ids() {
            let block = kernel.block(id);
            let mut used: Vec<Operand> = block.end.condition().into_iter().collect();
            work.extend(&used);
            for inst in &block.insts {
                used.extend(&inst.args);
                if let Some(result) = inst.result {
                    set_in[result.index()] = id;
                    sources[result.index()].extend(&inst.args);
                }
                match inst.op {
                    Op::Assume | Op::WarpSync | Op::NamedBarrier { .. } => work.extend(&inst.args),
                    _ if !provenance.is_visible_access(kernel, inst) => {}
                    Op::Load(..) | Op::Store(..) | Op::Atomic(..) => work.push(inst.args[0]),
                    _ => work.extend(&inst.args),
                }
            }
            for edge in block.end.edges() {
                let enters = |it: &&cufix_ir::Loop| it.contains(edge.to) && !it.contains(id);
                if kernel.loops.iter().filter(enters).any(|it| it.header != edge.to) {
                    return Err("a jump leads into the middle of a loop".to_owned());
                }
                for &(to, from) in &edge.moves {
                    set_in[to.index()] = edge.to;
                    sources[to.index()].push(from);
                    used.push(from);
                }
            }
            used.iter().filter_map(|operand| operand.reg()).for_each(|reg| last_use[reg.index()] = id);
        }
        let mut needed = vec![false; kernel.registers.len()];
        while let Some(operand) = work.pop() {
            if let Some(reg) = operand.reg().filter(|reg| !std::mem::replace(&mut needed[reg.index()], true)) {
                work.extend(&sources[reg.index()]);
            }
        }
        let live_out = kernel.loops.iter().map(|it| {
            let leaves = |&at: &usize| needed[at] && it.contains(set_in[at]) && last_use[at] > it.latch;
            (0..needed.len()).filter(leaves).map(|at| Reg(at as u32)).collect()
        });
        let mut written = Vec::new();
        let places = |inst: &Inst| match inst.op.effects().writes {
            Footprint::Bytes { address, .. } => Some(provenance.of(inst.args[address])),
            Footprint::Nothing | Footprint::Surfaces | Footprint::Textures => None,
            Footprint::Allocation(_) | Footprint::Pointees(_) | Footprint::Global | Footprint::Anything => {
                Some(Targets::default())
            }
        };
        for targets in kernel.insts().filter_map(|(_, inst)| places(inst)) {
            if !written.contains(&targets) {
                written.push(targets);
            }
        }
        // A trap after an instruction with no model may stand for code that goes on.
        let mut doomed = cfg::doomed(kernel, |_| false);
        for id in kernel.block_ids().rev() {
            doomed[id.index()] &= cfg::successors(kernel, id).all(|to| doomed[to.index()])
                && !kernel.block(id).insts.iter().any(|inst| inst.op.effects().orders == Orders::Anything);
        }
        let has_locals = kernel.objects.iter().any(|object| object.space == Space::Local);
        Ok(Slice { live_out: live_out.collect(), needed, provenance, doomed, written, has_locals })
    }
}

pub fn type_of(kernel: &Kernel, operand: Operand, otherwise: Ty) -> Ty {
    operand.reg().map_or(otherwise, |reg| kernel.registers[reg.index()])
}
