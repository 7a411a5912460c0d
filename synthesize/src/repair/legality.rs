//! Which barriers are legal at a site: those that all their threads reach, in every kernel and at every call.
//!
//! A simulation can only rule a site out. It takes the uniformity analysis or the solver to rule it in, and the solver
//! is asked last. Code that was not compiled has a veto.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;

use cufix_ir::provenance::Provenance;
use cufix_ir::uniformity::{Exits, Uniformity};
use cufix_ir::{BarrierKind, InstId, Kernel, Op, SiteId, Special};
use cufix_prove::Group;
use cufix_rewrite::Barrier;

use super::simulation::{Executions, MarkedKernel, Observations, site_of};
use super::uncompiled::UncompiledCode;

/// How sure it is that the threads reach a barrier together, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Convergence {
    Uniform,
    /// Uniform among the threads that have not returned.
    AmongRemaining,
    /// Every simulation agrees, and nothing proves it for every build and caller.
    Unproved,
    Divergent,
}

/// A marked kernel, with what simulation and dataflow show of it before any barrier is added.
pub struct SiteAnalysis<'a> {
    pub marked: MarkedKernel<'a>,
    pub observed: Observations,
    /// The marker instructions of each site: one for each call and each copy of its code.
    pub instances: BTreeMap<SiteId, Vec<InstId>>,
    dataflow: [OnceCell<Uniformity>; 2],
}

impl<'a> SiteAnalysis<'a> {
    pub fn new(marked: MarkedKernel<'a>, observed: Observations) -> SiteAnalysis<'a> {
        let mut instances: BTreeMap<SiteId, Vec<InstId>> = BTreeMap::new();
        for (id, site) in marked.kernel.insts().filter_map(|(id, inst)| Some((id, site_of(inst)?))) {
            instances.entry(site).or_default().push(id);
        }
        SiteAnalysis { marked, observed, instances, dataflow: Default::default() }
    }

    pub fn dataflow(&self, exits: Exits) -> &Uniformity {
        self.dataflow[usize::from(exits == Exits::Ignored)].get_or_init(|| {
            let facts = &self.marked.affected.analysis.facts;
            let flat = [0, 1, 2].map(|axis| facts.iter().all(|facts| facts.flat_axes()[axis]));
            Uniformity::new(self.marked.kernel, &Provenance::new(self.marked.kernel), flat, exits)
        })
    }

    pub fn executions(&self, site: SiteId) -> impl Iterator<Item = &Executions> {
        self.instances.get(&site).into_iter().flatten().filter_map(|inst| self.observed.executions.get(inst))
    }

    /// Whether a block barrier may follow a `return` that only some threads take: the author already does that,
    /// or the `return` could not be made a guard.
    pub fn tolerates_exits(&self) -> bool {
        let waits = |(&inst, executions): (&InstId, &Executions)| {
            let Op::Barrier(kind, _) = self.marked.kernel.inst(inst).op else { return false };
            // A vote may be one that a restructuring has added.
            let is_old = || self.marked.draft.original(self.marked.kernel.location_of(inst)).is_some();
            executions.after_return && (kind == BarrierKind::Plain || is_old())
        };
        !self.marked.strict && (self.marked.affected.tolerates_exits || self.observed.executions.iter().any(waits))
    }

    /// `Unproved` here means that the solver has not been asked.
    fn without_solver(&self, inst: InstId, barrier: Barrier) -> Convergence {
        let executions = self.observed.executions.get(&inst);
        let is_warp = matches!(barrier, Barrier::Warp(_));
        let seen_divergent = executions.is_some_and(|executions| match barrier {
            Barrier::Warp(mask) => executions.lanes != Some(mask),
            _ => !executions.together || (executions.after_return && !self.tolerates_exits()),
        });
        let is_whole = !is_warp || barrier == Barrier::Warp(u32::MAX);
        if seen_divergent {
            Convergence::Divergent
        } else if is_whole && self.dataflow(Exits::Diverge).is_uniform(inst.block) {
            Convergence::Uniform
        } else if is_whole && (is_warp || !self.marked.strict) && self.dataflow(Exits::Ignored).is_uniform(inst.block) {
            Convergence::AmongRemaining
        } else {
            Convergence::Unproved
        }
    }

    fn by_solver(&self, inst: InstId, barrier: Barrier) -> Convergence {
        let (group, exits) = match barrier {
            Barrier::Warp(mask) => (Group::Lanes(mask), Exits::Ignored),
            _ => (Group::Block, if self.marked.strict { Exits::Diverge } else { Exits::Ignored }),
        };
        let verdict =
            cufix_prove::is_uniform(self.marked.kernel, &self.marked.affected.analysis.facts, inst, group, exits);
        if verdict.is_proved() { Convergence::AmongRemaining } else { Convergence::Unproved }
    }
}

/// The convergence of each candidate over all the affected kernels.
pub struct Legality<'a> {
    pub kernels: Vec<SiteAnalysis<'a>>,
    pub uncompiled: &'a UncompiledCode<'a>,
    decided: RefCell<BTreeMap<(SiteId, Barrier), Convergence>>,
}

