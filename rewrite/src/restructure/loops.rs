//! Gives a loop the same number of iterations in every thread of the block, and guards its body.
//!
//! A loop that strides from the thread's index to a common bound counts from the block's start instead. Any other
//! goes on while `__syncthreads_or` finds a thread that is not done.

use tree_sitter::Node;

use super::change::{Change, Step};
use super::code::{Code, encode};
use super::counters::Counter;
use super::expressions::{mentions, type_of, unwrapped, variables};
use super::jumps;
use super::locals::{declared_names, may_declare_unseen};
use super::obstacle::{Attempt, Obstacle};
use super::restructurer::Restructurer;
use super::statements::{condition_of, statements};
use crate::edit::Edit;
use crate::macros::Shape;
use crate::syntax::{field, operator};

impl<'a> Restructurer<'a> {
    pub(super) fn make_uniform(&mut self, loop_node: Node<'a>) -> Attempt<Change> {
        self.check_readable(loop_node, loop_node.byte_range())?;
        let body = field(loop_node, "body").ok_or(Obstacle::Unreadable)?;
        if let Some(code) = self.counter(loop_node).and_then(|counter| self.rebase_counter(loop_node, body, &counter)) {
            let edit = self.replace_statement(loop_node, loop_node.end_byte(), Code::default(), code);
            return self.change(Step::MakeLoopUniform, loop_node, edit);
        }
        if let Some(jump) = jumps::exits_of(loop_node).into_iter().next() {
            return self.guard_jump(jump);
        }
        let condition = self.loop_condition(loop_node)?.ok_or(Obstacle::Unreadable)?;
        self.check_jumps_are_shown(body)?;
        let work = match self.statement_run(body, 0, None, &[]) {
            work if self.disturbs_update(loop_node, body) => self.block(Code::default(), work, loop_node),
            work => work,
        };
        let work = work.then(self.update_statement(loop_node));
        let (before, code) = if self.is_repeatable(condition) && loop_node.kind() != "do_statement" {
            let body = self.guarded(&self.text_of(condition), work, loop_node);
            (Code::default(), self.vote_loop(loop_node, &self.truth(condition), body))
        } else {
            let (flag, declaration) = self.flag(loop_node);
            let body = self.guarded(&flag, work, loop_node);
            (declaration, self.vote_loop_on_flag(loop_node, &flag, body)?)
        };
        self.change(
            Step::MakeLoopUniform,
            loop_node,
            self.replace_statement(loop_node, loop_node.end_byte(), before, code),
        )
    }

    /// `for (int i = t; i < n; i += 64)` counts `base` from 0, and sets `i = base + t`.
    fn rebase_counter(&mut self, loop_node: Node<'a>, body: Node, counter: &Counter<'a>) -> Option<Code> {
        let rises = matches!(operator(counter.update), "+=" | "++") && operator(counter.condition).starts_with('<');
        let terms =
            if self.shape(counter.start) == Shape::Operand { terms(counter.start) } else { vec![counter.start] };
        // If no term is known to vary, it is one that the caller supplies.
        let is_known = terms.iter().any(|&term| self.varies(term));
        let (own, common): (Vec<Node>, Vec<Node>) = terms
            .into_iter()
            .partition(|&term| if is_known { self.varies(term) } else { !self.locals_read(term).is_empty() });
        let (name, ty) = (self.text_of(counter.name), self.text_of(counter.ty));
        let is_wide_integer = format!(
            "__is_integral({ty}) && sizeof({ty}) >= sizeof(int) && __is_integral({})",
            type_of(&self.text_of(counter.start))
        );
        let fits = rises
            && !own.is_empty()
            && ty != "auto"
            && self.shape(counter.condition) == Shape::Operand
            && counter.inputs().skip(1).all(|input| self.is_uniform_invariant(input, loop_node))
            && counter.inputs().flat_map(mentions).all(|word| !self.may_name(word, &name))
            && self.is_invariant(counter.start, &[body])
            && own.iter().all(|&term| self.is_non_negative(term))
            && (self.compares_signed(counter) || common.iter().all(|&term| self.is_non_negative(term)))
            && self.claims(loop_node, &is_wide_integer);
        if !fits {
            return None;
        }
        let base = self.fresh_name(&["base", "first", "start"], loop_node);
        let sum = |terms: &[Node]| {
            let text = |&term: &Node| {
                let binds_tighter = matches!(operator(term), "*" | "/" | "%") && self.shape(term) == Shape::Operand;
                if binds_tighter { self.text_of(term) } else { self.operand(term) }
            };
            terms.iter().map(text).collect::<Vec<_>>().join(" + ")
        };
        let start = if common.is_empty() { "0".to_owned() } else { sum(&common) };
        let uses =
            variables(loop_node).filter(|&usage| usage.end_byte() <= body.start_byte() && self.text_of(usage) == name);
        let mut edits: Vec<Edit> = uses.map(|usage| Edit::replace(usage.byte_range(), encode(&base))).collect();
        edits.push(Edit::replace(counter.start.byte_range(), encode(&start)));
        let index = Code::line(format!("const {ty} {name} = {base} + {};", sum(&own)));
        let guarded = self.guarded(&self.text_of(counter.condition), self.statement_run(body, 0, None, &[]), loop_node);
        Some(self.block(self.header_of(loop_node, body, &edits), index.then(guarded), loop_node))
    }

