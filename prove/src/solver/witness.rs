//! Reads a launch out of the solver's model.

use std::collections::BTreeMap;

use cufix_ir::Fill;
use cufix_ir::address::{self, BufferId, Region};

use super::Encoding;
use crate::term::{Atom, AtomKind, Contents, Fact, Product, Term, Terms};
use crate::threads::{Apart, Side};
use crate::trace::Trace;

#[derive(Clone, Debug)]
pub struct Witness {
    /// One for each variable of the launch facts; `None` where the question leaves it free.
    pub values: Vec<Option<i128>>,
    pub blocks: Vec<u64>,
    pub fills: BTreeMap<BufferId, Fill>,
    /// Of the sizes and round numbers; a negative one counts as huge.
    pub largest: i128,
}

/// The launch's variables and the round numbers, where their ranges let them be large.
fn sizes(terms: &Terms, contents: &Contents) -> Vec<Atom> {
    let is_size = |&atom: &Atom| {
        let bounds = terms.atom_traits(atom).bounds;
        matches!(terms.kind(atom), AtomKind::Unknown { .. }) && bounds.usual != bounds.sure
    };
    contents.atoms.iter().copied().filter(is_size).collect()
}

pub fn kept_small(terms: &mut Terms, contents: &Contents, limit: i128) -> Fact {
    let bounded = sizes(terms, contents).into_iter().map(|atom| {
        let size = terms.of_atom(atom);
        terms.between(size, 0, limit)
    });
    let bounded: Vec<Fact> = bounded.filter(|&fact| fact != Fact::FALSE).collect();
    terms.all(&bounded)
}

impl Witness {
    pub(super) fn read(
        model: &z3::Model,
        encoding: &mut dyn Encoding,
        trace: &mut Trace,
        apart: Apart,
        contents: &Contents,
    ) -> Witness {
        let blocks =
            [Side::First, Side::Second].map(|side| trace.inputs.block.map(|index| trace.of_thread(apart, side, index)));
        let terms = &trace.words.terms;
        let mut of = |term: Term| match terms.as_atom(term) {
            Some(atom) => contents.atoms.contains(&atom).then(|| encoding.value(terms, model, atom)).flatten(),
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
                && let Some(contents) = encoding.value(terms, model, atom)
            {
                fills.entry(buffer).or_insert(Fill::Value(contents as i64));
            }
        }
        let sizes =
            sizes(terms, contents).into_iter().map(|atom| encoding.value(terms, model, atom).filter(|&size| size >= 0));
        let largest = sizes.map(|size| size.unwrap_or(i128::MAX)).max().unwrap_or(0);
        Witness { values, blocks: linear.to_vec(), fills, largest }
    }
}