impl<'a> Legality<'a> {
    pub fn new(kernels: Vec<SiteAnalysis<'a>>, uncompiled: &'a UncompiledCode<'a>) -> Legality<'a> {
        Legality { kernels, uncompiled, decided: RefCell::default() }
    }

    fn instances(&self, site: SiteId) -> impl Iterator<Item = (&SiteAnalysis<'a>, InstId)> {
        let each = move |analysed: &'_ SiteAnalysis| analysed.instances.get(&site).cloned().unwrap_or_default();
        self.kernels.iter().flat_map(move |analysed| each(analysed).into_iter().map(move |inst| (analysed, inst)))
    }

    /// The best convergence that is still possible. It does not ask the solver.
    pub fn best_case(&self, site: SiteId, barrier: Barrier) -> Convergence {
        self.decided.borrow().get(&(site, barrier)).copied().unwrap_or_else(|| {
            let each = self.instances(site).map(|(analysed, inst)| analysed.without_solver(inst, barrier));
            match each.max().unwrap_or(Convergence::Divergent) {
                Convergence::Unproved => Convergence::AmongRemaining,
                known => known,
            }
        })
    }

    /// The convergence, from the solver where nothing else decides it.
    pub fn decide(&self, site: SiteId, barrier: Barrier) -> Convergence {
        if let Some(&known) = self.decided.borrow().get(&(site, barrier)) {
            return known;
        }
        let convergence = self.instances(site).fold(Convergence::Uniform, |worst, (analysed, inst)| {
            worst.max(match analysed.without_solver(inst, barrier) {
                Convergence::Unproved if worst < Convergence::Unproved => analysed.by_solver(inst, barrier),
                known => known,
            })
        });
        let is_vetoed = convergence < Convergence::Unproved && self.uncompiled.risk(site).is_some();
        let convergence = if is_vetoed { Convergence::Unproved } else { convergence };
        tracing::debug!(site = site.0, ?barrier, ?convergence, "decided a candidate");
        self.decided.borrow_mut().insert((site, barrier), convergence);
        convergence
    }

    /// The kernels whose threads are not shown to reach the site together, if those are some and not all that have it.
    pub fn kernels_that_forbid(&self, site: SiteId) -> Option<Vec<usize>> {
        let users = Vec::from_iter(self.kernels.iter().filter(|analysed| analysed.instances.contains_key(&site)));
        if users.len() < 2 || self.uncompiled.risk(site).is_some() {
            return None;
        }
        let forbids = |analysed: &&&SiteAnalysis| {
            analysed.instances[&site].iter().any(|&inst| match analysed.without_solver(inst, Barrier::Block) {
                Convergence::Unproved => analysed.by_solver(inst, Barrier::Block) == Convergence::Unproved,
                known => known == Convergence::Divergent,
            })
        };
        let found = Vec::from_iter(users.iter().filter(forbids).map(|analysed| analysed.marked.id));
        (1..users.len()).contains(&found.len()).then_some(found)
    }

    /// The warp barrier that names the lanes which come to the site, if they are one run of lanes. HIP before
    /// version 7 has none.
    pub fn warp_barrier(&self, site: SiteId) -> Option<Barrier> {
        self.kernels.iter().all(|analysed| !analysed.marked.kernel.target.is_hip()).then_some(())?;
        let mask = self.kernels.iter().flat_map(|analysed| analysed.executions(site)).next()?.lanes?;
        let low = u64::from(mask.checked_shr(mask.trailing_zeros())?);
        (low + 1).is_power_of_two().then_some(Barrier::Warp(mask))
    }

    /// Whether every thread of the grid comes to the site, in kernels that may all wait there.
    pub fn allows_grid_barrier(&self, site: SiteId) -> bool {
        self.kernels.iter().all(|it| !it.instances.contains_key(&site) || it.marked.affected.is_cooperative())
            && self.is_reached_by_all_blocks(site)
    }

    /// Whether dataflow shows that every thread of the grid comes to the site.
    pub fn is_reached_by_all_blocks(&self, site: SiteId) -> bool {
        let is_uniform =
            self.kernels.iter().filter(|analysed| analysed.instances.contains_key(&site)).all(|analysed| {
                let kernel = blocks_as_threads(analysed.marked.kernel);
                let dataflow = Uniformity::new(&kernel, &Provenance::new(&kernel), [false; 3], Exits::Diverge);
                analysed.instances[&site].iter().all(|inst| dataflow.is_uniform(inst.block))
            });
        let risk = is_uniform.then(|| self.uncompiled.risk(site)).flatten();
        tracing::debug!(site = site.0, is_uniform, ?risk, "decided a candidate for all blocks");
        is_uniform && risk.is_none()
    }
}

/// A kernel in which whatever differs between blocks differs between threads.
fn blocks_as_threads(kernel: &Kernel) -> Kernel {
    let mut kernel = kernel.clone();
    let provenance = Provenance::new(&kernel);
    let shared: Vec<bool> = kernel.objects.iter().map(|object| object.space == cufix_ir::Space::Shared).collect();
    for inst in kernel.blocks.iter_mut().flat_map(|block| &mut block.insts) {
        let reads_shared = matches!(inst.op, Op::Load(..))
            && (0..).zip(&shared).any(|(id, &is_shared)| {
                is_shared
                    && provenance.of(inst.args[0]).may_reach(cufix_ir::address::Region::Object(cufix_ir::ObjectId(id)))
            });
        if reads_shared || matches!(inst.op, Op::Special(Special::BlockIdx(_))) {
            inst.op = Op::Special(Special::ThreadIdx(0));
        }
    }
    kernel
}
