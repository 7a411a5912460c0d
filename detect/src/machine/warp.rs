//! `__syncwarp` and the exchanges between a warp's lanes.
//!
//! Lanes wait for those that their mask names. If those have exited or gone on, the rest go on without them.

use cufix_ir::{Collective, Op, Pure, Shuffle, WARP};

use super::lanes::{Lanes, bits};
use super::program::Step;
use super::state::{Executor, Group, Wait};

/// The lane that `lane` reads, by PTX's rule for `shfl`.
fn source_lane(kind: Shuffle, lane: usize, by: u64, clamp: u64) -> usize {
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

impl Executor<'_, '_> {
    fn mask(&self, group: &Group, thread: usize) -> u32 {
        self.arg(&self.machine.program.steps[group.pc], 0, thread) as u32
    }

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
        let (now, present) =
            (self.machine.history.now(), groups.iter().fold(Lanes::default(), |all, group| all | group.lanes));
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

    /// Lets go the warps that wait for lanes which will not come.
    pub fn release_warps(&mut self) -> bool {
        let program = self.machine.program;
        let coming = self.block.lanes_where(|wait| matches!(wait, Wait::Polling | Wait::Named(_)));
        let is_sync = |group: &Group| program.steps[group.pc].op == Some(&Op::WarpSync);
        let mut going: Vec<Group> = Vec::new();
        for group in self.block.take(|group| group.wait == Wait::Warp) {
            let awaited = self.named_lanes(group) & coming;
            let mut free = group.lanes - Lanes(awaited.0.map(|word| if word != 0 { u32::MAX } else { 0 }));
            if going.first().is_some_and(|first| !is_sync(first) || !is_sync(&group)) {
                free = Lanes::default();
            }
            self.block.add(Group { lanes: group.lanes - free, ..group });
            going.extend((!free.is_empty()).then_some(Group { lanes: free, ..group }));
        }
        let Some(&first) = going.first() else { return false };
        if let Some(&Op::Collective(collective)) = program.steps[first.pc].op {
            self.block.active.set(first.lanes, self.block.live);
            self.exchange(collective, &program.steps[first.pc]);
        } else {
            self.warp_sync(&going);
        }
        going.into_iter().for_each(|group| self.block.release(group));
        true
    }

    pub fn exchange(&mut self, collective: Collective, step: &Step) {
        let Some(result) = step.result else { return };
        let kernel = self.machine.program.kernel;
        let ty = kernel.inst(step.id).result.map_or(cufix_ir::Ty::I32, |reg| kernel.registers[reg.index()]);
        let mut results = self.block.registers.take(result, &self.block.active);
        for (warp, present) in self.block.active.lanes.warps() {
            let arg = |index, lane| self.arg(step, index, warp * WARP + lane);
            let mut last: Option<(u32, u64)> = None;
            for lane in bits(present) {
                let members =
                    Some(arg(0, lane) as u32).filter(|&mask| mask != 0).map_or(present, |mask| mask & present);
                let lanes_where = |holds: &dyn Fn(u64) -> bool| {
                    bits(members).filter(|&other| holds(arg(1, other))).map(|other| 1 << other).sum()
                };
                let value = match (collective, last) {
                    (Collective::Shuffle(kind), _) => {
                        let source = source_lane(kind, lane, arg(2, lane), arg(3, lane));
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
        self.block.registers.put(result, results);
        self.machine.steps += 8 * self.block.active.count as u64;
    }
}
