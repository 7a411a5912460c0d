//! The proof for every size: verification conditions for one arbitrary thread, from light annotations in the source,
//! after Zhao and Hua (QRS 2025).
//!
//! One thread stands for all only in a kernel that is free of races, so the race prover has to agree, for the same
//! launches. That prover takes index arithmetic not to overflow, which is checked here.
//! Blind spots: what atomics and shuffles compute, `__syncwarp`, and invariants about memory that the kernel writes.

mod loops;
mod stores;
mod walk;
mod writers;

use cufix_ir::address::Region;
use cufix_ir::{Compare, Space, Ty};
use rustc_hash::FxHashSet;

use self::walk::Walk;
use super::algebra::{FALSE, Node, TRUE, Term};
use super::launch::Launches;
use super::memory::{require_aligned, space};
use super::paths::{Code, Duties, Position};
use super::solver::{Answer, Logic, Products};
use super::spec::Symbolic;
use super::values::Value;
use super::{Claim, Failure, Outcome, Results, Subject, parts};
use crate::Verdict;

const MAY_OVERFLOW: &str =
    "an index or a branch may depend on arithmetic that overflows; bound the sizes with `requires`";

pub fn verify(logic: &mut Logic, subjects: &[Subject]) -> Result<Results, Failure> {
    let launches = Launches::of(logic, subjects)?;
    launches.require_data(logic, subjects)?;
    logic.forget_open_questions();
    if let Answer::Impossible = logic.ask_about_premises() {
        return Err(Failure::Contradictory);
    }
    let codes: Vec<Code> = subjects.iter().map(|subject| Code::new(subject.contract)).collect();
    let (mut walks, mut duties) = (Vec::new(), Duties::default());
    for ((code, start), subject) in codes.iter().zip(&launches.starts).zip(subjects) {
        let mut walk = Walk::through(logic, code, start)?;
        require_no_overflow(logic, &walk)?;
        require_no_races(logic, subject, &launches)?;
        for (claim, failures) in std::mem::take(&mut walk.duties.failures) {
            duties.failures.entry(claim).or_default().extend(failures);
        }
        walks.push(walk);
    }

    let mut results = Results::holding(Claim::all(subjects, true));
    let is_goal = |claim: &Claim| match claim {
        Claim::Clause(index) => subjects[0].contract.ensures.iter().any(|(clause, _)| clause == index),
        other => *other == Claim::Same,
    };
    // Everything else was assumed on the way, so nothing stands unless all of it does.
    for claim in results.outcomes.keys().filter(|claim| !is_goal(claim)) {
        if !holds(logic, claim, duties.failures.get(claim).map_or(&[], Vec::as_slice)) {
            return Err(Failure::Unproved(claim.clone()));
        }
    }
    for (claim, outcome) in results.outcomes.iter_mut().filter(|(claim, _)| is_goal(claim)) {
        let failures = match claim {
            Claim::Clause(index) => unmet(logic, &mut walks[0], *index),
            _ => differences(logic, &mut walks),
        };
        *outcome = match failures {
            Ok(failures) if holds(logic, claim, &failures) => Outcome::Holds,
            Ok(_) => Outcome::Unknown("it does not follow from the `requires` and the invariants".to_owned()),
            Err(why) => Outcome::Unknown(why),
        };
    }
    results.unreached = parts::unreached_code(logic, &codes[0], &walks[0].duties);
    if let [Subject { contract, .. }] = subjects {
        results.unreached.extend(at_end(logic, &mut walks[0], |end| parts::unreached_contract(end, contract)));
    }
    Ok(results)
}

fn holds(logic: &mut Logic, claim: &Claim, failures: &[Term]) -> bool {
    let mut failures = if failures.is_empty() { vec![FALSE] } else { failures.to_vec() };
    failures.sort();
    failures.dedup();
    failures.into_iter().all(|it| matches!(logic.ask(it, Products::Abstract, Some(claim)), Answer::Impossible))
}

