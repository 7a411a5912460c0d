//! The report's types, and the operations that keep a report sorted and free of duplicates.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use cufix_frontend::Sources;
use cufix_rewrite::{Source, Text};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::barrier::{Barrier, Saving};
use super::cross_check::CrossCheck;
use super::exit::Exit;
use super::left_out::{FileOutcome, LeftOutKind};
use super::picture::Picture;
use super::rule::{Level, Rule};
use super::shard_data::ShardData;
use super::source_line::Line;

/// The version of the JSON format.
pub const VERSION: u32 = 1;

/// What a run found. Its fields are those of the JSON format.
#[derive(Default, Serialize, Deserialize)]
pub struct Report {
    pub version: u32,
    pub files: Vec<File>,
    pub kernels: Vec<Kernel>,
    pub findings: Vec<Finding>,
    /// What `cufix verify` checked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// What `cufix explain` was asked about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub barrier: Option<Barrier>,
    pub inactive: Vec<Inactive>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub uninstantiated: Vec<Uninstantiated>,
    /// Likely mistakes in the settings or the choice of files.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// What `--cross-check` found.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cross_check: Option<CrossCheck>,
    /// How many findings `ignore` comments suppressed.
    pub ignored: usize,
    /// How many findings the baseline suppressed.
    pub known: usize,
    #[serde(serialize_with = "lossy_text", deserialize_with = "text_bytes")]
    pub patch: Vec<u8>,
    /// If the source came from standard input: all of it, with the patch applied.
    #[serde(default, skip_deserializing, skip_serializing_if = "Option::is_none", serialize_with = "lossy_source")]
    pub patched_source: Option<Vec<u8>>,
    /// Whether the patch was applied.
    pub written: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) shard: Option<ShardData>,
    /// The files that findings and the patch lie in, as they were read.
    #[serde(skip)]
    pub(crate) texts: BTreeMap<Arc<Path>, Text>,
    /// The kind of each entry in the files' `left_out`.
    #[serde(skip)]
    pub(crate) left_out_kinds: BTreeMap<String, LeftOutKind>,
    /// The reasons given to [`Report::fail`]. Several builds of a file can fail for the same one.
    #[serde(skip)]
    pub(crate) failures: BTreeSet<(Arc<Path>, String)>,
    /// The run was limited to a change, by `--since`.
    #[serde(skip)]
    pub(crate) is_of_change: bool,
    /// Only the host code was run, so no kernel is listed.
    #[serde(skip)]
    pub(crate) is_of_host_code: bool,
    /// The whole new text of each file that the patch changes.
    #[serde(skip)]
    pub patched: BTreeMap<Arc<Path>, Vec<u8>>,
}

