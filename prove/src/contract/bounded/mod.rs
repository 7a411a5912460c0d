//! The proof for one launch: every thread runs on symbolic memory, and no loop needs an invariant.
//!
//! The method is that of Li, Gopalakrishnan, Kirby and Quinlan (PPoPP 2010). Between two barriers the threads run in
//! one order, and the conditions under which that order matters, the races, are duties like any other. Only atomics that
//! conflict and do not commute are run in several orders.
//! Blind spots: fences order nothing, so locks and flags are not proved; a barrier may not depend on the data.

mod arrays;
mod atomics;
mod examples;
mod machine;
mod meetings;
mod races;
mod schedules;

use std::collections::BTreeSet;

use cufix_ir::address::Region;
use cufix_ir::{Compare, Dim3, Ty};

use self::arrays::Arrays;
use self::atomics::Atomics;
use self::examples::Refuter;
use self::machine::Setting;
use self::schedules::Schedules;
use super::algebra::{TRUE, Term};
use super::launch::{Launches, Start};
use super::memory::require_aligned;
use super::paths::{Code, Duties, Position};
use super::solver::{Answer, Logic, Products};
use super::spec::Symbolic;
use super::{Claim, Example, Failure, Outcome, Part, Results, Subject, parts};

pub struct Bounded<'a> {
    pub subjects: &'a [Subject<'a>],
    pub checks_invariants: bool,
    pub confirms: &'a (dyn Fn(&Claim, &Example) -> bool + Sync),
}

fn take_premises(logic: &mut Logic, subjects: &[Subject]) -> Result<Launches, String> {
    let launches = Launches::of(logic, subjects)?;
    launches.require_data(logic, subjects)?;
    Ok(launches)
}

pub fn some_input(logic: &mut Logic, subjects: &[Subject], confirms: &dyn Fn(&Example) -> bool) -> Option<Example> {
    let launches = take_premises(logic, subjects).ok()?;
    [Products::Abstract, Products::Exact].into_iter().find_map(|products| {
        let Answer::Possible(model) = logic.ask(TRUE, products, None) else { return None };
        let found = examples::of_model(logic, &launches, &model);
        [found.clone()].into_iter().chain(examples::scrambled(&found)).find(confirms)
    })
}

