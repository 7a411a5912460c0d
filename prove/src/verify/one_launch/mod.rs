//! The proof for one launch: every thread runs on symbolic memory, and no loop needs an invariant.
//!
//! The method is that of Li, Gopalakrishnan, Kirby and Quinlan (PPoPP 2010). Between two barriers the threads run in
//! one order, and the conditions under which that order matters, the races, are obligations like any other. Only atomics
//! that may touch one element and do not commute are run in several orders.
//! Blind spots: fences order nothing, so locks and flags are not proved; a barrier may not depend on the data.

mod accessor;
mod arrays;
mod atomics;
mod barriers;
mod machine;
mod races;
mod refute;
mod schedules;
mod state;

use std::collections::BTreeSet;

use cufix_ir::address::Region;
use cufix_ir::{Compare, Dim3, Ty};

use self::arrays::Arrays;
use self::atomics::Atomics;
use self::machine::Setup;
use self::refute::Refuter;
use self::schedules::Schedules;
use super::claim::{Claim, CoverPoint, Obligations, Target};
use super::code::Code;
use super::launch::{Launches, Start};
use super::memory::{Address, require_aligned};
use super::reason::Reason;
use super::results::{Example, Failure, Outcome, Results};
use super::spec::symbolic::Symbolic;
use super::vacuity;
use crate::exec::Context;
use crate::logic::solver::{Answer, Method};
use crate::logic::{Fact, Term};

pub struct OneLaunch<'a> {
    pub targets: &'a [Target<'a>],
    pub checks_invariants: bool,
    pub confirms: &'a (dyn Fn(&Claim, &Example) -> bool + Sync),
}

pub fn some_input(cx: &mut Context, targets: &[Target], confirms: &dyn Fn(&Example) -> bool) -> Option<Example> {
    let launches = Launches::with_data(cx, targets).ok()?;
    [Method::Scaling, Method::Nonlinear, Method::BitVectors].into_iter().find_map(|method| {
        let Answer::Sat(model) = cx.check_briefly(Fact::TRUE, method) else { return None };
        let found = refute::of_model(cx, &launches, &model);
        [found.clone()].into_iter().chain(refute::scrambled(&found)).find(confirms)
    })
}

