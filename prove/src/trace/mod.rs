//! Runs a kernel once, symbolically, for one arbitrary thread.
//!
//! Blocks are taken in layout order, each under the condition that the thread gets there, so there is one pass and no
//! forking of paths. A value inside a loop is the value that it has if the thread begins that round.
//! Blind spots: the contents of memory are unknown, and so is whatever comes from another lane.

mod event;
mod instruction;
mod loops;
mod slice;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use cufix_ir::{BlockId, Edge, InstId, Kernel, Operand, Reg, Terminator, Ty};
pub use event::{Access, Action, Area, Event, Summary};
pub use slice::Slice;

use crate::inputs::{Case, Inputs};
use crate::regions::Regions;
use crate::term::{Bounds, Contents, Fact, Level, Symbol, Term};
use crate::word::{Overflow, Word, Words, default_sign, range_of};

const MOST_WORK: u64 = 6_000_000;
const MOST_EVENTS: usize = 6_000;

/// What to trace.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub regions: Regions<'a>,
    pub slice: &'a Slice,
    pub overflow: Overflow,
    pub watched: Option<InstId>,
}

pub struct Trace {
    pub words: Words,
    pub inputs: Inputs,
    pub events: Vec<Event>,
    pub summaries: Vec<Summary>,
    /// The functions that give an integer in memory from its address, their first argument.
    pub loads: BTreeSet<Symbol>,
    /// The variables of the launch whose highest bit is taken to be clear.
    pub assumed_natural: Vec<usize>,
}

/// One way into a block.
struct Arrival {
    guard: Fact,
    moves: Vec<(Reg, Word)>,
}

type Arrivals = BTreeMap<BlockId, Vec<Arrival>>;

struct Walker<'a> {
    subject: Subject<'a>,
    kernel: &'a Kernel,
    trace: Trace,
    registers: Vec<Option<Word>>,
    /// Whether the thread begins the current round of each loop that is being walked.
    context: Fact,
    loops: Arc<[usize]>,
    rounds: Vec<Term>,
}

impl Trace {
    /// The error says what has no model.
    pub fn new(subject: Subject, case: &Case) -> Result<Trace, String> {
        let mut first = Trace::walk(subject, case)?;
        let mut holds = vec![first.inputs.premises];
        for event in first.events.iter().filter(|event| event.guard == Fact::TRUE) {
            match event.action {
                Action::Assume(fact) => holds.push(fact),
                _ => break,
            }
        }
        let holds = first.words.terms.all(&holds);
        let mut narrowed = case.narrowed(&first.inputs, &first.words, holds);
        let strides = if subject.overflow == Overflow::UsuallyAbsent { first.unsigned_strides() } else { Vec::new() };
        strides.iter().for_each(|&var| narrowed.make_natural(var));
        let trace = if narrowed == *case { first } else { Trace::walk(subject, &narrowed)? };
        Ok(Trace { assumed_natural: strides, ..trace })
    }

    /// The variables that multiply an index and are read as unsigned. With the highest bit set they would overflow.
    fn unsigned_strides(&self) -> Vec<usize> {
        let (terms, mut contents) = (&self.words.terms, Contents::default());
        for event in &self.events {
            if let Action::Access(Access { area: Area::Bytes { address, .. }, .. }) = event.action {
                contents.add_term(terms, address);
            }
        }
        let is_stride = |atom| contents.products.iter().any(|&product| terms.factors(product).contains(&atom));
        let is_wanted = |&var: &usize| {
            terms
                .as_atom(self.inputs.vars[var])
                .is_some_and(|atom| self.words.read_unsigned.contains(&atom) && is_stride(atom))
        };
        (0..self.inputs.vars.len()).filter(is_wanted).collect()
    }

    fn walk(subject: Subject, case: &Case) -> Result<Trace, String> {
        let Regions { kernel, facts, .. } = subject.regions;
        let mut words = Words::new(subject.overflow);
        let inputs = Inputs::new(&mut words, kernel, facts, case);
        let mut walker = Walker {
            subject,
            kernel,
            trace: Trace {
                words,
                inputs,
                events: Vec::new(),
                summaries: Vec::new(),
                loads: BTreeSet::new(),
                assumed_natural: Vec::new(),
            },
            registers: vec![None; kernel.registers.len()],
            context: Fact::TRUE,
            loops: [].into(),
            rounds: Vec::new(),
        };
        walker.walk(BlockId(0), BlockId(kernel.blocks.len() as u32), false)?;
        Ok(walker.trace)
    }
}

