//! Where in a pull request's diff an edit can stand as a suggestion.
//!
//! GitHub takes only lines within one hunk, by their numbers in the head commit. The text that was analysed is often
//! that of a merge with the base branch, whose numbers differ.

use std::collections::BTreeMap;
use std::ops::Range;

use cufix_rewrite::stretches;

use super::sets::{self, Edit};

/// Edits that are no further apart become one suggestion, so that one click applies both.
const MAX_GAP: usize = 60;
const MAX_SUGGESTION_BYTES: usize = 30_000;

pub struct Suggestion {
    /// Lines of the head commit, from 0.
    pub lines: Range<usize>,
    /// What takes their place.
    pub text: String,
    pub digest: u64,
}

/// One file of the pull request.
pub struct File {
    /// For each analysed line that a hunk shows: that hunk, and the line's number in the head commit.
    shown: BTreeMap<usize, (usize, usize)>,
    has_crlf: bool,
    /// A checkout may have converted the line ends.
    is_converted: bool,
}

fn bare(line: &[u8]) -> &[u8] {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.strip_suffix(b"\r").unwrap_or(line)
}

/// Each hunk's first line in the head commit, and its lines there.
fn hunks(patch: &str) -> Vec<(usize, Vec<&[u8]>)> {
    let mut hunks: Vec<(usize, Vec<&[u8]>)> = Vec::new();
    for line in patch.split_inclusive('\n') {
        let first = || line.strip_prefix("@@ -")?.split_once(" +")?.1.split([',', ' ']).next()?.parse::<usize>().ok();
        if let Some(first) = first() {
            hunks.push((first.saturating_sub(1), Vec::new()));
        } else if let Some(((_, lines), text)) = hunks.last_mut().zip(line.strip_prefix([' ', '+'])) {
            lines.push(bare(text.as_bytes()));
        }
    }
    hunks
}

impl File {
    /// A hunk that does not agree with `head` is not used.
    pub fn new(analysed: &[&[u8]], head: &[u8], patch: &str) -> File {
        let whole = cufix_rewrite::lines(head);
        let has_crlf = |lines: &[&[u8]]| lines.iter().any(|line| line.ends_with(b"\r\n"));
        let (is_converted, has_crlf) = (has_crlf(analysed) != has_crlf(&whole), has_crlf(&whole));
        let [analysed, head] = [analysed, &whole].map(|lines| Vec::from_iter(lines.iter().map(|line| bare(line))));
        let mut hunks = hunks(patch);
        hunks.retain(|(first, lines)| head.get(*first..).is_some_and(|rest| rest.starts_with(lines)));
        let hunk_of = |line| hunks.iter().position(|(first, lines)| (*first..first + lines.len()).contains(&line));
        let same = stretches(&analysed, &head).into_iter().filter(|(is_equal, ..)| *is_equal);
        let shown =
            same.flat_map(|(_, own, theirs)| own.zip(theirs)).filter_map(|(own, at)| Some((own, (hunk_of(at)?, at))));
        File { shown: shown.collect(), has_crlf, is_converted }
    }

    /// The same lines in the head commit, if one hunk shows them in a row.
    fn in_head(&self, lines: Range<usize>) -> Option<Range<usize>> {
        let &(hunk, first) = self.shown.get(&lines.start)?;
        let is_whole = lines.clone().zip(first..).all(|(own, at)| self.shown.get(&own) == Some(&(hunk, at)));
        is_whole.then(|| first..first + lines.len())
    }

    /// One suggestion for all these edits.
    fn suggestion(&self, edits: &[Edit]) -> Option<Suggestion> {
        let (start, end) = (edits.first()?.old.start, edits.last()?.old.end);
        // A suggestion replaces lines, so an insertion takes in one of its neighbours.
        let choices =
            if start < end { [start..end, start..end] } else { [start.saturating_sub(1)..end, start..end + 1] };
        let (own, lines) =
            choices.into_iter().filter(|it| !it.is_empty()).find_map(|it| Some((it.clone(), self.in_head(it)?)))?;
        let mut text =
            String::from_utf8(sets::applied(edits, own)).ok().filter(|it| it.len() <= MAX_SUGGESTION_BYTES)?;
        if self.is_converted {
            text = text.replace("\r\n", "\n").replace('\n', if self.has_crlf { "\r\n" } else { "\n" });
        }
        text.extend((!text.is_empty() && !text.ends_with('\n')).then_some('\n'));
        // Markdown would not keep it.
        (!text.contains('\0')).then(|| Suggestion { lines, text, digest: sets::digest(edits) })
    }

    /// As few suggestions as will do; `None` unless every edit has its place.
    pub fn place(&self, mut edits: &[Edit]) -> Option<Vec<Suggestion>> {
        let mut placed: Vec<Suggestion> = Vec::new();
        while !edits.is_empty() {
            let near = edits.chunk_by(|a, b| b.old.start - a.old.end <= MAX_GAP).next()?.len();
            let (count, next) = (1..=near).rev().find_map(|count| Some((count, self.suggestion(&edits[..count])?)))?;
            placed.last().is_none_or(|last| last.lines.end <= next.lines.start).then_some(())?;
            placed.push(next);
            edits = &edits[count..];
        }
        Some(placed)
    }
}
