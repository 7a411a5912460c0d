//! Block barriers, and barrier divergence.

use cufix_ir::{Alignment, BarrierKind, InstId, Op};

use super::lanes::Lanes;
use super::program::Step;
use super::state::{Executor, Group, Meeting, Wait};
use crate::outcome::{Absence, Divergence};

impl Executor<'_, '_> {
    pub fn returning(&mut self, step: &Step, lanes: Lanes) {
        let kernel = self.machine.program.kernel;
        let known = self.block.returns.entry(step.id).or_default();
        *known = *known | lanes;
        if kernel.spans.frame(kernel.inst(step.id).span).caller.is_none() {
            self.block.returned = self.block.returned | lanes;
        }
    }

    /// Lets the threads at block barriers go on, once no other thread can still come.
    pub fn release_block(&mut self) -> bool {
        let waiting = self.block.lanes_where(|wait| wait == Wait::Barrier);
        if waiting.is_empty()
            || self.block.groups.iter().any(|group| !matches!(group.wait, Wait::Barrier | Wait::Ready))
        {
            return false;
        }
        let (program, groups) = (self.machine.program, self.block.take(|group| group.wait == Wait::Barrier));
        self.check_divergence(&groups, waiting);
        let mut votes = 0;
        for group in &groups {
            let voters = program.steps[group.pc]
                .args
                .iter()
                .flat_map(|&slot| group.lanes.iter().map(move |thread| (slot, thread)));
            votes += voters.filter(|&(slot, thread)| self.block.registers.get(slot, thread) != 0).count();
        }
        for group in groups {
            let step = &program.steps[group.pc];
            self.block.active.set(group.lanes, self.block.live);
            match step.op {
                Some(Op::Barrier(BarrierKind::All, _)) => self.set_result(step, (votes == waiting.count()).into()),
                Some(Op::Barrier(BarrierKind::Any, _)) => self.set_result(step, (votes > 0).into()),
                _ => self.set_result(step, votes as u64),
            }
            self.count_pass(group);
            self.block.release(group);
        }
        self.order_block();
        true
    }

    pub fn order_block(&mut self) {
        self.block.clocks.block_barrier(self.machine.history.now());
        self.block.sites.clear();
        self.block.deferred.clear();
        self.block.barriers_passed += 1;
    }

    /// How the barrier that the group waits at counts in this run.
    pub fn alignment(&self, group: &Group) -> Alignment {
        match self.machine.program.steps[group.pc].op {
            Some(Op::Barrier(_, Alignment::Unaligned)) => Alignment::Unaligned,
            Some(Op::Barrier(_, Alignment::Group)) if self.machine.meets_freely(Meeting::GroupSync) => Alignment::Group,
            _ => Alignment::Aligned,
        }
    }

    /// Whole warps may wait at one aligned barrier while the others wait at any that are not aligned.
    fn may_meet(&self, groups: &[Group], waiting: Lanes) -> bool {
        let mut aligned = groups.iter().filter(|group| self.alignment(group) == Alignment::Aligned);
        let is_whole = |group: &Group| group.lanes.warps().all(|(warp, word)| word == waiting.0[warp]);
        let votes = |group: &Group| self.machine.program.steps[group.pc].result.is_some();
        aligned.next().is_none_or(is_whole)
            && aligned.next().is_none()
            && groups.iter().all(|group| votes(group) == votes(&groups[0]))
    }

    fn check_divergence(&mut self, groups: &[Group], waiting: Lanes) {
        let (program, kernel) = (self.machine.program, self.machine.program.kernel);
        let may_meet = groups.len() == 1 || self.may_meet(groups, waiting);
        if may_meet && groups.iter().all(|group| self.alignment(group) == Alignment::Unaligned) {
            return;
        }
        self.machine.meetings(Meeting::GroupSync).met_apart |= may_meet && groups.len() > 1;
        let (barrier, waiter) = (program.steps[groups[0].pc].id, groups[0].lanes.first().unwrap_or(0));
        // Returning from a helper is an early exit only if the thread comes to no later barrier.
        if let Some((missed, waiter, lanes)) = self.block.missed {
            self.report_absence(missed, waiter, lanes & waiting, Absence::AtBarrier(barrier));
        }
        for other in groups[1..].iter().filter(|_| !may_meet) {
            self.report_absence(barrier, waiter, other.lanes, Absence::AtBarrier(program.steps[other.pc].id));
        }
        let mut absent = self.block.all - waiting;
        for (statement, lanes) in std::mem::take(&mut self.block.returns) {
            let excused = lanes & absent;
            if !excused.is_empty()
                && kernel.spans.within_call_of(kernel.inst(barrier).span, kernel.inst(statement).span)
            {
                self.report_absence(barrier, waiter, excused, Absence::Returned(statement));
                self.block.returns.insert(statement, excused);
                self.block.missed =
                    Some((barrier, waiter, excused | self.block.missed.map_or(excused, |(.., known)| known)));
                absent = absent - excused;
            } else if !(lanes & self.block.returned).is_empty() {
                self.block.returns.insert(statement, lanes & self.block.returned);
            }
        }
        self.report_absence(barrier, waiter, absent, Absence::Skipped);
    }

    fn report_absence(&mut self, barrier: InstId, waiter: usize, absent: Lanes, absence: Absence) {
        if let Some(absent) = absent.first() {
            let is_group_sync =
                |inst| matches!(self.machine.program.kernel.inst(inst).op, Op::Barrier(_, Alignment::Group));
            let falls_short = match absence {
                Absence::Returned(_) => false,
                Absence::AtBarrier(other) => is_group_sync(barrier) || is_group_sync(other),
                Absence::Skipped => is_group_sync(barrier),
            };
            self.machine.meetings(Meeting::GroupSync).fell_short |= falls_short;
            let divergence = Divergence {
                barrier,
                waiting: self.block.thread_id(waiter),
                absent: self.block.thread_id(absent),
                absence,
            };
            self.machine.divergences.entry((barrier, matches!(absence, Absence::Returned(_)))).or_insert(divergence);
        }
    }
}
