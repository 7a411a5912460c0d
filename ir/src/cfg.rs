//! Dominance and reachability over a kernel's blocks, which must be in [`crate::lay_out`] order.

use crate::graph::{dominator_tree, reachable};
use crate::kernel::{BlockId, Kernel, Terminator};
use crate::op::Op;

pub fn successors(kernel: &Kernel, block: BlockId) -> impl Iterator<Item = BlockId> {
    kernel.block(block).end.edges().iter().map(|edge| edge.to)
}

/// Each block's immediate dominator; the entry is its own.
pub fn dominators(kernel: &Kernel) -> Vec<BlockId> {
    let edges = kernel.block_ids().flat_map(|from| successors(kernel, from).map(move |to| (from.index(), to.index())));
    let tree = dominator_tree(kernel.blocks.len(), 0, edges);
    tree.into_iter().map(|parent| BlockId(parent.unwrap_or(0) as u32)).collect()
}

/// Whether the block runs a `return` statement of the kernel itself.
pub fn returns(kernel: &Kernel, block: BlockId) -> bool {
    let insts = &kernel.block(block).insts;
    insts.iter().any(|inst| inst.op == Op::Returning && kernel.spans.frame(inst.span).caller.is_none())
}

/// The blocks from which every path ends in a trap, or in a block that `dead_end` accepts.
pub fn doomed(kernel: &Kernel, dead_end: impl Fn(BlockId) -> bool) -> Vec<bool> {
    let mut doomed = vec![false; kernel.blocks.len()];
    for block in kernel.block_ids().rev() {
        doomed[block.index()] = dead_end(block)
            || match &kernel.block(block).end {
                Terminator::Trap => true,
                Terminator::Exit => false,
                _ => successors(kernel, block).all(|to| doomed[to.index()]),
            };
    }
    doomed
}

/// Each block's immediate post-dominator, leaving aside paths into `ignored` blocks.
/// `None` stands for the end of the kernel.
pub fn post_dominators(kernel: &Kernel, ignored: &[bool]) -> Vec<Option<BlockId>> {
    let end = kernel.blocks.len();
    let onward = |block: usize| -> Vec<usize> {
        let targets = successors(kernel, BlockId(block as u32)).map(BlockId::index);
        let kept: Vec<usize> = targets.filter(|&to| ignored[block] || !ignored[to]).collect();
        if kept.is_empty() { vec![end] } else { kept }
    };
    let reversed = (0..end).flat_map(|from| onward(from).into_iter().map(move |to| (to, from)));
    let tree = dominator_tree(end + 1, end, reversed);
    tree[..end].iter().map(|parent| parent.filter(|&parent| parent < end).map(|it| BlockId(it as u32))).collect()
}

/// The blocks reached from the successors of `from`, entering only those that `enters` accepts.
pub fn reached(kernel: &Kernel, from: BlockId, enters: impl Fn(BlockId, BlockId) -> bool) -> Vec<bool> {
    let enters = &enters;
    let onward = |block| successors(kernel, block).filter(move |&to| enters(block, to));
    let mut is_reached = vec![false; kernel.blocks.len()];
    reachable(onward(from), onward).into_iter().for_each(|block| is_reached[block.index()] = true);
    is_reached
}
