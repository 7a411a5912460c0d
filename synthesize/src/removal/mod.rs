//! Finds the barriers that nothing needs.
//!
//! A barrier is a place in the source, so it goes only if the prover shows it idle in every kernel that runs it. Two
//! barriers can each be idle because of the other, so each is proved together with all that were chosen before it.
//! Blind spot: kernels and launches in files that are not part of the run.

mod barrier;
mod choice;
mod unseen;

use cufix_detect::{Finding, Input, Rule, SearchOptions};
use cufix_ir::{InstId, Place};
use cufix_prove::{Pointers, Verdict};
use rayon::prelude::*;

use self::barrier::{Barrier, Run};
use self::choice::Chooser;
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
    let alone: Vec<Verdict> = run.barriers.par_iter().map(|it| chooser.verdict(&[], it, Pointers::Distinct)).collect();
    let idle: Vec<&Barrier> =
        run.barriers.iter().zip(&alone).filter(|(_, it)| it.is_proved()).map(|(it, _)| it).collect();
    let caveats: Vec<Option<String>> = idle.par_iter().map(|barrier| unseen::caveat(&run, barrier)).collect();
    let removable: Vec<&Barrier> =
        idle.iter().zip(&caveats).filter(|(_, it)| it.is_none()).map(|(&it, _)| it).collect();
    let pointers = if options.unsafe_fixes { Pointers::Distinct } else { Pointers::MayOverlap };
    let chosen = chooser.best_set(&removable, pointers);

    let findings = run.barriers.par_iter().zip(&alone).filter_map(|(barrier, alone)| {
        let finding = |message: String, proved, remedy| {
            let kernel = run.kernels[barrier.uses[0].kernel].examined.kernel.name.clone();
            Some(Redundant { place: barrier.place.clone(), kernel, message, proved, remedy })
        };
        if chosen.iter().any(|it| it.place == barrier.place) {
            let summary = format!("remove the barrier at line {}", barrier.place.line);
            let condition =
                if options.unsafe_fixes && !chooser.verdict(&chosen, barrier, Pointers::MayOverlap).is_proved() {
                    ", if pointers do not overlap"
                } else {
                    ""
                };
            let message = format!("{}{condition}{}", why_idle(&run, barrier), saving(&run, barrier));
            return finding(message, true, Remedy::Fix { summary, evidence: Confidence::Proved });
        }
        let Some(at) = idle.iter().position(|it| it.place == barrier.place) else {
            let doubt = idle_in_simulation(&run, barrier, &chosen, alone, options)?;
            let advice = Remedy::Suggestion(format!("remove it only if you can rule this out: {doubt}"));
            return finding("no simulated launch needs this barrier, but that is not proved".to_owned(), false, advice);
        };
        let caveat = caveats[at].clone().unwrap_or_else(|| OVERLAP.to_owned());
        chooser.verdict(&chosen, barrier, Pointers::Distinct).is_proved().then_some(())?;
        finding(format!("this barrier may be idle: {}", why_idle(&run, barrier)), false, Remedy::Suggestion(caveat))
    });
    findings.collect()
}

const OVERLAP: &str = "remove it if the kernel's pointers never overlap, or declare them `__restrict__`";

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
        // Accesses that race already, or that the simulator never ran, may hide the need for it. So may atomics.
        if !known.uncovered.is_empty()
            || kernel.any_op(|op| matches!(op, cufix_ir::Op::Atomic(..)))
            || known.findings.iter().any(|it| it.rule != Rule::EarlyExit)
            || used.insts.iter().any(|&inst| cufix_prove::other_duty(kernel, inst).is_some())
        {
            return true;
        }
        let removed = choice::insts_in(used.kernel, chosen, barrier);
        let models = match run.memo.idle(examined, &used.insts, Pointers::Distinct) {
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

/// Whether the kernel has a new finding without these barriers, on its known inputs or in a search from `suggested`.
fn shows_more(examined: &Examined, removed: &[InstId], suggested: &[Input], options: &Options) -> bool {
    let (mut without, known) = (examined.kernel.clone(), &examined.exploration);
    for &inst in removed {
        without.inst_mut(inst).op = cufix_ir::Op::Site(cufix_ir::SiteId(0));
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
