//! The values that loops carry from one iteration to the next, as hints for the prover's invariants.

use std::collections::BTreeMap;

use cufix_ir::Reg;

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
    pub firsts: BTreeMap<(Reg, u64, usize), i64>,
}

impl Samples {
    pub fn for_next_launch(self) -> Samples {
        Samples { firsts: BTreeMap::new(), ..self }
    }
}
