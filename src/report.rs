//! The result of a run. The JSON format is this data as it stands.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use cufix_frontend::Sources;
use cufix_ir::Place;
use cufix_rewrite::Source;
use serde::{Serialize, Serializer};

use crate::Exit;

pub const REDUNDANT_BARRIER: &str = "redundant-barrier";
pub const RULES: [&str; 8] = [
    "data-race",
    "barrier-divergence",
    "out-of-bounds",
    "contract",
    REDUNDANT_BARRIER,
    "input-dependent-race",
    "benign-race",
    "early-exit",
];

#[derive(Serialize)]
pub struct Report {
    version: u32,
    pub files: Vec<File>,
    pub kernels: Vec<Kernel>,
    pub findings: Vec<Finding>,
    pub inactive: Vec<Inactive>,
    /// How many findings `ignore` comments took out.
    pub ignored: usize,
    #[serde(serialize_with = "lossy_text")]
    pub patch: Vec<u8>,
    /// Whether the patch was applied.
    pub written: bool,
    #[serde(skip)]
    pub sources: Sources,
}

#[derive(Serialize)]
pub struct File {
    #[serde(serialize_with = "lossy_path")]
    pub path: Arc<Path>,
    pub status: FileStatus,
    pub reason: Option<String>,
    /// The headers and the code that the compile had to do without.
    pub left_out: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum FileStatus {
    Analysed,
    Failed,
}

#[derive(Serialize)]
pub struct Kernel {
    pub name: String,
    #[serde(serialize_with = "lossy_path")]
    pub path: Arc<Path>,
    pub line: u32,
    pub status: Status,
    pub reason: Option<String>,
    pub assumptions: Vec<String>,
    pub uncovered: Vec<Line>,
    pub accesses: u64,
    /// False when the analysis stopped short, even if it had found a bug by then.
    pub complete: bool,
}

/// From best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Proved,
    Tested,
    Incomplete,
    Buggy,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Line {
    #[serde(serialize_with = "lossy_path")]
    pub path: Arc<Path>,
    pub line: u32,
}

#[derive(Serialize)]
pub struct Finding {
    pub rule: &'static str,
    pub level: Level,
    pub kernel: String,
    pub message: String,
    pub locations: Vec<Location>,
    pub witness: Option<Witness>,
    pub fix: Option<Fix>,
    pub suggestion: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Error,
    Warning,
    Note,
}

#[derive(Serialize)]
pub struct Location {
    #[serde(flatten)]
    pub at: Line,
    pub column: u32,
    /// What happens here.
    pub label: String,
    /// The calls in the user's code that lead here, innermost first.
    pub callers: Vec<Line>,
    /// The place that the text format leads with.
    #[serde(skip)]
    pub is_primary: bool,
    /// The bytes of the file to underline.
    #[serde(skip)]
    pub mark: Range<usize>,
}

#[derive(Serialize)]
pub struct Witness {
    pub launch: String,
    pub replay: String,
}

#[derive(PartialEq, Serialize)]
pub struct Fix {
    pub summary: String,
    /// `Proved` or `Tested`.
    pub evidence: Status,
}

/// Conditional text that this build left out, and that could matter.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Inactive {
    #[serde(flatten)]
    pub start: Line,
    pub end_line: u32,
    pub holds: &'static str,
}

impl Report {
    pub fn new(files: Vec<File>, sources: Sources) -> Report {
        let (kernels, findings, inactive, patch) = Default::default();
        Report { version: 1, files, kernels, findings, inactive, ignored: 0, patch, written: false, sources }
    }

