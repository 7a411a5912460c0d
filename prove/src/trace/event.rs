//! What one arbitrary thread does, in lockstep order.

use std::ops::Range;
use std::sync::Arc;

use cufix_ir::provenance::Targets;
use cufix_ir::{InstId, Strength, Visible};

use crate::term::{Fact, Symbol, Term};

#[derive(Clone, Debug)]
pub struct Access {
    pub area: Area,
    pub writes: bool,
    pub strength: Strength,
}

/// What an access may touch.
#[derive(Clone, Debug)]
pub enum Area {
    Bytes {
        address: Term,
        length: Term,
        targets: Targets,
    },
    /// Any part of these.
    Regions(Targets),
    Textures,
    Surfaces,
    Global,
    /// The output or the heap. Their users do not race, but a barrier may be there to put them in order.
    Service(Visible),
}

#[derive(Clone, Debug)]
pub enum Action {
    Access(Access),
    Barrier,
    /// With its mask.
    WarpSync(Term),
    GridSync,
    /// A `return` statement of the kernel itself.
    Return,
    /// The condition holds, or the launch is void.
    Assume(Fact),
    /// The instruction that the caller asked about.
    Watched,
    /// With what has no model.
    Unmodelled(String),
    /// Work that goes on while the block does, so that no barrier orders it with what follows.
    Spawns,
}

#[derive(Clone, Debug)]
pub struct Event {
    pub inst: InstId,
    pub action: Action,
    /// Whether the thread does it, in the rounds that the loops' symbols stand for.
    pub guard: Fact,
    /// Indices of the summaries that hold it, outermost first.
    pub loops: Arc<[usize]>,
}

/// A loop whose events are listed once, for an arbitrary round.
#[derive(Clone, Debug)]
pub struct Summary {
    /// Counts from 0.
    pub round: Symbol,
    /// The last round that the thread begins, as a function of the outer loops' rounds.
    pub last: Symbol,
    /// The same, for code after the loop: to mention it is to say that the loop ends.
    pub ended: Symbol,
    /// The rounds of the first and of the second thread of a question.
    pub asked: [Term; 2],
    pub outer: Arc<[usize]>,
    pub entered: Fact,
    /// Whether a thread that begins the round goes on to the next.
    pub continues: Fact,
    pub events: Range<usize>,
}
