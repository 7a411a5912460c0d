//! Splits a patch into sets of edits, each of which holds without the others.
//!
//! A patch is checked as a whole, so only edits in different kernels are known to be independent. An edit elsewhere, as
//! in a helper or in host code, may serve any kernel, and then the whole patch is one set.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use cufix_rewrite::{Expansion, KernelDefinition, Source, lines, stretches, unified_diff};

use crate::report::groups::{self, FindingGroup};
use crate::report::{Finding, Line, Report};

/// Lines count from 0, and keep their ends.
pub struct Edit<'a> {
    pub path: &'a Arc<Path>,
    /// The whole file, as it was analysed.
    pub file: Arc<[&'a [u8]]>,
    pub old: Range<usize>,
    pub new: Vec<&'a [u8]>,
    pub kernel: Option<KernelDefinition>,
}

pub struct Set<'a> {
    /// In the order of the source.
    pub edits: Vec<Edit<'a>>,
    pub fixes: Vec<FindingGroup<'a>>,
}

/// The lines of `range`, with the edits that lie in it.
pub fn applied(edits: &[Edit], range: Range<usize>) -> Vec<u8> {
    let (mut text, mut at) = (Vec::new(), range.start);
    for edit in edits {
        text.extend(edit.file[at..edit.old.start].iter().chain(&edit.new).copied().flatten());
        at = edit.old.end;
    }
    text.extend(edits.first().iter().flat_map(|edit| &edit.file[at..range.end]).copied().flatten());
    text
}

pub fn split(report: &Report) -> Vec<Set<'_>> {
    let edits = Vec::from_iter(report.patched.iter().flat_map(|(path, new)| edits(report, path, new)));
    let fixed = || groups::of(report).into_iter().filter(|group| group.shown().fix.is_some());
    if edits.iter().any(|edit| edit.kernel.is_none()) {
        return vec![Set { edits, fixes: fixed().collect() }];
    }
    let mut by_kernel: BTreeMap<_, Vec<Edit>> = BTreeMap::new();
    for edit in edits {
        let lines = edit.kernel.as_ref().map_or((0, 0), |it| (*it.lines.start(), *it.lines.end()));
        by_kernel.entry((edit.path, lines)).or_default().push(edit);
    }
    let sets = by_kernel.into_iter().map(|((path, (first, last)), edits)| {
        let is_inside = |at: &Line| at.path == *path && (first..=last).contains(&at.line);
        let is_own = |finding: &Finding| {
            finding.locations.iter().flat_map(|it| it.callers.iter().chain([&it.at])).any(is_inside)
        };
        Set { edits, fixes: fixed().filter(|group| group.findings().any(is_own)).collect() }
    });
    sets.collect()
}

fn edits<'a>(report: &'a Report, path: &'a Arc<Path>, new: &'a [u8]) -> Vec<Edit<'a>> {
    let Some(text) = report.texts.get(path) else { return Vec::new() };
    let (file, new): (Arc<[&[u8]]>, _) = (lines(&text.bytes).into(), lines(new));
    let global = report.kernels.iter().filter(|kernel| kernel.path == *path).map(|kernel| kernel.line).collect();
    let kernels = Source::new(path.clone(), text.bytes.clone(), Expansion { global, ..Expansion::default() })
        .kernel_definitions();
    let changes = stretches(&file, &new).into_iter().filter(|(is_equal, ..)| !is_equal);
    let edits = changes.map(|(_, old, added)| {
        let holds = |it: &&KernelDefinition| it.line as usize <= old.start && old.end < *it.lines.end() as usize;
        Edit { path, file: file.clone(), kernel: kernels.iter().find(holds).cloned(), old, new: new[added].to_vec() }
    });
    edits.collect()
}

impl Set<'_> {
    /// `name` gives a file's path in the repository.
    pub fn diff(&self, name: impl Fn(&Path) -> std::path::PathBuf) -> String {
        let diffs = self.edits.chunk_by(|a, b| a.path == b.path).flat_map(|own| {
            unified_diff(&name(own[0].path), &own[0].file.concat(), &applied(own, 0..own[0].file.len()))
        });
        String::from_utf8_lossy(&Vec::from_iter(diffs)).into_owned()
    }
}

/// The same for the same edits, wherever in their file they lie.
pub fn digest(edits: &[Edit]) -> u64 {
    let parts = edits.iter().map(|edit| {
        let around = edit.old.start.saturating_sub(1)..edit.file.len().min(edit.old.end + 1);
        let kernel = edit.kernel.as_ref().map_or("", |it| &it.name);
        [kernel.as_bytes(), &edit.file[around].concat(), &edit.new.concat(), b""].join(&0)
    });
    xxhash_rust::xxh3::xxh3_64(&parts.collect::<Vec<_>>().concat())
}
