//! The report for people. It is always styled; the stream drops the styles unless it is a terminal.

use annotate_snippets::renderer::{AnsiColor, Style};
use annotate_snippets::{Annotation, AnnotationKind, Group, Origin, Renderer, Snippet};
use cufix_rewrite::Text;

use super::omissions::{MAX_LISTED, omissions};
use crate::report::{Condition, FileStatus, Finding, Kernel, Level, Location, Report, Standing, Status};

const BOLD: Style = Style::new().bold();

pub fn render(report: &Report, lists_kernels: bool) -> String {
    let mut sections: Vec<String> = report.alike().map(|alike| render_finding(report, alike)).collect();
    let kernels: Vec<String> = report.kernels.iter().filter(|_| lists_kernels).map(kernel_entry).collect();
    sections.extend(report.conditions.chunk_by(|a, b| a.kernel == b.kernel).map(|own| conditions(report, own)));
    sections.extend([patch(&report.patch), kernels.join("\n"), limits(report).join("\n"), summary(report)]);
    sections.retain(|section| !section.is_empty());
    sections.join("\n\n") + "\n"
}

pub fn beside_diff(report: &Report) -> String {
    limits(report).into_iter().chain([summary(report)]).map(|line| line + "\n").collect()
}

pub fn kernel_names<'a>(mut names: impl ExactSizeIterator<Item = &'a String>) -> String {
    let first = names.next().cloned().unwrap_or_default();
    if names.len() == 0 { first } else { format!("{first} and {} more", names.len()) }
}

fn render_finding(report: &Report, alike: &[Finding]) -> String {
    let finding = &alike[0];
    let level = match finding.level {
        Level::Error => annotate_snippets::Level::ERROR,
        Level::Warning => annotate_snippets::Level::WARNING,
        Level::Note => annotate_snippets::Level::NOTE,
    };
    let mut group = Group::with_title(level.primary_title(&finding.message).id(&finding.rule));
    let mut locations: Vec<&Location> = finding.locations.iter().collect();
    locations.sort_by_key(|location| !location.is_primary);
    for same_file in locations.chunk_by(|a, b| a.at.path == b.at.path) {
        let at = &same_file[0].at;
        let path = at.path.to_string_lossy();
        group = match report.texts.get(&at.path) {
            Some(source) => {
                let marks = same_file.iter().map(|location| annotation(source, location));
                group.element(Snippet::source(readable(&source.bytes)).path(path).annotations(marks))
            }
            None => group.element(Origin::path(path).line(at.line as usize)),
        };
    }
    let kernels = ("kernel", kernel_names(alike.iter().map(|finding| &finding.kernel)));
    let notes = std::iter::once(kernels).chain(finding.details());
    group = group.elements(notes.map(|(name, text)| annotate_snippets::Level::NOTE.with_name(name).message(text)));
    Renderer::styled().render(&[group])
}

/// Bytes that are not UTF-8 are only shown this way; the patch keeps them.
fn readable(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)).into_owned()
}

fn annotation<'a>(source: &Text, location: &'a Location) -> Annotation<'a> {
    let [start, end] = [location.column, location.end_column]
        .map(|column| readable(&source.bytes[..source.offset(location.at.line, column)]).len());
    let kind = if location.is_primary { AnnotationKind::Primary } else { AnnotationKind::Context };
    kind.span(start..end.max(start)).label(&location.label)
}

fn patch(patch: &[u8]) -> String {
    let text = String::from_utf8_lossy(patch);
    let lines = text.lines().map(|line| {
        let style = match line.as_bytes() {
            _ if line.starts_with("--- a/") || line.starts_with("+++ b/") => BOLD,
            [b'+', ..] => AnsiColor::Green.on_default(),
            [b'-', ..] => AnsiColor::Red.on_default(),
            [b'@', ..] => AnsiColor::Cyan.on_default(),
            _ => Style::new(),
        };
        format!("{style}{}{style:#}", printable(line))
    });
    lines.collect::<Vec<_>>().join("\n")
}

/// Text from a source file must not drive the terminal.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\t', "\u{fffd}")
}

fn headed(heading: &str, colour: AnsiColor, text: &str) -> String {
    let style = colour.on_default().bold();
    format!("{style}{heading}{style:#}: {}", printable(text))
}

fn kernel_entry(kernel: &Kernel) -> String {
    let title = format!("{}:{}: {}", kernel.path.display(), kernel.line, kernel.name);
    let reason = kernel.reason.iter().map(|reason| format!("\n  because {}", printable(reason)));
    let assumptions = kernel.assumptions.iter().map(|fact| format!("\n  assuming {}", printable(fact)));
    headed(kernel.status.word(), AnsiColor::Blue, &title) + &reason.chain(assumptions).collect::<String>()
}

