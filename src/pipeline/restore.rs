//! Turns a report about [extracts](crate::project::extracts) into one about the files that hold them.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use cufix_rewrite::python::Unwritable;
use cufix_rewrite::unified_diff;
use regex::{Captures, Regex};

use super::unit::LoweredUnit;
use crate::project::extracts::{Extract, Extracts};
use crate::project::includes::{self, Paths};
use crate::report::{Finding, Line, Location, Report, Rule};

/// As in "line 7" and "lines 3, 4 and 2 more of a.cuh".
static LINES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\b(line \d+|lines \d+(?:(?:, | and )\d+(?: more)?)*)( of \S*[./]\S*\w)?").expect("a fixed pattern")
});
static NUMBER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(\d+)( more)?").expect("a fixed pattern"));

/// The report must have its sources attached. `units` are those that it is about.
pub fn report(report: &mut Report, extracts: &Extracts, units: &[LoweredUnit]) {
    if extracts.is_empty() {
        return;
    }
    patch(report, extracts, units);
    let words = |text: &mut String, home: &Path| *text = self::words(text, extracts, Some(home));
    let line = |at: &mut Line| *at = self::line(at, extracts);
    for file in &mut report.files {
        for text in &mut file.left_out {
            let kind = report.left_out_kinds.get(text).copied();
            words(text, &file.path);
            report.left_out_kinds.extend(kind.map(|kind| (text.clone(), kind)));
        }
        file.reason.iter_mut().for_each(|text| words(text, &file.path));
        file.path = extracts.file_of(&file.path).clone();
    }
    for kernel in &mut report.kernels {
        let mut at = kernel.at();
        kernel.reason.iter_mut().chain(&mut kernel.assumptions).for_each(|text| words(text, &at.path));
        kernel.uncovered.iter_mut().chain([&mut at]).for_each(line);
        kernel.uncovered.dedup();
        (kernel.path, kernel.line) = (at.path, at.line);
    }
    for finding in &mut report.findings {
        let home = finding.primary().map_or_else(|| Path::new("").into(), |it| it.at.path.clone());
        texts_of(finding).for_each(|text| words(text, &home));
        for own in &mut finding.locations {
            words(&mut own.label, &own.at.path);
            own.callers.iter_mut().for_each(line);
            location(own, extracts);
        }
    }
    for condition in &mut report.conditions {
        condition.reason.iter_mut().for_each(|text| words(text, &condition.at.path));
        line(&mut condition.at);
    }
    if let Some(barrier) = &mut report.barrier {
        barrier.suggestion.iter_mut().chain([&mut barrier.reason]).for_each(|text| words(text, &barrier.at.path));
        line(&mut barrier.at);
    }
    for text in &mut report.inactive {
        text.end_line = extracts.get(&text.start.path).map_or(text.end_line, |it| it.line(text.end_line));
        line(&mut text.start);
    }
    report.uninstantiated.iter_mut().for_each(|kernel| line(&mut kernel.at));
    report.warnings.iter_mut().for_each(|text| *text = self::words(text, extracts, None));
    for Extract { path, container, .. } in extracts.all().map(|it| &**it) {
        if report.texts.remove(path).is_some() {
            report.texts.insert(container.path.clone(), container.text().clone());
        }
    }
    let diffs = report.patched.iter().map(|(path, new)| unified_diff(path, &report.texts[path].bytes, new));
    report.patch = diffs.flatten().collect();
}

/// As much of a finding as a baseline knows it by, in its container.
pub fn identity(finding: &Finding, extracts: &Extracts) -> Finding {
    let locations = finding.locations.iter().map(|own| {
        let mut own = Location { at: own.at.clone(), label: String::new(), callers: Vec::new(), ..*own };
        location(&mut own, extracts);
        own
    });
    Finding {
        rule: finding.rule.clone(),
        ..Finding::new(Rule::DataRace, finding.kernel.clone(), String::new(), locations.collect())
    }
}

pub fn line(at: &Line, extracts: &Extracts) -> Line {
    extracts.get(&at.path).map_or(at.clone(), |it| Line { path: it.container.path.clone(), line: it.line(at.line) })
}

/// The other way: a container's line in the first of the copies that has it.
pub fn in_copy(at: Line, extracts: &Extracts) -> Line {
    let mut own = Vec::from_iter(extracts.all().filter(|extract| extract.container.path == at.path));
    own.sort_by_key(|extract| extract.index);
    own.into_iter().find_map(|it| Some(Line { path: it.path.clone(), line: it.line_from(at.line)? })).unwrap_or(at)
}

