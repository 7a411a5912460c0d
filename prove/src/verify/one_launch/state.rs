//! A thread that can be stopped at an instruction and resumed. Its loops run iteration by iteration.

use std::collections::BTreeMap;

use cufix_ir::{BlockId, Inst, InstId, Terminator};

use super::races::Epoch;
use crate::exec::{Context, Frontier, Path, Program, Thread, Trap, Value};
use crate::logic::Fact;
use crate::verify::reason::Reason;

/// Of one thread's loops, the iterations that it begins only for some data.
const MOST_DATA_DEPENDENT_ITERATIONS: u32 = 64;

pub struct ThreadState<'a> {
    pub thread: Thread<'a, Value>,
    pub epoch: Epoch,
    /// The next instruction of the path that is running, and that path's guard.
    pub current: Option<(InstId, Fact)>,
    pub is_waiting: bool,
    frontier: Frontier<Value>,
    /// For each loop that is running, what the paths that have left it took along.
    live_out: BTreeMap<usize, Vec<Path<Value>>>,
    /// Some path has left the kernel.
    has_exited: bool,
    data_dependent_iterations: u32,
    /// The guard with which it last came to each latch.
    latch_guards: BTreeMap<BlockId, Fact>,
}

impl<'a> ThreadState<'a> {
    pub fn new(program: &'a Program<'a>, epoch: Epoch) -> ThreadState<'a> {
        ThreadState {
            thread: Thread::new(program, Fact::TRUE),
            epoch,
            current: None,
            is_waiting: false,
            frontier: Frontier::at(BlockId(0)),
            live_out: BTreeMap::new(),
            has_exited: false,
            data_dependent_iterations: 0,
            latch_guards: BTreeMap::new(),
        }
    }

    pub fn awaited(&self) -> &'a Inst {
        let (at, _) = self.current.expect("a waiting thread stands at an instruction");
        self.thread.program.kernel.inst(at)
    }

    /// Goes past the instruction that it waits at.
    pub fn resume(&mut self, result: Value) {
        self.awaited().result.inspect(|&reg| self.thread.set(reg, result));
        self.current.iter_mut().for_each(|(at, _)| at.index += 1);
        self.is_waiting = false;
    }

    /// Enters the earliest block that a path waits at, and gives it with its guard. `None` if the thread has ended.
    pub fn enter_block(&mut self, cx: &mut Context) -> Option<(BlockId, Fact)> {
        let (block, loops) = (self.frontier.first()?, &self.thread.program.kernel.loops);
        // Inner loops come later in the list, and an outer one has the last word.
        for index in Vec::from_iter(self.live_out.keys().rev().copied().filter(|&it| loops[it].latch < block)) {
            self.thread.join(cx, self.live_out.remove(&index).unwrap_or_default());
        }
        let guard = self.thread.join(cx, self.frontier.take(block));
        let is_only_path = self.frontier.first().is_none() && !self.has_exited;
        Some((block, if is_only_path { Fact::TRUE } else { guard }))
    }

    /// False if the block is a latch that no input brings the thread to.
    pub fn may_go_on(&mut self, cx: &mut Context, block: BlockId, guard: Fact) -> Result<bool, Reason> {
        let kernel = self.thread.program.kernel;
        let is_latch = || kernel.loops.iter().any(|it| it.latch == block);
        if guard == Fact::TRUE || !is_latch() || self.latch_guards.insert(block, guard) == Some(guard) {
            return Ok(true);
        } else if cx.rules_out(guard) {
            return Ok(false);
        }
        self.data_dependent_iterations += 1;
        match self.data_dependent_iterations > MOST_DATA_DEPENDENT_ITERATIONS {
            true => Err(Reason::UnboundedLoop(kernel.spans.location(kernel.block(block).end_span).line)),
            false => Ok(true),
        }
    }

    pub fn leave_block(&mut self, cx: &mut Context, block: BlockId, guard: Fact) -> Result<Option<Trap>, Reason> {
        let (kernel, (jumps, trap)) = (self.thread.program.kernel, self.thread.leave(cx, block, guard)?);
        self.has_exited |= matches!(kernel.block(block).end, Terminator::Exit);
        for (to, path) in &jumps {
            for (index, _) in kernel.loops.iter().enumerate().filter(|(_, it)| it.contains(block) && !it.contains(*to))
            {
                let moves = self.thread.live_out(index);
                self.live_out.entry(index).or_default().push(Path { guard: path.guard, moves });
            }
        }
        self.frontier.add(jumps);
        Ok(trap)
    }
}
