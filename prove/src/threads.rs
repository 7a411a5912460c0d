//! Two distinct threads, each a copy of the one that was traced.

use cufix_ir::WARP;

use crate::term::{Fact, Level, Renaming, Symbol, Term};
use crate::trace::{Action, Trace};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    First,
    Second,
}

/// Where two threads are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Apart {
    WithinBlock,
    AcrossBlocks,
}

impl Apart {
    /// The values from this level on may differ.
    pub fn level(self) -> Level {
        if self == Apart::WithinBlock { Level::Thread } else { Level::Block }
    }
}

/// One execution of an event: a round for each loop that holds it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Moment {
    pub event: usize,
    pub rounds: Vec<Term>,
}

impl Trace {
    pub fn view(&mut self, apart: Apart, side: Side, loops: &[usize], rounds: &[Term]) -> Renaming {
        let values: Vec<(Symbol, Term)> =
            loops.iter().map(|&at| self.summaries[at].round).zip(rounds.iter().copied()).collect();
        self.words.terms.renaming((side == Side::Second).then_some(apart.level()), values)
    }

    pub fn view_at(&mut self, apart: Apart, side: Side, moment: &Moment) -> Renaming {
        let loops = self.events[moment.event].loops.clone();
        self.view(apart, side, &loops, &moment.rounds)
    }

    /// An arbitrary execution of the event.
    pub fn any_moment(&self, event: usize, side: Side) -> Moment {
        Moment {
            event,
            rounds: self.events[event].loops.iter().map(|&at| self.summaries[at].asked[side as usize]).collect(),
        }
    }

    pub fn does(&mut self, apart: Apart, side: Side, moment: &Moment) -> Fact {
        let view = self.view_at(apart, side, moment);
        self.words.terms.rename_fact(view, self.events[moment.event].guard)
    }

    /// What the assertions and assumptions ahead of the moment say.
    pub fn assumed_before(&mut self, apart: Apart, side: Side, moment: &Moment) -> Fact {
        let (view, own) = (self.view_at(apart, side, moment), &self.events[moment.event].loops);
        let terms = &mut self.words.terms;
        let mut facts = Vec::new();
        for event in self.events[..moment.event].iter().filter(|event| own.starts_with(&event.loops)) {
            if let Action::Assume(fact) = event.action {
                let fact = terms.implies(&[event.guard], fact);
                facts.push(terms.rename_fact(view, fact));
            }
        }
        terms.all(&facts)
    }

    pub fn of_thread(&mut self, apart: Apart, side: Side, term: Term) -> Term {
        let view = self.view(apart, side, &[], &[]);
        self.words.terms.rename(view, term)
    }

    /// The launch is legal, and the two threads are not one.
    pub fn two_threads(&mut self, apart: Apart) -> Fact {
        let indices = if apart == Apart::WithinBlock { self.inputs.thread } else { self.inputs.block };
        let second = self.view(apart, Side::Second, &[], &[]);
        let terms = &mut self.words.terms;
        let same = indices.map(|index| {
            let other = terms.rename(second, index);
            terms.equal(index, other)
        });
        let facts = [self.inputs.premises, terms.rename_fact(second, self.inputs.premises), !terms.all(&same)];
        terms.all(&facts)
    }

    /// The thread's warp in its block, and its lane.
    pub fn warp_and_lane(&mut self, side: Side) -> (Term, Term) {
        let ([x, y, z], [width, height, _]) = (self.inputs.thread, self.inputs.block_dim);
        let terms = &mut self.words.terms;
        let rows = terms.mul(z, height);
        let rows = terms.add(rows, y);
        let linear = terms.mul(rows, width);
        let linear = terms.add(linear, x);
        let linear = self.of_thread(Apart::WithinBlock, side, linear);
        (self.words.terms.div(linear, WARP as i128), self.words.terms.modulo(linear, WARP as i128))
    }

    pub fn same_warp(&mut self) -> Fact {
        let [(first, _), (second, _)] = [Side::First, Side::Second].map(|side| self.warp_and_lane(side));
        self.words.terms.equal(first, second)
    }

    /// Whether the mask names the thread's lane.
    pub fn names_lane(&mut self, mask: Term, side: Side) -> Fact {
        let (_, lane) = self.warp_and_lane(side);
        let terms = &mut self.words.terms;
        if terms.value(mask) == Some(u32::MAX.into()) {
            return Fact::TRUE;
        }
        let lanes: Vec<Fact> = (0..WARP as i128)
            .map(|at| {
                let bit = terms.masked(mask, 1 << at);
                let both = [terms.nonzero(bit), terms.between(lane, at, at)];
                terms.all(&both)
            })
            .collect();
        terms.any(&lanes)
    }
}