impl Walker<'_> {
    /// Runs from `first` up to `end`, and gives the ways on. `is_body` if `first` heads the loop that is being run.
    fn walk(&mut self, first: BlockId, end: BlockId, is_body: bool) -> Result<Arrivals, String> {
        let mut pending = Arrivals::from([(first, vec![Arrival { guard: Fact::TRUE, moves: Vec::new() }])]);
        while let Some(entry) = pending.first_entry().filter(|entry| *entry.key() < end) {
            let (block, arrivals) = entry.remove_entry();
            let Arrival { guard, moves } = self.merge(arrivals);
            self.assign(&moves);
            let headed = self.kernel.loops.iter().position(|it| it.header == block);
            let onward = match headed.filter(|_| !(is_body && block == first)) {
                Some(index) => self.run_loop(index, guard)?,
                None => self.run_block(block, guard),
            };
            for (to, arrival) in onward.into_iter().filter(|(_, arrival)| arrival.guard != Fact::FALSE) {
                pending.entry(to).or_default().push(arrival);
            }
            if self.trace.words.terms.work > MOST_WORK || self.trace.events.len() > MOST_EVENTS {
                return Err("the kernel is too large for the prover's budget".to_owned());
            }
        }
        Ok(pending)
    }

    fn merge(&mut self, arrivals: Vec<Arrival>) -> Arrival {
        let words = &mut self.trace.words;
        let guards: Vec<Fact> = arrivals.iter().map(|arrival| arrival.guard).collect();
        let (_, distinctions) = words.terms.factor(&guards);
        let mut merged = BTreeMap::<Reg, Word>::new();
        for (arrival, &distinction) in arrivals.iter().zip(&distinctions).rev() {
            for &(reg, value) in &arrival.moves {
                let ty = self.kernel.registers[reg.index()];
                merged
                    .entry(reg)
                    .and_modify(|other| *other = words.choose(distinction, value, *other, ty))
                    .or_insert(value);
            }
        }
        Arrival { guard: words.terms.any(&guards), moves: merged.into_iter().collect() }
    }

    fn assign(&mut self, moves: &[(Reg, Word)]) {
        moves.iter().for_each(|&(reg, value)| self.registers[reg.index()] = Some(value));
    }

    fn run_block(&mut self, id: BlockId, guard: Fact) -> Vec<(BlockId, Arrival)> {
        let block = self.kernel.block(id);
        let absolute = self.trace.words.terms.all(&[self.context, guard]);
        if absolute != Fact::FALSE {
            (0..block.insts.len() as u32).for_each(|index| self.run(InstId { block: id, index }, absolute));
        }
        match &block.end {
            Terminator::Jump(edge) => vec![self.follow(edge, guard)],
            Terminator::Branch(condition, edges) => {
                let condition = self.value(*condition, Ty::BOOL);
                let condition = self.trace.words.truth(condition);
                let doomed = edges.each_ref().map(|edge| self.subject.slice.doomed[edge.to.index()]);
                if doomed[0] != doomed[1] {
                    let end = InstId { block: id, index: block.insts.len() as u32 };
                    self.record(end, Action::Assume(condition.negated_if(doomed[0])), absolute);
                    return vec![self.follow(&edges[usize::from(doomed[0])], guard)];
                }
                let guards = [condition, !condition].map(|side| self.trace.words.terms.all(&[guard, side]));
                edges.iter().zip(guards).map(|(edge, guard)| self.follow(edge, guard)).collect()
            }
            Terminator::Exit | Terminator::Trap => Vec::new(),
        }
    }

    fn follow(&mut self, edge: &Edge, guard: Fact) -> (BlockId, Arrival) {
        let (needed, types) = (&self.subject.slice.needed, &self.kernel.registers);
        let moves = edge.moves.iter().filter(|(to, _)| needed[to.index()]);
        let moves = moves.map(|&(to, from)| (to, self.value(from, types[to.index()]))).collect();
        (edge.to, Arrival { guard, moves })
    }

    fn record(&mut self, inst: InstId, action: Action, guard: Fact) {
        self.trace.events.push(Event { inst, action, guard, loops: self.loops.clone() });
    }

    /// `ty` is the type of a constant.
    fn value(&mut self, operand: Operand, ty: Ty) -> Word {
        match operand {
            Operand::Const(bits) => self.trace.words.constant(bits, ty),
            Operand::Reg(reg) => self.registers[reg.index()]
                .unwrap_or_else(|| self.arbitrary(self.kernel.registers[reg.index()], Level::Thread)),
        }
    }

    /// Any value of the type, and another in each round.
    fn arbitrary(&mut self, ty: Ty, level: Level) -> Word {
        Word::congruent(self.trace.words.terms.unknown(level, Bounds::of(range_of(ty, default_sign(ty))), &self.rounds))
    }
}
