//! Simulates a marked kernel on the kept inputs, and turns each race into constraints on where barriers go.
//!
//! Blind spot: only the kept inputs count. Validation searches afresh, and adds the inputs that show more.

use std::collections::{BTreeMap, BTreeSet};

use cufix_detect::{
    Absence, AccessKind, Distance, Divergence, Evidence, Input, Outcome, Passes, Race, Rule, Settings, simulate,
};
use cufix_frontend::Sources;
use cufix_ir::address::Region;
use cufix_ir::provenance::Provenance;
use cufix_ir::uniformity::{Exits, Uniformity};
use cufix_ir::{Alignment, BarrierKind, BlockId, Inst, InstId, Kernel, Op, Operand, SiteId, Space, SpanId, WARP};
use cufix_rewrite::Barrier;
use petgraph::graphmap::DiGraphMap;
use petgraph::visit::{Dfs, Walker};
use rayon::prelude::*;

use super::affected::AffectedKernel;
use super::unfixable::{self, LostUpdate, Refusal};
use crate::draft::Draft;
use crate::reasons::Advice;

/// A barrier for each of some sites.
pub type Insertions = BTreeMap<SiteId, Barrier>;

/// One path between two racing accesses. A barrier at any of its sites orders them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Constraint {
    pub kernel: usize,
    /// The kernel's findings that the race is part of.
    pub findings: BTreeSet<usize>,
    /// In lockstep order.
    pub spans: [SpanId; 2],
    pub blocks: [BlockId; 2],
    pub reads_first: bool,
    /// The first access has read shared memory that nothing had written.
    pub reads_unwritten: bool,
    pub sites: BTreeSet<SiteId>,
    pub distance: Distance,
    /// The threads share a warp because of how the code indexes, and not because of the inputs that were tried.
    pub stays_in_warp: bool,
}

impl Constraint {
    pub fn refusal(&self, advice: Advice) -> Refusal {
        Refusal { kernel: self.kernel, findings: self.findings.clone(), advice }
    }
}

/// How the threads went through one instruction, over all inputs.
#[derive(Clone, Copy, Debug)]
pub struct Executions {
    /// Executions in one block, summed over the inputs.
    pub count: u64,
    pub together: bool,
    pub after_return: bool,
    pub lanes: Option<u32>,
}

/// What the simulation of all kept inputs showed.
#[derive(Default)]
pub struct Observations {
    pub constraints: BTreeSet<Constraint>,
    pub divergences: Vec<(BTreeSet<usize>, Divergence)>,
    /// The races that no barrier fixes.
    pub unfixable: Vec<Refusal>,
    /// Those of them that an atomic may fix.
    pub lost_updates: Vec<LostUpdate>,
    pub executions: BTreeMap<InstId, Executions>,
}

/// An affected kernel with markers at its sites.
#[derive(Clone, Copy)]
pub struct MarkedKernel<'a> {
    pub id: usize,
    pub affected: &'a AffectedKernel<'a>,
    pub kernel: &'a Kernel,
    pub draft: &'a Draft,
    pub sources: &'a Sources,
    pub strict: bool,
}

