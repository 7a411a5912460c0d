//! Runs the prover on a kernel that the search has been through, and decides whether that counts as a proof.
//!
//! The prover over-approximates the kernel, so each of its counterexamples is replayed in the simulator, which decides
//! whether it shows a bug. The solver also finds inputs for the code that the search did not reach.
//!
//! Blind spot: an axis of the launch that nothing fixes and the kernel never reads is assumed to be 1.

mod guesses;
mod vacuity;

use std::collections::BTreeSet;

use cufix_detect::{Exploration, Input, Rule, Sample};
use cufix_ir::{Kernel, Launch, LaunchFacts, Location};
use cufix_prove::{Counterexample, Hint, Verdict};

use self::guesses::Guessed;
use crate::options::Options;
use crate::reasons::{NotProved, ProofStatus};

/// The most unreached blocks to ask the solver for. Each costs a symbolic run, and one input usually reaches many.
const MOST_TARGETS: usize = 6;
/// The most inputs to run again for hints at the invariants of loops.
const MOST_SAMPLED: usize = 4;

/// Adds to `exploration` what the solver's counterexamples show in the simulator.
pub fn attempt(
    kernel: &Kernel,
    facts: &[LaunchFacts],
    exploration: &mut Exploration,
    options: &Options,
) -> ProofStatus {
    if let Some(reason) = &exploration.incomplete {
        return ProofStatus::Unproved(NotProved::Incomplete(reason.clone()));
    }
    let (axes, shapes) = (Guessed::axes(kernel, facts), Guessed::shapes(kernel, facts, exploration));
    reach_uncovered(kernel, facts, &shapes.as_ref().unwrap_or(&axes).facts, exploration, options);
    if exploration.errors().next().is_some() {
        return ProofStatus::Unproved(NotProved::HasError);
    }
    let sampled = Vec::from_iter(exploration.inputs.iter().take(MOST_SAMPLED).cloned());
    let hints = || {
        let samples = cufix_detect::sample_loops(kernel, &sampled).into_iter();
        samples.map(|(reg, Sample { least, most, stride })| Hint { reg, least, most, stride }).collect()
    };
    let strictness = cufix_prove::Options { strict: options.strict };
    // The launch of such a race breaks an assumption, so a proof that rests on it would mislead.
    let race = exploration.findings.iter().find(|it| it.rule != Rule::EarlyExit);
    let race = race.map(|race| NotProved::RaceSeen { line: race.locations[0].line });
    let prove = |facts: &[LaunchFacts]| match race {
        Some(_) => cufix_prove::refute(kernel, facts, strictness),
        None => cufix_prove::prove_with_hints(kernel, facts, strictness, &hints),
    };
    let verdict = match (prove(&axes.facts), shapes) {
        (Verdict::Proved(assumptions), _) => {
            if let Some(why) = race.or_else(|| vacuity::check(kernel, &axes.facts, exploration).map(NotProved::Vacuous))
            {
                return ProofStatus::Unproved(why);
            }
            // The proof does not rest on the search's guesses.
            exploration.assumptions.clear();
            return ProofStatus::Proved(axes.assumptions.into_iter().chain(assumptions).collect());
        }
        // A guessed shape gives no proof, but counterexamples on it are the likeliest to be real bugs.
        (_, Some(shapes)) => prove(&shapes.facts),
        (verdict, None) => verdict,
    };
    ProofStatus::Unproved(match verdict {
        Verdict::Proved(_) => NotProved::GuessedShape,
        Verdict::Unknown(reason) => NotProved::Unknown(reason),
        Verdict::Refuted(examples) => {
            replay(kernel, facts, &examples, exploration, options);
            NotProved::Refuted(examples[0].hazard)
        }
    })
}

fn reach_uncovered(
    kernel: &Kernel,
    facts: &[LaunchFacts],
    guessed: &[LaunchFacts],
    exploration: &mut Exploration,
    options: &Options,
) {
    let mut tried = BTreeSet::new();
    while let Some(&target) = exploration.uncovered.iter().find(|inst| !tried.contains(&inst.block))
        && tried.len() < MOST_TARGETS
    {
        tried.insert(target.block);
        replay(kernel, facts, cufix_prove::reach(kernel, guessed, target).as_slice(), exploration, options);
    }
}

/// A launch for each of the `wanted` facts, where the solver finds one.
pub fn launches(kernel: &Kernel, facts: &[LaunchFacts], wanted: &[usize], options: &Options) -> Vec<Input> {
    let guessed = Guessed::axes(kernel, facts).facts;
    let input = |&index: &usize| {
        let values = cufix_prove::any_launch(kernel, &guessed[index])?;
        let launch = Launch { seed: options.seed, ..facts[index].launch(&values)? };
        Some(Input { facts: index, values, launch, blocks: Vec::new(), cut_at: None })
    };
    wanted.iter().filter_map(input).collect()
}

/// The launch of a counterexample, unless the host code cannot make it.
pub fn input_of(example: &Counterexample, facts: &[LaunchFacts], options: &Options) -> Option<Input> {
    let mut launch = Some(&facts[example.facts]).filter(|facts| !facts.hypothetical)?.launch(&example.values)?;
    (launch.fills, launch.seed) = (example.fills.clone(), options.seed);
    let blocks = example.blocks.iter().copied().filter(|&block| block < launch.grid.volume()).collect();
    Some(Input { facts: example.facts, values: example.values.clone(), launch, blocks, cut_at: None })
}

fn replay(
    kernel: &Kernel,
    facts: &[LaunchFacts],
    examples: &[Counterexample],
    exploration: &mut Exploration,
    options: &Options,
) {
    let mut inputs: Vec<Input> = examples.iter().filter_map(|example| input_of(example, facts, options)).collect();
    inputs.dedup();
    if inputs.is_empty() {
        return;
    }
    tracing::debug!(launches = inputs.len(), "replaying the solver's inputs");
    let shown = cufix_detect::try_suggestions(kernel, facts, &inputs, &exploration.inputs, &options.search());
    let before = (exploration.uncovered.len(), exploration.errors().count());
    for finding in shown.findings {
        let known = exploration.findings.iter().position(|known| same_locations(&known.locations, &finding.locations));
        match known {
            Some(at) if finding.rule.is_error() && !exploration.findings[at].rule.is_error() => {
                exploration.findings[at] = finding
            }
            Some(_) => {}
            None => exploration.findings.push(finding),
        }
    }
    exploration.uncovered.retain(|inst| shown.uncovered.contains(inst));
    exploration.accesses += shown.accesses;
    if before != (exploration.uncovered.len(), exploration.errors().count()) {
        exploration.inputs.extend(shown.inputs);
    }
}

pub fn same_locations(a: &[Location], b: &[Location]) -> bool {
    a.iter().collect::<BTreeSet<_>>() == b.iter().collect()
}
