//! Runs statements.

use tree_sitter::Node;

use super::operators::with_pairs;
use super::reader::{Flow, Frame, Reader};
use super::value::Value;
use super::variables::MODULE;
use crate::syntax::{children, field, operator};

const MISSES: [&str; 3] = ["KeyError", "AttributeError", "NameError"];
const DONE: Flow = Flow::Next(Value::None);

impl<'t> Reader<'t> {
    pub fn run(&mut self, node: Node<'t>) -> Flow<'t> {
        self.nested(|reader| reader.statement(node)).unwrap_or(DONE)
    }

    fn run_all(&mut self, nodes: impl IntoIterator<Item = Node<'t>>) -> Flow<'t> {
        nodes.into_iter().map(|node| self.run(node)).find(|flow| !matches!(flow, Flow::Next(_))).unwrap_or(DONE)
    }

    fn statement(&mut self, node: Node<'t>) -> Flow<'t> {
        match node.kind() {
            // Functions that are defined after an exit may still be imported.
            "module" | "ERROR" => children(node).into_iter().for_each(|child| _ = self.run(child)),
            "block" | "else_clause" | "finally_clause" | "with_statement" => return self.run_all(children(node)),
            "decorated_definition" => return self.run_all(field(node, "definition")),
            "if_statement" => {
                let alternatives = Vec::from_iter(node.children_by_field_name("alternative", &mut node.walk()));
                return self.branch(node, &alternatives);
            }
            "for_statement" | "while_statement" => return self.run_loop(node),
            "try_statement" | "match_statement" => return self.attempt(node),
            "return_statement" => {
                return Flow::Return(children(node).first().map_or(Value::None, |&value| self.evaluate(value)));
            }
            "raise_statement" => return Flow::Raise,
            "break_statement" => return Flow::Break,
            "continue_statement" => return Flow::Continue,
            "assert_statement" => {
                let condition = self.evaluate_or_unknown(children(node).first().copied(), node);
                self.fork(&condition, node, &mut |_, holds| if holds { DONE } else { Flow::Raise });
            }
            "import_statement" | "import_from_statement" => self.import(node),
            "global_statement" | "nonlocal_statement" => self.declare_outer(node),
            "function_definition" => {
                let function = self.define(node);
                field(node, "name").into_iter().for_each(|name| self.assign(name, function.clone()));
            }
            "class_definition" => self.class(node),
            _ => _ = self.evaluate(node),
        }
        DONE
    }

    fn branch(&mut self, clause: Node<'t>, alternatives: &[Node<'t>]) -> Flow<'t> {
        let Some(test) = field(clause, "condition") else { return self.run(clause) };
        let condition = self.evaluate(test);
        self.fork(&condition, test, &mut |reader, holds| match alternatives {
            _ if holds => reader.run_all(field(clause, "consequence")),
            [next, rest @ ..] => reader.nested(|reader| reader.branch(*next, rest)).unwrap_or(DONE),
            [] => DONE,
        })
    }

    fn run_loop(&mut self, node: Node<'t>) -> Flow<'t> {
        let (target, test) = (field(node, "left"), field(node, "condition"));
        let items = field(node, "right").and_then(|items| self.evaluate(items).items());
        if let Some(test) = test
            && let Some(flow) = self.count_out(node, test)
        {
            return flow;
        }
        let (flow, _) = self.repeat(items, target.or(test).unwrap_or(node), &mut |reader, item| {
            target.into_iter().for_each(|target| reader.assign(target, item.clone()));
            reader.run_all(field(node, "body"))
        });
        if matches!(flow, Flow::Next(_)) { self.maybe(field(node, "alternative"), node) } else { flow }
    }

    /// Runs a `while` loop for as long as its condition is known. `None` if it may go on.
    fn count_out(&mut self, node: Node<'t>, test: Node<'t>) -> Option<Flow<'t>> {
        const MOST_ITERATIONS: usize = 32;
        for _ in 0..MOST_ITERATIONS {
            if !self.evaluate(test).truth()? {
                return Some(self.run_all(field(node, "alternative")));
            }
            let depth = self.guards.len();
            let flow = self.run_all(field(node, "body"));
            self.guards.split_off(depth).is_empty().then_some(())?;
            match flow {
                Flow::Next(_) | Flow::Continue => {}
                Flow::Break => return Some(DONE),
                flow => return Some(flow),
            }
        }
        None
    }

    fn maybe(&mut self, body: Option<Node<'t>>, node: Node<'t>) -> Flow<'t> {
        let runs = self.unknown(node);
        self.fork(&runs, node, &mut |reader, holds| reader.run_all(body.filter(|_| holds)))
    }

