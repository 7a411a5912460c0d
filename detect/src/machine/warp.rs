//! `__syncwarp` and the exchanges between a warp's lanes.
//!
//! Lanes wait for those that their mask names to come to an operation of the same kind with the same mask, wherever in
//! the code that is. If those have exited or gone on, the rest go on without them.

use cufix_ir::{Collective, Op, Pure, Shuffle, WARP};

use super::lanes::{Lanes, bits};
use super::state::{Executor, Group, Meeting, Wait};

/// The lane that `lane` reads, by PTX's rule for `shfl`.
pub fn source_lane(kind: Shuffle, lane: usize, by: u64, clamp: u64) -> usize {
    let (own, by, segment) = (lane as i64, (by & 31) as i64, (clamp >> 8 & 31) as i64);
    let limit = own & segment | (clamp & 31) as i64 & !segment;
    let source = match kind {
        Shuffle::Up => own - by,
        Shuffle::Down => own + by,
        Shuffle::Xor => own ^ by,
        Shuffle::Index => own & segment | by & !segment,
    };
    let in_range = if kind == Shuffle::Up { source >= limit } else { source <= limit };
    if in_range { source as usize } else { lane }
}

pub fn union(groups: &[Group]) -> Lanes {
    groups.iter().fold(Lanes::default(), |all, group| all | group.lanes)
}