pub fn error(error: anyhow::Error, extracts: &Extracts) -> anyhow::Error {
    if extracts.is_empty() { error } else { anyhow::anyhow!(words(&format!("{error:#}"), extracts, None)) }
}

fn location(location: &mut Location, extracts: &Extracts) {
    if let Some(extract) = extracts.get(&location.at.path) {
        let (line, columns) = extract.place(location.at.line, location.column..location.end_column);
        location.at = Line { path: extract.container.path.clone(), line };
        (location.column, location.end_column) = (columns.start, columns.end);
    }
}

fn texts_of(finding: &mut Finding) -> impl Iterator<Item = &mut String> {
    let Finding { message, witness, fix, suggestion, pipeline, picture, .. } = finding;
    let timelines = picture.iter_mut().flat_map(|picture| &mut picture.timelines);
    let bars = timelines.flat_map(|it| &mut it.rows).flat_map(|row| &mut row.bars).map(|bar| &mut bar.title);
    let witness = witness.iter_mut().flat_map(|it| [&mut it.launch, &mut it.replay]);
    let summary = fix.iter_mut().map(|fix| &mut fix.summary);
    [message].into_iter().chain(witness).chain(summary).chain(suggestion).chain(pipeline).chain(bars)
}

/// A message with the container's name and lines in place of a copy's. A line with no file is one of `home`.
fn words(text: &str, extracts: &Extracts, home: Option<&Path>) -> String {
    let renumbered = |text: &str, extract: &Extract| {
        let own = |found: &Captures| match found[1].parse().ok().filter(|_| found.get(2).is_none()) {
            Some(line) => extract.line(line).to_string(),
            None => found[0].to_owned(),
        };
        NUMBER.replace_all(text, own).into_owned()
    };
    let lines = LINES.replace_all(text, |found: &Captures| {
        let named = found.get(2).map_or("", |it| it.as_str());
        match named.strip_prefix(" of ").map(Path::new).or(home).and_then(|path| extracts.get(path)) {
            Some(extract) => renumbered(&found[1], extract) + named,
            None => found[0].to_owned(),
        }
    });
    extracts.all().fold(lines.into_owned(), |text, extract| {
        let copy = extract.path.to_string_lossy();
        let mut parts = text.split(&*copy);
        let start = parts.next().unwrap_or_default().to_owned();
        parts.fold(start, |done, rest| {
            let length = rest.strip_prefix(':').map_or(0, |it| 1 + it.bytes().take_while(u8::is_ascii_digit).count());
            format!(
                "{done}{}{}{}",
                extract.container.path.display(),
                renumbered(&rest[..length], extract),
                &rest[length..]
            )
        })
    })
}

/// Puts the patches of the copies into their containers, and withdraws those that do not fit there.
fn patch(report: &mut Report, extracts: &Extracts, units: &[LoweredUnit]) {
    loop {
        let mut changed = BTreeMap::new();
        for (extract, new) in report.patched.iter().filter_map(|(path, new)| Some((extracts.get(path)?, new))) {
            let container = &extract.container;
            changed.entry(&container.path).or_insert((container, BTreeMap::new())).1.insert(extract.index, &new[..]);
        }
        let patched =
            BTreeMap::from_iter(changed.into_iter().map(|(path, (it, texts))| (path.clone(), it.patched(&texts))));
        let why = |it: &Extract| patched.get(&it.container.path)?.1.get(&it.index).copied();
        match extracts.all().find_map(|extract| Some((extract, why(extract)?))) {
            Some((extract, why)) => withdraw(report, extract, why, units),
            None => {
                report.patched.retain(|path, _| extracts.get(path).is_none());
                return report.patched.extend(patched.into_iter().map(|(path, (text, _))| (path, text)));
            }
        }
    }
}

/// A patch was checked as a whole, so its parts in headers go too, and those in the headers' other users.
fn withdraw(report: &mut Report, extract: &Extract, why: Unwritable, units: &[LoweredUnit]) {
    let files: Paths = includes::closure(&[extract.path.clone()].into(), |path| {
        let readers = units.iter().map(|it| it.unit.sources()).filter(|read| read.contains_key(path));
        readers.filter(|_| report.patched.contains_key(path)).flat_map(|read| read.keys().cloned()).collect()
    });
    report.patched.retain(|path, _| !files.contains(path));
    for finding in report.findings.iter_mut().filter(|it| it.locations.iter().any(|own| files.contains(&own.at.path))) {
        if let Some(fix) = finding.fix.take() {
            let advice = format!("{}; this is not written into the Python string, because {why}", fix.summary);
            (finding.suggestion, finding.saving) = (Some(advice), None);
        }
    }
}
