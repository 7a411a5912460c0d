//! Workflow commands, which GitHub Actions shows as annotations.

use super::checkout::{self, Checkout};
use super::format::{Format, RenderOptions};
use super::words;
use crate::report::{Level, Line, Report, coverage};

pub const FORMAT: Format = Format::new("github", "Annotations for GitHub Actions", render);

fn render(report: &Report, options: &RenderOptions) -> String {
    let (mut lines, checkout) = (Vec::new(), Checkout::find());
    let place = |at: &Line| format!("file={},line={}", property(&checkout.path(&at.path).to_string_lossy()), at.line);
    let (shown, notes) = options.select(report);
    for group in &shown {
        let (finding, Some(location)) = (group.shown(), group.shown().primary()) else { continue };
        let level = if finding.level == Level::Note { "notice" } else { finding.level.word() };
        let [start, end] = checkout::columns(report, location);
        let (place, rule) = (place(&location.at), property(&finding.rule));
        lines.push(format!(
            "::{level} {place},col={start},endColumn={end},title=cufix {rule}::{}",
            data(&words::plain_text(group))
        ));
    }
    lines.extend(words::note_summary(&notes).map(|counts| format!("::notice title=cufix::notes: {}", data(&counts))));
    lines.extend(
        coverage::gaps(report).map(|(at, why)| format!("::warning {},title=cufix::{}", place(&at), data(&why))),
    );
    let omissions = coverage::omissions(report).into_iter();
    lines.extend(omissions.map(|it| format!("::notice {},title=cufix::{}", place(&it.at), data(&it.to_string()))));
    lines.extend(report.warnings.iter().map(|warning| format!("::warning title=cufix::{}", data(warning))));
    lines.push(words::summary(report));
    lines.join("\n") + "\n"
}

fn data(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
