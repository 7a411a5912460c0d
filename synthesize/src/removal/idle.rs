//! Sorts the barriers into those that go, those that are idle under an assumption, and those that no simulation needs.

use cufix_detect::{Input, Rule, SearchOptions};
use cufix_frontend::Compiler;
use cufix_ir::{InstId, Kernel, Location, Op, Visible};
use cufix_prove::{Hazard, Pointers, Verdict};
use rayon::prelude::*;

use super::candidates::{Candidate, Candidates, nothing_follows};
use super::choice::{Chooser, Generality, contains, insts_in};
use super::other_builds::{self, OtherBuild};
use super::project::Project;
use super::{builds, callers, need, partial, requires, warps};
use crate::analysis::{AnalysedUnit, KernelAnalysis};
use crate::options::{Jobs, Options};
use crate::patch::{Confidence, RedundantBarrier, Resolution};
use crate::reasons::{Advice, FixSummary, IdleCause, Idleness, RemovalAssumption};

/// A barrier that is idle on the launches as they are written, and what its text says that a removal would rest on.
type Idle<'a> = (&'a Candidate, Option<RemovalAssumption>);

/// The idle barriers among those that `candidate` accepts. Those with a [`Resolution::Fix`] can go as a set.
pub fn idle_barriers(
    compiler: &Compiler,
    units: &[AnalysedUnit],
    candidate: &(dyn Fn(&Location) -> bool + Sync),
    options: &Options,
) -> Vec<RedundantBarrier> {
    let project = Project::new(compiler);
    let candidates = Candidates::new(&project, units, candidate);
    let chooser = Chooser::new(&candidates, &candidates);
    let alone: Vec<Verdict> =
        candidates.barriers.par_iter().map(|it| chooser.verdict(&[], it, Generality::AsWritten)).collect();
    let idle = candidates.barriers.par_iter().zip(&alone).filter(|(_, it)| it.is_proved());
    let idle: Vec<Idle> = idle.map(|(it, _)| (it, text_assumption(&candidates, it))).collect();
    let chosen = match options.unsafe_fixes {
        true => chooser.best_set(&Vec::from_iter(idle.iter().map(|it| it.0)), Generality::AsWritten),
        false => safe_set(&chooser, &idle),
    };
    let needed = candidates.barriers.iter().zip(&alone).filter(|(_, it)| matches!(it, Verdict::Refuted(_)));
    let needed = needed.filter(|_| options.unsafe_fixes && options.jobs != Jobs::Bugs).map(|(it, _)| it);
    let weakened = warps::weakened(&chooser, &chosen, &Vec::from_iter(needed));

    let findings = candidates.barriers.par_iter().zip(&alone).filter_map(|(barrier, alone)| {
        let fix = |summary| Resolution::Fix { summary, evidence: Confidence::Proved };
        let in_text = idle.iter().find(|it| it.0.place == barrier.place).map(|it| it.1.clone());
        let (message, resolution) = if contains(&chosen, barrier) {
            let assumption = || in_text.flatten().or_else(|| launch_assumption(&chooser, &chosen, barrier));
            let (cause, executions) = (why_idle(&candidates, barrier), candidates.executions(barrier));
            let assumption = options.unsafe_fixes.then(assumption).flatten();
            (Idleness::Proved { cause, assumption, executions }, fix(FixSummary::removal(&barrier.place)))
        } else if contains(&weakened, barrier) {
            (Idleness::WithinWarps(text_assumption(&candidates, barrier)), fix(FixSummary::weakening(&barrier.place)))
        } else if options.jobs == Jobs::Bugs {
            return None;
        } else if let Some(in_text) = in_text {
            let advice = if_assumed(&chooser, &chosen, barrier, in_text)?;
            (Idleness::Conditional(why_idle(&candidates, barrier)), Resolution::Suggestion(advice))
        } else {
            let (message, advice) = unproved(&chooser, &chosen, barrier, alone, options)?;
            (message, Resolution::Suggestion(advice))
        };
        Some(RedundantBarrier {
            place: barrier.place.clone(),
            kernel: candidates.kernels[barrier.copies[0].kernel].analysis.kernel.name.clone(),
            message,
            proved: matches!(resolution, Resolution::Fix { .. }),
            resolution,
            saving: contains(&chosen, barrier).then(|| candidates.saving(barrier, &chosen)).flatten(),
        })
    });
    findings.collect()
}

fn text_assumption(candidates: &Candidates, barrier: &Candidate) -> Option<RemovalAssumption> {
    callers::assumption(candidates, barrier).or_else(|| builds::assumption(candidates, barrier))
}

/// The barriers that can go with no assumption. Where only other arms of an `#if` stand in the way, those are compiled.
fn safe_set<'a>(chooser: &Chooser, idle: &[Idle<'a>]) -> Vec<&'a Candidate> {
    let own = chooser.candidates;
    let free = Vec::from_iter(idle.iter().filter(|it| it.1.is_none()).map(|it| it.0));
    let rests_on_arms = |(barrier, assumption): &&Idle| {
        assumption.is_some()
            && callers::assumption(own, barrier).is_none()
            && builds::rests_on_arms(own, barrier)
            && chooser.verdict(&[], barrier, Generality::AnyAliasing).is_proved()
    };
    let pending: Vec<&Candidate> = idle.par_iter().filter(rests_on_arms).map(|it| it.0).collect();
    let others = other_builds::compile(own, &pending);
    if others.is_empty() {
        return chooser.best_set(&free, Generality::AnyAliasing);
    }
    let units = Vec::from_iter(own.units.iter().copied().chain(others.iter().map(OtherBuild::analysed)));
    let wanted = [&free[..], &pending].concat();
    let all = Candidates::new(own.project, &units, &|place| wanted.iter().any(|it| it.place == *place));
    let removable: Vec<&Candidate> =
        all.barriers.par_iter().filter(|it| contains(&free, it) || text_assumption(&all, it).is_none()).collect();
    let chosen = Chooser::new(&all, own).best_set(&removable, Generality::AnyAliasing);
    wanted.iter().copied().filter(|it| contains(&chosen, it)).collect()
}

