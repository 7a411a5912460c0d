//! Asks the solver for a launch that meets a set of launch facts, whatever the kernel does.

use cufix_ir::{Kernel, LaunchFacts, VarKind};

use super::counterexample::all_values;
use super::inputs::{Case, Inputs};
use crate::exec::{Context, Overflow, SideConditions};
use crate::logic::Range;
use crate::logic::solver::{Answer, Method, Query, Solver, in_fresh_context};

const WORK_PER_QUERY: u64 = 200_000;
const BUDGET: u64 = 1_000_000;
const REFINEMENTS: usize = 8;
/// Sizes are kept within each of these in turn, while that is possible: small enough to simulate, and not trivial.
const PREFERRED: [(i128, i128); 4] = [(0, 1 << 21), (1, 1 << 21), (1, 1 << 12), (4, 1 << 12)];

/// A value for each variable. `None` if there is no such launch, or the budget ran out.
pub fn any_launch(kernel: &Kernel, facts: &LaunchFacts) -> Option<Vec<u64>> {
    let mut budget = BUDGET;
    Case::all(facts).into_iter().find_map(|case| {
        let mut cx = Context::new(Overflow::UsuallyAbsent, SideConditions::Simplified, Solver::default());
        let inputs = Inputs::new(&mut cx, kernel, facts, &case).ok()?;
        let free =
            inputs.vars.iter().zip(&facts.vars).filter(|(_, var)| var.kind == VarKind::Free && var.ty.bits() > 8);
        let sizes = Vec::from_iter(free.filter(|(_, var)| !var.ty.is_float()).map(|(&size, _)| size));
        let preferences = &PREFERRED.map(|(low, high)| {
            let bounded = Vec::from_iter(sizes.iter().map(|&size| cx.terms.within(size, Range::new(low, high))));
            cx.terms.all(&bounded)
        });
        cx.solver.budget = budget;
        let found = in_fresh_context(|| {
            [Method::Factoring, Method::BitVectors, Method::Nonlinear].into_iter().find_map(|method| {
                let premises = [inputs.premises];
                let query =
                    Query { refinements: REFINEMENTS, preferences, ..Query::new(&premises, method, WORK_PER_QUERY) };
                let Answer::Sat(model) = cx.solver.check(&mut cx.terms, query) else { return None };
                let values = all_values(facts, inputs.vars.iter().map(|&var| model.integer(&cx.terms, var)));
                facts.launch(&values).map(|_| values)
            })
        });
        budget = cx.solver.budget;
        found
    })
}
