//! Runs a marked kernel on the kept inputs, and turns what goes wrong into demands for barriers.
//!
//! Blind spot: only the kept inputs count. The final check searches afresh and adds those that show more.

use std::collections::{BTreeMap, BTreeSet};

use cufix_detect::{Absence, AccessKind, Divergence, Input, Outcome, Passes, Race, Reach, Settings, simulate};
use cufix_ir::address::Region;
use cufix_ir::provenance::Provenance;
use cufix_ir::uniformity::{Exits, Uniformity};
use cufix_ir::{BarrierKind, BlockId, Inst, InstId, Kernel, Op, Operand, SiteId, Space, SpanId, WARP};
use cufix_rewrite::Barrier;
use rayon::prelude::*;

use super::advice;
use super::subject::Subject;
use crate::draft::Draft;

/// A barrier for each of some sites.
pub type Choice = BTreeMap<SiteId, Barrier>;

/// One way in which two accesses met. A barrier at any of the sites parts them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Demand {
    pub subject: usize,
    /// The subject's findings that this is part of.
    pub origins: BTreeSet<usize>,
    /// In lockstep order.
    pub spans: [SpanId; 2],
    pub blocks: [BlockId; 2],
    pub reads_first: bool,
    /// The first access has read shared memory that nothing had written.
    pub reads_unwritten: bool,
    pub sites: BTreeSet<SiteId>,
    pub reach: Reach,
    /// The threads share a warp because of how the code indexes, and not because of the inputs that were tried.
    pub stays_in_warp: bool,
}

/// How the threads went through one instruction, over all inputs.
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    /// Executions in one block, summed over the inputs.
    pub count: u64,
    pub together: bool,
    pub after_return: bool,
    pub lanes: Option<u32>,
}

#[derive(Default)]
pub struct Survey {
    pub demands: BTreeSet<Demand>,
    pub divergences: Vec<(BTreeSet<usize>, Divergence)>,
    /// What no barrier mends, with advice.
    pub hopeless: Vec<(BTreeSet<usize>, String)>,
    pub usage: BTreeMap<InstId, Usage>,
}

/// A subject with markers at its sites.
#[derive(Clone, Copy)]
pub struct Trial<'a> {
    pub id: usize,
    pub subject: &'a Subject<'a>,
    pub kernel: &'a Kernel,
    pub draft: &'a Draft,
    pub strict: bool,
}