    /// Whether the loop's update would mean something else, or run too early, at the end of the body's own scope.
    pub(super) fn disturbs_update(&self, loop_node: Node, body: Node) -> bool {
        field(loop_node, "update").is_some_and(|update| {
            let is_used = |name: Node| mentions(update).any(|word| self.may_name(word, &self.text_of(name)));
            let hides =
                |it: Node| may_declare_unseen(it, self.shape(it)) || declared_names(it).into_iter().any(is_used);
            statements(body).into_iter().any(hides) || self.destroys_from_before(body, body.end_byte())
        })
    }

    /// `None` if only a jump ends the loop.
    fn loop_condition(&self, loop_node: Node<'a>) -> Attempt<Option<Node<'a>>> {
        if loop_node.kind() == "for_range_loop" {
            return Err(Obstacle::RangeFor);
        }
        let condition = field(loop_node, "condition").map(|_| condition_of(loop_node)).transpose()?;
        if condition
            .is_some_and(|condition| self.names_in(condition).iter().any(|name| name.starts_with("__syncthreads")))
        {
            return Err(Obstacle::BarrierInCondition);
        }
        Ok(condition.filter(|&condition| !matches!(self.text_of(condition).as_str(), "true" | "1")))
    }

    /// The loop's update as a statement.
    pub(super) fn update_statement(&self, loop_node: Node) -> Code {
        field(loop_node, "update").map(|update| Code::line(self.text_of(update) + ";")).unwrap_or_default()
    }

    /// A variable that is true while the thread still has work, and its declaration.
    pub(super) fn flag(&mut self, statement: Node) -> (String, Code) {
        let name = self.fresh_name(&["active", "running"], statement);
        (name.clone(), Code::line(format!("bool {name} = true;")))
    }

    /// The loop with another body, run while `flag` is set in any thread. A false condition clears the flag.
    pub(super) fn vote_loop_on_flag(&self, loop_node: Node<'a>, flag: &str, body: Code) -> Attempt<Code> {
        let vote = match self.loop_condition(loop_node)? {
            Some(condition) => format!("{flag} = {flag} && {}", self.conjunct(condition)),
            None => flag.to_owned(),
        };
        Ok(self.vote_loop(loop_node, &vote, body))
    }

    fn vote_loop(&self, loop_node: Node, vote: &str, body: Code) -> Code {
        let any = format!("__syncthreads_or({vote})");
        match (loop_node.kind(), field(loop_node, "initializer")) {
            ("do_statement", _) => {
                self.followed_by(self.block(Code::line("do"), body, loop_node), &format!("while ({any});"), loop_node)
            }
            (_, Some(start)) => {
                let inside = format!("{}; {any};", self.text_of(start).trim_end_matches(';'));
                self.block(self.header("for", &inside, loop_node), body, loop_node)
            }
            _ => self.block(self.header("while", &any, loop_node), body, loop_node),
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
