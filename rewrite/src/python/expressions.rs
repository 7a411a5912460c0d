//! Evaluates expressions.

use tree_sitter::Node;

use super::builtins::parent;
use super::formats;
use super::operators::with_pairs;
use super::reader::{Flow, Reader};
use super::traced::{Quoting, Traced};
use super::value::{Function, Value};
use crate::syntax::{children, field, operator};

impl<'t> Reader<'t> {
    pub fn evaluate(&mut self, node: Node<'t>) -> Value<'t> {
        self.nested(|reader| reader.expression(node)).flatten().unwrap_or_else(|| self.unknown(node))
    }

    /// A node that did not parse can lack any part.
    pub fn evaluate_or_unknown(&mut self, part: Option<Node<'t>>, node: Node<'t>) -> Value<'t> {
        part.map(|part| self.evaluate(part)).unwrap_or_else(|| self.unknown(node))
    }

    fn expression(&mut self, node: Node<'t>) -> Option<Value<'t>> {
        Some(match node.kind() {
            "identifier" => self.look_up(node),
            "none" => Value::None,
            "true" | "false" => Value::Bool(node.kind() == "true"),
            "integer" => Value::Int(integer(self.code(node))?),
            "float" => Value::Float(self.code(node).replace('_', "").parse().ok()?),
            "string" | "concatenated_string" => self.string(node),
            "parenthesized_expression" | "await" => self.evaluate(*children(node).first()?),
            "tuple" | "list" | "set" | "expression_list" | "pattern_list" => self.list(node),
            "dictionary" => self.dictionary(node),
            "list_comprehension" | "set_comprehension" | "generator_expression" | "dictionary_comprehension" => {
                self.comprehension(node)?
            }
            "assignment" | "augmented_assignment" | "named_expression" | "as_pattern" => self.assignment(node),
            "attribute" => {
                let owner = self.evaluate(field(node, "object")?);
                self.attribute(&owner, self.code(field(node, "attribute")?), node)
            }
            "subscript" => self.subscript(node)?,
            "call" => self.call(node)?,
            "lambda" => self.define(node),
            "binary_operator" => self.binary(operator(node), field(node, "left")?, field(node, "right")?, node),
            "comparison_operator" => self.comparison(node)?,
            "unary_operator" | "not_operator" => {
                let operand = self.evaluate(field(node, "argument")?);
                self.for_each_choice(&[operand], node, &mut |reader, it| match operator(node) {
                    "+" => it[0].clone(),
                    "-" => reader.apply("-", &Value::Int(0), &it[0], node),
                    "~" => reader.apply("^", &it[0], &Value::Int(-1), node),
                    _ => reader.negate(&it[0], node),
                })
            }
            "boolean_operator" => self.short_circuit(node)?,
            "conditional_expression" => {
                let [yes, test, no] = children(node).try_into().ok()?;
                let condition = self.evaluate(test);
                let flow =
                    self.fork(&condition, node, &mut |it, holds| Flow::Next(it.evaluate(if holds { yes } else { no })));
                self.value_of(flow, node)
            }
            _ => {
                children(node).into_iter().for_each(|child| _ = self.evaluate(child));
                return None;
            }
        })
    }

    fn look_up(&mut self, node: Node<'t>) -> Value<'t> {
        let (name, frame) = (self.code(node), self.frame());
        let scopes = [frame.scope, frame.visible];
        scopes.iter().find_map(|&scope| self.variables.get(scope, name)).unwrap_or_else(|| match name {
            "__file__" => self.computed(self.file, node),
            _ => Value::Named(name.into()),
        })
    }

    pub fn attribute(&mut self, owner: &Value<'t>, name: &'t str, node: Node<'t>) -> Value<'t> {
        match owner {
            Value::Choice(_) => self.for_each_choice(std::slice::from_ref(owner), node, &mut |it, owner| {
                it.attribute(&owner[0], name, node)
            }),
            Value::Named(module) => Value::Named(format!("{module}.{name}").into()),
            Value::Path(path) if name == "parent" => Value::Path(parent(path).into()),
            Value::Object(scope) | Value::Class(scope) => match self.variables.get(*scope, name) {
                Some(Value::Function(function)) => self.member(&function, owner, node),
                Some(value) => value,
                None => self.formula(
                    ".",
                    &Value::Named(format!("#object{}", scope.0).into()),
                    &Value::Named(name.into()),
                    node,
                ),
            },
            _ => self.formula(".", owner, &Value::Named(name.into()), node),
        }
    }

    /// A function that was found in a class is bound to the object, and a property is called.
    fn member(&mut self, function: &Function<'t>, owner: &Value<'t>, node: Node<'t>) -> Value<'t> {
        let receiver = match (self.decorator(function.node), owner) {
            _ if function.class.is_none() => function.receiver.clone(),
            (Some("staticmethod"), _) => None,
            (Some("classmethod"), _) => function.class.map(Value::Class),
            (_, Value::Object(_)) => Some(owner.clone()),
            _ => None,
        };
        let bound = Function { receiver, ..function.clone() };
        match self.decorator(function.node) {
            Some("property" | "cached_property") => self.invoke(&bound, &Default::default(), node),
            _ => Value::Function(bound.into()),
        }
    }

    /// The last word of a function's outermost decorator.
    pub fn decorator(&self, function: Node<'t>) -> Option<&'t str> {
        let first = function.parent().filter(|it| it.kind() == "decorated_definition")?.named_child(0)?;
        crate::text::words(self.code(first)).last()
    }

    fn string(&mut self, node: Node<'t>) -> Value<'t> {
        let literals = if node.kind() == "string" { vec![node] } else { children(node) };
        let (mut values, mut holes) = (Vec::new(), Vec::new());
        for literal in literals {
            let parts = children(literal);
            let [opening, inner @ .., closing] = &parts[..] else { return self.unknown(node) };
            let quoting = Quoting::new(literal.start_byte(), &self.bytes[opening.byte_range()]);
            let mut done = opening.end_byte();
            for hole in inner.iter().filter(|part| part.kind() == "interpolation") {
                values.push(quoting.decode(self.bytes, done..hole.start_byte()).into());
                values.push(self.evaluate_or_unknown(field(*hole, "expression"), *hole));
                holes.extend([None, Some(*hole)]);
                done = hole.end_byte();
            }
            // The grammar counts the backslashes that end a raw string as part of its closing quotes.
            let end = closing.end_byte().saturating_sub(if quoting.is_triple { 3 } else { 1 });
            values.push(quoting.decode(self.bytes, done..end.max(done)).into());
            holes.push(None);
        }
        self.for_each_choice(&values, node, &mut |reader, values| {
            let mut whole = Traced::default();
            for (value, hole) in values.iter().zip(&holes) {
                let part = match (value, hole) {
                    (Value::Text(text), None) => Some(Traced::clone(text)),
                    (_, Some(hole)) => {
                        let spec =
                            field(*hole, "format_specifier").map_or("", |it| reader.code(it).trim_start_matches(':'));
                        let is_plain = field(*hole, "type_conversion").is_none_or(|it| reader.code(it) == "!s");
                        formats::shown(value, spec, hole.byte_range()).filter(|_| is_plain || value.float().is_some())
                    }
                    _ => None,
                };
                let Some(part) = part.filter(|part| reader.spend(part.bytes.len() / 100)) else {
                    let blamed = hole.and_then(|hole| field(hole, "expression")).unwrap_or(node);
                    return reader.unknown_from(std::slice::from_ref(value), blamed);
                };
                whole.append(&part);
            }
            whole.into()
        })
    }

    fn list(&mut self, node: Node<'t>) -> Value<'t> {
        let parts = self.arguments(children(node));
        parts.rest.unwrap_or_else(|| self.bounded(Value::List(parts.positional.into()), node))
    }

    fn dictionary(&mut self, node: Node<'t>) -> Value<'t> {
        let (mut pairs, mut unknown) = (Vec::new(), None);
        for part in children(node) {
            match children(part).into_iter().map(|it| self.evaluate(it)).collect::<Vec<_>>().as_slice() {
                [key, value] => pairs.push((key.clone(), value.clone())),
                [Value::Dict(inner)] => pairs.extend(inner.iter().cloned()),
                other => unknown = Some(self.unknown_from(other, part)),
            }
        }
        unknown.unwrap_or_else(|| self.bounded(with_pairs(&[], pairs), node))
    }

    fn comprehension(&mut self, node: Node<'t>) -> Option<Value<'t>> {
        let parts = children(node);
        let (&body, clauses) = parts.split_first()?;
        let pieces = if body.kind() == "pair" { children(body) } else { vec![body] };
        let (mut made, outer) = (Ok(Vec::new()), self.frame().scope);
        self.frame().scope = self.variables.open(Some(outer));
        self.comprehend(clauses, &pieces, &mut made);
        self.frame().scope = outer;
        let value = match made {
            Err(unknown) => unknown,
            Ok(made) if pieces.len() == 2 => with_pairs(&[], made.chunks(2).map(|it| (it[0].clone(), it[1].clone()))),
            Ok(made) => Value::List(made.into()),
        };
        Some(self.bounded(value, node))
    }

    /// Adds the values of `pieces` for each way through the clauses. The error is a clause's value that is not known.
    fn comprehend(&mut self, clauses: &[Node<'t>], pieces: &[Node<'t>], made: &mut Result<Vec<Value<'t>>, Value<'t>>) {
        let Some((&clause, rest)) = clauses.split_first() else {
            let values = Vec::from_iter(pieces.iter().map(|&piece| self.evaluate(piece)));
            return made.iter_mut().for_each(|made| made.extend_from_slice(&values));
        };
        let source = field(clause, "right").or(clause.named_child(0)).unwrap_or(clause);
        let (value, target) = (self.evaluate(source), field(clause, "left"));
        let items = match target {
            Some(_) => value.items(),
            None => value.truth().map(|holds| vec![Value::None; holds.into()]),
        };
        let (_, is_unrolled) = self.repeat(items, target.unwrap_or(clause), &mut |reader, item| {
            target.into_iter().for_each(|target| reader.assign(target, item.clone()));
            reader.nested(|reader| reader.comprehend(rest, pieces, made));
            Flow::Next(Value::None)
        });
        if !is_unrolled || self.is_spent() {
            *made = Err(self.unknown_from(&[value], source));
        }
    }

    fn subscript(&mut self, node: Node<'t>) -> Option<Value<'t>> {
        let parts = children(node);
        let owner = self.evaluate(*parts.first()?);
        let [_, key] = parts[..] else { return None };
        if key.kind() != "slice" {
            let key = self.evaluate(key);
            return Some(self.index(&owner, &key, node));
        }
        let mut ends = vec![None];
        for part in Vec::from_iter(key.children(&mut key.walk())) {
            match part.kind() {
                ":" => ends.push(None),
                _ => *ends.last_mut()? = Some(self.evaluate(part).integer()?),
            }
        }
        let [start, end] = ends[..] else { return None };
        let range = |length: usize| {
            let at = |it: i64| (if it < 0 { it + length as i64 } else { it }).clamp(0, length as i64) as usize;
            start.map_or(0, at)..end.map_or(length, at).max(start.map_or(0, at))
        };
        match owner {
            Value::List(items) => Some(Value::List(items[range(items.len())].into())),
            Value::Text(text) if text.bytes.is_ascii() => Some(text.slice(range(text.bytes.len())).into()),
            _ => None,
        }
    }

    fn comparison(&mut self, node: Node<'t>) -> Option<Value<'t>> {
        let operators = Vec::from_iter(node.children_by_field_name("operators", &mut node.walk()));
        let operands = children(node).into_iter().map(|operand| self.evaluate(operand)).collect::<Vec<_>>();
        Some(self.for_each_choice(&operands, node, &mut |reader, operands| {
            let each = operators.iter().zip(operands.windows(2));
            let tests = each.map(|(operator, pair)| reader.compare(operator.kind(), &pair[0], &pair[1], node));
            let both = |all: Value<'t>, next| match all.truth() {
                Some(holds) => {
                    if holds {
                        next
                    } else {
                        all
                    }
                }
                None => reader.formula("and", &all, &next, node),
            };
            tests.reduce(both).unwrap_or_else(|| reader.unknown(node))
        }))
    }

    fn short_circuit(&mut self, node: Node<'t>) -> Option<Value<'t>> {
        let (left, right) = (self.evaluate(field(node, "left")?), field(node, "right")?);
        if let Value::Unknown(_) = left {
            // Two tests stay one condition, which can guard a launch.
            return Some(match self.evaluate(right) {
                other @ Value::Unknown(_) => self.formula(operator(node), &left, &other, node),
                other if operator(node) == "and" => self.choice(&left, other, Value::Bool(false), node),
                other => self.choice(&left, left.clone(), other, node),
            });
        }
        let flow = self.fork(&left, node, &mut |reader, holds| {
            Flow::Next(if holds == (operator(node) == "and") { reader.evaluate(right) } else { left.clone() })
        });
        Some(self.value_of(flow, node))
    }
}

fn integer(code: &str) -> Option<i64> {
    let digits = code.to_ascii_lowercase().replace(['_', 'l'], "");
    let prefixed =
        [("0x", 16), ("0o", 8), ("0b", 2)].into_iter().find_map(|(it, radix)| Some((digits.strip_prefix(it)?, radix)));
    let (digits, radix) = prefixed.unwrap_or((&digits, 10));
    i64::from_str_radix(digits, radix).ok()
}
