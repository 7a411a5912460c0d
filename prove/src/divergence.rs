//! Whether a group of threads reaches an instruction together.
//!
//! Dataflow settles most. For the rest the question is whether one thread can run it in some round while another of
//! its group does not. Blind spot: a `return` inside a loop excuses a thread only where dataflow can tell.

use cufix_ir::uniformity::{Exits, Uniformity};
use cufix_ir::{InstId, LaunchFacts};

use crate::solver::{Concern, Doubt};
use crate::term::{Fact, Level, Term};
use crate::threads::{Apart, Side};
use crate::trace::{Action, Subject, Trace};

/// Who must come along with a thread.
#[derive(Clone, Copy)]
pub enum Company {
    Block,
    /// The lanes of its warp that this mask names, which must name it too.
    Lanes(Term),
    Grid,
}

/// What dataflow shows, with threads that return counted in each way.
pub struct Dataflow {
    all: Uniformity,
    staying: Uniformity,
}

impl Dataflow {
    pub fn new(subject: Subject, facts: &LaunchFacts) -> Dataflow {
        let [all, staying] = [Exits::Diverge, Exits::Ignored]
            .map(|exits| Uniformity::new(subject.regions.kernel, &subject.slice.provenance, facts.flat_axes(), exits));
        Dataflow { all, staying }
    }

    pub fn is_uniform(&self, inst: InstId, exits: Exits) -> bool {
        self.all.is_uniform(inst.block) || (exits == Exits::Ignored && self.staying.is_uniform(inst.block))
    }
}

/// `None` if the company is sure to come.
pub fn doubt(trace: &mut Trace, dataflow: &Dataflow, event: usize, company: Company, exits: Exits) -> Option<Doubt> {
    let (inst, guard) = (trace.events[event].inst, trace.events[event].guard);
    let apart = if matches!(company, Company::Grid) { Apart::AcrossBlocks } else { Apart::WithinBlock };
    let together = trace.words.terms.fact_traits(guard).level < apart.level()
        || (apart.level() == Level::Thread && dataflow.is_uniform(inst, exits));
    let moment = trace.any_moment(event, Side::First);
    let mut absent = vec![if together { Fact::FALSE } else { !trace.does(apart, Side::Second, &moment) }];
    for earlier in 0..event {
        if exits == Exits::Ignored && matches!(trace.events[earlier].action, Action::Return) {
            absent.push(!trace.does(apart, Side::Second, &trace.any_moment(earlier, Side::Second)));
        }
    }
    let mut fault = trace.words.terms.all(&absent);
    if let Company::Lanes(mask) = company {
        let [own, other] = [Side::First, Side::Second].map(|side| {
            let view = trace.view_at(apart, side, &moment);
            trace.words.terms.rename(view, mask)
        });
        let (named, names_itself) = (trace.names_lane(own, Side::Second), trace.names_lane(own, Side::First));
        let (same_warp, terms) = (trace.same_warp(), &mut trace.words.terms);
        let disagrees = !terms.equal(own, other);
        let missing = terms.any(&[fault, disagrees]);
        let missing = terms.all(&[same_warp, named, missing]);
        fault = terms.any(&[missing, !names_itself]);
    }
    let [first, second] = [Side::First, Side::Second].map(|side| trace.assumed_before(apart, side, &moment));
    let facts = [fault, trace.does(apart, Side::First, &moment), trace.two_threads(apart), first, second];
    let fact = trace.words.terms.all(&facts);
    (fact != Fact::FALSE).then_some(Doubt { fact, focus: None, apart, concern: Concern::Divergence(inst) })
}
