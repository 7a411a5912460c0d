//! Tries one case of a launch: plainly first, and then in the costlier ways that its failure suggests.

use std::collections::BTreeSet;
use std::ops::Deref;

use cufix_ir::Assumption;

use super::checks::Checker;
use super::discharge::Unproved;
use super::divergence::Dataflow;
use super::inputs::Case;
use super::options::Hint;
use super::order::Warps;
use super::recorder::Setup;
use super::sharpen::sharpened;
use super::trace::Trace;
use super::tracer::trace;
use super::verdict::Reason;

pub struct Attempts<'a> {
    pub setup: Setup<'a>,
    pub dataflow: &'a Dataflow,
    /// Worked out on first use.
    pub hints: &'a dyn Deref<Target = Vec<Hint>>,
    pub check: &'a dyn Fn(&mut Checker) -> Result<Vec<Unproved>, Reason>,
}

#[derive(Default)]
pub struct Progress {
    /// The solver's work that is left.
    pub budget: u64,
    /// What the cases that were proved rest on.
    pub assumptions: BTreeSet<Assumption>,
}

pub struct Failure {
    /// Not empty.
    pub unproved: Vec<Unproved>,
    trace: Trace,
}

impl Attempts<'_> {
    /// `None` if the case is proved.
    pub fn once(
        &self,
        case: &Case,
        hints: Option<&[Hint]>,
        progress: &mut Progress,
    ) -> Result<Option<Failure>, Reason> {
        let (setup, regions) = (Setup { hints, ..self.setup }, self.setup.regions);
        let warps = Warps { size: regions.kernel.target.warp_size(), lockstep: setup.lockstep };
        let mut checker =
            Checker { trace: trace(setup, case, progress.budget)?, regions, dataflow: self.dataflow, warps };
        let (unproved, trace) = ((self.check)(&mut checker)?, checker.trace);
        progress.budget = trace.cx.solver.budget;
        if !unproved.is_empty() {
            return Ok(Some(Failure { unproved, trace }));
        }
        progress.assumptions.extend(trace.cx.assumed_no_overflow.then_some(Assumption::NoOverflow));
        for var in trace.assumed_natural.iter().map(|&var| &regions.facts.vars[var]) {
            progress.assumptions.insert(Assumption::NonNegative { name: var.name.clone(), bits: var.ty.bits() });
        }
        Ok(None)
    }

    /// Whether a case that failed is proved after all. If not, `failure` gets any better counterexamples.
    pub fn refine(&self, case: &Case, failure: &mut Failure, progress: &mut Progress) -> bool {
        let Unproved { has_loop_values, is_inexact, .. } = failure.unproved[0];
        if progress.budget == 0 || !(has_loop_values || is_inexact) {
            return false;
        }
        let trace = &mut failure.trace;
        trace.cx.solver.budget = progress.budget;
        let mut sharper = sharpened(trace, case);
        progress.budget = trace.cx.solver.budget;
        // The premises were read on the same terms as the rest of the trace.
        progress
            .assumptions
            .extend((!sharper.is_empty() && trace.cx.assumed_no_overflow).then_some(Assumption::NoOverflow));
        let infers = has_loop_values || (sharper.len() <= 1 && trace.unrolled_unknown);
        if sharper.is_empty() && !infers {
            return false;
        }
        sharper.extend(sharper.is_empty().then(|| case.clone()));
        sharper.iter().all(|case| match self.once(case, infers.then(|| &self.hints[..]), progress) {
            Ok(None) => true,
            Ok(Some(later)) => {
                if later.unproved[0].assignment.is_some() {
                    *failure = later;
                }
                false
            }
            Err(_) => false,
        })
    }
}
