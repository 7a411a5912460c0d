//! Follows a launch up through its callers, for as long as they tell more about it.

use std::cell::Cell;

use cufix_ir::{Expr, Kernel, LaunchFacts, Location};

use super::algebra::{FALSE, TRUE};
use super::program::Callers;
use super::sites::{Passed, Site};
use super::slicer::Slicer;
use super::summaries::Summaries;
use super::{aliases, evidence, tidy};
use crate::llvm::Value;

/// More ways than this for one kernel are read with fewer callers, which leaves more unknown.
pub const MAX_WAYS: usize = 16;
const MAX_CALLERS: usize = 8;
const MAX_READINGS: usize = 160;

pub struct Contexts<'a> {
    pub summaries: &'a Summaries<'a>,
    pub location_of: &'a dyn Fn(Value) -> Option<Location>,
    pub kernel: &'a Kernel,
    pub stub: Value,
    /// As for a [`Slicer`].
    pub is_wary: bool,
    pub has_doubts: Cell<bool>,
}

enum Reading {
    /// This chain of calls starts another kernel.
    Other,
    /// The conditions on the way cannot all hold.
    Dead(Vec<LaunchFacts>),
    Live {
        /// The launch, then the same with each pair of pointers that can be equal.
        facts: Vec<LaunchFacts>,
        has_inputs: bool,
    },
}

#[derive(Default)]
pub struct Ways {
    pub live: Vec<LaunchFacts>,
    /// What a launch that this build never makes would pass.
    pub dead: Vec<LaunchFacts>,
}

impl Ways {
    pub fn add(&mut self, other: Ways) {
        for (all, more) in [(&mut self.live, other.live), (&mut self.dead, other.dead)] {
            for facts in more {
                if !all.iter().any(|known| tidy::are_alike(known, &facts)) {
                    all.push(facts);
                }
            }
        }
    }
}

