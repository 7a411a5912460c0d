//! The proof for every size: verification conditions for one arbitrary thread, from light annotations in the source,
//! after Zhao and Hua (QRS 2025).
//!
//! One thread stands for all only in a kernel that is free of races, so the race prover has to agree, for the same
//! launches. That prover takes index arithmetic not to overflow, which is checked here.
//! Blind spots: what atomics and shuffles compute, `__syncwarp`, and invariants about memory that the kernel writes.

mod loops;
mod race_freedom;
mod stores;
mod walk;
mod writers;

use cufix_ir::address::Region;
use cufix_ir::{Compare, Space, Ty};

use self::walk::Walk;
use super::budget::CLAIM_WORK;
use super::claim::{Claim, Target, distinct};
use super::code::Code;
use super::launch::Launches;
use super::memory::{Address, require_aligned, space};
use super::reason::Reason;
use super::results::{Failure, Outcome, Results};
use super::spec::symbolic::Symbolic;
use super::vacuity;
use crate::exec::Context;
use crate::logic::Fact;
use crate::logic::solver::Method;

pub fn verify(cx: &mut Context, targets: &[Target], results: &mut Results) -> Result<(), Failure> {
    let launches = Launches::with_data(cx, targets)?;
    cx.forget_failed_attempts();
    if cx.check_briefly(Fact::TRUE, Method::Scaling).is_unsat() {
        return Err(Failure::Contradictory);
    }
    let (codes, mut walks) = (Vec::from_iter(targets.iter().map(|target| Code::new(target.contract))), Vec::new());
    for ((code, start), target) in codes.iter().zip(&launches.starts).zip(targets) {
        let walk = Walk::through(cx, code, start)?;
        race_freedom::require(cx, target, &launches, &walk)?;
        walks.push(walk);
    }

    let is_goal = |claim: &Claim| match claim {
        Claim::Clause(index) => targets[0].contract.ensures.iter().any(|(clause, _)| clause == index),
        other => *other == Claim::Same,
    };
    // Everything else was assumed on the way, so nothing stands unless all of it does.
    for (label, claim) in results.outcomes.keys().enumerate().filter(|(_, claim)| !is_goal(claim)) {
        if !holds(cx, label, &Vec::from_iter(walks.iter().flat_map(|walk| walk.obligations.of(claim)).copied())) {
            return Err(Failure::Unproved(claim.clone()));
        }
    }
    for (label, (claim, outcome)) in results.outcomes.iter_mut().enumerate().filter(|(_, (claim, _))| is_goal(claim)) {
        let violations = match claim {
            Claim::Clause(index) => violations_of_ensures(cx, &mut walks[0], *index),
            _ => differences(cx, &mut walks),
        };
        *outcome = match violations {
            Ok(violations) if holds(cx, label, &violations) => Outcome::Holds,
            Ok(_) => Outcome::Unknown(Reason::DoesNotFollow),
            Err(reason) => Outcome::Unknown(reason),
        };
    }
    results.unreached = vacuity::unreached_code(cx, codes[0].kernel, &walks[0].obligations);
    if let [Target { contract, .. }] = targets {
        results.unreached.extend(at_end(cx, &mut walks[0], |end| vacuity::unreached_contract(end, contract)));
    }
    Ok(())
}

fn holds(cx: &mut Context, label: usize, violations: &[Fact]) -> bool {
    distinct(violations).into_iter().all(|it| cx.check(it, Method::Scaling, CLAIM_WORK, Some(label)).is_unsat())
}

/// Has conditions read once all threads have ended.
fn at_end<T>(cx: &mut Context, walk: &mut Walk, read: impl FnOnce(&mut Symbolic) -> T) -> T {
    let environment = walk.start.environment(walk.code.kernel);
    let mut reader = |cx: &mut Context, address: Address, ty: Ty, guard| {
        require_aligned(cx, address.1, ty.bytes(), guard)?;
        walk.stores.read(cx, address, ty, guard)
    };
    read(&mut Symbolic { cx, environment, thread: None, reader: Some(&mut reader) })
}

fn violations_of_ensures(cx: &mut Context, walk: &mut Walk, clause: usize) -> Result<Vec<Fact>, Reason> {
    let mut violations = Vec::new();
    for (_, spec) in walk.code.contract.ensures.iter().filter(|own| own.0 == clause) {
        let holds = at_end(cx, walk, |end| end.fact(spec, Fact::TRUE))?;
        violations.extend(cx.terms.violations(holds));
    }
    Ok(violations)
}

/// Wherever either kernel stores, both must leave the same.
fn differences(cx: &mut Context, walks: &mut [Walk]) -> Result<Vec<Fact>, Reason> {
    let outputs = walks.iter().flat_map(|walk| {
        walk.stores.all.iter().filter(|store| space(walk.code.kernel, store.address.0) == Space::Global).cloned()
    });
    let mut violations = Vec::new();
    for store in Vec::from_iter(outputs) {
        if !matches!(store.address.0, Region::Buffer(_)) {
            return Err(Reason::WritesVariable);
        }
        let [a, b] = [0, 1].map(|side| walks[side].stores.read(cx, store.address, store.ty, store.guard));
        let differs = a?.compare(cx, Compare::Ne, store.ty, b?, store.guard).map_err(Reason::OpaqueResult)?;
        violations.push(cx.terms.and(store.guard, differs));
    }
    Ok(violations)
}
