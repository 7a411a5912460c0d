//! Where the values in a function come from and what decides whether a statement runs, by the text.
//!
//! This is for code that was not compiled, of which nothing else is known. It errs towards "differs between threads".

use std::collections::BTreeSet;

use tree_sitter::Node;

use crate::syntax::{
    ancestors, children, declared_name, descendants, field, function_of, holds, is_loop, jump_target, operator, words,
};
use crate::{Macros, Source};

/// Calls that give every thread the same result for the same arguments.
const COMMON_CALLS: [&str; 9] = [
    "min",
    "max",
    "abs",
    "sizeof",
    "static_cast",
    "reinterpret_cast",
    "__syncthreads_or",
    "__syncthreads_and",
    "__syncthreads_count",
];

/// What some values depend on.
#[derive(Default)]
pub(crate) struct Dependence {
    /// On the thread, or on something that the text does not show.
    pub on_thread: bool,
    /// The positions of the function's own parameters, unless it is a kernel.
    pub parameters: BTreeSet<usize>,
    pub names: BTreeSet<String>,
}

impl Dependence {
    pub fn may_vary(&self) -> bool {
        self.on_thread || !self.parameters.is_empty()
    }
}

/// The expressions that decide whether one of the statements round `node` runs it.
fn guards(node: Node) -> Vec<Node> {
    let function = function_of(node);
    let around = ancestors(node).take_while(|&outer| Some(outer) != function);
    let tests = around.filter_map(|outer| match outer.kind() {
        "for_range_loop" => field(outer, "right"),
        "binary_expression" => field(outer, "left").filter(|_| matches!(operator(outer), "&&" | "||")),
        // A macro with a block after it.
        "function_definition" => field(outer, "declarator"),
        _ => field(outer, "condition"),
    });
    tests.filter(|&test| !holds(test, node) || test.parent().and_then(statement_round).is_some_and(is_loop)).collect()
}

fn statement_round(node: Node) -> Option<Node> {
    ancestors(node).find(|outer| outer.kind().ends_with("_statement"))
}

impl Source {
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

    pub(crate) fn is_kernel(&self, function: Node, macros: &Macros) -> bool {
        let header = function.start_byte()..field(function, "body").unwrap_or(function).start_byte();
        let header = words(&String::from_utf8_lossy(&self.text.bytes[header]));
        header.iter().any(|word| macros.words(word).contains("__global__"))
    }

    /// The smallest node that holds the bytes on both sides of `offset`.
    pub(crate) fn node_round(&self, offset: usize) -> Node<'_> {
        self.root().descendant_for_byte_range(offset.saturating_sub(1), offset + 1).unwrap_or(self.root())
    }

    /// Whether a thread can be at `earlier` before it gets to `offset`.
    pub(crate) fn may_precede(&self, earlier: usize, offset: usize) -> bool {
        earlier < offset
            || ancestors(self.node_round(offset)).any(|it| is_loop(it) && it.byte_range().contains(&earlier))
    }

    /// The expressions that decide whether a thread which enters the function gets to `offset`. A kernel's threads may
    /// `return` first.
    pub(crate) fn deciders(&self, offset: usize, macros: &Macros) -> Vec<Node<'_>> {
        let node = self.node_round(offset);
        let Some(function) = function_of(node) else { return Vec::new() };
        let is_kernel = self.is_kernel(function, macros);
        let skips = |jump: &Node| match jump_target(*jump) {
            Some(left) if is_loop(left) => holds(left, node),
            Some(left) => left == function && !is_kernel && self.may_precede(jump.start_byte(), offset),
            None => jump.kind() == "goto_statement",
        };
        descendants(function).filter(skips).chain([node]).flat_map(guards).collect()
    }

    /// Of `expressions` within the function round `offset`, and of `names` as they are meant there.
    pub(crate) fn dependence<'a>(
        &'a self,
        offset: usize,
        mut expressions: Vec<Node<'a>>,
        names: Vec<String>,
        macros: &Macros,
    ) -> Dependence {
        let mut found = Dependence::default();
        let Some(function) = function_of(self.node_at(offset)) else { return Dependence { on_thread: true, ..found } };
        let is_method = ancestors(function).any(|outer| outer.kind() == "field_declaration_list")
            || field(function, "declarator")
                .is_some_and(|it| self.str_of(it).split('(').next().is_some_and(|it| it.contains("::")));
        let (mut names, mut seen) = (Vec::from_iter(names.into_iter().map(|name| (name, offset))), BTreeSet::new());
        loop {
            for node in expressions.drain(..).filter(|node| seen.insert(node.id())).flat_map(descendants) {
                found.on_thread |= node.is_error() || node.kind() == "this" || self.is_opaque_call(node, macros);
                names.extend(
                    node.kind()
                        .ends_with("identifier")
                        .then(|| (self.str_of(node).into_owned(), node.start_byte()))
                        .filter(|_| node.kind() != "field_identifier"),
                );
            }
            let Some((word, at)) = names.pop() else { return found };
            for name in macros.words(&word) {
                match self.local(name.as_bytes(), at) {
                    Some((declaration, declarator)) if seen.insert(declarator.id()) => {
                        let values = self.values_of(declarator);
                        let list = declaration.parent().filter(|list| list.kind() == "parameter_list");
                        let owner = function_of(declaration).filter(|&owner| !self.is_kernel(owner, macros));
                        match list {
                            Some(list) if owner == Some(function) => {
                                found.parameters.extend(children(list).iter().position(|&it| it == declaration))
                            }
                            Some(_) => found.on_thread |= owner.is_some(),
                            None => {
                                found.on_thread |= values.is_empty() && !self.str_of(declaration).contains("__shared__")
                            }
                        }
                        expressions
                            .extend(values.into_iter().flat_map(|value| guards(value).into_iter().chain([value])));
                    }
                    Some(_) => {}
                    None => {
                        let may_be_member = is_method
                            && name.contains(char::is_lowercase)
                            && !name.ends_with("Dim")
                            && name != "blockIdx";
                        found.on_thread |= name == "threadIdx" || may_be_member;
                    }
                }
                found.names.insert(name);
            }
        }
    }

    fn is_opaque_call(&self, node: Node, macros: &Macros) -> bool {
        let callee =
            field(node, "function").filter(|it| node.kind() == "call_expression" && it.kind() != "primitive_type");
        callee.is_some_and(|callee| {
            let name = words(self.str_of(callee).split('<').next().unwrap_or_default()).pop().unwrap_or_default();
            !COMMON_CALLS.contains(&name.as_str()) && !macros.defines(&name)
        })
    }
}