    /// Sorts, and joins what several files said about one kernel in a header.
    pub fn settle(&mut self) {
        self.files.sort_by(|a, b| a.path.cmp(&b.path));
        self.inactive.sort();
        self.inactive.dedup();

        let mut kernels: BTreeMap<_, Kernel> = BTreeMap::new();
        for kernel in self.kernels.drain(..) {
            let key = (kernel.path.clone(), kernel.line, kernel.name.clone());
            let joined = match kernels.remove(&key) {
                Some(earlier) => earlier.join(kernel),
                None => kernel,
            };
            kernels.insert(key, joined);
        }
        self.kernels = kernels.into_values().collect();

        for location in self.findings.iter_mut().flat_map(|finding| &mut finding.locations) {
            if let Some(source) = self.sources.get(&location.at.path) {
                location.widen(source);
            }
        }
        // Of two copies the one that is not mended stays.
        self.findings.sort_by_cached_key(|finding| (finding.identity(), finding.level, finding.fix.is_some()));
        self.findings.dedup_by_key(|finding| finding.identity());
    }

    /// The errors and warnings that the source still has.
    pub fn left(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.level != Level::Note && !(self.written && finding.fix.is_some()))
    }

    pub fn exit(&self) -> Exit {
        let failed = self.files.iter().any(|file| file.status == FileStatus::Failed);
        if self.left().next().is_some() {
            Exit::Findings
        } else if failed || self.kernels.iter().any(|kernel| !kernel.complete) {
            Exit::Incomplete
        } else {
            Exit::Clean
        }
    }
}

impl Status {
    pub fn word(self) -> &'static str {
        match self {
            Status::Proved => "proved",
            Status::Tested => "tested",
            Status::Incomplete => "incomplete",
            Status::Buggy => "buggy",
        }
    }
}

impl File {
    pub fn failed(path: Arc<Path>, reason: String) -> File {
        File { path, status: FileStatus::Failed, reason: Some(reason), left_out: Vec::new() }
    }
}

impl Kernel {
    pub fn incomplete(name: String, at: Line, reason: String) -> Kernel {
        Kernel {
            name,
            path: at.path,
            line: at.line,
            status: Status::Incomplete,
            reason: Some(reason),
            assumptions: Vec::new(),
            uncovered: Vec::new(),
            accesses: 0,
            complete: false,
        }
    }

    fn join(self, other: Kernel) -> Kernel {
        let (mut worse, mut better) = if other.status > self.status { (other, self) } else { (self, other) };
        better.assumptions.retain(|assumption| !worse.assumptions.contains(assumption));
        worse.assumptions.extend(better.assumptions);
        worse.uncovered.extend(better.uncovered);
        worse.uncovered.sort();
        worse.uncovered.dedup();
        worse.accesses += better.accesses;
        if worse.complete && !better.complete {
            (worse.complete, worse.reason) = (false, better.reason);
        }
        worse
    }
}

impl Finding {
    /// The lines and columns, in the order of the source.
    pub fn places(&self) -> Vec<(Line, u32)> {
        let mut places: Vec<_> = self.locations.iter().map(|place| (place.at.clone(), place.column)).collect();
        places.sort();
        places
    }

    fn identity(&self) -> (Vec<(Line, u32)>, &'static str, String) {
        (self.places(), self.rule, self.kernel.clone())
    }
}

impl Location {
    pub fn new(place: &Place, label: String, is_primary: bool) -> Location {
        Location { at: place.into(), column: place.column, label, callers: Vec::new(), is_primary, mark: 0..0 }
    }

    /// clang puts a store at its `=`. This moves to the whole access, as far as it lies on this line.
    fn widen(&mut self, source: &Source) {
        let (line, text) = (self.at.line, &source.text);
        let offset = text.offset(line, self.column);
        let access = source.access_at(offset);
        let start = if text.line_of(access.start) == line { access.start } else { offset };
        self.mark = start..access.end.min(text.line_end(line)).max(start);
        self.column = text.position(start).1;
    }
}

impl From<&Place> for Line {
    fn from(place: &Place) -> Line {
        Line { path: place.path.clone(), line: place.line }
    }
}

impl std::fmt::Display for Line {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.path.display(), self.line)
    }
}

fn lossy_path<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}

fn lossy_text<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&String::from_utf8_lossy(bytes))
}
