//! The exchanges between the lanes of a wavefront, on AMD's GPUs. They involve the lanes that are active, and wait for
//! no others.

use cufix_ir::{Collective, Ty};

use super::lanes::Lanes;
use super::program::Step;
use super::state::Executor;
use crate::misuse::{MaskFault, NoValue, Source};

impl Executor<'_, '_> {
    pub fn wavefront_exchange(&mut self, collective: Collective, step: &Step, lanes: Lanes) {
        let kernel = self.machine.program.kernel;
        let ty = kernel.inst(step.id).result.map_or(Ty::I32, |reg| kernel.registers[reg.index()]);
        let (size, is_tracking) = (kernel.target.warp_size(), self.machine.tracking.is_some());
        let marked = |at: usize| step.args.get(at).filter(|_| is_tracking).map(|&slot| self.undefined(slot, lanes));
        let [masks, given, sources] = [0, 1, 2].map(|at| marked(at).unwrap_or_default());
        let (mut results, mut undefined) = (vec![0; self.block.threads], masks | sources);
        for (wavefront, present) in lanes.wavefronts(size) {
            let (members, first) = (Lanes::of_wavefront(size, wavefront, present), wavefront * size);
            let votes: u64 = members.iter().map(|it| u64::from(self.arg(step, 1, it) != 0) << (it - first)).sum();
            for thread in members.iter() {
                let mask = self.checked_mask(step, thread, present);
                if collective == Collective::WavefrontBallot {
                    results[thread] = votes & mask.unwrap_or(u64::MAX);
                    continue;
                }
                let lane = self.arg(step, 2, thread) as usize % size;
                let why = match mask {
                    _ if first + lane == thread => None,
                    // The hardware gives zero for a lane that is not active, and code without masks counts on that.
                    None if !self.machine.settings.strict => None,
                    _ if !self.block.all.contains(first + lane) => Some(NoValue::NoSuchLane),
                    Some(mask) if mask >> lane & 1 == 0 => Some(NoValue::OutsideMask),
                    _ => (present >> lane & 1 == 0).then_some(NoValue::Absent),
                };
                results[thread] = if present >> lane & 1 == 1 { self.arg(step, 1, first + lane) } else { 0 };
                if let Some(garbage) = why.and_then(|why| self.lacks_source(step, thread, lane, why, ty)) {
                    results[thread] = garbage;
                    undefined.insert(thread);
                } else if given.contains(first + lane) {
                    undefined.insert(thread);
                }
            }
            if collective == Collective::WavefrontBallot && !(given & members).is_empty() {
                undefined = undefined | members;
            }
        }
        let Some(result) = step.result else { return };
        if is_tracking {
            self.set_undefined(result, lanes, undefined);
        }
        self.block.registers.set_each(result, &self.block.active, |thread| results[thread]);
        self.machine.steps += 8 * self.block.active.count as u64;
    }

    /// `None` for an operation that takes no mask.
    fn checked_mask(&mut self, step: &Step, thread: usize, present: u64) -> Option<u64> {
        let mask = Some(self.arg(step, 0, thread)).filter(|&mask| mask != 0)?;
        if mask >> (thread % self.machine.program.kernel.target.warp_size()) & 1 == 0 {
            let fault = MaskFault { inst: step.id, by: self.block.thread_id(thread), mask, present, absent: None };
            self.machine.mask_faults.entry((step.id, false)).or_insert(fault);
        }
        Some(mask)
    }

    /// Notes a shuffle that gives a thread no value. Gives garbage for it in a run that follows such values.
    fn lacks_source(&mut self, step: &Step, thread: usize, lane: usize, why: NoValue, ty: Ty) -> Option<u64> {
        let is_first = self.machine.unsourced.insert(step.id);
        self.machine.suspect_blocks.extend(is_first.then_some(self.block.index));
        let garbage = self.machine.tracking.as_ref().filter(|it| it.origins.contains(&step.id))?.garbage.of(ty);
        self.note_value(step.id, thread, Source::Lane { lane: lane as u32, why });
        Some(garbage)
    }
}
