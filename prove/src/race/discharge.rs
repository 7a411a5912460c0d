//! Puts obligations to the solver.
//!
//! One goes to linear arithmetic first, unless it has a bitwise operation on two unknowns; then it goes to bit-vectors
//! first. Other methods get it until one gives an answer that is sure.

use rustc_hash::{FxHashMap, FxHashSet};

use super::counterexample::{self, Assignment};
use super::loop_lemmas::Loops;
use super::obligation::{Obligation, Property};
use super::trace::Trace;
use crate::logic::solver::{Answer, Method, Query, in_fresh_context};
use crate::logic::{AtomKind, Fact};

const WORK_PER_QUERY: u64 = 200_000;
const REFINEMENTS: usize = 4;
/// The sizes in a counterexample are kept below the first of these if they can be, and then below the second.
const SIMULABLE: [i128; 2] = [1 << 21, 1 << 11];

/// How much to find out about the obligations that are not proved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// One check of the first, by one method.
    Minimal,
    /// Whether there is one.
    First,
    /// Up to this many, each with values small enough to simulate where there are such.
    Examples(usize),
}

pub struct Unproved {
    pub property: Property,
    /// `None` if the budget ran out.
    pub assignment: Option<Assignment>,
    /// It mentions a value that a loop's invariant could say more of.
    pub has_loop_values: bool,
    /// The solver found no exact answer.
    pub is_inexact: bool,
}

/// Empty if all are proved.
pub fn discharge(trace: &mut Trace, obligations: &[Obligation], effort: Effort) -> Vec<Unproved> {
    if obligations.is_empty() {
        return Vec::new();
    }
    let most = if let Effort::Examples(most) = effort { most } else { 1 };
    in_fresh_context(|| {
        let (mut unproved, mut asked, mut cores) = (Vec::<Unproved>::new(), FxHashSet::default(), FxHashMap::default());
        for obligation in obligations {
            if unproved.iter().all(|it| it.property != obligation.property)
                && asked.insert(obligation.violation)
                && !is_proved_by_core(trace, obligation, &mut cores)
            {
                unproved.extend(attempt(trace, obligation, effort));
            }
            if unproved.len() >= most || unproved.last().is_some_and(|it| it.assignment.is_none()) {
                break;
            }
        }
        unproved
    })
}

/// Tries a race without the conditions on symbols that its addresses do not mention. Many races share that core, so
/// `cores` keeps whether each is unsatisfiable.
fn is_proved_by_core(trace: &mut Trace, obligation: &Obligation, cores: &mut FxHashMap<Fact, bool>) -> bool {
    let Some(overlap) = obligation.overlap else { return false };
    let (indices, terms) = (trace.inputs.indices(obligation.pair.level()), &mut trace.cx.terms);
    let mut relevant = FxHashSet::from_iter(terms.symbols_in_fact(overlap));
    relevant.extend(indices.into_iter().flat_map(|index| terms.symbols_in(index)));
    let is_relevant = |&fact: &Fact| terms.symbols_in_fact(fact).iter().all(|symbol| relevant.contains(symbol));
    let kept = Vec::from_iter(terms.conjuncts(obligation.violation).iter().copied().filter(is_relevant));
    let core = Obligation { violation: terms.all(&kept), ..*obligation };
    if core.violation != obligation.violation {
        cores.entry(core.violation).or_insert_with(|| attempt(trace, &core, Effort::Minimal).is_none());
    }
    cores.get(&core.violation) == Some(&true)
}

/// `None` if it is proved.
fn attempt(trace: &mut Trace, obligation: &Obligation, effort: Effort) -> Option<Unproved> {
    let Obligation { violation, pair, property, .. } = *obligation;
    let (loops, is_divergence) =
        (Loops { summaries: &trace.summaries, unfinished: &[] }, matches!(property, Property::Convergent(_)));
    let (mut facts, subterms) = loops.with_lemmas(&mut trace.cx.terms, violation, pair, is_divergence);
    facts.extend(trace.distinct_tickets(&subterms, pair));
    let limits = SIMULABLE.into_iter().filter(|_| matches!(effort, Effort::Examples(_)));
    let preferences =
        &Vec::from_iter(limits.map(|it| counterexample::sizes_within(&mut trace.cx.terms, &subterms, it)));
    let has_bits = subterms.atoms.iter().any(|&atom| matches!(trace.cx.terms.kind(atom), AtomKind::Bitwise(..)));
    let (mut found, mut is_inexact) = (None, true);
    for (method, seeks_example) in steps(has_bits, trace.cx.terms.is_nonlinear(violation)) {
        let query = Query::new(&facts, method, WORK_PER_QUERY);
        let query = match effort {
            Effort::Minimal => query,
            // Only a model that is exact can end the search for a proof.
            _ if !seeks_example => Query { refinements: 1, ..query },
            _ => Query { refinements: REFINEMENTS, preferences, ..query },
        };
        if !is_inexact && !seeks_example {
            continue;
        }
        match trace.cx.solver.check(&mut trace.cx.terms, query) {
            Answer::Unsat => return None,
            Answer::Sat(model) if !model.is_approximate && (!has_bits || method == Method::BitVectors) => {
                (found, is_inexact) = (Some(model), false);
                if seeks_example || preferences.is_empty() {
                    break;
                }
            }
            Answer::Sat(model) if seeks_example && !model.is_approximate => {
                found = Some(model);
                break;
            }
            Answer::Sat(model) => found = found.or(Some(model)),
            Answer::Unknown => {}
            Answer::Unsuitable => continue,
        }
        if effort == Effort::Minimal {
            break;
        }
    }
    let has_loop_values = subterms.symbols(&trace.cx.terms).any(|symbol| trace.loop_values.contains(&symbol));
    let assignment = found.map(|model| Assignment::read(trace, &model, pair));
    Some(Unproved { property, assignment, has_loop_values, is_inexact })
}

/// The methods in the order to try them, each with whether it also works at a counterexample, which costs far more.
fn steps(has_bits: bool, is_nonlinear: bool) -> Vec<(Method, bool)> {
    use Method::{BitVectors, Factoring, Splitting};
    match (has_bits, is_nonlinear) {
        (true, _) => vec![(BitVectors, true), (Factoring, false), (Splitting, false), (Factoring, true)],
        (false, true) => vec![(Factoring, false), (Splitting, false), (Factoring, true), (BitVectors, true)],
        (false, false) => vec![(Factoring, true), (BitVectors, true)],
    }
}
