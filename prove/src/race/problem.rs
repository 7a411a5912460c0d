//! Runs a check on each case of each set of launch facts, and joins the answers into a verdict.

use std::cell::LazyCell;

use cufix_ir::{InstId, Kernel, LaunchFacts};

use super::attempts::{Attempts, Progress};
use super::checks::Checker;
use super::discharge::Unproved;
use super::divergence::Dataflow;
use super::inputs::Case;
use super::obligation::Property;
use super::options::{Hints, Pointers};
use super::recorder::Setup;
use super::regions::{Overlap, Regions};
use super::slice::Slice;
use super::verdict::{Hazard, Reason, Verdict};
use crate::exec::Overflow;
use crate::logic::solver::audit::{Goal, audited};

#[derive(Clone, Copy)]
pub struct Problem<'a> {
    pub kernel: &'a Kernel,
    pub facts: &'a [LaunchFacts],
    pub pointers: Pointers,
    pub overflow: Overflow,
    pub watched: Option<InstId>,
    /// Whether a case that fails is tried again, split or with loop invariants.
    pub refines: bool,
    /// Whether the proof may rest on the lanes of a wavefront running together.
    pub lockstep: bool,
    pub hints: Hints<'a>,
    /// In Z3's units of work, for all cases together. Their second tries get as much again.
    pub budget: u64,
}

impl Problem<'_> {
    /// An auditor, if there is one, reviews a proof.
    pub fn verdict(&self, goal: Goal, check: impl Fn(&mut Checker) -> Result<Vec<Unproved>, Reason>) -> Verdict {
        let attempt = || self.try_verdict(check).unwrap_or_else(Verdict::Unknown);
        audited(self.kernel, goal, attempt, Verdict::is_proved).unwrap_or_else(|why| Verdict::Unknown(why.into()))
    }

    /// The first case that `check` does not prove decides. No auditor sees this, so no proof may rest on it.
    pub fn try_verdict(
        &self,
        check: impl Fn(&mut Checker) -> Result<Vec<Unproved>, Reason>,
    ) -> Result<Verdict, Reason> {
        let (slice, mut progress) = (&Slice::new(self.kernel), Progress { budget: self.budget, ..Progress::default() });
        let hints = &LazyCell::new(self.hints);
        let mut spare = if self.refines { self.budget } else { 0 };
        for (index, facts) in self.facts.iter().enumerate() {
            let regions = Regions { kernel: self.kernel, facts, pointers: self.pointers };
            let Problem { overflow, watched, lockstep, .. } = *self;
            let setup = Setup { regions, slice, overflow, watched, lockstep, hints: None };
            let attempts = Attempts { setup, dataflow: &Dataflow::new(&slice.program, facts), check: &check, hints };
            for case in Case::all(facts) {
                let Some(mut failure) = attempts.once(&case, None, &mut progress)? else { continue };
                std::mem::swap(&mut progress.budget, &mut spare);
                let refined = attempts.refine(&case, &mut failure, &mut progress);
                std::mem::swap(&mut progress.budget, &mut spare);
                if refined {
                    continue;
                }
                let first = self.hazard(failure.unproved[0].property);
                let complete = |it: Unproved| Some(it.assignment?.completed(index, facts, self.hazard(it.property)));
                let examples = Vec::from_iter(failure.unproved.into_iter().filter_map(complete));
                return if examples.is_empty() {
                    Err(Reason::SolverBudget(first))
                } else {
                    Ok(Verdict::Refuted(examples))
                };
            }
        }
        Ok(Verdict::Proved(progress.assumptions.into_iter().collect()))
    }

    fn hazard(&self, property: Property) -> Hazard {
        let line = |inst: InstId| self.kernel.location_of(inst).line;
        let has_pointer = |inst| self.kernel.inst(inst).op.effects().footprints().any(|it| it.0.address().is_some());
        match property {
            Property::NoRace(a, b, overlap) => Hazard::Race {
                lines: [line(a), line(b)],
                needs_overlapping_pointers: overlap == Overlap::Anywhere && has_pointer(a) && has_pointer(b),
            },
            Property::Convergent(inst) => Hazard::Divergence { line: line(inst) },
            Property::Unreachable(inst) => Hazard::Reached { line: line(inst) },
        }
    }
}
