//! Which threads passed which sites and barriers, and when.

use std::collections::BTreeMap;

use super::happens_before::Epoch;
use super::lanes::Lanes;
use super::program::Pc;
use crate::outcome::Passes;

/// What the threads have passed since the block's last barrier.
#[derive(Default)]
pub struct Sites {
    /// The last pass of each site, oldest first.
    passed: Vec<(Pc, Epoch, Lanes)>,
    /// The last named barrier that more warps came to than it counts, with the threads at any such barrier.
    contested: Option<(Pc, Epoch, Lanes)>,
}

impl Sites {
    pub fn pass(&mut self, pc: Pc, now: Epoch, lanes: Lanes) {
        if let Some(at) = self.passed.iter().rposition(|&(site, ..)| site == pc) {
            self.passed.remove(at);
        }
        self.passed.push((pc, now, lanes));
    }

    pub fn contest(&mut self, pc: Pc, now: Epoch, lanes: Lanes) {
        self.contested = Some((pc, now, self.contested.map_or(lanes, |(.., known)| known | lanes)));
    }

    pub fn clear(&mut self) {
        self.passed.clear();
        self.contested = None;
    }

    /// The sites that both threads passed after the event at `since`.
    pub fn passed_together(&self, since: Epoch, threads: [usize; 2]) -> impl Iterator<Item = Pc> {
        let later = self.passed.iter().rev().take_while(move |&&(_, epoch, _)| epoch >= since);
        later.filter(move |(_, _, lanes)| threads.iter().all(|&thread| lanes.contains(thread))).map(|&(pc, ..)| pc)
    }

    /// A named barrier after the event at `since`, at which the two threads may each have met others.
    pub fn contested_by(&self, since: Epoch, threads: [usize; 2]) -> Option<Pc> {
        let (pc, epoch, lanes) = self.contested.as_ref()?;
        (*epoch >= since && threads.iter().all(|&thread| lanes.contains(thread))).then_some(*pc)
    }
}

#[derive(Default)]
pub struct PassCounts(pub BTreeMap<Pc, Passes>);

impl PassCounts {
    /// `expected` are the threads that have not returned, of `all` in the block.
    pub fn count(&mut self, pc: Pc, visits: u32, lanes: Lanes, expected: Lanes, all: Lanes) {
        let mask = lanes.warps().next().map(|(warp, word)| word | if word == all.0[warp] { !word } else { 0 });
        let passes =
            self.0.entry(pc).or_insert(Passes { count: 0, together: true, after_return: false, warp_mask: mask });
        passes.count = passes.count.max(visits.into());
        passes.together &= (expected - lanes).is_empty();
        passes.after_return |= expected != all;
        passes.warp_mask = passes.warp_mask.filter(|mask| lanes.warps().all(|(warp, word)| word == mask & all.0[warp]));
    }
}
