//! One simulated input, and how far its results can be trusted.

use std::collections::BTreeSet;

use cufix_ir::InstId;
use cufix_ir::address::Region;
use cufix_ir::conflict::Distance;

use crate::input::Input;
use crate::outcome::{Ending, Outcome, Race};

#[derive(Clone)]
pub struct Run {
    pub input: Input,
    pub outcome: Outcome,
    /// Arguments that the host code fixes were made smaller, so that the run could end.
    pub is_scaled: bool,
    pub max_steps: u64,
}

/// The two instructions of a race, whichever ran first.
pub fn pair(race: &Race) -> [InstId; 2] {
    [race.first.inst.min(race.second.inst), race.first.inst.max(race.second.inst)]
}

/// What makes two runs' races the same race.
pub fn identity(race: &Race) -> ([InstId; 2], bool) {
    (pair(race), race.distance == Distance::Grid)
}

impl Run {
    pub fn visits(&self, inst: InstId) -> u32 {
        self.outcome.visits[inst.block.index()]
    }

    /// The input, for others to run again.
    pub fn to_keep(&self) -> Input {
        let cut_at = (self.outcome.ending == Ending::OutOfSteps).then_some(self.max_steps);
        Input { cut_at: self.input.cut_at.or(cut_at), ..self.input.clone() }
    }

    pub fn is_finished(&self) -> bool {
        self.outcome.ending == Ending::Finished
    }

    /// The kernel itself turned the input down, or crashed on it.
    pub fn is_refused(&self) -> bool {
        matches!(self.outcome.ending, Ending::Rejected | Ending::Fault(_))
    }

    /// The accesses that left one of the kernel's own arrays: a sign of an input that it was not written for.
    pub fn overruns(&self) -> BTreeSet<InstId> {
        let own = self.outcome.out_of_bounds.iter().filter(|found| matches!(found.region, Region::Object(_)));
        own.map(|found| found.access.inst).collect()
    }

    pub fn wild_indices(&self) -> impl Iterator<Item = InstId> {
        self.outcome.out_of_bounds.iter().filter(|found| found.is_wild).map(|found| found.access.inst)
    }

    pub fn shows(&self, wanted: &Race) -> Option<&Race> {
        self.outcome.races.iter().find(|race| identity(race) == identity(wanted) && !race.harmless)
    }

    /// Whether the two accesses overlap outside their object.
    pub fn is_outside(&self, race: &Race) -> bool {
        let mut overruns = self.outcome.out_of_bounds.iter().filter(|found| found.region == race.region);
        overruns.any(|found| race.offset < 0 || race.offset as u64 >= found.size)
    }
}
