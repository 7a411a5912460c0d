//! Takes one arbitrary thread through a kernel, block by block and loop by loop.

use cufix_ir::{BlockId, Reg};

use super::context::Context;
use super::domain::Domain;
use super::obstacle::Obstacle;
use super::thread::{Frontier, Iteration, Jump, Path, Thread, Trap};
use crate::logic::Fact;

/// The exits of a loop that was unrolled to its end, and how many iterations went on to another.
pub type Unrolled<V> = (Vec<Jump<V>>, usize);

/// A client writes the first four methods, and gets the walk.
pub trait Executor<'a> {
    type Value: Domain;
    type Error: From<Obstacle>;

    fn thread(&mut self) -> &mut Thread<'a, Self::Value>;

    /// Runs the instructions of a block, which the thread comes to when `guard` holds.
    fn run_block(&mut self, cx: &mut Context, block: BlockId, guard: Fact) -> Result<(), Self::Error>;

    /// The block that has just run under `guard` may end in a trap.
    fn may_trap(&mut self, cx: &mut Context, block: BlockId, guard: Fact, trap: Trap);

    /// Accounts for all iterations of the kernel's `index`th loop, by [`Executor::unroll`] or by running one
    /// [`Executor::iteration`] on symbols. Gives the exits, with guards that are relative to entering the loop.
    fn run_loop(&mut self, cx: &mut Context, index: usize) -> Result<Vec<Jump<Self::Value>>, Self::Error>;

    fn run_kernel(&mut self, cx: &mut Context) -> Result<(), Self::Error> {
        let program = self.thread().program;
        if !program.is_reducible() {
            return Err(Obstacle::IrreducibleLoop.into());
        }
        walk(self, cx, None).map(drop)
    }

    /// Runs a loop's body once, on what its carried registers hold now.
    fn iteration(&mut self, cx: &mut Context, index: usize) -> Result<Iteration<Self::Value>, Self::Error> {
        let onward = walk(self, cx, Some(index))?;
        let thread = self.thread();
        let (iteration, latch) = (thread.end_iteration(cx, index, onward), thread.program.kernel.loops[index].latch);
        let goes_on = cx.terms.and(thread.context, iteration.next.guard);
        self.run_block(cx, latch, goes_on)?;
        Ok(iteration)
    }

    /// Runs a loop from the values in `start`. `None` if it has not ended after `most` iterations, or if `goes_on`,
    /// which is shown the exits so far, gives up.
    fn unroll(
        &mut self,
        cx: &mut Context,
        index: usize,
        start: &[(Reg, Self::Value)],
        most: usize,
        goes_on: impl Fn(&Self, &[Jump<Self::Value>]) -> bool,
    ) -> Result<Option<Unrolled<Self::Value>>, Self::Error> {
        let (entered, mut exits, mut alive) = (self.thread().context, Vec::new(), Fact::TRUE);
        self.thread().assign(start);
        for count in 0..most {
            self.thread().context = cx.terms.and(entered, alive);
            let iteration = self.iteration(cx, index)?;
            self.thread().context = entered;
            let own = iteration.exits.into_iter();
            exits.extend(own.map(|(to, path)| (to, Path { guard: cx.terms.and(alive, path.guard), ..path })));
            alive = cx.terms.and(alive, iteration.next.guard);
            if alive == Fact::FALSE {
                return Ok(Some((exits, count)));
            } else if !goes_on(self, &exits) {
                break;
            }
            self.thread().assign(&iteration.next.moves);
        }
        Ok(None)
    }
}

/// Runs the body of a loop, or else the whole kernel. Gives the paths that come out.
fn walk<'a, E: Executor<'a> + ?Sized>(
    executor: &mut E,
    cx: &mut Context,
    body: Option<usize>,
) -> Result<Frontier<E::Value>, E::Error> {
    let (kernel, context) = (executor.thread().program.kernel, executor.thread().context);
    let whole = (BlockId(0), BlockId(kernel.blocks.len() as u32));
    let (first, end) = body.map_or(whole, |index| (kernel.loops[index].header, kernel.loops[index].latch));
    let mut frontier = Frontier::at(first);
    while let Some(block) = frontier.first().filter(|&block| block < end) {
        let relative = executor.thread().join(cx, frontier.take(block));
        let guard = cx.terms.and(context, relative);
        let inner = kernel.loops.iter().position(|it| it.header == block).filter(|&index| Some(index) != body);
        if guard == Fact::FALSE {
            continue;
        } else if let Some(index) = inner {
            executor.thread().context = guard;
            let exits = executor.run_loop(cx, index)?;
            executor.thread().context = context;
            frontier.add(executor.thread().end_loop(cx, index, exits, relative));
        } else {
            executor.run_block(cx, block, guard)?;
            let (jumps, trap) = executor.thread().leave(cx, block, relative)?;
            trap.into_iter().for_each(|trap| executor.may_trap(cx, block, guard, trap));
            frontier.add(jumps);
        }
    }
    Ok(frontier)
}
