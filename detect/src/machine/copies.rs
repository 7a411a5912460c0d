//! Copies and fills of ranges of bytes, asynchronous ones too.

use cufix_ir::{Op, Ty};

use super::happens_before::Epoch;
use super::lanes::Lanes;
use super::pages::{PAGE, Stamp};
use super::program::{Pc, Slot, Step};
use super::state::Executor;
use crate::outcome::Ending;

/// Longer copies go thread by thread, which keeps to one page at a time.
const MOST_BYTES_TOGETHER: u64 = 64;

impl Executor<'_, '_> {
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
            self.charge_accesses((bytes / u64::from(ty.bytes())).min(1 << 40) as usize * 4)?;
            let (stamp, offsets) = (Stamp::new(now, thread), (0..bytes).step_by(ty.bytes() as usize));
            for offset in offsets {
                let value = match op {
                    Op::Set => ((from & 0xff) * 0x0101_0101) & ty.mask(),
                    _ if offset >= read => 0,
                    _ => self.read(stamp, from.wrapping_add(offset), ty)?,
                };
                self.write(
                    if *op == Op::AsyncCopy { stamp.in_flight() } else { stamp },
                    to.wrapping_add(offset),
                    ty,
                    value,
                )?;
                if *op == Op::AsyncCopy && offset % 4 == 0 {
                    self.block.async_copies.entry(thread).or_default().open.push((pc, to.wrapping_add(offset)));
                }
            }
        }
        Ok(())
    }

    /// A word at a time for all threads, as for a vector type or a small struct.
    fn copy_together(&mut self, step: &Step, now: Epoch, bytes: u64) -> Result<(), Ending> {
        let (mut addresses, mut values) = (vec![0; self.block.threads], vec![0; self.block.threads]);
        self.charge_accesses(bytes as usize * self.block.active.count)?;
        for run in self.block.active.runs.clone() {
            for offset in (0..bytes).step_by(4) {
                let first = Stamp::new(now, run.start);
                run.clone().for_each(|thread| addresses[thread] = self.arg(step, 1, thread).wrapping_add(offset));
                self.gather(first, &addresses[run.clone()], Ty::I32, &mut values[run.clone()])?;
                run.clone().for_each(|thread| addresses[thread] = self.arg(step, 0, thread).wrapping_add(offset));
                self.scatter(first, &addresses[run.clone()], Ty::I32, &values[run.clone()])?;
            }
        }
        Ok(())
    }

    /// Completes asynchronous copies: all of them, or all but the latest `kept` groups.
    pub fn complete_copies(&mut self, lanes: Lanes, kept: Option<Slot>) -> Result<(), Ending> {
        let mut epochs: Vec<(Pc, u32)> = Vec::new();
        for thread in lanes.iter() {
            let Some(copies) = self.block.async_copies.get_mut(&thread) else { continue };
            if kept.is_none() {
                copies.commit();
            }
            let due = copies
                .committed
                .len()
                .saturating_sub(kept.map_or(0, |kept| self.block.registers.get(kept, thread) as usize));
            for (pc, address) in copies.committed.drain(..due).flatten().collect::<Vec<_>>() {
                let epoch = epochs
                    .iter()
                    .find(|(known, _)| *known == pc)
                    .map_or_else(|| self.tick(pc), |&(_, epoch)| Ok(epoch))?;
                epochs.extend((!epochs.contains(&(pc, epoch))).then_some((pc, epoch)));
                for cell in self.block.shared.page(address).cells((address as usize % PAGE) & !3, 4) {
                    cell.writes
                        .iter_mut()
                        .filter(|stamp| stamp.is_in_flight() && stamp.thread() == thread)
                        .for_each(|stamp| *stamp = Stamp::new(epoch, thread));
                }
            }
        }
        Ok(())
    }
}
