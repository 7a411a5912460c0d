//! Runs one group until it splits, waits, or has caught up with another.

use cufix_ir::address::{self, BufferId, Region};
use cufix_ir::{Collective, Op, Special, Terminator};

use super::contents::{FIRST_MALLOC, MALLOCS};
use super::happens_before::Epoch;
use super::lanes::Lanes;
use super::program::{Jump, Pc, Slot, Step};
use super::shadow::Event;
use super::state::{Executor, Group, Wait};
use crate::outcome::Ending;

/// What decoding an instruction costs, in units of one thread's arithmetic.
const DECODING: usize = 12;
const MAX_RECURSION: usize = 512;
const MAX_EVENTS: usize = 40_000_000;

impl Executor<'_, '_> {
    pub fn execute(&mut self, mut group: Group) -> Result<(), Ending> {
        let (program, is_tracking) = (self.machine.program, self.machine.tracking.is_some());
        let others = self.block.groups.iter().map(|other| if other.wait == Wait::Ready { other.pc } else { 0 });
        let others_at = others.min().unwrap_or(Pc::MAX);
        self.block.active.set(group.lanes, self.block.live);
        loop {
            let step = &program.steps[group.pc];
            if is_tracking {
                self.follow(step, group.lanes);
            }
            match (step.op, step.result) {
                (Some(&Op::Pure(op)), Some(result)) => {
                    self.machine.steps +=
                        (DECODING + self.block.registers.compute(op, result, &step.args, &self.block.active)) as u64;
                }
                (Some(op), _) => {
                    if let Some(wait) = self.perform(op, step, group)? {
                        self.block.add(Group { wait, ..group });
                        return Ok(());
                    } else if matches!(op, Op::NamedBarrier { .. }) {
                        return Ok(());
                    }
                }
                (None, _) => {
                    self.machine.spend(DECODING + self.block.active.count / 2)?;
                    match self.leave_block(step, group)? {
                        Some(next) if next.wait == Wait::Ready && next.pc < others_at && !self.yields(&next) => {
                            group = next
                        }
                        next => {
                            next.into_iter().for_each(|next| self.block.add(next));
                            return Ok(());
                        }
                    }
                    continue;
                }
            }
            group.pc += 1;
        }
    }

    /// Gives the group if it stays whole.
    fn leave_block(&mut self, step: &Step, mut group: Group) -> Result<Option<Group>, Ending> {
        let program = self.machine.program;
        match &step.jumps[..] {
            [] if matches!(program.kernel.block(step.id.block).end, Terminator::Trap) => Err(Ending::Rejected),
            [only] => {
                let is_retry = program.has_pipeline && only.to <= step.id.block && self.retries(group.lanes);
                let (is_spin_latch, version) = (is_retry || program.spins[step.id.block.index()], self.machine.version);
                let is_idle = is_spin_latch && std::mem::replace(&mut group.seen, version) == version;
                self.block.out_of_lockstep |= is_idle;
                Ok(self.jump(step, only, Group { wait: if is_idle { Wait::Polling } else { Wait::Ready }, ..group }))
            }
            [yes, no] => {
                let taken = self.block.registers.nonzero_lanes(step.args[0], &self.block.active);
                if taken == group.lanes || taken.is_empty() {
                    return Ok(self.jump(step, if taken.is_empty() { no } else { yes }, group));
                }
                self.run_together(group.lanes);
                for (jump, lanes) in [(yes, taken), (no, group.lanes - taken)] {
                    // Both edges may read the same temporaries, so neither part counts as alone.
                    self.block.active.set(lanes, self.block.all);
                    self.jump(step, jump, Group { lanes, ..group }).inspect(|&part| self.block.add(part));
                }
                Ok(None)
            }
            _ => {
                self.block.live = self.block.live - group.lanes;
                Ok(None)
            }
        }
    }

    fn jump(&mut self, from: &Step, jump: &Jump, group: Group) -> Option<Group> {
        // Lanes that meet at a join run it once.
        let joins = self.block.groups.iter().any(|other| other.pc == self.machine.program.starts[jump.to.index()]);
        self.block.visits[jump.to.index()] += u32::from(!joins);
        if self.machine.program.is_bare_exit(jump.to) {
            self.block.live = self.block.live - group.lanes;
            return None;
        }
        if self.machine.tracking.is_some() {
            self.follow_jump(jump, group.lanes);
        }
        jump.moves.iter().for_each(|&(to, from)| self.block.registers.copy(to, from, &self.block.active));
        if self.machine.samples.is_some() {
            self.sample_carried(from.id.block, jump.to);
        }
        self.machine.steps += (jump.moves.len() * (4 + self.block.active.count / 4)) as u64;
        Some(Group { pc: self.machine.program.starts[jump.to.index()], ..group })
    }

    #[inline]
    fn run_together(&mut self, lanes: Lanes) {
        if self.machine.program.is_lockstep {
            self.block.clocks.meet(lanes, self.machine.history.now());
        }
    }

