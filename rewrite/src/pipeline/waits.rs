//! Proposes waits on the `mbarrier`s that a function already has.

use std::collections::BTreeSet;

use tree_sitter::Node;

use super::marks::{Pipeline, Role};
use super::mbarriers::Use;
use super::parity::Flip;
use super::places::{block_of, earlier};
use super::proposal::{Proposal, Remedy};
use crate::sites::Site;
use crate::text::words;

/// How many stages are tried at one site.
const MAX_STAGES: usize = 2;

/// A site with its cost, and the parity that belongs there, if one does.
type Place = (Site, u32, Option<String>);

impl<'a> Pipeline<'a> {
    /// Waits that may hold back the access at `access`. With `in_tensor_memory`, `tcgen05` operations follow.
    pub fn phase_waits(&self, access: usize, in_tensor_memory: bool) -> Vec<Proposal> {
        let (uses, flips) = (self.barrier_uses(), self.flips_around(access));
        let mut proposals = Vec::new();
        for family in uses.iter().map(Use::family).collect::<BTreeSet<_>>() {
            let own: Vec<&Use> = uses.iter().filter(|it| it.family() == family).collect();
            if self.is_awaited_ahead(&own, access) || self.is_completed_by(&own, access) {
                continue;
            }
            // A barrier that nothing waits on is the likeliest.
            let family_cost = 2 * u32::from(own.iter().any(|it| it.mark.role == Role::Wait));
            for (site, site_cost, parity) in self.places(&own, &flips, access) {
                let fence = in_tensor_memory.then(|| self.tensor_fence(&site)).flatten();
                for (wait, cost) in self.waits_at((&uses, &flips), &own, (access, parity), &site) {
                    let statements = std::iter::once(wait).chain(fence.clone()).collect();
                    let cost = family_cost + site_cost + cost;
                    proposals.push(Proposal { remedy: Remedy::PhaseWait, site: site.clone(), statements, cost });
                }
            }
        }
        proposals
    }

    /// Whether every thread already waits for the barrier's latest phase on its way to the access. If that does not
    /// help, the wait is wrong, and a second one would only hide that.
    fn is_awaited_ahead(&self, own: &[&Use], access: usize) -> bool {
        let start = self
            .loops_around(access)
            .iter()
            .find(|&&it| self.does(it, |role| role == Role::Signal))
            .map_or(0, Node::start_byte);
        let ahead = own.iter().rfind(|it| (start..access).contains(&it.mark.offset) && it.mark.role == Role::Wait);
        ahead.is_some_and(|wait| {
            let is_signalled = own
                .iter()
                .any(|it| it.mark.role == Role::Signal && (wait.mark.offset + 1..access).contains(&it.mark.offset));
            let statement = self.statement_at(wait.mark.offset);
            !is_signalled && statement.is_some_and(|it| block_of(it).byte_range().contains(&access))
        })
    }

    /// Whether the access is a copy that this barrier tracks. A producer that waited for its own last copy would end
    /// the race between the two copies, and leave the consumer's.
    fn is_completed_by(&self, own: &[&Use], access: usize) -> bool {
        let Some(copy) = self.statement_at(access).filter(|&it| self.does(it, |role| role == Role::Load)) else {
            return false;
        };
        let name = words(own[0].family()).last();
        words(&self.text(copy)).any(|word| Some(word) == name)
    }

    /// Whether the threads at the site may arrive on the barrier already, in the same iteration of a loop. With a second
    /// arrival, fast threads could complete a phase without the others, which lockstep does not show.
    fn arrives_beside(&self, own: &[&Use], site: &Site) -> bool {
        let Some(around) = self.loops_around(site.next).into_iter().next() else { return false };
        let arrivals =
            own.iter().filter(|it| it.mark.role == Role::Signal && around.byte_range().contains(&it.mark.offset));
        let mut statements = arrivals.filter_map(|it| self.level_beside(it.mark.offset, site.next));
        statements.any(|statement| !statement.byte_range().contains(&site.offset))
    }

