//! Runs every thread of one launch on symbolic memory, each until it has to wait for others.

use std::collections::{BTreeMap, BTreeSet};

use cufix_ir::address::Region;
use cufix_ir::{BlockId, Dim3, Inst, InstId, ObjectId, Op, Space, Strength, Terminator, Ty};

use super::arrays::{Arrays, Change, Home};
use super::atomics::Atomics;
use super::races::{self, Access, Kind, Moment};
use crate::contract::Claim;
use crate::contract::algebra::{TRUE, Term};
use crate::contract::launch::Start;
use crate::contract::memory::{Memory, Place, space};
use crate::contract::paths::{Code, Duties, Frontier, Path, Position, Step};
use crate::contract::solver::Logic;
use crate::contract::values::Value;

/// Of one thread's loops, the rounds that it enters only for some data.
const MOST_DOUBTFUL_ROUNDS: u32 = 64;

pub struct Thread {
    pub moment: Moment,
    frontier: Frontier,
    /// The next instruction of the path that is running.
    pub current: Option<(InstId, Path)>,
    pub is_waiting: bool,
    /// Some path has left the kernel.
    has_exited: bool,
    doubtful_rounds: u32,
    /// The guard with which it last went round each loop.
    last_rounds: BTreeMap<BlockId, Term>,
}

impl Thread {
    /// Goes past the instruction that it waits at.
    pub fn resume(&mut self, inst: &Inst, result: Value) {
        if let Some((at, path)) = &mut self.current {
            path.set(inst.result, result);
            (at.index, self.is_waiting) = (at.index + 1, false);
        }
    }
}

/// Memory, as one thread uses it.
pub struct Accessor<'a> {
    pub code: &'a Code<'a>,
    pub arrays: Arrays,
    accesses: BTreeMap<Home, Vec<Access>>,
    pub moment: Moment,
}

impl Accessor<'_> {
    pub fn home(&self, region: Region) -> Home {
        match space(self.code.kernel, region) {
            Space::Shared => (region, self.moment.block),
            Space::Local => (region, self.moment.block << 10 | self.moment.thread as u64),
            Space::Global | Space::Constant => (region, 0),
        }
    }

    pub fn record(&mut self, (region, offset): Place, kind: Kind, guard: Term) -> Home {
        let home = self.home(region);
        if space(self.code.kernel, region) != Space::Local {
            self.accesses.entry(home).or_default().push(Access { at: self.moment, kind, offset, guard });
        }
        home
    }
}

impl Memory for Accessor<'_> {
    fn load(&mut self, logic: &mut Logic, place: Place, ty: Ty, guard: Term) -> Result<Value, String> {
        let home = self.record(place, Kind::Read, guard);
        self.arrays.load(logic, self.code.kernel, home, place.1, ty)
    }

    fn store(&mut self, logic: &mut Logic, place: Place, ty: Ty, value: Value, guard: Term) -> Result<(), String> {
        let home = self.record(place, Kind::Write(value, ty), guard);
        self.arrays.change(logic, self.code.kernel, home, Change { offset: place.1, ty, value, guard, op: None })
    }

    fn anything(&mut self, logic: &mut Logic, ty: Ty) -> Value {
        logic.unknown("undefined", ty, &[])
    }
}

/// What stays the same from one schedule to the next.
pub struct Setting<'a> {
    pub code: &'a Code<'a>,
    pub start: &'a Start,
    pub grid: Dim3,
    pub block: Dim3,
    pub atomics: Atomics,
    pub checks_invariants: bool,
}

impl Setting<'_> {
    pub fn position(&self, moment: Moment) -> Position<'_> {
        let index = |extents: Dim3, linear: u64| extents.coordinates(linear).0.map(|at| Value::Bits(at.into()));
        let (thread, block) = (index(self.block, moment.thread as u64), index(self.grid, moment.block));
        Position { kernel: self.code.kernel, start: self.start, thread, block }
    }
}

pub struct Machine<'a> {
    pub setting: &'a Setting<'a>,
    pub memory: Accessor<'a>,
    pub duties: Duties,
    /// The threads that have not ended, by block.
    pub blocks: BTreeMap<u64, Vec<Thread>>,
}

