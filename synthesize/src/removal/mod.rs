//! Finds the barriers that nothing needs.
//!
//! A barrier is a place in the source, so it goes only if the prover shows it idle in every kernel that runs it. Two
//! barriers can each be idle because of the other, so each is proved together with all that were chosen before it.
//!
//! A removal must survive the next edit. One that rests on today's sizes, on one build, on callers that were not seen
//! or on pointers that do not overlap is a note that names this premise, and an unsafe fix.

mod barrier;
mod builds;
mod callers;
mod choice;

use cufix_detect::{Finding, Input, Rule, SearchOptions};
use cufix_ir::{InstId, Op, Place, Visible};
use cufix_prove::{Pointers, Verdict};
use rayon::prelude::*;

use self::barrier::{Barrier, Run};
use self::choice::{Chooser, Premises};
use crate::solver::{input_of, same_places};
use crate::{Analysed, Confidence, Examined, Memo, Options, Redundant, Remedy};

/// The idle barriers among those that `candidate` accepts. Those with a [`crate::Remedy::Fix`] can go as a set.
pub fn idle_barriers(
    memo: Memo,
    units: &[Analysed],
    candidate: &(dyn Fn(&Place) -> bool + Sync),
    options: &Options,
) -> Vec<Redundant> {
    let run = Run::new(memo, units, candidate);
    let chooser = Chooser::new(&run);
    let alone: Vec<Verdict> = run.barriers.par_iter().map(|it| chooser.verdict(&[], it, Premises::Today)).collect();
    let idle: Vec<&Barrier> =
        run.barriers.iter().zip(&alone).filter(|(_, it)| it.is_proved()).map(|(it, _)| it).collect();
    let in_text = |barrier: &&Barrier| callers::premise(&run, barrier).or_else(|| builds::premise(&run, barrier));
    let in_text: Vec<Option<String>> = idle.par_iter().map(in_text).collect();
    let removable = idle.iter().zip(&in_text).filter(|(_, premise)| options.unsafe_fixes || premise.is_none());
    let removable: Vec<&Barrier> = removable.map(|(&it, _)| it).collect();
    let chosen = chooser.best_set(&removable, if options.unsafe_fixes { Premises::Today } else { Premises::Lasting });

    let findings = run.barriers.par_iter().zip(&alone).filter_map(|(barrier, alone)| {
        let finding = |message: String, proved, remedy| {
            let kernel = run.kernels[barrier.uses[0].kernel].examined.kernel.name.clone();
            Some(Redundant { place: barrier.place.clone(), kernel, message, proved, remedy })
        };
        let Some(at) = idle.iter().position(|it| it.place == barrier.place) else {
            let doubt = idle_in_simulation(&run, barrier, &chosen, alone, options)?;
            let advice = Remedy::Suggestion(format!("remove it only if you can rule this out: {doubt}"));
            return finding("no simulated launch needs this barrier, but that is not proved".to_owned(), false, advice);
        };
        let premise = || in_text[at].clone().or_else(|| launch_premise(&chooser, &chosen, barrier));
        if chosen.iter().any(|it| it.place == barrier.place) {
            let summary = format!("remove the barrier at line {}", barrier.place.line);
            let condition = options.unsafe_fixes.then(premise).flatten().map(|it| format!(", if {it}"));
            let message = [why_idle(&run, barrier), &condition.unwrap_or_default(), &saving(&run, barrier)].concat();
            return finding(message, true, Remedy::Fix { summary, evidence: Confidence::Proved });
        }
        chooser.verdict(&chosen, barrier, Premises::Today).is_proved().then_some(())?;
        let advice = Remedy::Suggestion(format!("remove it if {}; --unsafe-fixes does", premise()?));
        finding(format!("this barrier may be idle: {}", why_idle(&run, barrier)), false, advice)
    });
    findings.collect()
}

