//! One file's bytes, its lines, and the syntax tree of the text that the compiler saw.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use cufix_ir::Place;
use tree_sitter::{Node, Parser, Tree};

use crate::Definition;
use crate::directives::{self, Directives};

/// Bytes with an index of their lines.
#[derive(Clone, Debug)]
pub struct Text {
    pub bytes: Vec<u8>,
    starts: Vec<usize>,
}

impl Text {
    pub fn new(bytes: Vec<u8>) -> Text {
        let breaks = bytes.iter().enumerate().filter(|(_, byte)| **byte == b'\n').map(|(at, _)| at + 1);
        Text { starts: std::iter::once(0).chain(breaks).collect(), bytes }
    }

    pub fn line_count(&self) -> u32 {
        self.starts.len() as u32
    }

    pub fn line_of(&self, offset: usize) -> u32 {
        self.starts.partition_point(|&start| start <= offset) as u32
    }

    /// With the line's end. Empty past the last line.
    pub fn line_range(&self, line: u32) -> Range<usize> {
        let start = |line: u32| self.starts.get(line.max(1) as usize - 1).copied().unwrap_or(self.bytes.len());
        start(line)..start(line.max(1) + 1)
    }

    pub fn line(&self, line: u32) -> &[u8] {
        &self.bytes[self.line_range(line)]
    }

    /// Where the line's `\n` or `\r\n` begins.
    pub fn line_end(&self, line: u32) -> usize {
        let text = self.line(line);
        let text = text.strip_suffix(b"\n").unwrap_or(text);
        self.line_range(line).start + text.strip_suffix(b"\r").unwrap_or(text).len()
    }

    pub fn offset(&self, line: u32, column: u32) -> usize {
        (self.line_range(line).start + column.saturating_sub(1) as usize).min(self.line_end(line))
    }

    pub fn position(&self, offset: usize) -> (u32, u32) {
        let line = self.line_of(offset);
        (line, (offset - self.line_range(line).start) as u32 + 1)
    }

    /// The line end that is in use at `offset`.
    pub fn newline_at(&self, offset: usize) -> &'static str {
        let line = self.line_of(offset).min(self.line_count().saturating_sub(1));
        if self.line(line).ends_with(b"\r\n") { "\r\n" } else { "\n" }
    }

    /// The blanks that start the line that holds `offset`.
    pub fn indent_at(&self, offset: usize) -> String {
        let line = self.line(self.line_of(offset));
        line.iter().take_while(|byte| matches!(byte, b' ' | b'\t')).map(|&byte| char::from(byte)).collect()
    }

    pub fn starts_line(&self, offset: usize) -> bool {
        self.bytes[self.line_range(self.line_of(offset)).start..offset].trim_ascii().is_empty()
    }
}

/// What the preprocessor made of a file's lines.
#[derive(Clone, Debug, Default)]
pub struct Expansion {
    /// The lines that gave tokens.
    pub active: BTreeSet<u32>,
    /// The lines that say `__host__`, through a macro or not.
    pub host: BTreeSet<u32>,
    /// The lines that say `__global__`, through a macro or not.
    pub global: BTreeSet<u32>,
}

pub struct Source {
    pub path: Arc<Path>,
    pub text: Text,
    pub(crate) expansion: Expansion,
    parsed: OnceLock<Parsed>,
    pub(crate) definitions: OnceLock<Vec<Definition>>,
}

pub(crate) struct Parsed {
    pub directives: Directives,
    pub tree: Tree,
}

impl Source {
    pub fn new(path: Arc<Path>, bytes: Vec<u8>, expansion: Expansion) -> Source {
        Source { path, text: Text::new(bytes), expansion, parsed: OnceLock::new(), definitions: OnceLock::new() }
    }

    /// Directives and inactive text are blanked first: they are what most often stops tree-sitter.
    pub(crate) fn parsed(&self) -> &Parsed {
        self.parsed.get_or_init(|| {
            let directives = directives::scan(&self.text, &self.expansion.active);
            Parsed { tree: parse(&directives.blanked(&self.text)), directives }
        })
    }

    pub(crate) fn root(&self) -> Node<'_> {
        self.parsed().tree.root_node()
    }

    pub(crate) fn node_at(&self, offset: usize) -> Node<'_> {
        self.root().descendant_for_byte_range(offset, offset + 1).unwrap_or(self.root())
    }

    pub(crate) fn bytes_of(&self, node: Node) -> &[u8] {
        &self.text.bytes[node.byte_range()]
    }

    pub(crate) fn str_of(&self, node: Node) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(self.bytes_of(node))
    }

    pub fn offset_of(&self, place: &Place) -> usize {
        self.text.offset(place.line, place.column)
    }

    pub fn place_at(&self, offset: usize) -> Place {
        let (line, column) = self.text.position(offset);
        Place { path: self.path.clone(), line, column }
    }
}

pub(crate) fn parse(bytes: &[u8]) -> Tree {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_cuda::LANGUAGE.into()).expect("the grammar matches the pinned tree-sitter");
    parser.parse(bytes, None).expect("parsing without a time limit always gives a tree")
}
