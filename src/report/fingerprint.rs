//! Identifies a finding by its code and not by its line numbers, for baselines, SARIF and pull requests.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::model::Finding;
use super::source_line::Line;

/// What stays the same about a finding when lines shift or are indented anew.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FindingKey {
    rule: String,
    /// Without template arguments, so that a new instantiation is no new finding.
    kernel: String,
    /// Each path, with its line's text without blanks or comment.
    code: BTreeSet<(PathBuf, String)>,
}

impl FindingKey {
    /// Paths start from `folder`, which is absolute.
    pub fn of(finding: &Finding, folder: &Path, code: impl Fn(&Line) -> String) -> FindingKey {
        let lines = finding.locations.iter().map(|location| {
            let path = location.at.path.canonicalize().ok().and_then(|path| pathdiff::diff_paths(path, folder));
            (path.unwrap_or_else(|| location.at.path.to_path_buf()), bare_code(&code(&location.at)))
        });
        let kernel = finding.kernel.split('<').next().unwrap_or_default().to_owned();
        FindingKey { rule: finding.rule.clone(), kernel, code: lines.collect() }
    }

    /// The files of its lines.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.code.iter().map(|(path, _)| path.as_path())
    }

    /// Stored in pull requests and code-scanning alerts, so it must never change.
    pub fn fingerprint(&self) -> String {
        let lines = self.code.iter().map(|(path, text)| format!("\n{}\n{text}", path.display()));
        let text = format!("{}\n{}{}", self.rule, self.kernel, lines.collect::<String>());
        format!("{:016x}", xxhash_rust::xxh3::xxh3_64(text.as_bytes()))
    }
}

/// A line without its blanks and its comment.
pub fn bare_code(code: &str) -> String {
    code.split("//").next().unwrap_or_default().split_whitespace().collect()
}

pub fn lines_of(finding: &Finding) -> BTreeSet<Line> {
    finding.locations.iter().map(|location| location.at.clone()).collect()
}

/// Findings with the same code have the same key. This gives the lines of each occurrence.
pub fn occurrences<'a>(
    findings: impl Iterator<Item = &'a Finding>,
    folder: &Path,
    code: impl Fn(&Line) -> String,
) -> BTreeMap<FindingKey, BTreeSet<BTreeSet<Line>>> {
    let mut occurrences: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    findings.for_each(|it| _ = occurrences.entry(FindingKey::of(it, folder, &code)).or_default().insert(lines_of(it)));
    occurrences
}

/// One key for each occurrence.
pub fn keys<'a>(
    findings: impl Iterator<Item = &'a Finding>,
    folder: &Path,
    code: impl Fn(&Line) -> String,
) -> Vec<FindingKey> {
    occurrences(findings, folder, code)
        .into_iter()
        .flat_map(|(key, occurrences)| vec![key; occurrences.len()])
        .collect()
}
