//! Follows a launch up through its callers, for as long as they tell more about it.

use std::cell::Cell;

use cufix_ir::{ArgFact, Expr, Kernel, LaunchFacts, Location, Origin, TensorMap};

use super::algebra::{FALSE, TRUE};
use super::launch_calls::{LaunchCall, LaunchValues};
use super::program::Callers;
use super::slicer::Slicer;
use super::summaries::Summaries;
use super::{aliases, preconditions, simplify, tensor_maps};
use crate::llvm::Value;

/// More launches than this for one kernel are read with fewer callers, which leaves more unknown.
pub const MAX_LAUNCHES: usize = 16;
const MAX_CALLERS: usize = 8;
const MAX_SLICES: usize = 160;

pub struct CallerWalk<'a> {
    pub summaries: &'a Summaries<'a>,
    pub location_of: &'a dyn Fn(Value) -> Option<Location>,
    pub kernel: &'a Kernel,
    pub stub: Value,
    /// As for a [`Slicer`].
    pub is_conservative: bool,
    pub was_optimistic: Cell<bool>,
}

enum Slice {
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
pub struct Launches {
    pub live: Vec<LaunchFacts>,
    /// What a launch that this build never makes would pass.
    pub dead: Vec<LaunchFacts>,
}

impl Launches {
    pub fn add(&mut self, other: Launches) {
        for (all, more) in [(&mut self.live, other.live), (&mut self.dead, other.dead)] {
            for facts in more {
                if !all.iter().any(|known| simplify::are_alike(known, &facts)) {
                    all.push(facts);
                }
            }
        }
    }
}

/// A map that is made once and kept can be followed in its own function, and gets lost in the loops of the callers.
fn inherit_boxes(facts: &mut LaunchFacts, general: &LaunchFacts) {
    for map in general.tensor_maps.iter().filter(|map| map.box_extents.iter().all(|it| it.constant().is_some())) {
        if facts.tensor_maps.iter().all(|known| (&known.holder, known.offset) != (&map.holder, map.offset)) {
            facts.tensor_maps.push(TensorMap { extents: Vec::new(), strides: Vec::new(), base: None, ..map.clone() });
        }
    }
}

impl CallerWalk<'_> {
    /// Every launch of the kernel by this call meets one of the facts, of which there are at most `limit`.
    pub fn launches(&self, launch_call: LaunchCall, limit: usize) -> Launches {
        if launch_call.can_be_read(self.summaries.program) {
            return self.with_maps_present(self.widen(launch_call, &mut Vec::new(), limit, &mut MAX_SLICES.clone()));
        }
        let unknown = || LaunchFacts {
            location: (self.location_of)(launch_call.call),
            ..preconditions::without_host(self.kernel)
        };
        self.for_all_callers(Launches { live: Vec::from_iter(self.assumes_worst().then(unknown)), dead: Vec::new() })
    }

    /// A pointer that leads to a tensor map is not null.
    fn with_maps_present(&self, mut launches: Launches) -> Launches {
        for facts in &mut launches.live {
            for (param, arg) in self.kernel.params.iter().zip(&mut facts.args) {
                if let ArgFact::Pointer(pointer) = arg
                    && facts.tensor_maps.iter().any(|map| map.holder == param.name)
                {
                    pointer.present = TRUE;
                }
            }
        }
        launches
    }

    fn assumes_worst(&self) -> bool {
        self.was_optimistic.set(true);
        self.is_conservative
    }

    /// Joins the buffers of these pairs of pointers, if the slice is conservative.
    fn join(&self, facts: &mut LaunchFacts, pairs: &[[usize; 2]]) {
        let pairs = aliases::held_apart(facts, self.kernel, pairs);
        if !pairs.is_empty() && self.assumes_worst() {
            aliases::join(facts, &pairs);
        }
    }

    /// Facts that stand for callers which are not told apart. One of them may pass a buffer twice.
    fn for_all_callers(&self, mut launches: Launches) -> Launches {
        launches.live.iter_mut().for_each(|facts| self.join(facts, &aliases::with_unknown_origin(facts, self.kernel)));
        launches
    }

    /// `chain` holds the calls that lead to the launch call, innermost first.
    fn widen(
        &self,
        launch_call: LaunchCall,
        chain: &mut Vec<Value>,
        limit: usize,
        slices_left: &mut usize,
    ) -> Launches {
        let (facts, has_inputs) = match self.read(launch_call, chain) {
            Slice::Other => return Launches::default(),
            Slice::Dead(facts) => return Launches { live: Vec::new(), dead: facts },
            Slice::Live { facts, has_inputs } => (facts, has_inputs),
        };
        let outermost = chain.last().unwrap_or(&launch_call.call).function();
        let (callers, others) =
            if has_inputs { self.summaries.program.callers(outermost) } else { (Vec::new(), Callers::Seen) };
        let is_recursive =
            |call: &Value| chain.iter().chain([&launch_call.call]).any(|inner| inner.function() == call.function());
        let general = Launches { live: facts, dead: Vec::new() };
        if callers.is_empty() {
            return general;
        } else if chain.len() == MAX_CALLERS || callers.len() > *slices_left || callers.iter().any(is_recursive) {
            return self.for_all_callers(general);
        }
        *slices_left -= callers.len();
        let mut launches = Launches::default();
        for &caller in &callers {
            chain.push(caller);
            let mut more = self.widen(launch_call, chain, limit, slices_left);
            // With too many launches so far, the callers of this caller are not told apart.
            if launches.live.len() + more.live.len() > limit && more.live.len() > 1 {
                more = self.widen(launch_call, chain, 1, &mut 0);
            }
            chain.pop();
            more.live.iter_mut().for_each(|facts| inherit_boxes(facts, &general.live[0]));
            launches.add(more);
        }
        if launches.live.len() > limit {
            return self.for_all_callers(general);
        } else if others == Callers::Open || (others == Callers::Possible && self.assumes_worst()) {
            launches.add(general);
        } else if launches.live.is_empty() && !launches.dead.is_empty() {
            launches.dead = general.live;
        }
        launches
    }

