//! Which barrier may stand at a site, in every kernel and at every call that runs it.
//!
//! Simulation rules a site out. Only dataflow or the solver rules it in.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;

use cufix_ir::provenance::Provenance;
use cufix_ir::uniformity::{Exits, Uniformity};
use cufix_ir::{BarrierKind, InstId, Kernel, Op, SiteId, Special};
use cufix_prove::Group;
use cufix_rewrite::Barrier;

use super::survey::{Survey, Trial, Usage, site_of};
use super::unseen::Unseen;

/// How sure it is that the threads reach a barrier together, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Uniform,
    /// Uniform among the threads that have not returned.
    AmongRemaining,
    /// Every simulation agrees, and nothing proves it for every build and caller.
    Unproved,
    Divergent,
}

/// A trial, and what its run without new barriers showed.
pub struct Baseline<'a> {
    pub trial: Trial<'a>,
    pub survey: Survey,
    pub instances: BTreeMap<SiteId, Vec<InstId>>,
    dataflow: [OnceCell<Uniformity>; 2],
}

impl<'a> Baseline<'a> {
    pub fn new(trial: Trial<'a>, survey: Survey) -> Baseline<'a> {
        let mut instances: BTreeMap<SiteId, Vec<InstId>> = BTreeMap::new();
        for (id, site) in trial.kernel.insts().filter_map(|(id, inst)| Some((id, site_of(inst)?))) {
            instances.entry(site).or_default().push(id);
        }
        Baseline { trial, survey, instances, dataflow: Default::default() }
    }

    pub fn dataflow(&self, exits: Exits) -> &Uniformity {
        self.dataflow[usize::from(exits == Exits::Ignored)].get_or_init(|| {
            let facts = &self.trial.subject.examined.facts;
            let flat = [0, 1, 2].map(|axis| facts.iter().all(|facts| facts.flat_axes()[axis]));
            Uniformity::new(self.trial.kernel, &Provenance::new(self.trial.kernel), flat, exits)
        })
    }

    pub fn usage(&self, site: SiteId) -> impl Iterator<Item = &Usage> {
        self.instances.get(&site).into_iter().flatten().filter_map(|inst| self.survey.usage.get(inst))
    }

    /// Whether a block barrier may follow a `return` that only some threads take: the author already does that,
    /// or the `return` could not be made a guard.
    pub fn tolerates_exits(&self) -> bool {
        let waits = |(&inst, usage): (&InstId, &Usage)| {
            let Op::Barrier(kind) = self.trial.kernel.inst(inst).op else { return false };
            // A vote may be one that a restructuring has added.
            let is_old = || self.trial.draft.original(self.trial.kernel.place_of(inst)).is_some();
            usage.after_return && (kind == BarrierKind::Plain || is_old())
        };
        !self.trial.strict && (self.trial.subject.tolerates_exits || self.survey.usage.iter().any(waits))
    }

    /// `Unproved` here means that the solver has not been asked.
    fn at_a_glance(&self, inst: InstId, barrier: Barrier) -> Standing {
        let usage = self.survey.usage.get(&inst);
        let is_warp = matches!(barrier, Barrier::Warp(_));
        let seen_apart = usage.is_some_and(|usage| match barrier {
            Barrier::Warp(mask) => usage.lanes != Some(mask),
            _ => !usage.together || (usage.after_return && !self.tolerates_exits()),
        });
        let is_whole = !is_warp || barrier == Barrier::Warp(u32::MAX);
        if seen_apart {
            Standing::Divergent
        } else if is_whole && self.dataflow(Exits::Diverge).is_uniform(inst.block) {
            Standing::Uniform
        } else if is_whole && (is_warp || !self.trial.strict) && self.dataflow(Exits::Ignored).is_uniform(inst.block) {
            Standing::AmongRemaining
        } else {
            Standing::Unproved
        }
    }

    fn by_solver(&self, inst: InstId, barrier: Barrier) -> Standing {
        let (group, exits) = match barrier {
            Barrier::Warp(mask) => (Group::Lanes(mask), Exits::Ignored),
            _ => (Group::Block, if self.trial.strict { Exits::Diverge } else { Exits::Ignored }),
        };
        let verdict =
            cufix_prove::is_uniform(self.trial.kernel, &self.trial.subject.examined.facts, inst, group, exits);
        if verdict.is_proved() { Standing::AmongRemaining } else { Standing::Unproved }
    }
}

pub struct Admission<'a> {
    pub baselines: Vec<Baseline<'a>>,
    pub unseen: &'a Unseen<'a>,
    settled: RefCell<BTreeMap<(SiteId, Barrier), Standing>>,
}

impl<'a> Admission<'a> {
    pub fn new(baselines: Vec<Baseline<'a>>, unseen: &'a Unseen<'a>) -> Admission<'a> {
        Admission { baselines, unseen, settled: RefCell::default() }
    }

    fn instances(&self, site: SiteId) -> impl Iterator<Item = (&Baseline<'a>, InstId)> {
        let each = move |baseline: &'_ Baseline| baseline.instances.get(&site).cloned().unwrap_or_default();
        self.baselines.iter().flat_map(move |baseline| each(baseline).into_iter().map(move |inst| (baseline, inst)))
    }

    /// The best that the site can still turn out to be. It does not ask the solver.
    pub fn hope(&self, site: SiteId, barrier: Barrier) -> Standing {
        self.settled.borrow().get(&(site, barrier)).copied().unwrap_or_else(|| {
            let glances = self.instances(site).map(|(baseline, inst)| baseline.at_a_glance(inst, barrier));
            match glances.max().unwrap_or(Standing::Divergent) {
                Standing::Unproved => Standing::AmongRemaining,
                known => known,
            }
        })
    }

    pub fn settle(&self, site: SiteId, barrier: Barrier) -> Standing {
        if let Some(&known) = self.settled.borrow().get(&(site, barrier)) {
            return known;
        }
        let standing = self.instances(site).fold(Standing::Uniform, |worst, (baseline, inst)| {
            worst.max(match baseline.at_a_glance(inst, barrier) {
                Standing::Unproved if worst < Standing::Unproved => baseline.by_solver(inst, barrier),
                known => known,
            })
        });
        let is_doubted = standing < Standing::Unproved && self.unseen.doubt(site).is_some();
        let standing = if is_doubted { Standing::Unproved } else { standing };
        self.settled.borrow_mut().insert((site, barrier), standing);
        standing
    }

    /// The warp barrier that names the lanes which come to the site, if they are one run of lanes.
    pub fn warp_barrier(&self, site: SiteId) -> Option<Barrier> {
        let mask = self.baselines.iter().flat_map(|baseline| baseline.usage(site)).next()?.lanes?;
        let low = u64::from(mask.checked_shr(mask.trailing_zeros())?);
        (low + 1).is_power_of_two().then_some(Barrier::Warp(mask))
    }

    /// Whether dataflow shows that every thread of the grid comes to the site, in kernels that may all wait there.
    pub fn suits_grid(&self, site: SiteId) -> bool {
        self.baselines.iter().filter(|baseline| baseline.instances.contains_key(&site)).all(|baseline| {
            let is_cooperative = baseline.trial.subject.is_cooperative();
            let kernel = blocks_as_threads(baseline.trial.kernel);
            let dataflow = Uniformity::new(&kernel, &Provenance::new(&kernel), [false; 3], Exits::Diverge);
            is_cooperative && baseline.instances[&site].iter().all(|inst| dataflow.is_uniform(inst.block))
        }) && self.unseen.doubt(site).is_none()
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
