//! Rebuilds branches and loops from the graph of blocks, by its dominator tree, after Ramsey (ICFP 2022).
//!
//! A block with one way in is written where that edge is. Any other follows a labelled statement that edges break out of.

use cufix_ir::{BlockId, Edge, Kernel, Loop, Terminator, cfg};

use super::lower::Lowered;
use super::statement::{Check, END, FALSE, Stmt, all, not};
use super::unsupported::Unsupported;

struct Builder<'a> {
    lowered: &'a Lowered<'a>,
    kernel: &'a Kernel,
    /// The blocks from which a thread ends without doing anything more.
    is_exit: Vec<bool>,
    is_labelled: Vec<bool>,
    /// The labelled blocks that come after each block's branch, and after the loop that it heads.
    after_branch: Vec<Vec<BlockId>>,
    after_loop: Vec<Vec<BlockId>>,
}

/// What one thread runs.
pub fn body(lowered: &Lowered) -> Result<Vec<Stmt>, Unsupported> {
    let (kernel, count) = (lowered.kernel, lowered.blocks.len());
    let (mut is_exit, mut entries) = (vec![false; count], vec![0; count]);
    for block in kernel.block_ids().rev() {
        is_exit[block.index()] = lowered.blocks[block.index()].is_empty()
            && match &kernel.block(block).end {
                Terminator::Jump(edge) => is_exit[edge.to.index()],
                end => matches!(end, Terminator::Exit),
            };
        for to in cfg::successors(kernel, block).filter(|&to| to > block) {
            if kernel.loops.iter().any(|it| it.contains(to) && !it.contains(block) && it.header != to) {
                return Err(Unsupported::IrreducibleLoop);
            }
            entries[to.index()] += 1;
        }
    }
    let (after_branch, after_loop) = (vec![Vec::new(); count], vec![Vec::new(); count]);
    let mut builder = Builder { lowered, kernel, is_exit, is_labelled: vec![false; count], after_branch, after_loop };
    for (block, dominator) in kernel.block_ids().zip(cfg::dominators(kernel)).skip(1) {
        let left = kernel.loops.iter().find(|it| it.contains(dominator) && !it.contains(block));
        match left {
            _ if builder.is_exit[block.index()] => continue,
            Some(left) => builder.after_loop[left.header.index()].push(block),
            None if entries[block.index()] > 1 => builder.after_branch[dominator.index()].push(block),
            None => continue,
        }
        builder.is_labelled[block.index()] = true;
    }
    Ok(labelled(END, builder.tree(BlockId(0), None)))
}

fn labelled(label: BlockId, body: Vec<Stmt>) -> Vec<Stmt> {
    if all(&body).contains(&&Stmt::Break(label)) { vec![Stmt::Labelled(label, body)] } else { body }
}

fn falls_through(body: &[Stmt]) -> bool {
    !matches!(body.last(), Some(Stmt::Break(_) | Stmt::Return | Stmt::Check(Check::Holds(FALSE), _)))
}

impl Builder<'_> {
    /// A block and all that it dominates. `next` is the block that runs on from the end of these statements.
    fn tree(&self, block: BlockId, next: Option<BlockId>) -> Vec<Stmt> {
        let own = |next| {
            let branch = self.followed_by(&self.after_branch[block.index()], next, &|next| self.branch(block, next));
            [self.lowered.blocks[block.index()].clone(), branch].concat()
        };
        if self.loop_at(block).is_none() {
            return own(next);
        }
        let invariants = self.lowered.contract.invariants.iter().filter(|it| it.1 == block);
        let invariants = Vec::from_iter(invariants.map(|(clause, _, spec)| (*clause, self.lowered.resolve(spec))));
        self.followed_by(&self.after_loop[block.index()], next, &|_| vec![Stmt::Loop(invariants.clone(), own(None))])
    }

    fn followed_by(
        &self,
        blocks: &[BlockId],
        next: Option<BlockId>,
        first: &dyn Fn(Option<BlockId>) -> Vec<Stmt>,
    ) -> Vec<Stmt> {
        let Some((&last, earlier)) = blocks.split_last() else { return first(next) };
        [labelled(last, self.followed_by(earlier, Some(last), first)), self.tree(last, next)].concat()
    }

    fn branch(&self, block: BlockId, next: Option<BlockId>) -> Vec<Stmt> {
        let own = self.kernel.block(block);
        match &own.end {
            Terminator::Exit => vec![Stmt::Return],
            Terminator::Trap => vec![Stmt::Check(Check::Holds(FALSE), self.kernel.spans.location(own.end_span).line)],
            Terminator::Jump(edge) => self.jump(block, edge, next),
            Terminator::Branch(condition, edges) => {
                let condition = self.lowered.operand(*condition);
                let [yes, no] = edges.each_ref().map(|edge| self.jump(block, edge, next));
                // An arm that leaves is a guard, and the other arm is not nested in it.
                match (falls_through(&yes), falls_through(&no)) {
                    (false, falls) if falls || all(&yes).len() <= all(&no).len() => {
                        [vec![Stmt::If(condition, yes, Vec::new())], no].concat()
                    }
                    (_, false) => [vec![Stmt::If(not(condition), no, Vec::new())], yes].concat(),
                    _ => vec![Stmt::If(condition, yes, no)],
                }
            }
        }
    }

    fn jump(&self, from: BlockId, edge: &Edge, next: Option<BlockId>) -> Vec<Stmt> {
        if self.is_exit[edge.to.index()] {
            // The test of a loop with a barrier is the whole block's.
            let mut within =
                self.kernel.block_ids().filter(|&it| self.loop_at(from).is_some_and(|own| own.contains(it)));
            let is_common =
                within.any(|it| self.lowered.blocks[it.index()].iter().any(|it| matches!(it, Stmt::Barrier(_))));
            return vec![if is_common { Stmt::Break(END) } else { Stmt::Return }];
        }
        let moves = edge.moves.iter().filter(|it| self.lowered.needed.contains(&it.0));
        let moves = Vec::from_iter(moves.map(|&(to, value)| (to, self.lowered.operand(value))));
        let mut body = Vec::from_iter((!moves.is_empty()).then_some(Stmt::Assign(moves)));
        match edge.to {
            // The latch is the last statement of its loop.
            to if to <= from || Some(to) == next => {}
            to if self.is_labelled[to.index()] => body.push(Stmt::Break(to)),
            to => body.extend(self.tree(to, next)),
        }
        body
    }

    fn loop_at(&self, header: BlockId) -> Option<&Loop> {
        self.kernel.loops.iter().find(|it| it.header == header)
    }
}
