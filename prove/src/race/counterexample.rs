//! Reads a launch out of the solver's model.

use std::collections::BTreeMap;

use cufix_ir::address::{self, BufferId, Region};
use cufix_ir::{Fill, LaunchFacts, Var, VarKind};

use super::pairs::{Pair, Side};
use super::trace::Trace;
use super::verdict::{Counterexample, Hazard};
use crate::logic::solver::{Model, Number};
use crate::logic::{AtomKind, Fact, Product, Range, Subterms, Terms};

/// For a variable that the model leaves free and the host code gives no hint for.
const SOME_SIZE: u64 = 64;

/// That the launch's variables and the iteration counts, where their ranges let them be large, are from 0 to `limit`.
pub fn sizes_within(terms: &mut Terms, subterms: &Subterms, limit: i128) -> Fact {
    let mut bounded = Vec::new();
    for &atom in &subterms.atoms {
        let bounds = terms.atom_attributes(atom).bounds;
        if terms.symbol_of(atom).is_some() && bounds.usual != bounds.sure {
            let size = terms.of_atom(atom);
            bounded.extend(Some(terms.within(size, Range::new(0, limit))).filter(|&fact| fact != Fact::FALSE));
        }
    }
    terms.all(&bounded)
}

/// What a model says of a launch.
pub struct Assignment {
    /// One for each variable of the launch facts; `None` where the model leaves it free.
    values: Vec<Option<i128>>,
    blocks: [u64; 2],
    fills: BTreeMap<BufferId, Fill>,
}

impl Assignment {
    pub fn read(trace: &mut Trace, model: &Model, pair: Pair) -> Assignment {
        let blocks = Side::BOTH.map(|side| trace.inputs.block.map(|index| trace.of_thread(pair, side, index)));
        let terms = &trace.cx.terms;
        let values = trace.inputs.vars.iter().map(|&var| model.integer(terms, var)).collect();
        let [width, height, _] = trace.inputs.launch.grid.map(|extent| model.integer(terms, extent).unwrap_or(1));
        let blocks = blocks.map(|index| index.map(|along| model.integer(terms, along).unwrap_or(0)));
        let mut fills = BTreeMap::new();
        for &atom in &model.atoms {
            if let AtomKind::Apply { symbol, args, .. } = terms.kind(atom)
                && trace.loads.contains(&symbol)
                && let Some(&(Product::ONE, start)) = terms.parts(args[0]).first()
                && let (Region::Buffer(buffer), _) = address::split(start as u64)
                && let Some(Number::Integer(contents)) = model.of_atom(atom)
            {
                fills.entry(buffer).or_insert(Fill::Value(contents as i64));
            }
        }
        Assignment { values, blocks: blocks.map(|[x, y, z]| (x + width * (y + height * z)) as u64), fills }
    }

    /// `facts` are the `index`th of the kernel's.
    pub fn completed(self, index: usize, facts: &LaunchFacts, hazard: Hazard) -> Counterexample {
        let values = all_values(facts, self.values);
        Counterexample { facts: index, values, blocks: self.blocks.to_vec(), fills: self.fills, hazard }
    }
}

/// Gives a plausible value to each variable that the model leaves free.
pub fn all_values(facts: &LaunchFacts, found: impl IntoIterator<Item = Option<i128>>) -> Vec<u64> {
    let value = |(var, found): (&Var, Option<i128>)| match (found, &var.kind) {
        (Some(value), _) => value as u64 & var.ty.mask(),
        (None, VarKind::Free) => var.hint.unwrap_or(var.ty.nearest(SOME_SIZE as f64)),
        (None, VarKind::OneOf(values)) => values.first().copied().unwrap_or_default(),
        (None, VarKind::Presence) => 1,
        (None, VarKind::Choice(_)) => 0,
        (None, VarKind::Function) => var.hint.unwrap_or(address::of_function(0)),
    };
    facts.vars.iter().zip(found).map(value).collect()
}