    /// Starts a new epoch for a step that touches memory.
    pub fn tick(&mut self, pc: Pc) -> Result<Epoch, Ending> {
        self.run_together(self.block.active.lanes);
        let iteration = self.block.visits[self.machine.program.steps[pc].id.block.index()];
        self.machine.history.events.push(Event {
            pc: pc as u32,
            block: self.block.clocks.slot,
            iteration,
            is_uniform_store: false,
        });
        if self.machine.history.events.len() > MAX_EVENTS {
            Err(Ending::OutOfSteps)
        } else {
            Ok(self.machine.history.now())
        }
    }

    pub fn set_result(&mut self, step: &Step, value: u64) {
        step.result.inspect(|&result| self.block.registers.set(result, &self.block.active, value));
    }

    /// Works out a value for each active thread, in the order in which their atomics take effect.
    pub fn set_results(
        &mut self,
        step: &Step,
        mut value: impl FnMut(&mut Self, usize) -> Result<u64, Ending>,
    ) -> Result<(), Ending> {
        let mut threads: Vec<usize> = self.block.active.threads().collect();
        if self.machine.is_reversed() {
            threads.reverse();
        }
        let mut values = vec![0; self.block.threads];
        for thread in threads {
            values[thread] = value(self, thread)?;
        }
        step.result
            .inspect(|&result| self.block.registers.set_each(result, &self.block.active, |thread| values[thread]));
        self.machine.spend(40 + 4 * self.block.active.count)
    }

    pub fn arg(&self, step: &Step, index: usize, thread: usize) -> u64 {
        self.block.registers.get(step.args[index], thread)
    }

    /// Gives what the group has to wait for, if anything. A named barrier places the group itself.
    fn perform(&mut self, op: &Op, step: &Step, group: Group) -> Result<Option<Wait>, Ending> {
        self.machine.steps += DECODING as u64;
        if self.machine.trace.is_some() {
            self.record(op, step);
        }
        match *op {
            Op::Pure(_) => {}
            Op::Special(special) => self.special(special, step),
            Op::Param(index) => self.set_result(step, self.machine.launch.args.get(index).copied().unwrap_or(0)),
            Op::Undefined(ty) => self.set_result(step, ty.nearest(f64::from(u8::from(self.machine.perturbed)))),
            Op::Unspecified(_) => {
                step.result.inspect(|&result| self.block.registers.copy(result, step.args[0], &self.block.active));
            }
            Op::Load(ty, strength) => self.watch(step, ty, |this| this.load(step, group.pc, ty, strength))?,
            Op::Store(ty, strength) => self.watch(step, ty, |this| this.store(step, group.pc, ty, strength))?,
            Op::Atomic(op, ty, scope, order) => {
                self.watch(step, ty, |this| this.atomic(step, group.pc, op, ty, scope, order))?
            }
            Op::Copy(_) | Op::Set | Op::AsyncCopy => self.transfer(op, step, group.pc)?,
            Op::AsyncCommit => self.commit_copies(group.lanes),
            Op::AsyncWait => self.await_groups(group.lanes, step.args[0])?,
            Op::Malloc => self.set_results(step, |this, thread| {
                this.machine.mallocs.push(this.arg(step, 0, thread));
                let number = this.machine.mallocs.len() as u32 - 1;
                Ok(if number < MALLOCS { address::of_buffer(BufferId(FIRST_MALLOC + number)) } else { 0 })
            })?,
            Op::Free => self.free(step, group.pc)?,
            Op::Launch(Some(child)) => self.launch_child(child, step, group.pc)?,
            Op::External(_) => self.set_result(step, 0),
            // No run shows what these do. They keep the prover from a proof or a removal that they could spoil.
            Op::Print { .. } | Op::Texture | Op::Surface { .. } | Op::Launch(None) | Op::AwaitGrids | Op::Progress => {}
            Op::Barrier(..) => return Ok(Some(Wait::Barrier)),
            Op::GridSync => return Ok(Some(Wait::Grid)),
            Op::NamedBarrier { waits } => self.named_barrier(group, waits),
            Op::Bulk(bulk) => self.bulk(bulk, step, group.pc)?,
            Op::Product(_) | Op::TensorMemory(_) if op.effects().waits && self.gathered(group) != group.lanes => {
                self.block.out_of_lockstep = true;
                return Ok(Some(Wait::Aligned));
            }
            Op::Product(product) => self.product(product, step, group.pc)?,
            Op::TensorMemory(operation) => self.tensor_memory(operation, step, group.pc)?,
            Op::UseResult => self.use_result(step, group.pc)?,
            Op::ProxyFence => {
                let (now, is_cumulative) = (self.machine.history.now(), !self.machine.settings.strict);
                let rows = self.block.clocks.proxy_fence(group.lanes, now, is_cumulative);
                self.charge_clocks(rows)?;
            }
            Op::Cluster(operation) => return self.cluster(operation, step, group),
            Op::PhaseBarrier(phase) => self.phase_barrier(phase, step, group.pc)?,
            Op::Collective(collective @ (Collective::WavefrontShuffle | Collective::WavefrontBallot)) => {
                self.wavefront_exchange(collective, step, group.lanes);
            }
            Op::WarpSync if self.machine.program.kernel.target.amd().is_some() => {
                self.run_together(group.lanes);
                self.count_pass(group);
            }
            Op::WarpSync | Op::Collective(_) => {
                self.check_callers(group);
                match *op {
                    _ if !(self.named_lanes(group) - group.lanes).is_empty() => return Ok(Some(Wait::Warp)),
                    Op::Collective(collective) => self.exchange(collective, &[group]),
                    _ => self.warp_sync(&[group]),
                }
            }
            Op::Fence(scope) => {
                self.run_together(group.lanes);
                let now = self.machine.history.now();
                let copied: usize = group.lanes.iter().map(|thread| self.block.clocks.fence(thread, scope, now)).sum();
                self.machine.spend(100 * copied)?;
            }
            Op::Site(_) => {
                self.block.sites.pass(group.pc, self.machine.history.now(), group.lanes);
                self.count_pass(group);
            }
            Op::Returning => self.returning(step, group.lanes),
            Op::Assume if self.block.registers.nonzero_lanes(step.args[0], &self.block.active) != group.lanes => {
                return Err(Ending::Rejected);
            }
            Op::Assume => {}
            Op::PushFrame(ref saved) | Op::PopFrame(ref saved) => {
                let slots =
                    self.machine.program.long_lived[saved.start as usize..saved.end as usize].iter().flatten().copied();
                self.change_frame(&slots.collect::<Vec<Slot>>(), matches!(op, Op::PushFrame(_)), group.lanes)?;
            }
            Op::FrameAddress => self.set_results(step, |this, thread| {
                let (start, depth) = (this.arg(step, 0, thread), this.block.frames.get(thread).map_or(0, Vec::len));
                let Region::Object(id) = address::split(start).0 else { return Ok(start) };
                Ok(start + depth as u64 * this.machine.program.kernel.object(id).bytes.unwrap_or(0))
            })?,
            Op::Unsupported(ref what) => return Err(Ending::Unsupported(step.id, what.clone())),
        }
        Ok(None)
    }

