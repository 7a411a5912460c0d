//! The barriers of a run that could go, each with the kernels that run it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use cufix_detect::{Input, Settings};
use cufix_frontend::{Compiler, Exports, Unit};
use cufix_ir::provenance::Provenance;
use cufix_ir::{BarrierKind, InstId, Kernel, Location, Op, Orders, cfg};
use cufix_rewrite::{CommentKind, Source};

use super::project::Project;
use super::references::References;
use crate::analysis::{AnalysedUnit, KernelAnalysis};
use crate::patch::Saving;
use crate::query_cache::QueryCache;
use crate::reasons::Kept;

/// How many of a kernel's inputs are run to count a barrier's executions.
const COUNTED_INPUTS: usize = 4;

/// All the kernels of a run, and the barriers in them that may be removed.
pub struct Candidates<'a> {
    pub compiler: &'a Compiler,
    pub cache: QueryCache<'a>,
    pub project: &'a Project<'a>,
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
    /// For each of the first inputs, the most times that one block ran each barrier.
    executions: OnceLock<Vec<BTreeMap<InstId, u64>>>,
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
        project: &'a Project<'a>,
        units: &'a [AnalysedUnit<'a>],
        candidate: &dyn Fn(&Location) -> bool,
    ) -> Candidates<'a> {
        let (mut kernels, mut copies) = (Vec::new(), BTreeMap::<Location, Vec<Copies>>::new());
        let mut pinned = BTreeSet::new();
        let all = units.iter().enumerate().flat_map(|(index, it)| it.kernels.iter().map(move |own| (index, own)));
        for (unit_index, analysis) in all {
            let (unit, kernel) = (units[unit_index].unit, &analysis.kernel);
            let mut own = BTreeMap::<&Location, Vec<InstId>>::new();
            for (id, _) in kernel.insts().filter(|(_, inst)| matches!(inst.op, Op::Barrier(..))) {
                own.entry(kernel.location_of(id)).or_default().push(id);
                pinned.extend(why_kept(unit, analysis, id).map(|_| kernel.location_of(id)));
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
        let (compiler, cache) = (project.compiler, QueryCache::new(project.compiler));
        Candidates { compiler, cache, project, units, kernels, barriers, exports, references }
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
        self.busiest_launch(barrier).map_or(0, |(_, _, count)| count)
    }

    /// What a block runs with and without `chosen`, on the launch that runs this barrier most.
    pub fn saving(&self, barrier: &Candidate, chosen: &[&Candidate]) -> Option<Saving> {
        let (index, input, _) = self.busiest_launch(barrier)?;
        let caller = &self.kernels[index];
        let counts = &caller.executions()[input];
        let removed = chosen.iter().flat_map(|it| &it.copies).filter(|it| it.kernel == index).flat_map(|it| &it.insts);
        let before = counts.values().sum();
        Some(Saving {
            unit: caller.unit_index,
            kernel: self.kernels[..index].iter().filter(|it| it.unit_index == caller.unit_index).count(),
            launch: caller.analysis.exploration.inputs[input].launch.clone(),
            before,
            after: before - removed.filter_map(|inst| counts.get(inst)).sum::<u64>(),
        })
    }

    /// The index of a kernel, that of one of its inputs, and the barrier's executions there.
    fn busiest_launch(&self, barrier: &Candidate) -> Option<(usize, usize, u64)> {
        let all = barrier.copies.iter().flat_map(|used| {
            let inputs = self.kernels[used.kernel].executions().iter().enumerate();
            inputs.map(|(at, counts)| (used.kernel, at, used.insts.iter().filter_map(|inst| counts.get(inst)).sum()))
        });
        all.rev().max_by_key(|&(_, _, count)| count)
    }
}

impl UnitKernel<'_> {
    fn executions(&self) -> &[BTreeMap<InstId, u64>] {
        let KernelAnalysis { kernel, exploration, .. } = self.analysis;
        let count = |input: &Input| {
            let passes = cufix_detect::simulate(kernel, &input.launch, &Settings::for_input(input, false)).passes;
            let barriers = passes.into_iter().filter(|(id, _)| matches!(kernel.inst(*id).op, Op::Barrier(..)));
            barriers.map(|(id, passes)| (id, passes.count)).collect()
        };
        self.executions.get_or_init(|| exploration.inputs.iter().take(COUNTED_INPUTS).map(count).collect())
    }
}

/// Why this copy of a barrier stays, whatever the prover could show.
pub fn why_kept(unit: &Unit, analysis: &KernelAnalysis, barrier: InstId) -> Option<Kept> {
    let KernelAnalysis { kernel, facts, exploration, .. } = analysis;
    let (inst, place) = (kernel.inst(barrier), kernel.location_of(barrier));
    let is_marked = |place: &Location| unit.sources().get(&place.path).is_some_and(|it| is_kept(it, place));
    Some(if kernel.spans.user_stack(inst.span).any(is_marked) {
        Kept::Marked
    } else if !matches!(inst.op, Op::Barrier(BarrierKind::Plain, _)) {
        Kept::NotPlain
    } else if exploration.errors().next().is_some() {
        Kept::HasError
    } else if exploration.incomplete.is_some() || !kernel.trapping_loops.is_empty() {
        Kept::Incomplete
    } else if let Some(function) = kernel.undefined_calls.first() {
        Kept::UndefinedCall(function.clone())
    } else if facts.iter().any(|it| it.violation().is_some()) {
        Kept::BrokenPrecondition
    } else if !unit.sources().get(&place.path).is_some_and(|it| may_go(it, place)) {
        Kept::NotAStatement
    } else {
        return None;
    })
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
