//! The comments that start with `cufix:`.

use std::sync::LazyLock;

use regex::Regex;

use crate::grammar::formula::Condition;
use crate::grammar::protocol::Protocol;
use crate::source::Source;
use crate::syntax::descendants;

/// The most lines of one contract.
const MOST_LINES: usize = 40;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CommentKind {
    Ignore(Vec<String>),
    Keep,
    Requires(String),
    /// `ensures`, `invariant` and `protocol`, which only `cufix verify` uses.
    Contract,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Comment {
    pub kind: CommentKind,
    pub line: u32,
    /// The comment's own line if code stands there, else the next line with code.
    pub applies_to: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot read this `cufix:` comment: {problem}")]
pub struct BadComment {
    pub line: u32,
    pub problem: String,
}

/// One line of a comment that is not blank.
pub(crate) struct CommentLine {
    pub line: u32,
    /// Without the signs that open, frame and close the comment.
    pub text: String,
    /// Where its comment starts.
    start: usize,
    is_first: bool,
    /// A `*` came before the text, as in the margin of a block comment.
    has_margin: bool,
}

/// A comment, with all its lines.
pub(crate) struct FullComment {
    pub comment: Comment,
    /// What follows `cufix:`.
    pub text: String,
    /// The other comments between it and the next `cufix:` or the next code.
    pub below: Vec<CommentLine>,
}

impl Source {
    pub fn comments(&self) -> Result<Vec<Comment>, BadComment> {
        Ok(self.full_comments()?.into_iter().map(|full| full.comment).collect())
    }

    pub(crate) fn full_comments(&self) -> Result<Vec<FullComment>, BadComment> {
        if !self.text.bytes.windows(6).any(|window| window == b"cufix:") {
            return Ok(Vec::new());
        }
        let mut comments = Vec::new();
        for run in self.comment_runs() {
            let mut rows = run.into_iter().peekable();
            while let Some(head) = rows.next() {
                let Some(body) = head.directive() else { continue };
                let mut below: Vec<CommentLine> =
                    std::iter::from_fn(|| rows.next_if(|row| row.directive().is_none())).collect();
                let (text, taken) = continued(&head, body, &below);
                below.drain(..taken);
                let (line, own) = (head.line, self.text.line_of(head.start));
                let kind = read(&text).map_err(|problem| BadComment { line, problem })?;
                let next_code = self.expansion.active.range(line..).next().copied();
                let applies_to = if self.text.starts_line(head.start) { next_code.unwrap_or(line) } else { own };
                comments.push(FullComment { comment: Comment { kind, line, applies_to }, text, below });
            }
        }
        Ok(comments)
    }

    /// The lines of the comments, grouped where no code stands between them.
    fn comment_runs(&self) -> Vec<Vec<CommentLine>> {
        static OPENER: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"^\s*/[/*](?:[/*!]<?)?[/*]*").expect("a fixed pattern"));
        let (mut runs, mut end) = (Vec::new(), 0);
        let mut run = Vec::new();
        for node in descendants(self.root()).filter(|node| node.kind() == "comment") {
            let (start, whole) = (node.start_byte(), self.str_of(node));
            if !self.text.bytes[end..start].trim_ascii().is_empty() {
                runs.push(std::mem::take(&mut run));
            }
            end = node.end_byte();
            let mut is_first = true;
            let inside = whole.strip_suffix("*/").map_or(&*whole, |open| open.trim_end_matches('*'));
            for (line, text) in (self.text.line_of(start)..).zip(inside.split('\n')) {
                let text = OPENER.replace(text, "");
                let text = text.trim().trim_end_matches('\\').trim_end();
                let after_margin = Some(text.trim_start_matches('*')).filter(|rest| {
                    let is_apart =
                        rest.is_empty() || rest.starts_with(char::is_whitespace) || rest.starts_with("cufix:");
                    whole.starts_with("/*") && rest.len() < text.len() && is_apart
                });
                let (text, has_margin) = (after_margin.unwrap_or(text).trim().to_owned(), after_margin.is_some());
                if !text.is_empty() {
                    run.push(CommentLine { line, text, start, is_first: std::mem::take(&mut is_first), has_margin });
                }
            }
        }
        runs.push(run);
        runs
    }
}

impl CommentLine {
    /// What follows `cufix:`. Further down in a comment, prose may start with that word too.
    fn directive(&self) -> Option<&str> {
        let body = self.text.strip_prefix("cufix:")?.trim();
        (self.is_first || is_contract(keyword(body).0) || read(body).is_ok()).then_some(body)
    }
}

/// The first word, and the rest.
pub(crate) fn keyword(body: &str) -> (&str, &str) {
    body.split_at(body.find(|c: char| !c.is_alphanumeric()).unwrap_or(body.len()))
}

pub(crate) fn is_contract(word: &str) -> bool {
    ["requires", "ensures", "invariant", "protocol"].contains(&word)
}

/// The whole text of a comment, and how many of the rows below it that takes: as many as can be read with it.
fn continued(head: &CommentLine, body: &str, below: &[CommentLine]) -> (String, usize) {
    static REMARK: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"/\*.*?\*/|//.*").expect("a fixed pattern"));
    let word = keyword(body).0;
    if !is_contract(word) && read(body).is_ok() {
        return (body.to_owned(), 0);
    }
    let joined = |count: usize, multiplies: bool| {
        let mut text = REMARK.replace_all(body, " ").trim().to_owned();
        for row in &below[..count] {
            text += if multiplies && row.has_margin { " * " } else { " " };
            text += REMARK.replace_all(&row.text, " ").trim();
        }
        text
    };
    let is_whole = |text: &str| match word {
        "protocol" => Protocol::parse(keyword(text).1).is_ok(),
        _ if is_contract(word) => Condition::parse(keyword(text).1).is_ok(),
        _ => read(text).is_ok(),
    };
    // A line of dashes is a separator.
    let most = below.iter().take(MOST_LINES).take_while(|row| !row.text.starts_with("--")).count();
    // Where the first line has no margin, a leading `*` may be a product's.
    let readings = (1..=most).rev().flat_map(|count| [(count, false), (count, !head.has_margin)]);
    let mut readings = readings.map(|(count, multiplies)| (joined(count, multiplies), count));
    readings.find(|(text, _)| is_whole(text)).unwrap_or_else(|| (joined(0, false), 0))
}

fn read(body: &str) -> Result<CommentKind, String> {
    let (word, rest) = keyword(body);
    match word {
        "keep" => Ok(CommentKind::Keep),
        "ignore" => {
            let rules = rest.strip_prefix('[').and_then(|rest| rest.split_once(']'));
            let (rules, _) = rules.ok_or("`ignore` needs a rule in brackets, as in `ignore[data-race]`")?;
            Ok(CommentKind::Ignore(rules.split(',').map(|rule| rule.trim().to_owned()).collect()))
        }
        _ if is_contract(word) && rest.trim().is_empty() => Err(format!("`{word}` needs a condition")),
        "requires" => Ok(CommentKind::Requires(rest.trim().to_owned())),
        _ if is_contract(word) => Ok(CommentKind::Contract),
        _ => Err(format!("`{word}` is not one of ignore, keep, requires, ensures, invariant and protocol")),
    }
}
