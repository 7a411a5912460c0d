//! One file's bytes, its lines, and the syntax tree of the text that the compiler saw.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use cufix_ir::Location;
use tree_sitter::{Node, Tree};

use crate::definition::Definition;
use crate::directives::{self, Directives};
use crate::edit::apply;
use crate::syntax::parse;
use crate::text::Text;
use crate::{attributes, chevrons};

/// What the preprocessor made of a file's lines.
#[derive(Clone, Debug, Default)]
pub struct Expansion {
    /// The lines that gave tokens.
    pub active: BTreeSet<u32>,
    /// The lines that say `__host__`, through a macro or not.
    pub host: BTreeSet<u32>,
    /// The lines that say `__device__`, through a macro or not.
    pub device: BTreeSet<u32>,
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
            let code = directives.blanked(&self.text);
            let code = apply(&code, &attributes::blanked(&code));
            Parsed { tree: parse(&apply(&code, &chevrons::joined(&code))), directives }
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

    pub fn offset_of(&self, place: &Location) -> usize {
        self.text.offset(place.line, place.column)
    }

    pub fn place_at(&self, offset: usize) -> Location {
        let (line, column) = self.text.position(offset);
        Location { path: self.path.clone(), line, column }
    }
}
