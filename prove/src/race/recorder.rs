//! The state of a trace while it is being made.

use std::collections::BTreeSet;
use std::sync::Arc;

use cufix_ir::{InstId, Ty};

use super::inputs::Inputs;
use super::regions::Regions;
use super::slice::Slice;
use super::trace::{Action, Event, Summary};
use crate::exec::{Context, Overflow, Thread, Word};
use crate::logic::{Fact, Level, Symbol, Term};

/// What stays the same for all cases of one set of launch facts.
#[derive(Clone, Copy)]
pub struct Setup<'a> {
    pub regions: Regions<'a>,
    pub slice: &'a Slice<'a>,
    pub overflow: Overflow,
    pub watched: Option<InstId>,
}

pub struct Recorder<'a> {
    pub setup: Setup<'a>,
    pub thread: Thread<'a, Word>,
    pub inputs: Inputs,
    pub events: Vec<Event>,
    pub summaries: Vec<Summary>,
    pub loads: BTreeSet<Symbol>,
    /// The summaries that are being made, outermost first, and the variable of each.
    pub loops: Arc<[usize]>,
    pub iterations: Vec<Term>,
}

impl<'a> Recorder<'a> {
    pub fn new(setup: Setup<'a>, inputs: Inputs) -> Recorder<'a> {
        let (events, summaries, loads, iterations) = Default::default();
        let thread = Thread::new(&setup.slice.program, Fact::TRUE);
        Recorder { setup, thread, inputs, events, summaries, loads, loops: [].into(), iterations }
    }

    pub fn record(&mut self, inst: InstId, action: Action, guard: Fact) {
        self.events.push(Event { inst, action, guard, loops: self.loops.clone() });
    }

    /// Any value of the type, and another in each iteration.
    pub fn arbitrary(&self, cx: &mut Context, ty: Ty, level: Level) -> Word {
        Word::arbitrary(cx, "value", ty, level, &self.iterations)
    }
}
