//! Each fact about a launch in words, with where it came from.

use cufix_ir::{ArgFact, Expr, Kernel, LaunchFacts, Ty, VarKind};

use crate::arguments;
use crate::overrides::{Part, Way};

const NO_LAUNCH: &str = "no launch is in sight, so the kernel's own code guides the search";

pub fn list(kernel: &Kernel, ways: &[Way], guesses: &[String]) -> Vec<String> {
    let mut all: Vec<String> = Vec::new();
    for assumption in ways.iter().flat_map(|way| of_way(kernel, way)).chain(guesses.iter().cloned()) {
        if !all.contains(&assumption) {
            all.push(assumption);
        }
    }
    all
}

pub fn origin(way: &Way, part: Part) -> Option<String> {
    let given = way.given.iter().find(|(given, _)| *given == part).map(|(_, origin)| origin.clone());
    let block_source = way.facts.block_source.clone().filter(|_| part == Part::Block);
    given.or(block_source).or_else(|| way.facts.place.as_ref().map(ToString::to_string))
}

fn of_way(kernel: &Kernel, way: &Way) -> Vec<String> {
    if way.facts.hypothetical {
        return vec![match &way.facts.place {
            Some(place) => {
                format!("code that was not followed may change the launch at {place}; proofs allow for that")
            }
            None => "code that was not followed may launch the kernel in any way; proofs allow for that".to_owned(),
        }];
    }
    let is_unseen = way.facts.place.is_none() && way.given.iter().all(|(part, _)| *part != Part::Block);
    is_unseen.then(|| NO_LAUNCH.to_owned()).into_iter().chain(of_launch(kernel, way)).collect()
}

pub fn of_launch(kernel: &Kernel, way: &Way) -> Vec<String> {
    let (facts, mut list) = (&way.facts, Vec::new());
    let mut state = |part, fact: String| {
        list.push(format!("{fact} ({})", origin(way, part).as_deref().unwrap_or("the kernel's own code")));
    };
    for (part, name, axes) in [(Part::Block, "blockDim", &facts.block), (Part::Grid, "gridDim", &facts.grid)] {
        if !axes.iter().all(|axis| says_nothing(facts, axis)) {
            state(part, format!("{name} = {}", axes.each_ref().map(|axis| facts.show(axis, Ty::I32)).join(",")));
        }
    }
    if let Some(bytes) =
        facts.shared.as_ref().filter(|bytes| bytes.constant() != Some(0) && !says_nothing(facts, bytes))
    {
        state(Part::Shared, format!("dynamic shared bytes = {}", facts.show(bytes, Ty::I64)));
    }
    for (index, is_used) in arguments::used(kernel).into_iter().enumerate() {
        if let Some(fact) = of_argument(kernel, facts, index).filter(|_| is_used) {
            state(Part::Arg(index), fact);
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
            let is_news = shown != name && !says_nothing(facts, value);
            is_news.then(|| format!("= {shown}"))?
        }
        ArgFact::Pointer(pointer) if pointer.present.constant() == Some(0) => "= null".to_owned(),
        ArgFact::Pointer(pointer) if pointer.buffer.0 as usize != index => {
            format!("points into the same buffer as {}", arguments::name(kernel, pointer.buffer.0 as usize))
        }
        ArgFact::Pointer(pointer) => {
            let bytes = pointer.bytes.as_ref().filter(|bytes| !says_nothing(facts, bytes))?;
            format!("points into a buffer of {} bytes", facts.show(bytes, Ty::I64))
        }
    };
    Some(format!("{name} {fact}"))
}

/// An unknown that nothing else depends on.
fn says_nothing(facts: &LaunchFacts, expr: &Expr) -> bool {
    let Expr::Var(var) = expr else { return false };
    let all = facts.exprs().chain(facts.guards.iter().map(|(guard, _)| guard));
    facts.vars[var.index()].kind == VarKind::Free && all.filter(|other| other.vars().contains(var)).count() == 1
}
