//! What a report does not cover. Every format shows both lists, so that nothing unanalysed looks clean.
//!
//! A *gap* is a file or kernel whose analysis failed or stopped short; it changes the exit status. An *omission* is a
//! header, a piece of code or an access that the analysis went on without.

use std::collections::BTreeMap;

use super::left_out::{InactiveContent, LeftOutKind};
use super::model::{FileStatus, Report};
use super::source_line::Line;

/// How many items of a list are shown before it is cut short.
pub const MAX_LISTED: usize = 5;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum OmissionKind {
    Header,
    Code,
    Inactive,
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
    files.chain(
        report
            .kernels
            .iter()
            .filter(|kernel| !kernel.complete)
            .map(move |it| (it.at(), format!("`{}` was not analysed in full: {}", it.name, why(&it.reason)))),
    )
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
    all.extend(report.kernels.iter().filter(|kernel| kernel.complete).filter_map(|kernel| {
        let mut lines: Vec<String> = kernel.uncovered.iter().take(MAX_LISTED).map(ToString::to_string).collect();
        lines.extend((kernel.uncovered.len() > MAX_LISTED).then(|| "...".to_owned()));
        let text = format!("no simulated launch of `{}` reached {}", kernel.name, lines.join(", "));
        Some(Omission { kind: OmissionKind::Uncovered, at: kernel.uncovered.first()?.clone(), text })
    }));
    all
}
