//! Copies and fills of ranges of bytes, and the start of asynchronous ones.

use cufix_ir::{Op, Ty, address};

use super::happens_before::Epoch;
use super::pages::Stamp;
use super::pending::AsyncCopy;
use super::program::{Pc, Step};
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
            }
            if *op == Op::AsyncCopy {
                let may_change = self.machine.written.as_ref().is_none_or(|all| all.contains(&address::split(from).0));
                let copy =
                    AsyncCopy { epoch: now, to, from, bytes, exposed: if may_change { read.min(bytes) } else { 0 } };
                self.block.async_copies.entry(thread).or_default().in_flight.push_back(copy);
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
}