impl Bounded<'_> {
    pub fn verify(&self, logic: &mut Logic) -> Result<Results, Failure> {
        let launches = take_premises(logic, self.subjects)?;
        match logic.ask_about_premises() {
            Answer::Possible(_) => {}
            Answer::Impossible => return Err(Failure::Contradictory),
            Answer::Unknown => return Err(Failure::Unknown(super::NO_INPUT.to_owned())),
        }
        let mut results = Results::holding(Claim::all(self.subjects, self.checks_invariants));
        if let Err(why) = self.explore(logic, &launches, &mut results) {
            results.doubt_all(&why);
        } else if let Some(Outcome::Unknown(why)) = results.outcomes.get(&Claim::Safe).cloned() {
            let why = format!("it may race or go out of bounds: {why}");
            results.doubt_all(&why);
            results.outcomes.insert(Claim::Safe, Outcome::Unknown(why));
        }
        Ok(results)
    }

    fn explore(&self, logic: &mut Logic, launches: &Launches, results: &mut Results) -> Result<(), String> {
        let mut first: Option<(Arrays, &Subject)> = None;
        for (subject, start) in self.subjects.iter().zip(&launches.starts).rev() {
            let (code, mut schedules) = (&Code::new(subject.contract), Schedules::default());
            let (grid, block) = (dimensions(logic, start.grid)?, dimensions(logic, start.block)?);
            let (atomics, checks_invariants) = (Atomics::new(code), self.checks_invariants);
            let setting = Setting { code, start, grid, block, atomics, checks_invariants };
            while let Some((mut arrays, mut duties)) = schedules.next(logic, &setting)? {
                results.schedules += 1;
                let mut unreached = parts::unreached_code(logic, code, &duties);
                if self.subjects.len() == 1 {
                    unreached.extend(self.add_ensures(logic, start, &mut arrays, &mut duties));
                } else if let Some((reference, owner)) = &mut first {
                    add_differences(logic, [(&mut arrays, subject), (reference, owner)], &mut duties)?;
                } else {
                    first = Some((arrays, subject));
                }
                // The first subject runs last.
                results.unreached = if schedules.finished == 1 { unreached } else { &results.unreached & &unreached };
                self.settle(logic, launches, duties, results);
                if results.outcomes.values().any(|outcome| matches!(outcome, Outcome::Refuted(_))) {
                    let is_last = self.subjects.len() == 1 && schedules.is_done();
                    let is_safe = results.outcomes[&Claim::Safe] == Outcome::Holds;
                    return if is_last && is_safe { Ok(()) } else { Err("another condition fails first".to_owned()) };
                }
            }
        }
        Ok(())
    }

    /// Gives the parts of the contract that nothing reaches.
    fn add_ensures(
        &self,
        logic: &mut Logic,
        start: &Start,
        arrays: &mut Arrays,
        duties: &mut Duties,
    ) -> BTreeSet<Part> {
        let (contract, kernel) = (self.subjects[0].contract, &self.subjects[0].contract.kernel);
        let mut reader = |logic: &mut Logic, (region, offset), ty: Ty, guard| {
            require_aligned(logic, offset, ty.bytes(), guard)?;
            arrays.load(logic, kernel, (region, 0), offset, ty)
        };
        let position = &Position::nobody(kernel, start);
        let mut end = Symbolic { logic, position, path: None, reader: Some(&mut reader) };
        for (claim, spec) in contract.ensures.iter().map(|(clause, spec)| (Claim::Clause(*clause), spec)) {
            match end.fact(spec, TRUE) {
                Ok(holds) => end.logic.failures(holds).into_iter().for_each(|it| duties.add(claim.clone(), it)),
                Err(why) => _ = duties.unmodelled.insert(claim, why),
            }
        }
        parts::unreached_contract(&mut end, contract)
    }

    fn settle(&self, logic: &mut Logic, launches: &Launches, duties: Duties, results: &mut Results) {
        let is_first = results.schedules == self.subjects.len() as u64;
        for (claim, outcome) in &mut results.outcomes {
            if let Some(why) = duties.unmodelled.get(claim) {
                *outcome = Outcome::Unknown(why.clone());
            }
            let failures = duties.failures.get(claim).map_or(&[][..], Vec::as_slice);
            if failures.is_empty() && !is_first {
                continue;
            }
            let refuter = Refuter { launches, claim, confirms: &|example| (self.confirms)(claim, example) };
            match refuter.settle(logic, failures) {
                Outcome::Holds => {}
                // Nothing else means anything in a kernel that races.
                refuted @ Outcome::Refuted(_) if *claim == Claim::Safe => return *outcome = refuted,
                other => *outcome = other,
            }
        }
    }
}

fn dimensions(logic: &Logic, extents: [Term; 3]) -> Result<Dim3, String> {
    match extents.map(|extent| logic.terms.whole(extent)) {
        [Some(x), Some(y), Some(z)] => Ok(Dim3([x, y, z].map(|extent| extent as u32))),
        _ => Err("the dimensions of its launch are not known".to_owned()),
    }
}

fn add_differences(
    logic: &mut Logic,
    mut both: [(&mut Arrays, &Subject); 2],
    duties: &mut Duties,
) -> Result<(), String> {
    for ((region, offset), ty) in [both[0].0.outputs(logic), both[1].0.outputs(logic)].concat() {
        if !matches!(region, Region::Buffer(_)) {
            return Err(super::WRITES_VARIABLE.to_owned());
        }
        let [a, b] = both
            .each_mut()
            .map(|(arrays, subject)| arrays.load(logic, &subject.contract.kernel, (region, 0), offset, ty));
        let differs = logic.compare(Compare::Ne, ty, a?, b?, TRUE);
        duties.add(Claim::Same, differs.map_err(|what| format!("a result depends on {what}"))?);
    }
    Ok(())
}
