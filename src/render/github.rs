//! Workflow commands, which GitHub Actions shows as annotations.

use super::Checkout;
use crate::report::{Level, Line, Report};

pub fn render(report: &Report) -> String {
    let (mut lines, checkout) = (Vec::new(), Checkout::find());
    let place = |at: &Line| format!("file={},line={}", property(&checkout.path(&at.path).to_string_lossy()), at.line);
    for alike in report.alike() {
        let (finding, Some(location)) = (&alike[0], alike[0].primary()) else { continue };
        let level = if finding.level == Level::Note { "notice" } else { finding.level.word() };
        let [start, end] = super::columns(report, location);
        let (place, rule) = (place(&location.at), property(&finding.rule));
        lines.push(format!(
            "::{level} {place},col={start},endColumn={end},title=cufix {rule}::{}",
            data(&super::in_words(alike))
        ));
    }
    lines.extend(super::gaps(report).map(|(at, why)| format!("::warning {},title=cufix::{}", place(&at), data(&why))));
    let omissions = super::omissions(report).into_iter();
    lines.extend(omissions.map(|it| format!("::notice {},title=cufix::{}", place(&it.at), data(&it.to_string()))));
    lines.extend(report.warnings.iter().map(|warning| format!("::warning title=cufix::{}", data(warning))));
    lines.push(anstream::adapter::strip_str(&super::text::summary(report)).to_string());
    lines.join("\n") + "\n"
}

fn data(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
