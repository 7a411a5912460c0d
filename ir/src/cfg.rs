//! Dominance and reachability over a kernel's blocks, which must be in [`crate::lay_out`] order.

use petgraph::algo::dominators::simple_fast;
use petgraph::graph::{DiGraph, NodeIndex};

use crate::kernel::{BlockId, Kernel, Terminator};
use crate::op::Op;

pub fn successors(kernel: &Kernel, block: BlockId) -> impl Iterator<Item = BlockId> {
    kernel.block(block).end.edges().iter().map(|edge| edge.to)
}

/// The immediate dominator of each of `count` nodes; `None` for the root and for what it does not reach.
pub fn dominator_tree(count: usize, root: usize, edges: impl Iterator<Item = (usize, usize)>) -> Vec<Option<usize>> {
    let mut graph = DiGraph::<(), ()>::with_capacity(count, count);
    (0..count).for_each(|_| _ = graph.add_node(()));
    graph.extend_with_edges(edges.map(|(from, to)| (from as u32, to as u32)));
    let tree = simple_fast(&graph, NodeIndex::new(root));
    graph.node_indices().map(|node| tree.immediate_dominator(node).map(NodeIndex::index)).collect()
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
