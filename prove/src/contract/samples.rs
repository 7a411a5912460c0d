//! Small launches that meet a kernel's facts, in which to look for a counterexample when no launch is given.

use std::collections::BTreeSet;

use cufix_ir::{ArgFact, Expr, LaunchFacts, Ty, VarId};

use super::algebra::{Bounds, TRUE, Term};
use super::launch::Launches;
use super::solver::{Answer, Doubts, Logic, Products};
use super::values::Value;
use super::{Failure, Subject};

/// For each sample, the sizes to try first: odd ones, whole tiles, and the least.
const SIZES: [&[u64]; 3] = [&[37, 21, 32, 48, 16, 64, 8], &[2, 1, 3, 16, 8, 32], &[0, 300, 64, 96, 128, 256]];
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
pub fn open_sizes(subjects: &[Subject]) -> Vec<VarId> {
    let facts = || subjects.iter().map(|subject| subject.facts);
    let of_grid: BTreeSet<VarId> = facts().flat_map(|facts| &facts.grid).flat_map(Expr::vars).collect();
    let all = facts().flat_map(|facts| facts.exprs().chain(facts.guards.iter().map(|(guard, _)| guard)));
    let mut all: Vec<VarId> = all.flat_map(Expr::vars).collect::<BTreeSet<_>>().into_iter().collect();
    all.retain(|var| matches!(subjects[0].facts.vars[var.index()].ty, Ty::Int(_)));
    all.sort_by_key(|&var| (!is_of_block(subjects, var), of_grid.contains(&var) && !is_argument(subjects, var)));
    all
}

fn is_of_block(subjects: &[Subject], var: VarId) -> bool {
    subjects.iter().any(|subject| subject.facts.block_vars().contains(&var))
}

fn is_argument(subjects: &[Subject], var: VarId) -> bool {
    let mut args = subjects.iter().flat_map(|subject| &subject.facts.args);
    args.any(|arg| matches!(arg, ArgFact::Scalar(value) if value.vars().contains(&var)))
}

/// Values for [`open_sizes`], or `None` if none were found.
pub fn sample(subjects: &[Subject], number: usize) -> Result<Option<Vec<(VarId, u64)>>, Failure> {
    let mut logic = Logic::new(Doubts::Stand, false);
    let launches = Launches::of(&mut logic, subjects)?;
    if let Answer::Impossible = logic.ask_about_premises() {
        return Err(Failure::Contradictory);
    }
    let (mut chosen, mut pairs) = (Vec::new(), Vec::<(Term, Term)>::new());
    let premises = std::mem::take(&mut logic.premises);
    for var in open_sizes(subjects) {
        let (Value::Word(term), ty) = (launches.variables[var.index()], subjects[0].facts.vars[var.index()].ty) else {
            return Ok(None);
        };
        let mut liked = match () {
            _ if is_of_block(subjects, var) => BLOCK_EXTENTS.to_vec(),
            _ if is_argument(subjects, var) => SIZES[number % SIZES.len()].to_vec(),
            _ => GRID_EXTENTS.to_vec(),
        };
        // Two sizes that are alike would hide a mix-up of the two.
        liked.sort_by_key(|bits| is_argument(subjects, var) && *bits != 0 && chosen.iter().any(|(_, own)| own == bits));
        let exact = liked.into_iter().map(|bits| Bounds::point(bits.into()));
        let ranges = [Bounds::new(1, 64), Bounds::new(0, 4096), Bounds::ANY];
        let found = exact.chain(ranges).find_map(|range| {
            let range = Some(range.meet(logic.terms.bounds(term))).filter(|range| range.low <= range.high)?;
            let mut pairs = pairs.clone();
            pairs.extend((range.low == range.high).then(|| (term, logic.terms.integer(range.low))));
            let mut facts: Vec<Term> =
                premises.iter().map(|&premise| logic.terms.substitute(premise, &pairs)).collect();
            facts.push(if range.low == range.high { TRUE } else { logic.terms.within(term, range) });
            let fact = logic.terms.all(&facts);
            let Answer::Possible(model) = logic.ask(fact, Products::Abstract, None) else { return None };
            let least = (range.low.max(1).min(range.high)) as u64 & ty.mask();
            if model.unknowns.contains(&term) { model.bits(&logic.terms, term, ty) } else { Some(least) }
        });
        let Some(bits) = found else { return Ok(None) };
        pairs.push((term, logic.terms.integer(if ty.bits() >= 32 { ty.signed(bits).into() } else { bits.into() })));
        chosen.push((var, bits));
    }
    Ok(Some(chosen))
}

pub const SAMPLES: usize = SIZES.len();
