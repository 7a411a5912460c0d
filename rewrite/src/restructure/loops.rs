//! Gives a loop a trip count that the whole block shares, and guards its body.
//!
//! A loop that strides from the thread's index to a common bound counts from the block's start instead. Any other
//! goes on while `__syncthreads_or` finds a thread that is not done.

use tree_sitter::Node;

use super::code::encode;
use super::counters::Counter;
use super::expressions::{mentions, type_of, unwrapped, variables};
use super::locals::{declared_names, may_declare_unseen};
use super::{Attempt, Change, Code, Obstacle, Restructurer, Step, UNREADABLE, condition_of, jumps, statements};
use crate::Edit;
use crate::macros::Shape;
use crate::syntax::{field, operator};

impl<'a> Restructurer<'a> {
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
        self.check_jumps_are_shown(body)?;
        let work = match self.run(body, 0, None, &[]) {
            work if self.disturbs_update(repeat, body) => self.block(Code::default(), work, repeat),
            work => work,
        };
        let work = work.then(self.stepping(repeat));
        let (before, code) = if self.is_steady(condition) && repeat.kind() != "do_statement" {
            let body = self.guarded(&self.text_of(condition), work, repeat);
            (Code::default(), self.voting(repeat, &self.truth(condition), body))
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
            && counter.inputs().skip(1).all(|input| self.is_common(input, repeat))
            && counter.inputs().flat_map(mentions).all(|word| !self.may_name(word, &name))
            && self.survives(counter.start, &[body])
            && own.iter().all(|&term| self.is_offset(term))
            && (self.compares_signed(counter) || common.iter().all(|&term| self.is_offset(term)))
            && self.claims(repeat, &is_wide_integer);
        if !fits {
            return None;
        }
        let base = self.fresh_name(&["base", "first", "start"], repeat);
        let sum = |terms: &[Node]| {
            let text = |&term: &Node| {
                let binds_tighter = matches!(operator(term), "*" | "/" | "%") && self.shape(term) == Shape::Operand;
                if binds_tighter { self.text_of(term) } else { self.operand(term) }
            };
            terms.iter().map(text).collect::<Vec<_>>().join(" + ")
        };
        let start = if common.is_empty() { "0".to_owned() } else { sum(&common) };
        let uses =
            variables(repeat).filter(|&usage| usage.end_byte() <= body.start_byte() && self.text_of(usage) == name);
        let mut edits: Vec<Edit> = uses.map(|usage| Edit::replace(usage.byte_range(), encode(&base))).collect();
        edits.push(Edit::replace(counter.start.byte_range(), encode(&start)));
        let index = Code::line(format!("const {ty} {name} = {base} + {};", sum(&own)));
        let guarded = self.guarded(&self.text_of(counter.condition), self.run(body, 0, None, &[]), repeat);
        Some(self.block(self.header_of(repeat, body, &edits), index.then(guarded), repeat))
    }

    /// Whether the loop's update would mean something else, or run too early, at the end of the body's own scope.
    pub(super) fn disturbs_update(&self, repeat: Node, body: Node) -> bool {
        field(repeat, "update").is_some_and(|update| {
            let is_used = |name: Node| mentions(update).any(|word| self.may_name(word, &self.text_of(name)));
            let hides =
                |it: Node| may_declare_unseen(it, self.shape(it)) || declared_names(it).into_iter().any(is_used);
            statements(body).into_iter().any(hides) || self.destroys_from_before(body, body.end_byte())
        })
    }

    /// `None` if only a jump ends the loop.
    fn loop_condition(&self, repeat: Node<'a>) -> Attempt<Option<Node<'a>>> {
        if repeat.kind() == "for_range_loop" {
            return Err(Obstacle("a range-based `for` has no trip count to share"));
        }
        let condition = field(repeat, "condition").map(|_| condition_of(repeat)).transpose()?;
        if condition
            .is_some_and(|condition| self.names_in(condition).iter().any(|name| name.starts_with("__syncthreads")))
        {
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
