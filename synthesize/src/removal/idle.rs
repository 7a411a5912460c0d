//! Sorts the barriers into those that go, those that are idle under an assumption, and those that no simulation needs.

use cufix_detect::{Finding, Input, Rule, SearchOptions};
use cufix_ir::{InstId, Location, Op, Visible};
use cufix_prove::{Pointers, Verdict};
use rayon::prelude::*;

use super::candidates::{Candidate, Candidates, nothing_follows};
use super::choice::{Chooser, Generality, insts_in};
use super::{builds, callers};
use crate::analysis::{AnalysedUnit, KernelAnalysis};
use crate::options::Options;
use crate::patch::{Confidence, RedundantBarrier, Resolution};
use crate::proof::{input_of, same_locations};
use crate::query_cache::QueryCache;
use crate::reasons::{Advice, FixSummary, IdleCause, Idleness, RemovalAssumption};

/// The idle barriers among those that `candidate` accepts. Those with a [`Resolution::Fix`] can go as a set.
pub fn idle_barriers(
    cache: QueryCache,
    units: &[AnalysedUnit],
    candidate: &(dyn Fn(&Location) -> bool + Sync),
    options: &Options,
) -> Vec<RedundantBarrier> {
    let candidates = Candidates::new(cache, units, candidate);
    let chooser = Chooser::new(&candidates);
    let alone: Vec<Verdict> =
        candidates.barriers.par_iter().map(|it| chooser.verdict(&[], it, Generality::AsWritten)).collect();
    let idle: Vec<&Candidate> =
        candidates.barriers.iter().zip(&alone).filter(|(_, it)| it.is_proved()).map(|(it, _)| it).collect();
    let in_text = |barrier: &&Candidate| {
        callers::assumption(&candidates, barrier).or_else(|| builds::assumption(&candidates, barrier))
    };
    let in_text: Vec<Option<RemovalAssumption>> = idle.par_iter().map(in_text).collect();
    let removable = idle.iter().zip(&in_text).filter(|(_, assumption)| options.unsafe_fixes || assumption.is_none());
    let removable: Vec<&Candidate> = removable.map(|(&it, _)| it).collect();
    let chosen = chooser
        .best_set(&removable, if options.unsafe_fixes { Generality::AsWritten } else { Generality::AnyAliasing });

    let findings = candidates.barriers.par_iter().zip(&alone).filter_map(|(barrier, alone)| {
        let finding = |message, proved, resolution| {
            let kernel = candidates.kernels[barrier.copies[0].kernel].analysis.kernel.name.clone();
            Some(RedundantBarrier { place: barrier.place.clone(), kernel, message, proved, resolution })
        };
        let Some(at) = idle.iter().position(|it| it.place == barrier.place) else {
            let advice = idle_in_simulation(&candidates, barrier, &chosen, alone, options)?;
            return finding(Idleness::InSimulation, false, Resolution::Suggestion(advice));
        };
        let assumption = || in_text[at].clone().or_else(|| launch_assumption(&chooser, &chosen, barrier));
        if chosen.iter().any(|it| it.place == barrier.place) {
            let summary = FixSummary::removal(&barrier.place);
            let (cause, executions) = (why_idle(&candidates, barrier), candidates.executions(barrier));
            let message =
                Idleness::Proved { cause, assumption: options.unsafe_fixes.then(assumption).flatten(), executions };
            return finding(message, true, Resolution::Fix { summary, evidence: Confidence::Proved });
        }
        chooser.verdict(&chosen, barrier, Generality::AsWritten).is_proved().then_some(())?;
        let advice = Resolution::Suggestion(Advice::RemoveIf(assumption()?));
        finding(Idleness::Conditional(why_idle(&candidates, barrier)), false, advice)
    });
    findings.collect()
}