impl Contexts<'_> {
    /// Every launch of the kernel at this site is one of the ways, of which there are at most `limit`.
    pub fn ways(&self, site: Site, limit: usize) -> Ways {
        if site.can_be_read(self.summaries.program) {
            return self.widen(site, &mut Vec::new(), limit, &mut MAX_READINGS.clone());
        }
        let unknown = || LaunchFacts { place: (self.location_of)(site.call), ..evidence::alone(self.kernel) };
        self.for_all_callers(Ways { live: Vec::from_iter(self.doubts().then(unknown)), dead: Vec::new() })
    }

    fn doubts(&self) -> bool {
        self.has_doubts.set(true);
        self.is_wary
    }

    /// Joins the buffers of these pairs of pointers, if the reading is wary.
    fn join(&self, facts: &mut LaunchFacts, pairs: &[[usize; 2]]) {
        let pairs = aliases::held_apart(facts, self.kernel, pairs);
        if !pairs.is_empty() && self.doubts() {
            aliases::join(facts, &pairs);
        }
    }

    /// A way that stands for callers which are not told apart. One of them may pass a buffer twice.
    fn for_all_callers(&self, mut ways: Ways) -> Ways {
        ways.live.iter_mut().for_each(|facts| self.join(facts, &aliases::with_unknown_origin(facts, self.kernel)));
        ways
    }

    /// `chain` holds the calls that lead to the site, innermost first.
    fn widen(&self, site: Site, chain: &mut Vec<Value>, limit: usize, readings: &mut usize) -> Ways {
        let (facts, has_inputs) = match self.read(site, chain) {
            Reading::Other => return Ways::default(),
            Reading::Dead(facts) => return Ways { live: Vec::new(), dead: facts },
            Reading::Live { facts, has_inputs } => (facts, has_inputs),
        };
        let outermost = chain.last().unwrap_or(&site.call).function();
        let (callers, others) =
            if has_inputs { self.summaries.program.callers(outermost) } else { (Vec::new(), Callers::Seen) };
        let is_recursive =
            |call: &Value| chain.iter().chain([&site.call]).any(|inner| inner.function() == call.function());
        let general = Ways { live: facts, dead: Vec::new() };
        if callers.is_empty() {
            return general;
        } else if chain.len() == MAX_CALLERS || callers.len() > *readings || callers.iter().any(is_recursive) {
            return self.for_all_callers(general);
        }
        *readings -= callers.len();
        let mut ways = Ways::default();
        for &caller in &callers {
            chain.push(caller);
            let mut more = self.widen(site, chain, limit, readings);
            // With too many ways so far, the callers of this caller are not told apart.
            if ways.live.len() + more.live.len() > limit && more.live.len() > 1 {
                more = self.widen(site, chain, 1, &mut 0);
            }
            chain.pop();
            ways.add(more);
        }
        if ways.live.len() > limit {
            return self.for_all_callers(general);
        } else if others == Callers::Open || (others == Callers::Doubted && self.doubts()) {
            ways.add(general);
        } else if ways.live.is_empty() && !ways.dead.is_empty() {
            ways.dead = general.live;
        }
        ways
    }

    fn read(&self, site: Site, chain: &[Value]) -> Reading {
        let calls: Vec<Value> = chain.iter().rev().copied().chain([site.call]).collect();
        let mut slicer = Slicer::new(self.summaries, calls[0].function(), self.is_wary);
        let reading = self.read_with(&mut slicer, site, &calls);
        self.has_doubts.set(self.has_doubts.get() || slicer.has_doubts);
        reading
    }

    /// `calls` end with the site's own.
    fn read_with(&self, slicer: &mut Slicer, site: Site, calls: &[Value]) -> Reading {
        let place = calls.iter().rev().find_map(|&call| (self.location_of)(call));
        let unknown = |has_inputs| {
            let facts = LaunchFacts { place: place.clone(), ..evidence::alone(self.kernel) };
            Reading::Live { facts: vec![facts], has_inputs }
        };
        let frame =
            calls.windows(2).try_fold(Slicer::ROOT, |frame, pair| slicer.enter((frame, pair[0]), pair[1].function()));
        let Some(at) = frame.map(|frame| (frame, site.call)) else { return unknown(false) };
        let Some(started) = slicer.started(site, at) else { return unknown(false) };
        let is_started = match slicer.is_function(&started, self.stub) {
            Some(FALSE) => return Reading::Other,
            None if !site.is_typed() => return unknown(slicer.is_input(&started)),
            known => known.unwrap_or(TRUE),
        };
        let (mut conditions, mut pointers) = (vec![(is_started, site.call)], vec![started]);
        for (outer, callee) in slicer.stack(at.0) {
            let pointer = slicer.value(outer.0, outer.1.callee());
            match slicer.is_function(&pointer, callee).filter(|_| outer.1.called_function().is_none()) {
                Some(FALSE) => return Reading::Other,
                known => conditions.extend(known.map(|is_called| (is_called, outer.1))),
            }
            pointers.push(pointer);
        }
        let Some(passed) = slicer.passed(site, at, self.stub, self.kernel) else { return unknown(false) };
        conditions.extend(slicer.conditions(at));
        slicer.bound_loops(at);
        conditions.append(&mut slicer.axioms);
        let dims = passed.grid.iter().chain(&passed.block).chain([&passed.shared]).chain(&pointers);
        let has_inputs = dims.chain(&passed.args).any(|value| slicer.is_input(value));

        let origin =
            |inst| (self.location_of)(inst).or(place.clone()).map_or_else(String::new, |place| place.to_string());
        let holding: Vec<Expr> = conditions.iter().map(|(condition, _)| condition.clone()).collect();
        let guards: Vec<_> = conditions.into_iter().map(|(condition, inst)| (condition, origin(inst))).collect();
        let pairs = slicer.possible_aliases(self.kernel, &passed.args, &holding);
        let export = |passed: Passed, guards| {
            let mut facts = LaunchFacts { place: place.clone(), ..slicer.facts(self.kernel, passed, guards) };
            let is_possible = tidy::tidy(&mut facts, self.kernel);
            evidence::add(&mut facts, self.kernel);
            self.join(&mut facts, &pairs);
            (facts, is_possible)
        };
        let (facts, is_possible) = export(passed.clone(), guards.clone());
        if !is_possible {
            return Reading::Dead(vec![facts]);
        }
        let shown = if self.is_wary { Vec::new() } else { slicer.aliases(self.kernel, &passed.args, &holding) };
        let shown = shown.into_iter().filter_map(|alias| {
            let guards = guards.iter().cloned().chain([(alias.condition, origin(site.call))]).collect();
            let (facts, is_possible) = export(Passed { args: alias.args, ..passed.clone() }, guards);
            is_possible.then_some(facts)
        });
        Reading::Live { facts: [facts].into_iter().chain(shown).collect(), has_inputs }
    }
}
