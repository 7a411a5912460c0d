//! Weighted set cover, solved exactly by Z3's optimiser.

use std::collections::BTreeSet;

use z3::ast::Bool;
use z3::{Optimize, Params, SatResult};

use super::check::in_fresh_context;

const WORK_LIMIT: u32 = 20_000_000;

/// The items of least total weight such that each clause holds one of them, in rising order.
///
/// Items are indices into `weights`. Ties go to fewer items, then to earlier ones. `None` if a clause is empty, or
/// if the solver's budget runs out.
pub fn cheapest_cover(weights: &[u64], clauses: &[Vec<usize>]) -> Option<Vec<usize>> {
    let clauses: BTreeSet<BTreeSet<usize>> = clauses.iter().map(|clause| clause.iter().copied().collect()).collect();
    match clauses.len() {
        0 => Some(Vec::new()),
        1 => clauses.first()?.iter().min_by_key(|&&item| weights[item]).map(|&item| vec![item]),
        _ => in_fresh_context(|| optimise(weights, &clauses)),
    }
}

fn optimise(weights: &[u64], clauses: &BTreeSet<BTreeSet<usize>>) -> Option<Vec<usize>> {
    let items: BTreeSet<usize> = clauses.iter().flatten().copied().collect();
    let chosen = |item: usize| Bool::new_const(item as u32);
    let optimiser = Optimize::new();
    let mut params = Params::new();
    params.set_u32("rlimit", WORK_LIMIT);
    optimiser.set_params(&params);
    for clause in clauses {
        optimiser.assert(&Bool::or(&clause.iter().map(|&item| chosen(item)).collect::<Vec<_>>()));
    }
    // One objective, in which each criterion outweighs the sum of all later ones.
    let count = items.len() as u128;
    for (rank, &item) in (0..).zip(&items) {
        let cost = (u128::from(weights[item]) * (count + 1) + 1) * count * count + rank;
        optimiser.assert_soft(&chosen(item).not(), cost, None);
    }
    let model = (optimiser.check(&[]) == SatResult::Sat).then(|| optimiser.get_model())??;
    let is_chosen = |&item: &usize| model.eval(&chosen(item), true).and_then(|value| value.as_bool()) == Some(true);
    Some(items.into_iter().filter(is_chosen).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_shared_item_wins_only_while_it_is_cheaper() {
        let clauses = [vec![0, 1], vec![1, 2]];
        assert_eq!(cheapest_cover(&[2, 3, 2], &clauses), Some(vec![1]));
        assert_eq!(cheapest_cover(&[2, 5, 2], &clauses), Some(vec![0, 2]));
    }

    #[test]
    fn ties_go_to_fewer_and_then_to_earlier_items() {
        assert_eq!(cheapest_cover(&[1, 1, 2], &[vec![0, 2], vec![1, 2]]), Some(vec![2]));
        assert_eq!(cheapest_cover(&[0; 4], &[vec![1, 0], vec![3, 2]]), Some(vec![0, 2]));
    }

    #[test]
    fn an_empty_clause_has_no_cover() {
        assert_eq!(cheapest_cover(&[1], &[vec![0], vec![]]), None);
        assert_eq!(cheapest_cover(&[1], &[]), Some(vec![]));
    }
}
