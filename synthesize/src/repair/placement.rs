//! Picks the cheapest barriers that meet every demand, tries them in the IR, and repeats while races appear.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use cufix_detect::Reach;
use cufix_ir::SiteId;
use cufix_rewrite::{Barrier, Site, Source};

use super::admission::{Admission, Standing};
use super::survey::{Choice, Demand};
use super::{Refusal, advice};

/// Costs: of one execution in a block, of the line in the source, and of each degree of oddness.
const BLOCK_EXECUTION: u64 = 1000;
const WARP_EXECUTION: u64 = 20;
const BLOCK_LINE: u64 = 600;
const WARP_LINE: u64 = 200;
const ODDNESS: u64 = 2;
/// Sends a barrier ahead of an early `return` when that costs no more.
const BEHIND_RETURN: u64 = 20;

const MAX_ROUNDS: usize = 24;
const MAX_GRID_TRIALS: usize = 16;

pub type Sites = [(Arc<Source>, Site)];
type Candidate = (SiteId, Barrier);

pub enum Placement {
    Found(Choice, BTreeSet<Demand>),
    /// No barrier that is shown uniform meets these.
    Stuck(Vec<Demand>),
    Refused(Vec<Refusal>),
}

pub struct Placer<'a> {
    pub admission: &'a Admission<'a>,
    pub sites: &'a Sites,
    /// The worst standing that a barrier may have, when a demand leaves no choice.
    pub worst: Standing,
}

impl Placer<'_> {
    pub fn place(&self) -> Placement {
        let baselines = &self.admission.baselines;
        let mut demands: BTreeSet<Demand> = baselines.iter().flat_map(|it| it.survey.demands.iter().cloned()).collect();
        for _ in 0..MAX_ROUNDS {
            let mut choice = match self.cover(&demands) {
                Ok(choice) => choice,
                Err(stuck) => return Placement::Stuck(stuck),
            };
            for demand in demands.iter().filter(|demand| demand.reach == Reach::Grid) {
                if !self.part_blocks(demand, &mut choice) {
                    let advice = advice::for_obstacle("the whole grid passes no point between the two accesses");
                    return Placement::Refused(vec![Refusal::of(demand, advice)]);
                }
            }
            let (mut left, mut refusals) = (Vec::new(), Vec::new());
            for trial in baselines.iter().map(|it| it.trial).filter(|trial| !trial.subject.targets.is_empty()) {
                let survey = trial.survey(&choice);
                left.extend(survey.demands);
                refusals.extend(Refusal::all(trial.id, survey.hopeless));
            }
            if !refusals.is_empty() {
                return Placement::Refused(refusals);
            } else if left.is_empty() {
                return Placement::Found(choice, demands);
            } else if left.iter().all(|demand| demands.contains(demand)) {
                demands = left.into_iter().collect();
                break;
            }
            demands.extend(left);
        }
        let advice = advice::for_obstacle("the race outlives every barrier that was tried");
        Placement::Refused(demands.iter().map(|demand| Refusal::of(demand, advice.clone())).collect())
    }

    /// The solver is asked only about the sites that a cover picks.
    fn cover(&self, demands: &BTreeSet<Demand>) -> Result<Choice, Vec<Demand>> {
        let demands: Vec<&Demand> = demands.iter().filter(|demand| demand.reach != Reach::Grid).collect();
        loop {
            let clauses: Vec<Vec<Candidate>> = demands.iter().map(|demand| self.candidates(demand)).collect();
            let stuck = demands.iter().zip(&clauses).filter(|(_, clause)| clause.is_empty());
            let stuck: Vec<Demand> = stuck.map(|(&demand, _)| demand.clone()).collect();
            if !stuck.is_empty() {
                return Err(stuck);
            }
            let chosen = cheapest(&clauses, |&(site, barrier)| self.cost(site, barrier));
            let disappoints = |&&(site, barrier): &&Candidate| {
                self.admission.hope(site, barrier) < self.admission.settle(site, barrier)
            };
            if chosen.iter().filter(disappoints).count() == 0 {
                // A block barrier sorts first, and so replaces a warp barrier at its site.
                return Ok(chosen.into_iter().rev().collect());
            }
        }
    }

    fn candidates(&self, demand: &Demand) -> Vec<Candidate> {
        let within = |limit: Standing| {
            let admitted = |&(site, barrier): &Candidate| self.admission.hope(site, barrier) <= limit;
            let mut found: Vec<Candidate> =
                demand.sites.iter().map(|&site| (site, Barrier::Block)).filter(admitted).collect();
            if demand.reach == Reach::Warp && (demand.stays_in_warp || found.is_empty()) {
                let warps = demand.sites.iter().filter_map(|&site| Some((site, self.admission.warp_barrier(site)?)));
                found.extend(warps.filter(admitted));
            }
            found
        };
        Some(within(Standing::AmongRemaining)).filter(|safe| !safe.is_empty()).unwrap_or_else(|| within(self.worst))
    }

    pub fn cost(&self, site: SiteId, barrier: Barrier) -> u64 {
        let is_warp = matches!(barrier, Barrier::Warp(_));
        let (execution, line) = if is_warp { (WARP_EXECUTION, WARP_LINE) } else { (BLOCK_EXECUTION, BLOCK_LINE) };
        let baselines = &self.admission.baselines;
        let means = baselines.iter().map(|baseline| {
            let count: u64 = baseline.usage(site).map(|usage| usage.count).sum();
            count * execution / baseline.trial.subject.inputs.len().max(1) as u64
        });
        let (source, gap) = &self.sites[site.0 as usize];
        let behind_return = self.admission.hope(site, barrier) > Standing::Uniform;
        let users = baselines.iter().filter(|baseline| baseline.instances.contains_key(&site)).count().max(1);
        means.sum::<u64>() / users as u64
            + line
            + ODDNESS * source.style_cost(gap)
            + BEHIND_RETURN * u64::from(behind_return)
    }

    /// Blocks run one after another, so no run says which sites part two of them. Each is tried in turn.
    fn part_blocks(&self, demand: &Demand, choice: &mut Choice) -> bool {
        let baseline = &self.admission.baselines[demand.subject];
        let is_met = |choice: &Choice| {
            let same =
                |left: &Demand| left.reach == Reach::Grid && left.spans.iter().all(|span| demand.spans.contains(span));
            !baseline.trial.survey(choice).demands.iter().any(same)
        };
        if is_met(choice) {
            return true;
        }
        let [from, to] =
            if demand.blocks[0] <= demand.blocks[1] { demand.blocks } else { [demand.blocks[1], demand.blocks[0]] };
        let shared_loop = baseline.trial.kernel.loops.iter().find(|it| it.contains(from) && it.contains(to));
        let between = shared_loop.map_or(from..=to, |it| it.header..=it.latch);
        let near =
            baseline.instances.iter().filter(|(_, insts)| insts.iter().any(|inst| between.contains(&inst.block)));
        let mut sites: Vec<SiteId> =
            near.map(|(&site, _)| site).filter(|&site| self.admission.suits_grid(site)).collect();
        sites.sort_by_key(|&site| (!choice.contains_key(&site), self.cost(site, Barrier::Grid)));
        let trials = sites
            .into_iter()
            .take(MAX_GRID_TRIALS)
            .map(|site| choice.clone().into_iter().chain([(site, Barrier::Grid)]).collect::<Choice>());
        let found = { trials }.find(is_met);
        found.map(|found| *choice = found).is_some()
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
