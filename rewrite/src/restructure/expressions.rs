//! Writes expressions anew: as operands, as their opposites, and with the names of their types.

use std::collections::BTreeSet;

use tree_sitter::Node;

use super::restructurer::Restructurer;
use crate::macros::Shape;
use crate::semantics::Effect;
use crate::syntax::{ancestors, children, declarators, declared_name, descendants, field, operator};
use crate::text::ascii_words;

const INTEGERS: [&str; 9] = ["int", "unsigned", "long", "short", "char", "bool", "uint", "size_t", "ptrdiff_t"];

pub fn unwrapped(node: Node) -> Node {
    match children(node)[..] {
        [inner] if node.kind() == "parenthesized_expression" => unwrapped(inner),
        _ => node,
    }
}

pub fn variables(node: Node) -> impl Iterator<Item = Node> {
    descendants(node).filter(|inner| inner.kind() == "identifier")
}

/// The words that a declaration in a scope around them could give another meaning.
pub fn mentions(node: Node) -> impl Iterator<Item = Node> {
    let is_qualified = |name: Node| {
        name.parent().is_some_and(|it| it.kind() == "qualified_identifier" && field(it, "name") == Some(name))
    };
    let names = descendants(node)
        .filter(|inner| matches!(inner.kind(), "identifier" | "type_identifier" | "namespace_identifier"));
    names.filter(move |&name| !is_qualified(name))
}

pub fn is_integer(ty: &str) -> bool {
    let sized = |word: &str| word.trim_start_matches('u').starts_with("int") && word.ends_with("_t");
    ascii_words(ty).last().is_some_and(|word| INTEGERS.contains(&word.as_str()) || sized(word))
}

/// The chain of declarators from the outermost to the name.
pub fn layers(declarator: Node) -> impl Iterator<Item = Node> {
    std::iter::successors(Some(declarator), |&node| {
        field(node, "declarator").or_else(|| children(node).pop().filter(|_| node.kind().ends_with("declarator")))
    })
}

/// The type of a copy of the expression's value, as C++.
pub fn type_of(expression: &str) -> String {
    format!("__decay(decltype(({expression})))")
}

impl<'a> Restructurer<'a> {
    pub(super) fn name_of(&self, declarator: Node) -> Option<String> {
        declared_name(declarator).map(|name| self.text_of(name))
    }

    /// The local or parameter that an identifier names: its declaration and its declarator.
    pub(super) fn local(&self, identifier: Node) -> Option<(Node<'a>, Node<'a>)> {
        self.source.local(self.source.bytes_of(identifier), identifier.start_byte())
    }

    /// The names that the code uses, through macros too.
    pub(super) fn names_in(&self, node: Node) -> BTreeSet<String> {
        mentions(node).flat_map(|word| self.semantics.macros().words(&self.text_of(word))).collect()
    }

    pub(super) fn may_name(&self, word: Node, name: &str) -> bool {
        self.semantics.macros().may_name(&self.text_of(word), name)
    }

    /// The worst shape among the macros in the code that no bracket encloses.
    pub(super) fn shape(&self, node: Node) -> Shape {
        self.semantics.macros().shape_in(&self.text_of(node))
    }

    fn variable(&self, identifier: Node) -> Option<(Node<'a>, Node<'a>)> {
        let name = Some(self.text_of(identifier));
        let scopes = ancestors(self.source.node_at(identifier.start_byte()));
        let scopes = scopes
            .filter(|scope| matches!(scope.kind(), "translation_unit" | "declaration_list" | "field_declaration_list"));
        let mut outer = scopes
            .flat_map(children)
            .flat_map(|it| declarators(it).into_iter().map(move |declarator| (it, declarator)));
        self.local(identifier).or_else(|| {
            outer.find(|&(it, declarator)| it.kind().ends_with("declaration") && self.name_of(declarator) == name)
        })
    }

    /// The type that a variable's declaration names, unless another build may declare it otherwise.
    fn spelt_type(&self, identifier: Node, declaration: Node) -> Option<String> {
        let is_conditional = self.source.has_conditional(declaration.start_byte()..identifier.start_byte());
        field(declaration, "type").filter(|_| !is_conditional).map(|ty| self.text_of(ty))
    }

    /// The words of a declaration ahead of its first declarator.
    pub(super) fn specifiers(&self, declaration: Node) -> Vec<String> {
        let end = declarators(declaration).first().map_or(declaration.end_byte(), Node::start_byte);
        ascii_words(&self.text(declaration.start_byte()..end))
    }

