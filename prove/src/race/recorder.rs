//! The state of a trace while it is being made.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use cufix_ir::address::ObjectId;
use cufix_ir::{InstId, Ty};
use rustc_hash::FxHashMap;

use super::inputs::Inputs;
use super::options::Hint;
use super::regions::Regions;
use super::slice::Slice;
use super::trace::{Action, Event, Summary, Ticket};
use crate::exec::{Context, Overflow, Thread, Word};
use crate::logic::{Fact, Level, Symbol, Term};

/// What stays the same for all cases of one set of launch facts.
#[derive(Clone, Copy)]
pub struct Setup<'a> {
    pub regions: Regions<'a>,
    pub slice: &'a Slice<'a>,
    pub overflow: Overflow,
    pub watched: Option<InstId>,
    /// Whether the lanes of a wavefront meet at the start of each block.
    pub lockstep: bool,
    /// `None` if loops get no invariants.
    pub hints: Option<&'a [Hint]>,
}

pub struct Recorder<'a> {
    pub setup: Setup<'a>,
    pub thread: Thread<'a, Word>,
    pub inputs: Inputs,
    pub events: Vec<Event>,
    pub summaries: Vec<Summary>,
    pub loads: BTreeSet<Symbol>,
    pub loop_values: BTreeSet<Symbol>,
    pub unrolled_unknown: bool,
    pub tickets: BTreeMap<Symbol, Ticket>,
    pub writes: Vec<Write>,
    /// For each type, the function that gives what memory holds now.
    pub memory: FxHashMap<Ty, Symbol>,
    /// The summaries that are being made, outermost first, and the variable of each.
    pub loops: Arc<[usize]>,
    pub iterations: Vec<Term>,
}

/// One of the thread's writes to an array whose contents are followed.
#[derive(Clone, Copy)]
pub struct Write {
    pub object: ObjectId,
    pub guard: Fact,
    /// `None` if the whole array may now hold anything.
    pub stored: Option<Stored>,
}

#[derive(Clone, Copy)]
pub struct Stored {
    pub address: Term,
    pub length: Term,
    pub source: Source,
}

#[derive(Clone, Copy)]
pub enum Source {
    Value(Word, Ty),
    Zeros,
    /// The bytes from this address on.
    Copy(Term),
}

impl<'a> Recorder<'a> {
    pub fn new(setup: Setup<'a>, inputs: Inputs) -> Recorder<'a> {
        let (events, summaries, loads, loop_values, unrolled_unknown, tickets, writes, memory, iterations) =
            Default::default();
        let thread = Thread::new(&setup.slice.program, Fact::TRUE);
        Recorder {
            setup,
            thread,
            inputs,
            events,
            summaries,
            loads,
            loop_values,
            unrolled_unknown,
            tickets,
            writes,
            memory,
            loops: [].into(),
            iterations,
        }
    }

    pub fn record(&mut self, inst: InstId, action: Action, guard: Fact) {
        self.events.push(Event { inst, action, guard, loops: self.loops.clone() });
    }

    /// Any value of the type, and another in each iteration.
    pub fn arbitrary(&self, cx: &mut Context, ty: Ty, level: Level) -> Word {
        Word::arbitrary(cx, "value", ty, level, &self.iterations)
    }
}
