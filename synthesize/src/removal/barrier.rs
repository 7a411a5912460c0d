//! The barriers of a run that could go, each with the kernels that run it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use cufix_detect::Settings;
use cufix_frontend::{Exports, Unit};
use cufix_ir::provenance::Provenance;
use cufix_ir::{BarrierKind, InstId, Kernel, Op, Orders, Place, cfg};
use cufix_rewrite::{CommentKind, Source};

use crate::{Analysed, Examined, Memo};

/// How many of a kernel's inputs are run to count a barrier's executions.
const COUNTED_INPUTS: usize = 4;

pub struct Run<'a> {
    pub memo: Memo<'a>,
    pub units: &'a [Analysed<'a>],
    pub kernels: Vec<Caller<'a>>,
    pub barriers: Vec<Barrier>,
    exports: Vec<OnceLock<Option<Exports>>>,
}

pub struct Caller<'a> {
    pub unit: &'a Unit,
    pub unit_index: usize,
    pub examined: &'a Examined,
    executions: OnceLock<BTreeMap<InstId, u64>>,
}

pub struct Barrier {
    pub place: Place,
    /// Never empty.
    pub uses: Vec<Use>,
}

/// The copies of a barrier in one kernel.
pub struct Use {
    pub kernel: usize,
    pub insts: Vec<InstId>,
}

impl<'a> Run<'a> {
    pub fn new(memo: Memo<'a>, units: &'a [Analysed<'a>], candidate: &dyn Fn(&Place) -> bool) -> Run<'a> {
        let (mut kernels, mut uses) = (Vec::new(), BTreeMap::<Place, Vec<Use>>::new());
        let mut pinned = BTreeSet::new();
        let all = units.iter().enumerate().flat_map(|(index, it)| it.kernels.iter().map(move |own| (index, own)));
        for (unit_index, examined) in all {
            let (unit, Examined { kernel, facts, exploration, .. }) = (units[unit_index].unit, examined);
            let is_sound = exploration.errors().next().is_none()
                && exploration.incomplete.is_none()
                && kernel.undefined_calls.is_empty()
                && kernel.trapping_loops.is_empty()
                && facts.iter().all(|it| it.demands.broken.is_none());
            let mut own = BTreeMap::<&Place, Vec<InstId>>::new();
            for (id, inst) in kernel.insts().filter(|(_, inst)| matches!(inst.op, Op::Barrier(_))) {
                own.entry(kernel.place_of(id)).or_default().push(id);
                let may_go = |place: &Place| unit.sources().get(&place.path).is_some_and(|it| may_go(it, place));
                let is_kept = |place: &Place| unit.sources().get(&place.path).is_some_and(|it| is_kept(it, place));
                if !is_sound
                    || inst.op != Op::Barrier(BarrierKind::Plain)
                    || !may_go(kernel.place_of(id))
                    || kernel.spans.user_stack(inst.span).any(is_kept)
                {
                    pinned.insert(kernel.place_of(id));
                }
            }
            // One `sync()` of a group that is only known at run time is also a warp's or the grid's barrier.
            let others =
                kernel.insts().filter(|(_, inst)| !matches!(inst.op.effects().orders, Orders::Nothing | Orders::Block));
            pinned.extend(others.map(|(id, _)| kernel.place_of(id)));
            for (place, insts) in own {
                uses.entry(place.clone()).or_default().push(Use { kernel: kernels.len(), insts });
            }
            kernels.push(Caller { unit, unit_index, examined, executions: OnceLock::new() });
        }
        let barriers = uses.into_iter().filter(|(place, _)| !pinned.contains(place) && candidate(place));
        let barriers = barriers.map(|(place, uses)| Barrier { place, uses }).collect();
        Run { memo, units, kernels, barriers, exports: units.iter().map(|_| OnceLock::new()).collect() }
    }

    pub fn exports(&self, unit: usize) -> Option<&Exports> {
        self.exports[unit].get_or_init(|| self.units[unit].unit.exports()).as_ref()
    }

    /// The source as each build of the unit's file in this run saw it.
    pub fn copies(&self, unit: &Unit, source: &Source) -> impl Iterator<Item = &Source> {
        let builds = self.units.iter().filter(|it| it.unit.path == unit.path);
        builds.filter_map(|it| it.unit.sources().get(&source.path).map(|copy| &**copy))
    }

    /// Whether some build of the unit's file in this run has the line active.
    pub fn is_compiled(&self, unit: &Unit, source: &Source, line: u32) -> bool {
        self.copies(unit, source).any(|copy| copy.is_active(line))
    }

    /// The most times that one simulated block ran the barrier.
    pub fn executions(&self, barrier: &Barrier) -> u64 {
        let in_kernel = |used: &Use| {
            let caller = &self.kernels[used.kernel];
            let counts = caller.executions.get_or_init(|| count_executions(caller.examined));
            used.insts.iter().filter_map(|inst| counts.get(inst)).sum()
        };
        barrier.uses.iter().map(in_kernel).max().unwrap_or(0)
    }
}

fn count_executions(examined: &Examined) -> BTreeMap<InstId, u64> {
    let mut most = BTreeMap::new();
    for input in examined.exploration.inputs.iter().take(COUNTED_INPUTS) {
        for (inst, passes) in
            cufix_detect::simulate(&examined.kernel, &input.launch, &Settings::for_input(input, false)).passes
        {
            most.entry(inst).and_modify(|count| *count = passes.count.max(*count)).or_insert(passes.count);
        }
    }
    most
}

fn may_go(source: &Source, place: &Place) -> bool {
    source.is_barrier_statement(source.offset_of(place))
}

fn is_kept(source: &Source, place: &Place) -> bool {
    let keeps = |kind: &CommentKind| match kind {
        CommentKind::Ignore(rules) => rules.iter().any(|rule| rule == "redundant-barrier"),
        kind => *kind == CommentKind::Keep,
    };
    // A comment that cannot be read may have been a `keep`.
    source.comments().map_or(true, |all| all.iter().any(|it| it.applies_to == place.line && keeps(&it.kind)))
}

pub fn nothing_follows(kernel: &Kernel, barrier: InstId) -> bool {
    let (provenance, onward) = (Provenance::new(kernel), cfg::reached(kernel, barrier.block, |_, _| true));
    let mut later =
        kernel.insts().filter(|(id, _)| onward[id.block.index()] || (id.block == barrier.block && *id > barrier));
    !later.any(|(_, inst)| {
        let mut footprints = inst.op.effects().footprints();
        provenance.is_visible_access(kernel, inst) || footprints.any(|(footprint, _)| footprint.address().is_none())
    })
}
