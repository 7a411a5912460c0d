//! Loads, stores, atomics and copies.

use std::collections::VecDeque;
use std::ops::Range;

use cufix_ir::address::{self, Region};
use cufix_ir::{AtomicOp, BinOp, Op, Order, Pure, Scope, Space, Strength, Ty};

use super::contents::{self, FIRST_MALLOC};
use super::lanes::Lanes;
use super::pages::{Mark, PAGE, low_bytes};
use super::program::{Pc, Slot, Step};
use super::schedule::Run;
use super::shadow::{Checker, Touch};
use crate::{Ending, OutOfBounds};

/// In units of one thread's arithmetic.
const ACCESS_COST: usize = 12;
const PAGE_COST: usize = 600;
const MAX_PAGES: usize = 400_000;
const MAX_PRIVATE_BYTES: u64 = 256 << 20;

/// The addresses of one object or buffer.
#[derive(Clone)]
pub struct Window {
    region: Region,
    space: Space,
    start: u64,
    inside: Range<u64>,
}

impl Default for Window {
    fn default() -> Window {
        Window { region: Region::Nowhere, space: Space::Global, start: 0, inside: 0..0 }
    }
}

/// One thread's asynchronous copies, by the words that they write.
#[derive(Default)]
pub struct Flight {
    open: Vec<(Pc, u64)>,
    committed: VecDeque<Vec<(Pc, u64)>>,
}

impl Flight {
    pub fn commit(&mut self) {
        self.committed.push_back(std::mem::take(&mut self.open));
    }
}

fn updated(op: AtomicOp, ty: Ty, old: u64, value: u64, replacement: u64) -> u64 {
    match op {
        AtomicOp::Apply(op) => Pure::Bin(op, ty).eval(old, value, 0),
        AtomicOp::AddPair(half) => [0, 16]
            .map(|at| Pure::Bin(BinOp::Add, half).eval(old >> at & 0xffff, value >> at & 0xffff, 0) << at)
            .iter()
            .sum(),
        AtomicOp::Exchange => value,
        AtomicOp::CompareSwap if old == value => replacement,
        AtomicOp::CompareSwap => old,
        AtomicOp::Increment if old >= value => 0,
        AtomicOp::Increment => old + 1,
        AtomicOp::Decrement if old == 0 || old > value => value,
        AtomicOp::Decrement => old - 1,
    }
}

impl Run<'_, '_> {
    /// Points the block's window at the address, and tells whether the access may go ahead.
    #[inline(always)]
    fn locate(&mut self, mark: Mark, address: u64, width: usize, writes: bool) -> Result<bool, Ending> {
        let inside = &self.block.window.inside;
        if inside.start <= address && address.saturating_add(width as u64) <= inside.end {
            Ok(true)
        } else {
            self.move_window(mark, address, width, writes)
        }
    }

    #[inline(never)]
    fn move_window(&mut self, mark: Mark, address: u64, width: usize, writes: bool) -> Result<bool, Ending> {
        let (program, launch, (region, offset)) = (self.machine.program, self.machine.launch, address::split(address));
        let access = self.machine.history.access(program, mark, writes);
        let (space, size) = match region {
            Region::Object(id) => {
                let object = program
                    .kernel
                    .objects
                    .get(id.0 as usize)
                    .filter(|object| (object.space == Space::Shared) == address::is_shared(address));
                let object = object.ok_or(Ending::Fault(access.inst))?;
                let depth = if object.space == Space::Local {
                    self.block.frames.iter().map(Vec::len).max().unwrap_or(0)
                } else {
                    0
                };
                (
                    object.space,
                    object
                        .bytes
                        .or(launch.shared.filter(|_| object.space == Space::Shared))
                        .map(|bytes| bytes * (1 + depth as u64)),
                )
            }
            Region::Buffer(id) if id.0 >= FIRST_MALLOC => {
                (Space::Global, self.machine.mallocs.get((id.0 - FIRST_MALLOC) as usize).copied())
            }
            Region::Buffer(id) => (Space::Global, launch.buffer_bytes.get(id.0 as usize).copied().flatten()),
            // Under `--strict` what comes after a wild access counts too.
            Region::Nowhere if self.machine.settings.strict => {
                self.machine.fault.get_or_insert(access.inst);
                return Ok(false);
            }
            Region::Nowhere => return Err(Ending::Fault(access.inst)),
        };
        let start = address.wrapping_sub(offset as u64);
        let reach: u64 = if space == Space::Shared { 1 << 20 } else { 1 << 39 };
        self.block.window = Window {
            region,
            space,
            start,
            inside: size.map_or(start - reach..start + reach, |size| start..start + size.min(reach)),
        };
        let Some(size) = size.filter(|&size| offset < 0 || offset as u64 + width as u64 > size) else {
            return Ok(true);
        };
        self.machine.out_of_bounds.entry(access.inst).or_insert(OutOfBounds {
            access,
            region,
            offset,
            bytes: width as u32,
            size,
        });
        self.machine.steps += 4 * ACCESS_COST as u64;
        Ok(space != Space::Local)
    }

