//! `cufix merge`: the report that one run would have given, from those of its shards.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::model::{FileStatus, Finding, Kernel, Report, VERSION};
use super::rule::Rule;
use super::shard_data::ShardData;
use super::source_line::Line;

/// Checks that the reports are all the shards of one run, and joins them.
pub fn merge_files(paths: &[PathBuf]) -> Result<Report> {
    let read = |path: &Path| read(path).with_context(|| format!("cannot read the report {}", path.display()));
    let mut shards = paths.iter().map(|path| read(path)).collect::<Result<Vec<_>>>()?;
    shards.sort_by_key(|(part, _)| part.shard.index);
    let (parts, reports): (Vec<ShardData>, Vec<Report>) = shards.into_iter().unzip();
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
    if let Some(error) = unmatched.filter(|_| report.failed_files().next().is_none()) {
        bail!("{error}");
    }
    report.reload_sources();
    Ok(report)
}

fn read(path: &Path) -> Result<(ShardData, Report)> {
    let json: serde_json::Value = serde_json::from_str(std::fs::read_to_string(path)?.trim_start_matches('\u{feff}'))?;
    ensure!(json["version"] == VERSION, "its version is {}, and this cufix reads {}", json["version"], VERSION);
    let mut report: Report = serde_json::from_value(json)?;
    let mut part = report.shard.take().context("it was not made with --shard")?;
    report.findings.iter_mut().zip(part.pictures.drain(..)).for_each(|(finding, picture)| finding.picture = picture);
    report.left_out_kinds = std::mem::take(&mut part.left_out_kinds);
    Ok((part, report))
}

fn merge(parts: &[ShardData], mut reports: Vec<Report>) -> Report {
    // A file that no shard owns is reported by all that read it.
    let reports_on =
        |shard: usize, path: &Path| parts.iter().position(|it| it.owned.contains(path)).is_none_or(|it| it == shard);
    for (shard, report) in reports.iter_mut().enumerate() {
        report.kernels.retain(|kernel| reports_on(shard, &kernel.path));
        report.findings.retain(|finding| finding.primary().is_none_or(|it| reports_on(shard, &it.at.path)));
    }
    let kernels =
        || parts.iter().zip(&reports).flat_map(|(part, it)| it.kernels.iter().map(move |kernel| (part, kernel)));
    let with_code: BTreeSet<Line> = kernels()
        .map(|(part, it)| (part, it.at()))
        .filter(|(part, at)| !part.without_code.contains(at))
        .map(|(_, at)| at)
        .collect();
    let launched: BTreeSet<(Line, String)> =
        kernels().filter(|(_, it)| it.launched).map(|(_, it)| (it.at(), it.name.clone())).collect();
    // A barrier is redundant only if every shard that runs it says so.
    let redundant: Vec<BTreeSet<Line>> =
        reports.iter().map(|report| report.findings.iter().filter_map(redundant_barrier).cloned().collect()).collect();
    let is_redundant = |at: &Line| {
        (0..parts.len())
            .all(|it| !reports_on(it, &at.path) || !parts[it].barriers.contains(at) || redundant[it].contains(at))
    };
    // Text is inactive only if every shard that read it says so.
    let hidden: Vec<Vec<(Line, u32)>> =
        reports.iter().map(|it| it.inactive.iter().map(|it| (it.start.clone(), it.end_line)).collect()).collect();
    let is_inactive = |at: &Line| {
        let hides = |(start, end): &(Line, u32)| start.path == at.path && (start.line..=*end).contains(&at.line);
        parts.iter().zip(&hidden).all(|(part, hidden)| !part.read.contains(&at.path) || hidden.iter().any(hides))
    };

    let (mut merged, mut diffs) = (Report::new(Vec::new()), BTreeMap::<&Arc<Path>, &String>::new());
    for (shard, (part, mut report)) in parts.iter().zip(reports).enumerate() {
        // Another shard may have the code of a kernel, or its launch.
        let is_superseded = |kernel: &mut Kernel| match part.without_code.contains(&kernel.at()) {
            true => with_code.contains(&kernel.at()),
            false => !kernel.launched && launched.contains(&(kernel.at(), kernel.name.clone())),
        };
        let dropped: BTreeSet<String> =
            report.kernels.extract_if(.., is_superseded).map(|kernel| kernel.name).collect();
        report.kernels.retain(|kernel| !merged.kernels.contains(kernel));
        report.findings.retain(|it| !dropped.contains(&it.kernel) && redundant_barrier(it).is_none_or(is_redundant));
        // A barrier has one finding, whichever kernels run it.
        report.findings.retain(|it| {
            redundant_barrier(it).is_none()
                || merged.findings.iter().all(|known| redundant_barrier(known) != redundant_barrier(it))
        });
        for file in report.files.iter_mut().filter(|file| part.hidden.contains(&file.path)) {
            if with_code.iter().any(|at| at.path == file.path) {
                (file.status, file.reason) = (FileStatus::Analysed, None);
            }
        }
        report.inactive.retain(|text| is_inactive(&text.start));
        merged.append(report);
        diffs.extend(part.diffs.iter().filter(|(path, _)| reports_on(shard, path)));
    }
    merged.patch = diffs.into_values().flat_map(|diff| diff.chars().map(|letter| letter as u8)).collect();
    merged.normalize();
    merged
}

fn redundant_barrier(finding: &Finding) -> Option<&Line> {
    finding.primary().filter(|_| finding.rule() == Some(Rule::RedundantBarrier)).map(|location| &location.at)
}
