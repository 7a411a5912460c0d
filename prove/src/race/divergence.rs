//! Whether a group of threads reaches an instruction together.
//!
//! Dataflow settles most. For the rest the question is whether one thread can run it in some iteration while another of
//! its group does not. Blind spot: a `return` inside a loop excuses a thread only where dataflow can tell.

use cufix_ir::uniformity::{Exits, Uniformity};
use cufix_ir::{InstId, LaunchFacts, WARP};

use super::obligation::{Obligation, Property};
use super::pairs::{Pair, Side};
use super::trace::{Action, Trace};
use crate::exec::Program;
use crate::logic::{Fact, Level, Term};

/// The threads that must arrive at a barrier if one of them does.
#[derive(Clone, Copy)]
pub enum Participants {
    Block,
    /// The lanes of one warp that this mask names. It must name each lane that arrives.
    Lanes(Term),
    Grid,
}

pub struct Dataflow {
    /// Among all threads of a block.
    all: Uniformity,
    /// Among those that have not returned.
    staying: Uniformity,
}

impl Dataflow {
    pub fn new(program: &Program, facts: &LaunchFacts) -> Dataflow {
        let [all, staying] = [Exits::Diverge, Exits::Ignored]
            .map(|exits| Uniformity::new(program.kernel, &program.provenance, facts.flat_axes(), exits));
        Dataflow { all, staying }
    }

    pub fn is_uniform(&self, inst: InstId, exits: Exits) -> bool {
        self.all.is_uniform(inst.block) || (exits == Exits::Ignored && self.staying.is_uniform(inst.block))
    }
}

/// That all participants arrive at the event together; `None` if that holds without the solver.
pub fn obligation(
    trace: &mut Trace,
    dataflow: &Dataflow,
    event: usize,
    participants: Participants,
    exits: Exits,
) -> Option<Obligation> {
    let (inst, guard) = (trace.events[event].inst, trace.events[event].guard);
    let pair = if matches!(participants, Participants::Grid) { Pair::DifferentBlocks } else { Pair::SameBlock };
    let together = trace.cx.terms.fact_attributes(guard).level < pair.level()
        || (pair.level() == Level::Thread && dataflow.is_uniform(inst, exits));
    let instance = trace.any_instance(event, Side::First);
    let mut absent = vec![if together { Fact::FALSE } else { !trace.runs(pair, Side::Second, &instance) }];
    for earlier in 0..event {
        if exits == Exits::Ignored && matches!(trace.events[earlier].action, Action::Return) {
            absent.push(!trace.runs(pair, Side::Second, &trace.any_instance(earlier, Side::Second)));
        }
    }
    let mut diverges = trace.cx.terms.all(&absent);
    if let Participants::Lanes(mask) = participants {
        let [own, other] = Side::BOTH.map(|side| {
            let view = trace.view_at(pair, side, &instance);
            trace.cx.terms.substitute(view, mask)
        });
        let (named, names_itself) = (trace.names_lane(own, Side::Second), trace.names_lane(own, Side::First));
        let (same_warp, terms) = (trace.same_warp(WARP), &mut trace.cx.terms);
        let disagrees = !terms.equal(own, other);
        let missing = terms.any(&[diverges, disagrees]);
        let missing = terms.all(&[same_warp, named, missing]);
        diverges = terms.any(&[missing, !names_itself]);
    }
    let [first, second] = Side::BOTH.map(|side| trace.assumed_before(pair, side, &instance));
    let facts = [diverges, trace.runs(pair, Side::First, &instance), trace.two_threads(pair), first, second];
    let (property, violation) = (Property::Convergent(inst), trace.cx.terms.all(&facts));
    (violation != Fact::FALSE).then_some(Obligation { property, violation, overlap: None, pair })
}
