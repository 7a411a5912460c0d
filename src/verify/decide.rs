//! Chooses the proofs to try on a case, and joins their answers.
//!
//! Where a size is open, the proof for every size comes first. What it leaves goes to the bounded check: in the launch
//! itself if its dimensions are known, and in a few small launches, which can refute and cannot prove.

use std::collections::{BTreeMap, BTreeSet};

use cufix_detect::Ending;
use cufix_prove::contract::{self, Claim, Example, Failure, Outcome, Part, Results, Script, protocols};

use super::case::Case;
use super::prepare::{Clauses, has_conditions};
use super::samples::{self, Contradiction, MOST_THREADS, Sample};
use super::vacuity::Gaps;
use super::witness;

pub enum Verdict<'a> {
    EverySize,
    ThisLaunch,
    Unknown(String),
    /// In this launch of the case.
    Refuted(Box<(Case<'a>, Example)>),
}

pub struct Decision<'a> {
    pub verdicts: BTreeMap<Claim, Verdict<'a>>,
    pub schedules: u64,
    pub gaps: Gaps,
}

struct Decider<'a, 'b> {
    clauses: &'b Clauses,
    scripts: Option<&'b mut Vec<Script>>,
    decision: Decision<'a>,
    /// What the proofs found no way to.
    unreached: BTreeSet<Part>,
}

pub fn decide<'a>(
    case: &Case<'a>,
    clauses: &Clauses,
    scripts: Option<&mut Vec<Script>>,
) -> Result<Decision<'a>, Contradiction> {
    let launches = samples::launches(case)?;
    let claims = Claim::all(&case.subjects(), true).into_iter();
    let unknown = |claim| (claim, Verdict::Unknown("no launch was found that meets its `requires`".to_owned()));
    let decision = Decision { verdicts: claims.map(unknown).collect(), schedules: 0, gaps: Gaps::default() };
    let mut decider = Decider { clauses, scripts, decision, unreached: BTreeSet::new() };
    let small: Vec<Sample> = launches.iter().filter(|it| samples::fits(case, it)).cloned().map(Sample::new).collect();

    let own = case.sides[0].0;
    let is_racy = small.iter().any(|sample| decider.simulate(sample, Claim::Safe));
    if is_racy {
        decider.doubt("the kernel has an error");
    } else if case.sides.len() == 1 && !has_conditions(own) && !own.protocols.is_empty() {
        decider.decision.verdicts.clear();
    } else if !launches.is_empty() {
        decider.prove(case, &small)?;
        decider.decision.gaps = Gaps::new(case, &small, std::mem::take(&mut decider.unreached));
    }
    for &clause in case.sides.iter().flat_map(|(contract, _)| &contract.unplaced) {
        let why = "an invariant is not checked in a loop that never repeats, or in a range-based `for`";
        decider.decision.verdicts.insert(Claim::Clause(clause), Verdict::Unknown(why.to_owned()));
    }
    for (clause, array, protocol) in own.protocols.iter().filter(|_| case.sides.len() == 1) {
        let claim = Claim::Clause(*clause);
        match protocols::check(&own.kernel, *array, protocol) {
            Ok(()) => _ = decider.decision.verdicts.entry(claim).or_insert(Verdict::EverySize),
            Err(_) if small.iter().any(|sample| decider.simulate(sample, claim.clone())) => {}
            Err(why) => {
                _ = decider
                    .decision
                    .verdicts
                    .insert(claim, Verdict::Unknown(format!("{why}, but no simulated launch shows it")))
            }
        }
    }
    // No error rests on a launch that nothing shows the host to make.
    if case.sides.iter().any(|(_, facts)| facts.hypothetical) {
        let why = "it fails in a launch that code which was not followed could make";
        let refuted = decider.decision.verdicts.values_mut().filter(|it| matches!(it, Verdict::Refuted(_)));
        refuted.for_each(|verdict| *verdict = Verdict::Unknown(why.to_owned()));
    }
    Ok(decider.decision)
}

