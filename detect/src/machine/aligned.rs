//! Instructions that a whole warp or warp group runs as one: `wgmma`, and `tcgen05`'s loads, stores and allocations.
//!
//! The threads wait for each other there. That orders none of their accesses, but what one lane has waited for counts
//! for its warp.

use cufix_ir::{Op, TensorMemory, WARP};

use super::lanes::Lanes;
use super::state::{Executor, Group, Wait};
use crate::outcome::Ending;

pub const WARP_GROUP: usize = 4 * WARP;

/// Each run of `size` threads that has any of these lanes: its first thread, and those lanes.
pub fn units(lanes: Lanes, size: usize) -> impl Iterator<Item = (usize, Lanes)> {
    let warps = size / WARP;
    let occupied = (0..lanes.0.len() / warps).filter(move |unit| lanes.0[unit * warps..][..warps] != [0; 4][..warps]);
    occupied.map(move |unit| {
        (unit * size, Lanes(std::array::from_fn(|warp| if warp / warps == unit { lanes.0[warp] } else { 0 })))
    })
}

impl Executor<'_, '_> {
    /// Under `--strict`, a warp's wait for a product says nothing of the other warps' reads.
    pub fn unit_size(&self, op: Option<&Op>) -> usize {
        if matches!(op, Some(Op::Product(_))) && !self.machine.settings.strict { WARP_GROUP } else { WARP }
    }

    /// The group's lanes that can go on, as none of `others` is in their warp or warp group.
    fn apart_from(&self, group: Group, others: Lanes) -> Lanes {
        let step = &self.machine.program.steps[group.pc];
        let size = self.unit_size(step.op);
        let is_alone = |first: usize| others.0[first / WARP..][..size / WARP].iter().all(|&word| word == 0);
        let has_room = |lanes: Lanes| {
            step.op != Some(&Op::TensorMemory(TensorMemory::Allocate))
                || self.free_columns(self.arg(step, 1, lanes.first().unwrap_or(0))).is_some()
        };
        let free = units(group.lanes, size).filter(|&(first, lanes)| is_alone(first) && has_room(lanes));
        free.fold(Lanes::default(), |all, (_, lanes)| all | lanes)
    }

    /// The group's lanes whose whole warp or warp group is there.
    pub fn gathered(&self, group: Group) -> Lanes {
        self.apart_from(group, self.block.live - group.lanes)
    }

    /// Lets go the earliest threads that no others can still join.
    pub fn release_aligned(&mut self) -> Result<bool, Ending> {
        let coming = self.block.lanes_where(|wait| matches!(wait, Wait::Polling | Wait::Named(_) | Wait::Cluster));
        let waiting = self.block.take(|group| group.wait == Wait::Aligned);
        let earliest = |lanes: &dyn Fn(Group) -> Lanes| {
            waiting.iter().map(|&group| Group { lanes: lanes(group), ..group }).find(|group| !group.lanes.is_empty())
        };
        let going = earliest(&|group| self.gathered(group)).or_else(|| earliest(&|it| self.apart_from(it, coming)));
        let gone = going.map_or(Lanes::default(), |group| group.lanes);
        waiting.into_iter().for_each(|group| self.block.add(Group { lanes: group.lanes - gone, ..group }));
        let Some(group) = going else { return Ok(false) };
        let step = &self.machine.program.steps[group.pc];
        self.block.active.set(group.lanes, self.block.live);
        match step.op {
            Some(&Op::Product(product)) => self.product(product, step, group.pc)?,
            Some(&Op::TensorMemory(operation)) => self.tensor_memory(operation, step, group.pc)?,
            _ => {}
        }
        self.block.release(group);
        Ok(true)
    }
}
