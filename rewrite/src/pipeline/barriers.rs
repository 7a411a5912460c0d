//! Proposes proxy fences, and barriers for a warp, some warps, a block or a cluster.

use tree_sitter::Node;

use super::marks::{Pipeline, Role};
use super::places::{block_of, later};
use super::proposal::{Proposal, Remedy};
use crate::barrier::Barrier;
use crate::sites::Site;
use crate::syntax::children;

impl Pipeline<'_> {
    /// Fences behind the ordinary store at `store`. The best stands ahead of whatever hands the data over.
    pub fn proxy_fences(&self, store: usize, reader: Option<usize>, is_shared: bool) -> Vec<Proposal> {
        let levels = self.levels(store);
        let hands_over =
            |node: &Node| self.does(*node, Role::releases) || reader.is_some_and(|at| node.byte_range().contains(&at));
        let handover = levels.iter().find_map(|&statement| later(statement).into_iter().find(hands_over));
        let mut sites = vec![(handover.and_then(|it| self.before(it)), 0)];
        sites.extend(levels.iter().rev().zip(2..).map(|(&statement, cost)| (self.after(statement), cost)));
        let propose = |(site, cost): (Option<Site>, u32)| {
            site.map(|site| Proposal::each(Remedy::ProxyFence, &site, self.proxy_fence(is_shared, &site), cost))
        };
        sites.into_iter().filter_map(propose).flatten().collect()
    }

    /// Barriers of one kind between two accesses of one function. A named barrier repeats one of the function's, or
    /// takes one of the ids and thread counts of `named`.
    pub fn barriers(&self, remedy: Remedy, accesses: [usize; 2], named: &[(u32, u32)]) -> Vec<Proposal> {
        let mut proposals = Vec::new();
        for (site, site_cost) in self.gaps_between(accesses) {
            let spellings = match remedy {
                Remedy::ClusterBarrier => vec![self.cluster_barrier(&site)],
                Remedy::WarpBarrier => vec![vec![self.source.spelling(Barrier::Warp(u32::MAX), site.offset)]],
                Remedy::NamedBarrier => {
                    let known = self.statements_that(&[Role::NamedBarrier], &site).into_iter().take(2);
                    known
                        .chain(named.iter().map(|&(id, threads)| self.named_barrier(id, threads)))
                        .map(|it| vec![it])
                        .collect()
                }
                _ => vec![vec![self.source.spelling(Barrier::Block, site.offset)]],
            };
            let propose = |(statements, cost)| Proposal { remedy, site: site.clone(), statements, cost };
            proposals.extend(spellings.into_iter().zip(site_cost..).map(propose));
        }
        proposals
    }

    /// A cluster barrier that keeps each block until the others are done, in the kernel that holds `access`.
    pub fn closing_barrier(&self, access: usize) -> Option<Proposal> {
        let last = children(block_of(*self.levels(access).last()?)).pop()?;
        let site = self.after(last).or_else(|| self.before(last))?;
        Some(Proposal { remedy: Remedy::ClusterBarrier, statements: self.cluster_barrier(&site), site, cost: 0 })
    }

    /// A cluster barrier that holds the statement at `access` back until all the blocks have started.
    pub fn opening_barrier(&self, access: usize) -> Option<Proposal> {
        let site = self.before(*self.levels(access).last()?)?;
        Some(Proposal { remedy: Remedy::ClusterBarrier, statements: self.cluster_barrier(&site), site, cost: 0 })
    }

    /// The gaps next to the two accesses in the innermost block that holds both, and the best one between them.
    fn gaps_between(&self, accesses: [usize; 2]) -> Vec<(Site, u32)> {
        let (low, high) = (accesses[0].min(accesses[1]), accesses[0].max(accesses[1]));
        let (Some(first), Some(second)) = (self.level_beside(low, high), self.level_beside(high, low)) else {
            return Vec::new();
        };
        let mut gaps = Vec::new();
        if first != second {
            let between = later(first).into_iter().take_while(|it| it.start_byte() <= second.start_byte());
            // A fence belongs ahead of the barrier.
            let between = between
                .filter(|&it| it == second || !self.text(it).lines().next().is_some_and(|it| it.contains("fence")));
            let mut sites: Vec<Site> = between.filter_map(|it| self.before(it)).collect();
            gaps.push((sites.last().cloned(), 2));
            gaps.push((sites.first().cloned(), 1));
            // What follows a set-up right away often belongs to it, so the barrier ends that paragraph.
            sites.truncate(8);
            gaps.push((sites.into_iter().min_by_key(|site| self.source.style_cost(site)), 0));
        }
        if !self.loops_around(first.start_byte()).is_empty() {
            gaps.extend([(self.before(first), 3), (self.after(second), 3)]);
            gaps.push((children(block_of(second)).pop().and_then(|last| self.after(last)), 4));
        }
        gaps.into_iter().filter_map(|(site, cost)| Some((site?, cost))).collect()
    }
}
