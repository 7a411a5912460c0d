//! What a kernel needs a barrier for: the races that the search finds once it is gone.

use std::path::Path;

use cufix_detect::{Evidence, Finding, Input, Race, SearchOptions, Settings};
use cufix_frontend::Unit;
use cufix_ir::{InstId, Kernel, Op, SiteId};
use cufix_prove::{Counterexample, Hazard, Pointers, Verdict};

use super::candidates::why_kept;
use crate::analysis::KernelAnalysis;
use crate::options::Options;
use crate::proof::{input_of, same_locations};
use crate::query_cache::QueryCache;
use crate::reasons::Kept;

const QUICK_INPUTS: usize = 2;
const QUICK_STEPS: u64 = 8_000_000;

/// What one kernel does without one barrier.
pub struct BarrierUse {
    /// Those that it does not have with the barrier.
    pub races: Vec<Finding>,
    /// Why the barrier would stay even with no race. `None` if it is proved idle on the launches as they are written.
    pub kept: Option<Kept>,
}

/// The copies of the barriers on a line: those of a block, a warp or the grid, and named ones.
pub fn barriers_on(kernel: &Kernel, path: &Path, line: u32) -> Vec<InstId> {
    let is_barrier = |op: &Op| matches!(op, Op::Barrier(..) | Op::WarpSync | Op::GridSync | Op::NamedBarrier { .. });
    let is_there = |id: &InstId| *kernel.location_of(*id).path == *path && kernel.location_of(*id).line == line;
    kernel.insts().filter(|(_, inst)| is_barrier(&inst.op)).map(|(id, _)| id).filter(is_there).collect()
}

/// Every other instruction keeps its id. A barrier that gives a value stays.
pub fn without_barriers(kernel: &Kernel, barriers: &[InstId]) -> Kernel {
    let mut without = kernel.clone();
    for &id in barriers.iter().filter(|&&id| kernel.inst(id).result.is_none()) {
        let inst = without.inst_mut(id);
        (inst.op, inst.args) = (Op::Site(SiteId(0)), Vec::new());
    }
    without
}

pub fn barrier_use(
    cache: QueryCache,
    unit: &Unit,
    analysis: &KernelAnalysis,
    barriers: &[InstId],
    options: &Options,
) -> BarrierUse {
    let verdict = cache.idle(&analysis.kernel, &analysis.facts, barriers, Pointers::Distinct);
    let inputs = [analysis.exploration.inputs.clone(), suggested(&verdict, analysis, options)].concat();
    let mut races = new_findings(
        analysis,
        &without_barriers(&analysis.kernel, barriers),
        &SearchOptions { inputs, ..options.search() },
    );
    races.retain(|it| matches!(it.evidence, Evidence::Race(_)));
    let kept = barriers.iter().find_map(|&id| why_kept(unit, analysis, id)).or(match verdict {
        Verdict::Proved(_) => None,
        Verdict::Refuted(examples) => Some(Kept::NotRuledOut(examples[0].hazard)),
        Verdict::Unknown(reason) => Some(Kept::NotProved(reason)),
    });
    BarrierUse { races, kept }
}

/// A race that these barriers prevent on one of the first inputs. It takes far less than a proof that must fail.
pub fn prevented_race(cache: QueryCache, analysis: &KernelAnalysis, barriers: &[InstId]) -> Option<Counterexample> {
    let (kernel, inputs) = (&analysis.kernel, &analysis.exploration.inputs);
    let inputs = &inputs[..inputs.len().min(QUICK_INPUTS)];
    cache.answer(&("prevented", kernel, barriers, inputs), || race_without(kernel, barriers, inputs))
}

fn race_without(kernel: &Kernel, barriers: &[InstId], inputs: &[Input]) -> Option<Counterexample> {
    let without = without_barriers(kernel, barriers);
    inputs.iter().find_map(|input| {
        let settings = Settings { max_steps: QUICK_STEPS, ..Settings::for_input(input, false) };
        let outcome = cufix_detect::simulate(&without, &input.launch, &settings);
        let is_prevented = |race: &&Race| {
            !race.harmless && race.separations.iter().flat_map(|it| &it.sites).any(|site| barriers.contains(site))
        };
        let race = outcome.races.iter().find(is_prevented).filter(|_| outcome.out_of_bounds.is_empty())?;
        let lines = [race.first, race.second].map(|access| without.location_of(access.inst).line);
        Some(Counterexample {
            facts: input.facts,
            values: input.values.clone(),
            blocks: input.blocks.clone(),
            fills: input.launch.fills.clone(),
            hazard: Hazard::Race { lines, needs_overlapping_pointers: false },
        })
    })
}

/// The launches of the prover's counterexamples.
pub fn suggested(verdict: &Verdict, analysis: &KernelAnalysis, options: &Options) -> Vec<Input> {
    let Verdict::Refuted(examples) = verdict else { return Vec::new() };
    examples.iter().filter_map(|example| input_of(example, &analysis.facts, options)).collect()
}

/// What a search finds only in `kernel`, which is that of the analysis less some barriers.
pub fn new_findings(analysis: &KernelAnalysis, kernel: &Kernel, search: &SearchOptions) -> Vec<Finding> {
    let is_known = |found: &Finding| {
        let mut known = analysis.exploration.findings.iter();
        known.any(|it| it.rule == found.rule && same_locations(&it.locations, &found.locations))
    };
    let found = cufix_detect::search(kernel, &analysis.facts, search).findings;
    found.into_iter().filter(|it| !is_known(it)).collect()
}