/// What must hold of the launches for the barrier to go along with `chosen`, as a clause.
fn launch_premise(chooser: &Chooser, chosen: &[&Barrier], barrier: &Barrier) -> Option<String> {
    let holds = |premises| chooser.verdict(chosen, barrier, premises).is_proved();
    let clause = if holds(Premises::Lasting) {
        return None;
    } else if holds(Premises::AnyCaller) {
        "the kernel's pointers never overlap, as `__restrict__` would say"
    } else if holds(Premises::AnySize) {
        "no other file or build launches the kernel with other blocks or buffers, as `static` or a `requires` would say"
    } else {
        "the kernel is never launched with other sizes or arguments, as a `requires` would say"
    };
    Some(clause.to_owned())
}

fn why_idle(run: &Run, barrier: &Barrier) -> &'static str {
    let everywhere = |test: fn(&cufix_ir::Kernel, InstId) -> bool| {
        barrier.uses.iter().all(|it| it.insts.iter().all(|&inst| test(&run.kernels[it.kernel].examined.kernel, inst)))
    };
    if everywhere(barrier::nothing_follows) {
        "no shared or global access follows this barrier"
    } else {
        "no two threads touch the same bytes with only this barrier between them"
    }
}

fn saving(run: &Run, barrier: &Barrier) -> String {
    match run.executions(barrier) {
        0 => String::new(),
        1 => "; a block saves 1 execution".to_owned(),
        count => format!("; a block saves {count} executions on the launches tried"),
    }
}

/// What the prover could not rule out, if the simulator shows nothing new once the barrier has gone with `chosen`.
fn idle_in_simulation(
    run: &Run,
    barrier: &Barrier,
    chosen: &[&Barrier],
    verdict: &Verdict,
    options: &Options,
) -> Option<String> {
    let needs_it = barrier.uses.iter().any(|used| {
        let examined = run.kernels[used.kernel].examined;
        let (kernel, known) = (&examined.kernel, &examined.exploration);
        // Accesses that race already, or that the simulator never ran, may hide the need for it.
        if !known.uncovered.is_empty()
            || kernel.any_op(escapes_simulation)
            || known.findings.iter().any(|it| it.rule != Rule::EarlyExit)
            || used.insts.iter().any(|&inst| cufix_prove::other_duty(kernel, inst).is_some())
        {
            return true;
        }
        let removed = choice::insts_in(used.kernel, chosen, barrier);
        let models = match run.memo.idle(kernel, &examined.facts, &used.insts, Pointers::Distinct) {
            Verdict::Refuted(models) => models,
            _ => Vec::new(),
        };
        let suggested = Vec::from_iter(models.iter().filter_map(|model| input_of(model, &examined.facts, options)));
        let seen = Vec::from_iter(known.findings.iter().map(|it| (it.rule, &it.places)));
        let question = ("needed", kernel, &examined.facts, &removed, &known.inputs, &suggested, seen);
        run.memo
            .answer(&(question, options.strict, options.seed), || shows_more(examined, &removed, &suggested, options))
    });
    match verdict {
        Verdict::Refuted(models) if !needs_it => Some(models[0].doubt.clone()),
        Verdict::Unknown(reason) if !needs_it => Some(reason.clone()),
        _ => None,
    }
}

/// Whether a barrier can matter to it with no race that a run would show.
fn escapes_simulation(op: &Op) -> bool {
    let effects = op.effects();
    matches!(op, Op::Atomic(..))
        || effects.visible != Visible::Nothing
        || effects.footprints().any(|(footprint, _)| footprint.address().is_none())
        || matches!(op, Op::Unspecified(_))
}

/// Whether the kernel has a new finding without these barriers, on its known inputs or in a search from `suggested`.
fn shows_more(examined: &Examined, removed: &[InstId], suggested: &[Input], options: &Options) -> bool {
    let (mut without, known) = (examined.kernel.clone(), &examined.exploration);
    for &inst in removed {
        without.inst_mut(inst).op = Op::Site(cufix_ir::SiteId(0));
    }
    let shows = |inputs: &[Input], only_given| {
        let search = SearchOptions { inputs: inputs.to_vec(), only_given, ..options.search() };
        let is_known = |found: &Finding| {
            known.findings.iter().any(|it| it.rule == found.rule && same_places(&it.places, &found.places))
        };
        !cufix_detect::search(&without, &examined.facts, &search).findings.iter().all(is_known)
    };
    known.inputs.chunks(1).any(|input| shows(input, true)) || shows(suggested, false)
}