    /// The word at this address in a thread's own copy of the object in the window.
    #[inline]
    fn private(&mut self, mark: Mark, address: u64) -> Result<&mut [u8; 8], Ending> {
        let (block, program) = (&mut *self.block, self.machine.program);
        let Region::Object(id) = block.window.region else { unreachable!("private memory is made of objects") };
        let (size, offset) = (program.kernel.object(id).bytes.unwrap_or(1).max(1), address - block.window.start);
        let level = if offset < size { 0 } else { offset / size };
        let (bytes, needed) = (&mut block.private[id.0 as usize], (level + 1) * block.threads as u64 * size + 8);
        if needed > bytes.len() as u64 {
            if needed > MAX_PRIVATE_BYTES {
                let inst = program.steps[self.machine.history.pc_at(mark.time)].id;
                return Err(Ending::Unsupported(inst, format!("a local array of {size} bytes in each thread")));
            }
            self.machine.steps += needed / 16;
            bytes.resize(needed as usize, u8::from(self.machine.perturbed));
        }
        let at = (level * block.threads as u64 + mark.thread() as u64) * size + offset - level * size;
        Ok(bytes[at as usize..].first_chunk_mut().expect("private memory is padded"))
    }

    /// Reads the value, and replaces it if `change` gives another.
    #[inline(always)]
    fn visit(
        &mut self,
        mark: Mark,
        address: u64,
        ty: Ty,
        reads: bool,
        change: impl Fn(u64) -> Option<u64>,
    ) -> Result<u64, Ending> {
        let (width, at) = (ty.bytes() as usize, address as usize % PAGE);
        if !self.locate(mark, address, width, !reads)? {
            return Ok(0);
        }
        let space = self.block.window.space;
        if space == Space::Local {
            let (bytes, own) = (self.private(mark, address)?, low_bytes(width));
            let word = u64::from_le_bytes(*bytes);
            change(word & ty.mask()).inspect(|new| *bytes = (word & !own | new & own).to_le_bytes());
            return Ok(word & ty.mask());
        } else if at + width > PAGE {
            return self.visit_bytes(mark, address, width, reads, &change);
        }
        let (machine, block) = (&mut *self.machine, &mut *self.block);
        let page = if space == Space::Shared { block.shared.page(address) } else { machine.global.page(address) };
        let was_known = page.knows(at, width);
        if reads && !was_known {
            let step = &machine.program.steps[machine.history.pc_at(mark.time)];
            if space == Space::Shared {
                machine.uninitialised.insert(step.id);
            } else if step.takes_ticket && machine.skipped_blocks > 0 {
                page.complete(at, width, machine.skipped_blocks);
            } else {
                let counted = step.polls || step.guesses || matches!(step.op, Some(Op::Atomic(..)));
                page.complete(
                    at,
                    width,
                    contents::initial(machine.program.kernel, machine.launch, address, ty, counted),
                );
            }
        }
        let is_junk = machine.perturbed && !was_known && space == Space::Shared;
        let old = if is_junk { ty.nearest(1.0) } else { page.read(at, width) & ty.mask() };
        let new = change(old);
        new.inspect(|&new| page.write(at, width, new));
        if space != Space::Constant {
            machine.accesses += 1;
            let touch = Touch { mark, address, width, writes: new.is_some(), repeats: was_known && new == Some(old) };
            let mut checker = Checker {
                program: machine.program,
                history: &mut machine.history,
                clocks: &block.clocks,
                sites: &block.sites,
            };
            page.cells(at, width).iter_mut().for_each(|cell| checker.check(cell, touch));
        }
        Ok(old)
    }