/// Has conditions read once all threads have ended.
fn at_end<T>(logic: &mut Logic, walk: &mut Walk, read: impl FnOnce(&mut Symbolic) -> T) -> T {
    let position = &Position::nobody(walk.code.kernel, walk.position.start);
    let mut reader = |logic: &mut Logic, place: (Region, Term), ty: Ty, guard| {
        require_aligned(logic, place.1, ty.bytes(), guard)?;
        walk.stores.read(logic, place, ty, guard)
    };
    read(&mut Symbolic { logic, position, path: None, reader: Some(&mut reader) })
}

fn unmet(logic: &mut Logic, walk: &mut Walk, clause: usize) -> Result<Vec<Term>, String> {
    let mut failures = Vec::new();
    for (_, spec) in walk.code.contract.ensures.iter().filter(|own| own.0 == clause) {
        let holds = at_end(logic, walk, |end| end.fact(spec, TRUE))?;
        failures.extend(logic.failures(holds));
    }
    Ok(failures)
}

/// Wherever either kernel stores, both must leave the same.
fn differences(logic: &mut Logic, walks: &mut [Walk]) -> Result<Vec<Term>, String> {
    let outputs = walks.iter().flat_map(|walk| {
        walk.stores.all.iter().filter(|store| space(walk.code.kernel, store.place.0) == Space::Global).cloned()
    });
    let mut failures = Vec::new();
    for store in outputs.collect::<Vec<_>>() {
        if !matches!(store.place.0, Region::Buffer(_)) {
            return Err(super::WRITES_VARIABLE.to_owned());
        }
        let [a, b] = [0, 1].map(|side| walks[side].stores.read(logic, store.place, store.ty, store.guard));
        let differs = logic.compare(Compare::Ne, store.ty, a?, b?, store.guard);
        let differs = differs.map_err(|what| format!("a result depends on {what}"))?;
        failures.push(logic.terms.and(store.guard, differs));
    }
    Ok(failures)
}

/// No address and no condition of an access may hold a wrap-around, but for that of a variable read in the other sign.
fn require_no_overflow(logic: &mut Logic, walk: &Walk) -> Result<(), String> {
    let (mut roots, mut seen) = (walk.stores.steering.clone(), FxHashSet::default());
    let mut waiting: Vec<_> = walk.carried.iter().collect();
    while !roots.is_empty() {
        for term in logic.terms.below(&std::mem::take(&mut roots), true, &mut seen) {
            if matches!(*logic.terms.node(term), Node::Wrapped(inner, ..) if logic.terms.function_of(inner).is_none()) {
                return Err(MAY_OVERFLOW.to_owned());
            }
            let Some(function) = logic.terms.function_of(term) else { continue };
            let at = waiting.iter().position(|carried| logic.terms.function_of(carried.unknown) == Some(function));
            let Some(carried) = at.map(|at| waiting.swap_remove(at)) else { continue };
            for &(value, guard) in &carried.sources {
                roots.push(logic.exact(value, carried.ty, carried.ty.bits() >= 32, guard).map_err(|_| MAY_OVERFLOW)?);
            }
        }
    }
    Ok(())
}

fn require_no_races(logic: &mut Logic, subject: &Subject, launches: &Launches) -> Result<(), String> {
    let (facts, kernel) = (std::slice::from_ref(subject.facts), &subject.contract.kernel);
    let assumptions = match crate::prove(kernel, facts, crate::Options::default()) {
        Verdict::Proved(assumptions) => assumptions,
        Verdict::Refuted(models) => return Err(format!("it is not proved free of races: {}", models[0].doubt)),
        Verdict::Unknown(why) => return Err(format!("it is not proved free of races: {why}")),
    };
    for assumption in assumptions.iter().filter(|assumption| *assumption != crate::launches::NO_OVERFLOW) {
        let variables = subject.facts.vars.iter().zip(&launches.variables);
        let meant: Vec<_> = variables.filter(|(var, _)| crate::launches::natural(var) == *assumption).collect();
        let is_natural = |&(var, &value): &(&cufix_ir::Var, &Value)| {
            logic.compare(Compare::SLe, var.ty, Value::Bits(0), value, TRUE).is_ok_and(|it| logic.follows(TRUE, it))
        };
        if meant.is_empty() || !meant.iter().all(is_natural) {
            return Err(format!("it is proved free of races only if {assumption}; say so with `requires`"));
        }
    }
    Ok(())
}
