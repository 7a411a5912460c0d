//! The claims that can be proved of one traced case. Each gives the doubts that stand.

use cufix_ir::uniformity::Exits;
use cufix_ir::{InstId, Op};

use crate::Group;
use crate::conflict::Conflicts;
use crate::divergence::{self, Company};
use crate::launches::Traced;
use crate::order::{Separator, Sequence};
use crate::solver::{self, Doubt, Standing, Wanted};
use crate::threads::Apart;
use crate::trace::{Action, Trace};

const MOST_MODELS: usize = 3;

impl Traced<'_> {
    pub fn free_of_bugs(&mut self, exits: Exits) -> Result<Vec<Standing>, String> {
        self.require_modelled()?;
        if self.trace.events.iter().any(|event| matches!(event.action, Action::Spawns)) {
            return Err("the prover has no model of a grid that runs beside its parent".to_owned());
        }
        let mut doubts = self.divergences(exits, |_| true);
        for apart in [Apart::WithinBlock, Apart::AcrossBlocks] {
            let separators =
                self.separators(|action, _| apart == Apart::WithinBlock || matches!(action, Action::GridSync));
            let conflicts = Conflicts {
                regions: self.regions,
                apart,
                separators: &separators,
                order_matters: false,
                matters: &|_, _| true,
            };
            doubts.extend(conflicts.doubts(&mut self.trace)?);
        }
        Ok(self.standing(&doubts, Wanted::Examples(MOST_MODELS)))
    }

    /// No pair of accesses that one of `removed` may order is left unordered by the other barriers.
    pub fn idle(&mut self, removed: &[InstId]) -> Result<Vec<Standing>, String> {
        let events = &self.trace.events;
        let gone: Vec<usize> = (0..events.len())
            .filter(|&at| matches!(events[at].action, Action::Barrier) && removed.contains(&events[at].inst))
            .collect();
        self.require_modelled()?;
        if gone.is_empty() {
            return Ok(Vec::new());
        }
        // Barriers pair up by count, so lockstep order means nothing unless all of them are uniform.
        let divergences = self.divergences(Exits::Ignored, |action| !matches!(action, Action::WarpSync(_)));
        let standing = self.standing(&divergences, Wanted::First);
        if !standing.is_empty() {
            return Ok(standing);
        }
        let divergences = self.divergences(Exits::Ignored, |action| matches!(action, Action::WarpSync(_)));
        let warps_meet = self.standing(&divergences, Wanted::First).is_empty();
        let separators = self.separators(|action, inst| {
            !removed.contains(&inst) && (warps_meet || !matches!(action, Action::WarpSync(_)))
        });
        let missed: Vec<usize> = gone.iter().copied().filter(|&at| !self.is_whole(at)).collect();
        let matters = |trace: &Trace, sequence: &Sequence| {
            let span = sequence.span(trace);
            // A barrier also waits for the threads that go round it to return, whatever they do on the way.
            gone.iter().any(|at| span.contains(at)) || missed.iter().any(|&at| at < span.start)
        };
        // Atomics never race, but a barrier may be there to put them in order.
        let conflicts = Conflicts {
            regions: self.regions,
            apart: Apart::WithinBlock,
            separators: &separators,
            order_matters: true,
            matters: &matters,
        };
        let doubts = conflicts.doubts(&mut self.trace)?;
        Ok(self.standing(&doubts, Wanted::First))
    }

    /// Of the watched instruction.
    pub fn uniform(&mut self, group: Group, exits: Exits) -> Result<Vec<Standing>, String> {
        self.require_known_control()?;
        let company = match group {
            Group::Block => Company::Block,
            Group::Lanes(mask) => Company::Lanes(self.trace.words.terms.constant(mask.into())),
        };
        let doubts: Vec<Doubt> = self
            .watched()
            .into_iter()
            .filter_map(|at| divergence::doubt(&mut self.trace, self.dataflow, at, company, exits))
            .collect();
        Ok(self.standing(&doubts, Wanted::Examples(1)))
    }

    pub fn watched(&self) -> Vec<usize> {
        (0..self.trace.events.len()).filter(|&at| matches!(self.trace.events[at].action, Action::Watched)).collect()
    }

    /// Asynchronous copies and other barriers do not change where threads go; recursion and unknown code may.
    fn require_known_control(&mut self) -> Result<(), String> {
        match self.regions.kernel.any_op(|op| matches!(op, Op::PushFrame(_) | Op::Unsupported(_))) {
            true => self.require_modelled(),
            false => Ok(()),
        }
    }

    fn standing(&mut self, doubts: &[Doubt], wanted: Wanted) -> Vec<Standing> {
        solver::standing(&mut self.trace, doubts, wanted, self.budget)
    }

    fn divergences(&mut self, exits: Exits, picks: impl Fn(&Action) -> bool) -> Vec<Doubt> {
        let mut doubts = Vec::new();
        for at in 0..self.trace.events.len() {
            let company = match self.trace.events[at].action {
                ref action if !picks(action) => continue,
                Action::Barrier => vec![Company::Block],
                Action::WarpSync(mask) => vec![Company::Lanes(mask)],
                Action::GridSync => vec![Company::Block, Company::Grid],
                _ => continue,
            };
            doubts.extend(
                company.into_iter().filter_map(|it| divergence::doubt(&mut self.trace, self.dataflow, at, it, exits)),
            );
        }
        doubts
    }

    /// Whether no thread misses a barrier that is known to be uniform but for threads that return.
    fn is_whole(&self, event: usize) -> bool {
        let events = &self.trace.events;
        self.dataflow.is_uniform(events[event].inst, Exits::Diverge)
            || !events.iter().any(|it| matches!(it.action, Action::Return))
    }

    fn separators(&self, keeps: impl Fn(&Action, InstId) -> bool) -> Vec<Separator> {
        let kept = self.trace.events.iter().enumerate().filter(|(_, event)| keeps(&event.action, event.inst));
        kept.filter_map(|(at, event)| match event.action {
            Action::Barrier => Some(Separator { event: at, is_whole: self.is_whole(at) }),
            Action::WarpSync(_) | Action::GridSync => Some(Separator { event: at, is_whole: false }),
            _ => None,
        })
        .collect()
    }
}
