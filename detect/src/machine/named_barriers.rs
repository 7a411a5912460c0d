//! `bar.sync` and `bar.arrive` with an id or a count. Arriving releases, and waiting acquires.
//!
//! The hardware counts warps, and lets go whichever come first. So a barrier completes here only once no thread can
//! run: if more warps have come by then than it counts, any of them could have met, and it orders no warp with another.
//!
//! Blind spot: a further warp that gets to the barrier only after waiting at another one.

use cufix_ir::{BarrierKind, Op, WARP};

use super::happens_before::VectorClock;
use super::lanes::Lanes;
use super::pending::Arrival;
use super::state::{Executor, Group, Wait};

impl Executor<'_, '_> {
    pub fn named_barrier(&mut self, group: Group, waits: bool) {
        let step = &self.machine.program.steps[group.pc];
        self.count_pass(group);
        for (warp, word) in group.lanes.warps() {
            let [id, count] = [0, 1].map(|index| self.arg(step, index, warp * WARP + word.trailing_zeros() as usize));
            self.arrive(id, count as usize, (warp, word), group, waits);
        }
        self.block.out_of_lockstep = true;
    }

    fn arrive(&mut self, id: u64, count: usize, (warp, word): (usize, u32), group: Group, waits: bool) {
        let (lanes, waiting) = (Lanes::of_warp(warp, word), if waits { word } else { 0 });
        let clock = self.block.clocks.snapshot(lanes, self.machine.history.now());
        let arrivals = self.block.split_barriers.named.entry(id).or_default();
        match arrivals.iter_mut().find(|known| known.warp == warp && known.lanes & word == 0) {
            Some(known) => {
                (known.lanes, known.waiting) = (known.lanes | word, known.waiting | waiting);
                known.clock.join(&clock);
            }
            None => {
                arrivals.push(Arrival { pc: group.pc, warp, lanes: word, waiting, count, clock, is_contested: false })
            }
        }
        self.machine.steps += 500 + arrivals.len() as u64;
        if waits {
            self.block.add(Group { lanes, wait: Wait::Named(id), ..group });
        } else {
            self.block.release(Group { lanes, ..group });
        }
    }

    /// Completes every barrier that has its count. Exits can complete one too.
    pub fn release_named(&mut self) -> bool {
        self.join_barrier_zero();
        let (ids, mut has_completed) = (Vec::from_iter(self.block.split_barriers.named.keys().copied()), false);
        for id in ids {
            while self.complete_named(id) {
                has_completed = true;
            }
        }
        has_completed
    }

    /// `__syncthreads()` is barrier 0, where other warps may have arrived by its number.
    fn join_barrier_zero(&mut self) {
        let (program, threads) = (self.machine.program, self.block.threads);
        let first = self.block.split_barriers.named.get(&0).and_then(|arrivals| arrivals.first());
        if first.is_some_and(|first| first.count == 0 || first.count >= threads) {
            let is_plain =
                |group: &Group| matches!(program.steps[group.pc].op, Some(Op::Barrier(BarrierKind::Plain, _)));
            for group in self.block.take(|group| group.wait == Wait::Barrier && is_plain(group)) {
                self.count_pass(group);
                group.lanes.warps().for_each(|warp| self.arrive(0, 0, warp, group, true));
            }
        }
    }

    fn complete_named(&mut self, id: u64) -> bool {
        let Some(members) = self.take_members(id) else { return false };
        let (block, now) = (&mut *self.block, self.machine.history.now());
        let waiting = members.iter().fold(Lanes::default(), |all, it| all | Lanes::of_warp(it.warp, it.waiting));
        if members.iter().any(|member| member.is_contested) {
            waiting
                .warps()
                .for_each(|(warp, word)| block.clocks.warp_barrier(warp, word, word == block.all.0[warp], now));
        } else if waiting == block.all {
            self.order_block();
        } else {
            let mut clock = VectorClock::default();
            members.iter().for_each(|member| clock.join(&member.clock));
            block.clocks.join_lanes(waiting, &clock);
        }
        for group in self.block.take(|group| group.wait == Wait::Named(id)) {
            self.block.add(Group { lanes: group.lanes - waiting, ..group });
            self.block.release(Group { lanes: group.lanes & waiting, ..group });
        }
        true
    }

    /// Takes out the arrivals that complete the barrier, if there are enough.
    fn take_members(&mut self, id: u64) -> Option<Vec<Arrival>> {
        let (arrivals, live) = (self.block.split_barriers.named.get_mut(&id)?, self.block.live);
        // A warp that arrives again before the barrier is complete counts for the next time.
        let (mut present, mut seen, mut whole) = (Lanes::default(), 0u32, Vec::new());
        for (at, arrival) in arrivals.iter().enumerate() {
            if seen >> arrival.warp & 1 == 0 && live.0[arrival.warp] & !arrival.lanes == 0 {
                present.0[arrival.warp] = arrival.lanes;
                whole.push(at);
            }
            seen |= 1 << arrival.warp;
        }
        let first = &arrivals[*whole.first()?];
        let needed = if first.count == 0 { usize::MAX } else { first.count.div_ceil(WARP) };
        if whole.len() < needed && !(live - present).is_empty() {
            return None;
        } else if whole.len() > needed {
            self.block.sites.contest(first.pc, self.machine.history.now(), present);
            whole.iter().for_each(|&at| arrivals[at].is_contested = true);
        }
        Some(whole.into_iter().take(needed).rev().map(|at| arrivals.remove(at)).collect())
    }
}
