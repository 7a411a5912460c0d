//! `cufix merge`: the report that one run would have given, from those of its shards.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use crate::options::Merge;
use crate::report::{self, FileStatus, Finding, Kernel, Line, REDUNDANT_BARRIER};
use crate::shard::Part;
use crate::{Exit, Report, render};

pub fn run(options: &Merge) -> Result<Exit> {
    let read = |path: &Path| read(path).with_context(|| format!("cannot read the report {}", path.display()));
    let mut shards = options.reports.iter().map(|path| read(path)).collect::<Result<Vec<_>>>()?;
    shards.sort_by_key(|(part, _)| part.shard.index);
    let (parts, reports): (Vec<Part>, Vec<Report>) = shards.into_iter().unzip();
    let count = parts[0].shard.count;
    let is_one_run = parts.iter().all(|part| (part.shard.count, &part.run) == (count, &parts[0].run));
    ensure!(is_one_run, "the reports come from runs with different files, settings or options");
    let given: Vec<usize> = parts.iter().map(|part| part.shard.index).collect();
    ensure!(given.iter().copied().eq(1..=count), "each of the {count} shards is needed once, and these are {given:?}");

    let differs =
        |path: &Arc<Path>, text: &String| parts.iter().any(|it| it.texts.get(path).is_some_and(|it| it != text));
    if let Some((path, _)) = parts.iter().flat_map(|part| &part.texts).find(|(path, text)| differs(path, text)) {
        bail!("the shards read different texts of {}", path.display());
    }

    let mut report = merge(&parts, reports);
    let unmatched = parts[0].unmatched.iter().find(|it| parts.iter().all(|part| part.unmatched.contains(*it)));
    if let Some(complaint) = unmatched.filter(|_| report.failed_files().next().is_none()) {
        bail!("{complaint}");
    }
    report.read_texts();
    if options.diff { render::diff(&report) } else { render::report(&report, options.format, options.verbose) }?;
    Ok(report.exit())
}

fn read(path: &Path) -> Result<(Part, Report)> {
    let json: serde_json::Value = serde_json::from_str(std::fs::read_to_string(path)?.trim_start_matches('\u{feff}'))?;
    ensure!(
        json["version"] == report::VERSION,
        "its version is {}, and this cufix reads {}",
        json["version"],
        report::VERSION
    );
    let mut report: Report = serde_json::from_value(json)?;
    let mut part = report.shard.take().context("it was not made with --shard")?;
    report.findings.iter_mut().zip(part.pictures.drain(..)).for_each(|(finding, picture)| finding.picture = picture);
    Ok((part, report))
}

fn merge(parts: &[Part], mut reports: Vec<Report>) -> Report {
    let speaks =
        |shard: usize, path: &Path| parts.iter().position(|it| it.decides.contains(path)).is_none_or(|it| it == shard);
    let place = |kernel: &Kernel| Line { path: kernel.path.clone(), line: kernel.line };
    for (shard, report) in reports.iter_mut().enumerate() {
        report.kernels.retain(|kernel| speaks(shard, &kernel.path));
        report.findings.retain(|finding| finding.primary().is_none_or(|it| speaks(shard, &it.at.path)));
    }
    let kernels =
        || parts.iter().zip(&reports).flat_map(|(part, it)| it.kernels.iter().map(move |kernel| (part, kernel)));
    let with_code: BTreeSet<Line> = kernels()
        .map(|(part, it)| (part, place(it)))
        .filter(|(part, at)| !part.without_code.contains(at))
        .map(|(_, at)| at)
        .collect();
    let launched: BTreeSet<(Line, String)> =
        kernels().filter(|(_, it)| it.launched).map(|(_, it)| (place(it), it.name.clone())).collect();
    let idle: Vec<BTreeSet<Line>> =
        reports.iter().map(|report| report.findings.iter().filter_map(idle_barrier).cloned().collect()).collect();
    let is_idle = |at: &Line| {
        (0..parts.len()).all(|it| !speaks(it, &at.path) || !parts[it].barriers.contains(at) || idle[it].contains(at))
    };
    let hidden: Vec<Vec<(Line, u32)>> =
        reports.iter().map(|it| it.inactive.iter().map(|it| (it.start.clone(), it.end_line)).collect()).collect();
    let is_inactive = |at: &Line| {
        let hides = |(start, end): &(Line, u32)| start.path == at.path && (start.line..=*end).contains(&at.line);
        parts.iter().zip(&hidden).all(|(part, hidden)| !part.read.contains(&at.path) || hidden.iter().any(hides))
    };

    let (mut merged, mut diffs) = (Report::new(Vec::new()), BTreeMap::<&Arc<Path>, &String>::new());
    for (shard, (part, mut report)) in parts.iter().zip(reports).enumerate() {
        let is_covered = |kernel: &mut Kernel| match part.without_code.contains(&place(kernel)) {
            true => with_code.contains(&place(kernel)),
            false => !kernel.launched && launched.contains(&(place(kernel), kernel.name.clone())),
        };
        let dropped: BTreeSet<String> = report.kernels.extract_if(.., is_covered).map(|kernel| kernel.name).collect();
        report.kernels.retain(|kernel| !merged.kernels.contains(kernel));
        report.findings.retain(|it| !dropped.contains(&it.kernel) && idle_barrier(it).is_none_or(is_idle));
        // A barrier has one finding, whichever kernels run it.
        report.findings.retain(|it| {
            idle_barrier(it).is_none() || merged.findings.iter().all(|known| idle_barrier(known) != idle_barrier(it))
        });
        for file in report.files.iter_mut().filter(|file| part.hidden.contains(&file.path)) {
            if with_code.iter().any(|at| at.path == file.path) {
                (file.status, file.reason) = (FileStatus::Analysed, None);
            }
        }
        merged.files.extend(report.files);
        merged.warnings.extend(report.warnings);
        merged.kernels.extend(report.kernels);
        merged.findings.extend(report.findings);
        merged.inactive.extend(report.inactive.into_iter().filter(|text| is_inactive(&text.start)));
        (merged.ignored, merged.known) = (merged.ignored + report.ignored, merged.known + report.known);
        diffs.extend(part.diffs.iter().filter(|(path, _)| speaks(shard, path)));
    }
    merged.patch = diffs.into_values().flat_map(|diff| diff.chars().map(|letter| letter as u8)).collect();
    merged.settle();
    merged
}

fn idle_barrier(finding: &Finding) -> Option<&Line> {
    finding.primary().filter(|_| finding.rule == REDUNDANT_BARRIER).map(|location| &location.at)
}