    fn read(&self, launch_call: LaunchCall, chain: &[Value]) -> Slice {
        let calls: Vec<Value> = chain.iter().rev().copied().chain([launch_call.call]).collect();
        let mut slicer = Slicer::new(self.summaries, calls[0].function(), self.is_conservative);
        let slice = self.read_with(&mut slicer, launch_call, &calls);
        self.was_optimistic.set(self.was_optimistic.get() || slicer.was_optimistic);
        slice
    }

    /// `calls` end with the launch call.
    fn read_with(&self, slicer: &mut Slicer, launch_call: LaunchCall, calls: &[Value]) -> Slice {
        let location = calls.iter().rev().find_map(|&call| (self.location_of)(call));
        let unknown = |has_inputs| {
            let facts = LaunchFacts { location: location.clone(), ..preconditions::without_host(self.kernel) };
            Slice::Live { facts: vec![facts], has_inputs }
        };
        let frame =
            calls.windows(2).try_fold(Slicer::ROOT, |frame, pair| slicer.enter((frame, pair[0]), pair[1].function()));
        let Some(at) = frame.map(|frame| (frame, launch_call.call)) else { return unknown(false) };
        let Some(started) = slicer.started(launch_call, at) else { return unknown(false) };
        let is_started = match slicer.is_function(&started, self.stub) {
            Some(FALSE) => return Slice::Other,
            None if !launch_call.is_typed() => return unknown(slicer.is_input(&started)),
            known => known.unwrap_or(TRUE),
        };
        let (mut conditions, mut pointers) = (vec![(is_started, launch_call.call)], vec![started]);
        for (outer, callee) in slicer.stack(at.0) {
            let pointer = slicer.value(outer.0, outer.1.callee());
            match slicer.is_function(&pointer, callee).filter(|_| outer.1.called_function().is_none()) {
                Some(FALSE) => return Slice::Other,
                known => conditions.extend(known.map(|is_called| (is_called, outer.1))),
            }
            pointers.push(pointer);
        }
        let Some(mut passed) = slicer.passed(launch_call, at, self.stub, self.kernel) else { return unknown(false) };
        conditions.extend(slicer.conditions(at));
        slicer.bound_loops(at);
        conditions.append(&mut slicer.axioms);
        let dims = passed.grid.iter().chain(&passed.block).chain([&passed.shared]).chain(&pointers);
        let mut has_inputs =
            dims.chain(passed.cluster.iter().flatten()).chain(&passed.args).any(|it| slicer.is_input(it));
        if tensor_maps::has_tensor_copy(self.kernel) {
            // A caller may have put them into the kernel's variables.
            has_inputs |= passed.tensor_maps.is_empty();
            slicer.settle_tensor_maps(self.kernel, &passed.tensor_maps, &mut passed.args);
        }

        let origin = |inst| Origin::Host((self.location_of)(inst).or(location.clone()));
        let holding: Vec<Expr> = conditions.iter().map(|(condition, _)| condition.clone()).collect();
        let guards: Vec<_> = conditions.into_iter().map(|(condition, inst)| (condition, origin(inst))).collect();
        let pairs = slicer.possible_aliases(self.kernel, &passed.args, &holding);
        let export = |slicer: &Slicer, passed: LaunchValues, guards| {
            let mut facts = LaunchFacts { location: location.clone(), ..slicer.facts(self.kernel, passed, guards) };
            let is_possible = simplify::simplify(&mut facts, self.kernel);
            preconditions::add(&mut facts, self.kernel);
            self.join(&mut facts, &pairs);
            (facts, is_possible)
        };
        let (mut facts, is_possible) = export(slicer, passed.clone(), guards.clone());
        if !is_possible {
            return Slice::Dead(vec![facts]);
        }
        let shown = if self.is_conservative { Vec::new() } else { slicer.aliases(self.kernel, &passed.args, &holding) };
        let shown = shown.into_iter().filter_map(|alias| {
            let guards = guards.iter().cloned().chain([(alias.condition, origin(launch_call.call))]).collect();
            let (facts, is_possible) = export(slicer, LaunchValues { args: alias.args, ..passed.clone() }, guards);
            is_possible.then_some(facts)
        });
        let shown = Vec::from_iter(shown);
        slicer.add_contents(at, &passed.args, &mut facts);
        Slice::Live { facts: [facts].into_iter().chain(shown).collect(), has_inputs }
    }
}
