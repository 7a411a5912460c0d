//! Takes samples of the values that loops carry.

use cufix_ir::BlockId;
use num_integer::Integer;

use super::state::Executor;
use crate::sample::Sample;

impl Executor<'_, '_> {
    /// For when the active threads have jumped from one block to another.
    #[cold]
    pub fn sample_carried(&mut self, from: BlockId, to: BlockId) {
        let (program, block) = (self.machine.program, &*self.block);
        let Some(samples) = self.machine.samples.as_mut() else { return };
        let is_latch = program.kernel.loops.iter().any(|it| it.latch == to);
        let edges = program.kernel.block(from).end.edges().iter().filter(|edge| is_latch && edge.to == to);
        for &(reg, _) in edges.flat_map(|edge| &edge.moves) {
            let (ty, Some(slot)) = (program.kernel.registers[reg.index()], program.long_lived[reg.index()]) else {
                continue;
            };
            for thread in block.active.threads().filter(|_| !ty.is_float()) {
                let value = ty.signed(block.registers.get(slot, thread));
                let first = *samples.firsts.entry((reg, block.index, thread)).or_insert(value);
                let seen = samples.found.entry(reg).or_insert(Sample { least: value, most: value, stride: 0 });
                (seen.least, seen.most) = (seen.least.min(value), seen.most.max(value));
                seen.stride = seen.stride.gcd(&value.abs_diff(first));
            }
        }
    }
}
