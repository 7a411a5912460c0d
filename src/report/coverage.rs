//! What a report does not cover. Every format shows both lists, so that nothing unanalysed looks clean.
//!
//! A *gap* is a file or kernel whose analysis failed or stopped short; it changes the exit status. An *omission* is a
//! header, a piece of code, a template or an access that the analysis went on without.

use std::collections::BTreeMap;

use super::groups;
use super::left_out::{InactiveContent, LeftOutKind};
use super::model::{FileStatus, Kernel, Report};
use super::source_line::Line;

/// How many items of a list are shown before it is cut short.
pub const MAX_LISTED: usize = 5;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum OmissionKind {
    Header,
    Code,
    Inactive,
    Uninstantiated,
    Uncovered,
}

pub struct Omission {
    pub kind: OmissionKind,
    pub at: Line,
    pub text: String,
}

impl OmissionKind {
    pub fn heading(self) -> &'static str {
        match self {
            OmissionKind::Header | OmissionKind::Code => "left out",
            OmissionKind::Inactive => "inactive",
            OmissionKind::Uninstantiated => "uninstantiated",
            OmissionKind::Uncovered => "uncovered",
        }
    }
}

impl std::fmt::Display for Omission {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.kind.heading(), self.text)
    }
}

/// The files and kernels that could not be analysed, each with why.
pub fn gaps(report: &Report) -> impl Iterator<Item = (Line, String)> {
    let why = |reason: &Option<String>| reason.clone().unwrap_or_default();
    let files = report.files.iter().filter(|file| file.status == FileStatus::Failed);
    let files =
        files.map(move |it| (Line { path: it.path.clone(), line: 1 }, format!("not analysed: {}", why(&it.reason))));
    let incomplete = report.kernels.iter().filter(|kernel| !kernel.complete);
    let kernels = fold(incomplete, |kernel| (kernel.at(), &kernel.reason)).into_iter();
    files.chain(kernels.map(move |((at, reason), names)| {
        let verb = if names.len() == 1 { "was" } else { "were" };
        (at, format!("{} {verb} not analysed in full: {}", quoted(names), why(reason)))
    }))
}

/// Sorted by kind, each once.
pub fn omissions(report: &Report) -> Vec<Omission> {
    let mut left_out = BTreeMap::new();
    for file in &report.files {
        for text in &file.left_out {
            let kind = report.left_out_kinds.get(text).copied();
            // The compile errors of a file that failed follow from its reason.
            if kind != Some(LeftOutKind::Code) || file.status == FileStatus::Analysed {
                left_out.entry((kind, text)).or_insert(&file.path);
            }
        }
    }
    let mut all = Vec::from_iter(left_out.into_iter().map(|((kind, text), path)| Omission {
        kind: if kind == Some(LeftOutKind::Code) { OmissionKind::Code } else { OmissionKind::Header },
        at: Line { path: path.clone(), line: 1 },
        text: text.clone(),
    }));
    all.extend(report.inactive.iter().map(|it| {
        let end = if it.end_line > it.start.line { format!("-{}", it.end_line) } else { String::new() };
        let is_named =
            InactiveContent::from_name(&it.holds) == Some(InactiveContent::Kernel) && !it.condition.is_empty();
        let (start, holds, condition) = (&it.start, &it.holds, if is_named { &it.condition } else { "#if" });
        let text = format!("{start}{end} holds a {holds}, and `{condition}` leaves it out of this build");
        Omission { kind: OmissionKind::Inactive, at: it.start.clone(), text }
    }));
    all.extend(report.uninstantiated.chunk_by(|a, b| a.at.path == b.at.path).map(|in_header| {
        let (at, names) = (in_header[0].at.clone(), quoted(in_header.iter().map(|kernel| &kernel.name).collect()));
        let text =
            format!("{at}: no file of this run instantiates {names}; --instantiate supplies a template's arguments");
        Omission { kind: OmissionKind::Uninstantiated, at, text }
    }));
    let partly_covered = report.kernels.iter().filter(|kernel| kernel.complete && !kernel.uncovered.is_empty());
    all.extend(fold(partly_covered, |kernel| &kernel.uncovered).into_iter().map(|(uncovered, names)| {
        let mut lines: Vec<String> = uncovered.iter().take(MAX_LISTED).map(ToString::to_string).collect();
        lines.extend((uncovered.len() > MAX_LISTED).then(|| "...".to_owned()));
        let text = format!("no simulated launch of {} reached {}", quoted(names), lines.join(", "));
        Omission { kind: OmissionKind::Uncovered, at: uncovered[0].clone(), text }
    }));
    all
}

/// The names of the kernels with each key, so that a template's instantiations take one line.
fn fold<'a, K: Ord>(
    kernels: impl Iterator<Item = &'a Kernel>,
    key: impl Fn(&'a Kernel) -> K,
) -> BTreeMap<K, Vec<&'a String>> {
    let mut names: BTreeMap<K, Vec<&String>> = BTreeMap::new();
    kernels.for_each(|kernel| names.entry(key(kernel)).or_default().push(&kernel.name));
    names
}

fn quoted(names: Vec<&String>) -> String {
    groups::first_and_more(Vec::from_iter(names.into_iter().map(|name| format!("`{name}`"))).iter())
}
