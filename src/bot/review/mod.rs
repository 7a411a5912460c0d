//! `--suggest`: posts the patch as one review of a pull request, with a suggestion for each fix that its diff can hold.
//!
//! The first line of each comment has a digest of its edits, by which a later run knows what was posted.

mod placement;
mod sets;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use self::placement::{File, Suggestion};
use self::sets::Set;
use super::api::{Api, Reviewed};
use super::markdown::{MAX_BODY_BYTES, code_block, code_span};
use super::{environment, remote};
use crate::cli::values::RepositoryName;
use crate::git::Git;
use crate::render::words;
use crate::report::{Report, Status};
use crate::runtime::console;

const MARK: &str = "<!-- cufix suggestions ";
/// More would bury the pull request. The rest go into the body.
const MAX_COMMENTS: usize = 40;
const MAX_FIXES_LISTED: usize = 5;

pub struct Reviewer {
    api: Api,
    name: RepositoryName,
    number: u64,
    root: PathBuf,
}

/// A set of edits that has not been posted in full.
struct Pending<'a> {
    set: &'a Set<'a>,
    id: String,
    /// `None` if the diff has no place for one of its edits.
    comments: Option<Vec<Value>>,
}

impl Reviewer {
    /// Sends nothing, so that a mistake in the environment shows before the analysis.
    pub fn new(number: u64) -> Result<Reviewer> {
        let token = environment::variable("GITHUB_TOKEN").context("--suggest needs GITHUB_TOKEN")?;
        let here = std::env::current_dir()?;
        let root = Git::root_of(&here).context("--suggest needs to run in a git checkout")?;
        Ok(Reviewer { api: remote::api(&here, Some(token), true)?, name: remote::name_of(&root)?, number, root })
    }

    /// A failure is only a warning: the report has been printed, and decides the exit status.
    pub fn suggest(&self, report: &Report) {
        if report.patched.is_empty() {
            return;
        }
        match self.post(report) {
            Ok(done) => console::notice(format_args!("pull request {}: {done}", self.number)),
            Err(error) => console::notice(format_args!("warning: --suggest: {}", self.api.scrubbed(&error))),
        }
    }

    fn post(&self, report: &Report) -> Result<String> {
        let mut sets = sets::split(report);
        for outside in sets.extract_if(.., |set| set.edits.iter().any(|edit| self.name_of(edit.path).is_none())) {
            let fixes = words::counted(outside.fixes.len(), "finding");
            console::notice(format_args!(
                "warning: --suggest: the fix of {fixes} reaches outside the checkout, and is not posted"
            ));
        }
        let request = self.api.reviewed(&self.name, self.number)?;
        let marks = request.said.iter().filter_map(|body| Some(body.strip_prefix(MARK)?.split_once("-->")?.0));
        let posted = Vec::from_iter(marks.flat_map(str::split_whitespace));
        let (mut ids, mut pending, mut room) = (Ids::default(), Vec::new(), MAX_COMMENTS);
        for set in &sets {
            let id = ids.next("diff", &self.first_file_of(set), sets::digest(&set.edits));
            let comments = self.comments(set, &request, &mut ids, &posted).filter(|all| all.len() <= room);
            if !posted.contains(&id.as_str()) && comments.as_ref().is_none_or(|all| !all.is_empty()) {
                room -= comments.as_ref().map_or(0, Vec::len);
                pending.push(Pending { set, id, comments });
            }
        }
        if pending.is_empty() {
            return Ok("nothing new to suggest".to_owned());
        }
        if !self.api.review(&self.name, self.number, &self.review(&request, &pending))? {
            pending.iter_mut().for_each(|it| it.comments = None);
            self.api.review(&self.name, self.number, &self.review(&request, &pending))?;
        }
        let comments = pending.iter().flat_map(|it| it.comments.iter().flatten()).count();
        let diffs = pending.iter().filter(|it| it.comments.is_none()).count();
        Ok(format!("posted {} and {}", words::counted(comments, "suggestion"), words::counted(diffs, "diff")))
    }

    /// A file's path in the repository. Text from elsewhere must not end up in a pull request.
    fn name_of(&self, path: &Path) -> Option<PathBuf> {
        let name = path.canonicalize().ok()?.strip_prefix(&self.root).ok()?.to_owned();
        name.iter().all(|part| part != ".git").then_some(name)
    }

    fn first_file_of(&self, set: &Set) -> PathBuf {
        set.edits.first().and_then(|edit| self.name_of(edit.path)).unwrap_or_default()
    }

