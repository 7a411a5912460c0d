//! The control-flow graph of one host function. Paths that only an exception takes are left out.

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
    numbers: FxHashMap<Value, usize>,
}

fn onward(block: Value) -> Vec<Value> {
    let mut successors = block.terminator().successors();
    if block.terminator().opcode() == Some(Opcode::LLVMInvoke) {
        successors.truncate(1);
    }
    successors
}

fn reverse_post_order(entry: Value) -> Vec<Value> {
    let (mut order, mut seen, mut stack) = (Vec::new(), FxHashSet::from_iter([entry]), vec![(entry, onward(entry))]);
    while let Some((block, rest)) = stack.last_mut() {
        match rest.pop() {
            Some(next) if seen.insert(next) => stack.push((next, onward(next))),
            Some(_) => {}
            None => {
                order.push(*block);
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}

impl Graph {
    pub fn new(function: Value) -> Graph {
        let blocks = reverse_post_order(function.blocks()[0]);
        let numbers: FxHashMap<Value, usize> = blocks.iter().copied().zip(0..).collect();
        let successors: Vec<Vec<usize>> =
            blocks.iter().map(|&block| onward(block).iter().map(|to| numbers[to]).collect()).collect();
        let mut predecessors = vec![Vec::new(); blocks.len()];
        for (from, targets) in successors.iter().enumerate() {
            targets.iter().for_each(|&to| predecessors[to].push(from));
        }
        let mut dominator: Vec<usize> =
            predecessors.iter().map(|sources| sources.iter().copied().min().unwrap_or(0)).collect();
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for block in 1..blocks.len() {
                let common = predecessors[block].iter().fold(dominator[block], |mut a, &(mut b)| {
                    while a != b {
                        let later = if a > b { &mut a } else { &mut b };
                        *later = dominator[*later];
                    }
                    a
                });
                changed |= std::mem::replace(&mut dominator[block], common) != common;
            }
        }
        let insts = blocks.iter().map(|block| block.instructions()).collect();
        Graph { blocks, insts, successors, predecessors, dominator, numbers }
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
        let mut inside = FxHashSet::from_iter([header]);
        let mut work: Vec<usize> = self.predecessors[header].iter().copied().filter(|&from| from >= header).collect();
        while let Some(block) = work.pop() {
            if inside.insert(block) {
                work.extend(&self.predecessors[block]);
            }
        }
        inside
    }

    /// Whether the block can run twice in one call.
    pub fn repeats(&self, block: usize) -> bool {
        (0..=block).any(|header| self.is_header(header) && self.loop_of(header).contains(&block))
    }

    pub fn returns(&self) -> impl Iterator<Item = usize> {
        (0..self.blocks.len()).filter(|&block| self.blocks[block].terminator().opcode() == Some(Opcode::LLVMRet))
    }
}
