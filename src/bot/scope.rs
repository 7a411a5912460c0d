//! What a pull request rests on, and whether a later run has seen all of it.
//!
//! An empty patch does not show that a bug is gone. The run may have had other paths or flags, the file may not
//! compile, or the bug may be there with no fix. So a body's first line has a digest of each file, kernel and line.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::proposal::Memory;
use super::tree::Tree;
use crate::analysis::Analysis;
use crate::baseline::{self, Identity};
use crate::options::PullRequests;
use crate::report::{Finding, Kernel, Status};
use crate::{gaps, render};

const OPTIONS: &str = "options:";

/// Stored in pull requests, so it must never change.
fn mark(kind: &str, text: &str) -> String {
    format!("{kind}{:08x}", xxhash_rust::xxh3::xxh3_64(text.as_bytes()) as u32)
}

fn file_mark(path: &Path) -> String {
    mark("file:", &path.to_string_lossy())
}

fn kernel_mark(name: &str) -> String {
    mark("kernel:", name.split('<').next().unwrap_or(name))
}

fn line_mark(code: &str) -> String {
    mark("line:", &baseline::bare(code))
}

/// Of those that can hide a bug.
fn options_mark(PullRequests { strict, build, .. }: &PullRequests) -> String {
    let macros = build.compiler_flags.iter().filter(|word| word.starts_with("-D") || word.starts_with("-U"));
    let words = build.defines.iter().chain(&build.arch).chain(&build.instantiate).chain(macros);
    mark(OPTIONS, &words.fold(strict.to_string(), |all, word| all + "\n" + word))
}

/// What a request with this patch has to remember, the most needed first.
pub fn marks(Analysis { report, units, .. }: &Analysis, tree: &Tree, options: &PullRequests) -> Vec<String> {
    let mended: Vec<&Finding> = report.findings.iter().filter(|finding| finding.fix.is_some()).collect();
    let places = || mended.iter().flat_map(|finding| &finding.locations).map(|location| &location.at);
    let readers =
        units.iter().map(|it| &it.unit).filter(|it| report.patched.keys().any(|path| it.sources().contains_key(path)));
    let files = readers.map(|unit| &unit.path).chain(places().map(|at| &at.path));
    let files: BTreeSet<String> = files.filter_map(|path| Some(file_mark(&tree.tracked(path)?.0))).collect();
    let kernels: BTreeSet<String> = mended.iter().map(|finding| kernel_mark(&finding.kernel)).collect();
    let lines: BTreeSet<String> = places().map(|at| line_mark(&report.code(at))).collect();
    [options_mark(options)].into_iter().chain(files).chain(kernels).chain(lines).collect()
}

/// An open request, beside a later run.
pub struct Scope<'a> {
    tree: &'a Tree,
    analysis: &'a Analysis,
    memory: Memory,
    /// Those that the base branch still has.
    files: BTreeSet<&'a PathBuf>,
}

impl<'a> Scope<'a> {
    /// `changed` are the files of the request's commit.
    pub fn new(tree: &'a Tree, analysis: &'a Analysis, memory: Memory, changed: &[PathBuf]) -> Scope<'a> {
        let files = tree.files().filter(|path| changed.contains(path) || memory.marks.contains(&file_mark(path)));
        Scope { tree, analysis, files: files.collect(), memory }
    }

    fn holds(&self, path: &Path) -> bool {
        self.tree.tracked(path).is_some_and(|(path, _)| self.files.contains(&path))
    }

    /// Why a patch from this run could lack some of the request's changes.
    pub fn unseen(&self) -> Option<String> {
        let seen: BTreeSet<PathBuf> =
            self.analysis.seen.iter().filter_map(|it| Some(self.tree.tracked(it)?.0)).collect();
        let file = self.files.iter().find(|&&path| !seen.contains(path))?;
        Some(format!("this run did not analyse {}", file.display()))
    }

    /// Why the request's changes may still be needed, although the run has no patch.
    pub fn doubt(&self) -> Option<String> {
        let gap = || render::gaps(&self.analysis.report).find(|(at, _)| self.holds(&at.path));
        self.unseen().or_else(|| Some(format!("{} could not be analysed in full", gap()?.0.path.display())))
    }

    /// Why the request's bugs may still be there, although its files were analysed.
    pub fn lasting_bug(&self, options: &PullRequests) -> Option<String> {
        let (report, Memory { marks, findings, .. }) = (&self.analysis.report, &self.memory);
        let is_known =
            |it: &&Finding| findings.contains(&Identity::of(it, &self.tree.root, |at| report.code(at)).fingerprint());
        // Someone may have edited the body, and then every kernel in the files counts.
        let is_own = |it: &Kernel| self.holds(&it.path) && marks.is_empty() || marks.contains(&kernel_mark(&it.name));
        let is_hidden = |it: &gaps::Branch| {
            let has_line = it.text.code.lines().any(|line| marks.contains(&line_mark(line)));
            has_line && self.holds(&it.source.path) && !it.macros().is_empty()
        };
        if let Some(finding) = report.findings.iter().find(is_known) {
            Some(format!("`{}` still has the bug", finding.kernel))
        } else if let Some(kernel) = report.kernels.iter().find(|it| it.status >= Status::Incomplete && is_own(it)) {
            Some(format!("`{}` is {}", kernel.name, kernel.status.word()))
        } else if gaps::inactive_everywhere(&self.analysis.units).iter().any(is_hidden) {
            Some("`#if` leaves its code out of this build".to_owned())
        } else {
            let differs = marks.iter().any(|it| it.starts_with(OPTIONS) && *it != options_mark(options));
            differs.then(|| "it was opened with other options".to_owned())
        }
    }
}
