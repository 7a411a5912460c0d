//! Runs a check on each case of each way in which a kernel is launched, and joins the answers.

use std::collections::BTreeSet;

use cufix_ir::{InstId, Kernel, LaunchFacts, Var, VarKind};

use crate::divergence::Dataflow;
use crate::inputs::Case;
use crate::regions::{Overlap, Regions};
use crate::solver::{self, Budget, Concern, Doubt, Standing, Wanted, Witness};
use crate::threads::{Apart, Side};
use crate::trace::{Action, Slice, Subject, Trace};
use crate::word::Overflow;
use crate::{Model, Pointers, Verdict};

/// For a variable that the question leaves free and the host code gives no hint for.
const SOME_SIZE: u64 = 64;

pub const NO_OVERFLOW: &str = "index arithmetic does not overflow";

/// The assumption that a variable's highest bit is clear.
pub fn natural(var: &Var) -> String {
    format!("0 <= {} < 2^{}", var.name, var.ty.bits() - 1)
}

pub struct Launches<'a> {
    pub kernel: &'a Kernel,
    pub facts: &'a [LaunchFacts],
    pub pointers: Pointers,
    pub overflow: Overflow,
    pub watched: Option<InstId>,
    pub budget: u64,
}

/// One case, traced.
pub struct Traced<'a> {
    pub trace: Trace,
    pub regions: Regions<'a>,
    pub dataflow: &'a Dataflow,
    pub budget: &'a mut Budget,
}

impl Launches<'_> {
    /// `check` gives the doubts that stand, or why it cannot tell. The first case with either decides.
    pub fn verdict(&self, check: impl Fn(&mut Traced) -> Result<Vec<Standing>, String>) -> Verdict {
        self.try_verdict(check).unwrap_or_else(Verdict::Unknown)
    }

    fn try_verdict(&self, check: impl Fn(&mut Traced) -> Result<Vec<Standing>, String>) -> Result<Verdict, String> {
        let slice = Slice::new(self.kernel)?;
        let (mut budget, mut assumptions) = (Budget(self.budget), BTreeSet::new());
        for (index, facts) in self.facts.iter().enumerate() {
            let regions = Regions { kernel: self.kernel, facts, pointers: self.pointers };
            let subject = Subject { regions, slice: &slice, overflow: self.overflow, watched: self.watched };
            let dataflow = Dataflow::new(subject, facts);
            for case in Case::all(facts) {
                let mut traced =
                    Traced { trace: Trace::new(subject, &case)?, regions, dataflow: &dataflow, budget: &mut budget };
                let standing = check(&mut traced)?;
                let words = &traced.trace.words;
                if words.terms.overflowed {
                    return Err("an index is too complex for the prover".to_owned());
                } else if let Some(first) = standing.first() {
                    let models =
                        standing.iter().filter_map(|it| Some(self.model(index, it.witness.as_ref()?, it.concern)));
                    let models: Vec<Model> = models.collect();
                    return match models.is_empty() {
                        true => Err(format!("the solver's budget ran out: {}", self.describe(first.concern))),
                        false => Ok(Verdict::Refuted(models)),
                    };
                }
                assumptions.extend(words.assumed_no_overflow.then(|| NO_OVERFLOW.to_owned()));
                let naturals = traced.trace.assumed_natural.iter().map(|&var| &facts.vars[var]);
                assumptions.extend(naturals.map(natural));
            }
        }
        Ok(Verdict::Proved(assumptions.into_iter().collect()))
    }

    fn model(&self, facts: usize, witness: &Witness, concern: Concern) -> Model {
        let value = |(var, found): (&Var, &Option<i128>)| match (found, &var.kind) {
            (Some(value), _) => *value as u64 & var.ty.mask(),
            (None, VarKind::Free) => var.hint.unwrap_or(var.ty.nearest(SOME_SIZE as f64)),
            (None, VarKind::OneOf(values)) => values.first().copied().unwrap_or_default(),
            (None, VarKind::Presence) => 1,
            (None, VarKind::Choice(_)) => 0,
            (None, VarKind::Function) => var.hint.unwrap_or(cufix_ir::address::of_function(0)),
        };
        let values = self.facts[facts].vars.iter().zip(&witness.values).map(value).collect();
        Model {
            facts,
            values,
            blocks: witness.blocks.clone(),
            fills: witness.fills.clone(),
            doubt: self.describe(concern),
        }
    }

    fn describe(&self, concern: Concern) -> String {
        let line = |inst: InstId| self.kernel.place_of(inst).line;
        match concern {
            Concern::Conflict(a, b, overlap) => {
                let have_pointers = [a, b].iter().all(|&it| {
                    self.kernel.inst(it).op.effects().footprints().any(|(footprint, _)| footprint.address().is_some())
                });
                let condition =
                    if overlap == Overlap::Anywhere && have_pointers { " if their pointers overlap" } else { "" };
                match (line(a).min(line(b)), line(a).max(line(b))) {
                    (a, b) if a == b => format!("the accesses at line {a} may race{condition}"),
                    (a, b) => format!("the accesses at lines {a} and {b} may race{condition}"),
                }
            }
            Concern::Divergence(inst) => format!("some threads may miss line {}", line(inst)),
            Concern::Reach(inst) => format!("line {} may be reached", line(inst)),
        }
    }
}

impl Traced<'_> {
    /// The error is the first thing on the way that has no model and that a thread may reach.
    pub fn require_modelled(&mut self) -> Result<(), String> {
        for event in 0..self.trace.events.len() {
            if let Action::Unmodelled(reason) = self.trace.events[event].action.clone()
                && !self.reaching(event, Wanted::First).is_empty()
            {
                return Err(reason);
            }
        }
        Ok(())
    }

    /// Empty if no thread gets to the event.
    pub fn reaching(&mut self, event: usize, wanted: Wanted) -> Vec<Standing> {
        let (trace, apart) = (&mut self.trace, Apart::WithinBlock);
        let moment = trace.any_moment(event, Side::First);
        let facts = [
            trace.inputs.premises,
            trace.does(apart, Side::First, &moment),
            trace.assumed_before(apart, Side::First, &moment),
        ];
        let doubt = Doubt {
            fact: trace.words.terms.all(&facts),
            focus: None,
            apart,
            concern: Concern::Reach(trace.events[event].inst),
        };
        solver::standing(trace, &[doubt], wanted, self.budget)
    }
}
