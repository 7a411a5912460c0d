//! From files to a report.
//!
//! [`analysis`] runs the stages in order: [`prepare`] (which has [`compile`], [`gaps`], [`validate`] and [`launches`]),
//! [`examine`], [`patch`] and [`streams`]. [`describe`] puts their results into the report's types, and [`restore`]
//! names the files that extracts came from. [`cache`] can skip all of it, [`shard`] runs it on a part of the files, and
//! [`since`] on those that a change can affect. [`explain`] runs the stages for one barrier.

pub mod analysis;
mod cache;
pub mod compile;
pub mod describe;
mod examine;
pub mod explain;
pub mod gaps;
pub mod launches;
mod parts;
mod patch;
pub mod prepare;
pub mod request;
pub mod restore;
mod shard;
mod since;
pub mod streams;
pub mod unit;
mod validate;

use std::sync::Arc;

use anyhow::{Result, ensure};
use cufix_ir::deadline::{self, Deadline};

use self::analysis::OnPart;
use self::cache::ReportCache;
use self::request::{Request, Restrictions};
use crate::cli::options::{Check, Common};
use crate::project::baseline::Baseline;
use crate::project::builds::Project;
use crate::project::inputs::Inputs;
use crate::report::Report;
use crate::report::left_out::FileOutcome;
use crate::runtime::{parallel, supervisor};
use crate::second_opinion;
use crate::since::scope::Scope;

/// The report of the default command. It changes no source file.
pub fn run(check: &Check, common: &Common, deadline: &Arc<Deadline>, on_part: OnPart) -> Result<Report> {
    let work = || report(check, common, deadline, on_part);
    let report = second_opinion::during(&check.second_opinion, &common.build.headers, work)?;
    Ok(Report { is_of_change: check.since.is_some(), ..report })
}

fn report(check: &Check, common: &Common, deadline: &Arc<Deadline>, on_part: OnPart) -> Result<Report> {
    ensure!(
        check.since.is_none() || check.stdin.is_none(),
        "--since compares files, so it cannot be used with standard input"
    );
    let mut project = Project::new(&common.build)?;
    let inputs = Inputs::of(check, &mut project)?;
    let baselines = check.baseline.iter().map(|file| Baseline::read(file)).collect::<Result<_>>()?;
    let restrictions = Restrictions { baselines, ..Restrictions::default() };
    let scope = check.since.as_ref().map(|since| Scope::new(since, check, &common.build, &inputs, &mut project));
    let scope = scope.transpose()?;
    // A shard's report has to name its run, even if it is empty.
    if let Some(report) = scope.as_ref().filter(|_| check.shard.is_none()).and_then(|it| since::unaffected(it, &inputs))
    {
        return Ok(report);
    }
    let compiler = unit::compiler(&common.build)?;
    let request = Request { check, common, compiler: &compiler, restrictions: &restrictions };

    let finished = parallel::until(deadline, || match &scope {
        Some(scope) => since::analyse(scope, &request, &inputs, &mut project, deadline),
        None => cached_or_analysed(&request, &inputs, &mut project, on_part),
    });
    // The stages name what they left unfinished. Between them, nothing is known of any file.
    finished.unwrap_or_else(|why| {
        let files = inputs.sources.iter().chain(&inputs.headers);
        let files = files.filter(|&path| scope.as_ref().is_none_or(|scope| scope.affects(path)));
        Ok(Report::new(files.map(|path| FileOutcome::failed(path.clone(), why.to_string()))))
    })
}

fn cached_or_analysed(request: &Request, inputs: &Inputs, project: &mut Project, on_part: OnPart) -> Result<Report> {
    let Request { check, common, compiler, .. } = *request;
    let uses_cache = !common.build.no_cache && !common.format.has_pictures && !cufix_prove::audit::has_auditor();
    let cache = uses_cache.then(|| ReportCache::new(request, inputs, project)).transpose()?;
    if let Some(report) = cache.as_ref().and_then(|cache| cache.get(compiler, inputs, project)) {
        tracing::info!("the report comes from the cache; --no-cache runs the stages");
        return Ok(report);
    }
    let analysis = match check.shard {
        Some(shard) => shard::analyse(shard, request, inputs, project)?,
        None => analysis::analyse(request, inputs, project, on_part)?,
    };
    let is_repeatable = !compiler.had_transient_failure()
        && !compiler.has_searched_project()
        && !supervisor::has_skipped_tasks()
        && deadline::passed().is_none()
        && !deadline::is_half_spent();
    if let Some(cache) = cache.filter(|_| is_repeatable) {
        cache.put(&analysis, inputs);
    }
    Ok(analysis.report)
}
