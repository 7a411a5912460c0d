//! Parsing with tree-sitter, and small queries on its nodes.

use tree_sitter::{Language, Node, Parser, Tree};

pub fn parse(bytes: &[u8]) -> Tree {
    parse_as(&tree_sitter_cuda::LANGUAGE.into(), bytes)
}

pub fn parse_as(language: &Language, bytes: &[u8]) -> Tree {
    let mut parser = Parser::new();
    parser.set_language(language).expect("the grammar matches the pinned tree-sitter");
    parser.parse(bytes, None).expect("parsing without a time limit always gives a tree")
}

/// The node itself, then each node that holds it.
pub fn ancestors(node: Node) -> impl Iterator<Item = Node> {
    std::iter::successors(Some(node), Node::parent)
}

/// Named children, without comments and Python's line continuations.
pub fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk())
        .filter(|child| !matches!(child.kind(), "comment" | "line_continuation"))
        .collect()
}

/// The node and all below it, in the order of the text.
pub fn descendants(node: Node) -> impl Iterator<Item = Node> {
    let mut work = vec![node];
    std::iter::from_fn(move || {
        let next = work.pop()?;
        let from = work.len();
        work.extend(next.named_children(&mut next.walk()));
        work[from..].reverse();
        Some(next)
    })
}

pub fn field<'tree>(node: Node<'tree>, name: &str) -> Option<Node<'tree>> {
    node.child_by_field_name(name)
}

pub fn operator(node: Node<'_>) -> &str {
    field(node, "operator").map_or("", |operator| operator.kind())
}

pub fn holds(outer: Node, inner: Node) -> bool {
    outer.start_byte() <= inner.start_byte() && inner.end_byte() <= outer.end_byte()
}

pub fn is_function(node: Node) -> bool {
    matches!(node.kind(), "function_definition" | "lambda_expression")
}

pub fn is_loop(node: Node) -> bool {
    matches!(node.kind(), "for_statement" | "while_statement" | "do_statement" | "for_range_loop")
}

/// The innermost function or lambda. A loop macro with a block parses as a function, and is passed over.
pub fn function_of(node: Node) -> Option<Node> {
    let is_macro = |node: Node| node.parent().is_some_and(|parent| parent.kind() == "compound_statement");
    ancestors(node).find(|&node| is_function(node) && !(node.kind() == "function_definition" && is_macro(node)))
}

pub fn outermost_function(node: Node) -> Option<Node> {
    std::iter::successors(function_of(node), |inner| function_of(inner.parent()?)).last()
}

/// The function or loop whose body a jump leaves. `None` for any other node, and for a `break` of a `switch`.
pub fn jump_target(jump: Node) -> Option<Node> {
    match jump.kind() {
        "return_statement" => function_of(jump),
        "continue_statement" => ancestors(jump).find(|&node| is_loop(node)),
        "break_statement" => {
            ancestors(jump).find(|&node| is_loop(node) || node.kind() == "switch_statement").filter(|&it| is_loop(it))
        }
        _ => None,
    }
}

/// Whether the node is the whole body of an `if`, an `else` or a loop.
pub fn is_body(node: Node) -> bool {
    node.parent().is_some_and(|parent| match parent.kind() {
        "if_statement" => field(parent, "consequence") == Some(node),
        "else_clause" => node.is_named() && node.kind() != "comment",
        _ => is_loop(parent) && field(parent, "body") == Some(node),
    })
}

/// The innermost whole statement that holds the node.
pub fn statement_of(node: Node) -> Option<Node> {
    ancestors(node).find(|&node| {
        let listed = node.parent().is_some_and(|parent| match parent.kind() {
            "compound_statement" => true,
            "case_statement" => field(parent, "value") != Some(node),
            "labeled_statement" => field(parent, "label") != Some(node),
            _ => false,
        });
        node.is_named() && node.kind() != "comment" && (listed || is_body(node))
    })
}

/// The sibling before the node that is not a comment.
pub fn previous(node: Node) -> Option<Node> {
    std::iter::successors(node.prev_sibling(), Node::prev_sibling).find(|sibling| sibling.kind() != "comment")
}

/// The identifier that a declarator introduces.
pub fn declared_name(declarator: Node) -> Option<Node> {
    let mut node = declarator;
    while !matches!(node.kind(), "identifier" | "field_identifier") {
        node = field(node, "declarator").or_else(|| field(node, "name")).or_else(|| children(node).pop())?;
    }
    Some(node)
}

pub fn declarators(declaration: Node) -> Vec<Node> {
    declaration.children_by_field_name("declarator", &mut declaration.walk()).collect()
}

/// Text from outside the file's tree, parsed as the body of a function.
pub struct Snippet {
    text: String,
    tree: Tree,
}

impl Snippet {
    pub fn new(code: &str) -> Snippet {
        let text = format!("void f() {{\n{code}\n}}");
        Snippet { tree: parse(text.as_bytes()), text }
    }

    pub fn nodes(&self) -> impl Iterator<Item = Node<'_>> {
        descendants(self.tree.root_node())
    }

    /// `None` unless the text is whole statements.
    pub fn statements(&self) -> Option<Vec<Node<'_>>> {
        match children(self.tree.root_node())[..] {
            [function] if !self.tree.root_node().has_error() => field(function, "body").map(children),
            _ => None,
        }
    }

    pub fn text_of(&self, node: Node) -> &str {
        &self.text[node.byte_range()]
    }
}
