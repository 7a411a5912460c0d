//! Folds the findings that a reader would take for one.
//!
//! A template, a macro or a helper gives a finding for each kernel that uses it. JSON lists them all; the other formats
//! and the pull requests show each group once.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::model::{Finding, Report};

/// Findings of one rule and level at the same locations, which the patch treats alike. Never empty.
pub struct FindingGroup<'a>(Vec<&'a Finding>);

impl<'a> FindingGroup<'a> {
    /// The finding that is shown. Its fix has the weakest evidence of the group, so that none is overstated.
    pub fn shown(&self) -> &'a Finding {
        self.0[0]
    }

    pub fn findings(&self) -> impl ExactSizeIterator<Item = &'a Finding> {
        self.0.iter().copied()
    }

    /// As in `scan<float> and 3 more`.
    pub fn kernels(&self) -> String {
        first_and_more(self.findings().map(|finding| &finding.kernel))
    }
}

/// Errors first, then warnings, then notes, each in the order of the source.
pub fn of(report: &Report) -> Vec<FindingGroup<'_>> {
    let mut groups: BTreeMap<_, Vec<&Finding>> = BTreeMap::new();
    for finding in &report.findings {
        let fix = finding.fix.as_ref().map(|fix| &fix.summary);
        groups.entry((finding.level, finding.places(), &finding.rule, fix)).or_default().push(finding);
    }
    let sorted = groups.into_values().map(|mut findings| {
        findings.sort_by_key(|finding| Reverse(finding.fix.as_ref().map(|fix| fix.evidence)));
        FindingGroup(findings)
    });
    sorted.collect()
}

/// The first name, and how many more there are.
pub fn first_and_more<'a>(mut names: impl ExactSizeIterator<Item = &'a String>) -> String {
    let first = names.next().cloned().unwrap_or_default();
    if names.len() == 0 { first } else { format!("{first} and {} more", names.len()) }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::report::{Fix, Location, Rule, Status};

    fn finding(rule: Rule, line: u32, kernel: &str, evidence: Option<Status>) -> Finding {
        let at = cufix_ir::Location { path: Path::new("k.cu").into(), line, column: 1 };
        let fix = evidence.map(|evidence| Fix { summary: "insert a barrier".to_owned(), evidence });
        Finding {
            fix,
            ..Finding::new(rule, kernel.to_owned(), String::new(), vec![Location::new(&at, String::new(), true)])
        }
    }

    #[test]
    fn groups_come_by_level_and_overstate_no_fix() {
        let findings = vec![
            finding(Rule::EarlyExit, 1, "note", None),
            finding(Rule::RedundantBarrier, 2, "warning", None),
            finding(Rule::DataRace, 3, "proved", Some(Status::Proved)),
            finding(Rule::DataRace, 3, "unfixed", None),
            finding(Rule::DataRace, 3, "tested", Some(Status::Tested)),
        ];
        let report = Report { findings, ..Report::default() };
        let shown = Vec::from_iter(of(&report).iter().map(FindingGroup::kernels));
        assert_eq!(shown, ["unfixed", "tested and 1 more", "warning", "note"]);
    }
}
