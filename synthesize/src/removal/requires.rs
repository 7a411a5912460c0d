//! Finds a `requires` under which a barrier is proved idle for every caller.
//!
//! The conditions to choose from are what all the launches in sight have in common, and that a size is no less than the
//! block's width. If together they give a proof, each that the proof can do without is dropped.

use cufix_ir::{ArgFact, Compare, Expr, Kernel, LaunchFacts, Ty};
use cufix_prove::Pointers;

use super::candidates::Candidate;
use super::choice::{Chooser, Generality, insts_in};

/// Each condition costs a proof in each instantiation.
const MOST_PROOFS: usize = 16;

struct Condition {
    text: String,
    /// Over the variables of [`LaunchFacts::unknown`].
    holds: Expr,
}

/// The condition, as it would stand in the comment.
pub fn settling(chooser: &Chooser, chosen: &[&Candidate], barrier: &Candidate) -> Option<String> {
    let analyses = Vec::from_iter(barrier.copies.iter().map(|it| chooser.candidates.kernels[it.kernel].analysis));
    let kernel = &analyses[0].kernel;
    let types = |kernel: &Kernel| Vec::from_iter(kernel.params.iter().map(|it| it.ty));
    analyses
        .iter()
        .all(|it| it.kernel.location == kernel.location && types(&it.kernel) == types(kernel))
        .then_some(())?;
    let settles = |conditions: &[Condition]| {
        barrier.copies.iter().zip(&analyses).all(|(used, analysis)| {
            let mut facts = analysis.facts.clone();
            for own in &mut facts {
                own.preconditions.required.extend(conditions.iter().map(|it| it.holds.clone()));
            }
            let facts = chooser.launches(used.kernel, &facts, Generality::AnyCaller);
            let removed = insts_in(used.kernel, chosen, barrier);
            chooser.candidates.cache.idle(&analysis.kernel, &facts, &removed, Pointers::Distinct).is_proved()
        })
    };
    let mut kept = conditions(kernel, &Vec::from_iter(analyses.iter().flat_map(|it| &it.facts)));
    (kept.len() * analyses.len() <= MOST_PROOFS && settles(&kept)).then_some(())?;
    for at in (0..kept.len()).rev() {
        let condition = kept.remove(at);
        if !settles(&kept) {
            kept.insert(at, condition);
        }
    }
    (!kept.is_empty()).then(|| Vec::from_iter(kept.into_iter().map(|it| it.text)).join(" && "))
}

/// Those that ask the most of a caller come last.
fn conditions(kernel: &Kernel, launches: &[&LaunchFacts]) -> Vec<Condition> {
    let unknown = &LaunchFacts::unknown(kernel);
    let common = |part: &dyn Fn(&LaunchFacts) -> &Expr| {
        part(launches.first()?).constant().filter(|&value| launches.iter().all(|it| part(it).constant() == Some(value)))
    };
    let equal = |text: String, ty, part: &dyn Fn(&LaunchFacts) -> &Expr, value| Condition {
        text,
        holds: Expr::compare(Compare::Eq, ty, part(unknown).clone(), Expr::Const(value)),
    };
    let extents = |name: &str, part: fn(&LaunchFacts) -> &[Expr; 3]| {
        Vec::from_iter(["x", "y", "z"].iter().enumerate().filter_map(|(axis, letter)| {
            let value = common(&|it| &part(it)[axis])?;
            Some(equal(format!("{name}.{letter} == {value}"), Ty::I32, &|it| &part(it)[axis], value))
        }))
    };
    let (mut bounds, mut values) = (Vec::new(), Vec::new());
    for (index, param) in kernel.params.iter().enumerate().filter(|(_, it)| !it.name.is_empty()) {
        let (name, value) = (&param.name, common(&|it| argument(it, index)));
        match (param.ty, value) {
            (Ty::Ptr, Some(0)) => values.push(equal(format!("!{name}"), Ty::BOOL, &|it| argument(it, index), 0)),
            (Ty::Int(bits), Some(value)) if bits == 1 || value >> (bits - 1) == 0 => {
                values.push(equal(format!("{name} == {value}"), param.ty, &|it| argument(it, index), value));
            }
            (Ty::I32, None) => {
                let size = argument(unknown, index).clone();
                let holds = Expr::compare(Compare::SLe, Ty::I32, unknown.block[0].clone(), size);
                bounds.push(Condition { text: format!("{name} >= (int)blockDim.x"), holds });
            }
            _ => {}
        }
    }
    [extents("blockDim", |it| &it.block), bounds, values, extents("gridDim", |it| &it.grid)]
        .into_iter()
        .flatten()
        .collect()
}

/// A scalar's value, or whether a pointer is not null.
fn argument(facts: &LaunchFacts, index: usize) -> &Expr {
    match &facts.args[index] {
        ArgFact::Scalar(value) => value,
        ArgFact::Pointer(pointer) => &pointer.present,
    }
}
