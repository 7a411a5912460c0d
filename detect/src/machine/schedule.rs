//! Chooses which of a block's threads run next.
//!
//! Threads at one instruction form a group, and the group that is earliest in the program goes first,
//! so groups meet again where branches join. While some wait at a barrier the others stop at the join:
//! that is the lockstep run, and it shows who skipped the barrier. A group whose polling sees no
//! change yields, and the block is then out of lockstep until all its threads are in one group again. On an AMD GPU
//! the rest of a polling lane's wavefront still waits for it at the join.

use cufix_ir::Alignment;

use super::lanes::Lanes;
use super::state::{Executor, Group, Meeting, Wait};
use crate::outcome::Ending;

impl Executor<'_, '_> {
    pub fn until_blocked(&mut self) -> Result<(), Ending> {
        loop {
            if self.block.out_of_lockstep {
                self.block.wake(|seen| seen != self.machine.version);
            }
            self.machine.spend(30 + 2 * self.block.groups.len())?;
            if let Some(next) = self.next_group() {
                let mut group = self.block.groups.swap_remove(next);
                if self.machine.program.is_lockstep && self.block.out_of_lockstep {
                    let held = self.held_by_pollers(&group);
                    self.block.add(Group { lanes: held, ..group });
                    group.lanes = group.lanes - held;
                }
                if self.yields(&group) {
                    self.block.out_of_lockstep = true;
                    self.block.add(Group { wait: Wait::Polling, seen: self.machine.version, ..group });
                    continue;
                }
                self.block.out_of_lockstep &= group.lanes != self.block.live;
                self.execute(group)?;
            } else if !(self.release_warps() || self.release_aligned()? || self.release_named() || self.release_block())
            {
                return Ok(());
            } else if self.machine.has_failed_to_meet() {
                return Err(Ending::Stuck);
            }
        }
    }

    /// A reversed run lets the other threads have the first try at a lock.
    pub fn yields(&self, group: &Group) -> bool {
        self.machine.launch.reversed
            && group.seen == 0
            && self.machine.program.starts_spin(group.pc)
            && self.block.groups.iter().any(|other| other.wait == Wait::Ready)
            && self.block.groups.iter().all(|other| other.wait != Wait::Polling)
    }

    /// The group's lanes that wait where branches join for a lane of their wavefront that polls.
    #[inline(never)]
    fn held_by_pollers(&self, group: &Group) -> Lanes {
        let (program, size) = (self.machine.program, self.block.clocks.warp_size);
        let pollers =
            self.block.groups.iter().filter(|it| it.wait == Wait::Polling && program.is_join(it.pc, group.pc));
        let wavefronts = pollers.flat_map(|it| it.lanes.wavefronts(size));
        wavefronts.fold(Lanes::default(), |all, (at, _)| all | Lanes::of_wavefront(size, at, u64::MAX)) & group.lanes
    }

    fn next_group(&self) -> Option<usize> {
        let (groups, program) = (&self.block.groups, self.machine.program);
        let holds = |waiter: &Group, group: &Group| {
            let is_in_lockstep = match waiter.wait {
                Wait::Barrier => self.alignment(waiter) == Alignment::Aligned,
                Wait::Warp => !self.machine.meets_freely(Meeting::Warp),
                _ => false,
            };
            is_in_lockstep && program.is_join(waiter.pc, group.pc)
        };
        let anyone_holds = !self.block.out_of_lockstep && groups.iter().any(|group| group.wait != Wait::Ready);
        let pollers_hold = self.block.out_of_lockstep && program.is_lockstep;
        let is_free = |group: &Group| {
            group.wait == Wait::Ready
                && !(anyone_holds && groups.iter().any(|waiter| holds(waiter, group)))
                && !(pollers_hold && self.held_by_pollers(group) == group.lanes)
        };
        (0..groups.len()).filter(|&at| is_free(&groups[at])).min_by_key(|&at| groups[at].pc)
    }
}
