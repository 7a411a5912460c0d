//! The comments that start with `cufix:`.

use crate::Source;
use crate::syntax::descendants;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CommentKind {
    Ignore(Vec<String>),
    Keep,
    Requires(String),
    /// `ensures`, `invariant` and `protocol`, which finding and mending races does not use.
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

impl Source {
    pub fn comments(&self) -> Result<Vec<Comment>, BadComment> {
        Ok(self.comments_with_text()?.into_iter().map(|(comment, _)| comment).collect())
    }

    /// Each with what follows `cufix:`.
    pub(crate) fn comments_with_text(&self) -> Result<Vec<(Comment, String)>, BadComment> {
        if !self.text.bytes.windows(6).any(|window| window == b"cufix:") {
            return Ok(Vec::new());
        }
        let mut comments = Vec::new();
        for node in descendants(self.root()).filter(|node| node.kind() == "comment") {
            let text = self.str_of(node);
            let Some(body) = text.trim_end_matches("*/").trim_start_matches(['/', '*']).trim().strip_prefix("cufix:")
            else {
                continue;
            };
            let line = self.text.line_of(node.start_byte());
            let kind = read(body.trim()).map_err(|problem| BadComment { line, problem })?;
            let next_code = self.expansion.active.range(line..).next().copied();
            let applies_to = if self.text.starts_line(node.start_byte()) { next_code.unwrap_or(line) } else { line };
            comments.push((Comment { kind, line, applies_to }, body.trim().to_owned()));
        }
        Ok(comments)
    }
}

fn read(body: &str) -> Result<CommentKind, String> {
    let (word, rest) = body.split_at(body.find(|c: char| !c.is_alphanumeric()).unwrap_or(body.len()));
    match word {
        "keep" => Ok(CommentKind::Keep),
        "ignore" => {
            let rules = rest.strip_prefix('[').and_then(|rest| rest.split_once(']'));
            let (rules, _) = rules.ok_or("`ignore` needs a rule in brackets, as in `ignore[data-race]`")?;
            Ok(CommentKind::Ignore(rules.split(',').map(|rule| rule.trim().to_owned()).collect()))
        }
        "requires" | "ensures" | "invariant" | "protocol" if rest.trim().is_empty() => {
            Err(format!("`{word}` needs a condition"))
        }
        "requires" => Ok(CommentKind::Requires(rest.trim().to_owned())),
        "ensures" | "invariant" | "protocol" => Ok(CommentKind::Contract),
        _ => Err(format!("`{word}` is not one of ignore, keep, requires, ensures, invariant and protocol")),
    }
}