impl MarkedKernel<'_> {
    /// Instruction ids in the result fit `self.kernel` only when `choice` is empty.
    pub fn simulate(&self, insertions: &Insertions) -> Observations {
        let kernel = with_barriers(self.kernel, insertions);
        let run = |input: &Input| simulate(&kernel, &input.launch, &Settings::for_input(input, self.strict));
        let outcomes: Vec<Outcome> = self.affected.inputs.par_iter().map(run).collect();
        let mut observed = Observations::default();
        let loaded = loaded_values(&kernel);
        self.note_races_in_wavefronts(&kernel, &loaded, &mut observed);
        for outcome in &outcomes {
            outcome.passes.iter().for_each(|(&inst, passes)| observed.count(inst, passes));
            for race in &outcome.races {
                self.note_race(&kernel, &loaded, (race, outcome), &mut observed);
            }
            let counts = |divergence: &&Divergence| self.strict || !matches!(divergence.absence, Absence::Returned(_));
            for divergence in outcome.divergences.iter().filter(counts) {
                let findings = self.affected.original_findings(
                    self.draft,
                    Rule::BarrierDivergence,
                    &[kernel.location_of(divergence.barrier).clone()],
                );
                let is_new = observed.divergences.iter().all(|(_, known)| known.barrier != divergence.barrier);
                if is_new && self.affected.wants(&findings) {
                    observed.divergences.push((findings, divergence.clone()));
                }
            }
        }
        observed
    }

    /// A race between two arms of a branch needs a barrier too. To split the branch would hide it from a lockstep run,
    /// but the compiler may join the arms again.
    fn note_races_in_wavefronts(&self, kernel: &Kernel, loaded: &BTreeSet<usize>, observed: &mut Observations) {
        let is_in_wavefront = |&finding: &usize| match &self.affected.findings()[finding].evidence {
            Evidence::Race(race) => race.distance == Distance::Warp,
            _ => false,
        };
        if !kernel.target.is_lockstep() || !self.affected.pending.iter().any(is_in_wavefront) {
            return;
        }
        let kernel = &Kernel { target: kernel.target.without_lockstep(), ..kernel.clone() };
        for input in &self.affected.inputs {
            let outcome = simulate(kernel, &input.launch, &Settings::for_input(input, self.strict));
            for race in &outcome.races {
                let places = [race.first, race.second].map(|access| kernel.location_of(access.inst).clone());
                if self.affected.original_findings(self.draft, Rule::DataRace, &places).iter().any(is_in_wavefront) {
                    self.note_race(kernel, loaded, (race, &outcome), observed);
                }
            }
        }
    }

    fn note_race(
        &self,
        kernel: &Kernel,
        loaded: &BTreeSet<usize>,
        (race, outcome): (&Race, &Outcome),
        observed: &mut Observations,
    ) {
        let insts = [race.first.inst, race.second.inst];
        let findings = self.affected.original_findings(
            self.draft,
            Rule::DataRace,
            &insts.map(|inst| kernel.location_of(inst).clone()),
        );
        // An atomic that the patch wrote may be a compare-and-swap loop, which starts with a plain load.
        let is_new_loop = [race.first, race.second]
            .iter()
            .any(|it| it.kind == AccessKind::Atomic && self.draft.original(kernel.location_of(it.inst)).is_none());
        if !self.affected.wants(&findings) || (race.harmless && (findings.is_empty() || is_new_loop)) {
            return;
        }
        // Blocks also meet on ill-formed inputs. The search has judged that, and validation does so again.
        let is_across = |&finding: &usize| self.affected.findings()[finding].is_across_blocks();
        if race.distance == Distance::Grid && !findings.iter().any(is_across) {
            return;
        }
        let is_cooperative = self.affected.is_cooperative();
        if let Some(advice) = unfixable::advice_for(kernel, race, is_cooperative) {
            let refusal = Refusal { kernel: self.id, findings, advice };
            if !observed.lost_updates.iter().any(|known| known.accesses == insts) {
                let places = unfixable::updates_in(kernel, race, self.sources);
                let lost = places.map(|places| LostUpdate { accesses: insts, places, refusal: refusal.clone() });
                observed.lost_updates.extend(lost);
            }
            observed.unfixable.push(refusal);
            return;
        }
        if self.draft.is_empty() && outcome.uninitialised.contains(&race.first.inst) && consumes_early(kernel, race) {
            observed.unfixable.push(Refusal { kernel: self.id, findings, advice: Advice::ConsumerFirst });
            return;
        }
        let follows_data = |&inst: &InstId| {
            let Inst { op, args, .. } = kernel.inst(inst);
            op.reads()
                .into_iter()
                .chain(op.writes())
                .filter_map(|at| args[at].reg())
                .any(|reg| loaded.contains(&reg.index()))
        };
        let stays_in_warp = matches!(race.region, Region::Object(id) if kernel.object(id).space == Space::Shared)
            && !insts.iter().any(follows_data)
            && self.affected.inputs.iter().any(|input| input.launch.block.volume() > WARP as u64);
        let constraint = |sites, distance| Constraint {
            kernel: self.id,
            findings: findings.clone(),
            spans: insts.map(|inst| kernel.inst(inst).span),
            blocks: insts.map(|inst| inst.block),
            reads_first: race.first.kind == AccessKind::Read,
            reads_unwritten: outcome.uninitialised.contains(&race.first.inst),
            sites,
            distance,
            stays_in_warp,
        };
        if race.distance == Distance::Grid {
            observed.constraints.insert(constraint(BTreeSet::new(), Distance::Grid));
        }
        for separation in &race.separations {
            let sites = separation.sites.iter().filter_map(|&inst| site_of(kernel.inst(inst))).collect();
            observed
                .constraints
                .insert(constraint(sites, if separation.within_warp { Distance::Warp } else { Distance::Block }));
        }
    }
}