    pub fn count_pass(&mut self, group: Group) {
        let (block, visited) = (&*self.block, self.machine.program.steps[group.pc].id.block);
        self.machine.pass_counts.count(
            group.pc,
            block.visits[visited.index()],
            group.lanes,
            block.all - block.returned,
            block.all,
        );
    }

    fn special(&mut self, special: Special, step: &Step) {
        let launch = self.machine.launch;
        let value = match (special, step.result) {
            (Special::ThreadIdx(axis), Some(result)) if launch.block.0[axis] > 1 => {
                let (inner, extent) = (launch.block.0[..axis].iter().product::<u32>(), launch.block.0[axis]);
                return self
                    .block
                    .registers
                    .set_each(result, &self.block.active, |thread| (thread as u32 / inner % extent).into());
            }
            (Special::ThreadIdx(_), _) => 0,
            (Special::BlockIdx(axis), _) => launch.grid.coordinates(self.block.index).0[axis].into(),
            (Special::BlockDim(axis), _) => launch.block.0[axis].into(),
            (Special::GridDim(axis), _) => launch.grid.0[axis].into(),
            (Special::ClusterDim(axis), _) => launch.cluster.0[axis].into(),
            (Special::DynamicSharedBytes, _) => launch.shared.unwrap_or(48 << 10),
            // It speeds up, so that loops which wait for a time come to an end.
            (Special::Clock, _) => {
                self.machine.clock_reads += 1 + u64::from(self.machine.perturbed);
                self.machine.clock_reads.wrapping_pow(2).wrapping_mul(997)
            }
        };
        self.set_result(step, value);
    }

    fn change_frame(&mut self, slots: &[Slot], pushes: bool, lanes: Lanes) -> Result<(), Ending> {
        let block = &mut *self.block;
        block.frames.resize(block.threads, Vec::new());
        if pushes {
            lanes.iter().for_each(|thread| {
                block.frames[thread].push(slots.iter().map(|&slot| block.registers.get(slot, thread)).collect())
            });
        } else {
            for (at, &slot) in slots.iter().enumerate() {
                block
                    .registers
                    .set_each(slot, &block.active, |thread| block.frames[thread].last().map_or(0, |frame| frame[at]));
            }
            lanes.iter().for_each(|thread| _ = block.frames[thread].pop());
        }
        if lanes.iter().any(|thread| block.frames[thread].len() > MAX_RECURSION) {
            return Err(Ending::OutOfSteps);
        }
        self.machine.spend((20 + 4 * slots.len()) * lanes.count())
    }
}
