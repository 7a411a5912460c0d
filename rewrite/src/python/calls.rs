//! Calls, and the file's own functions and classes.

use std::collections::BTreeMap;
use std::rc::Rc;

use tree_sitter::Node;

use super::reader::{Flow, Frame, Reader};
use super::value::{Arguments, Function, ScopeId, Value};
use crate::syntax::{children, descendants, field};

impl<'t> Reader<'t> {
    pub fn define(&mut self, node: Node<'t>) -> Value<'t> {
        let Frame { node: around, scope, visible, .. } = *self.frame();
        let class = Some(scope).filter(|_| around.kind() == "class_definition");
        let function = Rc::new(Function { node, enclosing: class.map_or(scope, |_| visible), class, receiver: None });
        if !self.is_trial {
            self.functions.insert(node.start_byte(), function.clone());
        }
        Value::Function(function)
    }

    pub fn arguments(&mut self, nodes: Vec<Node<'t>>) -> Arguments<'t> {
        let (mut all, mut is_counted) = (Arguments::default(), true);
        for node in nodes {
            let is_splat = matches!(node.kind(), "list_splat" | "dictionary_splat");
            let inner = field(node, "value").filter(|_| node.kind() == "keyword_argument");
            let value = self.evaluate(inner.or(node.named_child(0).filter(|_| is_splat)).unwrap_or(node));
            self.note_text(&value, node);
            match (node.kind(), value) {
                ("keyword_argument", value) => {
                    all.keywords.extend(field(node, "name").map(|name| (self.code(name).to_owned(), value)))
                }
                ("list_splat", Value::List(items)) if is_counted => all.positional.extend_from_slice(&items),
                ("dictionary_splat", Value::Dict(pairs)) if pairs.iter().all(|(key, _)| key.string().is_some()) => {
                    all.keywords.extend(pairs.iter().filter_map(|(key, value)| Some((key.string()?, value.clone()))))
                }
                (_, value) if is_splat => (all.rest, is_counted) = (Some(self.unknown_from(&[value], node)), false),
                (_, value) => all.positional.extend(is_counted.then_some(value)),
            }
        }
        all
    }

    /// Keeps a text that holds a kernel, in case no compile is seen to take it.
    pub fn note_text(&mut self, value: &Value<'t>, node: Node<'t>) {
        if let Value::Text(text) = value
            && !self.is_trial
            && self.spend(text.bytes.len() / 1000)
            && text.bytes.windows(10).any(|word| word == b"__global__")
        {
            self.texts.push((node, text.clone()));
        }
    }

    pub fn call(&mut self, node: Node<'t>) -> Option<Value<'t>> {
        let (callee, list) = (field(node, "function")?, field(node, "arguments")?);
        let owner = field(callee, "object").filter(|_| callee.kind() == "attribute");
        let target = self.evaluate(owner.unwrap_or(callee));
        let arguments = self.arguments(if list.kind() == "argument_list" { children(list) } else { vec![list] });
        if !self.is_trial {
            self.reached.insert(node.id());
        }
        let with = |reader: &mut Self, target: &Value<'t>| match owner.zip(field(callee, "attribute")) {
            Some((owner, name)) => reader.call_method((target, owner), reader.code(name), &arguments, node),
            None => reader.call_value(target, &arguments, node),
        };
        // The choices within a list or a dict need not be split to add to it.
        Some(match target {
            Value::Choice(_) => self.for_each_choice(&[target], node, &mut |reader, it| with(reader, &it[0])),
            _ => with(self, &target),
        })
    }

    fn call_method(
        &mut self,
        (target, owner): (&Value<'t>, Node<'t>),
        name: &'t str,
        arguments: &Arguments<'t>,
        node: Node<'t>,
    ) -> Value<'t> {
        let known = match target {
            Value::Named(_) | Value::Object(_) | Value::Class(_) => {
                let callee = self.attribute(target, name, node);
                Some(
                    self.for_each_choice(&[callee], node, &mut |reader, it| reader.call_value(&it[0], arguments, node)),
                )
            }
            Value::Module(_) | Value::Kernel(..) => self.compiled_method(target, name, arguments, node),
            Value::List(_) | Value::Dict(_) => self.container_method((target, owner), name, arguments, node),
            Value::Text(_) | Value::Template(_) | Value::Path(_) => {
                Some(self.for_each_argument(arguments, node, &mut |it, own| it.text_method(target, name, own, node)))
            }
            _ => self.compile(name, arguments, node),
        };
        known.unwrap_or_else(|| self.unknown_from(std::slice::from_ref(target), node))
    }

    pub fn call_value(&mut self, callee: &Value<'t>, arguments: &Arguments<'t>, node: Node<'t>) -> Value<'t> {
        let known = match callee {
            Value::Function(function) => Some(self.invoke(function, arguments, node)),
            Value::Class(class) => Some(Value::Object(self.construct(*class, arguments, node))),
            Value::Kernel(..) => self.compiled_method(callee, "__call__", arguments, node),
            Value::Named(name) => {
                let last = name.rsplit('.').next().unwrap_or_default();
                self.compile(last, arguments, node).or_else(|| self.builtin(name, arguments, node))
            }
            _ => None,
        };
        known.unwrap_or_else(|| self.unknown(node))
    }

    /// As [`Reader::for_each_choice`].
    pub fn for_each_argument(
        &mut self,
        arguments: &Arguments<'t>,
        node: Node<'t>,
        operation: &mut dyn FnMut(&mut Self, &Arguments<'t>) -> Option<Value<'t>>,
    ) -> Value<'t> {
        let keywords = arguments.keywords.iter().map(|(_, value)| value);
        let values = Vec::from_iter(arguments.positional.iter().chain(keywords).cloned());
        self.for_each_choice(&values, node, &mut |reader, values| {
            let (positional, rest) = values.split_at(arguments.positional.len());
            let keywords = arguments.keywords.iter().zip(rest).map(|((name, _), it)| (name.clone(), it.clone()));
            let own = Arguments {
                positional: positional.to_vec(),
                keywords: keywords.collect(),
                rest: arguments.rest.clone(),
            };
            operation(reader, &own).unwrap_or_else(|| reader.unknown_from(values, node))
        })
    }

    fn construct(&mut self, class: ScopeId, arguments: &Arguments<'t>, node: Node<'t>) -> ScopeId {
        let object = self.variables.open(Some(class));
        if let callee @ Value::Function(_) = self.attribute(&Value::Object(object), "__init__", node) {
            self.call_value(&callee, arguments, node);
        }
        if !self.is_trial {
            self.objects.insert(class, object);
        }
        object
    }

    /// A parameter that is not given has its default, or else is unknown.
    pub fn invoke(&mut self, function: &Function<'t>, arguments: &Arguments<'t>, call: Node<'t>) -> Value<'t> {
        let node = function.node;
        let Some(body) = field(node, "body").filter(|_| self.frames.iter().all(|frame| frame.node != node)) else {
            return self.unknown(call);
        };
        if !self.is_trial {
            self.reached.insert(node.id());
        }
        let (scope, depth) = (self.variables.open(Some(function.enclosing)), self.guards.len());
        self.frames.push(Frame::new(node, scope, depth));
        let splits = std::mem::take(&mut self.splits);
        self.bind(function, arguments);
        let flow = if node.kind() == "lambda" { Flow::Return(self.evaluate(body)) } else { self.run(body) };
        self.splits = splits;
        let returned = self.frames.pop().map(|frame| frame.returned).unwrap_or_default();
        // What a function asserts holds after it, unless it can return ahead of that.
        if !returned.is_empty() {
            self.guards.truncate(depth);
        }
        let last = match flow {
            Flow::Return(value) => Some(value),
            Flow::Raise => None,
            _ => Some(Value::None),
        };
        let value = returned.into_iter().rfold(last, |rest, (guards, value)| {
            let Some(rest) = rest else { return Some(value) };
            Some(guards.iter().rfold(value, |value, (condition, holds)| match holds {
                true => self.choice(condition, value, rest.clone(), call),
                false => self.choice(condition, rest.clone(), value, call),
            }))
        });
        let is_generator = self.code(body).contains("yield ") && descendants(body).any(|it| it.kind() == "yield");
        value.filter(|_| !is_generator).unwrap_or_else(|| self.unknown(call))
    }

    fn bind(&mut self, function: &Function<'t>, arguments: &Arguments<'t>) {
        let mut positional = function.receiver.iter().chain(&arguments.positional).cloned();
        let mut keywords = BTreeMap::from_iter(arguments.keywords.iter().cloned());
        for parameter in field(function.node, "parameters").map(children).unwrap_or_default() {
            let Some(name) = descendants(parameter).find(|part| part.kind() == "identifier") else { continue };
            let value = match name.parent().map(|it| it.kind()) {
                Some("list_splat_pattern") if arguments.rest.is_none() => {
                    Some(Value::List(positional.by_ref().collect()))
                }
                Some("dictionary_splat_pattern") if arguments.rest.is_none() => {
                    Some(Value::Dict(keywords.iter().map(|(key, it)| (self.computed(key, name), it.clone())).collect()))
                }
                Some("list_splat_pattern" | "dictionary_splat_pattern") => None,
                _ => positional.next().or_else(|| keywords.remove(self.code(name))).or_else(|| {
                    let default = self.evaluate(field(parameter, "value")?);
                    // A caller out of sight is taken to give what is optional.
                    Some(default).filter(|default| arguments.rest.is_none() || *default != Value::None)
                }),
            };
            self.assign(name, value.unwrap_or_else(|| self.unknown(name)));
        }
    }

    /// Runs the functions that nothing has called. Those that the file names least go first, as they may call the others.
    pub fn run_uncalled(&mut self, root: Node<'t>) {
        let mut mentions: BTreeMap<&str, usize> = BTreeMap::new();
        for name in descendants(root).filter(|node| node.kind() == "identifier") {
            *mentions.entry(self.code(name)).or_default() += 1;
        }
        loop {
            let is_named = |it: &&Rc<Function>| {
                let name = field(it.node, "name").map(|name| self.code(name));
                name.is_none_or(|name| name == "__init__" || mentions.get(name) > Some(&1))
            };
            let uncalled = self.functions.values().filter(|it| !self.reached.contains(&it.node.id()));
            let next = uncalled.min_by_key(|it| (is_named(it), std::cmp::Reverse(it.node.start_byte()))).cloned();
            let Some(function) = next.filter(|_| self.spend(self.functions.len() / 10 + 1)) else { return };
            let (node, unknown) =
                (function.node, Arguments { rest: Some(self.unknown(function.node)), ..Arguments::default() });
            self.guards.clear();
            let receiver = function.class.and_then(|class| match self.decorator(node) {
                Some("staticmethod") => None,
                Some("classmethod") => Some(Value::Class(class)),
                _ => Some(Value::Object(
                    self.objects.get(&class).copied().unwrap_or_else(|| self.construct(class, &unknown, node)),
                )),
            });
            if self.reached.insert(node.id()) {
                self.invoke(&Function { receiver, ..Function::clone(&function) }, &unknown, node);
            }
        }
    }
}
