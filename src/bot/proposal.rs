//! The title, body and commit message for a patch. Text from the source stands only in code spans.

use std::collections::BTreeSet;
use std::path::Path;

use super::markdown::{MAX_BODY_BYTES, code_span};
use crate::cli::options::Job;
use crate::render::words;
use crate::report::fingerprint::{self, FindingKey};
use crate::report::groups::{self, FindingGroup};
use crate::report::{Report, Status, coverage};

const MAX_DIGESTS: usize = 1_500;
const METADATA_START: &str = "<!-- cufix 1 ";
const WITHDRAWN: &str = "withdrawn";

pub struct Proposal {
    /// The same for the same changes, wherever in their files they lie.
    pub id: String,
    pub title: String,
    pub body: String,
}

/// The state that the bot stores in the first line of a pull request's body.
#[derive(Default)]
pub struct Metadata {
    pub id: String,
    /// The fingerprints of the findings that the patch fixes.
    pub findings: Vec<String>,
    /// See [`super::open_request`].
    pub digests: BTreeSet<String>,
}

impl Metadata {
    pub fn of(body: &str) -> Metadata {
        let words = body.strip_prefix(METADATA_START).and_then(|rest| rest.split_once("-->")).unwrap_or_default().0;
        let mut words = words.split_whitespace().map(str::to_owned);
        let id = words.next().unwrap_or_default();
        let (digests, findings): (Vec<_>, _) = words.partition(|word| word.contains(':'));
        Metadata { id, findings, digests: digests.into_iter().collect() }
    }

    /// Whether the bot closed it, and not a person.
    pub fn is_withdrawn(&self) -> bool {
        self.id == WITHDRAWN
    }
}

pub fn withdrawal() -> String {
    format!(
        "{METADATA_START}{WITHDRAWN} -->\ncufix closed this pull request: the base branch no longer needs its changes.\n"
    )
}

impl Proposal {
    pub fn new(report: &Report, job: Job, root: &Path, digests: &[String]) -> Proposal {
        let lines = report.patch.split(|&byte| byte == b'\n').filter(|line| !line.starts_with(b"@@"));
        let id = format!("{:016x}", xxhash_rust::xxh3::xxh3_64(&lines.collect::<Vec<_>>().join(&b'\n')));
        let fixed = Vec::from_iter(groups::of(report).into_iter().filter(|group| group.shown().fix.is_some()));
        let known = fingerprint::keys(fixed.iter().flat_map(FindingGroup::findings), root, |at| report.code(at));
        let known = known.iter().take(MAX_DIGESTS).map(FindingKey::fingerprint);
        let known: Vec<String> = known.chain(digests.iter().take(MAX_DIGESTS).cloned()).collect();
        let (title, opening) = match job {
            Job::Bugs => (
                format!("Fix {} in CUDA kernels", words::counted(fixed.len(), "synchronization bug")),
                "cufix simulated this repository's kernels and found the bugs below. It compiled the patched source and \
                 searched it again. Nothing was run on a GPU.",
            ),
            Job::Redundant => (
                format!("Remove {} from CUDA kernels", words::counted(fixed.len(), "redundant barrier")),
                "cufix proved that nothing needs the barriers below, for the launches and the build that it could see. \
                 `// cufix: keep` keeps one.",
            ),
        };
        let mut body = format!("{METADATA_START}{id} {} -->\n{opening}\n", known.join(" "));
        for (done, group) in fixed.iter().enumerate() {
            let section = section(report, done + 1, group);
            if body.len() + section.len() > MAX_BODY_BYTES {
                body += &format!(
                    "\nThe patch also fixes {}, with no room here.\n",
                    words::counted(fixed.len() - done, "more finding")
                );
                break;
            }
            body += &section;
        }
        let unanalysed = coverage::gaps(report).count() + coverage::omissions(report).len();
        if unanalysed > 0 {
            body += &format!(
                "\nThe run's log lists {} that cufix could not analyse.\n",
                words::counted(unanalysed, "piece")
            );
        }
        body += "\nIf you close this pull request, cufix will not propose these changes again. \
                 If you push to its branch, cufix leaves it alone.\n";
        Proposal { id, title, body }
    }

    pub fn trailer(&self) -> String {
        format!("Cufix-Patch: {}", self.id)
    }
}

fn section(report: &Report, number: usize, group: &FindingGroup) -> String {
    let finding = group.shown();
    let kernels = code_span(&group.kernels());
    let mut text = format!("\n### {number}. {} in {kernels}\n\n{}\n\n", finding.rule, code_span(&finding.message));
    for location in &finding.locations {
        text += &format!(
            "- {}: {}\n  - {}\n",
            code_span(&location.at.to_string()),
            code_span(&report.code(&location.at)),
            code_span(&location.label)
        );
    }
    if let Some(witness) = &finding.witness {
        text += &format!("- Launch: {}\n- Replay: {}\n", code_span(&witness.launch), code_span(&witness.replay));
    }
    if let Some(fix) = &finding.fix {
        let evidence =
            if fix.evidence == Status::Proved { "**proved**" } else { "**tested** by simulation, not proved" };
        text += &format!("- Change: {}\n- Evidence: {evidence}\n", code_span(&fix.summary));
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::{Finding, Fix, Location, Rule};

    #[test]
    fn a_long_body_is_cut_to_the_limit() {
        let finding = |line| {
            let at = cufix_ir::Location { path: Path::new("k.cu").into(), line, column: 1 };
            let (kernel, locations) =
                (format!("k{line}{}", "é".repeat(5000)), vec![Location::new(&at, String::new(), true)]);
            let fix = Some(Fix { summary: String::new(), evidence: Status::Tested });
            Finding { fix, ..Finding::new(Rule::DataRace, kernel, String::new(), locations) }
        };
        let report = Report { findings: (1..2000).map(finding).collect(), ..Report::default() };
        let body = Proposal::new(&report, Job::Bugs, Path::new("/"), &[]).body;
        assert!(body.len() <= 65_536 && body.contains("more findings"), "{}", body.len());
    }
}
