//! Whether a later run has analysed enough to update or close an open pull request.
//!
//! An empty patch does not show that a bug is gone. The run may have had other paths or flags, the file may not
//! compile, or the bug may be there with no fix. So a body's first line has a digest of each file, kernel and line.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::proposal::Metadata;
use super::worktree::Worktree;
use crate::cli::options::PullRequests;
use crate::pipeline::analysis::Analysis;
use crate::pipeline::gaps::inactive::{self, InactiveBranch};
use crate::report::fingerprint::{self, FindingKey};
use crate::report::{Finding, Kernel, Status, coverage};

const OPTIONS: &str = "options:";

/// Stored in pull requests, so it must never change.
fn digest(kind: &str, text: &str) -> String {
    format!("{kind}{:08x}", xxhash_rust::xxh3::xxh3_64(text.as_bytes()) as u32)
}

fn file_digest(path: &Path) -> String {
    digest("file:", &path.to_string_lossy())
}

fn kernel_digest(name: &str) -> String {
    digest("kernel:", name.split('<').next().unwrap_or(name))
}

fn line_digest(code: &str) -> String {
    digest("line:", &fingerprint::bare_code(code))
}

/// Covers the options that can hide a bug.
fn options_digest(PullRequests { strict, build, .. }: &PullRequests) -> String {
    let macros = build.compiler_flags.iter().filter(|word| word.starts_with("-D") || word.starts_with("-U"));
    let words = build.defines.iter().chain(&build.arch).chain(&build.instantiate).chain(macros);
    digest(OPTIONS, &words.fold(strict.to_string(), |all, word| all + "\n" + word))
}

/// The digests that a request with this patch stores, the most important first.
pub fn digests(
    Analysis { report, program, .. }: &Analysis,
    worktree: &Worktree,
    options: &PullRequests,
) -> Vec<String> {
    let fixed: Vec<&Finding> = report.findings.iter().filter(|finding| finding.fix.is_some()).collect();
    let places = || fixed.iter().flat_map(|finding| &finding.locations).map(|location| &location.at);
    let readers = program.units.iter().map(|it| &it.unit).filter(|it| {
        report.patched.keys().any(|path| it.sources().keys().any(|read| program.extracts.file_of(read) == path))
    });
    let files = readers.map(|unit| program.extracts.file_of(&unit.path)).chain(places().map(|at| &at.path));
    let files: BTreeSet<String> = files.filter_map(|path| Some(file_digest(&worktree.tracked(path)?.0))).collect();
    let kernels: BTreeSet<String> = fixed.iter().map(|finding| kernel_digest(&finding.kernel)).collect();
    let lines: BTreeSet<String> = places().map(|at| line_digest(&report.code(at))).collect();
    [options_digest(options)].into_iter().chain(files).chain(kernels).chain(lines).collect()
}

/// An open request, compared with a later run.
pub struct OpenRequest<'a> {
    worktree: &'a Worktree,
    analysis: &'a Analysis,
    metadata: Metadata,
    /// The request's files that the base branch still has.
    files: BTreeSet<&'a PathBuf>,
}

impl<'a> OpenRequest<'a> {
    /// `changed` are the files of the request's commit.
    pub fn new(
        worktree: &'a Worktree,
        analysis: &'a Analysis,
        metadata: Metadata,
        changed: &[PathBuf],
    ) -> OpenRequest<'a> {
        let files =
            worktree.files().filter(|path| changed.contains(path) || metadata.digests.contains(&file_digest(path)));
        OpenRequest { worktree, analysis, files: files.collect(), metadata }
    }

    fn holds(&self, path: &Path) -> bool {
        self.worktree.tracked(path).is_some_and(|(path, _)| self.files.contains(&path))
    }

    /// Why a patch from this run could lack some of the request's changes.
    pub fn unanalysed(&self) -> Option<String> {
        let seen: BTreeSet<PathBuf> =
            self.analysis.program.analysed_files().filter_map(|it| Some(self.worktree.tracked(it)?.0)).collect();
        let file = self.files.iter().find(|&&path| !seen.contains(path))?;
        Some(format!("this run did not analyse {}", file.display()))
    }

    /// Why the request's changes may still be needed, although the run has no patch.
    pub fn analysis_gap(&self) -> Option<String> {
        let gap = || coverage::gaps(&self.analysis.report).find(|(at, _)| self.holds(&at.path));
        self.unanalysed().or_else(|| Some(format!("{} could not be analysed in full", gap()?.0.path.display())))
    }

    /// Why the request's bugs may still be there, although its files were analysed.
    pub fn remaining_bug(&self, options: &PullRequests) -> Option<String> {
        let (report, Metadata { digests, findings, .. }) = (&self.analysis.report, &self.metadata);
        let is_known = |it: &&Finding| {
            findings.contains(&FindingKey::of(it, &self.worktree.root, |at| report.code(at)).fingerprint())
        };
        // Someone may have edited the body, and then every kernel in the files counts.
        let is_own =
            |it: &Kernel| self.holds(&it.path) && digests.is_empty() || digests.contains(&kernel_digest(&it.name));
        let is_hidden = |it: &InactiveBranch| {
            let has_line = it.text.code.lines().any(|line| digests.contains(&line_digest(line)));
            has_line && self.holds(self.analysis.program.extracts.file_of(&it.source.path)) && !it.macros().is_empty()
        };
        if let Some(finding) = report.findings.iter().find(is_known) {
            Some(format!("`{}` still has the bug", finding.kernel))
        } else if let Some(kernel) = report.kernels.iter().find(|it| it.status >= Status::Incomplete && is_own(it)) {
            Some(format!("`{}` is {}", kernel.name, kernel.status.word()))
        } else if let Some(kernel) = report.uninstantiated.iter().find(|it| digests.contains(&kernel_digest(&it.name)))
        {
            Some(format!("this run does not instantiate `{}`", kernel.name))
        } else if inactive::branches(&self.analysis.program.units).iter().any(is_hidden) {
            Some("`#if` leaves its code out of this build".to_owned())
        } else {
            let differs = digests.iter().any(|it| it.starts_with(OPTIONS) && *it != options_digest(options));
            differs.then(|| "it was opened with other options".to_owned())
        }
    }
}
