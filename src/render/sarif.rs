//! SARIF 2.1.0, as GitHub's code scanning reads it. It has every note, since its readers filter by level.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};

use super::checkout::{self, Checkout};
use super::format::{Format, RenderOptions};
use super::words;
use crate::report::fingerprint::FindingKey;
use crate::report::{Line, Location, Report, Rule, coverage, groups};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub const FORMAT: Format = Format::new("sarif", "SARIF 2.1.0, for code scanning", render);

fn render(report: &Report, _: &RenderOptions) -> String {
    format!("{:#}\n", document(report))
}

fn document(report: &Report) -> Value {
    let (checkout, mut seen) = (Checkout::find(), BTreeMap::<String, u32>::new());
    let results = groups::of(report).into_iter().filter_map(|group| {
        let (finding, primary) = (group.shown(), group.shown().primary()?);
        let fingerprint = FindingKey::of(finding, &checkout.root, |at| report.code(at)).fingerprint();
        let occurrence = *seen.entry(fingerprint.clone()).and_modify(|count| *count += 1).or_insert(1);
        let others = finding.locations.iter().filter(|other| !std::ptr::eq(*other, primary));
        let related = (1..).zip(others).map(|(id, other)| {
            let mut related = location(report, &checkout, other);
            related["id"] = json!(id);
            related
        });
        Some(json!({
            "ruleId": finding.rule,
            "ruleIndex": Rule::ALL.iter().position(|&rule| finding.rule() == Some(rule)).map_or(-1, |at| at as i64),
            "level": finding.level.word(),
            "message": message(&words::plain_text(&group)),
            "locations": [location(report, &checkout, primary)],
            "relatedLocations": related.collect::<Vec<_>>(),
            "partialFingerprints": {"primaryLocationLineHash": format!("{fingerprint}:{occurrence}")},
        }))
    });
    let notice = |level: &str, at: Option<&Line>, text: &str| {
        let locations = Vec::from_iter(at.map(|at| line(&checkout, at)));
        json!({"level": level, "message": message(text), "locations": locations})
    };
    let mut notices = Vec::from_iter(coverage::gaps(report).map(|(at, why)| notice("warning", Some(&at), &why)));
    // A kernel that stops short among others that were analysed is only a warning.
    let has_result = report.kernels.is_empty() || report.kernels.iter().any(|kernel| kernel.complete);
    let is_successful = report.failed_files().next().is_none() && has_result;
    notices.extend(coverage::omissions(report).iter().map(|it| notice("note", Some(&it.at), &it.to_string())));
    notices.extend(report.warnings.iter().map(|warning| notice("warning", None, warning)));
    let rules: Vec<Value> = Rule::ALL.iter().map(rule).collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "cufix", "semanticVersion": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "invocations": [{"executionSuccessful": is_successful, "toolExecutionNotifications": notices}],
            "columnKind": "utf16CodeUnits",
            "results": results.collect::<Vec<_>>(),
        }],
    })
}

fn rule(rule: &Rule) -> Value {
    let (help, meaning) = (rule.explanation(), rule.summary());
    json!({
        "id": rule.name(),
        "shortDescription": {"text": meaning},
        "fullDescription": {"text": meaning},
        "help": {"text": help, "markdown": help},
        "defaultConfiguration": {"level": rule.level().word()},
    })
}

/// Brackets would start a link, and braces a placeholder.
fn message(text: &str) -> Value {
    let text = text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]");
    json!({"text": text.replace('{', "{{").replace('}', "}}")})
}

fn line(checkout: &Checkout, at: &Line) -> Value {
    let uri = percent_encode(checkout.path(&at.path).as_os_str().as_bytes(), ESCAPED).to_string();
    json!({"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": at.line.max(1)}}})
}

fn location(report: &Report, checkout: &Checkout, location: &Location) -> Value {
    let ([start, end], mut value) = (checkout::columns(report, location), line(checkout, &location.at));
    value["message"] = message(&location.label);
    let region = &mut value["physicalLocation"]["region"];
    (region["startColumn"], region["endLine"], region["endColumn"]) =
        (json!(start), json!(location.at.line.max(1)), json!(end.max(start + 1)));
    value
}