impl Trial<'_> {
    /// Instruction ids in the result fit `self.kernel` only when `choice` is empty.
    pub fn survey(&self, choice: &Choice) -> Survey {
        let kernel = switched(self.kernel, choice);
        let run = |input: &Input| simulate(&kernel, &input.launch, &Settings::for_input(input, self.strict));
        let outcomes: Vec<Outcome> = self.subject.inputs.par_iter().map(run).collect();
        let mut survey = Survey::default();
        let loaded = loaded_values(&kernel);
        for outcome in &outcomes {
            outcome.passes.iter().for_each(|(&inst, passes)| survey.count(inst, passes));
            for race in &outcome.races {
                self.note_race(&kernel, &loaded, (race, outcome), &mut survey);
            }
            let counts = |divergence: &&Divergence| self.strict || !matches!(divergence.absence, Absence::Returned(_));
            for divergence in outcome.divergences.iter().filter(counts) {
                let origins = self.subject.origins(self.draft, false, &[kernel.place_of(divergence.barrier).clone()]);
                let is_new = survey.divergences.iter().all(|(_, known)| known.barrier != divergence.barrier);
                if is_new && self.subject.wants(&origins) {
                    survey.divergences.push((origins, divergence.clone()));
                }
            }
        }
        survey
    }

    fn note_race(&self, kernel: &Kernel, loaded: &[bool], (race, outcome): (&Race, &Outcome), survey: &mut Survey) {
        let insts = [race.first.inst, race.second.inst];
        let origins = self.subject.origins(self.draft, true, &insts.map(|inst| kernel.place_of(inst).clone()));
        if !self.subject.wants(&origins) || (race.harmless && origins.is_empty()) {
            return;
        }
        // Blocks also meet on ill-formed inputs. The search has judged that, and the final check does so again.
        let is_across = |&origin: &usize| self.subject.findings()[origin].is_across_blocks();
        if race.reach == Reach::Grid && !origins.iter().any(is_across) {
            return;
        }
        let is_cooperative = self.subject.is_cooperative();
        if let Some(advice) = advice::for_race(kernel, race, is_cooperative) {
            survey.hopeless.push((origins, advice));
            return;
        }
        if self.draft.is_empty() && outcome.uninitialised.contains(&race.first.inst) && consumes_early(kernel, race) {
            survey.hopeless.push((origins, advice::CONSUMER_FIRST.to_owned()));
            return;
        }
        let follows_data = |&inst: &InstId| {
            let Inst { op, args, .. } = kernel.inst(inst);
            op.reads().into_iter().chain(op.writes()).filter_map(|at| args[at].reg()).any(|reg| loaded[reg.index()])
        };
        let stays_in_warp = matches!(race.region, Region::Object(id) if kernel.object(id).space == Space::Shared)
            && !insts.iter().any(follows_data)
            && self.subject.inputs.iter().any(|input| input.launch.block.volume() > WARP as u64);
        let demand = |sites, reach| Demand {
            subject: self.id,
            origins: origins.clone(),
            spans: insts.map(|inst| kernel.inst(inst).span),
            blocks: insts.map(|inst| inst.block),
            reads_first: race.first.kind == AccessKind::Read,
            reads_unwritten: outcome.uninitialised.contains(&race.first.inst),
            sites,
            reach,
            stays_in_warp,
        };
        if race.reach == Reach::Grid {
            survey.demands.insert(demand(BTreeSet::new(), Reach::Grid));
        }
        for separation in &race.separations {
            let sites = separation.sites.iter().filter_map(|&inst| site_of(kernel.inst(inst))).collect();
            survey.demands.insert(demand(sites, if separation.within_warp { Reach::Warp } else { Reach::Block }));
        }
    }
}

impl Survey {
    fn count(&mut self, inst: InstId, passes: &Passes) {
        let lanes = if passes.together { Some(u32::MAX) } else { passes.warp_mask };
        let usage = self.usage.entry(inst).or_insert(Usage { count: 0, together: true, after_return: false, lanes });
        usage.count += passes.count;
        usage.together &= passes.together;
        usage.after_return |= passes.after_return;
        usage.lanes = usage.lanes.filter(|_| usage.lanes == lanes);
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

/// The markers stay, so that a race which a warp barrier leaves can still name its site.
fn switched(kernel: &Kernel, choice: &Choice) -> Kernel {
    let mut kernel = kernel.clone();
    for block in &mut kernel.blocks {
        for inst in std::mem::take(&mut block.insts) {
            let barrier = site_of(&inst).and_then(|site| choice.get(&site)).map(|barrier| {
                let (op, args) = match *barrier {
                    Barrier::Block => (Op::Barrier(BarrierKind::Plain), Vec::new()),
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
fn loaded_values(kernel: &Kernel) -> Vec<bool> {
    let provenance = Provenance::new(kernel);
    let mut loaded = vec![false; kernel.registers.len()];
    let mut changed = true;
    while std::mem::take(&mut changed) {
        let is_loaded = |loaded: &[bool], operand: &Operand| operand.reg().is_some_and(|reg| loaded[reg.index()]);
        for (_, inst) in kernel.insts() {
            let loads = inst.op.reads().is_some_and(|at| provenance.of(inst.args[at]).may_be_visible(kernel));
            if let Some(result) = inst.result.filter(|_| loads || inst.args.iter().any(|arg| is_loaded(&loaded, arg))) {
                changed |= !std::mem::replace(&mut loaded[result.index()], true);
            }
        }
        for (to, from) in kernel.moves() {
            if is_loaded(&loaded, from) {
                changed |= !std::mem::replace(&mut loaded[to.index()], true);
            }
        }
    }
    loaded
}
