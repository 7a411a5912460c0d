//! The wording that several formats share.

use std::collections::BTreeMap;

use annotate_snippets::renderer::Style;

use crate::report::groups::{self, FindingGroup};
use crate::report::{FileStatus, Finding, Level, Report, Rule, Status};

/// A group of findings as a few lines of plain text.
pub fn plain_text(group: &FindingGroup) -> String {
    let finding = group.shown();
    let places = finding.locations.iter().map(|location| format!("{}: {}", location.at, location.label));
    let kernels = format!("kernel: {}", group.kernels());
    let details = details(finding).into_iter().map(|(name, text)| format!("{name}: {text}"));
    [finding.message.clone()].into_iter().chain(places).chain([kernels]).chain(details).collect::<Vec<_>>().join("\n")
}

/// A finding's calls, witness, fix and advice, each under a heading.
pub fn details(finding: &Finding) -> Vec<(&'static str, String)> {
    let mut details = Vec::from_iter(finding.pipeline.iter().map(|story| ("pipeline", story.clone())));
    for location in finding.locations.iter().filter(|location| !location.callers.is_empty()) {
        let callers: Vec<String> = location.callers.iter().map(ToString::to_string).collect();
        details.push(("call", format!("line {} runs from {}", location.at.line, callers.join(", from "))));
    }
    details.dedup();
    if let Some(witness) = &finding.witness {
        details.extend([("launch", witness.launch.clone()), ("replay", witness.replay.clone())]);
    }
    details.extend(finding.fix.iter().map(|fix| {
        let evidence = match fix.evidence {
            Status::Proved if finding.rule() == Some(Rule::RedundantBarrier) => "proved idle",
            Status::Proved => "proved race-free",
            _ => "tested",
        };
        ("fix", format!("{} ({evidence})", fix.summary))
    }));
    details.extend(finding.saving.iter().map(|saving| ("saves", saving.to_string())));
    details.extend(finding.suggestion.iter().map(|advice| ("help", advice.clone())));
    details
}

/// The one line that stands for the notes which are not shown, with a count for each rule.
pub fn note_summary(notes: &[FindingGroup]) -> Option<String> {
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    notes.iter().for_each(|group| *counts.entry(&group.shown().rule).or_default() += 1);
    let counts = Vec::from_iter(counts.into_iter().map(|(rule, count)| format!("{count} {rule}")));
    let pronoun = if notes.len() == 1 { "it" } else { "them" };
    (!notes.is_empty()).then(|| format!("{}; --notes shows {pronoun}", counts.join(", ")))
}

/// The closing lines of a report, as plain text. A group of findings counts once.
pub fn summary(report: &Report) -> String {
    styled_summary(report, Style::new())
}

/// As [`summary`], with the counts in `style`.
pub fn styled_summary(report: &Report, style: Style) -> String {
    let files = counted(report.files.len(), "file");
    let failed = report.files.iter().filter(|file| file.status == FileStatus::Failed).count();
    let files = if failed == 0 { files } else { format!("{files} ({failed} failed)") };
    if report.files.is_empty() {
        return if report.is_of_change {
            "The change affects no CUDA file of this run."
        } else {
            "No CUDA file was found."
        }
        .to_owned();
    } else if report.kernels.is_empty() && report.findings.is_empty() && !report.is_of_host_code {
        return format!("No kernel was {} in {files}.", if failed == 0 { "found" } else { "analysed" });
    }
    let statuses =
        [Status::Proved, Status::Tested, Status::Buggy, Status::Incomplete].into_iter().filter_map(|status| {
            let count = report.kernels.iter().filter(|kernel| kernel.status == status).count();
            (count > 0).then(|| format!("{count} {}", status.word()))
        });
    let groups = groups::of(report);
    let count = |counts: &dyn Fn(&Finding) -> bool| groups.iter().filter(|group| counts(group.shown())).count();
    let levels = [(Level::Error, "error"), (Level::Warning, "warning"), (Level::Note, "note")];
    let levels = levels.into_iter().filter_map(|(level, word)| {
        let count = count(&|finding| finding.level == level);
        (count > 0 || level == Level::Error).then(|| counted(count, word))
    });
    let ignored = (report.ignored > 0).then(|| format!("{} ignored", report.ignored));
    let source = if report.is_of_change { "not new" } else { "in the baseline" };
    let known = (report.known > 0).then(|| format!("{} {source}", report.known));
    let subject = match report.kernels.len() {
        0 => format!("The host code of {files}"),
        count => format!("{} in {files}: {}", counted(count, "kernel"), statuses.collect::<Vec<_>>().join(", ")),
    };
    let mut text =
        format!("{style}{subject}. {}.{style:#}", levels.chain(ignored).chain(known).collect::<Vec<_>>().join(", "),);
    if !report.patch.is_empty() {
        let fixes = counted(count(&|finding| finding.fix.is_some()), "finding");
        text += &match (report.written, count(&|finding| finding.level != Level::Note && finding.fix.is_none())) {
            (false, _) => format!("\nThe patch fixes {fixes}; --write applies it."),
            (true, 0) => format!("\nApplied the patch, which fixes {fixes}."),
            (true, left) => format!("\nApplied the patch, which fixes {fixes} and leaves {left}."),
        };
    }
    text
}

/// As in `1 file` and `2 files`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Replaces control characters, so that text from a source file cannot drive the terminal.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\t', "\u{fffd}")
}
