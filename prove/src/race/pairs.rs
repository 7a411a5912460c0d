//! Two distinct threads, each a copy of the one that was traced.

use cufix_ir::WARP;
use cufix_ir::conflict::Distance;

use super::trace::{Action, Summary, Trace};
use crate::logic::{Fact, Level, Range, Substitution, Term, Terms};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    First,
    Second,
}

impl Side {
    pub const BOTH: [Side; 2] = [Side::First, Side::Second];
}

/// Where two threads are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pair {
    SameBlock,
    DifferentBlocks,
}

impl Pair {
    /// The values from this level on may differ.
    pub fn level(self) -> Level {
        if self == Pair::SameBlock { Level::Thread } else { Level::Block }
    }

    pub fn distance(self) -> Distance {
        if self == Pair::SameBlock { Distance::Block } else { Distance::Grid }
    }
}

/// One dynamic instance of an event: an iteration of each loop that holds it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instance {
    pub event: usize,
    pub iterations: Vec<Term>,
}

/// Turns the trace's terms into those of one thread of the pair, in these iterations of these loops.
pub fn view(
    terms: &mut Terms,
    summaries: &[Summary],
    pair: Pair,
    side: Side,
    loops: &[usize],
    iterations: &[Term],
) -> Substitution {
    let values = Vec::from_iter(loops.iter().map(|&at| summaries[at].iteration).zip(iterations.iter().copied()));
    terms.substitution((side == Side::Second).then_some(pair.level()), &values)
}

impl Trace {
    fn view(&mut self, pair: Pair, side: Side, loops: &[usize], iterations: &[Term]) -> Substitution {
        view(&mut self.cx.terms, &self.summaries, pair, side, loops, iterations)
    }

    pub fn view_at(&mut self, pair: Pair, side: Side, instance: &Instance) -> Substitution {
        let loops = self.events[instance.event].loops.clone();
        self.view(pair, side, &loops, &instance.iterations)
    }

    pub fn any_instance(&self, event: usize, side: Side) -> Instance {
        Instance {
            event,
            iterations: self.events[event]
                .loops
                .iter()
                .map(|&at| self.summaries[at].arbitrary[side as usize])
                .collect(),
        }
    }

    pub fn runs(&mut self, pair: Pair, side: Side, instance: &Instance) -> Fact {
        let view = self.view_at(pair, side, instance);
        self.cx.terms.substitute_fact(view, self.events[instance.event].guard)
    }

    /// What the assertions and assumptions ahead of the instance say.
    pub fn assumed_before(&mut self, pair: Pair, side: Side, instance: &Instance) -> Fact {
        let (view, own) = (self.view_at(pair, side, instance), &self.events[instance.event].loops);
        let terms = &mut self.cx.terms;
        let mut facts = Vec::new();
        for event in self.events[..instance.event].iter().filter(|event| own.starts_with(&event.loops)) {
            if let Action::Assume(fact) = event.action {
                let fact = terms.implies(&[event.guard], fact);
                facts.push(terms.substitute_fact(view, fact));
            }
        }
        terms.all(&facts)
    }

    pub fn of_thread(&mut self, pair: Pair, side: Side, term: Term) -> Term {
        let view = self.view(pair, side, &[], &[]);
        self.cx.terms.substitute(view, term)
    }

    /// That the launch is legal, and that the two threads differ.
    pub fn two_threads(&mut self, pair: Pair) -> Fact {
        let indices = self.inputs.indices(pair.level());
        let second = self.view(pair, Side::Second, &[], &[]);
        let terms = &mut self.cx.terms;
        let same = indices.map(|index| {
            let other = terms.substitute(second, index);
            terms.equal(index, other)
        });
        let facts = [self.inputs.premises, terms.substitute_fact(second, self.inputs.premises), !terms.all(&same)];
        terms.all(&facts)
    }

    /// The thread's warp in its block, and its lane.
    fn warp_and_lane(&mut self, side: Side, size: usize) -> (Term, Term) {
        let ([x, y, z], [width, height, _]) = (self.inputs.thread, self.inputs.launch.block);
        let terms = &mut self.cx.terms;
        let rows = terms.mul(z, height);
        let rows = terms.add(rows, y);
        let linear = terms.mul(rows, width);
        let linear = terms.add(linear, x);
        let linear = self.of_thread(Pair::SameBlock, side, linear);
        (self.cx.terms.div(linear, size as i128), self.cx.terms.modulo(linear, size as i128))
    }

    pub fn same_warp(&mut self, size: usize) -> Fact {
        let [(first, _), (second, _)] = Side::BOTH.map(|side| self.warp_and_lane(side, size));
        self.cx.terms.equal(first, second)
    }

    /// Whether the mask names the thread's lane.
    pub fn names_lane(&mut self, mask: Term, side: Side) -> Fact {
        let (_, lane) = self.warp_and_lane(side, WARP);
        let terms = &mut self.cx.terms;
        if terms.value(mask) == Some(u32::MAX.into()) {
            return Fact::TRUE;
        }
        let lanes: Vec<Fact> = (0..WARP as i128)
            .map(|at| {
                let bit = terms.masked(mask, 1 << at);
                let both = [terms.nonzero(bit), terms.within(lane, Range::point(at))];
                terms.all(&both)
            })
            .collect();
        terms.any(&lanes)
    }
}
