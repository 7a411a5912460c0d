//! What an expression or a statement does, as clang compiled it: whether it can be repeated, moved or run by more
//! threads.
//!
//! Text that gave no code, such as the discarded arm of an `if constexpr`, may do whatever it looks able to.

use std::collections::BTreeSet;
use std::ops::Range;

use tree_sitter::Node;

use super::code::encode;
use super::expressions::variables;
use super::restructurer::Restructurer;
use crate::semantics::{Claim, Effect, Local};
use crate::syntax::{ancestors, declared_name, descendants, field, outermost_function, statement_of};

fn local_of(effect: &Effect) -> Option<&Local> {
    match effect {
        Effect::Reads(local) | Effect::Writes(local) | Effect::Escapes(local) => Some(local),
        _ => None,
    }
}

impl<'a> Restructurer<'a> {
    /// The effects of the bytes in `range`, which lie in the same function as `near`.
    fn effects_in(&self, near: Node, range: Range<usize>) -> impl Iterator<Item = (usize, Effect)> + use<> {
        let function = outermost_function(near).unwrap_or(near);
        let all = self.semantics.effects(self.source, function.byte_range());
        let [first, end] = [range.start, range.end].map(|offset| all.partition_point(|(at, _)| *at < offset));
        (first..end).map(move |index| all[index].clone())
    }

    pub(super) fn effects(&self, node: Node) -> impl Iterator<Item = Effect> + use<> {
        self.effects_in(node, node.byte_range()).map(|(_, effect)| effect)
    }

    pub(super) fn does(&self, node: Node, effect: Effect) -> bool {
        self.effects(node).any(|own| own == effect)
    }

    /// The offset of each use of a local, in order.
    fn uses(&self, near: Node, local: &Local) -> impl Iterator<Item = (usize, Effect)> {
        self.effects_in(near, 0..usize::MAX).filter(move |(_, effect)| local_of(effect) == Some(local))
    }

    /// Whether clang finds `condition` true beside the statement that holds `node`, in every instantiation.
    pub(super) fn claims(&self, node: Node, condition: &str) -> bool {
        statement_of(node).is_some_and(|statement| {
            let is_after = statement.kind() == "declaration";
            let offset = if is_after { statement.end_byte() } else { statement.start_byte() };
            self.semantics.holds(self.source, Claim { offset, is_after, condition: encode(condition) })
        })
    }

    /// Whether the operator of this expression is the language's own and no function.
    pub(super) fn is_built_in(&self, node: Node) -> bool {
        self.is_compiled(node) && field(node, "operator").is_some_and(|sign| !self.does(sign, Effect::Calls))
    }

    fn is_compiled(&self, node: Node) -> bool {
        self.effects(node).next().is_some()
    }

    fn depends_on_build(&self, node: Node) -> bool {
        variables(node).any(|name| !self.semantics.macros().variants(&self.text_of(name)).is_empty())
    }

    /// Whether another instantiation or build may do more here than the compiled code shows.
    fn hides_effects(&self, node: Node) -> bool {
        let may_act = |inner: &Node| match inner.kind() {
            "assignment_expression" | "update_expression" | "subscript_expression" | "new_expression" => true,
            "call_expression" => field(*inner, "function").is_some_and(|callee| {
                callee.kind() != "primitive_type" && !self.text_of(callee).starts_with("static_cast")
            }),
            _ => false,
        };
        let is_constant =
            |inner: Node| ancestors(inner).any(|it| matches!(it.kind(), "sizeof_expression" | "type_descriptor"));
        outermost_function(node).is_none_or(|function| !self.is_compiled(function))
            || self.depends_on_build(node)
            || descendants(node)
                .filter(may_act)
                .any(|inner| !self.is_compiled(inner) && !is_constant(inner) && !self.is_macro_call(inner))
    }

    pub(super) fn is_macro_call(&self, node: Node) -> bool {
        field(node, "function").is_some_and(|callee| self.semantics.macros().defines(&self.text_of(callee)))
    }

    /// Whether the local is a temporary of this expression, or is declared by this declaration.
    pub(super) fn belongs_to(&self, local: &Local, node: Node) -> bool {
        let mut offsets = self.uses(node, local).map(|(at, _)| at);
        match node.kind() {
            "declaration" => {
                offsets.next().is_some_and(|first| self.initialises(first, local) && node.byte_range().contains(&first))
                    || self.is_temporary(local, node)
            }
            _ => self.is_temporary(local, node),
        }
    }

    fn is_temporary(&self, local: &Local, node: Node) -> bool {
        self.uses(node, local).all(|(at, _)| node.byte_range().contains(&at))
    }

    /// Whether the offset lies in the declarator of the local.
    fn initialises(&self, offset: usize, local: &Local) -> bool {
        let declarators = ancestors(self.source.node_at(offset))
            .filter(|it| it.parent().is_some_and(|it| it.kind() == "declaration"));
        declarators.filter_map(declared_name).any(|name| local.may_be_named(&self.source.str_of(name)))
    }

