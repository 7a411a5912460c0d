//! Proposes the commit of a group of asynchronous operations, and the wait for it.

use tree_sitter::Node;

use super::marks::{AsyncGroup, Pipeline, Role};
use super::places::{earlier, later};
use super::proposal::{Proposal, Remedy};
use crate::sites::Site;

/// The most groups of `cp.async` that a proposed wait leaves in flight.
const MAX_PENDING: u64 = 3;

impl<'a> Pipeline<'a> {
    /// For the operation at `issue`, which must be over before `access`, if that lies in the same function.
    pub fn group_waits(
        &self,
        group: AsyncGroup,
        issue: usize,
        access: Option<usize>,
        only_reads: bool,
    ) -> Vec<Proposal> {
        let wait = |site: Option<Site>, pending: u64, cost: u32| {
            let statements = vec![self.group_wait(group, pending, only_reads, site.as_ref()?)];
            Some(Proposal { remedy: Remedy::GroupWait(group), site: site?, statements, cost })
        };
        let (levels, mut proposals) = (self.levels(issue), Vec::new());
        let commits = |node: &Node| self.does(*node, |role| role == Role::Commit(group));
        let commit = levels.iter().find_map(|&it| std::iter::once(it).chain(later(it)).find(commits));
        if let Some(commit) = commit {
            proposals.extend(wait(self.after(commit), 0, 4));
        }
        // A later wait lets the operation overlap with more.
        if let Some(statement) =
            access.and_then(|access| self.level_beside(access, commit.map_or(issue, |it| it.start_byte())))
        {
            let ahead = access.and_then(|access| self.last_barrier_before(access)).unwrap_or(statement);
            let most = if group == AsyncGroup::Copies { MAX_PENDING } else { 0 };
            let cost = if group == AsyncGroup::Copies { 0 } else { 5 };
            proposals.extend(
                (0..=most).filter_map(|pending| wait(self.before(ahead), pending, cost + (most - pending) as u32)),
            );
        }
        for (&statement, cost) in levels.iter().rev().take(4).zip(0..) {
            // The last of the operations that are started together.
            let issues = |node: &Node| self.does(*node, |role| role == Role::Issue);
            let last = later(statement).into_iter().take_while(issues).last().unwrap_or(statement);
            let Some(site) = self.after(last) else { continue };
            let has_wait = self.marks.iter().any(|mark| matches!(mark.role, Role::GroupWait(own, _) if own == group));
            match self.commit(group, &site) {
                None => proposals.extend(wait(Some(site), 0, 6 + cost)),
                Some(_) if commit.is_some() && !has_wait => {}
                Some(statement) => {
                    let remedy = Remedy::Commit(group);
                    let both = vec![statement.clone(), self.group_wait(group, 0, only_reads, &site)];
                    proposals.push(Proposal {
                        remedy,
                        site: site.clone(),
                        statements: vec![statement],
                        cost: 6 + cost,
                    });
                    proposals.push(Proposal { remedy, site, statements: both, cost: 10 + cost });
                }
            }
        }
        proposals
    }

    /// The nearest statement ahead of `access`, in a block around it, at which threads wait for each other.
    fn last_barrier_before(&self, access: usize) -> Option<Node<'a>> {
        let is_barrier = |node: &Node| node.kind() == "expression_statement" && self.does(*node, Role::waits);
        self.levels(access).into_iter().find_map(|statement| earlier(statement).into_iter().find(is_barrier))
    }
}
