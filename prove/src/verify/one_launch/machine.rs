//! Runs every thread of one launch on symbolic memory, each until it has to wait for others.

use std::collections::BTreeMap;

use cufix_ir::address::Region;
use cufix_ir::{BlockId, Dim3, InstId, ObjectId, Op, Space, Strength};

use super::accessor::Accessor;
use super::arrays::Arrays;
use super::atomics::Atomics;
use super::barriers::{pass_barrier, pass_warp_operations};
use super::races::{self, Epoch};
use super::state::ThreadState;
use crate::exec::{Context, Position, Value};
use crate::logic::Fact;
use crate::verify::budget::spend;
use crate::verify::claim::{Claim, Obligations};
use crate::verify::code::Code;
use crate::verify::launch::Start;
use crate::verify::memory::Environment;
use crate::verify::reason::Reason;
use crate::verify::step::Step;

/// What stays the same from one schedule to the next.
pub struct Setup<'a> {
    pub code: &'a Code<'a>,
    pub start: &'a Start,
    pub grid: Dim3,
    pub block: Dim3,
    pub atomics: Atomics,
    pub checks_invariants: bool,
}

impl Setup<'_> {
    pub fn environment(&self, epoch: Epoch) -> Environment<'_> {
        let index = |extents: Dim3, linear: u64| extents.coordinates(linear).0.map(|at| Value::Bits(at.into()));
        let position =
            Position { thread: index(self.block, epoch.thread as u64), block: index(self.grid, epoch.block) };
        Environment { position, ..self.start.environment(self.code.kernel) }
    }

    fn regions(&self, space: Space) -> impl Iterator<Item = Region> {
        let objects = (0..).map(ObjectId).zip(&self.code.kernel.objects);
        objects.filter(move |(_, object)| object.space == space).map(|(id, _)| Region::Object(id))
    }
}

pub struct Machine<'a> {
    pub setup: &'a Setup<'a>,
    pub memory: Accessor<'a>,
    obligations: Obligations,
    /// The threads that have not ended, by block.
    pub blocks: BTreeMap<u64, Vec<ThreadState<'a>>>,
}

impl<'a> Machine<'a> {
    /// Runs until all that is left waits for an atomic whose order matters.
    pub fn launch(cx: &mut Context, setup: &'a Setup<'a>) -> Result<Machine<'a>, Reason> {
        let (code, epoch) = (setup.code, Epoch::default());
        let memory = Accessor { kernel: code.kernel, arrays: Arrays::default(), accesses: BTreeMap::new(), epoch };
        let mut machine = Machine { setup, memory, obligations: Obligations::default(), blocks: BTreeMap::new() };
        if !code.may_enter(BlockId(0), Fact::TRUE, &mut machine.obligations) {
            return Ok(machine);
        }
        for block in 0..setup.grid.volume() {
            spend(cx, setup.block.volume() * (1 + code.kernel.registers.len() as u64 / 8))?;
            let state = |thread| ThreadState::new(&code.program, Epoch { block, thread, ..epoch });
            machine.advance(cx, (0..setup.block.volume() as usize).map(state).collect())?;
        }
        Ok(machine)
    }

    /// Runs the threads of one block as far as they can go without a choice.
    pub fn advance(&mut self, cx: &mut Context, mut states: Vec<ThreadState<'a>>) -> Result<(), Reason> {
        let (block, setup) = (states[0].epoch.block, self.setup);
        loop {
            states.iter_mut().filter(|state| !state.is_waiting).try_for_each(|state| self.run(cx, state))?;
            states.retain(|state| state.is_waiting);
            if pass_warp_operations(cx, &mut states, setup.block.volume() as usize)? {
                continue;
            } else if states.iter().any(|state| state.awaited().op.strength() != Strength::Plain) {
                self.blocks.insert(block, states);
                return Ok(());
            }
            for region in setup.regions(Space::Shared) {
                let accesses = self.memory.accesses.remove(&(region, block)).unwrap_or_default();
                races::find(cx, &accesses, &mut self.obligations)?;
            }
            if states.is_empty() {
                setup.regions(Space::Shared).for_each(|region| self.memory.arrays.forget((region, block)));
                return Ok(());
            }
            pass_barrier(cx, &mut states)?;
        }
    }

    /// Once every thread has ended.
    pub fn finish(mut self, cx: &mut Context) -> Result<(Arrays, Obligations), Reason> {
        for accesses in self.memory.accesses.values() {
            races::find(cx, accesses, &mut self.obligations)?;
        }
        Ok((self.memory.arrays, self.obligations))
    }

    /// Runs one thread until it waits or ends.
    fn run(&mut self, cx: &mut Context, state: &mut ThreadState) -> Result<(), Reason> {
        let (code, environment) = (self.setup.code, self.setup.environment(state.epoch));
        self.memory.epoch = state.epoch;
        while let Some((mut at, guard)) = state.current.take().or_else(|| self.enter_block(cx, state, environment)) {
            while (at.index as usize) < code.kernel.block(at.block).insts.len() {
                let is_done = self.try_instruction(cx, state, environment, at, guard);
                if !is_done.map_err(|reason| reason.at_line(code.kernel.location_of(at).line))? {
                    (state.current, state.is_waiting) = (Some((at, guard)), true);
                    return Ok(());
                }
                at.index += 1;
            }
            spend(cx, 1)?;
            if state.may_go_on(cx, at.block, guard)? {
                code.finish_block(cx, &state.thread, at.block, guard, &mut self.obligations)?;
                if let Some(trap) = state.leave_block(cx, at.block, guard)? {
                    code.may_enter(trap.to, cx.terms.and(guard, trap.condition), &mut self.obligations);
                }
            }
        }
        self.setup.regions(Space::Local).for_each(|region| self.memory.arrays.forget(self.memory.array(region)));
        Ok(())
    }

    /// False if the thread has to wait for others.
    fn try_instruction(
        &mut self,
        cx: &mut Context,
        state: &mut ThreadState,
        environment: Environment,
        at: InstId,
        guard: Fact,
    ) -> Result<bool, Reason> {
        let (code, inst) = (self.setup.code, self.setup.code.kernel.inst(at));
        let mut step =
            Step { cx, code, environment, memory: &mut self.memory, obligations: &mut self.obligations, guard };
        match (&inst.op, inst.op.strength()) {
            (Op::WarpSync | Op::Collective(_), _) if code.kernel.target.amd().is_some() => Err(Reason::Wavefront),
            (Op::Barrier(..) | Op::WarpSync | Op::Collective(_), _) if guard == Fact::TRUE => Ok(false),
            (Op::Barrier(..) | Op::WarpSync | Op::Collective(_), _) => Err(Reason::DataDependentBarrier),
            (_, Strength::Atomic(..)) => self.setup.atomics.run_if_it_commutes(&mut step, &mut state.thread, at),
            _ => step.run(&mut state.thread, inst).map(|()| true),
        }
    }

    fn enter_block(
        &mut self,
        cx: &mut Context,
        state: &mut ThreadState,
        environment: Environment,
    ) -> Option<(InstId, Fact)> {
        let (block, guard) = state.enter_block(cx)?;
        if self.setup.checks_invariants {
            for (clause, holds) in self.setup.code.invariants(cx, environment, &state.thread, block, guard) {
                match holds {
                    Ok(holds) => self.obligations.add(Claim::Clause(clause), cx.terms.and(guard, !holds)),
                    Err(reason) => _ = self.obligations.unmodelled.insert(Claim::Clause(clause), reason),
                }
            }
        }
        Some((InstId { block, index: 0 }, guard))
    }
}
