//! `--baseline` and `--write-baseline`: the file that lists the findings that are known already.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::inputs;
use crate::report::fingerprint::{self, FindingKey};
use crate::report::{Finding, Line, Report, coverage};
use crate::runtime::write;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    /// One for each occurrence, so the same key may stand several times.
    findings: Vec<FindingKey>,
    #[serde(flatten, skip_serializing)]
    others: BTreeMap<String, serde::de::IgnoredAny>,
}

impl Stored {
    fn parse(text: &str) -> Result<Stored> {
        let json: serde_json::Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
        ensure!(json["version"] == VERSION, "its version is {}, and this cufix reads {VERSION}", json["version"]);
        Ok(serde_json::from_value(json)?)
    }
}

/// How often each fingerprint is known, with paths from one folder.
#[derive(Clone, Debug, Default)]
pub struct Baseline {
    folder: PathBuf,
    counts: BTreeMap<String, usize>,
    /// The lines that are known to have changed. Of occurrences that look alike, those on them are the new ones.
    pub edited: BTreeSet<(Arc<Path>, u32)>,
}

impl Baseline {
    pub fn of_fingerprints(folder: PathBuf, fingerprints: impl IntoIterator<Item = String>) -> Baseline {
        let mut counts = BTreeMap::new();
        fingerprints.into_iter().for_each(|fingerprint| *counts.entry(fingerprint).or_default() += 1);
        Baseline { folder, counts, edited: BTreeSet::new() }
    }

    pub fn read(file: &Path) -> Result<Baseline> {
        let read = || {
            let stored = Stored::parse(&std::fs::read_to_string(file)?)?;
            anyhow::Ok(Baseline::of_fingerprints(folder_of(file)?, stored.findings.iter().map(FindingKey::fingerprint)))
        };
        read().with_context(|| format!("cannot read the baseline {}", file.display()))
    }

    /// Does not depend on where the project lies.
    pub fn digest(&self) -> u128 {
        cufix_frontend::digest(&self.counts)
    }

    /// For each finding, whether it is known. Where more occurrences look alike than are known, the last are new.
    pub fn knows(&self, findings: &[&Finding], code: impl Fn(&Line) -> String) -> Vec<bool> {
        let occurrences = fingerprint::occurrences(findings.iter().copied(), &self.folder, &code);
        let is_known = |finding: &&Finding| {
            let key = FindingKey::of(finding, &self.folder, &code);
            let count = self.counts.get(&key.fingerprint()).copied().unwrap_or(0);
            let mut alike = Vec::from_iter(&occurrences[&key]);
            alike.sort_by_key(|lines| lines.iter().any(|at| self.edited.contains(&(at.path.clone(), at.line))));
            alike.into_iter().take(count).any(|lines| *lines == fingerprint::lines_of(finding))
        };
        findings.iter().map(is_known).collect()
    }
}

/// Fails unless writing a baseline there loses nothing.
pub fn check_target(file: &Path) -> Result<()> {
    replaceable(file)
        .map(drop)
        .with_context(|| format!("--write-baseline takes the file to write; {} stays", file.display()))
}

/// What the file lists now. Fails if it holds anything but a baseline.
fn replaceable(file: &Path) -> Result<Vec<FindingKey>> {
    let real = file.canonicalize().unwrap_or(file.to_owned());
    ensure!(!inputs::is_source_code(file) && !inputs::is_source_code(&real), "it is source code, and not a baseline");
    if !file.exists() || write::is_stream(file) {
        return Ok(Vec::new());
    }
    let text = cufix_frontend::read_text(file).context("it is not a baseline")?;
    match Stored::parse(&text) {
        _ if text.is_empty() => Ok(Vec::new()),
        // A JSON report has a version and findings too.
        Ok(stored) if stored.others.is_empty() => Ok(stored.findings),
        _ => bail!("it is not a baseline of version {VERSION}; delete it if it should be replaced"),
    }
}

/// Returns how many findings it listed. Earlier findings in files that could not be analysed this time stay listed.
pub fn write(file: &Path, report: &Report) -> Result<usize> {
    let write = || {
        let (folder, earlier) = (folder_of(file)?, replaceable(file)?);
        let mut findings = fingerprint::keys(report.findings.iter(), &folder, |at| report.code(at));
        let gaps: BTreeSet<PathBuf> =
            coverage::gaps(report).filter_map(|(at, _)| at.path.canonicalize().ok()).collect();
        let is_in_gap = |path: &Path| folder.join(path).canonicalize().is_ok_and(|it| gaps.contains(&it));
        let kept = earlier.into_iter().filter(|old| old.paths().any(is_in_gap) && !findings.contains(old));
        findings.extend(kept.collect::<Vec<_>>());
        findings.sort();
        let stored = Stored { version: VERSION, findings, others: BTreeMap::new() };
        write::replace(file, (serde_json::to_string_pretty(&stored)? + "\n").as_bytes())?;
        anyhow::Ok(stored.findings.len())
    };
    write().with_context(|| format!("cannot write the baseline {}", file.display()))
}

/// A pipe has no folder, so its paths start from the working directory.
fn folder_of(file: &Path) -> Result<PathBuf> {
    let file = if write::is_stream(file) { Path::new("baseline") } else { file };
    Ok(std::path::absolute(file)?.parent().context("it names no file")?.canonicalize()?)
}