    /// The comments that are still to be posted for a set; `None` unless all of it fits the diff.
    fn comments(&self, set: &Set, request: &Reviewed, ids: &mut Ids, posted: &[&str]) -> Option<Vec<Value>> {
        let mut placed: Vec<(PathBuf, Suggestion)> = Vec::new();
        for edits in set.edits.chunk_by(|a, b| a.path == b.path) {
            let (name, analysed) = (self.name_of(edits[0].path)?, &edits[0].file);
            let patch = request.patches.get(&name)?;
            // A shallow clone may lack the head commit. The hunks then show whether the line numbers agree.
            let head = Git::stored(&self.root, &request.head, &name).unwrap_or_else(|_| analysed.concat());
            placed.extend(File::new(analysed, &head, patch).place(edits)?.into_iter().map(|it| (name.clone(), it)));
        }
        let places = placed.iter().map(|(name, it)| code_span(&format!("{}:{}", name.display(), it.lines.end)));
        let places = Vec::from_iter(places).join(", ");
        let comments = (1..).zip(&placed).filter_map(|(part, (name, Suggestion { lines, text, digest }))| {
            let id = ids.next("edit", name, *digest);
            let mut body = format!("{MARK}{id} -->\n{}\n", fixes(set));
            if placed.len() > 1 {
                body += &format!(
                    "**Part {part} of {}: apply all the parts together** ({places}), as one batch. They were checked \
                     only as a whole, and one alone can leave the code worse than it is.\n\n",
                    placed.len()
                );
            }
            body += &code_block("suggestion", text);
            let mut comment = json!({"path": name.to_string_lossy(), "line": lines.end, "side": "RIGHT", "body": body});
            if lines.len() > 1 {
                (comment["start_line"], comment["start_side"]) = (json!(lines.start + 1), json!("RIGHT"));
            }
            (!posted.contains(&id.as_str())).then_some(comment)
        });
        Some(comments.collect())
    }

    fn review(&self, request: &Reviewed, pending: &[Pending]) -> Value {
        let (mut ids, mut text, mut left_out) = (String::new(), String::new(), 0);
        for Pending { set, id, .. } in pending.iter().filter(|it| it.comments.is_none()) {
            let diff = code_block("diff", &set.diff(|path| self.name_of(path).unwrap_or_default()));
            let section = format!(
                "\n---\n\n{}\nThis cannot be a suggestion here. Apply it whole, with `git apply`:\n\n{diff}",
                fixes(set)
            );
            ids += &format!("{id} ");
            match ids.len() + text.len() + section.len() <= MAX_BODY_BYTES {
                true => text += &section,
                false => left_out += 1,
            }
        }
        if left_out > 0 {
            text += &format!(
                "\nThere is no room here for {}; `cufix --diff` prints the whole patch.\n",
                words::counted(left_out, "more diff")
            );
        }
        let body = format!(
            "{MARK}{ids}-->\ncufix has fixes for what is new in this pull request. Nothing was run on a GPU.\n{text}"
        );
        let comments = Vec::from_iter(pending.iter().flat_map(|it| it.comments.iter().flatten()));
        json!({"commit_id": request.head, "event": "COMMENT", "body": body, "comments": comments})
    }
}

/// Numbers the edits that look alike.
#[derive(Default)]
struct Ids(BTreeMap<String, usize>);

impl Ids {
    /// Stored in pull requests, so it must never change.
    fn next(&mut self, kind: &str, file: &Path, digest: u64) -> String {
        let id = format!(
            "{kind}:{:016x}",
            xxhash_rust::xxh3::xxh3_64_with_seed(file.as_os_str().as_encoded_bytes(), digest)
        );
        let count = self.0.entry(id.clone()).or_default();
        *count += 1;
        format!("{id}:{count}")
    }
}

/// What a set fixes, as a list.
fn fixes(set: &Set) -> String {
    let items = set.fixes.iter().take(MAX_FIXES_LISTED).map(|group| {
        let finding = group.shown();
        let evidence = match finding.fix.as_ref().map(|fix| fix.evidence) {
            Some(Status::Proved) => "**proved**",
            _ => "**tested** by simulation, not proved",
        };
        let (kernels, message) = (code_span(&group.kernels()), code_span(&finding.message));
        format!("- {} in {kernels}: {message}. The fix is {evidence}.\n", finding.rule)
    });
    let more = set.fixes.len().checked_sub(MAX_FIXES_LISTED).filter(|&count| count > 0);
    items.chain(more.map(|count| format!("- and {}\n", words::counted(count, "more finding")))).collect()
}
