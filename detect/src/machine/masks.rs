//! Checks the masks of shuffles, votes and `__syncwarp`.
//!
//! A lane may skip such an operation if it then exits, so the lockstep run cannot tell a hang: it only notes where lanes
//! went on without others. [`hangs`] then runs the launch as the hardware does. There the absent lanes go on until they
//! exit, join in, or wait for something else.

use cufix_ir::{Launch, Operand, WARP};

use super::lanes::bits;
use super::program::Program;
use super::state::{Executor, Group, Machine, Meeting, Wait};
use crate::input::Settings;
use crate::misuse::MaskFault;

/// The operations that wait for ever for a lane of their mask, and the steps that it took to find them.
pub fn hangs(program: &Program, launch: &Launch, settings: &Settings) -> (Vec<MaskFault>, u64) {
    let mut machine = Machine::new(program, launch, settings, false);
    machine.meetings(Meeting::Warp).is_free = true;
    machine.finds_hangs = true;
    let outcome = machine.run_grid();
    (outcome.mask_faults.into_iter().filter(|fault| fault.absent.is_some()).collect(), outcome.steps)
}

impl Executor<'_, '_> {
    pub fn mask(&self, group: &Group, thread: usize) -> u32 {
        self.arg(&self.machine.program.steps[group.pc], 0, thread) as u32
    }

    pub fn check_callers(&mut self, group: Group) {
        let (program, step) = (self.machine.program, &self.machine.program.steps[group.pc]);
        // The front end writes a mask of 0 for the lanes that are active.
        if self.block.registers.shared(step.args[0]) == Some(u32::MAX.into())
            || program.kernel.inst(step.id).args[0] == Operand::Const(0)
        {
            return;
        }
        if let Some(thread) = group.lanes.iter().find(|&thread| self.mask(&group, thread) >> (thread % WARP) & 1 == 0) {
            let fault = self.mask_fault(&group, thread);
            self.machine.mask_faults.entry((step.id, false)).or_insert(fault);
        }
    }

    /// Notes the live lanes that the groups in `going` name and go on without.
    pub fn check_absent(&mut self, going: &[Group]) {
        let program = self.machine.program;
        let may_come = |wait| matches!(wait, Wait::Ready | Wait::Polling | Wait::Named(_) | Wait::Cluster);
        let coming = self.block.lanes_where(may_come);
        for (group, (warp, word)) in going.iter().flat_map(|group| group.lanes.warps().map(move |it| (group, it))) {
            let present = going.iter().fold(0, |all, other| all | other.lanes.0[warp]);
            let absent = |thread: usize| self.mask(group, thread) & self.block.live.0[warp] & !present;
            let waiter = bits(word).map(|lane| warp * WARP + lane).find(|&thread| absent(thread) != 0);
            let Some(thread) = waiter else {
                // Lanes that make up for a skipped operation with a later one leave that one short.
                let is_ahead = |other: &Group| other.lanes.0[warp] != 0 && program.is_join(group.pc, other.pc);
                if self.machine.finds_hangs && going.iter().any(is_ahead) {
                    let fault = self.mask_fault(group, warp * WARP + word.trailing_zeros() as usize);
                    self.block.out_of_step.entry(warp).or_insert((self.block.barriers_passed, fault));
                }
                continue;
            };
            let missing = warp * WARP + absent(thread).trailing_zeros() as usize;
            let is_first = self.machine.went_without.insert(program.steps[group.pc].id);
            self.machine.suspect_blocks.extend(is_first.then_some(self.block.index));
            let elsewhere = self.block.groups.iter().find(|other| other.lanes.contains(missing));
            if let Some(elsewhere) = elsewhere.filter(|_| self.machine.finds_hangs && coming.0[warp] == 0) {
                let absent = Some((self.block.thread_id(missing), program.steps[elsewhere.pc].id));
                let earlier = self.block.out_of_step.remove(&warp).filter(|it| it.0 == self.block.barriers_passed);
                let fault = earlier.map_or_else(|| self.mask_fault(group, thread), |(_, fault)| fault);
                self.machine.mask_faults.entry((fault.inst, true)).or_insert(MaskFault { absent, ..fault });
            }
        }
    }

    fn mask_fault(&self, group: &Group, thread: usize) -> MaskFault {
        MaskFault {
            inst: self.machine.program.steps[group.pc].id,
            by: self.block.thread_id(thread),
            mask: self.mask(group, thread).into(),
            present: group.lanes.0[thread / WARP].into(),
            absent: None,
        }
    }
}