impl OneLaunch<'_> {
    pub fn verify(&self, cx: &mut Context, results: &mut Results) -> Result<(), Failure> {
        let launches = Launches::with_data(cx, self.targets)?;
        match cx.check_briefly(Fact::TRUE, Method::Scaling) {
            Answer::Sat(_) => {}
            Answer::Unsat => return Err(Failure::Contradictory),
            Answer::Unknown | Answer::Unsuitable => return Err(Reason::NoInput.into()),
        }
        if let Err(reason) = self.explore(cx, &launches, results) {
            results.withdraw_proofs(&reason);
        } else if let Some(Outcome::Unknown(reason)) = results.outcomes.get(&Claim::Safe).cloned() {
            let reason = Reason::MayBeUnsafe(Box::new(reason));
            results.withdraw_proofs(&reason);
            results.outcomes.insert(Claim::Safe, Outcome::Unknown(reason));
        }
        Ok(())
    }

    /// Runs each schedule of each target. The first target runs last, to be compared with the other.
    fn explore(&self, cx: &mut Context, launches: &Launches, results: &mut Results) -> Result<(), Reason> {
        let mut reference: Option<(Arrays, &Target)> = None;
        for (target, start) in self.targets.iter().zip(&launches.starts).rev() {
            let (code, mut schedules) = (&Code::new(target.contract), Schedules::default());
            let (grid, block) = (dimensions(cx, start.launch.grid)?, dimensions(cx, start.launch.block)?);
            let (atomics, checks_invariants) = (Atomics::new(code.kernel), self.checks_invariants);
            let setup = Setup { code, start, grid, block, atomics, checks_invariants };
            while let Some((mut arrays, mut obligations)) = schedules.next(cx, &setup)? {
                results.schedules += 1;
                let mut unreached = vacuity::unreached_code(cx, code.kernel, &obligations);
                if self.targets.len() == 1 {
                    unreached.extend(self.add_ensures(cx, start, &mut arrays, &mut obligations));
                } else if let Some((others, owner)) = &mut reference {
                    add_differences(cx, [(&mut arrays, target), (others, owner)], &mut obligations)?;
                } else {
                    reference = Some((arrays, target));
                }
                results.unreached = if schedules.finished == 1 { unreached } else { &results.unreached & &unreached };
                self.decide(cx, launches, &obligations, results);
                if results.outcomes.values().any(|outcome| matches!(outcome, Outcome::Refuted(_))) {
                    let is_last = self.targets.len() == 1 && schedules.is_done();
                    let is_safe = results.outcomes[&Claim::Safe] == Outcome::Holds;
                    return if is_last && is_safe { Ok(()) } else { Err(Reason::AnotherFails) };
                }
            }
        }
        Ok(())
    }

    /// Gives the cover points of the contract that nothing reaches.
    fn add_ensures(
        &self,
        cx: &mut Context,
        start: &Start,
        arrays: &mut Arrays,
        obligations: &mut Obligations,
    ) -> BTreeSet<CoverPoint> {
        let (contract, kernel) = (self.targets[0].contract, &self.targets[0].contract.kernel);
        let mut reader = |cx: &mut Context, (region, offset): Address, ty: Ty, guard| {
            require_aligned(cx, offset, ty.bytes(), guard)?;
            arrays.load(cx, kernel, (region, 0), offset, ty)
        };
        let mut end = Symbolic { cx, environment: start.environment(kernel), thread: None, reader: Some(&mut reader) };
        for (claim, spec) in contract.ensures.iter().map(|(clause, spec)| (Claim::Clause(*clause), spec)) {
            match end.fact(spec, Fact::TRUE) {
                Ok(holds) => {
                    end.cx.terms.violations(holds).into_iter().for_each(|it| obligations.add(claim.clone(), it))
                }
                Err(reason) => _ = obligations.unmodelled.insert(claim, reason),
            }
        }
        vacuity::unreached_contract(&mut end, contract)
    }

    fn decide(&self, cx: &mut Context, launches: &Launches, obligations: &Obligations, results: &mut Results) {
        let is_first = results.schedules == self.targets.len() as u64;
        for (label, (claim, outcome)) in results.outcomes.iter_mut().enumerate() {
            if let Some(reason) = obligations.unmodelled.get(claim) {
                *outcome = Outcome::Unknown(reason.clone());
            }
            if obligations.of(claim).is_empty() && !is_first {
                continue;
            }
            let refuter = Refuter { launches, claim, label, confirms: &|example| (self.confirms)(claim, example) };
            match refuter.decide(cx, obligations.of(claim)) {
                Outcome::Holds => {}
                // Nothing else means anything in a kernel that races.
                refuted @ Outcome::Refuted(_) if *claim == Claim::Safe => return *outcome = refuted,
                other => *outcome = other,
            }
        }
    }
}

fn dimensions(cx: &Context, extents: [Term; 3]) -> Result<Dim3, Reason> {
    match extents.map(|extent| cx.terms.value(extent)) {
        [Some(x), Some(y), Some(z)] => Ok(Dim3([x, y, z].map(|extent| extent as u32))),
        _ => Err(Reason::UnknownDimensions),
    }
}

/// Wherever either kernel stores, both must leave the same.
fn add_differences(
    cx: &mut Context,
    mut both: [(&mut Arrays, &Target); 2],
    obligations: &mut Obligations,
) -> Result<(), Reason> {
    for ((region, offset), ty) in [both[0].0.outputs(cx), both[1].0.outputs(cx)].concat() {
        if !matches!(region, Region::Buffer(_)) {
            return Err(Reason::WritesVariable);
        }
        let [a, b] =
            both.each_mut().map(|(arrays, target)| arrays.load(cx, &target.contract.kernel, (region, 0), offset, ty));
        obligations.add(Claim::Same, a?.compare(cx, Compare::Ne, ty, b?, Fact::TRUE).map_err(Reason::OpaqueResult)?);
    }
    Ok(())
}
