//! Small launches that meet a kernel's facts, in which to look for a counterexample when no launch is given.

use std::collections::BTreeSet;

use cufix_ir::{ArgFact, Expr, LaunchFacts, Ty, VarId};

use super::budget;
use super::claim::Target;
use super::launch::Launches;
use super::results::Failure;
use crate::exec::SideConditions;
use crate::logic::solver::{Answer, Method};
use crate::logic::{Fact, Range};

/// For each sample, the sizes to try first: odd ones, whole tiles, and the least.
const SIZES: [&[u64]; 3] = [&[37, 21, 32, 48, 16, 64, 8], &[2, 1, 3, 16, 8, 32], &[0, 300, 64, 96, 128, 256]];
pub const SAMPLES: usize = SIZES.len();
const BLOCK_EXTENTS: &[u64] = &[16, 32, 8, 4];
const GRID_EXTENTS: &[u64] = &[2, 3, 1, 4];

/// Puts a value in the place of a variable.
pub fn replace(facts: &mut LaunchFacts, var: VarId, value: &Expr) {
    let args = facts.args.iter_mut().flat_map(|arg| match arg {
        ArgFact::Scalar(value) => vec![value],
        ArgFact::Pointer(it) => [&mut it.offset, &mut it.present].into_iter().chain(&mut it.bytes).collect(),
    });
    let launch = facts.grid.iter_mut().chain(&mut facts.block).chain(&mut facts.shared).chain(args);
    for expr in launch.chain(facts.guards.iter_mut().map(|(guard, _)| guard)) {
        *expr = expr.substitute(&|own| if own == var { value.clone() } else { Expr::Var(own) });
    }
}

/// The integers that the launches leave open: those of the block first, and those of the grid alone last.
pub fn open_sizes(targets: &[Target]) -> Vec<VarId> {
    let facts = || targets.iter().map(|target| target.facts);
    let of_grid: BTreeSet<VarId> = facts().flat_map(|facts| &facts.grid).flat_map(Expr::vars).collect();
    let all = facts().flat_map(|facts| facts.exprs().chain(facts.guards.iter().map(|(guard, _)| guard)));
    let mut all: Vec<VarId> = all.flat_map(Expr::vars).collect::<BTreeSet<_>>().into_iter().collect();
    all.retain(|var| matches!(targets[0].facts.vars[var.index()].ty, Ty::Int(_)));
    all.sort_by_key(|&var| (!is_of_block(targets, var), of_grid.contains(&var) && !is_argument(targets, var)));
    all
}

fn is_of_block(targets: &[Target], var: VarId) -> bool {
    targets.iter().any(|target| target.facts.block_vars().contains(&var))
}

fn is_argument(targets: &[Target], var: VarId) -> bool {
    let mut args = targets.iter().flat_map(|target| &target.facts.args);
    args.any(|arg| matches!(arg, ArgFact::Scalar(value) if value.vars().contains(&var)))
}

/// Values for [`open_sizes`], or `None` if none were found.
pub fn sample(targets: &[Target], number: usize) -> Result<Option<Vec<(VarId, u64)>>, Failure> {
    let cx = &mut budget::context(SideConditions::Simplified);
    let launches = Launches::new(cx, targets)?;
    if cx.check_briefly(Fact::TRUE, Method::Scaling).is_unsat() {
        return Err(Failure::Contradictory);
    }
    let (mut chosen, mut values, premises) = (Vec::new(), Vec::new(), std::mem::take(&mut cx.premises));
    for var in open_sizes(targets) {
        let (variable, ty) = launches.variables[var.index()];
        let mut liked = match () {
            _ if is_of_block(targets, var) => BLOCK_EXTENTS.to_vec(),
            _ if is_argument(targets, var) => SIZES[number % SIZES.len()].to_vec(),
            _ => GRID_EXTENTS.to_vec(),
        };
        // Two sizes that are alike would hide a mix-up of the two.
        liked.sort_by_key(|bits| is_argument(targets, var) && *bits != 0 && chosen.iter().any(|(_, own)| own == bits));
        let exact = liked.into_iter().map(|bits| Range::point(bits.into()));
        let found = exact.chain([Range::new(1, 64), Range::new(0, 4096), Range::ANY]).find_map(|range| {
            let (range, mut values) = (range.meet(cx.terms.range(variable.term))?, values.clone());
            values.extend(range.single().map(|value| (variable, cx.terms.constant(value))));
            let mut facts = Vec::from_iter(premises.iter().map(|&premise| cx.terms.replace_in_fact(premise, &values)));
            facts.extend(range.single().is_none().then(|| cx.terms.within(variable.term, range)));
            let fact = cx.terms.all(&facts);
            let Answer::Sat(model) = cx.check_briefly(fact, Method::Scaling) else { return None };
            Some(model.integer(&cx.terms, variable.term).unwrap_or(range.low.max(1).min(range.high)))
        });
        let Some(value) = found else { return Ok(None) };
        values.push((variable, cx.terms.constant(value)));
        chosen.push((var, value as u64 & ty.mask()));
    }
    Ok(Some(chosen))
}
