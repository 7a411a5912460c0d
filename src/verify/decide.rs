//! Chooses the proofs to try on a case, and joins their answers.
//!
//! Where a size is open, the proof for every size comes first. What it leaves goes to the bounded check: in the launch
//! itself if its dimensions are known, and in a few small launches, which can refute and cannot prove.

use std::collections::BTreeSet;

use cufix_detect::Ending;
use cufix_prove::verify::{self, Claim, CoverPoint, Example, Failure, Outcome, Results, Script, protocols};

use super::case::Case;
use super::clauses::{self, Clauses};
use super::reason::Reason;
use super::samples::{self, Contradiction, MAX_THREADS, Sample};
use super::verdict::{CaseResult, Reachability, Verdict};
use super::{vacuity, witness};

/// Why an attempt at a proof gave no outcomes.
enum GaveUp {
    Prover(Failure),
    Unknown(Reason),
}

struct Decider<'a, 'b> {
    clauses: &'b Clauses,
    scripts: Option<&'b mut Vec<Script>>,
    result: CaseResult<'a>,
    /// The parts that the proofs found unreachable.
    unreached: BTreeSet<CoverPoint>,
}

pub fn decide<'a>(
    case: &Case<'a>,
    clauses: &Clauses,
    scripts: Option<&mut Vec<Script>>,
) -> Result<CaseResult<'a>, Contradiction> {
    let launches = samples::launches(case)?;
    let claims = Claim::all(&case.targets(), true).into_iter();
    let unknown = |claim| (claim, Verdict::Unknown(Reason::NoLaunch));
    let result =
        CaseResult { verdicts: claims.map(unknown).collect(), schedules: 0, reachability: Reachability::default() };
    let mut decider = Decider { clauses, scripts, result, unreached: BTreeSet::new() };
    let small: Vec<Sample> = launches.iter().filter(|it| samples::fits(case, it)).cloned().map(Sample::new).collect();

    let own = case.sides[0].0;
    let is_racy = small.iter().any(|sample| decider.simulate(sample, Claim::Safe));
    if is_racy {
        decider.update_reasons(|_| Reason::KernelHasError);
    } else if case.sides.len() == 1 && !clauses::has_conditions(own) && !own.protocols.is_empty() {
        decider.result.verdicts.clear();
    } else if !launches.is_empty() {
        decider.prove(case, &small)?;
        decider.result.reachability = vacuity::reachability(case, &small, std::mem::take(&mut decider.unreached));
    }
    for &clause in case.sides.iter().flat_map(|(contract, _)| &contract.unplaced) {
        decider.result.verdicts.insert(Claim::Clause(clause), Verdict::Unknown(Reason::InvariantWithoutLoop));
    }
    for (clause, array, protocol) in own.protocols.iter().filter(|_| case.sides.len() == 1) {
        let claim = Claim::Clause(*clause);
        match protocols::check(&own.kernel, *array, protocol) {
            Ok(()) => _ = decider.result.verdicts.entry(claim).or_insert(Verdict::ProvedForEverySize),
            Err(_) if small.iter().any(|sample| decider.simulate(sample, claim.clone())) => {}
            Err(path) => {
                decider.result.verdicts.insert(claim, Verdict::Unknown(Reason::UnconfirmedProtocolViolation(path)));
            }
        }
    }
    // A hypothetical launch can block a proof, but is no ground for an error.
    if case.sides.iter().any(|(_, facts)| facts.hypothetical) {
        let refuted = decider.result.verdicts.values_mut().filter(|it| matches!(it, Verdict::Refuted(_)));
        refuted.for_each(|verdict| *verdict = Verdict::Unknown(Reason::FailsInHypotheticalLaunch));
    }
    Ok(decider.result)
}