    /// For an access that straddles two pages.
    #[cold]
    fn visit_bytes(
        &mut self,
        mark: Mark,
        address: u64,
        width: usize,
        reads: bool,
        change: &dyn Fn(u64) -> Option<u64>,
    ) -> Result<u64, Ending> {
        let mut old = 0;
        for byte in (0..width as u64).filter(|_| reads) {
            old |= self.read(mark, address + byte, Ty::Int(8))? << (8 * byte);
        }
        for (byte, value) in (0..width as u64).zip(change(old).into_iter().flat_map(u64::to_le_bytes)) {
            self.write(mark, address + byte, Ty::Int(8), value.into())?;
        }
        Ok(old)
    }

    #[inline]
    pub fn read(&mut self, mark: Mark, address: u64, ty: Ty) -> Result<u64, Ending> {
        self.visit(mark, address, ty, true, |_| None)
    }

    #[inline]
    pub fn write(&mut self, mark: Mark, address: u64, ty: Ty, value: u64) -> Result<u64, Ending> {
        self.visit(mark, address, ty, false, |_| Some(value))
    }

    fn pay(&mut self, accesses: usize) -> Result<(), Ending> {
        let pages = self.machine.global.len();
        if pages > MAX_PAGES {
            return Err(Ending::OutOfSteps);
        }
        let added = pages - std::mem::replace(&mut self.machine.paid_pages, pages);
        self.machine.spend(ACCESS_COST * accesses + PAGE_COST * added)
    }

    pub fn load(&mut self, step: &Step, pc: Pc, ty: Ty, strength: Strength) -> Result<(), Ending> {
        let (now, Some(result)) = (self.tick(pc)?, step.result) else { return Ok(()) };
        if strength != Strength::Plain && !self.machine.released.is_empty() {
            return self.give_each(step, |run, thread| {
                let value = run.read(Mark::new(now, thread), run.arg(step, 0, thread), ty);
                run.acquire(thread, run.arg(step, 0, thread));
                value
            });
        }
        let active = std::mem::take(&mut self.block.active);
        let ends =
            [active.threads().next(), active.threads().next_back()].map(|thread| Mark::new(now, thread.unwrap_or(0)));
        match self.block.registers.shared(step.args[0]) {
            // The first and the last thread stand for all that read one place.
            Some(address)
                if self.locate(ends[0], address, ty.bytes() as usize, false)?
                    && self.block.window.space != Space::Local =>
            {
                let before = self.machine.accesses;
                let value = self.read(ends[0], address, ty).and(self.read(ends[1], address, ty))?;
                self.machine.accesses = before + (self.machine.accesses - before) / 2 * active.count as u64;
                self.block.registers.set(result, &active, value);
                self.pay(2)?;
            }
            _ => {
                let mut values = self.block.registers.take(result, &active);
                for run in &active.runs {
                    for thread in run.clone() {
                        values[thread] = self.read(Mark::new(now, thread), self.arg(step, 0, thread), ty)?;
                    }
                }
                self.block.registers.put(result, values);
                self.pay(active.count)?;
            }
        }
        self.block.active = active;
        Ok(())
    }

    pub fn store(&mut self, step: &Step, pc: Pc, ty: Ty, strength: Strength) -> Result<(), Ending> {
        let (now, active) = (self.tick(pc)?, std::mem::take(&mut self.block.active));
        self.machine.history.events[now as usize].is_unanimous =
            active.alone && step.args.iter().all(|&arg| self.block.registers.shared(arg).is_some());
        for thread in active.threads() {
            let (address, value) = (self.arg(step, 0, thread), self.arg(step, 1, thread));
            let old = self.write(Mark::new(now, thread), address, ty, value)?;
            if strength != Strength::Plain {
                self.machine.version += u64::from(old != value);
                self.release(thread, address, strength);
            }
        }
        self.block.active = active;
        self.pay(self.block.active.count)
    }

