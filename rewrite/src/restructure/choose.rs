//! Chooses the step that brings a barrier out of divergent code, or that opens a gap between two accesses.

use tree_sitter::Node;

use super::change::Change;
use super::obstacle::{Attempt, Obstacle};
use super::restructurer::Restructurer;
use super::statements::{Position, arms, statements};
use crate::sites::Site;
use crate::syntax::{
    ancestors, children, descendants, field, function_of, holds, is_body, is_loop, jump_target, statement_of,
};

/// A point that all the threads of a block have to reach together.
#[derive(Clone, Copy, Debug)]
pub enum SyncPoint<'a> {
    Gap(&'a Site),
    /// The statement at this offset, which does nothing but wait.
    Barrier(usize),
}

impl<'a> Restructurer<'a> {
    /// One step towards all threads reaching `point`. `deciders` are the offsets of the branches that may send only
    /// some of them there. Those of `others` that lie in the same branch are served too.
    pub fn hoist(&mut self, point: SyncPoint, branches: &[usize], others: &[SyncPoint]) -> Attempt<Change> {
        let position = self.position(point)?;
        let others: Vec<Position> = others.iter().filter_map(|&other| self.position(other).ok()).collect();
        let controls = branches.iter().map(|&at| statement_of(self.source.node_at(at)).ok_or(Obstacle::Unreadable));
        let controls: Vec<Node> = controls.collect::<Attempt<_>>()?;
        let encloses = |control: Node| control != position.list && holds(control, position.list);
        let outermost = ancestors(position.list).filter(|&node| encloses(node) && controls.contains(&node)).last();

        let jumps = controls.iter().filter(|&&control| !encloses(control)).flat_map(|&control| descendants(control));
        let skipping = jumps.filter_map(|jump| Some((jump, jump_target(jump).filter(|&to| holds(to, position.list))?)));
        // A jump out of something that is itself divergent has to wait until that has been dealt with.
        let skipping = skipping.filter(|&(_, to)| outermost.is_none_or(|outer| holds(to, outer)));
        match (skipping.max_by_key(|(jump, to)| (to.byte_range().len(), jump.start_byte())), outermost) {
            (Some((jump, _)), _) => self.guard_jump(jump),
            (None, Some(control)) if is_loop(control) => self.make_uniform(control),
            (None, Some(control)) => self.cut_towards(control, position, &others),
            (None, None) => Err(Obstacle::Unreadable),
        }
    }

    /// Opens a gap between two accesses of one function that no gap separates. `first` runs first in lockstep.
    /// A statement is split only if `may_split`.
    pub fn open_gap(&mut self, first: usize, second: usize, may_split: bool) -> Attempt<Change> {
        let (earlier, later) = (self.source.node_at(first), self.source.node_at(second));
        let function = function_of(earlier).ok_or(Obstacle::Unreadable)?;
        if self.source.host_may_run(function) {
            return Err(Obstacle::HostFunction);
        }
        let common = ancestors(earlier).find(|&node| holds(node, later));
        let common =
            common.and_then(|node| if node.kind() == "compound_statement" { Some(node) } else { statement_of(node) });
        let common = common.ok_or(Obstacle::Unreadable)?;
        let within = |name, node| field(common, name).is_some_and(|part| holds(part, node));
        match common.kind() {
            "expression_statement" if may_split => self.split_statement(common, earlier),
            "if_statement" if within("condition", earlier) && !within("condition", later) => {
                self.extract_condition(common)
            }
            "if_statement" if within("consequence", earlier) && within("alternative", later) => self.split_arms(common),
            "compound_statement" => {
                let between = descendants(common).filter(|node| (first..second).contains(&node.start_byte()));
                let jump = between.filter(|&jump| jump_target(jump).is_some_and(|to| holds(to, later))).last();
                self.guard_jump(jump.ok_or(Obstacle::DisjointPaths)?)
            }
            _ => Err(Obstacle::OneStatement),
        }
    }

    /// Whether the accesses stand in the first and the second arm of one `if`.
    pub fn are_in_two_arms(&self, first: usize, second: usize) -> bool {
        self.branch_between(first, second).is_some()
    }

    /// Moves the first arm of an `if`, from the access at `read` on, behind the second arm, which holds `write`.
    pub fn defer_read(&mut self, read: usize, write: usize) -> Attempt<Change> {
        let branch = self.branch_between(read, write).ok_or(Obstacle::Unreadable)?;
        self.defer_from(branch, self.source.node_at(read))
    }

    fn branch_between(&self, first: usize, second: usize) -> Option<Node<'a>> {
        let parts = |branch: &Node| match arms(*branch)[..] {
            [one, other] => one.byte_range().contains(&first) && other.byte_range().contains(&second),
            _ => false,
        };
        ancestors(self.source.node_at(first)).filter(|node| node.kind() == "if_statement").find(parts)
    }

    fn position(&self, point: SyncPoint) -> Attempt<Position<'a>> {
        let (list, offset) = match point {
            SyncPoint::Gap(site) => {
                let inner = self.source.node_at(site.list.start);
                let list = ancestors(inner).filter(|node| node.byte_range() == site.list).last();
                (list.ok_or(Obstacle::Unreadable)?, site.offset)
            }
            SyncPoint::Barrier(offset) => {
                let statement = statement_of(self.source.node_at(offset)).ok_or(Obstacle::Unreadable)?;
                let is_call = |node: &Node| matches!(node.kind(), "call_expression" | "identifier");
                if statement.kind() != "expression_statement" || !children(statement).iter().all(is_call) {
                    return Err(Obstacle::BarrierInExpression);
                }
                let list = if is_body(statement) { Some(statement) } else { statement.parent() };
                (list.ok_or(Obstacle::Unreadable)?, statement.start_byte())
            }
        };
        let index = statements(list).iter().filter(|statement| statement.end_byte() <= offset).count();
        Ok(Position { list, index, is_barrier: matches!(point, SyncPoint::Barrier(_)) })
    }
}
