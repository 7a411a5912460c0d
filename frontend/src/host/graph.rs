//! The control-flow graph of one host function. Paths on which an exception leaves it are left out.

use cufix_ir::graph::{dominator_tree, reachable, reverse_post_order};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::llvm::{Opcode, Value};

/// Blocks are numbered in reverse post-order, so an edge that does not rise closes a loop.
pub struct Graph {
    pub blocks: Vec<Value>,
    pub insts: Vec<Vec<Value>>,
    pub successors: Vec<Vec<usize>>,
    pub predecessors: Vec<Vec<usize>>,
    /// The entry is its own.
    pub dominator: Vec<usize>,
    /// Every loop has one way in. A `goto` or a `case` label can make another.
    pub is_reducible: bool,
    numbers: FxHashMap<Value, usize>,
    in_loops: FxHashSet<usize>,
}

/// `handlers` are the landing pads that count.
fn onward(block: Value, handlers: &FxHashSet<Value>) -> Vec<Value> {
    let mut successors = block.terminator().successors();
    if block.terminator().opcode() == Some(Opcode::LLVMInvoke) && !handlers.contains(&successors[1]) {
        successors.truncate(1);
    }
    successors
}

/// The blocks that only an exception reaches, and from which the function goes on.
fn handlers(function: Value, usual: &[Value]) -> FxHashSet<Value> {
    let usual = FxHashSet::from_iter(usual.iter().copied());
    let (mut predecessors, mut resuming) = (FxHashMap::<Value, Vec<Value>>::default(), Vec::new());
    for block in function.blocks().into_iter().filter(|block| !usual.contains(block)) {
        let (end, successors) = (block.terminator(), block.terminator().successors());
        // All the calls that never return share one empty block.
        let rejoins = |to: &Value| usual.contains(to) && to.instructions()[0].opcode() != Some(Opcode::LLVMUnreachable);
        resuming.extend((end.opcode() == Some(Opcode::LLVMRet) || successors.iter().any(rejoins)).then_some(block));
        successors.into_iter().for_each(|to| predecessors.entry(to).or_default().push(block));
    }
    reachable(resuming, |block| predecessors.get(&block).into_iter().flatten().copied())
}

impl Graph {
    pub fn new(function: Value) -> Graph {
        let entry = function.blocks()[0];
        let handlers = handlers(function, &reverse_post_order(entry, |block| onward(block, &FxHashSet::default())));
        let blocks = reverse_post_order(entry, |block| onward(block, &handlers));
        let numbers: FxHashMap<Value, usize> = blocks.iter().copied().zip(0..).collect();
        let successors: Vec<Vec<usize>> =
            blocks.iter().map(|&block| onward(block, &handlers).iter().map(|to| numbers[to]).collect()).collect();
        let mut predecessors = vec![Vec::new(); blocks.len()];
        for (from, targets) in successors.iter().enumerate() {
            targets.iter().for_each(|&to| predecessors[to].push(from));
        }
        let edges = successors.iter().enumerate().flat_map(|(from, targets)| targets.iter().map(move |&to| (from, to)));
        let dominator = dominator_tree(blocks.len(), 0, edges).into_iter().map(|it| it.unwrap_or(0)).collect();
        let insts = blocks.iter().map(|block| block.instructions()).collect();
        let in_loops = FxHashSet::default();
        let graph = Graph { blocks, insts, successors, predecessors, dominator, is_reducible: true, numbers, in_loops };
        let headers = || (0..graph.blocks.len()).filter(|&block| graph.is_header(block));
        let is_only_entry = |header: usize| {
            let mut latches = graph.predecessors[header].iter().filter(|&&from| from >= header);
            latches.all(|&latch| graph.dominators(latch).any(|block| block == header))
        };
        let (is_reducible, in_loops) =
            (headers().all(is_only_entry), headers().flat_map(|it| graph.loop_of(it)).collect());
        Graph { is_reducible, in_loops, ..graph }
    }

    /// `None` for a block that is never reached.
    pub fn number(&self, block: Value) -> Option<usize> {
        self.numbers.get(&block).copied()
    }

    /// An instruction's block, and its index there.
    pub fn position(&self, inst: Value) -> Option<(usize, usize)> {
        let block = self.number(inst.block())?;
        Some((block, self.insts[block].iter().position(|&other| other == inst)?))
    }

    /// The block itself, then each block that dominates it, nearest first.
    pub fn dominators(&self, block: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(block), |&block| (block != 0).then(|| self.dominator[block]))
    }

    pub fn is_header(&self, block: usize) -> bool {
        self.predecessors[block].iter().any(|&from| from >= block)
    }

    /// The blocks of the loop that starts at `header`.
    pub fn loop_of(&self, header: usize) -> FxHashSet<usize> {
        // Backwards from the latches, which are the header's later predecessors.
        let within = |block: usize| {
            self.predecessors[block].iter().copied().filter(move |&from| block != header || from >= header)
        };
        reachable([header], within)
    }

    /// Whether the block can run twice in one call.
    pub fn repeats(&self, block: usize) -> bool {
        self.in_loops.contains(&block)
    }

    /// Whether an exception takes this edge.
    pub fn unwinds(&self, from: usize, to: usize) -> bool {
        self.blocks[from].terminator().opcode() == Some(Opcode::LLVMInvoke) && self.successors[from][0] != to
    }

    /// The one value that a loop's phi gets from the iterations before, or else from outside.
    pub fn only_incoming(&self, phi: Value, is_backward: bool) -> Option<Value> {
        let header = self.number(phi.block())?;
        let is_wanted = |&(_, from): &(Value, Value)| self.number(from).is_some_and(|it| (it >= header) == is_backward);
        let mut values = phi.incoming().into_iter().filter(is_wanted).map(|(value, _)| value);
        values.next().filter(|&first| values.all(|other| other == first))
    }

    pub fn returns(&self) -> impl Iterator<Item = usize> {
        (0..self.blocks.len()).filter(|&block| self.blocks[block].terminator().opcode() == Some(Opcode::LLVMRet))
    }
}