    /// Any case of a `match` may be taken. A handler is run for what it compiles, and its assignments are taken back.
    fn attempt(&mut self, node: Node<'t>) -> Flow<'t> {
        let (mut flow, body) = (DONE, field(node, "body"));
        // A cache is often written as a look-up that may fail.
        let is_miss = |part: &Node| field(*part, "value").is_some_and(|it| MISSES.contains(&self.code(it)));
        if let [_, handler] = children(node)[..]
            && is_miss(&handler)
        {
            let hits = self.unknown(node);
            return self
                .fork(&hits, node, &mut |it, holds| it.run_all(if holds { body } else { children(handler).pop() }));
        }
        let cases = body.filter(|_| node.kind() == "match_statement").map(children);
        for part in cases.unwrap_or_else(|| children(node)) {
            let (mark, depth) = (self.variables.mark(), self.guards.len());
            match part.kind() {
                "case_clause" => _ = self.maybe(field(part, "consequence"), part),
                "except_clause" => {
                    self.run_all(children(part).pop());
                    self.variables.undo(mark);
                    self.guards.truncate(depth);
                }
                _ => match self.run(part) {
                    Flow::Next(_) | Flow::Raise => {}
                    other => flow = other,
                },
            }
        }
        flow
    }

    fn import(&mut self, node: Node<'t>) {
        let from = field(node, "module_name").map(|module| format!("{}.", self.code(module))).unwrap_or_default();
        for name in Vec::from_iter(node.children_by_field_name("name", &mut node.walk())) {
            let (full, alias) = match field(name, "name").zip(field(name, "alias")) {
                Some(both) => both,
                None => (name.named_child(0).unwrap_or(name), name.named_child(0).unwrap_or(name)),
            };
            self.assign(alias, Value::Named(format!("{from}{}", self.code(full)).into()));
        }
    }

    fn declare_outer(&mut self, node: Node<'t>) {
        let scope = self.frame().scope;
        let enclosing = self.variables.parent(scope).filter(|_| node.kind() == "nonlocal_statement");
        for name in children(node) {
            let name = self.code(name);
            let holder = enclosing.and_then(|scope| self.variables.holder(scope, name));
            self.frame().outer.insert(name.to_owned(), holder.unwrap_or((MODULE, name.into())));
        }
    }

    fn class(&mut self, node: Node<'t>) {
        let bases = field(node, "superclasses").map(children).unwrap_or_default();
        let base =
            bases.into_iter().find_map(|it| if let Value::Class(base) = self.evaluate(it) { Some(base) } else { None });
        let (scope, visible) = (self.variables.open(base), self.frame().visible);
        self.frames.push(Frame { visible, ..Frame::new(node, scope, self.guards.len()) });
        self.run_all(field(node, "body"));
        self.frames.pop();
        field(node, "name").into_iter().for_each(|name| self.assign(name, Value::Class(scope)));
    }

    /// Runs `=`, `+=` and their like, `:=` and `as`.
    pub fn assignment(&mut self, node: Node<'t>) -> Value<'t> {
        let (target, source) = match node.kind() {
            "as_pattern" => (field(node, "alias"), node.named_child(0)),
            "named_expression" => (field(node, "name"), field(node, "value")),
            _ => (field(node, "left"), field(node, "right")),
        };
        let Some((target, source)) = target.zip(source) else { return Value::None };
        let value = match operator(node).strip_suffix('=') {
            Some(operator) => self.binary(operator, target, source, node),
            None => self.evaluate(source),
        };
        self.note_text(&value, source);
        self.assign(target, value.clone());
        value
    }

    pub fn assign(&mut self, target: Node<'t>, value: Value<'t>) {
        match target.kind() {
            "identifier" => {
                let (name, frame) = (self.code(target), self.frame());
                let variable = frame.outer.get(name).cloned().unwrap_or((frame.scope, name.into()));
                self.variables.set(variable, value);
            }
            "attribute" => {
                let owner = self.evaluate_or_unknown(field(target, "object"), target);
                if let (Value::Object(scope) | Value::Class(scope), Some(name)) = (owner, field(target, "attribute")) {
                    self.variables.set((scope, self.code(name).into()), value);
                }
            }
            "subscript" => {
                let Some(owner) = field(target, "value") else { return };
                let key = self.evaluate_or_unknown(field(target, "subscript"), target);
                let old = self.evaluate(owner);
                let new = self.for_each_choice(&[old], target, &mut |reader, old| match &old[0] {
                    Value::Dict(pairs) => with_pairs(pairs, [(key.clone(), value.clone())]),
                    Value::List(_) => reader.unknown(target),
                    other => other.clone(),
                });
                self.change(owner, new);
            }
            "as_pattern_target" | "parenthesized_expression" => {
                children(target).into_iter().for_each(|inner| self.assign(inner, value.clone()))
            }
            _ => {
                let parts = children(target);
                let has_rest = parts.iter().any(|part| part.kind().starts_with("list_splat"));
                for (index, &part) in parts.iter().enumerate() {
                    let item = match has_rest || target.kind().starts_with("list_splat") {
                        true => self.unknown(part),
                        false => self.index(&value, &Value::Int(index as i64), part),
                    };
                    self.nested(|reader| reader.assign(part, item));
                }
            }
        }
    }

    /// Stands for a change in place: the variable that holds the list or the dict gets the new one.
    pub fn change(&mut self, owner: Node<'t>, new: Value<'t>) {
        let (scope, new) = (self.frame().scope, self.bounded(new, owner));
        match owner.kind() {
            "identifier" => {
                let holder = self.variables.holder(scope, self.code(owner));
                holder.into_iter().for_each(|variable| self.variables.set(variable, new.clone()));
            }
            "attribute" | "subscript" => _ = self.nested(|reader| reader.assign(owner, new)),
            _ => {}
        }
    }
}
