//! From runs to findings: one for each rule and set of places, each with a small witness.

use std::collections::{BTreeMap, BTreeSet};

use cufix_ir::address::Region;
use cufix_ir::flow::Flow;
use cufix_ir::{InstId, Kernel, Location, Op, Operand, Space};

use super::influence::Influence;
use super::space::Role;
use super::trial::{Trial, identity, pair};
use super::wellformed::{Avoided, Repairs};
use super::{RUN_STEPS, Search, uncovered};
use crate::{Absence, Distance, Divergence, Ending, Evidence, Exploration, Finding, Input, Outcome, Race, Rule};

/// Witnesses of one race that are put right before it is left a note.
const MAX_REPAIRS: usize = 4;
const MAX_REPAIR_STEPS: u64 = 1_500_000_000;
const MAX_SHRINKING_STEPS: u64 = 150_000_000;

/// Keeps the gravest finding at each set of places.
#[derive(Default)]
struct Ledger(BTreeMap<(BTreeSet<Location>, u8), Finding>);

fn key(finding: &Finding) -> (BTreeSet<Location>, u8) {
    match finding.evidence {
        Evidence::Race(_) => (finding.places.iter().cloned().collect(), 0),
        Evidence::Divergence(_) => (finding.places.iter().take(1).cloned().collect(), 1),
        Evidence::OutOfBounds(_) => (finding.places.iter().cloned().collect(), 2),
    }
}

/// Gravest first. Of two races in one place, the one across blocks is the one that no barrier mends.
fn gravity(finding: &Finding) -> (Rule, bool) {
    (finding.rule, !finding.is_across_blocks())
}

impl Ledger {
    fn is_news(&self, finding: &Finding) -> bool {
        self.0.get(&key(finding)).is_none_or(|known| gravity(finding) < gravity(known))
    }

    fn add(&mut self, finding: Finding) {
        if self.is_news(&finding) {
            self.0.insert(key(&finding), finding);
        }
    }
}

/// Equal stores are no comfort when they come from a load of the same place, as in `x[0] += 1`,
/// or from an uninitialised variable.
fn is_benign(flow: &Flow, race: &Race, outcome: &Outcome) -> bool {
    let feeds = |load: InstId, store: InstId| {
        let (stored, mut found) = (flow.kernel.inst(store), false);
        flow.walk(stored.args.iter().skip(1).copied().filter(|_| matches!(stored.op, Op::Store(..))), |id, inst| {
            found |= id == load;
            matches!(inst.op, Op::Pure(_))
        });
        found
    };
    let is_junk = |store: &InstId| {
        let stored = flow.kernel.inst(*store);
        match stored.op {
            Op::Store(..) => {
                flow.definition(stored.args[1]).is_some_and(|(_, inst)| matches!(inst.op, Op::Undefined(_)))
            }
            Op::Copy(_) => is_never_written(flow, stored.args[1]),
            _ => false,
        }
    };
    let harmful = outcome.races.iter().filter(|other| !other.harmless && pair(race).contains(&other.second.inst));
    race.harmless
        && !pair(race).iter().any(is_junk)
        && !{ harmful }.any(|other| feeds(other.first.inst, other.second.inst))
}

fn is_never_written(flow: &Flow, address: Operand) -> bool {
    let (kernel, provenance) = (flow.kernel, flow.provenance());
    let Some(region @ Region::Object(id)) = provenance.of(address).only() else { return false };
    let mut stores = kernel.insts().filter_map(|(_, inst)| Some(inst.args[inst.op.writes()?]));
    kernel.object(id).space == Space::Local && !stores.any(|to| provenance.of(to).may_reach(region))
}

/// A function with no definition that may run between the two accesses of a block.
fn call_between<'k>(kernel: &'k Kernel, race: &Race) -> Option<&'k str> {
    let [first, second] = [race.first.inst, race.second.inst];
    let goes_round = race.first.round != race.second.round || second < first;
    let is_between = |id: InstId| match goes_round {
        true => kernel.loops.iter().any(|it| it.contains(id.block) && it.contains(first.block)),
        false => first < id && id < second,
    };
    let has_calls = !kernel.undefined_calls.is_empty() && race.reach != Distance::Grid;
    kernel.insts().take_while(|_| has_calls).find_map(|(id, inst)| match &inst.op {
        Op::External(what) if is_between(id) => Some(what.as_str()),
        _ => None,
    })
}

