//! The launch as terms: dimensions, indices and arguments, with what is known about them.
//!
//! A [`Case`] narrows the variables of the launch facts. Splitting a short list of block sizes into cases, and putting
//! in what a precondition pins down, turns most products of two unknowns into linear terms.

use std::collections::BTreeMap;

use cufix_ir::address::{self, BufferId};
use cufix_ir::{Expr, Kernel, LaunchFacts, PointerFact, Pure, Ty, Var, VarKind};

use crate::exec::{Binding, Context, Launch, Obstacle, Position, Word, default_sign, listed_values, range_of};
use crate::logic::{Bounds, Fact, Level, Range, Signature, Term, Terms, Variable};

const MOST_CASES: usize = 12;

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
                cases = cases.iter().flat_map(|case| values.iter().map(|&value| case.pinned(at, value))).collect();
            }
        }
        cases
    }

    pub fn narrow(&mut self, var: usize, allowed: Range) {
        self.0[var] = self.0[var].meet(allowed).unwrap_or(self.0[var]);
    }

    pub fn pinned(&self, var: usize, value: i128) -> Case {
        let mut case = self.clone();
        case.0[var] = Range::point(value);
        case
    }

    /// Takes the variable's highest bit to be clear.
    pub fn make_natural(&mut self, var: usize) {
        self.0[var].low = self.0[var].low.max(0).min(self.0[var].high);
    }

    /// With the bounds that `holds` puts on single variables.
    pub fn narrowed(&self, inputs: &Inputs, terms: &Terms, holds: Fact) -> Case {
        let mut case = self.clone();
        for (product, allowed) in terms.conjuncts(holds).iter().filter_map(|&fact| terms.as_bound(fact)) {
            if let Some(at) = inputs.vars.iter().position(|&var| terms.as_affine(var) == Some((1, product, 0))) {
                case.narrow(at, allowed);
            }
        }
        case
    }
}

fn listed(var: &Var) -> Option<Vec<i128>> {
    listed_values(var, MOST_CASES as u64)
}

fn whole_range(var: &Var) -> Range {
    let any = range_of(var.ty, default_sign(var.ty));
    match var.kind {
        VarKind::Choice(count) => Range::new(0, i128::from(count.max(1)) - 1),
        _ => listed(var).and_then(|values| values.into_iter().map(Range::point).reduce(Range::hull)).unwrap_or(any),
    }
}

pub struct Inputs {
    /// One for each variable of the launch facts.
    pub vars: Vec<Term>,
    pub launch: Launch<Word>,
    pub thread: [Term; 3],
    pub thread_variables: [Variable; 3],
    pub block: [Term; 3],
    pub shared_bytes: Term,
    /// Each pointer argument, and whether it is not null.
    presence: Vec<(Term, Fact)>,
    /// What holds for every thread of the launch.
    pub premises: Fact,
}

impl Inputs {
    pub fn new(cx: &mut Context, kernel: &Kernel, facts: &LaunchFacts, case: &Case) -> Result<Inputs, Obstacle> {
        let (premises, indices, starts, presence) = Default::default();
        let (mut binding, mut vars) = (Addresses { facts, premises, indices, starts, presence }, Vec::new());
        for (var, &range) in facts.vars.iter().zip(&case.0) {
            // A value that the host spells out is one that it uses, however large.
            let bounds = if matches!(var.kind, VarKind::OneOf(_)) { Bounds::of } else { Bounds::usually_small };
            let term = cx.terms.unknown(Signature::integer(&var.name, Level::Launch, bounds(range)), &[]);
            binding.premises.extend(listed(var).map(|values| cx.terms.one_of(term, values)));
            vars.push(term);
        }
        let words = Vec::from_iter(vars.iter().copied().map(Word::congruent));
        let launch = Launch::new(cx, kernel, facts, &words, &mut binding).map_err(Obstacle::OpaqueLaunch)?;
        let any_size = Signature::integer("shared_bytes", Level::Launch, Bounds::of(Range::unsigned(20)));
        let shared_bytes = launch.shared_bytes.map_or_else(|| cx.terms.unknown(any_size, &[]), |bytes| bytes.term);
        let indices = [Level::Thread, Level::Block].map(|it| std::array::from_fn(|axis| binding.indices[&it][axis]));
        let ([thread, block], thread_variables) = (indices.map(|axes| axes.map(|it| it.term)), indices[0]);
        let (premises, presence) = (cx.terms.all(&binding.premises), binding.presence);
        Ok(Inputs { vars, launch, thread, thread_variables, block, shared_bytes, presence, premises })
    }

