//! One self-contained page. It has no script, and every text goes through maud's escaping.

use std::collections::BTreeSet;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::format::{Format, RenderOptions};
use super::{timeline, words};
use crate::report::groups::FindingGroup;
use crate::report::picture::{Picture, Plots};
use crate::report::{Location, Report, coverage};

const STYLE: &str = include_str!("page.css");
const CONTEXT_LINES: u32 = 1;

pub const FORMAT: Format = Format {
    has_pictures: true,
    ..Format::new("html", "One self-contained page, with a picture of each race", render)
};

fn render(report: &Report, options: &RenderOptions) -> String {
    let (shown, notes) = options.select(report);
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { "cufix report" }
                style { (PreEscaped(STYLE)) }
            }
            body {
                h1 { "cufix report" }
                p { (words::summary(report)) }
                (kernels(report))
                @for (at, why) in coverage::gaps(report) { p .incomplete { (at.to_string()) ": " (why) } }
                @for omission in coverage::omissions(report) { p .faint { (omission.to_string()) } }
                @for warning in &report.warnings { p .incomplete { (warning) } }
                @for group in &shown { (finding(report, group)) }
                @if !notes.is_empty() {
                    details .notes {
                        summary { (words::counted(notes.len(), "note")) }
                        @for group in &notes { (finding(report, group)) }
                    }
                }
            }
        }
    };
    page.into_string() + "\n"
}

fn kernels(report: &Report) -> Markup {
    html! {
        table {
            tr { th { "Kernel" } th { "Location" } th { "Status" } th { "Launch" } }
            @for kernel in &report.kernels {
                tr {
                    td { code { (kernel.name) } }
                    td { (kernel.path.display().to_string()) ":" (kernel.line) }
                    td class=(kernel.status.word()) title=[&kernel.reason] { (kernel.status.word()) }
                    td .faint {
                        details {
                            summary { (words::counted(kernel.assumptions.len(), "assumption")) }
                            @for assumption in &kernel.assumptions { div { (assumption) } }
                        }
                    }
                }
            }
        }
    }
}

fn finding(report: &Report, group: &FindingGroup) -> Markup {
    let finding = group.shown();
    let places = finding.locations.iter().flat_map(|location| std::iter::once(&location.at).chain(&location.callers));
    let paths: BTreeSet<_> = places.map(|at| &at.path).filter(|_| finding.fix.is_some()).collect();
    html! {
        section {
            h2 { span class=(finding.level.word()) { (finding.level.word()) "[" (finding.rule) "]" } " " (finding.message) }
            @for location in &finding.locations { (excerpt(report, location)) }
            table {
                tr { th { "kernel" } td { code { (group.kernels()) } } }
                @for (name, text) in words::details(finding) { tr { th { (name) } td { (text) } } }
            }
            @if let Some(drawn) = group.findings().find_map(|finding| finding.picture.as_ref()) { (picture(drawn)) }
            @for text in paths.into_iter().map(|path| report.diff_of(path)).filter(|text| !text.is_empty()) { (diff(text)) }
        }
    }
}

fn excerpt(report: &Report, location: &Location) -> Markup {
    let (at, lossy) = (location.at.line, |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned());
    html! {
        div .faint { (location.at.to_string()) ": " (location.label) }
        @if let Some(text) = report.texts.get(&location.at.path) {
            pre {
                @for line in at.saturating_sub(CONTEXT_LINES).max(1)..=at.saturating_add(CONTEXT_LINES).min(text.line_count()) {
                    @let columns = if line == at { [location.column, location.end_column.max(location.column)] } else { [1; 2] };
                    @let [start, from, to] = [1, columns[0], columns[1]].map(|column| text.offset(line, column));
                    span .faint { (format!("{line:>4}  ")) }
                    (lossy(&text.bytes[start..from]))
                    mark { (lossy(&text.bytes[from..to])) }
                    (lossy(&text.bytes[to..text.line_end(line)])) "\n"
                }
            }
        }
    }
}

fn diff(text: &[u8]) -> Markup {
    let class = |line: &str| match line.as_bytes() {
        [b'+', ..] => "added",
        [b'-', ..] => "removed",
        [b'@', ..] => "hunk",
        _ => "",
    };
    html! {
        h3 { "The patch to this file" }
        pre { @for line in String::from_utf8_lossy(text).lines() { span class=(class(line)) { (line) } "\n" } }
    }
}

fn picture(picture: &Picture) -> Markup {
    let Some(before @ Plots { threads, bytes, .. }) = &picture.before else {
        let titled = ["Before", "After the patch"].into_iter().zip(&picture.timelines);
        return html! { (timeline::legend()) @for (title, it) in titled { (timeline::draw(title, it)) } };
    };
    html! {
        h3 { "Accesses to " code { (picture.variable) } ", one plot for each barrier interval" }
        div .faint {
            (threads) " threads downwards, bytes " (bytes.start) " to " (bytes.end.saturating_sub(1)) " across. "
            span .read { "■" } " read " span .write { "■" } " write " span .conflict { "■" } " conflict"
        }
        (plots("Before", before))
        @if let Some(after) = &picture.after { (plots("After the patch", after)) }
    }
}

fn plots(title: &str, plots: &Plots) -> Markup {
    html! {
        h3 { (title) " " span .faint { "(" (plots.intervals.len()) " of " (plots.interval_count) " intervals that touch it)" } }
        div .plots {
            @for (number, paths) in &plots.intervals {
                figure {
                    svg viewBox=(format!("0 0 {} {}", plots.size[0], plots.size[1])) preserveAspectRatio="none" role="img"
                        aria-label="threads against addresses" {
                        @for (path, class) in paths.iter().zip(["read", "write", "conflict"]) {
                            @if !path.is_empty() { path class=(class) d=(path) {} }
                        }
                    }
                    figcaption { "after " (words::counted(*number as usize, "barrier")) }
                }
            }
        }
    }
}
