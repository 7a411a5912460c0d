//! The order that running together puts on the accesses of a wavefront's lanes, on AMD's GPUs.
//!
//! Lanes *meet* ahead of each access that they make together, and at each branch that parts them. What one did up to a
//! meeting happens before what the others do after it. So two lanes race only within one instruction, or in two arms of
//! a branch, whose order is the compiler's choice.
//!
//! Blind spot: a compiler may keep a value in a register across a meeting, unless it is `volatile` or a fence lies between.

use super::lanes::Lanes;

/// As in `happens_before.rs`, which imports this.
type Epoch = u32;

/// What the lanes `before` did up to `epoch` happens before what the lanes `after` do now.
#[derive(Clone, Copy)]
struct Meeting {
    before: u64,
    after: u64,
    epoch: Epoch,
}

pub struct Lockstep {
    size: usize,
    /// For each wavefront, the meetings that no later one has made redundant, oldest first.
    meetings: Vec<Vec<Meeting>>,
}

impl Lockstep {
    pub fn new(size: usize, threads: usize) -> Lockstep {
        Lockstep { size, meetings: vec![Vec::new(); threads.div_ceil(size)] }
    }

    /// Gives whether these are other lanes than those that met last.
    pub fn meet(&mut self, wavefront: usize, lanes: u64, epoch: Epoch) -> bool {
        let meetings = &mut self.meetings[wavefront];
        if let Some(last) = meetings.last_mut().filter(|last| last.before == lanes) {
            last.epoch = epoch;
            return false;
        }
        meetings.retain(|it| it.after & !lanes != 0);
        meetings.iter_mut().filter(|it| it.after & lanes != 0).for_each(|it| it.after |= lanes);
        meetings.push(Meeting { before: lanes, after: lanes, epoch });
        true
    }

    /// For two threads of one wavefront.
    #[inline(never)]
    pub fn orders(&self, earlier: usize, epoch: Epoch, thread: usize) -> bool {
        let mut since = self.meetings[thread / self.size].iter().rev().take_while(|it| epoch <= it.epoch);
        since.any(|it| it.before >> (earlier % self.size) & it.after >> (thread % self.size) & 1 == 1)
    }

    /// The threads whose accesses up to an epoch happen before what one of `threads` does now.
    pub fn before(&self, threads: Lanes) -> impl Iterator<Item = (Lanes, Epoch)> {
        threads.wavefronts(self.size).flat_map(move |(wavefront, lanes)| {
            let seen = self.meetings[wavefront].iter().filter(move |it| it.after & lanes != 0);
            seen.map(move |it| (Lanes::of_wavefront(self.size, wavefront, it.before), it.epoch))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn order_passes_through_a_lane_that_met_both() {
        let mut lockstep = Lockstep::new(64, 128);
        lockstep.meet(1, 0b11, 5);
        assert!(lockstep.orders(64, 5, 65) && !lockstep.orders(64, 6, 65) && !lockstep.orders(64, 5, 127));
        lockstep.meet(1, 0b10 | 1 << 63, 7);
        assert!(lockstep.orders(64, 5, 127) && !lockstep.orders(64, 6, 127) && !lockstep.orders(127, 5, 64));
    }
}
