//! Proves that a kernel meets its contracts, for one launch or for every size.
//!
//! Integers wrap as on the device, and floats are real numbers. Whatever has no model gives an unknown outcome with its
//! reason. A claim is refuted only by an example that the caller has confirmed.

mod budget;
mod claim;
mod code;
pub mod dafny;
mod every_size;
mod launch;
mod memory;
mod one_launch;
pub mod protocols;
mod reason;
mod results;
mod samples;
mod spec;
mod step;
mod vacuity;

use cufix_ir::VarId;

pub use self::claim::{Claim, CoverPoint, Target};
use self::one_launch::OneLaunch;
pub use self::reason::Reason;
pub use self::results::{Element, Example, Failure, Outcome, Results, Script};
pub use self::samples::{open_sizes, replace};
pub use self::spec::{Concrete, Contract, FailingCase, Spec, probe};
pub use crate::exec::Array;
use crate::exec::{Context, SideConditions};
use crate::logic::solver::audit::{Goal, audited};
use crate::logic::solver::in_fresh_context;

/// The dimensions of the launches must be constants. `confirms` tells whether a claim fails on an example.
/// `scripts` gets the solver's queries, if they are wanted.
pub fn in_one_launch(
    targets: &[Target],
    checks_invariants: bool,
    confirms: &(dyn Fn(&Claim, &Example) -> bool + Sync),
    scripts: Option<&mut Vec<Script>>,
) -> Result<Results, Failure> {
    let results = Results::holding(Claim::all(targets, checks_invariants));
    let proof = OneLaunch { targets, checks_invariants, confirms };
    reviewed(targets, || run(SideConditions::Simplified, results, scripts, |cx, results| proof.verify(cx, results)))
}

/// Refutes nothing. The proof is vacuous unless some input meets the `requires`, which is for the caller to show.
pub fn for_every_size(targets: &[Target], scripts: Option<&mut Vec<Script>>) -> Result<Results, Failure> {
    let results = Results::holding(Claim::all(targets, true));
    let prove = |cx: &mut Context, results: &mut Results| every_size::verify(cx, targets, results);
    reviewed(targets, || run(SideConditions::Solved, results, scripts, prove))
}

/// An input that meets the `requires`, in a launch with no open size. The solver's own need not, since it does not
/// know every function, so `confirms` has the last word.
pub fn some_input(targets: &[Target], confirms: &(dyn Fn(&Example) -> bool + Sync)) -> Option<Example> {
    in_fresh_context(|| one_launch::some_input(&mut budget::context(SideConditions::Simplified), targets, confirms))
}

/// A few choices of small values for [`open_sizes`]. The launch of one may still be illegal.
pub fn samples(targets: &[Target]) -> Result<Vec<Vec<(VarId, u64)>>, Failure> {
    let mut found = Vec::new();
    for number in 0..samples::SAMPLES {
        let sample = in_fresh_context(|| samples::sample(targets, number))?;
        found.extend(sample.filter(|sample| !found.contains(sample)));
    }
    Ok(found)
}

/// An auditor's veto takes back every claim that holds, since they share side conditions. A refutation stands.
fn reviewed(targets: &[Target], attempt: impl FnOnce() -> Result<Results, Failure>) -> Result<Results, Failure> {
    let mut results = Err(Failure::Contradictory);
    let attempt = || {
        results = attempt();
        results.as_ref().is_ok_and(|it| it.outcomes.values().any(|outcome| *outcome == Outcome::Holds))
    };
    let review = audited(&targets[0].contract.kernel, Goal::Contracts, attempt, |&is_proof| is_proof);
    if let (Err(why), Ok(results)) = (review, &mut results) {
        let proved = results.outcomes.values_mut().filter(|outcome| **outcome == Outcome::Holds);
        proved.for_each(|outcome| *outcome = Outcome::Unknown(why.into()));
    }
    results
}

/// `prove` takes back the outcomes that it cannot prove. It labels a query with its claim's position among them.
fn run(
    side_conditions: SideConditions,
    mut results: Results,
    scripts: Option<&mut Vec<Script>>,
    prove: impl FnOnce(&mut Context, &mut Results) -> Result<(), Failure> + Send + Sync,
) -> Result<Results, Failure> {
    let _span = tracing::info_span!("contracts", ?side_conditions).entered();
    let mut cx = budget::context(side_conditions);
    cx.solver.scripts = scripts.is_some().then(Vec::new);
    let finished = in_fresh_context(|| prove(&mut cx, &mut results));
    if let Some(scripts) = scripts {
        let relied_on = cx.solver.scripts.into_iter().flatten().filter(|it| it.label.is_some() || it.is_unsat);
        let claim = |label: usize| results.outcomes.keys().nth(label).cloned();
        scripts.extend(relied_on.map(|it| Script { claim: it.label.and_then(claim), text: it.text }));
    }
    finished.map(|()| results)
}