impl<'a> Executor<'_, 'a> {
    /// The live threads that the group's masks name.
    pub fn named_lanes(&self, group: Group) -> Lanes {
        let mut named = Lanes::default();
        for (warp, word) in group.lanes.warps().filter(|&(warp, word)| word != self.block.live.0[warp]) {
            named.0[warp] = bits(word).fold(0, |all, lane| all | self.mask(&group, warp * WARP + lane));
        }
        named & self.block.live
    }

    /// Lanes may meet at different `__syncwarp` calls, so long as their masks agree.
    pub fn warp_sync(&mut self, groups: &[Group]) {
        let (now, present) = (self.machine.history.now(), union(groups));
        for group in groups {
            for (warp, mut word) in group.lanes.warps() {
                while let Some(lane) = bits(word).next() {
                    let mask = self.mask(group, warp * WARP + lane);
                    // A lane that has left has nothing more to do, so nothing is left to order after it.
                    let met = mask & (present.0[warp] | self.block.all.0[warp] & !self.block.live.0[warp]) | 1 << lane;
                    self.block.clocks.warp_barrier(warp, met, met == self.block.all.0[warp], now);
                    word &= !met;
                }
            }
            self.count_pass(*group);
            self.machine.steps += group.lanes.count() as u64;
        }
    }

    /// Lets go the lanes that have met from different places, or else those that wait for lanes which will not come.
    pub fn release_warps(&mut self) -> bool {
        let waiting = self.block.take(|group| group.wait == Wait::Warp);
        let going = self.met_apart(&waiting).unwrap_or_else(|| self.left_alone(&waiting));
        let gone = union(&going);
        waiting.into_iter().for_each(|group| self.block.add(Group { lanes: group.lanes - gone, ..group }));
        let Some(first) = going.first() else { return false };
        self.note_meeting(&going);
        self.check_absent(&going);
        match self.operation(first) {
            Some(&Op::Collective(collective)) => self.exchange(collective, &going),
            _ => self.warp_sync(&going),
        }
        going.into_iter().for_each(|group| self.block.release(group));
        true
    }

    fn operation(&self, group: &Group) -> Option<&'a Op> {
        self.machine.program.steps[group.pc].op
    }

    /// Where a warp waits in several places: the lanes at one kind of operation whose whole mask is at that kind too.
    fn met_apart(&self, waiting: &[Group]) -> Option<Vec<Group>> {
        let is_split = |warp: usize| waiting.iter().filter(|group| group.lanes.0[warp] != 0).count() > 1;
        waiting.iter().filter(|group| group.lanes.warps().any(|(warp, _)| is_split(warp))).find_map(|first| {
            let alike =
                Vec::from_iter(waiting.iter().copied().filter(|it| self.operation(it) == self.operation(first)));
            let mut met = Lanes::default();
            for (warp, present) in union(&alike).warps() {
                let mut masks = [0; WARP];
                for group in &alike {
                    bits(group.lanes.0[warp]).for_each(|lane| masks[lane] = self.mask(group, warp * WARP + lane));
                }
                let has_met = |&lane: &usize| {
                    bits(masks[lane] & self.block.live.0[warp]).all(|other| masks[other] == masks[lane])
                };
                met.0[warp] = bits(present).filter(has_met).map(|lane| 1 << lane).sum();
            }
            let parts = alike.into_iter().map(|group| Group { lanes: group.lanes & met, ..group });
            met.warps().any(|(warp, _)| is_split(warp)).then(|| parts.filter(|part| !part.lanes.is_empty()).collect())
        })
    }

    /// The first group's warps that no named lane can still join. All those at a `__syncwarp` go together.
    fn left_alone(&self, waiting: &[Group]) -> Vec<Group> {
        let coming = self.block.lanes_where(|wait| matches!(wait, Wait::Polling | Wait::Named(_) | Wait::Cluster));
        let is_sync = |group: &Group| self.operation(group) == Some(&Op::WarpSync);
        let mut going: Vec<Group> = Vec::new();
        for &group in waiting {
            let awaited = self.named_lanes(group) & coming;
            let free = group.lanes - Lanes(awaited.0.map(|word| if word != 0 { u32::MAX } else { 0 }));
            if !free.is_empty() && going.first().is_none_or(|first| is_sync(first) && is_sync(&group)) {
                going.push(Group { lanes: free, ..group });
            }
        }
        going
    }

    fn note_meeting(&mut self, going: &[Group]) {
        // The lockstep run misses the lanes that it stops at a join. With those let through, all must have come.
        let expected = match self.machine.meets_freely(Meeting::Warp) {
            true => self.block.all - self.block.returned,
            false => self.block.lanes_where(|wait| wait == Wait::Ready),
        };
        let (absent, mut falls_short, mut is_apart) = (expected - union(going), false, false);
        for group in going {
            for (warp, word) in group.lanes.warps() {
                let named = bits(word).fold(0, |all, lane| all | self.mask(group, warp * WARP + lane));
                falls_short |= named & absent.0[warp] != 0;
                is_apart |= going.iter().any(|other| other.pc != group.pc && named & other.lanes.0[warp] != 0);
            }
        }
        let meetings = self.machine.meetings(Meeting::Warp);
        meetings.fell_short |= falls_short;
        meetings.met_apart |= is_apart;
    }

    /// A collective's operands in each of a warp's lanes.
    fn operands(&self, groups: &[Group], warp: usize) -> [[u64; WARP]; 4] {
        let (registers, mut operands) = (&self.block.registers, [[0; WARP]; 4]);
        for group in groups {
            for (&slot, values) in self.machine.program.steps[group.pc].args.iter().zip(&mut operands) {
                match registers.shared(slot) {
                    Some(value) if groups.len() == 1 => values.fill(value),
                    _ => bits(group.lanes.0[warp])
                        .for_each(|lane| values[lane] = registers.get(slot, warp * WARP + lane)),
                }
            }
        }
        operands
    }

    /// Each group has an instruction of its own, for its lanes' operands and results.
    pub fn exchange(&mut self, collective: Collective, groups: &[Group]) {
        let (kernel, steps) = (self.machine.program.kernel, &self.machine.program.steps);
        let ty =
            kernel.inst(steps[groups[0].pc].id).result.map_or(cufix_ir::Ty::I32, |reg| kernel.registers[reg.index()]);
        let (mut results, mut unsourced) = (vec![0; self.block.threads], Lanes::default());
        for (warp, present) in union(groups).warps() {
            let operands = self.operands(groups, warp);
            let arg = |index: usize, lane: usize| operands[index][lane];
            let mut last: Option<(u32, u64)> = None;
            for lane in bits(present) {
                let members =
                    Some(arg(0, lane) as u32).filter(|&mask| mask != 0).map_or(present, |mask| mask & present);
                let lanes_where = |holds: &dyn Fn(u64) -> bool| {
                    bits(members).filter(|&other| holds(arg(1, other))).map(|other| 1 << other).sum()
                };
                let value = match (collective, last) {
                    (Collective::WavefrontShuffle | Collective::WavefrontBallot, _) => {
                        unreachable!("these wait for no lane, and go to `wavefront_exchange`")
                    }
                    (Collective::Shuffle(kind), _) => {
                        let source = source_lane(kind, lane, arg(2, lane), arg(3, lane));
                        if members >> source & 1 == 0 && source != lane {
                            unsourced.insert(warp * WARP + lane);
                        }
                        if present >> source & 1 == 1 {
                            arg(1, source)
                        } else {
                            ty.nearest(f64::from(u8::from(self.machine.perturbed)))
                        }
                    }
                    (Collective::Match, _) => lanes_where(&|value| value == arg(1, lane)),
                    (_, Some((same, value))) if same == members => value,
                    (Collective::Ballot, _) => lanes_where(&|value| value != 0),
                    (Collective::Reduce(op), _) => bits(members)
                        .map(|other| arg(1, other))
                        .reduce(|a, b| Pure::Bin(op, ty).eval(a, b, 0))
                        .unwrap_or(0),
                };
                (results[warp * WARP + lane], last) = (value, Some((members, value)));
            }
        }
        for group in groups.iter().filter(|group| !(group.lanes & unsourced).is_empty()) {
            let is_first = self.machine.unsourced.insert(steps[group.pc].id);
            self.machine.suspect_blocks.extend(is_first.then_some(self.block.index));
        }
        if self.machine.tracking.is_some() {
            self.follow_exchange(collective, groups, ty, &mut results);
        }
        for group in groups {
            let (block, Some(result)) = (&mut *self.block, steps[group.pc].result) else { continue };
            block.active.set(group.lanes, block.live);
            block.registers.set_each(result, &block.active, |thread| results[thread]);
            self.machine.steps += 8 * block.active.count as u64;
        }
    }
}