impl<'a> Decider<'a, '_> {
    fn prove(&mut self, case: &Case<'a>, small: &[Sample<'a>]) -> Result<(), Contradiction> {
        let fits = case.threads().is_some_and(|threads| threads <= MOST_THREADS);
        let has_input = !case.requires_data() || small.iter().any(|sample| sample.input.is_some());
        let no_input = || Failure::Unknown(contract::NO_INPUT.to_owned());
        let unless_empty = |results: Results| has_input.then_some(results).ok_or_else(no_input);
        if !case.is_open() && fits {
            let results = self.in_launch(case, false).and_then(unless_empty);
            self.take(case, results, || Verdict::ThisLaunch)?;
            return if has_input { self.check_invariants(case) } else { Ok(()) };
        }
        let results = contract::for_every_size(&case.subjects(), self.scripts.as_deref_mut());
        // That proof takes every loop to end.
        let is_endless = |sample: &Sample| sample.run().is_some_and(|run| run.ending == Ending::OutOfSteps);
        let results = results.and_then(unless_empty).and_then(|results| match small.iter().any(is_endless) {
            true => Err(Failure::Unknown("a small launch does not end in the simulator".to_owned())),
            false => Ok(results),
        });
        self.take(case, results, || if case.is_open() { Verdict::EverySize } else { Verdict::ThisLaunch })?;
        if !case.is_open() {
            self.remark(&format!("the launch has more than the {MOST_THREADS} threads that can be run one by one"));
            return Ok(());
        }
        let mut passed = 0;
        for Sample { launch, .. } in small {
            if self.is_undecided() {
                let results = self.in_launch(launch, true).ok();
                passed += usize::from(
                    results.as_ref().is_some_and(|it| it.outcomes.values().all(|it| *it == Outcome::Holds)),
                );
                results.into_iter().for_each(|results| self.take_refuted(launch, &results));
            }
        }
        // With its dimensions known, the launch may still be run on unknown arguments.
        if fits
            && has_input
            && self.is_undecided()
            && let Ok(mut results) = self.in_launch(case, false)
        {
            self.take_refuted(case, &results);
            let is_news = |claim: &Claim| matches!(self.decision.verdicts.get(claim), Some(Verdict::Unknown(_)));
            results.outcomes.retain(|claim, outcome| *outcome == Outcome::Holds && is_news(claim));
            let has_news = !results.outcomes.is_empty();
            self.take(case, Ok(results), || Verdict::ThisLaunch)?;
            if has_news {
                self.check_invariants(case)?;
            }
        }
        if passed > 0 && self.is_undecided() {
            let launches = if passed == 1 { "small launch".to_owned() } else { format!("{passed} small launches") };
            self.remark(&format!("it holds in the {launches} that ran, and --grid, --block and --arg choose another"));
        }
        Ok(())
    }

    /// A launch with known dimensions needs no invariant, but each is a claim too. Induction is the cheaper way to it.
    fn check_invariants(&mut self, case: &Case<'a>) -> Result<(), Contradiction> {
        let invariants = case.sides.iter().flat_map(|(contract, _)| &contract.invariants);
        let mut open: BTreeSet<Claim> = invariants.map(|invariant| Claim::Clause(invariant.0)).collect();
        open.retain(|claim| matches!(self.decision.verdicts.get(claim), Some(Verdict::Unknown(_))));
        if open.is_empty() || !self.is_undecided() {
            let unchecked = |claim| (claim, Verdict::Unknown("another condition fails first".to_owned()));
            self.decision.verdicts.extend(open.into_iter().map(unchecked));
            return Ok(());
        }
        let results = contract::for_every_size(&case.subjects(), self.scripts.as_deref_mut());
        let results = results.or_else(|_| self.in_launch(case, true)).map(|mut results| {
            results.outcomes.retain(|claim, _| open.contains(claim));
            results
        });
        self.take(case, results, || Verdict::ThisLaunch)
    }

    fn in_launch(&mut self, launch: &Case<'a>, checks_invariants: bool) -> Result<Results, Failure> {
        let confirms = |claim: &Claim, example: &Example| witness::show(launch, claim, example).is_some();
        let results =
            contract::in_one_launch(&launch.subjects(), checks_invariants, &confirms, self.scripts.as_deref_mut())?;
        self.decision.schedules = self.decision.schedules.max(results.schedules);
        Ok(results)
    }

    /// Whether the claim fails on the plainest input.
    fn simulate(&mut self, Sample { launch, input }: &Sample<'a>, claim: Claim) -> bool {
        let Some(example) = input.clone() else { return false };
        let fails = witness::show(launch, &claim, &example).is_some();
        self.decision.verdicts.extend(fails.then(|| (claim, Verdict::Refuted(Box::new((launch.clone(), example))))));
        fails
    }

    fn take(
        &mut self,
        case: &Case<'a>,
        results: Result<Results, Failure>,
        proved: impl Fn() -> Verdict<'a>,
    ) -> Result<(), Contradiction> {
        let results = match results {
            Ok(results) => results,
            Err(failure) => return self.give_up(failure),
        };
        self.take_refuted(case, &results);
        if results.outcomes.values().any(|outcome| *outcome == Outcome::Holds) {
            self.unreached.extend(results.unreached);
        }
        for (claim, outcome) in results.outcomes {
            match outcome {
                Outcome::Holds => _ = self.decision.verdicts.insert(claim, proved()),
                Outcome::Unknown(why) => _ = self.decision.verdicts.insert(claim, Verdict::Unknown(why)),
                Outcome::Refuted(_) => {}
            }
        }
        Ok(())
    }

    fn give_up(&mut self, failure: Failure) -> Result<(), Contradiction> {
        let why = match failure {
            Failure::Contradictory => return Err(Contradiction),
            Failure::Unknown(why) => why,
            Failure::Unproved(claim) => {
                let what = match &claim {
                    Claim::Clause(index) => format!("the invariant at line {}", self.clauses.line(*index).line),
                    Claim::Assert(place) => format!("the assertion at line {}", place.line),
                    _ => "that every access stays within its array".to_owned(),
                };
                self.decision.verdicts.insert(claim, Verdict::Unknown(String::new()));
                format!("the solver could not prove {what}")
            }
        };
        self.doubt(&why);
        Ok(())
    }

    fn take_refuted(&mut self, launch: &Case<'a>, results: &Results) {
        for (claim, outcome) in &results.outcomes {
            if let Outcome::Refuted(example) = outcome {
                self.decision
                    .verdicts
                    .insert(claim.clone(), Verdict::Refuted(Box::new((launch.clone(), example.clone()))));
            }
        }
    }

    /// Whether something is unknown, and nothing refuted.
    fn is_undecided(&self) -> bool {
        let verdicts = || self.decision.verdicts.values();
        verdicts().any(|it| matches!(it, Verdict::Unknown(_)))
            && !verdicts().any(|it| matches!(it, Verdict::Refuted(_)))
    }

    fn reasons(&mut self) -> impl Iterator<Item = &mut String> {
        self.decision
            .verdicts
            .values_mut()
            .filter_map(|it| if let Verdict::Unknown(why) = it { Some(why) } else { None })
    }

    fn doubt(&mut self, why: &str) {
        self.reasons().for_each(|reason| *reason = why.to_owned());
    }

    fn remark(&mut self, remark: &str) {
        self.reasons().for_each(|reason| *reason = format!("{reason}; {remark}"));
    }
}
