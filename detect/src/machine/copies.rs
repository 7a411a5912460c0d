//! Copies and fills of whole stretches of bytes, asynchronous ones too.

use std::collections::VecDeque;

use cufix_ir::{Op, Ty};

use super::lanes::Lanes;
use super::order::Time;
use super::pages::{Mark, PAGE};
use super::program::{Pc, Slot, Step};
use super::schedule::Run;
use crate::Ending;

/// Longer copies go thread by thread, which keeps to one page at a time.
const MOST_BYTES_TOGETHER: u64 = 64;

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

impl Run<'_, '_> {
    /// `Copy`, `Set` and `AsyncCopy`.
    pub fn transfer(&mut self, op: &Op, step: &Step, pc: Pc) -> Result<(), Ending> {
        let now = self.tick(pc)?;
        let is_aligned = |thread| (self.arg(step, 0, thread) | self.arg(step, 1, thread)).is_multiple_of(4);
        if let Some(bytes) = self.block.registers.shared(step.args[2])
            && matches!(op, Op::Copy(_))
            && bytes <= MOST_BYTES_TOGETHER
            && bytes.is_multiple_of(4)
            && self.block.active.threads().all(is_aligned)
        {
            return self.copy_together(step, now, bytes);
        }
        for thread in self.block.active.lanes.iter() {
            let [to, from, bytes, read] = [0, 1, 2, step.args.len() - 1].map(|index| self.arg(step, index, thread));
            let ty =
                if (to | bytes | read | if *op == Op::Set { 0 } else { from }) % 4 == 0 { Ty::I32 } else { Ty::Int(8) };
            self.pay((bytes / u64::from(ty.bytes())).min(1 << 40) as usize * 4)?;
            let (mark, offsets) = (Mark::new(now, thread), (0..bytes).step_by(ty.bytes() as usize));
            for offset in offsets {
                let value = match op {
                    Op::Set => ((from & 0xff) * 0x0101_0101) & ty.mask(),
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

    /// A word at a time for all threads, as for a vector type or a small struct.
    fn copy_together(&mut self, step: &Step, now: Time, bytes: u64) -> Result<(), Ending> {
        let (mut addresses, mut values) = (vec![0; self.block.threads], vec![0; self.block.threads]);
        self.pay(bytes as usize * self.block.active.count)?;
        for run in self.block.active.runs.clone() {
            for offset in (0..bytes).step_by(4) {
                let first = Mark::new(now, run.start);
                run.clone().for_each(|thread| addresses[thread] = self.arg(step, 1, thread).wrapping_add(offset));
                self.gather(first, &addresses[run.clone()], Ty::I32, &mut values[run.clone()])?;
                run.clone().for_each(|thread| addresses[thread] = self.arg(step, 0, thread).wrapping_add(offset));
                self.scatter(first, &addresses[run.clone()], Ty::I32, &values[run.clone()])?;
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
                for cell in self.block.shared.page(address).cells((address as usize % PAGE) & !3, 4) {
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
