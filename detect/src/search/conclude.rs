//! From all the runs of a search to its result: which runs count, which races are errors, and what is left untested.

use std::collections::{BTreeMap, BTreeSet};

use cufix_ir::flow::Flow;
use cufix_ir::{Assumption, Compare, InstId, Loop, Op, Pure, Ty};

use super::findings::{FindingSet, call_between, divergence_finding, key, race_finding};
use super::run::Run;
use super::run::identity;
use super::state::Search;
use super::wellformed::{Avoided, VariantRuns};
use crate::finding::{Evidence, Exploration, Finding, Rule};
use crate::incomplete::Incomplete;
use crate::outcome::{Access, AccessKind, Ending, Race};

/// The most witnesses of one race whose well-formed variants are tried.
const MAX_VARIED_WITNESSES: usize = 4;
const MAX_VARIANT_STEPS: u64 = 1_500_000_000;
const MAX_SHRINKING_STEPS: u64 = 150_000_000;

impl Search<'_> {
    /// Whether the input is one that the kernel was written for: it overruns no array, and reads nothing uninitialised,
    /// where another run does not.
    pub fn is_plausible(&self, run: &Run) -> bool {
        let others = |inst: InstId| self.runs.iter().filter(move |other| !other.is_refused() && other.visits(inst) > 0);
        let overruns =
            run.overruns().into_iter().any(|inst| others(inst).any(|other| !other.overruns().contains(&inst)));
        let is_guessed = self.spaces[run.input.facts].facts.block_is_guessed();
        let avoids = |other: &Run, inst| {
            other.input.launch.block != run.input.launch.block && !other.outcome.uninitialised.contains(&inst)
        };
        let reads_uninitialised =
            is_guessed && run.outcome.uninitialised.iter().any(|&inst| others(inst).any(|other| avoids(other, inst)));
        run.outcome.ending != Ending::Rejected
            && (self.options.strict
                || !run.is_refused() && !overruns && !reads_uninitialised && !self.has_wild_input(run))
    }

    /// Whether a race in a run with smaller arguments is also the real launch's: it is in shared memory, or between an
    /// atomic and a plain store at addresses that no number or data moves, as when one block zeroes a total.
    fn survives_scaling(&self, race: &Race) -> bool {
        let (kernel, accesses) = (self.kernel, [race.first, race.second]);
        let stays = |access: &Access| {
            let sources = self.influence.of_address(kernel.inst(access.inst));
            !sources.data && kernel.params.iter().enumerate().all(|(at, it)| it.ty == Ty::Ptr || !sources.has(at))
        };
        let has = |kind| accesses.iter().any(|access| access.kind == kind);
        kernel.is_shared(race.region) || has(AccessKind::Atomic) && has(AccessKind::Write) && accesses.iter().all(stays)
    }

    pub fn conclude(mut self) -> Exploration {
        let (kernel, flow, strict) = (self.kernel, Flow::new(self.kernel), self.options.strict);
        let plausible: Vec<usize> =
            (0..self.runs.len()).filter(|&number| self.is_plausible(&self.runs[number])).collect();
        let (mut set, mut variant_runs, mut attempts) =
            (FindingSet::default(), VariantRuns::default(), BTreeMap::new());
        let mut kept = self.covering(&plausible);
        let (mut error_runs, limit) = (BTreeMap::new(), self.steps + MAX_VARIANT_STEPS);
        let (mut avoided, mut undecided) = (BTreeSet::new(), BTreeMap::new());
        for &number in &plausible {
            for race in self.runs[number].outcome.races.clone() {
                let run = &self.runs[number];
                let mut finding = race_finding(&flow, &race, &run.outcome, &run.to_keep());
                if !strict && (run.is_outside(&race) || run.is_scaled && !self.survives_scaling(&race)) {
                    continue;
                } else if let Some(call) = call_between(kernel, &race).filter(|_| finding.rule == Rule::DataRace) {
                    let why = Incomplete::BarrierMayBeIn(call.clone(), finding.locations[1].clone());
                    undecided.insert(key(&finding), why);
                    continue;
                } else if finding.rule == Rule::DataRace
                    && !strict
                    && !error_runs.contains_key(&identity(&race))
                    && !self.is_fixed(&run.input, &race)
                {
                    let tries: &mut usize = attempts.entry(identity(&race)).or_default();
                    *tries += 1;
                    let is_spent = *tries > MAX_VARIED_WITNESSES || self.steps > limit;
                    match if is_spent {
                        Avoided::Unknown
                    } else {
                        self.is_avoided(number, &race, &flow, &mut variant_runs)
                    } {
                        Avoided::No => {}
                        Avoided::Yes => {
                            finding.rule = Rule::InputDependentRace;
                            avoided.insert(key(&finding));
                        }
                        Avoided::Unknown => {
                            undecided.insert(key(&finding), Incomplete::UndecidedRace(finding.locations[1].clone()));
                            continue;
                        }
                    }
                }
                if finding.rule == Rule::DataRace {
                    error_runs.entry(identity(&race)).or_insert(number);
                }
                set.add(finding);
            }
            let run = &self.runs[number];
            for divergence in run.outcome.divergences.iter().filter(|_| !run.is_scaled) {
                let finding = divergence_finding(kernel, divergence, &run.to_keep(), strict);
                kept.extend(set.is_new(&finding).then_some(number));
                set.add(finding);
            }
        }
        self.out_of_bounds().into_iter().for_each(|finding| set.add(finding));
        undecided.retain(|key, _| !avoided.contains(key) && set.0.get(key).is_none_or(|it| !it.rule.is_error()));
        let mut findings: Vec<Finding> = set.0.into_values().collect();
        let limit = self.steps + MAX_SHRINKING_STEPS;
        for finding in findings.iter_mut().filter(|finding| finding.rule.is_error() && !self.options.replay_only) {
            let mut shrunk = finding.clone();
            self.shrink(&mut shrunk, &flow, limit);
            // What a smaller input does after it was cut short has not been seen, and may be ill-formed.
            if shrunk.witness.cut_at.is_none() {
                *finding = shrunk;
            }
        }

        for finding in &findings {
            if let Evidence::Race(race) = &finding.evidence {
                error_runs.remove(&identity(race));
            }
        }
        kept.extend(error_runs.into_values());

        let uncovered = self.uncovered();
        let is_only_long = uncovered.is_empty() && self.is_only_long();
        if is_only_long {
            self.assumptions.push(Assumption::LaterIterationsAlike);
        }
        let is_refused = |&facts: &usize| {
            !self.spaces[facts].facts.hypothetical
                && self.runs.iter().all(|it| it.input.facts != facts || it.outcome.ending == Ending::Rejected)
        };
        let wild = self.untested_wild_index(&findings);
        Exploration {
            findings,
            inputs: kept.into_iter().map(|number| self.runs[number].to_keep()).collect(),
            uncovered,
            unreached: self.influence.targets.iter().copied().filter(|&it| self.most_visits(it) == 0).collect(),
            accesses: self.runs.iter().map(|run| run.outcome.accesses).sum(),
            incomplete: self.why_incomplete().filter(|_| !is_only_long).or(undecided.into_values().next()).or(wild),
            refused: (0..self.spaces.len()).filter(is_refused).collect(),
            assumptions: self.assumptions,
        }
    }

    /// The interesting runs, less those that were cut short and reach nothing that the finished runs do not.
    fn covering(&self, plausible: &[usize]) -> BTreeSet<usize> {
        let interesting = self.interesting.iter().copied().filter(|number| plausible.contains(number));
        let (mut kept, unfinished): (BTreeSet<usize>, BTreeSet<usize>) =
            interesting.partition(|&number| self.runs[number].is_finished());
        for number in unfinished {
            let visits = |number: usize, block: usize| self.runs[number].outcome.visits[block].min(2);
            let adds = |block| kept.iter().all(|&other| visits(other, block) < visits(number, block));
            kept.extend((0..self.reached.len()).any(adds).then_some(number));
        }
        kept
    }

    fn why_incomplete(&self) -> Option<Incomplete> {
        let endings = || self.runs.iter().map(|run| &run.outcome.ending);
        let unsupported = endings().find(|ending| matches!(ending, Ending::Unsupported(..)));
        let most_informative = unsupported
            .or_else(|| endings().find(|ending| **ending == Ending::Finished))
            .or_else(|| endings().find(|ending| **ending != Ending::Rejected));
        match most_informative.or(endings().next()) {
            Some(ending) => Incomplete::of(self.kernel, ending),
            None => Some(Incomplete::NoLaunch),
        }
    }

    /// Whether every run was cut short by the budget alone, in loops that count towards a limit.
    fn is_only_long(&self) -> bool {
        let flow = Flow::new(self.kernel);
        let counts = |found: &Loop| {
            let blocks = &self.kernel.blocks[found.header.index()..=found.latch.index()];
            let leaving = blocks.iter().filter(|block| block.end.edges().iter().any(|edge| !found.contains(edge.to)));
            let tests = leaving.filter_map(|block| block.end.condition()).filter(|&test| {
                flow.definition(test).is_some_and(|(_, inst)| matches!(inst.op, Op::Pure(Pure::Cmp(how, Ty::Int(_))) if how != Compare::Eq && how != Compare::Ne))
            });
            let tested = flow.walk(tests, |id, inst| found.contains(id.block) && matches!(inst.op, Op::Pure(_)));
            let again = blocks.iter().flat_map(|block| block.end.edges()).filter(|edge| edge.to == found.latch);
            again.flat_map(|edge| &edge.moves).any(|(to, _)| tested.contains(to))
        };
        let is_busy = |found: &&Loop| self.reached[found.latch.index()] > 1 && !self.program.spins[found.latch.index()];
        let mut busy = self.kernel.loops.iter().filter(is_busy).peekable();
        busy.peek().is_some()
            && self.runs.iter().all(|run| run.outcome.ending == Ending::OutOfSteps)
            && busy.all(counts)
    }
}
