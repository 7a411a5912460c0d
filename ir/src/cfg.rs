//! Dominance and reachability over a kernel's blocks, which must be in [`crate::lay_out`] order.

use crate::{BlockId, Kernel, Op, Terminator};

pub fn successors(kernel: &Kernel, block: BlockId) -> impl Iterator<Item = BlockId> {
    kernel.block(block).end.edges().iter().map(|edge| edge.to)
}

/// Each block's immediate dominator; the entry is its own.
pub fn dominators(kernel: &Kernel) -> Vec<BlockId> {
    let mut dominator: Vec<Option<BlockId>> = vec![None; kernel.blocks.len()];
    dominator[0] = Some(BlockId(0));
    for block in kernel.block_ids() {
        for to in successors(kernel, block).filter(|&to| to > block) {
            let (mut a, mut b) = (block, dominator[to.index()].unwrap_or(block));
            while a != b {
                let later = if a > b { &mut a } else { &mut b };
                *later = dominator[later.index()].unwrap_or(BlockId(0));
            }
            dominator[to.index()] = Some(a);
        }
    }
    dominator.into_iter().map(|found| found.unwrap_or(BlockId(0))).collect()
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
    let mut backward: Vec<Vec<usize>> = vec![Vec::new(); end + 1];
    (0..end).for_each(|block| onward(block).into_iter().for_each(|to| backward[to].push(block)));

    // Breadth-first distance from the end is a valid order for walking up the tree.
    let mut order = vec![end];
    let mut number = vec![usize::MAX; end + 1];
    number[end] = 0;
    let mut next = 0;
    while let Some(&block) = order.get(next) {
        next += 1;
        for &from in &backward[block] {
            if number[from] == usize::MAX {
                number[from] = order.len();
                order.push(from);
            }
        }
    }
    let mut parent = vec![usize::MAX; end + 1];
    parent[end] = end;
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in &order[1..] {
            let known = onward(block).into_iter().filter(|&to| parent[to] != usize::MAX);
            let common = known.reduce(|mut a, mut b| {
                while a != b {
                    let farther = if number[a] > number[b] { &mut a } else { &mut b };
                    *farther = parent[*farther];
                }
                a
            });
            let common = common.unwrap_or(end);
            changed |= std::mem::replace(&mut parent[block], common) != common;
        }
    }
    parent[..end].iter().map(|&found| (found < end).then_some(BlockId(found as u32))).collect()
}

/// The blocks reached from the successors of `from`, entering only those that `enters` accepts.
pub fn reached(kernel: &Kernel, from: BlockId, enters: impl Fn(BlockId, BlockId) -> bool) -> Vec<bool> {
    let mut seen = vec![false; kernel.blocks.len()];
    let mut work = vec![from];
    while let Some(block) = work.pop() {
        for to in successors(kernel, block) {
            if !seen[to.index()] && enters(block, to) {
                seen[to.index()] = true;
                work.push(to);
            }
        }
    }
    seen
}
