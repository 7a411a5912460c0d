//! The barriers of a run that could go, each with the kernels that run it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use cufix_detect::Settings;
use cufix_frontend::{Exports, Unit};
use cufix_ir::provenance::Provenance;
use cufix_ir::{BarrierKind, InstId, Kernel, Location, Op, Orders, cfg};
use cufix_rewrite::{CommentKind, Source};

use super::references::References;
use crate::analysis::{AnalysedUnit, KernelAnalysis};
use crate::query_cache::QueryCache;

/// How many of a kernel's inputs are run to count a barrier's executions.
const COUNTED_INPUTS: usize = 4;

/// All the kernels of a run, and the barriers in them that may be removed.
pub struct Candidates<'a> {
    pub cache: QueryCache<'a>,
    pub units: &'a [AnalysedUnit<'a>],
    pub kernels: Vec<UnitKernel<'a>>,
    pub barriers: Vec<Candidate>,
    exports: Vec<OnceLock<Option<Exports>>>,
    references: Vec<OnceLock<References>>,
}

/// A kernel with the unit that it was compiled in.
pub struct UnitKernel<'a> {
    pub unit: &'a Unit,
    pub unit_index: usize,
    pub analysis: &'a KernelAnalysis,
    executions: OnceLock<BTreeMap<InstId, u64>>,
}

/// A barrier statement in the source.
pub struct Candidate {
    pub place: Location,
    /// Never empty.
    pub copies: Vec<Copies>,
}

/// The copies of a barrier in one kernel.
pub struct Copies {
    pub kernel: usize,
    pub insts: Vec<InstId>,
}

impl<'a> Candidates<'a> {
    pub fn new(
        cache: QueryCache<'a>,
        units: &'a [AnalysedUnit<'a>],
        candidate: &dyn Fn(&Location) -> bool,
    ) -> Candidates<'a> {
        let (mut kernels, mut copies) = (Vec::new(), BTreeMap::<Location, Vec<Copies>>::new());
        let mut pinned = BTreeSet::new();
        let all = units.iter().enumerate().flat_map(|(index, it)| it.kernels.iter().map(move |own| (index, own)));
        for (unit_index, analysis) in all {
            let (unit, KernelAnalysis { kernel, facts, exploration, .. }) = (units[unit_index].unit, analysis);
            let is_sound = exploration.errors().next().is_none()
                && exploration.incomplete.is_none()
                && kernel.undefined_calls.is_empty()
                && kernel.trapping_loops.is_empty()
                && facts.iter().all(|it| it.violation().is_none());
            let mut own = BTreeMap::<&Location, Vec<InstId>>::new();
            for (id, inst) in kernel.insts().filter(|(_, inst)| matches!(inst.op, Op::Barrier(..))) {
                own.entry(kernel.location_of(id)).or_default().push(id);
                let may_go = |place: &Location| unit.sources().get(&place.path).is_some_and(|it| may_go(it, place));
                let is_kept = |place: &Location| unit.sources().get(&place.path).is_some_and(|it| is_kept(it, place));
                if !is_sound
                    || !matches!(inst.op, Op::Barrier(BarrierKind::Plain, _))
                    || !may_go(kernel.location_of(id))
                    || kernel.spans.user_stack(inst.span).any(is_kept)
                {
                    pinned.insert(kernel.location_of(id));
                }
            }
            // One `sync()` of a group that is only known at run time is also a warp's or the grid's barrier.
            let others =
                kernel.insts().filter(|(_, inst)| !matches!(inst.op.effects().orders, Orders::Nothing | Orders::Block));
            pinned.extend(others.map(|(id, _)| kernel.location_of(id)));
            for (place, insts) in own {
                copies.entry(place.clone()).or_default().push(Copies { kernel: kernels.len(), insts });
            }
            kernels.push(UnitKernel { unit, unit_index, analysis, executions: OnceLock::new() });
        }
        let barriers = copies.into_iter().filter(|(place, _)| !pinned.contains(place) && candidate(place));
        let barriers = barriers.map(|(place, copies)| Candidate { place, copies }).collect();
        let (exports, references) = units.iter().map(|_| (OnceLock::new(), OnceLock::new())).unzip();
        Candidates { cache, units, kernels, barriers, exports, references }
    }

    pub fn exports(&self, unit: usize) -> Option<&Exports> {
        self.exports[unit].get_or_init(|| self.units[unit].unit.exports()).as_ref()
    }

    pub fn references(&self, unit: usize) -> &References {
        self.references[unit].get_or_init(|| References::new(self.units[unit].unit))
    }

    /// The source as each build of the unit's file in this run saw it.
    pub fn builds_of(&self, unit: &Unit, source: &Source) -> impl Iterator<Item = &Source> {
        let builds = self.units.iter().filter(|it| it.unit.path == unit.path);
        builds.filter_map(|it| it.unit.sources().get(&source.path).map(|copy| &**copy))
    }

    /// Whether some build of the unit's file in this run has the line active.
    pub fn is_compiled(&self, unit: &Unit, source: &Source, line: u32) -> bool {
        self.builds_of(unit, source).any(|copy| copy.is_active(line))
    }

    /// The most times that one simulated block ran the barrier.
    pub fn executions(&self, barrier: &Candidate) -> u64 {
        let in_kernel = |used: &Copies| {
            let caller = &self.kernels[used.kernel];
            let counts = caller.executions.get_or_init(|| count_executions(caller.analysis));
            used.insts.iter().filter_map(|inst| counts.get(inst)).sum()
        };
        barrier.copies.iter().map(in_kernel).max().unwrap_or(0)
    }
}

fn count_executions(analysis: &KernelAnalysis) -> BTreeMap<InstId, u64> {
    let mut most = BTreeMap::new();
    for input in analysis.exploration.inputs.iter().take(COUNTED_INPUTS) {
        for (inst, passes) in
            cufix_detect::simulate(&analysis.kernel, &input.launch, &Settings::for_input(input, false)).passes
        {
            most.entry(inst).and_modify(|count| *count = passes.count.max(*count)).or_insert(passes.count);
        }
    }
    most
}

fn may_go(source: &Source, place: &Location) -> bool {
    source.is_barrier_statement(source.offset_of(place))
}

fn is_kept(source: &Source, place: &Location) -> bool {
    let keeps = |kind: &CommentKind| match kind {
        CommentKind::Ignore(rules) => rules.iter().any(|rule| rule == "redundant-barrier"),
        kind => *kind == CommentKind::Keep,
    };
    // A comment that cannot be read may have been a `keep`.
    source.comments().map_or(true, |all| all.iter().any(|it| it.applies_to == place.line && keeps(&it.kind)))
}

/// Whether no path from the barrier leads to a shared or global access.
pub fn nothing_follows(kernel: &Kernel, barrier: InstId) -> bool {
    let (provenance, onward) = (Provenance::new(kernel), cfg::reached(kernel, barrier.block, |_, _| true));
    let mut later =
        kernel.insts().filter(|(id, _)| onward[id.block.index()] || (id.block == barrier.block && *id > barrier));
    !later.any(|(_, inst)| {
        let mut footprints = inst.op.effects().footprints();
        provenance.is_visible_access(kernel, inst) || footprints.any(|(footprint, _)| footprint.address().is_none())
    })
}
