//! What can be proved of one trace. Each check gives the obligations that it could not prove.

use cufix_ir::uniformity::Exits;
use cufix_ir::{InstId, Op};

use super::conflicts::Conflicts;
use super::discharge::{Effort, Unproved, discharge};
use super::divergence::{self, Dataflow, Participants};
use super::obligation::{Obligation, Property};
use super::options::Group;
use super::order::{Interval, SyncEvent, Warps};
use super::pairs::{Pair, Side};
use super::regions::Regions;
use super::trace::{Action, Trace};
use super::verdict::Reason;

pub struct Checker<'a> {
    pub trace: Trace,
    pub regions: Regions<'a>,
    pub dataflow: &'a Dataflow,
    pub warps: Warps,
}

impl Checker<'_> {
    /// No two threads race, and no barrier is divergent.
    pub fn free_of_bugs(&mut self, exits: Exits, effort: Effort) -> Result<Vec<Unproved>, Reason> {
        self.require_modelled()?;
        if self.trace.events.iter().any(|event| matches!(event.action, Action::Spawn)) {
            return Err(Reason::ChildGrid);
        }
        let mut obligations = self.convergence(exits, |_| true);
        for pair in [Pair::SameBlock, Pair::DifferentBlocks] {
            let syncs = &self.syncs(|action, _| pair == Pair::SameBlock || matches!(action, Action::GridSync));
            let conflicts = Conflicts {
                regions: self.regions,
                pair,
                syncs,
                warps: self.warps,
                order_matters: false,
                picks: &|_, _| true,
            };
            obligations.extend(conflicts.obligations(&mut self.trace)?);
        }
        Ok(discharge(&mut self.trace, &obligations, effort))
    }

    /// No pair of accesses that one of `removed` may order is left unordered by the other barriers.
    pub fn idle(&mut self, removed: &[InstId]) -> Result<Vec<Unproved>, Reason> {
        let gone = self.events(|action, inst| matches!(action, Action::Barrier) && removed.contains(&inst));
        self.require_modelled()?;
        if gone.is_empty() {
            return Ok(Vec::new());
        }
        // Barriers pair up by count, so lockstep order means nothing unless all of them are uniform.
        let is_warp_sync = |action: &Action| matches!(action, Action::WarpSync(_));
        let obligations = self.convergence(Exits::Ignored, |action| !is_warp_sync(action));
        let unproved = discharge(&mut self.trace, &obligations, Effort::First);
        if !unproved.is_empty() {
            return Ok(unproved);
        }
        let obligations = self.convergence(Exits::Ignored, is_warp_sync);
        let warps_converge = discharge(&mut self.trace, &obligations, Effort::First).is_empty();
        // The same source may be built for wavefronts of another size, so no removal rests on their lanes meeting.
        let counts = |action: &Action| !matches!(action, Action::Meeting) && (warps_converge || !is_warp_sync(action));
        let syncs = &self.syncs(|action, inst| !removed.contains(&inst) && counts(action));
        let skippable = Vec::from_iter(gone.iter().copied().filter(|&at| !self.is_passed_by_all(at)));
        let picks = &|trace: &Trace, interval: &Interval| {
            let events = interval.events(trace);
            // A barrier also waits for the threads that skip it to return, whatever they do on the way.
            gone.iter().any(|at| events.contains(at)) || skippable.iter().any(|&at| at < events.start)
        };
        let conflicts = Conflicts {
            regions: self.regions,
            pair: Pair::SameBlock,
            syncs,
            warps: self.warps,
            order_matters: true,
            picks,
        };
        let obligations = conflicts.obligations(&mut self.trace)?;
        Ok(discharge(&mut self.trace, &obligations, Effort::First))
    }

    /// The whole group reaches the watched instruction together.
    pub fn uniform(&mut self, group: Group, exits: Exits) -> Result<Vec<Unproved>, Reason> {
        // Asynchronous copies and other barriers do not change where threads go; recursion and unknown code may.
        if self.regions.kernel.any_op(|op| matches!(op, Op::PushFrame(_) | Op::Unsupported(_))) {
            self.require_modelled()?;
        }
        let participants = match group {
            Group::Block => Participants::Block,
            Group::Lanes(mask) => Participants::Lanes(self.trace.cx.terms.constant(mask.into())),
        };
        let watched = self.watched().into_iter();
        let each =
            watched.filter_map(|at| divergence::obligation(&mut self.trace, self.dataflow, at, participants, exits));
        let obligations = Vec::from_iter(each);
        Ok(discharge(&mut self.trace, &obligations, Effort::Examples(1)))
    }

    /// No thread gets to the event.
    pub fn unreachable(&mut self, event: usize, effort: Effort) -> Vec<Unproved> {
        let (trace, pair, side) = (&mut self.trace, Pair::SameBlock, Side::First);
        let instance = &trace.any_instance(event, side);
        let facts =
            [trace.inputs.premises, trace.runs(pair, side, instance), trace.assumed_before(pair, side, instance)];
        let (property, violation) = (Property::Unreachable(trace.events[event].inst), trace.cx.terms.all(&facts));
        discharge(trace, &[Obligation { property, violation, overlap: None, pair }], effort)
    }

    pub fn watched(&self) -> Vec<usize> {
        self.events(|action, _| matches!(action, Action::Watched))
    }

    fn events(&self, picks: impl Fn(&Action, InstId) -> bool) -> Vec<usize> {
        (0..).zip(&self.trace.events).filter(|(_, event)| picks(&event.action, event.inst)).map(|(at, _)| at).collect()
    }

    /// The error is the first thing that has no model and that a thread may reach.
    fn require_modelled(&mut self) -> Result<(), Reason> {
        for event in 0..self.trace.events.len() {
            if let Action::Unmodelled(reason) = self.trace.events[event].action.clone()
                && !self.unreachable(event, Effort::First).is_empty()
            {
                return Err(reason);
            }
        }
        Ok(())
    }

    /// That no thread misses any of the barriers that `picks` accepts.
    fn convergence(&mut self, exits: Exits, picks: impl Fn(&Action) -> bool) -> Vec<Obligation> {
        let mut obligations = Vec::new();
        for at in self.events(|action, _| picks(action)) {
            let groups = match self.trace.events[at].action {
                Action::Barrier => vec![Participants::Block],
                Action::WarpSync(mask) => vec![Participants::Lanes(mask)],
                Action::GridSync => vec![Participants::Block, Participants::Grid],
                _ => continue,
            };
            let of_group = |group| divergence::obligation(&mut self.trace, self.dataflow, at, group, exits);
            obligations.extend(groups.into_iter().filter_map(of_group));
        }
        obligations
    }

    /// For a barrier that is uniform among the threads that have not returned: whether none has.
    fn is_passed_by_all(&self, event: usize) -> bool {
        let events = &self.trace.events;
        self.dataflow.is_uniform(events[event].inst, Exits::Diverge)
            || !events.iter().any(|it| matches!(it.action, Action::Return))
    }

    fn syncs(&self, picks: impl Fn(&Action, InstId) -> bool) -> Vec<SyncEvent> {
        let each = self.events(picks).into_iter().filter_map(|event| match self.trace.events[event].action {
            Action::Barrier => Some(SyncEvent { event, is_passed_by_all: self.is_passed_by_all(event) }),
            Action::WarpSync(_) | Action::Meeting | Action::GridSync => {
                Some(SyncEvent { event, is_passed_by_all: false })
            }
            _ => None,
        });
        each.collect()
    }
}
