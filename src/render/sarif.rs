//! SARIF 2.1.0, as GitHub's code scanning reads it.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};

use super::Checkout;
use crate::baseline::Identity;
use crate::manual;
use crate::report::{Line, Location, REDUNDANT_BARRIER, RULES, Report};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
const ERRORS: [&str; 4] = ["data-race", "barrier-divergence", "out-of-bounds", "contract"];

pub fn render(report: &Report) -> Value {
    let (checkout, mut seen) = (Checkout::find(), BTreeMap::<String, u32>::new());
    let results = report.alike().filter_map(|alike| {
        let (finding, primary) = (&alike[0], alike[0].primary()?);
        let fingerprint = Identity::of(finding, &checkout.root, |at| report.code(at)).fingerprint();
        let occurrence = *seen.entry(fingerprint.clone()).and_modify(|count| *count += 1).or_insert(1);
        let others = finding.locations.iter().filter(|other| !std::ptr::eq(*other, primary));
        let related = (1..).zip(others).map(|(id, other)| {
            let mut related = location(report, &checkout, other);
            related["id"] = json!(id);
            related
        });
        Some(json!({
            "ruleId": finding.rule,
            "ruleIndex": RULES.iter().position(|rule| *rule == finding.rule).map_or(-1, |at| at as i64),
            "level": finding.level.word(),
            "message": message(&super::in_words(alike)),
            "locations": [location(report, &checkout, primary)],
            "relatedLocations": related.collect::<Vec<_>>(),
            "partialFingerprints": {"primaryLocationLineHash": format!("{fingerprint}:{occurrence}")},
        }))
    });
    let notice = |level: &str, at: Option<&Line>, text: &str| json!({"level": level, "message": message(text), "locations": Vec::from_iter(at.map(|at| line(&checkout, at)))});
    let mut notices = Vec::from_iter(super::gaps(report).map(|(at, why)| notice("warning", Some(&at), &why)));
    // A kernel that stops short among others that were analysed is only a warning.
    let has_result = report.kernels.is_empty() || report.kernels.iter().any(|kernel| kernel.complete);
    let is_successful = report.failed_files().next().is_none() && has_result;
    notices.extend(super::omissions(report).iter().map(|it| notice("note", Some(&it.at), &it.to_string())));
    notices.extend(report.warnings.iter().map(|warning| notice("warning", None, warning)));
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "cufix", "semanticVersion": env!("CARGO_PKG_VERSION"), "rules": RULES.map(rule)}},
            "invocations": [{"executionSuccessful": is_successful, "toolExecutionNotifications": notices}],
            "columnKind": "utf16CodeUnits",
            "results": results.collect::<Vec<_>>(),
        }],
    })
}

fn rule(name: &str) -> Value {
    let (help, meaning) = (manual::explanation(name), manual::meaning(name));
    let level = if ERRORS.contains(&name) {
        "error"
    } else if name == REDUNDANT_BARRIER {
        "warning"
    } else {
        "note"
    };
    json!({
        "id": name,
        "shortDescription": {"text": meaning},
        "fullDescription": {"text": meaning},
        "help": {"text": help, "markdown": help},
        "defaultConfiguration": {"level": level},
    })
}

/// Brackets would start a link, and braces a placeholder.
fn message(text: &str) -> Value {
    json!({"text": text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]").replace('{', "{{").replace('}', "}}")})
}

fn line(checkout: &Checkout, at: &Line) -> Value {
    let uri = percent_encode(checkout.path(&at.path).as_os_str().as_bytes(), ESCAPED).to_string();
    json!({"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": at.line.max(1)}}})
}

fn location(report: &Report, checkout: &Checkout, location: &Location) -> Value {
    let ([start, end], mut value) = (super::columns(report, location), line(checkout, &location.at));
    value["message"] = message(&location.label);
    let region = &mut value["physicalLocation"]["region"];
    (region["startColumn"], region["endLine"], region["endColumn"]) =
        (json!(start), json!(location.at.line.max(1)), json!(end.max(start + 1)));
    value
}