#[derive(Serialize, Deserialize)]
pub struct File {
    #[serde(serialize_with = "super::source_line::lossy_path")]
    pub path: Arc<Path>,
    pub status: FileStatus,
    pub reason: Option<String>,
    /// The headers and the code that the compile had to do without.
    pub left_out: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FileStatus {
    Analysed,
    Failed,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Kernel {
    pub name: String,
    #[serde(serialize_with = "super::source_line::lossy_path")]
    pub path: Arc<Path>,
    pub line: u32,
    pub status: Status,
    pub reason: Option<String>,
    pub assumptions: Vec<String>,
    pub uncovered: Vec<Line>,
    pub accesses: u64,
    /// False when the analysis stopped short, even if it had found a bug by then.
    pub complete: bool,
    /// Whether the host code that launches it is in the run.
    pub launched: bool,
}

/// From best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Proved,
    Tested,
    Incomplete,
    Buggy,
}

#[derive(Serialize, Deserialize)]
pub struct Finding {
    /// The name of one of [`Rule::ALL`]. [`Finding::rule`] gives it as a [`Rule`].
    pub rule: String,
    pub level: Level,
    pub kernel: String,
    pub message: String,
    pub locations: Vec<Location>,
    pub witness: Option<Witness>,
    pub fix: Option<Fix>,
    pub suggestion: Option<String>,
    /// For a race with an asynchronous operation: its stage, phase, producer and consumer, in words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pipeline: Option<String>,
    /// For a barrier that the patch removes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub saving: Option<Saving>,
    #[serde(skip)]
    pub(crate) picture: Option<Picture>,
}

#[derive(Serialize, Deserialize)]
pub struct Location {
    #[serde(flatten)]
    pub at: Line,
    pub column: u32,
    /// Just past the access, or the end of its first line.
    pub end_column: u32,
    /// What happens here.
    pub label: String,
    /// The calls in the user's code that lead here, innermost first.
    pub callers: Vec<Line>,
    /// The location that the text format leads with.
    #[serde(rename = "primary")]
    pub is_primary: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Witness {
    pub launch: String,
    pub replay: String,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Fix {
    pub summary: String,
    /// `Proved` or `Tested`.
    pub evidence: Status,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Condition {
    pub kernel: String,
    #[serde(flatten)]
    pub at: Line,
    pub text: String,
    pub status: ConditionStatus,
    pub reason: Option<String>,
    /// The orders of the threads that were explored in one launch; 0 if no launch was run.
    pub schedules: u64,
}

/// From best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ConditionStatus {
    ProvedForEverySize,
    ProvedForThisLaunch,
    Unknown,
    Refuted,
}

/// Conditional text that this build left out, and that could matter.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Inactive {
    #[serde(flatten)]
    pub start: Line,
    pub end_line: u32,
    /// `kernel`, `barrier` or `shared access`.
    pub holds: String,
    /// The directives that leave it out, as in `#ifdef FAST ... #else`.
    #[serde(default)]
    pub condition: String,
}

/// A kernel with no code, in a header that the run only includes. It is no failure of the files that were asked for.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Uninstantiated {
    #[serde(flatten)]
    pub at: Line,
    pub name: String,
}

impl Report {
    pub(crate) fn new(files: impl IntoIterator<Item = FileOutcome>) -> Report {
        let mut report = Report { version: VERSION, ..Report::default() };
        for FileOutcome { path, failure, left_out } in files {
            let status = if failure.is_some() { FileStatus::Failed } else { FileStatus::Analysed };
            report.left_out_kinds.extend(left_out.iter().map(|(kind, text)| (text.clone(), *kind)));
            let left_out = left_out.into_iter().map(|(_, text)| text).collect();
            report.files.push(File { path, status, reason: failure, left_out });
        }
        report
    }

    /// Adds the entries of another report, but not its patch. [`Report::normalize`] joins the duplicates.
    pub(crate) fn append(&mut self, other: Report) {
        self.files.extend(other.files);
        self.kernels.extend(other.kernels);
        self.findings.extend(other.findings);
        self.conditions.extend(other.conditions);
        self.inactive.extend(other.inactive);
        self.uninstantiated.extend(other.uninstantiated);
        self.warnings.extend(other.warnings);
        other.cross_check.into_iter().for_each(|other| self.cross_check.get_or_insert_default().append(other));
        self.ignored += other.ignored;
        self.known += other.known;
        self.texts.extend(other.texts);
        self.left_out_kinds.extend(other.left_out_kinds);
    }

    /// Adds to the reasons why a file counts as not analysed.
    pub(crate) fn fail(&mut self, path: &Arc<Path>, why: String) {
        if !self.failures.insert((path.clone(), why.clone())) {
            return;
        }
        match self.files.iter_mut().find(|file| file.path == *path && file.status == FileStatus::Failed) {
            Some(File { reason: Some(reason), .. }) => *reason = format!("{reason}; also {why}"),
            _ => self.files.push(File::failed(path.clone(), why)),
        }
    }