    /// The indices that tell apart two threads which differ from this level on.
    pub fn indices(&self, level: Level) -> [Term; 3] {
        if level == Level::Thread { self.thread } else { self.block }
    }

    pub fn position(&self) -> Position<Word> {
        Position { thread: self.thread.map(Word::natural), block: self.block.map(Word::natural) }
    }

    /// That the pointer is not null, if it is exactly one of the arguments.
    pub fn presence_of(&self, pointer: Term) -> Option<Fact> {
        let mut matching = self.presence.iter().filter(|(address, _)| *address == pointer);
        matching.next().filter(|_| matching.next().is_none()).map(|&(_, is_present)| is_present)
    }
}

/// Binds each pointer to an address, and each extent to one atom with an index below it.
struct Addresses<'a> {
    facts: &'a LaunchFacts,
    premises: Vec<Fact>,
    indices: BTreeMap<Level, Vec<Variable>>,
    /// The low bits of each buffer's address. They are unknown, so nothing follows about its alignment.
    starts: BTreeMap<BufferId, Term>,
    presence: Vec<(Term, Fact)>,
}

impl Binding for Addresses<'_> {
    type Value = Word;

    fn assume(&mut self, _: &mut Context, premise: Fact) {
        self.premises.push(premise);
    }

    fn extent(&mut self, cx: &mut Context, expr: &Expr, value: Term, legal: Range, level: Level) -> Term {
        let (terms, is_open) = (&mut cx.terms, level == Level::Block && !is_spelt_out(self.facts, expr));
        let (range, bounds) =
            (terms.range(value).meet(legal).unwrap_or(legal), if is_open { Bounds::usually_small } else { Bounds::of });
        let [extent_name, index_name] =
            if level == Level::Block { ["gridDim", "blockIdx"] } else { ["blockDim", "threadIdx"] };
        let extent = match terms.range(value).within(legal) && terms.as_atom(value).is_some() {
            true => value,
            false => terms.unknown(Signature::integer(extent_name, Level::Launch, bounds(range)), &[]),
        };
        let index = terms.variable(Signature::integer(index_name, level, bounds(Range::new(0, range.high - 1))));
        self.premises.extend([terms.equal(extent, value), terms.within(value, legal), terms.less(index.term, extent)]);
        self.indices.entry(level).or_default().push(index);
        extent
    }

    fn pointer(&mut self, cx: &mut Context, fact: &PointerFact, offset: Term, is_present: Fact) -> Word {
        let low_bits = Signature::integer("start", Level::Launch, Bounds::of(Range::unsigned(30)));
        let start = *self.starts.entry(fact.buffer).or_insert_with(|| cx.terms.unknown(low_bits, &[]));
        let start = cx.terms.offset(start, address::of_buffer(fact.buffer).into());
        let address = cx.terms.add(start, offset);
        self.presence.push((address, is_present));
        Word::natural(address)
    }
}

/// Whether the host code gives each value that the expression can take.
fn is_spelt_out(facts: &LaunchFacts, expr: &Expr) -> bool {
    match expr {
        Expr::Const(_) => true,
        Expr::Var(var) => listed(&facts.vars[var.index()]).is_some(),
        Expr::Op(op, args) => {
            args.iter().skip(usize::from(matches!(op, Pure::Select(_)))).all(|arg| is_spelt_out(facts, arg))
        }
    }
}
