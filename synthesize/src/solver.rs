//! Brings the prover to bear on a kernel that the search has been through.
//!
//! The solver's models are only suggestions: each goes to the simulator, which decides whether it shows a bug.

use std::collections::BTreeSet;

use cufix_detect::{Exploration, Input};
use cufix_ir::{Kernel, LaunchFacts};
use cufix_prove::Model;

use crate::Options;

/// Each costs a symbolic run, and one model usually reaches many lines.
const MOST_TARGETS: usize = 6;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Free of races and divergence for every input that meets the launch facts and these assumptions.
    Proved(Vec<String>),
    /// Why not.
    Unproved(String),
}

/// Adds to `exploration` what the solver's models show in the simulator.
pub fn settle(kernel: &Kernel, facts: &[LaunchFacts], exploration: &mut Exploration, options: &Options) -> Verdict {
    if let Some(reason) = &exploration.incomplete {
        return Verdict::Unproved(reason.clone());
    }
    reach_uncovered(kernel, facts, exploration, options);
    if exploration.errors().next().is_some() {
        return Verdict::Unproved("the simulator found an error".to_owned());
    }
    match cufix_prove::prove(kernel, facts, cufix_prove::Options { strict: options.strict }) {
        cufix_prove::Verdict::Proved(assumptions) => {
            match exploration.findings.iter().find(|it| it.rule != cufix_detect::Rule::EarlyExit) {
                // The launch of such a race breaks an assumption, so a proof that rests on it would mislead.
                Some(race) => Verdict::Unproved(format!("the simulator saw a race at line {}", race.places[0].line)),
                None => Verdict::Proved(assumptions),
            }
        }
        cufix_prove::Verdict::Unknown(reason) => Verdict::Unproved(reason),
        cufix_prove::Verdict::Refuted(models) => {
            try_models(kernel, facts, &models, exploration, options);
            Verdict::Unproved(format!("the prover could not rule out that {}", models[0].doubt))
        }
    }
}

fn reach_uncovered(kernel: &Kernel, facts: &[LaunchFacts], exploration: &mut Exploration, options: &Options) {
    let mut tried = BTreeSet::new();
    while let Some(&target) = exploration.uncovered.iter().find(|inst| !tried.contains(&inst.block))
        && tried.len() < MOST_TARGETS
    {
        tried.insert(target.block);
        try_models(kernel, facts, cufix_prove::reach(kernel, facts, target).as_slice(), exploration, options);
    }
}

/// The launch of a model, unless the host code cannot make it.
pub fn input_of(model: &Model, facts: &[LaunchFacts], options: &Options) -> Option<Input> {
    let mut launch = facts[model.facts].launch(&model.values)?;
    (launch.fills, launch.seed) = (model.fills.clone(), options.seed);
    let blocks = model.blocks.iter().copied().filter(|&block| block < launch.grid.volume()).collect();
    Some(Input { facts: model.facts, values: model.values.clone(), launch, blocks })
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

fn same_places(a: &[cufix_ir::Place], b: &[cufix_ir::Place]) -> bool {
    a.iter().collect::<BTreeSet<_>>() == b.iter().collect()
}
