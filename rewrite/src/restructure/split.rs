//! Splits a statement that reads and writes, so that a barrier can stand between the two.

use std::ops::Range;

use tree_sitter::Node;

use super::code::encode;
use super::expressions::{layers, operator, unwrapped, variables};
use super::{Attempt, Change, Code, Obstacle, Restructurer, Step, holds, scope_of};
use crate::Edit;
use crate::syntax::{children, descendants, field, function_of, is_body, previous};

/// A variable of an earlier split, which a later statement of the same block can use again.
pub struct Temporary {
    scope: Range<usize>,
    ty: String,
    wish: &'static str,
    name: String,
}

const UNSPLITTABLE: Obstacle = Obstacle("both accesses come from one macro or one call");

impl Restructurer<'_> {
    pub(super) fn splitting(&mut self, statement: Node, read: Node) -> Attempt<Change> {
        self.check_readable(statement, statement.byte_range())?;
        let header = function_of(statement).and_then(|function| field(function, "declarator"));
        if header.is_some_and(|header| descendants(header).any(|node| node.kind() == "operator_name")) {
            return Err(UNSPLITTABLE);
        }
        let expression = unwrapped(children(statement).pop().ok_or(UNSPLITTABLE)?);
        let start = self.earliest_place(statement);
        let (first, edits) = match expression.kind() {
            // The temporaries of the stores that it overtakes are still in use.
            "assignment_expression" if start != statement => {
                let in_use = std::mem::take(&mut self.temporaries);
                let split = self.splitting_assignment(statement, expression, read);
                self.temporaries = in_use;
                split?
            }
            "assignment_expression" => self.splitting_assignment(statement, expression, read)?,
            "call_expression" => self.splitting_call(statement, expression, read)?,
            _ => return Err(UNSPLITTABLE),
        };
        let end = self.end_of(statement);
        let second = self.code(start.start_byte()..end, start.start_byte(), &edits);
        self.change(Step::SplitStatement, statement, self.replacing(start, end, Code::default(), first.then(second)))
    }

    /// The read goes ahead of the stores to other arrays just before it, so that one barrier can serve them all.
    fn earliest_place<'t>(&self, statement: Node<'t>) -> Node<'t> {
        let Some(own) = self.arrays_of_store(statement).filter(|_| !is_body(statement)) else { return statement };
        let before = std::iter::successors(previous(statement), |&node| previous(node));
        let passable = before.take_while(|&store| {
            self.arrays_of_store(store).is_some_and(|other| !own.contains(&other[0]))
                && self.check_readable(store, store.start_byte()..statement.end_byte()).is_ok()
        });
        passable.last().unwrap_or(statement)
    }

    /// The arrays that a plain store to an element touches, the written one first. `None` unless all are the
    /// function's own, which nothing else overlaps, and the statement reads no other memory.
    fn arrays_of_store(&self, statement: Node) -> Option<Vec<String>> {
        let store = children(statement).pop().filter(|_| statement.kind() == "expression_statement")?;
        let (left, right) = (field(store, "left")?, field(store, "right")?);
        let is_plain = store.kind() == "assignment_expression"
            && left.kind() == "subscript_expression"
            && self.is_pure(left)
            && self.is_pure(right);
        let is_own_array = |name: Node| {
            self.local(name).is_some_and(|(declaration, declarator)| {
                declaration.kind() == "declaration"
                    && layers(declarator).all(|layer| matches!(layer.kind(), "array_declarator" | "identifier"))
                    && declarator.kind() == "array_declarator"
                    && !self.specifiers(declaration).iter().any(|word| word == "extern")
            })
        };
        let is_indexed = |name: &Node| name.parent().is_some_and(|parent| parent.kind() == "subscript_expression");
        let (arrays, scalars): (Vec<Node>, Vec<Node>) = variables(store).partition(is_indexed);
        let is_apart = arrays.iter().all(|&name| is_own_array(name))
            && scalars.iter().all(|&name| self.is_steady(name))
            && arrays.first().is_some_and(|first| first.start_byte() == left.start_byte())
            && descendants(store).all(|node| !matches!(node.kind(), "pointer_expression" | "field_expression"));
        (is_plain && is_apart).then(|| arrays.into_iter().map(|name| self.text_of(name)).collect())
    }

    /// The statement that reads, and the edits that leave the original with the write alone.
    fn splitting_assignment(&mut self, statement: Node, assignment: Node, read: Node) -> Attempt<(Code, Vec<Edit>)> {
        let part = |name| field(assignment, name).ok_or(UNSPLITTABLE);
        let (left, sign, right) = (part("left")?, part("operator")?, part("right")?);
        let (value, combine) = (unwrapped(right), operator(assignment).trim_end_matches('='));
        let instead = |node: Node, name: &str| Edit::replace(node.byte_range(), encode(name));
        if holds(left, read) && read.start_byte() > left.start_byte() && left.kind() == "subscript_expression" {
            let index = field(left, "indices").and_then(|list| children(list).pop()).filter(|&it| holds(it, read));
            let index = index.filter(|_| self.is_pure(right)).ok_or(UNSPLITTABLE)?;
            let (first, name) = self.temporary(statement, self.value_type(index), &["slot"], &self.text_of(index));
            return Ok((first, vec![instead(index, &name)]));
        }
        if value.kind() == "identifier" && self.is_steady(value) {
            return Err(UNSPLITTABLE);
        }
        let inner_target = field(value, "left").filter(|_| value.kind() == "assignment_expression");
        if let Some(variable) = inner_target.filter(|&it| it.kind() == "identifier" && self.is_steady(it)) {
            return Ok((Code::line(self.text_of(value) + ";"), vec![instead(right, &self.text_of(variable))]));
        }
        let (target_type, text) = (self.value_type(left), self.text_of(right));
        // Vector types often have `+=` and no `+`.
        let is_scalar = target_type.as_ref().is_some_and(|ty| !ty.ends_with(['2', '3', '4']));
        let (first, name) = if value.kind() == "subscript_expression" {
            self.temporary(statement, self.value_type(value), &["neighbor", "other"], &text)
        } else if combine.is_empty() {
            self.temporary(statement, target_type, &["updated", "result"], &text)
        } else if is_scalar && self.is_pure(left) {
            let binds_tighter = combine == "+" && matches!(operator(right), "*" | "/");
            let operand = if binds_tighter { text } else { self.operand(right) };
            let combined = format!("{} {combine} {operand}", self.text_of(left));
            let (first, name) = self.temporary(statement, target_type, &["updated", "result"], &combined);
            return Ok((first, vec![instead(sign, "="), instead(right, &name)]));
        } else {
            self.temporary(statement, None, &["operand"], &text)
        };
        // The value may have stood on a line of its own.
        let spacing = if self.text(sign.end_byte()..right.start_byte()).is_empty() { "" } else { " " };
        Ok((first, vec![Edit::replace(sign.end_byte()..right.end_byte(), encode(&format!("{spacing}{name}")))]))
    }

    /// `store(to, from[t + 1])`
    fn splitting_call(&mut self, statement: Node, call: Node, read: Node) -> Attempt<(Code, Vec<Edit>)> {
        let arguments = field(call, "arguments").map(children).unwrap_or_default();
        let argument = arguments.iter().copied().find(|&argument| holds(argument, read)).ok_or(UNSPLITTABLE)?;
        if !arguments.iter().all(|&other| other == argument || self.is_pure(other)) {
            return Err(Obstacle("the other arguments of the call have side effects"));
        }
        let (first, name) =
            self.temporary(statement, self.value_type(argument), &["value", "operand"], &self.text_of(argument));
        Ok((first, vec![Edit::replace(argument.byte_range(), encode(&name))]))
    }

    /// The statement that gives a temporary its value, and the temporary's name.
    fn temporary(
        &mut self,
        statement: Node,
        ty: Option<String>,
        wishes: &[&'static str],
        value: &str,
    ) -> (Code, String) {
        let reusable = self.temporaries.iter().find(|earlier| {
            earlier.scope.contains(&statement.start_byte())
                && Some(&earlier.ty) == ty.as_ref()
                && earlier.wish == wishes[0]
        });
        if let Some(Temporary { name, .. }) = reusable {
            return (Code::line(format!("{name} = {value};")), name.clone());
        }
        let name = self.fresh_name(wishes, statement);
        let declaration = Code::line(format!("{} {name} = {value};", ty.as_deref().unwrap_or("auto")));
        let in_block =
            statement.parent().is_some_and(|parent| parent.kind() == "compound_statement") && !is_body(statement);
        if let Some(ty) = ty.filter(|_| in_block) {
            let scope = statement.end_byte()..scope_of(statement).end;
            self.temporaries.push(Temporary { scope, ty, wish: wishes[0], name: name.clone() });
        }
        (declaration, name)
    }
}
