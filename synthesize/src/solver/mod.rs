//! Brings the prover to bear on a kernel that the search has been through.
//!
//! The solver's models are only suggestions: each goes to the simulator, which decides whether it shows a bug.

mod guesses;
mod vacuity;

use std::collections::BTreeSet;

use cufix_detect::{Exploration, Input, Rule};
use cufix_ir::{Kernel, LaunchFacts, Place};
use cufix_prove::Model;
use serde::{Deserialize, Serialize};

use self::guesses::Guessed;
use crate::Options;

/// Each costs a symbolic run, and one model usually reaches many lines.
const MOST_TARGETS: usize = 6;

const GUESSED_SHAPE: &str =
    "race-free for the guessed block shape; for a proof, give the shape with --block or `requires`";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Verdict {
    /// Free of races and divergence for every input that meets the launch facts and these assumptions.
    Proved(Vec<String>),
    /// Why not.
    Unproved(String),
}

/// Adds to `exploration` what the solver's models show in the simulator.
pub fn settle(kernel: &Kernel, facts: &[LaunchFacts], exploration: &mut Exploration, options: &Options) -> Verdict {
    if let Some(reason) = &exploration.incomplete {
        return Verdict::Unproved(reason.to_string());
    }
    let (axes, shapes) = (Guessed::axes(kernel, facts), Guessed::shapes(kernel, facts, exploration));
    reach_uncovered(kernel, facts, &shapes.as_ref().unwrap_or(&axes).facts, exploration, options);
    if exploration.errors().next().is_some() {
        return Verdict::Unproved("the simulator found an error".to_owned());
    }
    let prove =
        |facts: &[LaunchFacts]| cufix_prove::prove(kernel, facts, cufix_prove::Options { strict: options.strict });
    let verdict = match (prove(&axes.facts), shapes) {
        (cufix_prove::Verdict::Proved(assumptions), _) => {
            // The launch of such a race breaks an assumption, so a proof that rests on it would mislead.
            let race = exploration.findings.iter().find(|it| it.rule != Rule::EarlyExit);
            let race = race.map(|race| format!("the simulator saw a race at line {}", race.places[0].line));
            if let Some(why) = race.or_else(|| vacuity::why_empty(kernel, &axes.facts, exploration)) {
                return Verdict::Unproved(why);
            }
            // The proof rests on none of them.
            exploration.guesses.clear();
            return Verdict::Proved(axes.assumptions.into_iter().chain(assumptions).collect());
        }
        // A guess is no premise, but the solver's models are worth more for the shape that was simulated.
        (_, Some(shapes)) => prove(&shapes.facts),
        (verdict, None) => verdict,
    };
    Verdict::Unproved(match verdict {
        cufix_prove::Verdict::Proved(_) => GUESSED_SHAPE.to_owned(),
        cufix_prove::Verdict::Unknown(reason) => reason,
        cufix_prove::Verdict::Refuted(models) => {
            try_models(kernel, facts, &models, exploration, options);
            format!("not proved: {}", models[0].doubt)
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
        try_models(kernel, facts, cufix_prove::reach(kernel, guessed, target).as_slice(), exploration, options);
    }
}

/// The launch of a model, unless the host code cannot make it.
pub fn input_of(model: &Model, facts: &[LaunchFacts], options: &Options) -> Option<Input> {
    let mut launch = Some(&facts[model.facts]).filter(|facts| !facts.hypothetical)?.launch(&model.values)?;
    (launch.fills, launch.seed) = (model.fills.clone(), options.seed);
    let blocks = model.blocks.iter().copied().filter(|&block| block < launch.grid.volume()).collect();
    Some(Input { facts: model.facts, values: model.values.clone(), launch, blocks, cut_at: None })
}

fn try_models(
    kernel: &Kernel,
    facts: &[LaunchFacts],
    models: &[Model],
    exploration: &mut Exploration,
    options: &Options,
) {
    let mut inputs: Vec<Input> = models.iter().filter_map(|model| input_of(model, facts, options)).collect();
    inputs.dedup();
    if inputs.is_empty() {
        return;
    }
    let shown = cufix_detect::try_suggestions(kernel, facts, &inputs, &exploration.inputs, &options.search());
    let before = (exploration.uncovered.len(), exploration.errors().count());
    for finding in shown.findings {
        let known = exploration.findings.iter().position(|known| same_places(&known.places, &finding.places));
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

pub fn same_places(a: &[Place], b: &[Place]) -> bool {
    a.iter().collect::<BTreeSet<_>>() == b.iter().collect()
}
