//! How the author lays out code, so that new text can match it.

use tree_sitter::Node;

use crate::source::Source;
use crate::syntax::{ancestors, children, descendants, function_of, is_body};

impl Source {
    /// Where the line ends after `offset`, if only blanks and comments follow on it.
    pub(crate) fn end_of_trailing_comments(&self, offset: usize) -> Option<usize> {
        let mut at = offset;
        loop {
            let end = self.text.line_end(self.text.line_of(at)).max(at);
            let rest = self.text.bytes[at..end].trim_ascii_start();
            if rest.is_empty() || rest.starts_with(b"//") {
                return Some(end).filter(|_| !rest.ends_with(b"\\"));
            }
            let comment = Some(self.node_at(end - rest.len())).filter(|node| node.kind() == "comment")?;
            at = comment.end_byte();
        }
    }

    /// One level of indentation, as the function around `offset` writes it.
    pub(crate) fn indent_unit(&self, offset: usize) -> String {
        let blocks = ancestors(self.node_at(offset)).filter(|node| node.kind() == "compound_statement");
        let mut steps = blocks.filter_map(|block| {
            let first = *children(block).first().filter(|first| self.text.starts_line(first.start_byte()))?;
            let inner = self.text.indent_at(first.start_byte());
            Some(inner.strip_prefix(&self.text.indent_at(block.end_byte() - 1))?.to_owned())
        });
        steps.find(|step| !step.is_empty()).unwrap_or_else(|| "    ".to_owned())
    }

    /// Whether the branches and loops of this file put `{` on a line of its own.
    pub(crate) fn braces_stand_alone(&self, offset: usize) -> bool {
        let style_in = |scope: Node| {
            let body = descendants(scope).find(|&node| node.kind() == "compound_statement" && is_body(node))?;
            Some(self.text.starts_line(body.start_byte()))
        };
        function_of(self.node_at(offset)).and_then(style_in).or_else(|| style_in(self.root())).unwrap_or(false)
    }
}
