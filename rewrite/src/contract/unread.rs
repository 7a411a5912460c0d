//! Text that looks like a contract and was not read as one. Ignoring it would prove less than its author thinks.

use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::comments::{BadComment, FullComment, is_contract, keyword};
use crate::grammar::formula::{Condition, Formula};
use crate::source::Source;
use crate::syntax::ancestors;

/// `cufix:` and a keyword in any case and spacing, or even without the colon if it opens a comment. In quotes
/// it is prose.
static MENTION: LazyLock<Regex> = LazyLock::new(|| {
    let with_colon = r#"(?:^|[^`'"\w])cufix\s*:\s*(?:requir|ensur|invarian|protocol)"#;
    let without = r"(?:^|/[/*!]+)[\s*@]*cufix\s+(?:ensures|invariant|protocol)\b.*[:=<>]";
    Regex::new(&format!("(?i-u){with_colon}|{without}")).expect("a fixed pattern")
});

impl Source {
    pub(super) fn reject_unread_contracts(&self, comments: &[FullComment]) -> Result<(), BadComment> {
        let refuse = |line, problem: &str| Err(BadComment { line, problem: problem.to_owned() });
        let contracts: Vec<&FullComment> = comments.iter().filter(|it| is_contract(keyword(&it.text).0)).collect();
        if let Some(row) = contracts.iter().flat_map(|it| &it.below).find(|row| is_condition(&row.text)) {
            let problem = "this line looks like part of the contract above, and cannot be read with it; \
                           join it with `&&`, or start it with `cufix:`";
            return refuse(row.line, problem);
        }
        for line in 1..=self.text.line_count() {
            let read = contracts.iter().filter(|it| it.comment.line == line);
            let mut mentions = MENTION.find_iter(self.text.line(line)).peekable();
            if mentions.peek().is_none() {
                continue;
            }
            let Some(mention) = mentions.nth(read.count()) else { continue };
            let node = self.node_at(self.text.line_range(line).start + mention.end() - 1);
            let directives = &self.parsed().directives;
            if ancestors(node).any(|node| node.kind().ends_with("string_literal"))
                || self.inactive().iter().any(|text| text.lines.contains(&line))
            {
                continue;
            } else if directives.inactive.iter().any(|lines| lines.contains(&line)) {
                return refuse(line, "it stands in an `#if` that holds no code, so it may or may not be active");
            } else if directives.hides(line) {
                return refuse(line, "a contract cannot stand in a macro or on the line of a directive");
            }
            return refuse(line, "a contract must start its line of the comment, with `cufix: ` and its keyword");
        }
        Ok(())
    }
}

/// Whether a line of comment is a condition or the end of one, and no prose.
fn is_condition(text: &str) -> bool {
    let (word, rest) = keyword(text);
    let starts_with_keyword = is_contract(word) || ["and", "or"].contains(&word);
    let is_predicate = |text: &str| match Condition::parse(text).map(|condition| condition.formula) {
        Ok(Formula::Operator(sign, _)) => ["==", "!=", "<", "<=", ">", ">=", "&&", "||", "==>"].contains(&&*sign),
        other => matches!(other, Ok(Formula::Forall(_))),
    };
    let is_tail = ["&&", "||", "==>", "== ", "!=", "<=", ">=", "forall "].iter().any(|start| text.starts_with(start));
    is_tail || is_predicate(text) || starts_with_keyword && is_predicate(rest.trim_start_matches(':'))
}
