//! The gaps before and after a statement, at each level of the blocks around it.

use tree_sitter::Node;

use super::marks::Pipeline;
use crate::sites::Site;
use crate::syntax::{ancestors, children, is_loop, statement_of};

impl<'a> Pipeline<'a> {
    /// The statements of the function that hold `offset` and stand in a block, innermost first.
    pub(super) fn levels(&self, offset: usize) -> Vec<Node<'a>> {
        let function = self.function_at(offset);
        let inside = ancestors(self.source.node_at(offset)).take_while(|&node| Some(node) != function);
        let is_listed = |node: &Node| node.parent().is_some_and(|block| block.kind() == "compound_statement");
        inside.filter(|node| is_listed(node) && statement_of(*node) == Some(*node)).collect()
    }

    /// The statement that holds `offset` in the innermost block that also holds `other`.
    pub(super) fn level_beside(&self, offset: usize, other: usize) -> Option<Node<'a>> {
        self.levels(offset).into_iter().find(|&statement| block_of(statement).byte_range().contains(&other))
    }

    pub(super) fn before(&self, statement: Node) -> Option<Site> {
        self.gap(statement, |site| site.next == statement.start_byte())
    }

    pub(super) fn after(&self, statement: Node) -> Option<Site> {
        self.gap(statement, |site| site.offset == statement.end_byte())
    }

    fn gap(&self, statement: Node, is_wanted: impl Fn(&Site) -> bool) -> Option<Site> {
        let block = block_of(statement).byte_range();
        self.sites_around(block.start).iter().find(|site| site.list == block && is_wanted(site)).cloned()
    }

    /// The loops of the function around `offset`, innermost first.
    pub(super) fn loops_around(&self, offset: usize) -> Vec<Node<'a>> {
        let function = self.function_at(offset);
        let inside = ancestors(self.source.node_at(offset)).take_while(|&node| Some(node) != function);
        inside.filter(|&node| is_loop(node) && node.start_byte() < offset).collect()
    }
}

pub(super) fn block_of(statement: Node) -> Node {
    statement.parent().unwrap_or(statement)
}

/// The statements ahead of this one in its block, nearest first.
pub(super) fn earlier(statement: Node) -> Vec<Node> {
    children(block_of(statement)).into_iter().filter(|it| it.end_byte() <= statement.start_byte()).rev().collect()
}

/// The statements behind this one in its block, nearest first.
pub(super) fn later(statement: Node) -> Vec<Node> {
    children(block_of(statement)).into_iter().filter(|it| it.start_byte() >= statement.end_byte()).collect()
}
