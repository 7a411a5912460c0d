//! Reads each contract comment as a clause, and finds where in the code its names are in scope.

use std::ops::RangeInclusive;

use crate::comments::{BadComment, Comment, CommentKind, FullComment, keyword};
use crate::edit::Edit;
use crate::grammar::formula::Condition;
use crate::grammar::protocol::Protocol;
use crate::grammar::tokens::{MOST_TOKENS, Tokens};
use crate::source::Source;
use crate::syntax::{children, descendants, field, function_of, is_loop};

#[derive(Clone, Debug)]
pub enum ClauseKind {
    Requires(Condition),
    Ensures(Condition),
    Invariant(Condition),
    Protocol(Protocol),
}

#[derive(Clone, Debug)]
pub struct Clause {
    pub kind: ClauseKind,
    /// The comment, from its keyword on.
    pub text: String,
    pub line: u32,
    /// The lines of its kernel, or of an invariant's loop.
    pub lines: RangeInclusive<u32>,
    /// Where code can go that runs as the kernel or each iteration of the loop starts, and what must follow that code.
    probe_point: (usize, &'static str),
}

impl Clause {
    /// An edit that evaluates a C expression where the clause's names are in scope. No line moves.
    pub fn probe(&self, expression: &str) -> Edit {
        Edit::insert(self.probe_point.0, format!("{expression}{}", self.probe_point.1))
    }

    /// A macro counts as one value, worked out apart from the condition. The error says why C would read it otherwise.
    pub fn check_macro(&self, name: &str, expansion: &str) -> Result<(), String> {
        let tokens = |text| Tokens::new(text, MOST_TOKENS).map(Tokens::into_all).unwrap_or_default();
        let (own, inner) = (tokens(keyword(&self.text).1), tokens(expansion));
        let binds = |word: &&&str| own.windows(2).any(|pair| pair == [**word, "in"]);
        if let Some(variable) = inner.iter().filter(|_| name != expansion).find(binds) {
            return Err(format!("the macro `{name}` cannot see the variable `{variable}` of a range"));
        }
        let with = |text: &str| {
            let words: Vec<&str> = own.iter().map(|&word| if word == name { text } else { word }).collect();
            Condition::parse(&words.join(" "))
        };
        match (with(expansion), with(&format!("({expansion})"))) {
            (Ok(bare), Ok(whole)) if bare != whole => {
                Err(format!("`{name}` stands for `{expansion}`, which needs parentheses here"))
            }
            _ => Ok(()),
        }
    }
}

impl Source {
    /// Every contract of the file, or an error. Left out is a `requires` on the launch that stands above no
    /// definition, since it may stand above a macro that defines a kernel.
    pub fn clauses(&self) -> Result<Vec<Clause>, BadComment> {
        let comments = self.full_comments()?;
        self.reject_unread_contracts(&comments)?;
        let each = comments.into_iter().map(|FullComment { comment, text, .. }| {
            self.clause(&comment, text).map_err(|problem| BadComment { line: comment.line, problem })
        });
        each.filter_map(Result::transpose).collect()
    }

    fn clause(&self, comment: &Comment, text: String) -> Result<Option<Clause>, String> {
        let (word, rest) = keyword(&text);
        let kind = match (&comment.kind, word) {
            (CommentKind::Requires(_), _) => ClauseKind::Requires(Condition::parse(rest)?),
            (CommentKind::Contract, "ensures") => ClauseKind::Ensures(Condition::parse(rest)?),
            (CommentKind::Contract, "invariant") => ClauseKind::Invariant(Condition::parse(rest)?),
            (CommentKind::Contract, _) => ClauseKind::Protocol(Protocol::parse(rest)?),
            _ => return Ok(None),
        };
        let (lines, probe_point) = match &kind {
            ClauseKind::Requires(condition) if !condition.needs_verifier() => {
                let Some(found) = self.kernel_at(comment.applies_to, true) else { return Ok(None) };
                found
            }
            ClauseKind::Invariant(_) => self.loop_at(comment).ok_or("`invariant` must stand above a loop")?,
            _ => {
                let found = self.kernel_at(comment.applies_to, matches!(kind, ClauseKind::Protocol(_)));
                found.ok_or_else(|| format!("`{word}` must stand above a kernel's definition"))?
            }
        };
        Ok(Some(Clause { kind, text, line: comment.line, lines, probe_point }))
    }

    /// Whether the function whose name is on this line starts with `template <>`.
    pub fn is_specialization(&self, line: u32) -> bool {
        let mut templates = descendants(self.root()).filter(|node| node.kind() == "template_declaration");
        templates.any(|node| {
            let lines = self.text.line_of(node.start_byte())..=self.text.line_of(node.end_byte());
            lines.contains(&line) && field(node, "parameters").is_some_and(|list| children(list).is_empty())
        })
    }

    fn kernel_at(&self, line: u32, may_be_inside: bool) -> Option<(RangeInclusive<u32>, (usize, &'static str))> {
        let kernel = self.kernel_definitions().into_iter().find(|kernel| *kernel.lines.end() >= line)?;
        let mut functions = descendants(self.root()).filter(|node| node.kind() == "function_definition");
        let function = functions.find(|node| self.text.line_of(node.start_byte()) == *kernel.lines.start())?;
        let body = field(function, "body")?.start_byte();
        let ends_something = |line| self.text.line(line).iter().any(|byte| b";{}".contains(byte));
        let is_above = line <= self.text.line_of(body) && !(line..*kernel.lines.start()).any(ends_something);
        // A macro between the two may define a kernel of its own.
        let is_above = is_above && self.expansion.global.range(line.min(kernel.line)..=kernel.line).count() <= 1;
        (is_above || may_be_inside && kernel.lines.contains(&line)).then_some((kernel.lines, (body + 1, ";")))
    }

    /// Directives such as `#pragma unroll` may stand between the comment and its loop.
    fn loop_at(&self, comment: &Comment) -> Option<(RangeInclusive<u32>, (usize, &'static str))> {
        let line = (comment.applies_to..self.text.line_count()).find(|&line| {
            !self.text.line(line).trim_ascii().starts_with(b"#") && self.expansion.active.contains(&line)
        })?;
        let mut loops = descendants(self.root()).filter(|&node| is_loop(node) && function_of(node).is_some());
        let found = loops.find(|node| self.text.line_of(node.start_byte()) == line)?;
        let probe_point = match (found.kind(), field(found, "condition"), field(found, "body")?) {
            ("for_statement", Some(condition), _) => (condition.start_byte(), ", "),
            ("while_statement", Some(condition), _) => (condition.start_byte() + 1, ", "),
            (_, _, body) if body.kind() == "compound_statement" => (body.start_byte() + 1, ";"),
            _ => return None,
        };
        Some((line..=self.text.line_of(found.end_byte()), probe_point))
    }
}
