//! Runs the stages for one barrier, and reports the races that its kernels have without it.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use cufix_detect::Finding;
use cufix_ir::{Kernel, Location};
use cufix_synthesize::{BarrierUse, Exclusions, QueryCache, RedundantBarrier, Resolution, barrier_use, barriers_on};

use super::describe::findings;
use super::describe::replay::{self, Replay};
use super::request::Request;
use super::restore;
use super::{examine, patch, prepare};
use crate::project::builds::Project;
use crate::project::inputs::Inputs;
use crate::report::exit::Exit;
use crate::report::{self, Barrier, BarrierStatus, Level, Line, Report, Witness};
use crate::runtime::parallel::{self, Stage};

/// The report's findings are all notes: they describe an edit that has not been made.
pub fn barrier(at: Line, request: &Request, inputs: &Inputs, project: &mut Project) -> Result<Report> {
    let (program, mut kernels, mut report) = prepare::prepare(request, inputs, project)?;
    let (asked, at) = (at.clone(), restore::in_copy(at, &program.extracts));
    let copies = |kernel: &Kernel| barriers_on(kernel, &at.path, at.line);
    kernels.retain(|it| !copies(&it.kernel).is_empty());
    ensure!(
        !kernels.is_empty() || report.exit() != Exit::Clean,
        "no kernel runs a barrier at {asked}; for one in a header, also name a file that includes it"
    );
    let results = examine::examine(request, &program, (&Stage::new("analysing", kernels.len()), kernels), &mut report);
    examine::describe(request, &program, &results, &mut report);

    let all = program.units.iter().zip(&results).flat_map(|(unit, own)| own.examined.iter().map(move |it| (unit, it)));
    let (cache, options) = (QueryCache::new(request.compiler), request.options());
    let uses = parallel::map("explaining", Vec::from_iter(all), |(lowered, analysis)| {
        let kernel = &analysis.kernel;
        let BarrierUse { races, kept } = barrier_use(cache, &lowered.unit, analysis, &copies(kernel), &options);
        let replay = Replay::new(lowered, request.common);
        let races = races.iter().filter(|it| findings::is_reportable(kernel, it));
        (Vec::from_iter(races.map(|found| race(kernel, found, &replay, &at))), kept)
    });
    let (races, kept): (Vec<_>, Vec<_>) = uses.into_iter().unzip();
    let needed_by = BTreeSet::from_iter(races.iter().flatten().map(|it| it.kernel.clone()));
    report.findings = races.into_iter().flatten().collect();

    let mut barrier = Barrier {
        at: at.clone(),
        status: BarrierStatus::Needed,
        reason: "without it, the accesses below race".to_owned(),
        needed_by: needed_by.into_iter().collect(),
        suggestion: None,
        saving: None,
    };
    if barrier.needed_by.is_empty() {
        let stays = |place: &Location| Line::from(place) != at || program.keeps_barriers.contains(&place.path);
        let excluded = Exclusions { errors: &BTreeSet::new(), barriers: &stays };
        let synthesize = || patch::synthesize(request, &program, &results, &excluded, &mut report);
        let patch = parallel::with_spinner("patching", synthesize);
        match (patch.redundant.first(), kept.into_iter().flatten().next()) {
            (Some(idle), _) => {
                (barrier.status, barrier.reason) = (status(idle), idle.message.to_string());
                barrier.suggestion = findings::redundant_barrier(idle).suggestion;
                barrier.saving = patch::saving(idle, &results);
            }
            (None, why) => {
                let unseen = || "code that may run it was not analysed, or runs it as another barrier".to_owned();
                (barrier.status, barrier.reason) = (BarrierStatus::Kept, why.map_or_else(unseen, |it| it.to_string()));
            }
        }
    }
    report.barrier = Some(barrier);
    report.attach_sources(&program.sources);
    restore::report(&mut report, &program.extracts, &program.units);
    report.normalize();
    Ok(report)
}

fn status(idle: &RedundantBarrier) -> BarrierStatus {
    if matches!(idle.resolution, Resolution::Fix { .. }) { BarrierStatus::Idle } else { BarrierStatus::MaybeIdle }
}

fn race(kernel: &Kernel, found: &Finding, replay: &Replay, barrier: &Line) -> report::Finding {
    let (input, command) = (&found.witness, ["simulate".to_owned(), format!("--without={barrier}")]);
    let witness = Witness {
        launch: replay::launch_summary(kernel, &input.launch, None),
        replay: replay.subcommand(&command, kernel, input, &replay::blocks_searched(input)),
    };
    let finding = findings::finding(kernel, found, witness);
    let message = format!("without the barrier, {}", finding.message);
    report::Finding { level: Level::Note, message, suggestion: None, ..finding }
}
