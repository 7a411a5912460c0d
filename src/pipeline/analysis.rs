//! Runs the stages over one set of files, and assembles the report.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use cufix_ir::{Op, deadline};
use cufix_rewrite::unified_diff;
use cufix_synthesize::Patch;

use super::describe::findings;
use super::describe::plot::Plotter;
use super::examine::{self, Detected, UnitResults};
use super::launches::KernelLaunches;
use super::parts::{self, Part};
use super::prepare::{self, Program};
use super::request::Request;
use super::restore;
use super::{patch, streams};
use crate::project::builds::Project;
use crate::project::inputs::Inputs;
use crate::report::{Finding, Line, Report};
use crate::runtime::parallel::Stage;

pub struct Analysis {
    pub report: Report,
    pub program: Program,
    /// The block barriers that the kernels run.
    pub barriers: BTreeSet<Line>,
}

/// Is given the findings of some files once they are final, and the first file that more may come for.
pub type OnPart<'a> = &'a (dyn Fn(&Report, &Path) + Sync);

pub fn analyse(request: &Request, inputs: &Inputs, project: &mut Project, on_part: OnPart) -> Result<Analysis> {
    let (program, kernels, mut report) = prepare::prepare(request, inputs, project)?;
    let stage = Stage::new("analysing", kernels.len());
    // Pictures are limited for the run as a whole.
    let parts =
        if needs_pictures(request) { vec![Part::whole(kernels)] } else { parts::split(&program.units, kernels) };
    let pending = Mutex::new(BTreeSet::from_iter(parts.iter().filter_map(|part| part.files.first().cloned())));
    let analysed = stage.map_in_turn(parts, |Part { kernels, files, .. }| {
        let (own, results, texts) = analyse_part(request, &program, (&stage, kernels));
        let mut pending = pending.lock().unwrap_or_else(PoisonError::into_inner);
        pending.retain(|first| !files.contains(first));
        // The findings of an extract get their places only at the end.
        pending.first().filter(|_| program.extracts.is_empty()).inspect(|first| stage.aside(|| on_part(&own, first)));
        (own, results, texts)
    });
    drop(stage);
    let (mut results, mut patch) =
        (Vec::from_iter(program.units.iter().map(|_| UnitResults::default())), Patch::default());
    for (own, examined, texts) in analysed {
        report.append(own);
        patch.texts.extend(texts);
        let filled = results.iter_mut().zip(examined).filter(|(_, own)| !own.examined.is_empty());
        filled.for_each(|(all, own)| *all = own);
    }
    let stream_races = streams::check(request, &program, &patch::analysed(&program, &results), &mut patch, &mut report);

    report.findings.extend(stream_races);
    let diffs = patch.texts.iter().map(|(path, new)| unified_diff(path, &program.sources[path].text.bytes, new));
    report.patch = diffs.flatten().collect();
    report.patched = patch.texts;
    report.attach_sources(&program.sources);
    restore::report(&mut report, &program.extracts, &program.units);
    report.patched_source =
        project.stdin().map(|stdin| report.patched.get(&stdin.path).unwrap_or(&stdin.text().bytes).clone());
    report.normalize();
    Ok(Analysis { report, program, barriers: barriers(&results) })
}

/// Gives a report of these kernels alone, their results by unit, and the new text of the files that their patch changes.
fn analyse_part(
    request: &Request,
    program: &Program,
    (stage, kernels): (&Stage, Vec<KernelLaunches>),
) -> (Report, Vec<UnitResults>, BTreeMap<Arc<Path>, Vec<u8>>) {
    let mut report = Report::default();
    let results = examine::examine(request, program, (stage, kernels), &mut report);
    let detected = examine::describe(request, program, &results, &mut report);
    stage.then("patching");
    let patch = patch::make(request, program, &results, &detected, &mut report);
    report.findings = final_findings(request, program, &results, detected, &patch);
    report.attach_sources(&program.sources);
    report.normalize();
    (report, results, patch.texts)
}

/// A shard does not know which format the merge will print.
fn needs_pictures(request: &Request) -> bool {
    request.common.format.has_pictures || request.check.shard.is_some()
}

/// The search's findings with their fixes, and the redundant barriers, each with its picture if the format has any.
fn final_findings(
    request: &Request,
    program: &Program,
    results: &[UnitResults],
    detected: Detected,
    patch: &Patch,
) -> Vec<Finding> {
    let mut plotter = needs_pictures(request).then(|| Plotter::new(request.compiler, &patch.texts));
    let mut all = Vec::new();
    // Pictures are limited, so errors get theirs first.
    let mut reported = Vec::from_iter(detected.reported);
    reported.sort_by_key(|(_, finding)| finding.level);
    for (id, finding) in reported {
        let mut finding = findings::with_resolution(finding, patch.resolutions.get(&id).cloned());
        if let Some(plotter) = &mut plotter {
            let (unit, examined) = (&program.units[id.unit].unit, &results[id.unit].examined[id.kernel]);
            let plot = || plotter.plot(unit, examined, Some(&examined.exploration.findings[id.finding]), &finding);
            finding.picture = deadline::catch(plot).unwrap_or_default();
        }
        all.push(finding);
    }
    for barrier in &patch.redundant {
        let mut finding = Finding { saving: patch::saving(barrier, results), ..findings::redundant_barrier(barrier) };
        let units = program.units.iter().zip(results);
        let mut kernels =
            units.flat_map(|(lowered, own)| own.examined.iter().map(|examined| (&lowered.unit, examined)));
        if let Some(plotter) = &mut plotter
            && let Some((unit, examined)) = kernels.find(|(_, examined)| examined.kernel.name == finding.kernel)
        {
            finding.picture = deadline::catch(|| plotter.plot(unit, examined, None, &finding)).unwrap_or_default();
        }
        all.push(finding);
    }
    all
}

fn barriers(results: &[UnitResults]) -> BTreeSet<Line> {
    let kernels = results.iter().flat_map(|results| &results.examined).map(|examined| &examined.kernel);
    let each = kernels.flat_map(|kernel| {
        kernel
            .insts()
            .filter(|(_, inst)| matches!(inst.op, Op::Barrier(..)))
            .map(|(id, _)| kernel.location_of(id).into())
    });
    each.collect()
}
