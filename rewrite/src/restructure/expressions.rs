//! What the text shows about an expression: whether it can be repeated, whether it varies, and its type.

use tree_sitter::Node;

use super::{Restructurer, words};
use crate::syntax::{ancestors, children, declarators, declared_name, descendants, field, function_of};

const BUILT_IN: [&str; 5] = ["threadIdx", "blockIdx", "blockDim", "gridDim", "warpSize"];
const PURE_CALLS: [&str; 9] =
    ["min", "max", "abs", "__mul24", "__umul24", "thread_rank", "size", "static_cast", "reinterpret_cast"];
const INTEGERS: [&str; 9] = ["int", "unsigned", "long", "short", "char", "bool", "uint", "size_t", "ptrdiff_t"];
/// How far variables are followed to their initial values.
const DEPTH: u32 = 6;

pub fn operator(node: Node<'_>) -> &str {
    field(node, "operator").map_or("", |operator| operator.kind())
}

pub fn unwrapped(node: Node) -> Node {
    match children(node)[..] {
        [inner] if node.kind() == "parenthesized_expression" => unwrapped(inner),
        _ => node,
    }
}

pub fn variables(node: Node) -> impl Iterator<Item = Node> {
    descendants(node).filter(|inner| inner.kind() == "identifier")
}

pub fn is_integer(ty: &str) -> bool {
    let sized = |word: &str| word.trim_start_matches('u').starts_with("int") && word.ends_with("_t");
    words(ty).last().is_some_and(|word| INTEGERS.contains(&word.as_str()) || sized(word))
}

/// The chain of declarators from the outermost to the name.
pub fn layers(declarator: Node) -> impl Iterator<Item = Node> {
    std::iter::successors(Some(declarator), |&node| {
        field(node, "declarator").or_else(|| children(node).pop().filter(|_| node.kind().ends_with("declarator")))
    })
}

impl<'a> Restructurer<'a> {
    pub(super) fn name_of(&self, declarator: Node) -> Option<String> {
        declared_name(declarator).map(|name| self.text_of(name))
    }