    pub(crate) fn failed_files(&self) -> impl Iterator<Item = &Arc<Path>> {
        self.files.iter().filter(|file| file.status == FileStatus::Failed).map(|file| &file.path)
    }

    /// Fits each location to its access, and keeps the text that the formats quote.
    pub(crate) fn attach_sources(&mut self, sources: &Sources) {
        for location in self.findings.iter_mut().flat_map(|finding| &mut finding.locations) {
            sources.get(&location.at.path).inspect(|source| location.widen(source));
        }
        let quoted =
            self.quoted_paths().into_iter().filter_map(|path| Some((path.clone(), sources.get(&path)?.text.clone())));
        self.texts = quoted.collect();
    }

    /// Reads the quoted files again, for a report that was stored. A file that is gone is not quoted.
    pub(crate) fn reload_sources(&mut self) {
        let files = self.quoted_paths().into_iter().filter(|path| path.is_file());
        self.texts = files.filter_map(|path| Some((path.clone(), Text::new(std::fs::read(path).ok()?)))).collect();
    }

    fn quoted_paths(&self) -> BTreeSet<Arc<Path>> {
        let found = self.findings.iter().flat_map(|finding| &finding.locations).map(|location| &location.at.path);
        found.chain(self.patched.keys()).cloned().collect()
    }

    /// The text of a line, without its indentation and its end.
    pub(crate) fn code(&self, at: &Line) -> String {
        let line = self.texts.get(&at.path).map(|text| text.line(at.line)).unwrap_or_default();
        String::from_utf8_lossy(line).trim_start_matches('\u{feff}').trim().to_owned()
    }

    /// The patch's part for one file.
    pub(crate) fn diff_of(&self, path: &Path) -> &[u8] {
        let starts = |wanted: &[u8], from: usize| {
            let is_line_start = |at: usize| at == 0 || self.patch[at - 1] == b'\n';
            (from..self.patch.len()).find(|&at| is_line_start(at) && self.patch[at..].starts_with(wanted))
        };
        let name = |end: char| starts(format!("--- a/{}{end}", path.display()).as_bytes(), 0);
        let Some(start) = name('\n').or_else(|| name('\t')) else { return &[] };
        &self.patch[start..starts(b"--- a/", start + 1).unwrap_or(self.patch.len())]
    }

    /// Sorts, and joins the entries that several builds gave for one file, kernel, condition or finding.
    pub(crate) fn normalize(&mut self) {
        // Each build of a file has an entry, and a failure in one stands for all.
        self.files.sort_by(|a, b| {
            (&a.path, a.status == FileStatus::Analysed).cmp(&(&b.path, b.status == FileStatus::Analysed))
        });
        self.files.dedup_by(|later, first| {
            let is_same = later.path == first.path;
            let new: Vec<String> =
                later.left_out.iter().filter(|it| is_same && !first.left_out.contains(it)).cloned().collect();
            first.left_out.extend(new);
            is_same
        });
        self.inactive.sort();
        self.inactive.dedup();
        self.warnings.sort();
        self.warnings.dedup();
        // Of several launch configurations, the worst result stands for all.
        let identity = |it: &Condition| (it.kernel.clone(), it.at.clone(), it.text.clone());
        self.conditions.sort_by_cached_key(|it| (identity(it), std::cmp::Reverse((it.status, it.schedules))));
        self.conditions.dedup_by_key(|it| identity(it));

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
        // Another build or shard may have code for such a kernel, or have its header as an input.
        let listed: BTreeSet<Line> = self.kernels.iter().map(Kernel::at).collect();
        self.uninstantiated.retain(|kernel| !listed.contains(&kernel.at));
        self.uninstantiated.sort();
        self.uninstantiated.dedup();

        // Of two copies, the one without a fix stays.
        self.findings.sort_by_cached_key(|finding| (finding.identity(), finding.level, finding.fix.is_some()));
        self.findings.dedup_by_key(|finding| finding.identity());
    }