impl Observations {
    pub fn count(&mut self, inst: InstId, passes: &Passes) {
        let lanes = if passes.together { Some(u32::MAX) } else { passes.warp_mask };
        let executions =
            self.executions.entry(inst).or_insert(Executions { count: 0, together: true, after_return: false, lanes });
        executions.count += passes.count;
        executions.together &= passes.together;
        executions.after_return |= passes.after_return;
        executions.lanes = executions.lanes.filter(|_| executions.lanes == lanes);
    }
}

/// Whether some threads read an object in one branch, ahead of a later branch in which others first write it.
fn consumes_early(kernel: &Kernel, race: &Race) -> bool {
    let (read, write) = (race.first.inst, race.second.inst);
    let provenance = Provenance::new(kernel);
    let writes = |inst: &Inst| inst.op.writes().is_some_and(|at| provenance.of(inst.args[at]).may_reach(race.region));
    let in_two_branches = || {
        let dataflow = Uniformity::new(kernel, &provenance, [false; 3], Exits::Ignored);
        let [reader, writer] = [read, write].map(|inst| dataflow.deciders(inst.block));
        !reader.is_empty() && !writer.is_empty() && reader.iter().all(|branch| !writer.contains(branch))
    };
    race.first.kind == AccessKind::Read
        && kernel.loops.iter().all(|it| !it.contains(read.block) || !it.contains(write.block))
        && kernel.insts().take_while(|&(id, _)| id != read).all(|(_, inst)| !writes(inst))
        && in_two_branches()
}

pub fn site_of(inst: &Inst) -> Option<SiteId> {
    match inst.op {
        Op::Site(site) => Some(site),
        _ => None,
    }
}

/// The kernel with these barriers. The markers stay, so that a race which outlives a warp barrier can still name its
/// site.
fn with_barriers(kernel: &Kernel, insertions: &Insertions) -> Kernel {
    let mut kernel = kernel.clone();
    for block in &mut kernel.blocks {
        for inst in std::mem::take(&mut block.insts) {
            let barrier = site_of(&inst).and_then(|site| insertions.get(&site)).map(|barrier| {
                let (op, args) = match *barrier {
                    Barrier::Block => (Op::Barrier(BarrierKind::Plain, Alignment::Aligned), Vec::new()),
                    Barrier::Warp(mask) => (Op::WarpSync, vec![Operand::Const(mask.into())]),
                    Barrier::Grid => (Op::GridSync, Vec::new()),
                };
                Inst { op, result: None, args, span: inst.span }
            });
            block.insts.extend(std::iter::once(inst).chain(barrier));
        }
    }
    kernel
}

/// The registers whose value comes from shared or global memory.
fn loaded_values(kernel: &Kernel) -> BTreeSet<usize> {
    let provenance = Provenance::new(kernel);
    // An edge leads from each operand to its result. `None` stands for memory.
    let mut flow = DiGraphMap::<Option<usize>, ()>::new();
    for (result, inst) in kernel.insts().filter_map(|(_, inst)| Some((inst.result?.index(), inst))) {
        let loads = inst.op.reads().is_some_and(|at| provenance.of(inst.args[at]).may_be_visible(kernel));
        let operands = inst.args.iter().filter_map(|arg| arg.reg()).map(|reg| Some(reg.index()));
        flow.extend(operands.chain(loads.then_some(None)).map(|from| (from, Some(result))));
    }
    flow.extend(kernel.moves().filter_map(|(to, from)| Some((Some(from.reg()?.index()), Some(to.index())))));
    Dfs::new(&flow, None).iter(&flow).flatten().collect()
}