fn race_finding(flow: &Flow, race: &Race, outcome: &Outcome, input: &Input) -> Finding {
    let places = [race.first, race.second].map(|access| flow.kernel.location_of(access.inst).clone()).to_vec();
    let rule = if is_benign(flow, race, outcome) { Rule::BenignRace } else { Rule::DataRace };
    Finding { rule, places, evidence: Evidence::Race(race.clone()), witness: input.clone() }
}

fn divergence_finding(kernel: &Kernel, divergence: &Divergence, input: &Input, strict: bool) -> Finding {
    let (rule, other) = match divergence.absence {
        Absence::Returned(statement) => {
            (if strict { Rule::BarrierDivergence } else { Rule::EarlyExit }, Some(statement))
        }
        Absence::AtBarrier(barrier) => (Rule::BarrierDivergence, Some(barrier)),
        Absence::WentRound => (Rule::BarrierDivergence, None),
    };
    let places = [divergence.barrier].into_iter().chain(other).map(|inst| kernel.location_of(inst).clone()).collect();
    Finding { rule, places, evidence: Evidence::Divergence(divergence.clone()), witness: input.clone() }
}

fn why_unfinished(kernel: &Kernel, ending: &Ending) -> Option<String> {
    Some(match ending {
        Ending::Finished => return None,
        Ending::Rejected => "an assertion or a trap ended the run".to_owned(),
        Ending::Fault(inst) => format!("an access through a null or wild pointer at {}", kernel.location_of(*inst)),
        Ending::OutOfSteps => "the step budget ran out before the kernel ended".to_owned(),
        Ending::Stuck => "threads wait for something that no simulated thread does".to_owned(),
        Ending::Unsupported(inst, what) => format!("no model of {what}, at {}", kernel.location_of(*inst)),
    })
}

/// All that one run shows, taken at face value.
pub fn findings_of(kernel: &Kernel, input: &Input, outcome: &Outcome, strict: bool) -> Exploration {
    let (flow, mut ledger) = (Flow::new(kernel), Ledger::default());
    outcome.races.iter().for_each(|race| ledger.add(race_finding(&flow, race, outcome, input)));
    outcome.divergences.iter().for_each(|divergence| ledger.add(divergence_finding(kernel, divergence, input, strict)));
    for found in &outcome.out_of_bounds {
        let places = vec![kernel.location_of(found.access.inst).clone()];
        ledger.add(Finding {
            rule: Rule::OutOfBounds,
            places,
            evidence: Evidence::OutOfBounds(found.clone()),
            witness: input.clone(),
        });
    }
    Exploration {
        findings: ledger.0.into_values().collect(),
        inputs: vec![input.clone()],
        uncovered: uncovered(kernel, &Influence::new(kernel).targets, |inst| outcome.visits[inst.block.index()]),
        accesses: outcome.accesses,
        incomplete: why_unfinished(kernel, &outcome.ending),
        unreached: Vec::new(),
        refused: Vec::new(),
        guesses: Vec::new(),
    }
}

