//! Turns a `return`, a `continue` or a `break` into a guard round the code that it skips.

use tree_sitter::Node;

use super::code::encode;
use super::{Attempt, CONDITIONAL, Change, Code, Obstacle, Restructurer, Step, UNREADABLE};
use super::{arms, condition_of, holds, statements};
use crate::Edit;
use crate::syntax::{ancestors, children, descendants, field, is_body, is_loop, jump_target};

const TOO_DEEP: Obstacle = Obstacle("a jump from deep inside other statements skips it");

/// The jumps that leave the body of a function or a loop, each `continue` first.
pub fn leaving(owner: Node) -> Vec<Node> {
    let mut jumps: Vec<Node> = descendants(owner).filter(|&node| jump_target(node) == Some(owner)).collect();
    jumps.sort_by_key(|jump| jump.kind() != "continue_statement");
    jumps
}

/// Whether nothing within `outer` runs after `node`.
fn is_last_in(node: Node, outer: Node) -> bool {
    ancestors(node).take_while(|&inner| inner != outer).all(|inner| {
        inner.parent().is_some_and(|parent| match parent.kind() {
            "compound_statement" => children(parent).last() == Some(&inner),
            kind => kind == "if_statement" || kind == "else_clause",
        })
    })
}

/// The `if` without `else` whose body ends in `jump`.
fn exit_branch(jump: Node) -> Option<Node> {
    let body = if is_body(jump) { jump } else { jump.parent()? };
    let branch = body.parent().filter(|branch| branch.kind() == "if_statement" && arms(*branch) == [body])?;
    (statements(body).last() == Some(&jump)).then_some(branch)
}

impl<'a> Restructurer<'a> {
    pub(super) fn guarding_jump(&mut self, jump: Node<'a>) -> Attempt<Change> {
        let owner = jump_target(jump).ok_or(UNREADABLE)?;
        let body = field(owner, "body").ok_or(UNREADABLE)?;
        if !children(jump).is_empty() {
            return Err(Obstacle("a `return` with a value skips it"));
        }
        let (word, edit) = match jump.kind() {
            "break_statement" => match leaving(owner)[0] {
                first if first.kind() != jump.kind() => return self.guarding_jump(first),
                _ => ("break", self.guarding_breaks(owner, body)?),
            },
            // Inactive text after the jump would no longer be skipped.
            _ if self.source.has_conditional(jump.start_byte()..body.end_byte()) => return Err(CONDITIONAL),
            kind => {
                let in_reach =
                    |branch: &Node| !is_body(*branch) && branch.parent().is_some_and(|list| is_last_in(list, body));
                let edit = match exit_branch(jump).filter(in_reach) {
                    Some(branch) => self.guarding_rest(branch, jump)?,
                    None => self.flagging(jump, owner, body)?,
                };
                (if kind == "return_statement" { "return" } else { "continue" }, edit)
            }
        };
        self.change(Step::GuardJump(word), jump, edit)
    }

    /// `if (c) return; rest` becomes `if (!c) { rest }`. An exit that does something first gets an `else`.
    fn guarding_rest(&self, branch: Node<'a>, jump: Node) -> Attempt<Edit> {
        let list = branch.parent().filter(|list| list.kind() == "compound_statement").ok_or(TOO_DEEP)?;
        let all = statements(list);
        let index = all.iter().position(|&statement| statement == branch).ok_or(UNREADABLE)?;
        let is_bare_exit = |statement: &&Node| match arms(**statement)[..] {
            [arm] => matches!(statements(arm)[..], [only] if self.text_of(only) == self.text_of(jump)),
            _ => false,
        };
        let exits = all[..=index].iter().rev().take_while(is_bare_exit).count();
        let (first, last) = (all[index + 1 - exits.max(1)], all[all.len() - 1]);
        self.check_readable(list, first.start_byte()..list.end_byte())?;
        let rest = self.run(list, index + 1, Some(all.len()), &[]);
        let code = if exits > 0 {
            let stays = all[index + 1 - exits..=index].iter().map(|&exit| Ok(self.negation(condition_of(exit)?)));
            self.guarded(&stays.collect::<Attempt<Vec<_>>>()?.join(" && "), rest, branch)
        } else {
            // What the condition declares would be in scope in the `else`.
            condition_of(branch)?;
            let arm = arms(branch)[0];
            let work = self.run(arm, 0, Some(statements(arm).len() - 1), &[]);
            let leaves = self.block(self.header_of(branch, arm, &[]), work, branch);
            self.block(self.followed_by(leaves, "else", branch), rest, branch)
        };
        Ok(self.replacing(first, self.end_of(last), Code::default(), code))
    }

