//! Whether a launch that was recorded is one of those that some facts allow.

use std::collections::BTreeSet;

use cufix_ir::{ArgFact, BinOp, Expr, LaunchFacts, Ty, VarId, VarKind};

/// The most values that are tried for one launch.
const MAX_TRIES: usize = 300_000;

/// One line of the mock runtime's output.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Record {
    pub kernel: u64,
    grid: u64,
    block: [u64; 2],
    shared: u64,
    n: u64,
    pointers: [Pointer; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Pointer {
    /// 0 for null.
    buffer: u64,
    offset: u64,
    bytes: u64,
}

impl Record {
    pub fn parse(line: &str) -> Record {
        let numbers: Vec<u64> = line.split(' ').map(|word| word.parse().unwrap()).collect();
        let pointers =
            [6, 9].map(|at| Pointer { buffer: numbers[at], offset: numbers[at + 1], bytes: numbers[at + 2] });
        let [kernel, grid, x, y, shared, n] = numbers[..6].try_into().unwrap();
        Record { kernel, grid, block: [x, y], shared, n, pointers }
    }

    /// `None` if the search for values of the unknowns was too long.
    pub fn is_covered_by(&self, facts: &LaunchFacts) -> Option<bool> {
        let Some(constraints) = self.constraints(facts) else { return Some(false) };
        let constraints = constraints.into_iter().map(|(expr, value)| (expr.vars(), expr, value)).collect();
        let domains = facts.vars.iter().map(|var| match &var.kind {
            VarKind::OneOf(values) => values.clone(),
            VarKind::Choice(count) => (0..*count).collect(),
            VarKind::Presence => vec![0, 1],
            // The x and y of a `dim3` may be one word.
            _ if var.ty == Ty::I64 => (0..=256).flat_map(|low| [low, low | 1 << 32, low | 2 << 32]).collect(),
            _ => (0..=256).collect(),
        });
        Search { domains: domains.collect(), values: vec![0; facts.vars.len()], tries: MAX_TRIES }.solve(constraints)
    }

    /// The value that each expression must have. `None` if the buffers are not as the facts say.
    fn constraints(&self, facts: &LaunchFacts) -> Option<Vec<(Expr, u64)>> {
        let [ArgFact::Scalar(id), ArgFact::Pointer(a), ArgFact::Pointer(b), ArgFact::Scalar(n)] = &facts.args[..]
        else {
            return None;
        };
        let dims =
            facts.grid.iter().chain(&facts.block).cloned().zip([self.grid, 1, 1, self.block[0], self.block[1], 1]);
        let mut constraints: Vec<(Expr, u64)> = dims.chain([(id.clone(), self.kernel), (n.clone(), self.n)]).collect();
        constraints.extend(facts.shared.clone().map(|shared| (shared, self.shared)));
        constraints.extend(facts.guards.iter().map(|(guard, _)| (guard.clone(), 1)));
        for (fact, real) in [a, b].into_iter().zip(self.pointers) {
            constraints.push((fact.present.clone(), (real.buffer != 0).into()));
            if let Some(bytes) = fact.bytes.clone().filter(|_| real.buffer != 0) {
                constraints.extend([(bytes, real.bytes), (fact.offset.clone(), real.offset)]);
            }
        }
        let [first, second] = self.pointers;
        if first.buffer == 0 || second.buffer == 0 {
            return Some(constraints);
        } else if a.buffer != b.buffer {
            // The pointers of a launch out of sight are taken to be distinct.
            return (first.buffer != second.buffer || facts.location.is_none()).then_some(constraints);
        }
        // At a distance that nothing limits, they may as well be two buffers.
        if (&a.offset.vars() ^ &b.offset.vars()).iter().any(|var| facts.vars[var.index()].name.starts_with("distance"))
        {
            return Some(constraints);
        }
        let apart = Expr::binary(BinOp::Sub, Ty::I64, b.offset.clone(), a.offset.clone());
        constraints.push((apart, second.offset.wrapping_sub(first.offset)));
        (first.buffer == second.buffer).then_some(constraints)
    }
}

type Demand = (BTreeSet<VarId>, Expr, u64);

struct Search {
    domains: Vec<Vec<u64>>,
    values: Vec<u64>,
    tries: usize,
}

impl Search {
    /// Each constraint comes with its unknowns that have no value yet. Those that share none are met apart.
    fn solve(&mut self, mut constraints: Vec<Demand>) -> Option<bool> {
        if constraints
            .extract_if(.., |(open, ..)| open.is_empty())
            .any(|(_, expr, value)| expr.eval(&self.values) != value)
        {
            return Some(false);
        }
        while let Some((open, ..)) = constraints.iter().min_by_key(|(open, ..)| open.len()) {
            let (var, mut tied, mut group) = (*open.first()?, open.clone(), Vec::new());
            while let Some(at) = constraints.iter().position(|(open, ..)| !open.is_disjoint(&tied)) {
                let (mut open, expr, value) = constraints.swap_remove(at);
                tied.extend(&open);
                open.remove(&var);
                group.push((open, expr, value));
            }
            if !self.try_each(var, &group)? {
                return Some(false);
            }
        }
        Some(true)
    }

    fn try_each(&mut self, var: VarId, constraints: &[Demand]) -> Option<bool> {
        for value in self.domains[var.index()].clone() {
            (self.values[var.index()], self.tries) = (value, self.tries.checked_sub(1)?);
            if self.solve(constraints.to_vec())? {
                return Some(true);
            }
        }
        Some(false)
    }
}
