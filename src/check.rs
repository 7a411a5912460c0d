//! The default command: analyse, write what was asked for, report.

use anyhow::Result;

use crate::analysis::{self, Limits};
use crate::baseline::{self, Baseline};
use crate::inputs::Inputs;
use crate::options::{Check, Common, Format};
use crate::project::Project;
use crate::recall::Recall;
use crate::{Exit, Report, render, shard, supervisor, units, verify, write};

pub fn run(check: &Check, common: &Common) -> Result<Exit> {
    check.write_baseline.iter().try_for_each(|file| baseline::check_target(file))?;
    let mut report = report(check, common)?;
    let changes = report.patched.iter().map(|(path, new)| write::Change { path, old: &report.texts[path].bytes, new });
    let objection = match (check.write || check.diff) && !report.patched.is_empty() {
        true => verify::objection(&report, check, common, &units::compiler(&common.build)?)?,
        false => None,
    };
    let fate = if check.write { "was not applied" } else { "is withheld" };
    objection.iter().for_each(|why| crate::tell(format_args!("error: the patch {fate}: {why}")));
    let writes = check.write && objection.is_none();
    let applied = if writes { write::apply(&changes.collect::<Vec<_>>()) } else { Ok(()) };
    report.written = writes && applied.is_ok() && !report.patch.is_empty();
    if check.diff && objection.is_some() {
        report.patch.clear();
    }
    if check.diff { render::diff(&report) } else { render::report(&report, common.format, common.verbose) }?;
    if let Some(file) = &check.write_baseline {
        let count = baseline::write(file, &report)?;
        crate::tell(format_args!("{} lists {}", file.display(), render::counted(count, "finding")));
        report.findings.clear();
    }
    applied.map(|()| report.exit())
}

pub fn report(check: &Check, common: &Common) -> Result<Report> {
    let mut project = Project::new(&common.build)?;
    let inputs = Inputs::find(&check.paths, check.force_exclude, &mut project)?;
    let baselines = check.baseline.iter().map(|file| Baseline::read(file)).collect::<Result<_>>()?;
    let (limits, compiler) = (Limits { baselines, ..Limits::default() }, units::compiler(&common.build)?);
    let request = analysis::Request { check, common, compiler: &compiler, limits: &limits };
    // The pictures of a page are not kept.
    let keeps = !common.build.no_cache && common.format != Format::Html;
    let recall = keeps.then(|| Recall::new(&request, &inputs, &mut project)).transpose()?;
    if let Some(report) = recall.as_ref().and_then(|recall| recall.report(&compiler, &inputs, &mut project)) {
        return Ok(report);
    }
    let analysis = match check.shard {
        Some(part) => shard::analyse(part, &request, &inputs, &mut project)?,
        None => analysis::analyse(&request, &inputs, &mut project)?,
    };
    if let Some(recall) =
        recall.filter(|_| !compiler.had_mishap() && !compiler.has_searched_project() && !supervisor::has_lost_work())
    {
        recall.keep(&analysis, &inputs);
    }
    Ok(analysis.report)
}