    /// The local or parameter that an identifier names: its declaration and its declarator.
    pub(super) fn local(&self, identifier: Node) -> Option<(Node<'a>, Node<'a>)> {
        let name = Some(self.text_of(identifier));
        self.source
            .in_scope(identifier.start_byte())
            .into_iter()
            .find(|&(_, declarator)| self.name_of(declarator) == name)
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

    /// The words of a declaration ahead of its first declarator.
    pub(super) fn specifiers(&self, declaration: Node) -> Vec<String> {
        let end = declarators(declaration).first().map_or(declaration.end_byte(), Node::start_byte);
        words(&self.text(declaration.start_byte()..end))
    }

    fn is_constant(&self, declaration: Node, declarator: Node) -> bool {
        let is_pointer = layers(declarator).any(|layer| layer.kind() == "pointer_declarator");
        !is_pointer
            && self.specifiers(declaration).iter().any(|word| word.starts_with("const") || word == "__constant__")
    }

    fn is_pure_call(&self, call: Node) -> bool {
        let callee = field(call, "function").map(|callee| self.text_of(callee)).unwrap_or_default();
        let name = words(callee.split('<').next().unwrap_or_default()).pop().unwrap_or_default();
        PURE_CALLS.contains(&name.as_str()) || is_integer(&name)
    }

    /// Whether evaluating it changes nothing.
    pub(super) fn is_pure(&self, node: Node) -> bool {
        descendants(node).all(|inner| match inner.kind() {
            "assignment_expression" | "update_expression" | "lambda_expression" | "new_expression" => false,
            "call_expression" => self.is_pure_call(inner),
            _ => true,
        })
    }

    /// Whether it is pure and reads no memory, so that any thread can evaluate it at any time.
    pub(super) fn is_steady(&self, node: Node) -> bool {
        let reads_memory = |inner: Node| match inner.kind() {
            "subscript_expression" => inner.parent().is_none_or(|parent| parent.kind() != "pointer_expression"),
            "pointer_expression" => operator(inner) == "*",
            "field_expression" => operator(inner) == "->",
            "identifier" => self.variable(inner).is_some_and(|(declaration, declarator)| {
                let has = |kind| layers(declarator).any(|layer| layer.kind() == kind);
                let shared = self.specifiers(declaration).iter().any(|word| word == "__shared__" || word == "static");
                let outlives = shared || self.local(inner).is_none();
                let is_address = has("array_declarator") || has("function_declarator");
                has("reference_declarator") || (outlives && !is_address && !self.is_constant(declaration, declarator))
            }),
            _ => false,
        };
        self.is_pure(node) && !descendants(node).any(reads_memory)
    }

    /// Whether this use of a variable may change it, now or through an alias.
    fn may_write(&self, usage: Node) -> bool {
        let whole = ancestors(usage).take_while(|&node| {
            node == usage
                || node.kind() == "parenthesized_expression"
                || (node.kind() == "field_expression" && operator(node) == ".")
        });
        let whole = whole.last().unwrap_or(usage);
        whole.parent().is_some_and(|parent| match parent.kind() {
            "assignment_expression" => field(parent, "left") == Some(whole),
            "update_expression" | "gnu_asm_output_operand" => true,
            "argument_list" => {
                parent.parent().is_none_or(|call| !self.is_pure_call(call) && self.may_take_reference(call))
            }
            "call_expression" => whole != usage && !self.is_pure_call(parent),
            _ => is_aliased(whole),
        })
    }

    /// CUDA's own functions take values, and so does one of this file whose parameters show no `&`.
    fn may_take_reference(&self, call: Node) -> bool {
        let Some(name) = field(call, "function").map(|callee| self.text_of(callee)) else { return true };
        let headers = descendants(self.source.root()).filter(|node| node.kind() == "function_declarator");
        let own: Vec<Node> = headers.filter(|&header| self.name_of(header).as_ref() == Some(&name)).collect();
        match own.is_empty() {
            true => !["__", "atomic", "make_"].iter().any(|prefix| name.starts_with(prefix)),
            false => own.iter().any(|&header| self.text_of(header).contains('&')),
        }
    }

    /// Whether the code in `within` may change the variable that `identifier` names.
    pub(super) fn changes(&self, within: &[Node], identifier: Node) -> bool {
        let name = self.text_of(identifier);
        let is_constant = self.variable(identifier).is_some_and(|(it, declarator)| self.is_constant(it, declarator));
        let is_macro =
            !name.contains(|letter: char| letter.is_ascii_lowercase()) && self.variable(identifier).is_none();
        if is_constant || is_macro || BUILT_IN.contains(&name.as_str()) {
            return false;
        }
        let named = |usage: &Node| self.text_of(*usage) == name;
        let captured = |usage: Node| function_of(usage) != function_of(identifier) && self.may_write(usage);
        let mut everywhere = function_of(identifier).into_iter().flat_map(variables).filter(named);
        within.iter().flat_map(|&node| variables(node)).filter(named).any(|usage| self.may_write(usage))
            || everywhere.any(|usage| is_aliased(usage) || captured(usage))
    }

    /// Whether the expression has the same value before and after the code in `within`.
    pub(super) fn survives(&self, expression: Node, within: &[Node]) -> bool {
        self.is_steady(expression) && !variables(expression).any(|variable| self.changes(within, variable))
    }

    /// The expression, and the values that its locals are given, and so on.
    pub(super) fn origins(&self, expression: Node<'a>) -> Vec<Node<'a>> {
        let (mut all, mut fresh) = (vec![expression], 0);
        for _ in 0..DEPTH {
            let used: Vec<Node> = all[fresh..].iter().flat_map(|&node| variables(node)).collect();
            fresh = all.len();
            for variable in used {
                let initial = self.local(variable).and_then(|(_, declarator)| field(declarator, "value"));
                let assignments = function_of(variable).into_iter().flat_map(descendants).filter(|&node| {
                    node.kind() == "assignment_expression"
                        && field(node, "left").is_some_and(|left| self.text_of(left) == self.text_of(variable))
                        && field(node, "left").and_then(|left| self.local(left)) == self.local(variable)
                });
                let values: Vec<Node> =
                    initial.into_iter().chain(assignments).filter(|value| !all.contains(value)).collect();
                all.extend(values);
            }
        }
        all
    }

    /// Whether it may differ between the threads of a block. A parameter is judged by its name.
    pub(super) fn varies(&self, expression: Node<'a>) -> bool {
        let per_thread = |word: &String| {
            let word = word.to_ascii_lowercase();
            ["threadidx", "thread_rank", "tid", "lane"].contains(&word.as_str())
                || word.starts_with("lane")
                || word.starts_with("threadid")
        };
        self.origins(expression).into_iter().any(|node| words(&self.text_of(node)).iter().any(per_thread))
    }

    /// The text of an expression as an operand, in parentheses unless it needs none.
    pub(super) fn operand(&self, node: Node) -> String {
        let loose = ["binary_expression", "conditional_expression", "assignment_expression", "comma_expression"];
        if loose.contains(&node.kind()) { format!("({})", self.text_of(node)) } else { self.text_of(node) }
    }

    /// The same for an operand of `&&`.
    pub(super) fn conjunct(&self, node: Node) -> String {
        if node.kind() == "binary_expression" && operator(node) != "||" {
            self.text_of(node)
        } else {
            self.operand(node)
        }
    }

    /// The opposite condition, which can stand beside `&&` as it is.
    pub(super) fn negation(&self, condition: Node) -> String {
        let condition = unwrapped(condition);
        let (left, right) = (field(condition, "left"), field(condition, "right"));
        let opposite = match (condition.kind(), operator(condition)) {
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
            ("binary_expression", _) if !self.is_integral(condition) => "",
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

    fn is_integral(&self, node: Node) -> bool {
        descendants(node).all(|inner| match inner.kind() {
            "number_literal" => !self.text_of(inner).contains('.'),
            "call_expression" => self.is_pure_call(inner),
            "type_descriptor" => is_integer(&self.text_of(inner)),
            "identifier" => self.variable(inner).is_none_or(|(declaration, _)| {
                field(declaration, "type").is_some_and(|ty| is_integer(&self.text_of(ty)))
            }),
            _ => true,
        })
    }

    /// The type of a variable or of an element of one, without `const` and `volatile`, if the text names it.
    pub(super) fn value_type(&self, expression: Node) -> Option<String> {
        let (mut node, mut levels) = (unwrapped(expression), 0);
        while node.kind() == "subscript_expression" || (node.kind(), operator(node)) == ("pointer_expression", "*") {
            (node, levels) = (unwrapped(field(node, "argument")?), levels + 1);
        }
        let (declaration, declarator) = self.variable(Some(node).filter(|node| node.kind() == "identifier")?)?;
        let indirect =
            layers(declarator).filter(|layer| matches!(layer.kind(), "pointer_declarator" | "array_declarator"));
        let ty = self.text_of(field(declaration, "type")?);
        // An attribute macro ahead of the type makes tree-sitter take the macro for it.
        (indirect.count() == levels && ty != "auto" && !declaration.has_error()).then_some(ty)
    }
}

/// Whether this use of a variable takes its address or binds a reference to it.
pub fn is_aliased(usage: Node) -> bool {
    usage.parent().is_some_and(|parent| match parent.kind() {
        "pointer_expression" => operator(parent) == "&",
        "init_declarator" => field(parent, "declarator").is_some_and(|it| it.kind() == "reference_declarator"),
        _ => false,
    })
}
