//! What a run did without although it went on. Every format tells these, beside the [gaps](super::gaps).

use std::collections::BTreeSet;

use crate::report::{FileStatus, Line, Report};

pub const MAX_LISTED: usize = 5;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Header,
    Code,
    Inactive,
    Uncovered,
}

pub struct Omission {
    pub kind: Kind,
    pub at: Line,
    pub text: String,
}

impl Kind {
    pub fn heading(self) -> &'static str {
        match self {
            Kind::Header | Kind::Code => "left out",
            Kind::Inactive => "inactive",
            Kind::Uncovered => "uncovered",
        }
    }
}

impl std::fmt::Display for Omission {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.kind.heading(), self.text)
    }
}

/// By kind, each once.
pub fn omissions(report: &Report) -> Vec<Omission> {
    let (mut all, mut told) = (Vec::new(), BTreeSet::new());
    for file in &report.files {
        for text in &file.left_out {
            let kind = if text.starts_with("header") { Kind::Header } else { Kind::Code };
            // The compile errors of a file that failed follow from its reason.
            if (kind == Kind::Header || file.status == FileStatus::Analysed) && told.insert(text) {
                all.push(Omission { kind, at: Line { path: file.path.clone(), line: 1 }, text: text.clone() });
            }
        }
    }
    // A list may be cut short, so the headers with a remedy go first.
    all.sort_by_cached_key(|it| (it.kind, !it.text.contains("; -I "), it.text.clone()));
    all.extend(report.inactive.iter().map(|it| {
        let end = if it.end_line > it.start.line { format!("-{}", it.end_line) } else { String::new() };
        let is_named = it.holds == "kernel" && !it.condition.is_empty();
        let (start, holds, condition) = (&it.start, &it.holds, if is_named { &it.condition } else { "#if" });
        let text = format!("{start}{end} holds a {holds}, and `{condition}` leaves it out of this build");
        Omission { kind: Kind::Inactive, at: it.start.clone(), text }
    }));
    all.extend(report.kernels.iter().filter(|kernel| kernel.complete).filter_map(|kernel| {
        let mut lines: Vec<String> = kernel.uncovered.iter().take(MAX_LISTED).map(ToString::to_string).collect();
        lines.extend((kernel.uncovered.len() > MAX_LISTED).then(|| "...".to_owned()));
        let text = format!("no simulated launch of `{}` reached {}", kernel.name, lines.join(", "));
        Some(Omission { kind: Kind::Uncovered, at: kernel.uncovered.first()?.clone(), text })
    }));
    all
}
