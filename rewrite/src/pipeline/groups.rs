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
        let levels = self.levels(issue);
        let commits = |node: &Node| self.does(*node, |role| role == Role::Commit(group));
        let commit = levels.iter().find_map(|&it| std::iter::once(it).chain(later(it)).find(commits));
        let start = commit.map_or(issue, |it| it.start_byte());

        // Each with the groups that may stay in flight, and its cost.
        let mut places: Vec<(Option<Site>, u64, u32)> = vec![(commit.and_then(|it| self.after(it)), 0, 4)];
        if let Some((access, statement)) = access.and_then(|at| Some((at, self.level_beside(at, start)?))) {
            let barrier = self.last_barrier_before(access);
            // Copies are started early so that they overlap, and are waited for as late as can be.
            let (most, cost) = if group == AsyncGroup::Copies { (MAX_PENDING, 0) } else { (0, 6) };
            let ahead = self.before(barrier.unwrap_or(statement));
            places.extend((0..=most).map(|pending| (ahead.clone(), pending, cost + (most - pending) as u32)));
            places.push((self.level_beside(start, access).and_then(|it| self.after(it)), 0, 5));
            places.push((self.before(statement), 0, 7));
        }
        let mut proposals = Vec::new();
        for (site, cost) in self.ends_of_batch(&levels) {
            let has_wait = self.marks.iter().any(|mark| matches!(mark.role, Role::GroupWait(own, _) if own == group));
            let Some(statement) = self.commit(group, &site) else {
                places.push((Some(site), 0, cost));
                continue;
            };
            let propose =
                |statements, cost| Proposal { remedy: Remedy::Commit(group), site: site.clone(), statements, cost };
            proposals.extend(has_wait.then(|| propose(vec![statement.clone()], cost)));
            let waits = self.group_wait(group, 0, only_reads, &site).into_iter().take(usize::from(commit.is_none()));
            proposals.extend(waits.map(|wait| propose(vec![statement.clone(), wait], cost + 4)));
        }
        for (site, pending, cost) in places {
            if let Some(site) = site.filter(|site| !self.has_counted_wait(group, site)) {
                let spellings = self.group_wait(group, pending, only_reads, &site);
                proposals.extend(Proposal::each(Remedy::GroupWait(group), &site, spellings, cost));
            }
        }
        proposals
    }

    /// Behind the last of the operations that are started together, at each of the outer levels, with its cost.
    fn ends_of_batch(&self, levels: &[Node]) -> Vec<(Site, u32)> {
        let issues = |node: &Node| self.does(*node, |role| role == Role::Issue);
        let lasts =
            levels.iter().map(|&statement| later(statement).into_iter().take_while(issues).last().unwrap_or(statement));
        lasts.rev().take(4).zip(6..).filter_map(|(last, cost)| Some((self.after(last)?, cost))).collect()
    }

    /// Whether the site is in a loop that commits once, and already has a wait that leaves some groups in flight. That
    /// count is then wrong, and a second wait would hide it at the cost of the overlap.
    fn has_counted_wait(&self, group: AsyncGroup, site: &Site) -> bool {
        self.loops_around(site.next).into_iter().any(|around| {
            let commits = self.marks_in(around.byte_range()).filter(|mark| mark.role == Role::Commit(group));
            let is_counted = |role| matches!(role, Role::GroupWait(own, pending) if own == group && pending != Some(0));
            commits.count() == 1 && self.does(around, is_counted)
        })
    }

    /// The nearest statement ahead of `access`, in a block around it, at which threads wait for each other.
    fn last_barrier_before(&self, access: usize) -> Option<Node<'a>> {
        let is_barrier = |node: &Node| node.kind() == "expression_statement" && self.does(*node, Role::waits);
        self.levels(access).into_iter().find_map(|statement| earlier(statement).into_iter().find(is_barrier))
    }
}
