//! Picks the cheapest barriers that meet every constraint, as a weighted set cover. The choice is simulated in the IR,
//! and any race that it uncovers adds a constraint.
//!
//! Blind spot: the cost counts executions on the kept inputs only.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use cufix_detect::Distance;
use cufix_ir::SiteId;
use cufix_rewrite::{Barrier, Site, Source};

use super::legality::{Convergence, Legality};
use super::simulation::{Constraint, Insertions};
use super::unfixable::Refusal;
use crate::reasons::{Advice, Declined};

/// Costs: of one execution in a block, of the line in the source, and of each point of [`Source::style_cost`].
const BLOCK_EXECUTION: u64 = 1000;
const WARP_EXECUTION: u64 = 20;
const BLOCK_LINE: u64 = 600;
const WARP_LINE: u64 = 200;
const STYLE: u64 = 2;
/// Sends a barrier ahead of an early `return` when that costs no more.
const BEHIND_RETURN: u64 = 20;

const MAX_ITERATIONS: usize = 24;
const MAX_GRID_CANDIDATES: usize = 16;

pub type SiteTable = [(Arc<Source>, Site)];
type Candidate = (SiteId, Barrier);

pub enum Placement {
    Found(Insertions, BTreeSet<Constraint>),
    /// No barrier that is shown uniform meets these.
    Stuck(Vec<Constraint>),
    Refused(Vec<Refusal>),
}

pub struct Placer<'a> {
    pub legality: &'a Legality<'a>,
    pub sites: &'a SiteTable,
    /// The weakest convergence that a barrier may have, when a constraint leaves no choice.
    pub weakest: Convergence,
}