/// What `cufix verify` found out about one kernel.
fn conditions(report: &Report, own: &[Condition]) -> String {
    let mut text = format!("{BOLD}{}{BOLD:#}", printable(&own[0].kernel));
    for (at, condition) in own.iter().enumerate() {
        let (heading, colour) = match condition.status {
            Standing::ProvedForEverySize => ("proved for every size", AnsiColor::Green),
            Standing::ProvedForThisLaunch => ("proved for this launch", AnsiColor::Green),
            Standing::Unknown => ("unknown", AnsiColor::Yellow),
            Standing::Refuted => ("refuted", AnsiColor::Red),
        };
        text += &format!("\n  {}", headed(heading, colour, &format!("{}: {}", condition.at, condition.text)));
        let is_last = own.get(at + 1).is_none_or(|next| next.reason != condition.reason);
        text.extend(condition.reason.iter().filter(|_| is_last).map(|why| format!("\n  because {}", printable(why))));
    }
    let schedules = own.iter().map(|condition| condition.schedules).max().filter(|&count| count > 0);
    text.extend(schedules.map(|count| format!("\n  {} explored", counted(count as usize, "schedule"))));
    let assumptions = report.kernels.iter().filter(|it| it.name == own[0].kernel).flat_map(|it| &it.assumptions);
    text + &assumptions.map(|fact| format!("\n  assuming {}", printable(fact))).collect::<String>()
}

fn failures(report: &Report) -> Vec<String> {
    let why = |reason: &Option<String>| reason.clone().unwrap_or_default();
    let files = report.files.iter().filter(|file| file.status == FileStatus::Failed).map(|file| {
        let (path, reason) = (format!("{}:", file.path.display()), why(&file.reason));
        headed("failed", AnsiColor::Red, &if reason.starts_with(&path) { reason } else { format!("{path} {reason}") })
    });
    let is_told =
        |kernel: &Kernel| report.conditions.iter().any(|it| it.kernel == kernel.name && it.reason == kernel.reason);
    let incomplete: Vec<_> = report.kernels.iter().filter(|kernel| !kernel.complete && !is_told(kernel)).collect();
    let kernels = incomplete.chunk_by(|a, b| (&a.path, &a.reason) == (&b.path, &b.reason)).map(|alike| {
        let (first, names) = (alike[0], kernel_names(alike.iter().map(|kernel| &kernel.name)));
        let text = format!("{}:{}: {names}: {}", first.path.display(), first.line, why(&first.reason));
        headed("incomplete", AnsiColor::Yellow, &text)
    });
    files.chain(kernels).collect()
}

/// All that the analysis did not see.
fn limits(report: &Report) -> Vec<String> {
    let mut lines = Vec::new();
    for alike in omissions(report).chunk_by(|a, b| a.kind == b.kind) {
        let mut items: Vec<String> = alike.iter().map(|omission| omission.text.clone()).collect();
        if items.len() > MAX_LISTED + 1 {
            let rest = items.split_off(MAX_LISTED).len();
            items.push(format!("and {rest} more; --format json lists them all"));
        }
        lines.extend(items.iter().map(|item| headed(alike[0].kind.heading(), AnsiColor::Cyan, item)));
    }
    lines.extend(failures(report));
    lines
}

pub fn summary(report: &Report) -> String {
    let files = counted(report.files.len(), "file");
    let failed = report.files.iter().filter(|file| file.status == FileStatus::Failed).count();
    let files = if failed == 0 { files } else { format!("{files} ({failed} failed)") };
    if report.files.is_empty() {
        return "No CUDA file was found.".to_owned();
    } else if report.kernels.is_empty() {
        return format!("No kernel was {} in {files}.", if failed == 0 { "found" } else { "analysed" });
    }
    let statuses =
        [Status::Proved, Status::Tested, Status::Buggy, Status::Incomplete].into_iter().filter_map(|status| {
            let count = report.kernels.iter().filter(|kernel| kernel.status == status).count();
            (count > 0).then(|| format!("{count} {}", status.word()))
        });
    let levels = [(Level::Error, "error"), (Level::Warning, "warning"), (Level::Note, "note")];
    let levels = levels.into_iter().filter_map(|(level, word)| {
        let count = report.findings.iter().filter(|finding| finding.level == level).count();
        (count > 0 || level == Level::Error).then(|| counted(count, word))
    });
    let ignored = (report.ignored > 0).then(|| format!("{} ignored", report.ignored));
    let known = (report.known > 0).then(|| format!("{} in the baseline", report.known));
    let mut text = format!(
        "{BOLD}{} in {files}: {}. {}.{BOLD:#}",
        counted(report.kernels.len(), "kernel"),
        statuses.collect::<Vec<_>>().join(", "),
        levels.chain(ignored).chain(known).collect::<Vec<_>>().join(", "),
    );
    if !report.patch.is_empty() {
        let fixes = counted(report.findings.iter().filter(|finding| finding.fix.is_some()).count(), "finding");
        text += &match (report.written, report.left().count()) {
            (false, _) => format!("\nThe patch mends {fixes}; --write applies it."),
            (true, 0) => format!("\nApplied the patch, which mends {fixes}."),
            (true, left) => format!("\nApplied the patch, which mends {fixes} and leaves {left}."),
        };
    }
    text
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