    /// Whether running it changes nothing but what it declares.
    pub(super) fn is_pure(&self, node: Node) -> bool {
        !self.hides_effects(node)
            && self.effects(node).all(|effect| match effect {
                Effect::Stores => false,
                Effect::Writes(local) => self.belongs_to(&local, node),
                _ => true,
            })
    }

    /// Whether it is pure and reads no memory, so that a thread can evaluate it again at any time.
    pub(super) fn is_repeatable(&self, node: Node) -> bool {
        self.is_pure(node) && !self.does(node, Effect::Loads)
    }

    /// Whether a thread that was meant to skip it can run it too.
    pub(super) fn can_speculate(&self, node: Node) -> bool {
        self.is_repeatable(node) && !self.does(node, Effect::MayTrap)
    }

    pub(super) fn locals_read(&self, node: Node) -> BTreeSet<Local> {
        self.effects(node)
            .filter_map(|effect| if let Effect::Reads(local) = effect { Some(local) } else { None })
            .collect()
    }

    /// Whether the code in `within` may give the local another value than its initialiser did.
    pub(super) fn changes(&self, within: &[Node], local: &Local) -> bool {
        within.iter().any(|&node| {
            let mut uses = self.uses(node, local);
            let is_changed = uses.any(|(at, effect)| match effect {
                Effect::Writes(_) => node.byte_range().contains(&at) && !self.initialises(at, local),
                Effect::Escapes(_) => self.does(node, Effect::Stores),
                _ => false,
            });
            is_changed || variables(node).any(|name| self.may_change_unseen(name, local))
        })
    }

    /// Whether this word may change the local in an instantiation or a build that was not compiled.
    fn may_change_unseen(&self, word: Node, local: &Local) -> bool {
        let names = self.semantics.macros().words(&self.source.str_of(word));
        let is_operand = names.len() == 1
            && word.parent().is_some_and(|user| match user.kind() {
                "binary_expression" | "subscript_argument_list" | "unary_expression" | "cast_expression" => true,
                _ => field(user, "right") == Some(word),
            });
        !is_operand
            && names.iter().any(|name| local.may_be_named(name))
            && statement_of(word).is_none_or(|statement| {
                let own = word.parent().filter(|_| statement.kind() != "expression_statement").unwrap_or(statement);
                (!self.is_compiled(own) && own.kind() != "declaration" && !own.kind().ends_with("declarator"))
                    || self.depends_on_build(own)
            })
    }

    /// Whether the expression has the same value before and after the code in `within`.
    pub(super) fn is_invariant(&self, expression: Node, within: &[Node]) -> bool {
        self.is_repeatable(expression) && !self.locals_read(expression).iter().any(|local| self.changes(within, local))
    }

    /// Whether the address of something that the declaration makes is kept. `scope` is the block that it stands in.
    pub(super) fn escapes(&self, declaration: Node, names: &[Node], scope: Node) -> bool {
        self.effects_in(scope, declaration.start_byte()..scope.end_byte()).any(|(_, effect)| {
            let Effect::Escapes(local) = effect else { return false };
            let first = self.uses(scope, &local).next().map_or(0, |(at, _)| at);
            let is_named = names.iter().any(|&name| local.may_be_named(&self.source.str_of(name)));
            declaration.byte_range().contains(&first) || (is_named && first >= declaration.start_byte())
        })
    }

    /// Whether `block` ends in a destructor that does something, for an object that is made ahead of `offset`.
    pub(super) fn destroys_from_before(&self, block: Node, offset: usize) -> bool {
        let at_end: Vec<Effect> =
            self.effects_in(block, block.end_byte() - 1..block.end_byte()).map(|(_, it)| it).collect();
        let objects: Vec<&Local> = at_end.iter().filter_map(local_of).collect();
        // An object with no constructor may have no use ahead of its destructor's.
        let is_later = |local: &&Local| {
            self.uses(block, local).next().is_some_and(|(at, _)| self.initialises(at, local) && at >= offset)
        };
        block.kind() == "compound_statement"
            && at_end.iter().any(|effect| matches!(effect, Effect::Loads | Effect::Stores))
            && (objects.is_empty() || !objects.iter().all(is_later))
    }

    /// Whether the expression, or a value that its locals are given, reads the thread's index.
    pub(super) fn varies(&self, expression: Node<'a>) -> bool {
        let (mut seen, mut work) = (BTreeSet::new(), vec![expression]);
        while let Some(node) = work.pop() {
            if self.does(node, Effect::ReadsThreadIndex) {
                return true;
            }
            let locals =
                self.names_in(node).into_iter().filter_map(|name| self.source.local(&encode(&name), node.start_byte()));
            let fresh: Vec<Node> = locals.map(|(_, declarator)| declarator).filter(|it| seen.insert(it.id())).collect();
            work.extend(fresh.into_iter().flat_map(|declarator| self.source.values_of(declarator)));
        }
        false
    }
}