    /// The errors and warnings that the source still has.
    pub fn left(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.level != Level::Note && !(self.written && finding.fix.is_some()))
    }

    pub fn exit(&self) -> Exit {
        let failed = self.failed_files().next().is_some();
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
            launched: false,
        }
    }

    /// The entry of a kernel whose analysis could not start or crashed.
    pub(crate) fn not_analysed(kernel: &cufix_ir::Kernel, reason: impl ToString) -> Kernel {
        Kernel::incomplete(kernel.name.clone(), (&kernel.location).into(), reason.to_string())
    }

    /// The entry of a kernel that was analysed to the end.
    pub(crate) fn analysed(kernel: &cufix_ir::Kernel, status: Status, assumptions: Vec<String>) -> Kernel {
        Kernel { status, reason: None, complete: true, assumptions, ..Kernel::not_analysed(kernel, "") }
    }

    /// Where the kernel's name stands.
    pub(crate) fn at(&self) -> Line {
        Line { path: self.path.clone(), line: self.line }
    }

    fn join(self, other: Kernel) -> Kernel {
        let (mut worse, mut better) = if other.status > self.status { (other, self) } else { (self, other) };
        better.assumptions.retain(|assumption| !worse.assumptions.contains(assumption));
        worse.assumptions.extend(better.assumptions);
        worse.uncovered.extend(better.uncovered);
        worse.uncovered.sort();
        worse.uncovered.dedup();
        worse.accesses += better.accesses;
        worse.launched |= better.launched;
        if worse.complete && !better.complete {
            (worse.complete, worse.reason) = (false, better.reason);
        }
        worse
    }
}

impl Finding {
    /// A finding with no witness and no fix yet, at the rule's usual level.
    pub(crate) fn new(rule: Rule, kernel: String, message: String, locations: Vec<Location>) -> Finding {
        Finding {
            rule: rule.name().to_owned(),
            level: rule.level(),
            kernel,
            message,
            locations,
            witness: None,
            fix: None,
            suggestion: None,
            pipeline: None,
            saving: None,
            picture: None,
        }
    }

    /// `None` for a rule that this version does not know, as in a report that a later one stored.
    pub fn rule(&self) -> Option<Rule> {
        Rule::from_name(&self.rule)
    }

    pub fn primary(&self) -> Option<&Location> {
        self.locations.iter().find(|location| location.is_primary).or(self.locations.first())
    }

    /// The lines and columns, in the order of the source.
    pub fn places(&self) -> Vec<(Line, u32)> {
        let mut places: Vec<_> = self.locations.iter().map(|place| (place.at.clone(), place.column)).collect();
        places.sort();
        places
    }

    fn identity(&self) -> (Vec<(Line, u32)>, String, String) {
        (self.places(), self.rule.clone(), self.kernel.clone())
    }
}

impl Location {
    pub fn new(place: &cufix_ir::Location, label: String, is_primary: bool) -> Location {
        Location {
            at: place.into(),
            column: place.column,
            end_column: place.column,
            label,
            callers: Vec::new(),
            is_primary,
        }
    }

    /// clang puts a store at its `=`. This moves to the whole access, as far as it lies on this line.
    fn widen(&mut self, source: &Source) {
        let (line, text) = (self.at.line, &source.text);
        let offset = text.offset(line, self.column);
        let access = source.access_at(offset);
        let start = if text.line_of(access.start) == line { access.start } else { offset };
        self.column = text.position(start).1;
        self.end_column = self.column + access.end.min(text.line_end(line)).saturating_sub(start) as u32;
    }
}

fn lossy_text<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&String::from_utf8_lossy(bytes))
}

fn text_bytes<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    String::deserialize(deserializer).map(String::into_bytes)
}

fn lossy_source<S: Serializer>(bytes: &Option<Vec<u8>>, serializer: S) -> Result<S::Ok, S::Error> {
    lossy_text(bytes.as_deref().unwrap_or_default(), serializer)
}
