//! What surrounds an offset in the syntax tree: the neighbouring nodes, and the locals that are in scope.

use tree_sitter::Node;

use crate::source::Source;
use crate::syntax::{ancestors, children, declarators, declared_name, descendants, field, function_of, is_function};

impl Source {
    /// The declarations and parameters that are in scope at `offset` within its functions, nearest first,
    /// each with one of its declarators.
    pub(crate) fn in_scope(&self, offset: usize) -> Vec<(Node<'_>, Node<'_>)> {
        let mut found = Vec::new();
        for scope in ancestors(self.node_at(offset)) {
            let mut declarations = children(scope);
            if let Some(header) = field(scope, "declarator").filter(|_| is_function(scope)) {
                declarations = descendants(header).collect();
            }
            let clause = field(scope, "condition").filter(|clause| clause.kind() == "condition_clause");
            declarations.extend(clause.into_iter().flat_map(descendants));
            declarations.retain(|node| node.kind().ends_with("declaration") && node.end_byte() <= offset);
            let is_in_body = field(scope, "body").is_some_and(|body| body.start_byte() <= offset);
            declarations.extend((scope.kind() == "for_range_loop" && is_in_body).then_some(scope));
            for declaration in declarations.into_iter().rev() {
                found.extend(declarators(declaration).into_iter().map(|declarator| (declaration, declarator)));
            }
        }
        found
    }

    /// The children of each node that holds `offset`, but for comments.
    pub(crate) fn beside(&self, offset: usize) -> impl Iterator<Item = Node<'_>> {
        let all = ancestors(self.node_at(offset)).flat_map(|node| Vec::from_iter(node.children(&mut node.walk())));
        all.filter(|node| node.kind() != "comment")
    }

    /// The first node after the one that ends at `end`.
    pub(crate) fn token_after(&self, end: usize) -> Option<Node<'_>> {
        self.beside(end.saturating_sub(1)).filter(|node| node.start_byte() >= end).min_by_key(Node::start_byte)
    }

    /// The smallest node that holds the bytes on both sides of `offset`.
    pub(crate) fn node_around(&self, offset: usize) -> Node<'_> {
        self.root().descendant_for_byte_range(offset.saturating_sub(1), offset + 1).unwrap_or(self.root())
    }

    /// The local or parameter that has this name at `offset`: its declaration and its declarator.
    pub(crate) fn local(&self, name: &[u8], offset: usize) -> Option<(Node<'_>, Node<'_>)> {
        let is_named = |declarator| declared_name(declarator).is_some_and(|own| self.bytes_of(own) == name);
        self.in_scope(offset).into_iter().find(|&(_, declarator)| is_named(declarator))
    }

    /// The initialiser of a local, and the assignments to it or to a part of it.
    pub(crate) fn values_of<'a>(&'a self, declarator: Node<'a>) -> Vec<Node<'a>> {
        let is_own = |target: Node| {
            let name = descendants(target).find(|node| node.kind() == "identifier");
            let is_part = descendants(declarator).all(|layer| layer.kind() != "pointer_declarator");
            name.filter(|&name| name == target || is_part)
                .and_then(|name| self.local(self.bytes_of(name), name.start_byte()))
                .is_some_and(|(_, own)| own == declarator)
        };
        let assignments = function_of(declarator).into_iter().flat_map(descendants).filter(|&node| match node.kind() {
            "assignment_expression" => field(node, "left").is_some_and(is_own),
            "update_expression" => field(node, "argument").is_some_and(is_own),
            _ => false,
        });
        let range = declarator.parent().filter(|it| it.kind() == "for_range_loop").and_then(|it| field(it, "right"));
        field(declarator, "value").into_iter().chain(range).chain(assignments).collect()
    }
}
