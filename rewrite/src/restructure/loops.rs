//! Gives a loop a trip count that the whole block shares, and guards its body.
//!
//! A loop that strides from the thread's index to a common bound counts from the block's start instead. Any other
//! goes on while `__syncthreads_or` finds a thread that is not done.

use tree_sitter::Node;

use super::code::encode;
use super::expressions::{operator, unwrapped, variables};
use super::{Attempt, Change, Code, Obstacle, Restructurer, Step, UNREADABLE, condition_of, jumps};
use crate::Edit;
use crate::syntax::{declarators, descendants, field};

/// The header of `for (T name = start; name < bound; name += stride)`, with any comparison and any update.
pub struct Counter<'a> {
    pub name: Node<'a>,
    ty: Node<'a>,
    start: Node<'a>,
    condition: Node<'a>,
    bound: Node<'a>,
    update: Node<'a>,
}

impl<'a> Counter<'a> {
    /// The expressions that decide how often the loop runs.
    pub fn inputs(&self) -> impl Iterator<Item = Node<'a>> + use<'a> {
        [self.start, self.bound].into_iter().chain(field(self.update, "right"))
    }
}

impl<'a> Restructurer<'a> {
    /// The loop's counter, if only the header changes it.
    pub(super) fn counter(&self, repeat: Node<'a>) -> Option<Counter<'a>> {
        let declaration = field(repeat, "initializer").filter(|node| node.kind() == "declaration")?;
        let [declarator] = declarators(declaration)[..] else { return None };
        let name = field(declarator, "declarator").filter(|name| name.kind() == "identifier")?;
        let (condition, update) = (unwrapped(field(repeat, "condition")?), field(repeat, "update")?);
        let (tested, stepped) = (field(condition, "left")?, field(update, "left").or(field(update, "argument"))?);
        let is_counter = |node| self.text_of(node) == self.text_of(name);
        let compares = matches!(operator(condition), "<" | "<=" | ">" | ">=");
        (compares && is_counter(tested) && is_counter(stepped) && !self.changes(&[field(repeat, "body")?], tested))
            .then_some(Counter {
                name,
                ty: field(declaration, "type")?,
                start: field(declarator, "value")?,
                condition,
                bound: field(condition, "right")?,
                update,
            })
    }

    /// Whether the header alone would take every thread round equally often.
    pub(super) fn counts_uniformly(&self, repeat: Node<'a>) -> bool {
        self.counter(repeat).is_some_and(|counter| counter.inputs().all(|input| self.is_common(input, repeat)))
    }

    fn is_common(&self, input: Node<'a>, repeat: Node) -> bool {
        !self.varies(input) && self.survives(input, field(repeat, "body").as_slice())
    }

    pub(super) fn sharing_trip_count(&mut self, repeat: Node<'a>) -> Attempt<Change> {
        self.check_readable(repeat, repeat.byte_range())?;
        let body = field(repeat, "body").ok_or(UNREADABLE)?;
        if let Some(code) = self.counter(repeat).and_then(|counter| self.rebasing(repeat, body, &counter)) {
            let edit = self.replacing(repeat, repeat.end_byte(), Code::default(), code);
            return self.change(Step::ShareTripCount, repeat, edit);
        }
        if let Some(jump) = jumps::leaving(repeat).into_iter().next() {
            return self.guarding_jump(jump);
        }
        let condition = self.loop_condition(repeat)?.ok_or(UNREADABLE)?;
        let work = self.run(body, 0, None, &[]).then(self.stepping(repeat));
        let (before, code) = if self.is_steady(condition) && repeat.kind() != "do_statement" {
            let condition = self.text_of(condition);
            (Code::default(), self.voting(repeat, &condition, self.guarded(&condition, work, repeat)))
        } else {
            let (flag, declaration) = self.flag(repeat);
            let body = self.guarded(&flag, work, repeat);
            (declaration, self.voting_on_flag(repeat, &flag, body)?)
        };
        self.change(Step::ShareTripCount, repeat, self.replacing(repeat, repeat.end_byte(), before, code))
    }

    /// `for (int i = t; i < n; i += 64)` counts `base` from 0, and sets `i = base + t`.
    fn rebasing(&mut self, repeat: Node<'a>, body: Node, counter: &Counter<'a>) -> Option<Code> {
        let rises = matches!(operator(counter.update), "+=" | "++") && operator(counter.condition).starts_with('<');
        let (own, common): (Vec<Node>, Vec<Node>) =
            terms(counter.start).into_iter().partition(|&term| self.varies(term));
        let fits = rises
            && !own.is_empty()
            && counter.inputs().skip(1).all(|input| self.is_common(input, repeat))
            && counter
                .inputs()
                .flat_map(variables)
                .all(|variable| self.text_of(variable) != self.text_of(counter.name))
            && self.survives(counter.start, &[body])
            && own.iter().all(|&term| self.is_offset(term));
        if !fits {
            return None;
        }
        let (name, base) = (self.text_of(counter.name), self.fresh_name(&["base", "first", "start"], repeat));
        let sum = |terms: &[Node]| {
            let text = |&term: &Node| {
                if matches!(operator(term), "*" | "/" | "%") { self.text_of(term) } else { self.operand(term) }
            };
            terms.iter().map(text).collect::<Vec<_>>().join(" + ")
        };
        let start = if common.is_empty() { "0".to_owned() } else { sum(&common) };
        let uses =
            variables(repeat).filter(|&usage| usage.end_byte() <= body.start_byte() && self.text_of(usage) == name);
        let mut edits: Vec<Edit> = uses.map(|usage| Edit::replace(usage.byte_range(), encode(&base))).collect();
        edits.push(Edit::replace(counter.start.byte_range(), encode(&start)));
        let index = Code::line(format!("const {} {name} = {base} + {};", self.text_of(counter.ty), sum(&own)));
        let guarded = self.guarded(&self.text_of(counter.condition), self.run(body, 0, None, &[]), repeat);
        Some(self.block(self.header_of(repeat, body, &edits), index.then(guarded), repeat))
    }

    /// Whether the term is made of indices, extents and constants in a way that cannot be negative.
    fn is_offset(&self, term: Node<'a>) -> bool {
        self.origins(term).into_iter().flat_map(descendants).all(|node| match node.kind() {
            "binary_expression" => matches!(operator(node), "+" | "*" | "/" | "%" | "<<" | ">>" | "&"),
            "number_literal" => !self.text_of(node).starts_with('-'),
            "identifier" => self.local(node).is_none_or(|(declaration, declarator)| {
                let is_unsigned =
                    self.specifiers(declaration).iter().any(|word| word.starts_with('u') || word == "size_t");
                field(declarator, "value").is_some() || is_unsigned || self.varies(node)
            }),
            "call_expression" => self.is_pure(node),
            "unary_expression" | "subscript_expression" | "pointer_expression" | "assignment_expression" => false,
            _ => true,
        })
    }

    /// `None` if only a jump ends the loop.
    fn loop_condition(&self, repeat: Node<'a>) -> Attempt<Option<Node<'a>>> {
        if repeat.kind() == "for_range_loop" {
            return Err(Obstacle("a range-based `for` has no trip count to share"));
        }
        let condition = field(repeat, "condition").map(|_| condition_of(repeat)).transpose()?;
        if condition.is_some_and(|condition| self.text_of(condition).contains("__syncthreads")) {
            return Err(Obstacle("the loop's condition holds a barrier"));
        }
        Ok(condition.filter(|&condition| !matches!(self.text_of(condition).as_str(), "true" | "1")))
    }

    /// The loop's update as a statement.
    pub(super) fn stepping(&self, repeat: Node) -> Code {
        field(repeat, "update").map(|update| Code::line(self.text_of(update) + ";")).unwrap_or_default()
    }

    /// A variable that holds while the thread still has work, and its declaration.
    pub(super) fn flag(&mut self, statement: Node) -> (String, Code) {
        let name = self.fresh_name(&["active", "running"], statement);
        (name.clone(), Code::line(format!("bool {name} = true;")))
    }

    /// The loop with another body, run while `flag` holds in any thread. The flag falls when the condition does.
    pub(super) fn voting_on_flag(&self, repeat: Node<'a>, flag: &str, body: Code) -> Attempt<Code> {
        let vote = match self.loop_condition(repeat)? {
            Some(condition) => format!("{flag} = {flag} && {}", self.conjunct(condition)),
            None => flag.to_owned(),
        };
        Ok(self.voting(repeat, &vote, body))
    }

    fn voting(&self, repeat: Node, vote: &str, body: Code) -> Code {
        let any = format!("__syncthreads_or({vote})");
        match (repeat.kind(), field(repeat, "initializer")) {
            ("do_statement", _) => {
                self.followed_by(self.block(Code::line("do"), body, repeat), &format!("while ({any});"), repeat)
            }
            (_, Some(start)) => {
                let inside = format!("{}; {any};", self.text_of(start).trim_end_matches(';'));
                self.block(self.header("for", &inside, repeat), body, repeat)
            }
            _ => self.block(self.header("while", &any, repeat), body, repeat),
        }
    }
}

/// The operands of a sum.
fn terms(sum: Node) -> Vec<Node> {
    let sum = unwrapped(sum);
    match (sum.kind(), operator(sum)) {
        ("binary_expression", "+") => {
            ["left", "right"].into_iter().filter_map(|side| field(sum, side)).flat_map(terms).collect()
        }
        _ => vec![sum],
    }
}
