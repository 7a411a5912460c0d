//! Tries one case of a launch: plainly first, and then in the costlier ways that its failure suggests.

use std::collections::BTreeSet;
use std::ops::Deref;

use cufix_ir::Assumption;

use super::checks::Checker;
use super::discharge::Unproved;
use super::divergence::Dataflow;
use super::inputs::Case;
use super::options::Hint;
use super::recorder::Setup;
use super::trace::Trace;
use super::tracer::trace;
use super::verdict::Reason;
use crate::logic::solver::{Method, Query, in_fresh_context};
use crate::logic::{Fact, Subterms};

const SPLIT_WORK: u64 = 50_000;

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
        let mut checker = Checker { trace: trace(setup, case, progress.budget)?, regions, dataflow: self.dataflow };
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
        let split = split(&mut failure.trace, case, progress);
        let infers = has_loop_values || (split.is_none() && failure.trace.unrolled_unknown);
        if split.is_none() && !infers {
            return false;
        }
        split.unwrap_or_else(|| vec![case.clone()]).iter().all(|case| {
            match self.once(case, infers.then(|| &self.hints[..]), progress) {
                Ok(None) => true,
                Ok(Some(later)) => {
                    if later.unproved[0].assignment.is_some() {
                        *failure = later;
                    }
                    false
                }
                Err(_) => false,
            }
        })
    }
}

/// One case for each value of a variable that can have only a few of those in its range, such as powers of two.
fn split(trace: &mut Trace, case: &Case, progress: &mut Progress) -> Option<Vec<Case>> {
    let (holds, mut subterms) = (trace.holds_throughout(), Subterms::default());
    let cx = &mut trace.cx;
    subterms.add_fact(&cx.terms, holds);
    cx.solver.budget = progress.budget;
    let found = in_fresh_context(|| {
        trace.inputs.vars.iter().enumerate().find_map(|(var, &term)| {
            let (values, range) = (cx.terms.likely_values(term, &subterms)?, cx.terms.range(term));
            if values.len() as i128 > range.high - range.low {
                return None;
            }
            let facts: [Fact; 2] = [holds, !cx.terms.one_of(term, values.iter().copied())];
            let answer = cx.solver.check(&mut cx.terms, Query::new(&facts, Method::Factoring, SPLIT_WORK));
            answer.is_unsat().then(|| values.into_iter().map(|value| case.pinned(var, value)).collect())
        })
    });
    progress.budget = cx.solver.budget;
    // The premises were read on the same terms as the rest of the trace.
    progress.assumptions.extend((found.is_some() && cx.assumed_no_overflow).then_some(Assumption::NoOverflow));
    found
}