/// The advice on a barrier that is idle today. `None` if it is needed once `chosen` are gone.
fn if_assumed(
    chooser: &Chooser,
    chosen: &[&Candidate],
    barrier: &Candidate,
    in_text: Option<RemovalAssumption>,
) -> Option<Advice> {
    chooser.verdict(chosen, barrier, Generality::AsWritten).is_proved().then_some(())?;
    if let Some(assumption) = in_text {
        return Some(Advice::RemoveIf(assumption));
    }
    let assumption = launch_assumption(chooser, chosen, barrier)?;
    let is_about_pointers = assumption == RemovalAssumption::DistinctPointers;
    let generality = if is_about_pointers { Generality::AnyAliasing } else { Generality::AnyCaller };
    let Some(hazard) = hazard_of(&chooser.verdict(chosen, barrier, generality)) else {
        return Some(Advice::RemoveIf(assumption));
    };
    let requires = (!is_about_pointers).then(|| requires::settling(chooser, chosen, barrier)).flatten();
    Some(Advice::RemoveIfOtherwise { assumption, hazard, requires })
}

/// The note on a barrier that is not proved idle, if no simulation needs it or only some launches do.
fn unproved(
    chooser: &Chooser,
    chosen: &[&Candidate],
    barrier: &Candidate,
    verdict: &Verdict,
    options: &Options,
) -> Option<(Idleness, Advice)> {
    let is_needed = is_needed_in_simulation(chooser.candidates, barrier, chosen, options);
    match (verdict, hazard_of(verdict)) {
        (_, Some(hazard)) if is_needed => {
            Some((Idleness::OnlyIn(partial::idle_case(chooser, barrier)?), Advice::KeepForOthers(hazard)))
        }
        (_, Some(hazard)) => match requires::settling(chooser, chosen, barrier) {
            Some(requires) => Some((Idleness::InSimulation, Advice::Require { hazard, requires })),
            None => Some((Idleness::InSimulation, Advice::RemoveIfRuledOut(hazard))),
        },
        (Verdict::Unknown(reason), _) if !is_needed => {
            Some((Idleness::InSimulation, Advice::RemoveIfProved(reason.clone())))
        }
        _ => None,
    }
}

fn hazard_of(verdict: &Verdict) -> Option<Hazard> {
    if let Verdict::Refuted(examples) = verdict { Some(examples[0].hazard) } else { None }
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
    let everywhere = |test: fn(&Kernel, InstId) -> bool| {
        barrier
            .copies
            .iter()
            .all(|it| it.insts.iter().all(|&inst| test(&candidates.kernels[it.kernel].analysis.kernel, inst)))
    };
    if everywhere(nothing_follows) { IdleCause::NoLaterAccess } else { IdleCause::NoConflict }
}

/// Whether the simulator shows something new once the barrier has gone with `chosen`, or could not show it.
fn is_needed_in_simulation(
    candidates: &Candidates,
    barrier: &Candidate,
    chosen: &[&Candidate],
    options: &Options,
) -> bool {
    barrier.copies.iter().any(|used| {
        let analysis = candidates.kernels[used.kernel].analysis;
        let (kernel, known) = (&analysis.kernel, &analysis.exploration);
        // Accesses that race already, or that the simulator never ran, may hide the need for it.
        if !known.uncovered.is_empty()
            || kernel.any_op(escapes_simulation)
            || known.findings.iter().any(|it| it.rule != Rule::EarlyExit)
            || used.insts.iter().any(|&inst| cufix_prove::other_purpose(kernel, inst).is_some())
            || need::prevented_race(candidates.cache, analysis, &used.insts).is_some()
        {
            return true;
        }
        let removed = insts_in(used.kernel, chosen, barrier);
        let verdict = candidates.cache.idle(kernel, &analysis.facts, &used.insts, Pointers::Distinct);
        let suggested = need::suggested(&verdict, analysis, options);
        let seen = Vec::from_iter(known.findings.iter().map(|it| (it.rule, &it.locations)));
        let query = ("needed", kernel, &analysis.facts, &removed, &known.inputs, &suggested, seen);
        candidates
            .cache
            .answer(&(query, options.strict, options.seed), || shows_more(analysis, &removed, &suggested, options))
    })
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
    // A barrier that the lanes of a wavefront can do without is needed on other GPUs.
    let target = analysis.kernel.target.without_lockstep();
    let kernel = &Kernel { target, ..need::without_barriers(&analysis.kernel, removed) };
    let shows = |inputs: &[Input], replay_only| {
        let search = SearchOptions { inputs: inputs.to_vec(), replay_only, ..options.search() };
        !need::new_findings(analysis, kernel, &search).is_empty()
    };
    analysis.exploration.inputs.chunks(1).any(|input| shows(input, true)) || shows(suggested, false)
}