impl<'a> Decider<'a, '_> {
    fn prove(&mut self, case: &Case<'a>, small: &[Sample<'a>]) -> Result<(), Contradiction> {
        let fits = case.threads().is_some_and(|threads| threads <= MAX_THREADS);
        let has_input = !case.requires_data() || small.iter().any(|sample| sample.input.is_some());
        let unless_empty = |results: Results| has_input.then_some(results).ok_or(GaveUp::Unknown(Reason::NoInput));
        if !case.is_open() && fits {
            let results = self.in_launch(case, false).and_then(unless_empty);
            self.record(case, results, || Verdict::ProvedForThisLaunch)?;
            return if has_input { self.check_invariants(case) } else { Ok(()) };
        }
        let results = self.for_every_size(case);
        // That proof assumes that every loop terminates.
        let is_endless = |sample: &Sample| sample.run().is_some_and(|run| run.ending == Ending::OutOfSteps);
        let results = results.and_then(unless_empty).and_then(|results| match small.iter().any(is_endless) {
            true => Err(GaveUp::Unknown(Reason::DoesNotTerminate)),
            false => Ok(results),
        });
        self.record(case, results, || {
            if case.is_open() { Verdict::ProvedForEverySize } else { Verdict::ProvedForThisLaunch }
        })?;
        if !case.is_open() {
            self.update_reasons(|first| Reason::TooManyThreads(Box::new(first), MAX_THREADS));
            return Ok(());
        }
        let mut passed = 0;
        for Sample { launch, .. } in small {
            if self.is_undecided() {
                let results = self.in_launch(launch, true).ok();
                passed += usize::from(
                    results.as_ref().is_some_and(|it| it.outcomes.values().all(|it| *it == Outcome::Holds)),
                );
                results.into_iter().for_each(|results| self.record_refuted(launch, &results));
            }
        }
        // With its dimensions known, the launch may still be run on unknown arguments.
        if fits
            && has_input
            && self.is_undecided()
            && let Ok(mut results) = self.in_launch(case, false)
        {
            self.record_refuted(case, &results);
            let is_unknown = |claim: &Claim| matches!(self.result.verdicts.get(claim), Some(Verdict::Unknown(_)));
            results.outcomes.retain(|claim, outcome| *outcome == Outcome::Holds && is_unknown(claim));
            let proves_more = !results.outcomes.is_empty();
            self.record(case, Ok(results), || Verdict::ProvedForThisLaunch)?;
            if proves_more {
                self.check_invariants(case)?;
            }
        }
        if passed > 0 && self.is_undecided() {
            self.update_reasons(|first| Reason::HoldsInSamples(Box::new(first), passed));
        }
        Ok(())
    }

    /// A launch with known dimensions needs no invariant, but each must hold too. Induction is the cheaper proof.
    fn check_invariants(&mut self, case: &Case<'a>) -> Result<(), Contradiction> {
        let invariants = case.sides.iter().flat_map(|(contract, _)| &contract.invariants);
        let mut open: BTreeSet<Claim> = invariants.map(|invariant| Claim::Clause(invariant.0)).collect();
        open.retain(|claim| matches!(self.result.verdicts.get(claim), Some(Verdict::Unknown(_))));
        if open.is_empty() || !self.is_undecided() {
            let unchecked = |claim| (claim, Verdict::Unknown(Reason::OtherConditionFails));
            self.result.verdicts.extend(open.into_iter().map(unchecked));
            return Ok(());
        }
        let results = self.for_every_size(case);
        let results = results.or_else(|_| self.in_launch(case, true)).map(|mut results| {
            results.outcomes.retain(|claim, _| open.contains(claim));
            results
        });
        self.record(case, results, || Verdict::ProvedForThisLaunch)
    }

    fn for_every_size(&mut self, case: &Case<'a>) -> Result<Results, GaveUp> {
        verify::for_every_size(&case.targets(), self.scripts.as_deref_mut()).map_err(GaveUp::Prover)
    }

    fn in_launch(&mut self, launch: &Case<'a>, checks_invariants: bool) -> Result<Results, GaveUp> {
        let confirms = |claim: &Claim, example: &Example| witness::confirm(launch, claim, example).is_some();
        let results =
            verify::in_one_launch(&launch.targets(), checks_invariants, &confirms, self.scripts.as_deref_mut())
                .map_err(GaveUp::Prover)?;
        self.result.schedules = self.result.schedules.max(results.schedules);
        Ok(results)
    }

    /// Records a refutation if the claim fails on the sample's own input, and returns whether it did.
    fn simulate(&mut self, Sample { launch, input }: &Sample<'a>, claim: Claim) -> bool {
        let Some(example) = input.clone() else { return false };
        let fails = witness::confirm(launch, &claim, &example).is_some();
        self.result.verdicts.extend(fails.then(|| (claim, Verdict::Refuted(Box::new((launch.clone(), example))))));
        fails
    }

    fn record(
        &mut self,
        case: &Case<'a>,
        results: Result<Results, GaveUp>,
        proved: impl Fn() -> Verdict<'a>,
    ) -> Result<(), Contradiction> {
        let results = match results {
            Ok(results) => results,
            Err(failure) => return self.give_up(failure),
        };
        self.record_refuted(case, &results);
        if results.outcomes.values().any(|outcome| *outcome == Outcome::Holds) {
            self.unreached.extend(results.unreached);
        }
        for (claim, outcome) in results.outcomes {
            match outcome {
                Outcome::Holds => _ = self.result.verdicts.insert(claim, proved()),
                Outcome::Unknown(why) => _ = self.result.verdicts.insert(claim, Verdict::Unknown(Reason::Prover(why))),
                Outcome::Refuted(_) => {}
            }
        }
        Ok(())
    }

    fn give_up(&mut self, failure: GaveUp) -> Result<(), Contradiction> {
        let reason = match failure {
            GaveUp::Unknown(reason) => reason,
            GaveUp::Prover(Failure::Contradictory) => return Err(Contradiction),
            GaveUp::Prover(Failure::Unknown(reason)) => Reason::Prover(reason),
            GaveUp::Prover(Failure::Unproved(claim)) => {
                let reason = match &claim {
                    Claim::Clause(index) => Reason::UnprovedInvariant(self.clauses.line(*index).line),
                    Claim::Assert(location) => Reason::UnprovedAssertion(location.line),
                    _ => Reason::UnprovedBounds,
                };
                self.result.verdicts.insert(claim, Verdict::Unknown(reason.clone()));
                reason
            }
        };
        self.update_reasons(|_| reason.clone());
        Ok(())
    }

    fn record_refuted(&mut self, launch: &Case<'a>, results: &Results) {
        for (claim, outcome) in &results.outcomes {
            if let Outcome::Refuted(example) = outcome {
                self.result
                    .verdicts
                    .insert(claim.clone(), Verdict::Refuted(Box::new((launch.clone(), example.clone()))));
            }
        }
    }

    /// Whether something is unknown, and nothing refuted.
    fn is_undecided(&self) -> bool {
        let verdicts = || self.result.verdicts.values();
        verdicts().any(|it| matches!(it, Verdict::Unknown(_)))
            && !verdicts().any(|it| matches!(it, Verdict::Refuted(_)))
    }

    /// Changes the reason of every verdict that is unknown.
    fn update_reasons(&mut self, update: impl Fn(Reason) -> Reason) {
        for verdict in self.result.verdicts.values_mut() {
            if let Verdict::Unknown(reason) = verdict {
                *reason = update(reason.clone());
            }
        }
    }
}
