//! Small questions about tree-sitter nodes.

use tree_sitter::{Node, Tree};

use crate::Source;

/// The node itself, then each node that holds it.
pub fn ancestors(node: Node) -> impl Iterator<Item = Node> {
    std::iter::successors(Some(node), Node::parent)
}

/// Named children, without comments.
pub fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).filter(|child| child.kind() != "comment").collect()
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

pub fn words(text: &str) -> Vec<String> {
    let all = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    all.filter(|word| !word.is_empty()).map(str::to_owned).collect()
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
        Snippet { tree: crate::source::parse(text.as_bytes()), text }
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

    /// Where the line ends after `offset`, if only blanks and comments follow on it.
    pub(crate) fn end_of_trailing_comments(&self, offset: usize) -> Option<usize> {
        let mut at = offset;
        loop {
            let end = self.text.line_end(self.text.line_of(at)).max(at);
            let rest = self.text.bytes[at..end].trim_ascii_start();
            if rest.is_empty() || rest.starts_with(b"//") {
                return Some(end).filter(|_| !rest.ends_with(b"\\"));
            }
            let comment = Some(self.node_at(end - rest.len())).filter(|node| node.kind() == "comment")?;
            at = comment.end_byte();
        }
    }

    /// One level of indentation, as the function around `offset` writes it.
    pub(crate) fn indent_unit(&self, offset: usize) -> String {
        let blocks = ancestors(self.node_at(offset)).filter(|node| node.kind() == "compound_statement");
        let mut steps = blocks.filter_map(|block| {
            let first = *children(block).first().filter(|first| self.text.starts_line(first.start_byte()))?;
            let inner = self.text.indent_at(first.start_byte());
            Some(inner.strip_prefix(&self.text.indent_at(block.end_byte() - 1))?.to_owned())
        });
        steps.find(|step| !step.is_empty()).unwrap_or_else(|| "    ".to_owned())
    }

    /// Whether the branches and loops of this file put `{` on a line of its own.
    pub(crate) fn braces_stand_alone(&self, offset: usize) -> bool {
        let style_in = |scope: Node| {
            let body = descendants(scope).find(|&node| node.kind() == "compound_statement" && is_body(node))?;
            Some(self.text.starts_line(body.start_byte()))
        };
        function_of(self.node_at(offset)).and_then(style_in).or_else(|| style_in(self.root())).unwrap_or(false)
    }
}