    /// The text of an expression as an operand, in parentheses unless it needs none.
    pub(super) fn operand(&self, node: Node) -> String {
        let loose = ["binary_expression", "conditional_expression", "assignment_expression", "comma_expression"];
        match loose.contains(&node.kind()) || self.shape(node) > Shape::Operand {
            true => format!("({})", self.text_of(node)),
            false => self.text_of(node),
        }
    }

    /// The same for an operand of `&&`.
    pub(super) fn conjunct(&self, node: Node) -> String {
        if node.kind() == "binary_expression" && operator(node) != "||" && self.shape(node) == Shape::Operand {
            self.text_of(node)
        } else {
            self.operand(node)
        }
    }

    /// A condition as the argument of a function that takes an `int`, which would cut a wide or fractional value short.
    pub(super) fn truth(&self, condition: Node) -> String {
        let gives_bool = matches!(operator(condition), "<" | "<=" | ">" | ">=" | "==" | "!=" | "&&" | "||" | "!");
        match gives_bool && self.is_built_in(condition) && self.shape(condition) == Shape::Operand {
            true => self.text_of(condition),
            false if condition.kind() == "comma_expression" => format!("bool({})", self.operand(condition)),
            false => format!("bool({})", self.text_of(condition)),
        }
    }

    /// The opposite condition, which can stand beside `&&` as it is.
    pub(super) fn negation(&self, condition: Node) -> String {
        let condition = unwrapped(condition);
        let (left, right) = (field(condition, "left"), field(condition, "right"));
        let opposite = match (condition.kind(), operator(condition)) {
            _ if !self.is_built_in(condition) || self.shape(condition) > Shape::Operand => "",
            ("unary_expression", "!") => {
                return field(condition, "argument").map(|it| self.conjunct(unwrapped(it))).unwrap_or_default();
            }
            ("binary_expression", "||") => {
                return [left, right]
                    .into_iter()
                    .flatten()
                    .map(|side| self.negation(side))
                    .collect::<Vec<_>>()
                    .join(" && ");
            }
            ("binary_expression", "==") => "!=",
            ("binary_expression", "!=") => "==",
            // With a NaN, `a < b` and `a >= b` are both false.
            ("binary_expression", _) if !self.compares_integers(condition) => "",
            ("binary_expression", "<") => ">=",
            ("binary_expression", "<=") => ">",
            ("binary_expression", ">") => "<=",
            ("binary_expression", ">=") => "<",
            _ => "",
        };
        match field(condition, "operator").filter(|_| !opposite.is_empty()) {
            Some(sign) => {
                self.text(condition.start_byte()..sign.start_byte())
                    + opposite
                    + &self.text(sign.end_byte()..condition.end_byte())
            }
            None => format!("!{}", self.operand(condition)),
        }
    }

    /// Whether it compares integers as compiled, and no template argument, typedef or `#if` can make it do otherwise.
    fn compares_integers(&self, comparison: Node) -> bool {
        let Some(sign) = field(comparison, "operator") else { return false };
        let in_template = ancestors(comparison).any(|outer| outer.kind() == "template_declaration");
        let is_fixed = |inner: Node| match inner.kind() {
            "call_expression" => !in_template,
            "type_descriptor" => is_integer(&self.text_of(inner)),
            "identifier" => self
                .variable(inner)
                .is_none_or(|(declaration, _)| self.spelt_type(inner, declaration).is_some_and(|ty| is_integer(&ty))),
            _ => true,
        };
        (self.does(sign, Effect::ComparesSigned) || self.does(sign, Effect::ComparesUnsigned))
            && !self.does(sign, Effect::ComparesFloats)
            && descendants(comparison).all(is_fixed)
    }

    /// How the text spells the type of a variable or of an element of one, without `const` and `volatile`. It is a
    /// guess until clang confirms it.
    pub(super) fn value_type(&self, expression: Node) -> Option<String> {
        let (mut node, mut levels) = (unwrapped(expression), 0);
        while node.kind() == "subscript_expression" || (node.kind(), operator(node)) == ("pointer_expression", "*") {
            (node, levels) = (unwrapped(field(node, "argument")?), levels + 1);
        }
        let (declaration, declarator) = self.variable(Some(node).filter(|node| node.kind() == "identifier")?)?;
        let indirect =
            layers(declarator).filter(|layer| matches!(layer.kind(), "pointer_declarator" | "array_declarator"));
        let ty = self.spelt_type(node, declaration)?;
        (indirect.count() == levels && ty != "auto").then_some(ty)
    }
}