impl Placer<'_> {
    pub fn solve(&self) -> Placement {
        let kernels = &self.legality.kernels;
        let mut constraints: BTreeSet<Constraint> =
            kernels.iter().flat_map(|it| it.observed.constraints.iter().cloned()).collect();
        for _ in 0..MAX_ITERATIONS {
            let mut insertions = match self.cover(&constraints) {
                Ok(insertions) => insertions,
                Err(stuck) => return Placement::Stuck(stuck),
            };
            for constraint in constraints.iter().filter(|constraint| constraint.distance == Distance::Grid) {
                if !self.add_grid_barrier(constraint, &mut insertions) {
                    let advice = Advice::Declined(Declined::NoGridPoint);
                    return Placement::Refused(vec![constraint.refusal(advice)]);
                }
            }
            let _span = tracing::info_span!("candidate", barriers = ?insertions).entered();
            let (mut left, mut refusals) = (Vec::new(), Vec::new());
            for marked in kernels.iter().map(|it| it.marked).filter(|marked| !marked.affected.pending.is_empty()) {
                let observed = marked.simulate(&insertions);
                left.extend(observed.constraints);
                refusals.extend(observed.unfixable);
            }
            tracing::debug!(unmet = left.len(), unfixable = refusals.len(), "simulated");
            if !refusals.is_empty() {
                return Placement::Refused(refusals);
            } else if left.is_empty() {
                return Placement::Found(insertions, constraints);
            } else if left.iter().all(|constraint| constraints.contains(constraint)) {
                constraints = left.into_iter().collect();
                break;
            }
            constraints.extend(left);
        }
        let advice = Advice::Declined(Declined::RaceRemains);
        Placement::Refused(constraints.iter().map(|constraint| constraint.refusal(advice.clone())).collect())
    }

    /// The solver is asked only about the sites that a cover picks.
    fn cover(&self, constraints: &BTreeSet<Constraint>) -> Result<Insertions, Vec<Constraint>> {
        let constraints: Vec<&Constraint> =
            constraints.iter().filter(|constraint| constraint.distance != Distance::Grid).collect();
        loop {
            let clauses: Vec<Vec<Candidate>> =
                constraints.iter().map(|constraint| self.candidates(constraint)).collect();
            let stuck = constraints.iter().zip(&clauses).filter(|(_, clause)| clause.is_empty());
            let stuck: Vec<Constraint> = stuck.map(|(&constraint, _)| constraint.clone()).collect();
            if !stuck.is_empty() {
                return Err(stuck);
            }
            let chosen = cheapest(&clauses, |&(site, barrier)| self.cost(site, barrier));
            let is_worse_than_assumed = |&&(site, barrier): &&Candidate| {
                self.legality.best_case(site, barrier) < self.legality.decide(site, barrier)
            };
            if chosen.iter().filter(is_worse_than_assumed).count() == 0 {
                // A block barrier sorts first, and so replaces a warp barrier at its site.
                return Ok(chosen.into_iter().rev().collect());
            }
        }
    }

    fn candidates(&self, constraint: &Constraint) -> Vec<Candidate> {
        let within = |limit: Convergence| {
            let is_legal = |&(site, barrier): &Candidate| self.legality.best_case(site, barrier) <= limit;
            let mut found: Vec<Candidate> =
                constraint.sites.iter().map(|&site| (site, Barrier::Block)).filter(is_legal).collect();
            if constraint.distance == Distance::Warp && (constraint.stays_in_warp || found.is_empty()) {
                let warps = constraint.sites.iter().filter_map(|&site| Some((site, self.legality.warp_barrier(site)?)));
                found.extend(warps.filter(is_legal));
            }
            found
        };
        Some(within(Convergence::AmongRemaining))
            .filter(|safe| !safe.is_empty())
            .unwrap_or_else(|| within(self.weakest))
    }

    pub fn cost(&self, site: SiteId, barrier: Barrier) -> u64 {
        let is_warp = matches!(barrier, Barrier::Warp(_));
        let (execution, line) = if is_warp { (WARP_EXECUTION, WARP_LINE) } else { (BLOCK_EXECUTION, BLOCK_LINE) };
        let kernels = &self.legality.kernels;
        let means = kernels.iter().map(|analysed| {
            let count: u64 = analysed.executions(site).map(|executions| executions.count).sum();
            count * execution / analysed.marked.affected.inputs.len().max(1) as u64
        });
        let (source, gap) = &self.sites[site.0 as usize];
        let behind_return = self.legality.best_case(site, barrier) > Convergence::Uniform;
        let users = kernels.iter().filter(|analysed| analysed.instances.contains_key(&site)).count().max(1);
        means.sum::<u64>() / users as u64
            + line
            + STYLE * source.style_cost(gap)
            + BEHIND_RETURN * u64::from(behind_return)
    }

    /// Blocks run one after another, so no run says which sites order two of them. Each is tried in turn.
    fn add_grid_barrier(&self, constraint: &Constraint, insertions: &mut Insertions) -> bool {
        let analysed = &self.legality.kernels[constraint.kernel];
        let is_met = |insertions: &Insertions| {
            let same = |left: &Constraint| {
                left.distance == Distance::Grid && left.spans.iter().all(|span| constraint.spans.contains(span))
            };
            !analysed.marked.simulate(insertions).constraints.iter().any(same)
        };
        if is_met(insertions) {
            return true;
        }
        let [from, to] = if constraint.blocks[0] <= constraint.blocks[1] {
            constraint.blocks
        } else {
            [constraint.blocks[1], constraint.blocks[0]]
        };
        let shared_loop = analysed.marked.kernel.loops.iter().find(|it| it.contains(from) && it.contains(to));
        let between = shared_loop.map_or(from..=to, |it| it.header..=it.latch);
        let near =
            analysed.instances.iter().filter(|(_, insts)| insts.iter().any(|inst| between.contains(&inst.block)));
        let mut sites: Vec<SiteId> =
            near.map(|(&site, _)| site).filter(|&site| self.legality.allows_grid_barrier(site)).collect();
        sites.sort_by_key(|&site| (!insertions.contains_key(&site), self.cost(site, Barrier::Grid)));
        let choices = sites
            .into_iter()
            .take(MAX_GRID_CANDIDATES)
            .map(|site| insertions.clone().into_iter().chain([(site, Barrier::Grid)]).collect::<Insertions>());
        let found = { choices }.find(is_met);
        found.map(|found| *insertions = found).is_some()
    }
}

/// The cheapest items such that each clause, none of which is empty, holds one.
pub fn cheapest<T: Copy + Ord>(clauses: &[Vec<T>], cost: impl Fn(&T) -> u64) -> BTreeSet<T> {
    let items: Vec<T> = clauses.iter().flatten().copied().collect::<BTreeSet<_>>().into_iter().collect();
    let index: BTreeMap<T, usize> = items.iter().copied().zip(0..).collect();
    let weights: Vec<u64> = items.iter().map(cost).collect();
    let clauses: Vec<Vec<usize>> =
        clauses.iter().map(|clause| clause.iter().map(|item| index[item]).collect()).collect();
    let chosen = cufix_prove::cheapest_cover(&weights, &clauses).unwrap_or_else(|| {
        // The solver ran out of budget: any cover is better than none.
        clauses.iter().fold(Vec::new(), |mut chosen, clause| {
            if !clause.iter().any(|item| chosen.contains(item)) {
                chosen.extend(clause.iter().min_by_key(|&&item| weights[item]));
            }
            chosen
        })
    });
    chosen.into_iter().map(|item| items[item]).collect()
}
