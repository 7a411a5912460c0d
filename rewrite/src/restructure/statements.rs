//! The parts of blocks, branches and loops.

use std::ops::Range;

use tree_sitter::Node;

use super::obstacle::{Attempt, Obstacle};
use crate::syntax::{children, field, is_body};

/// A gap or a barrier within its list of statements, or beside the body without braces that stands for a list.
#[derive(Clone, Copy)]
pub struct Position<'a> {
    pub list: Node<'a>,
    /// How many statements come before it.
    pub index: usize,
    pub is_barrier: bool,
}

/// Where a name that is declared beside `statement` could clash.
pub fn scope_of(statement: Node) -> Range<usize> {
    statement.parent().filter(|_| !is_body(statement)).unwrap_or(statement).byte_range()
}

/// The statements of a block, or the lone statement that stands for one.
pub fn statements(list: Node) -> Vec<Node> {
    if list.kind() == "compound_statement" { children(list) } else { vec![list] }
}

/// The bodies of an `if` and of its `else`.
pub fn arms(branch: Node) -> Vec<Node> {
    let otherwise = field(branch, "alternative").and_then(|clause| children(clause).pop());
    field(branch, "consequence").into_iter().chain(otherwise).collect()
}

/// The expression that an `if` or a loop tests, when it declares nothing.
pub fn condition_of(control: Node) -> Attempt<Node> {
    let clause = field(control, "condition").ok_or(Obstacle::Unreadable)?;
    let parts = if control.kind() == "for_statement" { vec![clause] } else { children(clause) };
    match parts[..] {
        [value] if value.kind() != "declaration" => Ok(value),
        _ => Err(Obstacle::DeclarationInCondition),
    }
}
