//! The launch as terms: dimensions, indices and arguments, with what is known about them.
//!
//! A [`Case`] narrows the variables of the launch facts. Splitting a short list of block sizes into cases, and putting
//! in what a precondition pins down, turns most products of two unknowns into linear terms.

use cufix_ir::address::{self, BufferId};
use cufix_ir::{ArgFact, Cast, Expr, Kernel, LaunchFacts, Pure, Ty, Var, VarKind};

use crate::term::{Bounds, Fact, FactKind, Level, Range, Term};
use crate::word::{Word, Words, default_sign, range_of, read_as};

const MOST_CASES: usize = 12;
const BLOCK_LIMITS: [i128; 3] = [1024, 1024, 64];
const GRID_LIMITS: [i128; 3] = [i32::MAX as i128, 65_535, 65_535];

/// A range for each variable of one launch's facts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Case(Vec<Range>);

impl Case {
    /// Cases that together cover the facts.
    pub fn all(facts: &LaunchFacts) -> Vec<Case> {
        let mut cases = vec![Case(facts.vars.iter().map(whole_range).collect())];
        let others = facts.exprs().flat_map(Expr::vars).filter(|var| facts.vars[var.index()].ty != Ty::BOOL);
        let in_block = facts.block_vars();
        for var in in_block.iter().copied().chain(others) {
            let at = var.index();
            let Some(values) = listed(&facts.vars[at]).filter(|_| cases[0].0[at].single().is_none()) else { continue };
            let most = if in_block.contains(&var) { MOST_CASES } else { MOST_CASES / 3 };
            if (1..=most).contains(&(cases.len() * values.len())) {
                let pinned = |case: &Case, value: i128| {
                    let mut case = case.clone();
                    case.0[at] = Range::point(value);
                    case
                };
                cases = cases.iter().flat_map(|case| values.iter().map(|&value| pinned(case, value))).collect();
            }
        }
        cases
    }

    /// Takes the variable's highest bit to be clear.
    pub fn make_natural(&mut self, var: usize) {
        self.0[var].low = self.0[var].low.max(0).min(self.0[var].high);
    }

    /// With the bounds that `holds` puts on single variables.
    pub fn narrowed(&self, inputs: &Inputs, words: &Words, holds: Fact) -> Case {
        let (mut case, terms) = (self.clone(), &words.terms);
        for &fact in terms.conjuncts(holds).iter() {
            let FactKind::AtMostZero(term) = terms.fact_kind(fact) else { continue };
            let Some((1, atom, offset)) = terms.as_linear(term) else { continue };
            if let Some(at) = inputs.vars.iter().position(|&var| terms.as_atom(var) == Some(atom)) {
                let Range { low, high } = case.0[at];
                let allowed = if fact.is_negated() { Range::new(1 - offset, high) } else { Range::new(low, -offset) };
                case.0[at] = case.0[at].meet(allowed).unwrap_or(case.0[at]);
            }
        }
        case
    }
}

fn listed(var: &Var) -> Option<Vec<i128>> {
    match &var.kind {
        VarKind::OneOf(values) => {
            Some(values.iter().map(|&bits| read_as(bits, var.ty, default_sign(var.ty))).collect())
        }
        VarKind::Choice(count) if *count <= MOST_CASES as u64 => Some((0..i128::from(*count)).collect()),
        _ => None,
    }
}

fn whole_range(var: &Var) -> Range {
    let any = range_of(var.ty, default_sign(var.ty));
    match var.kind {
        VarKind::Choice(count) => Range::new(0, i128::from(count.max(1)) - 1),
        _ => listed(var).and_then(|values| values.into_iter().map(Range::point).reduce(Range::hull)).unwrap_or(any),
    }
}

pub struct Inputs {
    pub vars: Vec<Term>,
    pub thread: [Term; 3],
    pub block: [Term; 3],
    pub block_dim: [Term; 3],
    pub grid_dim: [Term; 3],
    pub shared_bytes: Word,
    pub args: Vec<Word>,
    /// Each pointer argument, and whether it is not null.
    pub presence: Vec<(Term, Fact)>,
    /// What holds for every thread of the launch.
    pub premises: Fact,
}