    pub fn atomic(
        &mut self,
        step: &Step,
        pc: Pc,
        op: AtomicOp,
        ty: Ty,
        scope: Scope,
        order: Order,
    ) -> Result<(), Ending> {
        let now = self.tick(pc)?;
        self.give_each(step, |run, thread| {
            let [address, value, replacement] = [0, 1, step.args.len() - 1].map(|index| run.arg(step, index, thread));
            let change =
                |old| (op != AtomicOp::CompareSwap || old == value).then(|| updated(op, ty, old, value, replacement));
            let old = run.visit(Mark::new(now, thread), address, ty, true, change)?;
            let takes_lock = op == AtomicOp::CompareSwap && step.polls && !order.acquire;
            if takes_lock && run.machine.settings.strict {
                run.machine
                    .released
                    .get(&run.location(address))
                    .inspect(|released| run.block.clocks.observe(thread, released));
            } else if step.is_used {
                run.acquire(thread, address);
            }
            if let Some(new) = change(old) {
                run.machine.version += u64::from(new != old);
                run.release(thread, address, Strength::Atomic(scope, order));
            }
            Ok(old)
        })?;
        self.pay(2 * self.block.active.count)
    }

    /// Each block has shared memory of its own at the same addresses.
    fn location(&self, address: u64) -> u64 {
        if address::is_shared(address) { address | u64::from(self.block.clocks.slot) << 31 | 1 << 63 } else { address }
    }

    fn acquire(&mut self, thread: usize, address: u64) {
        if let Some(released) = self.machine.released.get(&self.location(address)) {
            self.block.clocks.acquire(thread, released);
            self.machine.steps += 20 * released.size() as u64;
        }
    }

    fn release(&mut self, thread: usize, address: u64, strength: Strength) {
        if let Strength::Atomic(scope, Order { release: true, .. }) = strength {
            self.block.clocks.fence(thread, scope, self.machine.history.now());
        }
        if self.block.clocks.has_fenced(thread) {
            let released = self.machine.released.entry(self.location(address)).or_default();
            self.block.clocks.release(thread, released);
            self.machine.steps += 100 + 20 * released.size() as u64;
        }
    }

    /// `Copy`, `Set` and `AsyncCopy`.
    pub fn transfer(&mut self, op: &Op, step: &Step, pc: Pc) -> Result<(), Ending> {
        let now = self.tick(pc)?;
        for thread in self.block.active.lanes.iter() {
            let [to, from, bytes, read] = [0, 1, 2, step.args.len() - 1].map(|index| self.arg(step, index, thread));
            let ty =
                if (to | bytes | read | if *op == Op::Set { 0 } else { from }) % 4 == 0 { Ty::I32 } else { Ty::Int(8) };
            self.pay((bytes / u64::from(ty.bytes())).min(1 << 40) as usize * 4)?;
            let (mark, offsets) = (Mark::new(now, thread), (0..bytes).step_by(ty.bytes() as usize));
            for offset in offsets {
                let value = match op {
                    Op::Set => (from & 0xff) * 0x0101_0101 & ty.mask(),
                    _ if offset >= read => 0,
                    _ => self.read(mark, from.wrapping_add(offset), ty)?,
                };
                self.write(
                    if *op == Op::AsyncCopy { mark.flying() } else { mark },
                    to.wrapping_add(offset),
                    ty,
                    value,
                )?;
                if *op == Op::AsyncCopy && offset % 4 == 0 {
                    self.block.flights.entry(thread).or_default().open.push((pc, to.wrapping_add(offset)));
                }
            }
        }
        Ok(())
    }

    /// Completes asynchronous copies: all of them, or all but the latest `kept` groups.
    pub fn land(&mut self, lanes: Lanes, kept: Option<Slot>) -> Result<(), Ending> {
        let mut times: Vec<(Pc, u32)> = Vec::new();
        for thread in lanes.iter() {
            let Some(flight) = self.block.flights.get_mut(&thread) else { continue };
            if kept.is_none() {
                flight.commit();
            }
            let due = flight
                .committed
                .len()
                .saturating_sub(kept.map_or(0, |kept| self.block.registers.get(kept, thread) as usize));
            for (pc, address) in flight.committed.drain(..due).flatten().collect::<Vec<_>>() {
                let time = times
                    .iter()
                    .find(|(known, _)| *known == pc)
                    .map_or_else(|| self.tick(pc), |&(_, time)| Ok(time))?;
                times.extend((!times.contains(&(pc, time))).then_some((pc, time)));
                for cell in self.block.shared.page(address).cells(address as usize % PAGE & !3, 4) {
                    cell.writes
                        .iter_mut()
                        .filter(|mark| mark.is_flying() && mark.thread() == thread)
                        .for_each(|mark| *mark = Mark::new(time, thread));
                }
            }
        }
        Ok(())
    }
}
