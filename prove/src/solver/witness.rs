//! Reads a launch out of the solver's model.

use std::collections::BTreeMap;

use cufix_ir::Fill;
use cufix_ir::address::{self, BufferId, Region};
use z3::Solver;
use z3::ast::Int;

use super::encode::{Encoder, within};
use crate::term::{AtomKind, Contents, Product, Range, Term};
use crate::threads::{Apart, Side};
use crate::trace::Trace;

#[derive(Clone, Debug)]
pub struct Witness {
    /// One for each variable of the launch facts; `None` where the question leaves it free.
    pub values: Vec<Option<i128>>,
    pub blocks: Vec<u64>,
    pub fills: BTreeMap<BufferId, Fill>,
}

pub fn value(model: &z3::Model, term: &Int) -> Option<i128> {
    let value = model.eval(term, true)?;
    value.as_i64().map(i128::from).or_else(|| value.as_u64().map(i128::from))
}

/// Keeps the launch's variables and the round numbers below `limit`, where their ranges allow.
pub fn keep_small(solver: &Solver, encoder: &mut Encoder, trace: &Trace, contents: &Contents, limit: i128) {
    let terms = &trace.words.terms;
    for &atom in &contents.atoms {
        let bounds = terms.atom_traits(atom).bounds;
        if matches!(terms.kind(atom), AtomKind::Unknown { .. })
            && bounds.usual != bounds.sure
            && let Some(small) = bounds.sure.meet(Range::new(0, limit))
        {
            solver.assert(within(&encoder.atom(terms, atom), small));
        }
    }
}

impl Witness {
    pub fn read(
        solver: &Solver,
        encoder: &mut Encoder,
        trace: &mut Trace,
        apart: Apart,
        contents: &Contents,
    ) -> Option<Witness> {
        let model = solver.get_model()?;
        let blocks =
            [Side::First, Side::Second].map(|side| trace.inputs.block.map(|index| trace.of_thread(apart, side, index)));
        let terms = &trace.words.terms;
        let mut of = |term: Term| match terms.as_atom(term) {
            Some(atom) => contents.atoms.contains(&atom).then(|| value(&model, &encoder.atom(terms, atom))).flatten(),
            None => terms.value(term),
        };
        let values = trace.inputs.vars.iter().map(|&var| of(var)).collect();
        let [width, height, _] = trace.inputs.grid_dim.map(|extent| of(extent).unwrap_or(1));
        let linear = blocks
            .map(|index| index.map(|at| of(at).unwrap_or(0)))
            .map(|[x, y, z]| (x + width * (y + height * z)) as u64);
        let mut fills = BTreeMap::new();
        for &atom in &contents.atoms {
            if let AtomKind::Unknown { symbol, args, .. } = terms.kind(atom)
                && trace.loads.contains(&symbol)
                && let Some(&(Product::ONE, start)) = terms.parts(args[0]).first()
                && let (Region::Buffer(buffer), _) = address::split(start as u64)
                && let Some(contents) = value(&model, &encoder.atom(terms, atom))
            {
                fills.entry(buffer).or_insert(Fill::Value(contents as i64));
            }
        }
        Some(Witness { values, blocks: linear.to_vec(), fills })
    }
}
