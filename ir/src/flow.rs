//! What each register is computed from.

use std::cell::OnceCell;

use rustc_hash::FxHashSet;

use crate::kernel::{Inst, InstId, Kernel, Operand, Reg};
use crate::provenance::Provenance;

pub struct Flow<'k> {
    pub kernel: &'k Kernel,
    definitions: Vec<Option<InstId>>,
    incoming: Vec<Vec<Operand>>,
    provenance: OnceCell<Provenance>,
}

impl<'k> Flow<'k> {
    pub fn new(kernel: &'k Kernel) -> Flow<'k> {
        let mut incoming = vec![Vec::new(); kernel.registers.len()];
        kernel.moves().for_each(|&(to, from)| incoming[to.index()].push(from));
        Flow { kernel, definitions: kernel.definitions(), incoming, provenance: OnceCell::new() }
    }

    pub fn provenance(&self) -> &Provenance {
        self.provenance.get_or_init(|| Provenance::new(self.kernel))
    }

    pub fn definition(&self, operand: Operand) -> Option<(InstId, &'k Inst)> {
        self.definitions[operand.reg()?.index()].map(|id| (id, self.kernel.inst(id)))
    }

    /// Walks back from `start` through joins, and through the operands of the instructions that `enter` accepts.
    /// Gives the registers that it met.
    pub fn walk(
        &self,
        start: impl IntoIterator<Item = Operand>,
        mut enter: impl FnMut(InstId, &'k Inst) -> bool,
    ) -> FxHashSet<Reg> {
        let (mut seen, mut work) = (FxHashSet::default(), Vec::from_iter(start));
        while let Some(operand) = work.pop() {
            let Some(reg) = operand.reg().filter(|&reg| seen.insert(reg)) else { continue };
            match self.definition(operand) {
                Some((id, inst)) if enter(id, inst) => work.extend(&inst.args),
                Some(_) => {}
                None => work.extend(&self.incoming[reg.index()]),
            }
        }
        seen
    }
}