/// What must hold of the launches for the barrier to go along with `chosen`.
fn launch_assumption(chooser: &Chooser, chosen: &[&Candidate], barrier: &Candidate) -> Option<RemovalAssumption> {
    let holds = |generality| chooser.verdict(chosen, barrier, generality).is_proved();
    if holds(Generality::AnyAliasing) {
        None
    } else if holds(Generality::AnyCaller) {
        Some(RemovalAssumption::DistinctPointers)
    } else if holds(Generality::AnySize) {
        Some(RemovalAssumption::NoOtherLaunch)
    } else {
        Some(RemovalAssumption::SameArguments)
    }
}

fn why_idle(candidates: &Candidates, barrier: &Candidate) -> IdleCause {
    let everywhere = |test: fn(&cufix_ir::Kernel, InstId) -> bool| {
        barrier
            .copies
            .iter()
            .all(|it| it.insts.iter().all(|&inst| test(&candidates.kernels[it.kernel].analysis.kernel, inst)))
    };
    if everywhere(nothing_follows) { IdleCause::NoLaterAccess } else { IdleCause::NoConflict }
}

/// What the prover could not rule out, if the simulator shows nothing new once the barrier has gone with `chosen`.
fn idle_in_simulation(
    candidates: &Candidates,
    barrier: &Candidate,
    chosen: &[&Candidate],
    verdict: &Verdict,
    options: &Options,
) -> Option<Advice> {
    let needs_it = barrier.copies.iter().any(|used| {
        let analysis = candidates.kernels[used.kernel].analysis;
        let (kernel, known) = (&analysis.kernel, &analysis.exploration);
        // Accesses that race already, or that the simulator never ran, may hide the need for it.
        if !known.uncovered.is_empty()
            || kernel.any_op(escapes_simulation)
            || known.findings.iter().any(|it| it.rule != Rule::EarlyExit)
            || used.insts.iter().any(|&inst| cufix_prove::other_purpose(kernel, inst).is_some())
        {
            return true;
        }
        let removed = insts_in(used.kernel, chosen, barrier);
        let examples = match candidates.cache.idle(kernel, &analysis.facts, &used.insts, Pointers::Distinct) {
            Verdict::Refuted(examples) => examples,
            _ => Vec::new(),
        };
        let suggested =
            Vec::from_iter(examples.iter().filter_map(|example| input_of(example, &analysis.facts, options)));
        let seen = Vec::from_iter(known.findings.iter().map(|it| (it.rule, &it.locations)));
        let query = ("needed", kernel, &analysis.facts, &removed, &known.inputs, &suggested, seen);
        candidates
            .cache
            .answer(&(query, options.strict, options.seed), || shows_more(analysis, &removed, &suggested, options))
    });
    match verdict {
        Verdict::Refuted(examples) if !needs_it => Some(Advice::RemoveIfRuledOut(examples[0].hazard)),
        Verdict::Unknown(reason) if !needs_it => Some(Advice::RemoveIfProved(reason.clone())),
        _ => None,
    }
}

/// Whether the operation can need a barrier without any race that a simulation would show.
fn escapes_simulation(op: &Op) -> bool {
    let effects = op.effects();
    matches!(op, Op::Atomic(..))
        || effects.visible != Visible::Nothing
        || effects.footprints().any(|(footprint, _)| footprint.address().is_none())
        || matches!(op, Op::Unspecified(_))
}

/// Whether the kernel has a new finding without these barriers, on its known inputs or in a search from `suggested`.
fn shows_more(analysis: &KernelAnalysis, removed: &[InstId], suggested: &[Input], options: &Options) -> bool {
    let (mut without, known) = (analysis.kernel.clone(), &analysis.exploration);
    for &inst in removed {
        without.inst_mut(inst).op = Op::Site(cufix_ir::SiteId(0));
    }
    let shows = |inputs: &[Input], replay_only| {
        let search = SearchOptions { inputs: inputs.to_vec(), replay_only, ..options.search() };
        let is_known = |found: &Finding| {
            known.findings.iter().any(|it| it.rule == found.rule && same_locations(&it.locations, &found.locations))
        };
        !cufix_detect::search(&without, &analysis.facts, &search).findings.iter().all(is_known)
    };
    known.inputs.chunks(1).any(|input| shows(input, true)) || shows(suggested, false)
}
