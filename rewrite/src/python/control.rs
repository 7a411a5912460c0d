//! Branches, choices and loops whose conditions are not known.

use std::collections::BTreeSet;

use tree_sitter::Node;

use super::reader::{Flow, Reader};
use super::value::Value;

/// An operation splits on so many choices, one within the other.
const MOST_SPLITS: usize = 5;
const LONGEST_UNROLLED: usize = 32;

impl<'t> Reader<'t> {
    /// Runs `arm` for each truth value that the condition can have, and joins the results.
    pub fn fork(
        &mut self,
        condition: &Value<'t>,
        node: Node<'t>,
        arm: &mut dyn FnMut(&mut Self, bool) -> Flow<'t>,
    ) -> Flow<'t> {
        let held = self.guards.iter().find(|(known, _)| known == condition).map(|(_, holds)| *holds);
        if let Some(holds) = condition.truth().or(held) {
            return arm(self, holds);
        } else if let Value::Choice(choice) = condition {
            return self.fork(&choice[0], node, &mut |it, holds| it.fork(&choice[2 - usize::from(holds)], node, arm));
        } else if let Value::Unknown(unknown) = condition
            && let Some(("not", inner, _)) = &unknown.formula
        {
            return self.fork(inner, node, &mut |it, holds| arm(it, !holds));
        }
        let (mark, depth) = (self.variables.mark(), self.guards.len());
        let mut arms = [true, false].map(|holds| {
            self.guards.push((condition.clone(), holds));
            let flow = arm(self, holds);
            (flow, self.variables.undo(mark), self.guards.split_off(depth))
        });
        let scope = self.frame().scope;
        let counts = |at: usize, own| match arms[at].0 {
            Flow::Raise => false,
            Flow::Return(_) => own != scope,
            _ => true,
        };
        for variable in BTreeSet::from_iter(arms.iter().flat_map(|(_, changes, _)| changes.keys())) {
            let [yes, no] = [0, 1].map(|at| {
                let value = arms[at].1.get(variable).cloned().or_else(|| self.variables.own(variable));
                value.filter(|_| counts(at, variable.0))
            });
            let joined = match (yes, no) {
                (Some(yes), Some(no)) => Some(self.choice(condition, yes, no, node)),
                (yes, no) => yes.or(no),
            };
            joined.into_iter().for_each(|value| self.variables.set(variable.clone(), value));
        }
        if reach(&arms[0].0) < reach(&arms[1].0) {
            arms.swap(0, 1);
        }
        let [(kept, _, guards), (other, _, other_guards)] = arms;
        match (kept, other) {
            (Flow::Next(yes), Flow::Next(no)) => Flow::Next(self.choice(condition, yes, no, node)),
            (kept, other) => {
                if let Flow::Return(value) = other {
                    let own = self.frame().guards.min(depth);
                    let path = [&self.guards[own..], &other_guards[..1]].concat();
                    self.frame().returned.push((path, value));
                }
                self.guards.extend(guards);
                kept
            }
        }
    }

    pub fn choice(&mut self, condition: &Value<'t>, yes: Value<'t>, no: Value<'t>, node: Node<'t>) -> Value<'t> {
        match (&yes, &no) {
            _ if yes == no => yes,
            (Value::Unknown(_), Value::Unknown(_)) => self.unknown_from(&[yes], node),
            _ => self.bounded(Value::Choice([condition.clone(), yes, no].into()), node),
        }
    }

    /// Applies an operation to each combination of the choices in its operands.
    pub fn for_each_choice(
        &mut self,
        operands: &[Value<'t>],
        node: Node<'t>,
        operation: &mut dyn FnMut(&mut Self, &[Value<'t>]) -> Value<'t>,
    ) -> Value<'t> {
        let first = operands.iter().find_map(|value| value.find(|it| matches!(it, Value::Choice(_))));
        let Some(Value::Choice(choice)) = first else { return operation(self, operands) };
        let condition = &choice[0];
        let is_decided = self.guards.iter().any(|(known, _)| known == condition);
        if !self.spend(operands.len()) || self.splits >= MOST_SPLITS && !is_decided {
            let open = |_: &_| Some(self.unknown(node));
            let operands = Vec::from_iter(operands.iter().map(|value| value.chosen(&open)));
            return operation(self, &operands);
        }
        self.splits += usize::from(!is_decided);
        let flow = self.fork(condition, node, &mut |reader, holds| {
            let pick = |it: &[Value<'t>; 3]| (it[0] == *condition).then(|| it[2 - usize::from(holds)].clone());
            let operands = Vec::from_iter(operands.iter().map(|value| value.chosen(&pick)));
            Flow::Next(reader.for_each_choice(&operands, node, operation))
        });
        self.splits -= usize::from(!is_decided);
        self.value_of(flow, node)
    }

    pub fn value_of(&self, flow: Flow<'t>, node: Node<'t>) -> Value<'t> {
        if let Flow::Next(value) = flow { value } else { self.unknown(node) }
    }

    /// Runs `body` for each item, or once for all of them if they are many or not known. Tells which it did.
    pub fn repeat(
        &mut self,
        items: Option<Vec<Value<'t>>>,
        node: Node<'t>,
        body: &mut dyn FnMut(&mut Self, Value<'t>) -> Flow<'t>,
    ) -> (Flow<'t>, bool) {
        let (depth, returned) = (self.guards.len(), self.frame().returned.len());
        let Some(items) = items.filter(|items| items.len() <= LONGEST_UNROLLED) else {
            self.any_iteration(node, body);
            return (Flow::Next(Value::None), false);
        };
        for item in items {
            let flow = body(self, item);
            let is_certain = self.guards.len() == depth && self.frame().returned.len() == returned;
            self.guards.truncate(depth);
            match flow {
                Flow::Break if is_certain => break,
                Flow::Return(_) | Flow::Raise => return (flow, true),
                _ => {}
            }
        }
        (Flow::Next(Value::None), true)
    }

    /// What the body changes is unknown ahead of it and after it.
    fn any_iteration(&mut self, node: Node<'t>, body: &mut dyn FnMut(&mut Self, Value<'t>) -> Flow<'t>) {
        let (mark, depth, item) = (self.variables.mark(), self.guards.len(), self.unknown(node));
        let was_trial = std::mem::replace(&mut self.is_trial, true);
        body(self, item.clone());
        self.is_trial = was_trial;
        self.guards.truncate(depth);
        let mut changed = self.variables.undo(mark);
        changed.retain(|variable, new| self.variables.own(variable).is_some_and(|old| old != *new));
        let forget = |reader: &mut Self| {
            for variable in changed.keys() {
                let value = reader.unknown(node);
                reader.variables.set(variable.clone(), value);
            }
        };
        forget(self);
        if !was_trial {
            let runs = self.unknown(node);
            self.fork(&runs, node, &mut |it, holds| {
                if holds { body(it, item.clone()) } else { Flow::Next(Value::None) }
            });
            self.guards.truncate(depth);
            forget(self);
        }
    }
}

/// Of two arms, the one after which more code runs stands for both.
fn reach(flow: &Flow) -> u8 {
    match flow {
        Flow::Raise => 0,
        Flow::Return(_) => 1,
        Flow::Break => 2,
        Flow::Continue => 3,
        Flow::Next(_) => 4,
    }
}