impl Inputs {
    pub fn new(words: &mut Words, kernel: &Kernel, facts: &LaunchFacts, case: &Case) -> Inputs {
        let (mut vars, mut premises) = (Vec::new(), Vec::new());
        for (var, &range) in facts.vars.iter().zip(&case.0) {
            // A value that the host spells out is one that it uses, however large.
            let bounds = if matches!(var.kind, VarKind::OneOf(_)) { Bounds::of } else { Bounds::usually_small };
            let term = words.terms.unknown(Level::Launch, bounds(range), &[]);
            premises.extend(listed(var).map(|values| words.terms.one_of(term, values)));
            vars.push(term);
        }
        for (guard, _) in &facts.guards {
            let value = evaluate(words, &vars, guard, Ty::BOOL);
            premises.push(words.truth(value));
        }
        let mut axes = |dims: &[Expr; 3], limits: [i128; 3], level: Level| {
            let pairs = [0, 1, 2].map(|axis| {
                let value = evaluate(words, &vars, &dims[axis], Ty::I32);
                let value = words.read(value, Ty::I32, Cast::Signed);
                let terms = &mut words.terms;
                let legal = Range::new(1, limits[axis]);
                let range = terms.range(value).meet(legal).unwrap_or(legal);
                let bounds = if level == Level::Block && !is_spelt_out(facts, &dims[axis]) {
                    Bounds::usually_small
                } else {
                    Bounds::of
                };
                let extent = match terms.range(value).within(legal) && terms.as_atom(value).is_some() {
                    true => value,
                    false => terms.unknown(Level::Launch, bounds(range), &[]),
                };
                let index = terms.unknown(level, bounds(Range::new(0, range.high - 1)), &[]);
                premises.extend([terms.equal(extent, value), terms.less(index, extent)]);
                (extent, index)
            });
            (pairs.map(|(extent, _)| extent), pairs.map(|(_, index)| index))
        };
        let (block_dim, thread) = axes(&facts.block, BLOCK_LIMITS, Level::Thread);
        let (grid_dim, block) = axes(&facts.grid, GRID_LIMITS, Level::Block);
        let plane = words.terms.mul(block_dim[0], block_dim[1]);
        let threads = words.terms.mul(plane, block_dim[2]);
        premises.push(words.terms.between(threads, 1, BLOCK_LIMITS[0]));

        let shared_bytes = match &facts.shared {
            Some(bytes) => evaluate(words, &vars, bytes, Ty::I64),
            None => Word::natural(words.terms.unknown(Level::Launch, Bounds::of(Range::unsigned(20)), &[])),
        };
        // The low bits of a buffer's address are unknown, so nothing follows about its alignment.
        let mut starts = std::collections::BTreeMap::<BufferId, Term>::new();
        let (mut args, mut presence) = (Vec::new(), Vec::new());
        for (arg, param) in facts.args.iter().zip(&kernel.params) {
            args.push(match arg {
                ArgFact::Scalar(value) => evaluate(words, &vars, value, param.ty),
                ArgFact::Pointer(pointer) => {
                    let low_bits = || words.terms.unknown(Level::Launch, Bounds::of(Range::unsigned(30)), &[]);
                    let start = *starts.entry(pointer.buffer).or_insert_with(low_bits);
                    let start = words.terms.offset(start, address::of_buffer(pointer.buffer).into());
                    let offset = evaluate(words, &vars, &pointer.offset, Ty::I64);
                    let offset = words.read(offset, Ty::I64, Cast::Signed);
                    let present = evaluate(words, &vars, &pointer.present, Ty::BOOL);
                    let address = words.terms.add(start, offset);
                    presence.push((address, words.truth(present)));
                    Word::natural(address)
                }
            });
        }
        let premises = words.terms.all(&premises);
        Inputs { vars, thread, block, block_dim, grid_dim, shared_bytes, args, presence, premises }
    }
}

/// Whether the host code gives each value that the expression can take.
fn is_spelt_out(facts: &LaunchFacts, expr: &Expr) -> bool {
    match expr {
        Expr::Const(_) => true,
        Expr::Var(var) => listed(&facts.vars[var.index()]).is_some(),
        Expr::Op(op, args) => {
            let values = args.iter().skip(usize::from(matches!(op, Pure::Select(_))));
            { values }.all(|arg| is_spelt_out(facts, arg))
        }
    }
}

fn evaluate(words: &mut Words, vars: &[Term], expr: &Expr, ty: Ty) -> Word {
    match expr {
        Expr::Const(bits) => words.constant(*bits, ty),
        Expr::Var(var) => Word::congruent(vars[var.index()]),
        Expr::Op(op, args) => {
            let args: Vec<Word> =
                (0..).zip(&args[..]).map(|(at, arg)| evaluate(words, vars, arg, op.operand(at))).collect();
            words.apply(*op, &args)
        }
    }
}