impl Search<'_> {
    /// Whether the input is one that the kernel was written for: it shows no flaw that another run avoids.
    fn is_credible(&self, trial: &Trial) -> bool {
        let others =
            |inst: InstId| self.trials.iter().filter(move |other| !other.is_refused() && other.visits(inst) > 0);
        let overruns =
            trial.overruns().into_iter().any(|inst| others(inst).any(|other| !other.overruns().contains(&inst)));
        let is_guessed = self.spaces[trial.input.facts].facts.block_is_guessed();
        let avoids = |other: &Trial, inst| {
            other.input.launch.block != trial.input.launch.block && !other.outcome.uninitialised.contains(&inst)
        };
        let reads_junk =
            is_guessed && trial.outcome.uninitialised.iter().any(|&inst| others(inst).any(|other| avoids(other, inst)));
        trial.outcome.ending != Ending::Rejected
            && (self.options.strict || !trial.is_refused() && !overruns && !reads_junk)
    }

    pub(super) fn conclude(mut self) -> Exploration {
        let (kernel, flow, strict) = (self.kernel, Flow::new(self.kernel), self.options.strict);
        let credible: Vec<usize> =
            (0..self.trials.len()).filter(|&number| self.is_credible(&self.trials[number])).collect();
        let (mut ledger, mut repairs, mut attempts) = (Ledger::default(), Repairs::default(), BTreeMap::new());
        let mut kept = self.covering(&credible);
        let (mut erring, limit) = (BTreeMap::new(), self.steps + MAX_REPAIR_STEPS);
        let (mut avoided, mut unjudged) = (BTreeSet::new(), BTreeMap::new());
        for &number in &credible {
            for race in self.trials[number].outcome.races.clone() {
                let trial = &self.trials[number];
                let mut finding = race_finding(&flow, &race, &trial.outcome, &trial.to_keep());
                if !strict && (trial.is_outside(&race) || trial.is_scaled && !kernel.is_shared(race.region)) {
                    continue;
                } else if let Some(call) = call_between(kernel, &race).filter(|_| finding.rule == Rule::DataRace) {
                    let why = format!("the accesses at {} race unless a barrier is in {call}", finding.places[1]);
                    unjudged.insert(key(&finding), why);
                    continue;
                } else if finding.rule == Rule::DataRace
                    && !strict
                    && !erring.contains_key(&identity(&race))
                    && !self.is_fixed(&trial.input, &race)
                {
                    let tries: &mut usize = attempts.entry(identity(&race)).or_default();
                    *tries += 1;
                    let is_spent = *tries > MAX_REPAIRS || self.steps > limit;
                    match if is_spent { Avoided::Unknown } else { self.is_avoided(number, &race, &flow, &mut repairs) }
                    {
                        Avoided::No => {}
                        Avoided::Yes => {
                            finding.rule = Rule::InputDependentRace;
                            avoided.insert(key(&finding));
                        }
                        Avoided::Unknown => {
                            let why = "the step budget ran out before it was known whether callers can meet a race";
                            unjudged.insert(key(&finding), format!("{why} at {}", finding.places[1]));
                            continue;
                        }
                    }
                }
                if finding.rule == Rule::DataRace {
                    erring.entry(identity(&race)).or_insert(number);
                }
                ledger.add(finding);
            }
            let trial = &self.trials[number];
            for divergence in trial.outcome.divergences.iter().filter(|_| !trial.is_scaled) {
                let finding = divergence_finding(kernel, divergence, &trial.to_keep(), strict);
                kept.extend(ledger.is_news(&finding).then_some(number));
                ledger.add(finding);
            }
        }
        self.out_of_bounds().into_iter().for_each(|finding| ledger.add(finding));
        unjudged.retain(|key, _| !avoided.contains(key) && ledger.0.get(key).is_none_or(|it| !it.rule.is_error()));
        let mut findings: Vec<Finding> = ledger.0.into_values().collect();
        let limit = self.steps + MAX_SHRINKING_STEPS;
        for finding in findings.iter_mut().filter(|finding| finding.rule.is_error() && !self.options.only_given) {
            let mut shrunk = finding.clone();
            self.shrink(&mut shrunk, &flow, limit);
            // What a smaller input does after it was cut short has not been seen, and may be ill-formed.
            if shrunk.witness.cut_at.is_none() {
                *finding = shrunk;
            }
        }

        for finding in &findings {
            if let Evidence::Race(race) = &finding.evidence {
                erring.remove(&identity(race));
            }
        }
        kept.extend(erring.into_values());

        let uncovered = self.uncovered();
        let is_only_long = uncovered.is_empty() && self.is_only_long();
        if is_only_long {
            self.guesses.push("the rounds of its loops beyond the step budget behave like those within it".to_owned());
        }
        let is_refused = |&facts: &usize| {
            !self.spaces[facts].facts.hypothetical
                && self.trials.iter().all(|it| it.input.facts != facts || it.outcome.ending == Ending::Rejected)
        };
        Exploration {
            findings,
            inputs: kept.into_iter().map(|number| self.trials[number].to_keep()).collect(),
            uncovered,
            unreached: self.influence.targets.iter().copied().filter(|&it| self.most_visits(it) == 0).collect(),
            accesses: self.trials.iter().map(|trial| trial.outcome.accesses).sum(),
            incomplete: self.why_incomplete().filter(|_| !is_only_long).or(unjudged.into_values().next()),
            refused: (0..self.spaces.len()).filter(is_refused).collect(),
            guesses: self.guesses,
        }
    }

    /// The pioneers, less those that were cut short and reach nothing that the finished runs do not.
    fn covering(&self, credible: &[usize]) -> BTreeSet<usize> {
        let pioneers = self.pioneers.iter().copied().filter(|number| credible.contains(number));
        let (mut kept, unfinished): (BTreeSet<usize>, BTreeSet<usize>) =
            pioneers.partition(|&number| self.trials[number].is_finished());
        for number in unfinished {
            let visits = |number: usize, block: usize| self.trials[number].outcome.visits[block].min(2);
            let adds = |block| kept.iter().all(|&other| visits(other, block) < visits(number, block));
            kept.extend((0..self.reached.len()).any(adds).then_some(number));
        }
        kept
    }

    fn why_incomplete(&self) -> Option<String> {
        let endings = || self.trials.iter().map(|trial| &trial.outcome.ending);
        let unsupported = endings().find(|ending| matches!(ending, Ending::Unsupported(..)));
        let telling = unsupported
            .or_else(|| endings().find(|ending| **ending == Ending::Finished))
            .or_else(|| endings().find(|ending| **ending != Ending::Rejected));
        match telling.or(endings().next()) {
            Some(ending) => why_unfinished(self.kernel, ending),
            None => Some("no launch was found that meets the assumptions".to_owned()),
        }
    }

    /// Plainer contents, then fewer blocks and smaller sizes, for as long as the finding stays.
    fn shrink(&mut self, finding: &mut Finding, flow: &Flow, limit: u64) {
        let space = &self.spaces[finding.witness.facts];
        let is_fixed = match &finding.evidence {
            Evidence::Race(race) => self.is_fixed(&finding.witness, race),
            other => matches!(other, Evidence::Divergence(_)),
        };
        let mut plain = finding.witness.clone();
        (plain.launch.fill, plain.launch.fills, plain.launch.reversed) = Default::default();
        if !is_fixed || self.steps > limit {
            return;
        } else if plain != finding.witness {
            self.adopt(finding, plain, flow);
        }
        // The sizes are halved together, so that they still agree.
        for vars in
            [space.with_role(|role| matches!(role, Role::GridExtent(_))), space.with_role(|role| role == Role::Size)]
        {
            while self.steps <= limit {
                let mut values = finding.witness.values.clone();
                vars.iter().for_each(|&var| values[var] = values[var].div_ceil(2));
                let smaller =
                    space.input(values, Some(&finding.witness)).filter(|input| input.values != finding.witness.values);
                if !smaller.is_some_and(|input| {
                    input.launch.block == finding.witness.launch.block && self.adopt(finding, input, flow)
                }) {
                    break;
                }
            }
        }
    }

    fn adopt(&mut self, finding: &mut Finding, input: Input, flow: &Flow) -> bool {
        let trial =
            self.simulate(Input { cut_at: None, ..input }, finding.witness.cut_at.unwrap_or(RUN_STEPS).min(RUN_STEPS));
        let races = trial.outcome.races.iter().map(|race| race_finding(flow, race, &trial.outcome, &trial.input));
        let divergences = trial
            .outcome
            .divergences
            .iter()
            .map(|found| divergence_finding(self.kernel, found, &trial.input, self.options.strict));
        let same = races
            .chain(divergences)
            .find(|found| (gravity(found), &found.places) == (gravity(finding), &finding.places));
        // A witness that was cut short may need several halvings before it ends.
        let is_no_worse =
            trial.is_finished() || finding.witness.cut_at.is_some() && trial.outcome.ending == Ending::OutOfSteps;
        // A race that only the smaller input shows has not been judged, and most likely means that it is ill-formed.
        let is_known = |race: &Race| race.harmless || self.trials.iter().any(|known| known.shows(race).is_some());
        let same = same.filter(|_| is_no_worse && self.is_credible(&trial) && trial.outcome.races.iter().all(is_known));
        same.map(|same| *finding = Finding { witness: trial.to_keep(), ..same }).is_some()
    }
}