    /// A nested jump lowers a flag, which guards the statements after the outermost one that holds it.
    fn flagging(&mut self, jump: Node<'a>, owner: Node, body: Node<'a>) -> Attempt<Edit> {
        let all = statements(body);
        let index = all.iter().position(|&statement| holds(statement, jump)).ok_or(UNREADABLE)?;
        let holder = all[index];
        self.check_readable(body, holder.start_byte()..body.end_byte())?;
        let (flag, declaration) = self.flag(holder);
        let mut edits = Vec::new();
        for jump in leaving(owner).into_iter().filter(|&other| holds(holder, other) && other.kind() == jump.kind()) {
            let inner_loop = ancestors(jump).take_while(|&node| node != owner).find(|&node| is_loop(node));
            let in_switch =
                ancestors(jump).take_while(|&node| node != owner).any(|node| node.kind() == "switch_statement");
            if in_switch || !is_last_in(inner_loop.unwrap_or(jump), holder) {
                return Err(TOO_DEEP);
            }
            let text = match (inner_loop, is_body(jump)) {
                (None, _) => format!("{flag} = false;"),
                (Some(_), true) => format!("{{ {flag} = false; break; }}"),
                (Some(_), false) => format!("{flag} = false; break;"),
            };
            edits.push(Edit::replace(jump.byte_range(), encode(&text)));
        }
        let mut code = self.code(holder.start_byte()..self.end_of(holder), holder.start_byte(), &edits);
        if index + 1 < all.len() {
            code.push(self.guarded(&flag, self.run(body, index + 1, Some(all.len()), &[]), holder));
        }
        Ok(self.replacing(holder, self.end_of(all[all.len() - 1]), declaration, code))
    }

    /// A `break` or a `continue` that the tree does not show cannot be made a guard.
    pub(super) fn check_jumps_are_shown(&self, body: Node) -> Attempt<()> {
        match ["break", "continue", "goto"].iter().any(|jump| self.names_in(body).contains(*jump)) {
            true => Err(Obstacle("a macro in the loop hides a jump")),
            false => Ok(()),
        }
    }

    /// A thread that would leave the loop lowers a flag and goes round idle with the others.
    fn guarding_breaks(&mut self, repeat: Node<'a>, body: Node<'a>) -> Attempt<Edit> {
        self.check_readable(repeat, repeat.byte_range())?;
        self.check_jumps_are_shown(body)?;
        let (all, breaks) = (statements(body), leaving(repeat));
        let holder = |&jump: &Node| all.iter().position(|&it| holds(it, jump) && is_last_in(jump, it)).ok_or(TOO_DEEP);
        let mut ends: Vec<usize> = breaks.iter().map(|jump| Ok(holder(jump)? + 1)).collect::<Attempt<_>>()?;
        ends.dedup();
        let (flag, declaration) = self.flag(repeat);
        let mut lifted = Default::default();
        self.lift_locals(body, body, &ends, &mut lifted)?;
        let lowering = |jump: &Node| Edit::replace(jump.byte_range(), encode(&format!("{flag} = false;")));
        lifted.edits.extend(breaks.iter().map(lowering));

        let keeps_header = self.counts_uniformly(repeat);
        if !keeps_header && self.disturbs_update(repeat, body) {
            return Err(Obstacle(
                "the loop's update cannot move into its body, where a local would hide a name or outlive it",
            ));
        }
        let mut code = lifted.declarations;
        let starts = std::iter::once(0).chain(ends.iter().copied());
        for (from, to) in starts.zip(ends.iter().map(|&end| Some(end)).chain([None])) {
            let steps = to.is_none() && !keeps_header && field(repeat, "update").is_some();
            let work = self.run(body, from, to, &lifted.edits).then(if steps {
                self.stepping(repeat)
            } else {
                Code::default()
            });
            if from < all.len() || steps {
                code.push(self.guarded(&flag, work, repeat));
            }
        }
        let code = match keeps_header {
            true => self.block(self.header_of(repeat, body, &[]), code, repeat),
            false => self.voting_on_flag(repeat, &flag, code)?,
        };
        Ok(self.replacing(repeat, repeat.end_byte(), declaration, code))
    }
}
