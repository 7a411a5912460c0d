//! Python's operators, on values that may be unknown.

use tree_sitter::Node;

use super::formats;
use super::reader::Reader;
use super::traced::Traced;
use super::value::Value;

/// A table with no more entries than this gives a choice of them for an unknown key.
const MOST_ENTRIES: usize = 8;
const MOST_COPIES: i64 = 1_000;

impl<'t> Reader<'t> {
    pub fn binary(&mut self, operator: &'t str, left: Node<'t>, right: Node<'t>, node: Node<'t>) -> Value<'t> {
        let operands = [left, right].map(|operand| self.evaluate(operand));
        let value = self.for_each_choice(&operands, node, &mut |reader, operands| {
            let [a, b] = [(0, left), (1, right)].map(|(at, operand)| match &operands[at] {
                Value::Text(text)
                    if operator == "+"
                        && is_reference(operand)
                        && (at == 1 || node.kind() != "augmented_assignment") =>
                {
                    text.filled_in(operand.byte_range()).into()
                }
                other => other.clone(),
            });
            // A name that was imported is to blame for a text that it spoils.
            match (&a, &b) {
                (Value::Named(_), Value::Text(_)) => reader.unknown(left),
                (Value::Text(_), Value::Named(_)) => reader.unknown(right),
                _ => reader.apply(operator, &a, &b, node),
            }
        });
        self.bounded(value, node)
    }

    pub fn apply(&mut self, operator: &'t str, left: &Value<'t>, right: &Value<'t>, node: Node<'t>) -> Value<'t> {
        let known = match (operator, left, right) {
            ("+", Value::Text(a), Value::Text(b)) => self.joined([&**a, b]),
            ("+", Value::List(a), Value::List(b)) => Some(Value::List([&a[..], b].concat().into())),
            ("|", Value::Dict(a), Value::Dict(b)) => Some(with_pairs(a, b.to_vec())),
            ("*", Value::Text(text), &Value::Int(count @ 0..MOST_COPIES)) => self.joined(vec![&**text; count as usize]),
            ("*", Value::List(items), &Value::Int(count @ 0..MOST_COPIES)) => {
                Some(Value::List(vec![&items[..]; count as usize].concat().into()))
            }
            ("%", Value::Text(text), _) => return self.filled(formats::percent(text, right), node),
            ("/", Value::Path(path), _) => right.string().map(|name| Value::Path(joined_path(path, &name).into())),
            _ => arithmetic(operator, left, right),
        };
        known.unwrap_or_else(|| self.formula(operator, left, right, node))
    }

    pub fn joined<'a>(&mut self, parts: impl IntoIterator<Item = &'a Traced>) -> Option<Value<'t>> {
        let mut whole = Traced::default();
        for part in parts {
            self.spend(part.bytes.len() / 100).then(|| whole.append(part))?;
        }
        Some(whole.into())
    }

    pub fn filled(&mut self, result: formats::Filled<'t>, node: Node<'t>) -> Value<'t> {
        match result {
            Ok(text) if self.spend(text.bytes.len() / 100) => text.into(),
            other => self.unknown_from(other.err().flatten().as_slice(), node),
        }
    }

    pub fn negate(&self, value: &Value<'t>, node: Node<'t>) -> Value<'t> {
        value.truth().map_or_else(|| self.formula("not", value, &Value::None, node), |holds| Value::Bool(!holds))
    }

    pub fn compare(&self, operator: &'t str, left: &Value<'t>, right: &Value<'t>, node: Node<'t>) -> Value<'t> {
        let order = || left.float()?.partial_cmp(&right.float()?);
        let known = match operator {
            "!=" | "is not" => return self.negate(&self.compare("==", left, right, node), node),
            "not in" => return self.negate(&self.compare("in", left, right, node), node),
            "is" => return self.compare("==", left, right, node),
            "==" => left.equals(right),
            "<" => order().map(|order| order.is_lt()),
            "<=" => order().map(|order| order.is_le()),
            ">" => order().map(|order| order.is_gt()),
            ">=" => order().map(|order| order.is_ge()),
            "in" => match (left.string().zip(right.string()), right.items()) {
                (Some((part, whole)), _) => Some(whole.contains(&part)),
                (_, Some(items)) if items.iter().any(|item| item.equals(left) == Some(true)) => Some(true),
                (_, items) => items.filter(|all| all.iter().all(|item| item.equals(left).is_some())).map(|_| false),
            },
            _ => None,
        };
        known.map_or_else(|| self.formula(operator, left, right, node), Value::Bool)
    }

    pub fn index(&mut self, owner: &Value<'t>, key: &Value<'t>, node: Node<'t>) -> Value<'t> {
        if let Some(choice) = [owner, key].into_iter().position(|it| matches!(it, Value::Choice(_))) {
            return self.for_each_choice(&[[owner, key][choice].clone()], node, &mut |reader, it| match choice {
                0 => reader.index(&it[0], key, node),
                _ => reader.index(owner, &it[0], node),
            });
        }
        let known = match (owner, key.integer()) {
            (Value::List(items), Some(at)) => {
                items.get(if at < 0 { at + items.len() as i64 } else { at } as usize).cloned()
            }
            (Value::Dict(pairs), _) => self.entry(pairs, key, None, node),
            _ => None,
        };
        known.unwrap_or_else(|| self.formula("[", owner, key, node))
    }

    /// The entry of that key, or a choice of those that an unknown key may pick.
    pub fn entry(
        &mut self,
        pairs: &[(Value<'t>, Value<'t>)],
        key: &Value<'t>,
        default: Option<Value<'t>>,
        node: Node<'t>,
    ) -> Option<Value<'t>> {
        if let Some((_, value)) = pairs.iter().find(|(own, _)| own.equals(key) == Some(true)) {
            return Some(value.clone());
        }
        let possible = Vec::from_iter(pairs.iter().filter(|(own, _)| own.equals(key).is_none()));
        // What a cache holds for some other unknown key need not fit the values that this key is made of.
        let is_open = |own: &Value| own.find(|it| matches!(it, Value::Unknown(_) | Value::Choice(_))).is_some();
        (possible.len() <= MOST_ENTRIES && !possible.iter().any(|(own, _)| is_open(own))).then_some(())?;
        possible.into_iter().rfold(default, |rest, (own, value)| {
            let is_own = self.formula("==", key, own, node);
            Some(rest.map_or(value.clone(), |rest| self.choice(&is_own, value.clone(), rest, node)))
        })
    }
}