impl<'a> Machine<'a> {
    /// Runs until all that is left waits for an atomic whose order matters.
    pub fn launch(logic: &mut Logic, setting: &'a Setting<'a>) -> Result<Machine<'a>, String> {
        let (code, moment) = (setting.code, Moment::default());
        let memory = Accessor { code, arrays: Arrays::default(), accesses: BTreeMap::new(), moment };
        let mut machine = Machine { setting, memory, duties: Duties::default(), blocks: BTreeMap::new() };
        for block in 0..setting.grid.volume() {
            logic.spend(setting.block.volume() * (1 + code.kernel.registers.len() as u64 / 8))?;
            let threads = (0..setting.block.volume() as usize).map(|thread| Thread {
                moment: Moment { block, thread, ..moment },
                frontier: code.entry(TRUE, &mut machine.duties),
                current: None,
                is_waiting: false,
                has_exited: false,
                doubtful_rounds: 0,
                last_rounds: BTreeMap::new(),
            });
            let threads = threads.collect();
            machine.advance(logic, threads)?;
        }
        Ok(machine)
    }

    /// Runs the threads of one block as far as they can go without a choice.
    pub fn advance(&mut self, logic: &mut Logic, mut threads: Vec<Thread>) -> Result<(), String> {
        let (block, kernel) = (threads[0].moment.block, self.setting.code.kernel);
        let shared = (0..kernel.objects.len() as u32).map(|id| Region::Object(ObjectId(id)));
        let shared: BTreeSet<Region> = shared.filter(|&region| kernel.is_shared(region)).collect();
        loop {
            threads.iter_mut().filter(|thread| !thread.is_waiting).try_for_each(|thread| self.run(logic, thread))?;
            threads.retain(|thread| thread.is_waiting);
            if self.meet_in_warps(logic, &mut threads)? {
                continue;
            } else if threads.iter().any(|thread| self.awaited(thread).op.strength() != Strength::Plain) {
                self.blocks.insert(block, threads);
                return Ok(());
            }
            for &region in &shared {
                let accesses = self.memory.accesses.remove(&(region, block)).unwrap_or_default();
                races::find(logic, &accesses, &mut self.duties)?;
            }
            if threads.is_empty() {
                shared.iter().for_each(|&region| self.memory.arrays.forget((region, block)));
                return Ok(());
            }
            self.meet_at_barrier(logic, &mut threads)?;
        }
    }

    /// Once every thread has ended.
    pub fn finish(mut self, logic: &mut Logic) -> Result<(Arrays, Duties), String> {
        for accesses in self.memory.accesses.values() {
            races::find(logic, accesses, &mut self.duties)?;
        }
        Ok((self.memory.arrays, self.duties))
    }

    pub fn awaited(&self, thread: &Thread) -> &'a Inst {
        let (at, _) = thread.current.as_ref().expect("a waiting thread stands at an instruction");
        self.setting.code.kernel.inst(*at)
    }

    fn run(&mut self, logic: &mut Logic, thread: &mut Thread) -> Result<(), String> {
        let (setting, code) = (self.setting, self.setting.code);
        let position = &setting.position(thread.moment);
        self.memory.moment = thread.moment;
        while let Some((mut at, mut path)) = self.next_path(logic, thread, position)? {
            let block = code.kernel.block(at.block);
            while let Some(inst) = block.insts.get(at.index as usize) {
                let mut step = Step { logic, code, position, memory: &mut self.memory, duties: &mut self.duties };
                let is_done = match inst.op {
                    Op::Barrier(_) | Op::WarpSync | Op::Collective(_) if path.guard != TRUE => {
                        Err("whether a thread gets to a barrier or a shuffle depends on the data".to_owned())
                    }
                    Op::Barrier(_) | Op::WarpSync | Op::Collective(_) => Ok(false),
                    _ if matches!(inst.op.strength(), Strength::Atomic(..)) => {
                        setting.atomics.run_if_free(&mut step, (at, inst), &mut path)
                    }
                    _ => step.run(inst, &mut path).map(|()| true),
                };
                if !is_done.map_err(|why| format!("{why} (line {})", code.kernel.place_of(at).line))? {
                    (thread.current, thread.is_waiting) = (Some((at, path)), true);
                    return Ok(());
                }
                at.index += 1;
            }
            logic.spend(1)?;
            thread.has_exited |= matches!(block.end, Terminator::Exit);
            let goes_round = code.kernel.loops.iter().any(|found| found.latch == at.block);
            if goes_round && path.guard != TRUE && thread.last_rounds.insert(at.block, path.guard) != Some(path.guard) {
                if logic.rules_out(path.guard) {
                    continue;
                }
                thread.doubtful_rounds += 1;
                if thread.doubtful_rounds > MOST_DOUBTFUL_ROUNDS {
                    let line = code.kernel.spans.place(block.end_span).line;
                    return Err(format!("the number of rounds of the loop at line {line} is not known"));
                }
            }
            code.leave(logic, at.block, path, &mut thread.frontier, &mut self.duties)?;
        }
        for id in (0..code.kernel.objects.len() as u32)
            .map(ObjectId)
            .filter(|&id| code.kernel.object(id).space == Space::Local)
        {
            self.memory.arrays.forget(self.memory.home(Region::Object(id)));
        }
        Ok(())
    }

    fn next_path(
        &mut self,
        logic: &mut Logic,
        thread: &mut Thread,
        position: &Position,
    ) -> Result<Option<(InstId, Path)>, String> {
        if thread.current.is_some() {
            return Ok(thread.current.take());
        }
        let Some((block, mut path)) = thread.frontier.0.pop_first() else { return Ok(None) };
        if thread.frontier.0.is_empty() && !thread.has_exited {
            path.guard = TRUE;
        }
        let code = self.setting.code;
        for (clause, _, spec) in
            code.contract.invariants.iter().filter(|it| it.1 == block && self.setting.checks_invariants)
        {
            match code.invariant(logic, position, spec, &path) {
                Ok(holds) => self.duties.add(Claim::Clause(*clause), logic.terms.and_not(path.guard, holds)),
                Err(why) => _ = self.duties.unmodelled.insert(Claim::Clause(*clause), why),
            }
        }
        Ok(Some((InstId { block, index: 0 }, path)))
    }
}
