//! Follows a launch up through its callers, for as long as they tell more about it.

use cufix_ir::{Kernel, LaunchFacts, Place};

use super::algebra::{FALSE, TRUE};
use super::program::Program;
use super::sites::Site;
use super::slicer::Slicer;
use super::{evidence, tidy};
use crate::llvm::Value;

/// More ways than this for one kernel are read with fewer callers, which leaves more unknown.
pub const MAX_WAYS: usize = 16;
const MAX_CALLERS: usize = 8;
const MAX_READINGS: usize = 160;

pub struct Contexts<'a> {
    pub program: &'a Program,
    pub place_of: &'a dyn Fn(Value) -> Option<Place>,
    pub kernel: &'a Kernel,
    pub stub: Value,
}

enum Reading {
    /// This chain of calls starts another kernel.
    Other,
    /// The conditions on the way cannot all hold.
    Dead(LaunchFacts),
    Live {
        facts: LaunchFacts,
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
        self.widen(site, &mut Vec::new(), limit, &mut MAX_READINGS.clone())
    }

    /// `chain` holds the calls that lead to the site, innermost first.
    fn widen(&self, site: Site, chain: &mut Vec<Value>, limit: usize, readings: &mut usize) -> Ways {
        let (facts, has_inputs) = match self.read(site, chain) {
            Reading::Other => return Ways::default(),
            Reading::Dead(facts) => return Ways { live: Vec::new(), dead: vec![facts] },
            Reading::Live { facts, has_inputs } => (facts, has_inputs),
        };
        let outermost = chain.last().unwrap_or(&site.call).function();
        let (callers, is_open) =
            if has_inputs && chain.len() < MAX_CALLERS { self.program.callers(outermost) } else { Default::default() };
        let is_recursive =
            |call: &Value| chain.iter().chain([&site.call]).any(|inner| inner.function() == call.function());
        let general = Ways { live: vec![facts], dead: Vec::new() };
        if callers.is_empty() || callers.len() > *readings || callers.iter().any(is_recursive) {
            return general;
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
            return general;
        } else if is_open {
            ways.add(general);
        } else if ways.live.is_empty() && !ways.dead.is_empty() {
            ways.dead = general.live;
        }
        ways
    }

    fn read(&self, site: Site, chain: &[Value]) -> Reading {
        let calls: Vec<Value> = chain.iter().rev().copied().chain([site.call]).collect();
        let mut slicer = Slicer::new(self.program, calls[0].function());
        let place = calls.iter().rev().find_map(|&call| (self.place_of)(call));
        let unknown = |has_inputs| {
            let facts = LaunchFacts { place: place.clone(), ..evidence::alone(self.kernel) };
            Reading::Live { facts, has_inputs }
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

        let origin = |inst| (self.place_of)(inst).or(place.clone()).map_or_else(String::new, |place| place.to_string());
        let guards = conditions.into_iter().map(|(condition, inst)| (condition, origin(inst))).collect();
        let mut facts = LaunchFacts { place: place.clone(), ..slicer.facts(self.kernel, passed, guards) };
        let is_possible = tidy::tidy(&mut facts, self.kernel);
        evidence::add(&mut facts, self.kernel);
        if is_possible { Reading::Live { facts, has_inputs } } else { Reading::Dead(facts) }
    }
}