/// Whether the operand brings in text from elsewhere.
fn is_reference(operand: Node) -> bool {
    matches!(operand.kind(), "identifier" | "attribute" | "subscript")
}

pub fn joined_path(folder: &str, name: &str) -> String {
    std::path::Path::new(folder).join(name).to_string_lossy().into_owned()
}

pub fn with_pairs<'t>(
    old: &[(Value<'t>, Value<'t>)],
    new: impl IntoIterator<Item = (Value<'t>, Value<'t>)>,
) -> Value<'t> {
    let mut pairs = old.to_vec();
    for (key, value) in new {
        match pairs.iter_mut().find(|(own, _)| own.equals(&key) == Some(true)) {
            Some(pair) => pair.1 = value,
            None => pairs.push((key, value)),
        }
    }
    Value::Dict(pairs.into())
}

fn arithmetic<'t>(operator: &str, left: &Value, right: &Value) -> Option<Value<'t>> {
    let Some((a, b)) = left.integer().zip(right.integer()).filter(|_| operator != "/") else {
        let (a, b) = (left.float()?, right.float()?);
        let results =
            [("+", a + b), ("-", a - b), ("*", a * b), ("/", a / b), ("//", (a / b).floor()), ("**", a.powf(b))];
        return results
            .into_iter()
            .find(|(own, it)| *own == operator && it.is_finite())
            .map(|(_, it)| Value::Float(it));
    };
    let quotient = || Some(a.checked_div(b)? - i64::from(a % b != 0 && (a < 0) != (b < 0)));
    Some(Value::Int(match operator {
        "+" => a.checked_add(b)?,
        "-" => a.checked_sub(b)?,
        "*" => a.checked_mul(b)?,
        "//" => quotient()?,
        "%" => a.checked_sub(quotient()?.checked_mul(b)?)?,
        "**" => a.checked_pow(b.try_into().ok()?)?,
        "<<" => a.checked_mul(2i64.checked_pow(b.try_into().ok()?)?)?,
        ">>" => a.checked_shr(b.try_into().ok()?)?,
        "&" => a & b,
        "|" => a | b,
        "^" => a ^ b,
        _ => return None,
    }))
}