    fn places(&self, own: &[&Use], flips: &[Flip], access: usize) -> Vec<Place> {
        let levels = self.levels(access);
        let is_step = |statement: &Node| self.does(block_of(*statement), |role| role == Role::Signal || role.waits());
        let step = levels.iter().position(is_step).unwrap_or(levels.len().saturating_sub(1));
        let mut places: Vec<(Option<Site>, u32, Option<String>)> = Vec::new();
        for (level, &statement) in levels.iter().enumerate().skip(step.saturating_sub(1)).take(4) {
            let cost = if level < step { 6 } else { 2 * (level - step) as u32 };
            places.push((self.before(self.start_of_step(statement)), cost + 2, None));
            places.push((self.before(statement), cost + 4, None));
        }
        // A parity is flipped right behind its wait.
        for flip in flips.iter().filter(|it| block_of(it.statement).byte_range().contains(&access)) {
            let follows_wait =
                earlier(flip.statement).first().is_some_and(|&it| self.does(it, |role| role == Role::Wait));
            places.push((self.before(flip.statement).filter(|_| !follows_wait), 0, Some(flip.variable.clone())));
        }
        for signal in own.iter().filter(|it| it.mark.role == Role::Signal) {
            let statement =
                self.level_beside(signal.mark.offset, access).filter(|it| !it.byte_range().contains(&access));
            let cost = if signal.mark.offset < access && signal.is_cuda_barrier() { 1 } else { 5 };
            places.push((statement.and_then(|it| self.after(it)), cost, None));
        }
        places.into_iter().filter_map(|(site, cost, parity)| Some((site?, cost, parity))).collect()
    }

    /// The first of the statements that lead up to this one: those that announce bytes, start operations or fence.
    fn start_of_step(&self, statement: Node<'a>) -> Node<'a> {
        let is_issue = |node| self.does(node, |role| matches!(role, Role::Load | Role::Issue));
        let is_load = self.does(statement, |role| role == Role::Load);
        let prepares = |node: Node| {
            let is_fence = node.kind() == "expression_statement"
                && ["fence", "warpgroup_arrive", "after_"].iter().any(|word| self.text(node).contains(word));
            is_fence
                || is_load && self.does(node, |role| matches!(role, Role::Signal | Role::Load))
                || !is_load && is_issue(statement) && self.does(node, |role| role == Role::Issue)
        };
        let near = earlier(statement)
            .into_iter()
            .take_while(|&it| !self.does(it, Role::waits) && (prepares(it) || it.kind() == "declaration"));
        near.filter(|&it| prepares(it)).last().unwrap_or(statement)
    }

    /// Each way to wait at the site on the barrier of the uses `own`, with its cost.
    fn waits_at(
        &self,
        known: (&[Use<'a>], &[Flip]),
        own: &[&Use<'a>],
        (access, wanted_parity): (usize, Option<String>),
        site: &Site,
    ) -> Vec<(String, u32)> {
        let mut reachable: Vec<&Use> = own.iter().copied().filter(|it| self.is_in_reach(it, site)).collect();
        reachable
            .sort_by_key(|it| [Role::Wait, Role::Init, Role::Signal].iter().position(|&role| role == it.mark.role));
        let Some(&model) = reachable.first() else { return Vec::new() };
        let of_pipeline: Vec<_> = reachable.iter().filter_map(|it| Some((self.pipeline_wait(it, site)?, 0))).collect();
        if !of_pipeline.is_empty() {
            return of_pipeline;
        }
        let stages: Vec<Option<Node>> = match model.stage {
            None => vec![None],
            Some(_) => self.stages(known.0, access, site).into_iter().take(MAX_STAGES).map(Some).collect(),
        };
        let mut waits = Vec::new();
        for (stage, stage_cost) in stages.into_iter().zip((0..).step_by(3)) {
            let barrier = model.at_stage(&stage.map(|it| self.text(it)).unwrap_or_default());
            let mut parities = self.parities(known, model.family(), stage, site);
            parities.retain(|(parity, _)| wanted_parity.as_ref().is_none_or(|wanted| wanted == parity));
            let spelt =
                parities.iter().map(|(parity, cost)| (self.parity_wait(known.0, model, &barrier, parity, site), *cost));
            let mut all: Vec<(String, u32)> = spelt.collect();
            if model.is_cuda_barrier() {
                all.iter_mut().for_each(|(_, cost)| *cost += 3);
                let tokens = self.tokens(known.0, model.family(), site);
                all.extend(self.token_waits(&barrier, &tokens));
                if tokens.is_empty() && !self.arrives_beside(own, site) {
                    all.push((self.arrive_and_wait(&barrier), 2));
                }
            }
            waits.extend(all.into_iter().map(|(wait, cost)| (wait, cost + stage_cost)));
        }
        waits
    }
}
