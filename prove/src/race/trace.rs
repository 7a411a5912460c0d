//! What one arbitrary thread does, in lockstep order.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use cufix_ir::{InstId, conflict};

use super::inputs::Inputs;
use super::regions::Area;
use super::verdict::Reason;
use crate::exec::Context;
use crate::logic::{Fact, Symbol, Term, Variable};

pub struct Trace {
    pub cx: Context,
    pub inputs: Inputs,
    pub events: Vec<Event>,
    pub summaries: Vec<Summary>,
    /// The functions that give an integer in memory from its address, their first argument.
    pub loads: BTreeSet<Symbol>,
    /// The functions that stand for what a loop's recurrences leave unknown.
    pub loop_values: BTreeSet<Symbol>,
    /// A loop was worth unrolling, though a value that halves or doubles in it starts unknown.
    pub unrolled_unknown: bool,
    /// The functions that give an atomic counter's old value from its address, their first argument.
    pub tickets: BTreeMap<Symbol, Ticket>,
    /// The variables of the launch whose highest bit is taken to be clear.
    pub assumed_natural: Vec<usize>,
}

impl Trace {
    /// The premises, and what the kernel assumes before it does anything else.
    pub fn holds_throughout(&mut self) -> Fact {
        let unconditional = self.events.iter().filter(|event| event.guard == Fact::TRUE);
        let assumed =
            unconditional.map_while(|event| if let Action::Assume(fact) = event.action { Some(fact) } else { None });
        self.cx.terms.all(&Vec::from_iter(assumed.chain([self.inputs.premises])))
    }
}

#[derive(Clone, Debug)]
pub struct Event {
    pub inst: InstId,
    pub action: Action,
    /// Whether the thread does it, in the iterations that the loops' variables stand for.
    pub guard: Fact,
    /// Indices of the summaries that hold it, outermost first.
    pub loops: Arc<[usize]>,
}

#[derive(Clone, Debug)]
pub enum Action {
    Access(Access),
    Barrier,
    /// With its mask.
    WarpSync(Term),
    /// On an AMD GPU: orders the lanes of a wavefront that come to it.
    Meeting,
    GridSync,
    /// A `return` statement of the kernel itself.
    Return,
    /// The condition holds, or the launch is void. A loop's invariant is one too.
    Assume(Fact),
    /// The instruction that the caller asked about.
    Watched,
    /// There is no proof if a thread can get here.
    Unmodelled(Reason),
    /// Starts work that goes on while the block does, so that no barrier orders it with what follows.
    Spawn,
}

#[derive(Clone, Debug)]
pub struct Access {
    pub area: Area,
    pub kind: conflict::Access,
}

#[derive(Clone, Copy, Debug)]
pub struct Ticket {
    pub inst: InstId,
    pub step: i128,
    /// All blocks draw from the same counters.
    pub spans_grid: bool,
}

/// A loop whose events are listed once, for an arbitrary iteration.
#[derive(Clone, Debug)]
pub struct Summary {
    /// Counts from 0.
    pub iteration: Variable,
    /// The last iteration that the thread begins, as a function of the outer loops' iterations.
    pub last: Symbol,
    /// The same, for code after the loop: to mention it is to say that the loop ends.
    pub ended: Symbol,
    /// The iterations of the first and of the second thread of an obligation.
    pub arbitrary: [Term; 2],
    /// Indices of the summaries that hold this one.
    pub outer: Arc<[usize]>,
    pub entered: Fact,
    /// Whether a thread that begins the iteration goes on to the next.
    pub continues: Fact,
    pub events: Range<usize>,
}
