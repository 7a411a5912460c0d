//! The title, body and commit message for a patch. Text from the source stands only in code spans.

use std::collections::BTreeSet;
use std::path::Path;

use crate::baseline;
use crate::options::Job;
use crate::render::{self, counted, kernel_names};
use crate::report::{Finding, Report, Status};

/// GitHub's limit is 65,536 characters; the rest is for the closing lines.
const MAX_BODY_BYTES: usize = 64_000;
const MAX_SPAN_CHARACTERS: usize = 1_500;
const MAX_REMEMBERED: usize = 1_500;
const MARK: &str = "<!-- cufix 1 ";
const WITHDRAWN: &str = "withdrawn";

pub struct Proposal {
    /// The same for the same changes, wherever in their files they lie.
    pub id: String,
    pub title: String,
    pub body: String,
}

/// What the first line of one of the bot's pull requests says.
#[derive(Default)]
pub struct Memory {
    pub id: String,
    pub findings: Vec<String>,
    /// See [`super::scope`].
    pub marks: BTreeSet<String>,
}

impl Memory {
    pub fn of(body: &str) -> Memory {
        let words = body.strip_prefix(MARK).and_then(|rest| rest.split_once("-->")).unwrap_or_default().0;
        let mut words = words.split_whitespace().map(str::to_owned);
        let id = words.next().unwrap_or_default();
        let (marks, findings): (Vec<_>, _) = words.partition(|word| word.contains(':'));
        Memory { id, findings, marks: marks.into_iter().collect() }
    }

    /// Whether the bot closed it, and not a person.
    pub fn is_withdrawn(&self) -> bool {
        self.id == WITHDRAWN
    }
}

pub fn withdrawal() -> String {
    format!("{MARK}{WITHDRAWN} -->\ncufix closed this pull request: the base branch no longer needs its changes.\n")
}

impl Proposal {
    pub fn new(report: &Report, job: Job, root: &Path, marks: &[String]) -> Proposal {
        let lines = report.patch.split(|&byte| byte == b'\n').filter(|line| !line.starts_with(b"@@"));
        let id = format!("{:016x}", xxhash_rust::xxh3::xxh3_64(&lines.collect::<Vec<_>>().join(&b'\n')));
        let mended: Vec<&[Finding]> = report.alike().filter(|alike| alike[0].fix.is_some()).collect();
        let known = baseline::identities(mended.iter().copied().flatten(), root, |at| report.code(at));
        let known = known.iter().take(MAX_REMEMBERED).map(baseline::Identity::fingerprint);
        let known: Vec<String> = known.chain(marks.iter().take(MAX_REMEMBERED).cloned()).collect();
        let (title, opening) = match job {
            Job::Bugs => (
                format!("Fix {} in CUDA kernels", counted(mended.len(), "synchronization bug")),
                "cufix simulated this repository's kernels and found the bugs below. It compiled the patched source and \
                 searched it again. Nothing was run on a GPU.",
            ),
            Job::Redundant => (
                format!("Remove {} from CUDA kernels", counted(mended.len(), "redundant barrier")),
                "cufix proved that nothing needs the barriers below, for the launches and the build that it could see. \
                 `// cufix: keep` keeps one.",
            ),
        };
        let mut body = format!("{MARK}{id} {} -->\n{opening}\n", known.join(" "));
        for (done, alike) in mended.iter().enumerate() {
            let section = section(report, done + 1, alike);
            if body.len() + section.len() > MAX_BODY_BYTES {
                body += &format!(
                    "\nThe patch also mends {}, with no room here.\n",
                    counted(mended.len() - done, "more finding")
                );
                break;
            }
            body += &section;
        }
        let unseen = render::gaps(report).count() + render::omissions(report).len();
        if unseen > 0 {
            body += &format!("\nThe run's log lists {} that cufix could not analyse.\n", counted(unseen, "piece"));
        }
        body += "\nIf you close this pull request, cufix will not propose these changes again. \
                 If you push to its branch, cufix leaves it alone.\n";
        Proposal { id, title, body }
    }

    pub fn trailer(&self) -> String {
        format!("Cufix-Patch: {}", self.id)
    }
}

fn section(report: &Report, number: usize, alike: &[Finding]) -> String {
    let finding = &alike[0];
    let kernels = span(&kernel_names(alike.iter().map(|finding| &finding.kernel)));
    let mut text = format!("\n### {number}. {} in {kernels}\n\n{}\n\n", finding.rule, span(&finding.message));
    for location in &finding.locations {
        text += &format!(
            "- {}: {}\n  - {}\n",
            span(&location.at.to_string()),
            span(&report.code(&location.at)),
            span(&location.label)
        );
    }
    if let Some(witness) = &finding.witness {
        text += &format!("- Launch: {}\n- Replay: {}\n", span(&witness.launch), span(&witness.replay));
    }
    if let Some(fix) = &finding.fix {
        let evidence =
            if fix.evidence == Status::Proved { "**proved**" } else { "**tested** by simulation, not proved" };
        text += &format!("- Change: {}\n- Evidence: {evidence}\n", span(&fix.summary));
    }
    text
}

/// Markdown and mentions mean nothing in a code span, and nothing in the text can end this one.
fn span(text: &str) -> String {
    let mut kept: String =
        text.chars().take(MAX_SPAN_CHARACTERS).map(|c| if c.is_control() { ' ' } else { c }).collect();
    kept.extend(text.chars().nth(MAX_SPAN_CHARACTERS).map(|_| '…'));
    let fence = "`".repeat(1 + kept.split(|c| c != '`').map(str::len).max().unwrap_or(0));
    let pad = if kept.contains('`') || kept.is_empty() { " " } else { "" };
    format!("{fence}{pad}{kept}{pad}{fence}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::{Fix, Level, Location};

    #[test]
    fn text_cannot_leave_its_span() {
        assert_eq!(span("a `` @all\n# b"), "``` a `` @all # b ```");
    }

    #[test]
    fn a_long_body_is_cut_to_the_limit() {
        let finding = |line| Finding {
            rule: "data-race".to_owned(),
            level: Level::Error,
            kernel: format!("k{line}{}", "é".repeat(5000)),
            message: String::new(),
            locations: vec![Location::new(
                &cufix_ir::Place { path: Path::new("k.cu").into(), line, column: 1 },
                String::new(),
                true,
            )],
            witness: None,
            fix: Some(Fix { summary: String::new(), evidence: Status::Tested }),
            suggestion: None,
            picture: None,
        };
        let report = Report { findings: (1..2000).map(finding).collect(), ..Report::default() };
        let body = Proposal::new(&report, Job::Bugs, Path::new("/"), &[]).body;
        assert!(body.len() <= 65_536 && body.contains("more findings"), "{}", body.len());
    }
}
