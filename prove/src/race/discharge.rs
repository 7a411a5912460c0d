//! Puts obligations to the solver.
//!
//! One goes to linear arithmetic first, unless it has a bitwise operation on two unknowns; then it goes to bit-vectors
//! first. The other gets it if the first gives no answer that is sure.

use rustc_hash::{FxHashMap, FxHashSet};

use super::counterexample::{self, Assignment};
use super::loop_lemmas::with_loop_lemmas;
use super::obligation::{Obligation, Property};
use super::trace::Trace;
use crate::logic::solver::{Answer, Method, Query, in_fresh_context};
use crate::logic::{AtomKind, Fact, Subterms};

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
    let (facts, subterms) = with_loop_lemmas(trace, obligation);
    let limits = SIMULABLE.into_iter().filter(|_| matches!(effort, Effort::Examples(_)));
    let preferences =
        &Vec::from_iter(limits.map(|it| counterexample::sizes_within(&mut trace.cx.terms, &subterms, it)));
    let refinements = if effort == Effort::Minimal { 0 } else { REFINEMENTS };
    let mut found = None;
    for method in methods(trace, &subterms) {
        let query = Query { refinements, preferences, ..Query::new(&facts, method, WORK_PER_QUERY) };
        match trace.cx.solver.check(&mut trace.cx.terms, query) {
            Answer::Unsat => return None,
            Answer::Sat(model) if !model.is_approximate || effort == Effort::Minimal => {
                found = Some(model);
                break;
            }
            Answer::Sat(model) => found = found.or(Some(model)),
            Answer::Unknown if effort == Effort::Minimal => break,
            Answer::Unknown | Answer::Unsuitable => {}
        }
    }
    let assignment = found.map(|model| Assignment::read(trace, &model, obligation.pair));
    Some(Unproved { property: obligation.property, assignment })
}

fn methods(trace: &Trace, subterms: &Subterms) -> [Method; 2] {
    match subterms.atoms.iter().any(|&atom| matches!(trace.cx.terms.kind(atom), AtomKind::Bitwise(..))) {
        true => [Method::BitVectors, Method::Factoring],
        false => [Method::Factoring, Method::BitVectors],
    }
}
