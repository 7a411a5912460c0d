//! Findings that are known already, told apart by their code and not by their line numbers.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::report::{Finding, Line};
use crate::{inputs, render, write};

const VERSION: u32 = 1;

/// What stays the same about a finding when lines shift or are indented anew.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Identity {
    rule: String,
    /// Without template arguments, so that a new instantiation is no new finding.
    kernel: String,
    /// Each path, with its line's text without blanks or comment.
    code: BTreeSet<(PathBuf, String)>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    /// One for each place, so the same identity may stand several times.
    findings: Vec<Identity>,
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

impl Identity {
    /// Paths start from `folder`, which is absolute.
    pub fn of(finding: &Finding, folder: &Path, code: impl Fn(&Line) -> String) -> Identity {
        let lines = finding.locations.iter().map(|location| {
            let path = location.at.path.canonicalize().ok().and_then(|path| pathdiff::diff_paths(path, folder));
            (path.unwrap_or_else(|| location.at.path.to_path_buf()), bare(&code(&location.at)))
        });
        let kernel = finding.kernel.split('<').next().unwrap_or_default().to_owned();
        Identity { rule: finding.rule.clone(), kernel, code: lines.collect() }
    }

    /// Stored in pull requests and code-scanning alerts, so it must never change.
    pub fn fingerprint(&self) -> String {
        let lines = self.code.iter().map(|(path, text)| format!("\n{}\n{text}", path.display()));
        let text = format!("{}\n{}{}", self.rule, self.kernel, lines.collect::<String>());
        format!("{:016x}", xxhash_rust::xxh3::xxh3_64(text.as_bytes()))
    }
}

/// How often each fingerprint is known, with paths from one folder.
#[derive(Clone, Debug, Default)]
pub struct Baseline {
    folder: PathBuf,
    counts: BTreeMap<String, usize>,
}

impl Baseline {
    pub fn of_fingerprints(folder: PathBuf, fingerprints: impl IntoIterator<Item = String>) -> Baseline {
        let mut counts = BTreeMap::new();
        fingerprints.into_iter().for_each(|fingerprint| *counts.entry(fingerprint).or_default() += 1);
        Baseline { folder, counts }
    }

    pub fn read(file: &Path) -> Result<Baseline> {
        let read = || {
            let stored = Stored::parse(&std::fs::read_to_string(file)?)?;
            anyhow::Ok(Baseline::of_fingerprints(folder_of(file)?, stored.findings.iter().map(Identity::fingerprint)))
        };
        read().with_context(|| format!("cannot read the baseline {}", file.display()))
    }

    /// The same wherever the project lies.
    pub fn digest(&self) -> u128 {
        cufix_frontend::digest(&self.counts)
    }

    /// For each finding, whether it is known. Where more places look alike than are known, the last are new.
    pub fn knows(&self, findings: &[&Finding], code: impl Fn(&Line) -> String) -> Vec<bool> {
        let places = places(findings.iter().copied(), &self.folder, &code);
        let is_known = |finding: &&Finding| {
            let identity = Identity::of(finding, &self.folder, &code);
            let count = self.counts.get(&identity.fingerprint()).copied().unwrap_or(0);
            places[&identity].iter().take(count).any(|lines| *lines == lines_of(finding))
        };
        findings.iter().map(is_known).collect()
    }
}

/// A line without its blanks and its comment.
pub fn bare(code: &str) -> String {
    code.split("//").next().unwrap_or_default().split_whitespace().collect()
}

fn lines_of(finding: &Finding) -> BTreeSet<Line> {
    finding.locations.iter().map(|location| location.at.clone()).collect()
}

fn places<'a>(
    findings: impl Iterator<Item = &'a Finding>,
    folder: &Path,
    code: impl Fn(&Line) -> String,
) -> BTreeMap<Identity, BTreeSet<BTreeSet<Line>>> {
    let mut places: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    findings.for_each(|it| _ = places.entry(Identity::of(it, folder, &code)).or_default().insert(lines_of(it)));
    places
}

/// One for each place.
pub fn identities<'a>(
    findings: impl Iterator<Item = &'a Finding>,
    folder: &Path,
    code: impl Fn(&Line) -> String,
) -> Vec<Identity> {
    places(findings, folder, code).into_iter().flat_map(|(identity, places)| vec![identity; places.len()]).collect()
}

/// Fails unless writing a baseline there loses nothing.
pub fn check_target(file: &Path) -> Result<()> {
    replaceable(file)
        .map(drop)
        .with_context(|| format!("--write-baseline takes the file to write; {} stays", file.display()))
}

/// What the file lists now.
fn replaceable(file: &Path) -> Result<Vec<Identity>> {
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

/// Gives how many findings it listed. Those in files that could not be analysed this time stay listed.
pub fn write(file: &Path, report: &crate::Report) -> Result<usize> {
    let write = || {
        let (folder, earlier) = (folder_of(file)?, replaceable(file)?);
        let mut findings = identities(report.findings.iter(), &folder, |at| report.code(at));
        let gaps: BTreeSet<PathBuf> = render::gaps(report).filter_map(|(at, _)| at.path.canonicalize().ok()).collect();
        let is_unseen = |(path, _): &(PathBuf, _)| folder.join(path).canonicalize().is_ok_and(|it| gaps.contains(&it));
        let kept = earlier.into_iter().filter(|old| old.code.iter().any(is_unseen) && !findings.contains(old));
        findings.extend(kept.collect::<Vec<_>>());
        findings.sort();
        let stored = Stored { version: VERSION, findings, others: BTreeMap::new() };
        write::replace(file, (serde_json::to_string_pretty(&stored)? + "\n").as_bytes())?;
        anyhow::Ok(stored.findings.len())
    };
    write().with_context(|| format!("cannot write the baseline {}", file.display()))
}

/// A pipe lies nowhere, so its paths start from the working directory.
fn folder_of(file: &Path) -> Result<PathBuf> {
    let file = if write::is_stream(file) { Path::new("baseline") } else { file };
    Ok(std::path::absolute(file)?.parent().context("it names no file")?.canonicalize()?)
}
