//! Adds guesses about the shape of a launch to its facts, so that the prover skips shapes that nobody meant.

use cufix_detect::Exploration;
use cufix_ir::{Assumption, Compare, Dim3, Expr, Kernel, LaunchFacts, Op, Origin, Special, Ty, VarKind};

/// Launch facts with more conditions on the same variables, and the assumptions that these amount to.
pub struct Guessed {
    pub facts: Vec<LaunchFacts>,
    pub assumptions: Vec<Assumption>,
}

impl Guessed {
    /// A shape of which nothing is known is 1 along an axis that the kernel never reads.
    pub fn axes(kernel: &Kernel, facts: &[LaunchFacts]) -> Guessed {
        let mut guessed = Guessed { facts: facts.to_vec(), assumptions: Vec::new() };
        for (index, own) in facts.iter().enumerate() {
            for axis in 0..3 {
                let dimensions = [
                    (Assumption::UnreadBlockAxis(axis), &own.block, Special::ThreadIdx(axis)),
                    (Assumption::UnreadGridAxis(axis), &own.grid, Special::BlockIdx(axis)),
                ];
                for (assumption, extents, index_along) in dimensions {
                    // If host code fixes one extent, the others are deliberate too.
                    let is_open = own.location.is_none() || extents.iter().all(|it| is_free(own, it));
                    if is_open && is_free(own, &extents[axis]) && !kernel.any_op(|op| *op == Op::Special(index_along)) {
                        guessed.pin(index, &extents[axis], 1);
                        guessed.assume(assumption);
                    }
                }
            }
        }
        guessed
    }

    /// As [`Guessed::axes`], and each block of unknown shape gets the first shape that the search kept. `None` if there
    /// is no such block.
    pub fn shapes(kernel: &Kernel, facts: &[LaunchFacts], exploration: &Exploration) -> Option<Guessed> {
        let mut guessed = Guessed::axes(kernel, facts);
        let open: Vec<usize> = (0..facts.len()).filter(|&index| facts[index].block_is_guessed()).collect();
        for &index in &open {
            let mut inputs = exploration.inputs.iter();
            let shape: Dim3 = inputs.clone().find(|it| it.facts == index).or_else(|| inputs.next())?.launch.block;
            (0..3).for_each(|axis| guessed.pin(index, &facts[index].block[axis], shape.0[axis]));
        }
        (!open.is_empty()).then_some(guessed)
    }

    fn pin(&mut self, index: usize, extent: &Expr, value: u32) {
        let condition = Expr::compare(Compare::Eq, Ty::I32, extent.clone(), Expr::Const(value.into()));
        self.facts[index].add_guard(condition, Origin::Guess);
    }

    fn assume(&mut self, assumption: Assumption) {
        if !self.assumptions.contains(&assumption) {
            self.assumptions.push(assumption);
        }
    }
}

fn is_free(facts: &LaunchFacts, extent: &Expr) -> bool {
    matches!(extent, Expr::Var(var) if facts.vars[var.index()].kind == VarKind::Free)
}
