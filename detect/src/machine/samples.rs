//! The values that loops carry from one iteration to the next, as hints for the prover's invariants.

use std::collections::BTreeMap;

use cufix_ir::{BlockId, Reg};
use num_integer::Integer;

use super::state::Executor;

/// What one register held at the ends of its loop's iterations, read as signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    pub least: i64,
    pub most: i64,
    /// The greatest number that divides the gap between any two values of one thread; 0 if none differed.
    pub stride: u64,
}

#[derive(Default)]
pub struct Samples {
    pub found: BTreeMap<Reg, Sample>,
    /// By the register, the block and the thread.
    firsts: BTreeMap<(Reg, u64, usize), i64>,
}

impl Samples {
    pub fn for_next_launch(self) -> Samples {
        Samples { firsts: BTreeMap::new(), ..self }
    }
}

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
