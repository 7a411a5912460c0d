//! The launch facts as a report lists them, each with where it came from.

use cufix_ir::{ArgFact, Assumption, Expr, Kernel, LaunchFacts, Ty, VarKind};

use crate::project::arguments;
use crate::project::overrides::{LaunchConfig, LaunchField};

/// What a kernel's result assumes: the facts of each configuration, then the search's guesses.
pub fn list(kernel: &Kernel, configs: &[LaunchConfig], guesses: &[impl ToString]) -> Vec<String> {
    let mut all: Vec<String> = Vec::new();
    for assumption in
        configs.iter().flat_map(|config| of_config(kernel, config)).chain(guesses.iter().map(ToString::to_string))
    {
        if !all.contains(&assumption) {
            all.push(assumption);
        }
    }
    all.extend(kernel.target.assumption());
    all
}

/// Where a field of the launch was set.
pub fn origin(config: &LaunchConfig, field: LaunchField) -> Option<String> {
    let given = config.given.iter().find(|(given, _)| *given == field).map(|(_, origin)| origin.to_string());
    let block_source = config.facts.block_origin().map(ToString::to_string).filter(|_| field == LaunchField::Block);
    given.or(block_source).or_else(|| config.facts.location.as_ref().map(ToString::to_string))
}

fn of_config(kernel: &Kernel, config: &LaunchConfig) -> Vec<String> {
    if config.facts.hypothetical {
        return vec![Assumption::UnseenCode(config.facts.location.clone()).to_string()];
    }
    let has_no_launch =
        config.facts.location.is_none() && config.given.iter().all(|(field, _)| *field != LaunchField::Block);
    has_no_launch
        .then(|| Assumption::NoLaunchInSight.to_string())
        .into_iter()
        .chain(of_launch(kernel, config))
        .collect()
}

pub fn of_launch(kernel: &Kernel, config: &LaunchConfig) -> Vec<String> {
    let (facts, mut list) = (&config.facts, Vec::new());
    let mut push = |field, fact: String| {
        list.push(format!("{fact} ({})", origin(config, field).as_deref().unwrap_or("the kernel's own code")));
    };
    for (field, name, axes) in
        [(LaunchField::Block, "blockDim", &facts.block), (LaunchField::Grid, "gridDim", &facts.grid)]
    {
        if !axes.iter().all(|axis| is_unconstrained(facts, axis)) {
            push(field, format!("{name} = {}", axes.each_ref().map(|axis| facts.show(axis, Ty::I32)).join(",")));
        }
    }
    if let Some(bytes) =
        facts.shared.as_ref().filter(|bytes| bytes.constant() != Some(0) && !is_unconstrained(facts, bytes))
    {
        push(LaunchField::Shared, format!("dynamic shared bytes = {}", facts.show(bytes, Ty::I64)));
    }
    for (index, is_used) in arguments::used(kernel, &facts.tensor_maps).into_iter().enumerate() {
        if let Some(fact) = of_argument(kernel, facts, index).filter(|_| is_used) {
            push(LaunchField::Arg(index), fact);
        }
    }
    let guards = facts.guards.iter().filter(|(guard, _)| guard.constant().is_none());
    list.extend(guards.map(|(guard, origin)| format!("{} ({origin})", facts.show(guard, Ty::BOOL))));
    list
}

fn of_argument(kernel: &Kernel, facts: &LaunchFacts, index: usize) -> Option<String> {
    let name = arguments::name(kernel, index);
    let fact = match &facts.args[index] {
        ArgFact::Scalar(Expr::Const(value)) => format!("= {}", arguments::show(kernel, index, *value)),
        ArgFact::Scalar(value) => {
            let shown = facts.show(value, kernel.params[index].ty);
            let is_informative = shown != name && !is_unconstrained(facts, value);
            is_informative.then(|| format!("= {shown}"))?
        }
        ArgFact::Pointer(pointer) if pointer.present.constant() == Some(0) => "= null".to_owned(),
        ArgFact::Pointer(pointer) if pointer.buffer.0 as usize != index => {
            format!("points into the same buffer as {}", arguments::name(kernel, pointer.buffer.0 as usize))
        }
        ArgFact::Pointer(pointer) => {
            let bytes = pointer.bytes.as_ref().filter(|bytes| !is_unconstrained(facts, bytes));
            let size = bytes.map(|bytes| format!(" of {} bytes", facts.show(bytes, Ty::I64)));
            let contents = pointer.contents.map(|fill| format!(" that is filled with {fill}"));
            let known = Some(String::from_iter(size.into_iter().chain(contents))).filter(|known| !known.is_empty())?;
            format!("points into a buffer{known}")
        }
    };
    Some(format!("{name} {fact}"))
}

/// Whether this is an unknown that nothing else depends on, and so not worth listing.
fn is_unconstrained(facts: &LaunchFacts, expr: &Expr) -> bool {
    let Expr::Var(var) = expr else { return false };
    let all = facts.exprs().chain(facts.guards.iter().map(|(guard, _)| guard));
    facts.vars[var.index()].kind == VarKind::Free && all.filter(|other| other.vars().contains(var)).count() == 1
}
