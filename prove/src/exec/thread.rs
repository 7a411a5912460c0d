//! One thread's registers, and the paths that it may be on.
//!
//! The IR is in SSA form, so all paths share one set of registers. A path carries only what its edge assigns, and what
//! outlives a loop that it has left.

use std::collections::BTreeMap;

use cufix_ir::{BlockId, Edge, Operand, Reg, Terminator, Ty};

use super::context::Context;
use super::domain::Domain;
use super::obstacle::Obstacle;
use super::program::Program;
use crate::logic::{Fact, Substitution, Terms};

#[derive(Clone)]
pub struct Path<V> {
    /// When the thread is on this path, given its [`Thread::context`].
    pub guard: Fact,
    pub moves: Vec<(Reg, V)>,
}

impl<V: Domain> Path<V> {
    pub fn substitute(&mut self, terms: &mut Terms, substitution: Substitution) {
        self.guard = terms.substitute_fact(substitution, self.guard);
        self.moves.iter_mut().for_each(|(_, value)| *value = value.substitute(terms, substitution));
    }
}

/// A path, with the block that it is about to enter.
pub type Jump<V> = (BlockId, Path<V>);

/// The paths that wait at the start of each block. No two guards hold at once.
pub struct Frontier<V>(BTreeMap<BlockId, Vec<Path<V>>>);

impl<V> Frontier<V> {
    pub fn at(block: BlockId) -> Frontier<V> {
        Frontier([(block, vec![Path { guard: Fact::TRUE, moves: Vec::new() }])].into())
    }

    pub fn add(&mut self, jumps: impl IntoIterator<Item = Jump<V>>) {
        for (to, path) in jumps.into_iter().filter(|(_, path)| path.guard != Fact::FALSE) {
            self.0.entry(to).or_default().push(path);
        }
    }

    /// The earliest block in the layout that a path waits at.
    pub fn first(&self) -> Option<BlockId> {
        self.0.keys().next().copied()
    }

    pub fn take(&mut self, block: BlockId) -> Vec<Path<V>> {
        self.0.remove(&block).unwrap_or_default()
    }
}

/// A branch into code that can only trap. The thread goes on as if the branch were not there.
pub struct Trap {
    pub to: BlockId,
    /// When the thread would take it, given that it comes to the branch.
    pub condition: Fact,
}

/// The paths out of one run of a loop's body.
pub struct Iteration<V> {
    /// Its guard is false if no thread goes on to the next iteration.
    pub next: Path<V>,
    /// Each also carries the values that outlive the loop.
    pub exits: Vec<Jump<V>>,
}

pub struct Thread<'a, V> {
    pub program: &'a Program<'a>,
    /// That the thread exists, and begins the current iteration of each loop that is being run.
    pub context: Fact,
    registers: Vec<Option<V>>,
}

impl<'a, V: Domain> Thread<'a, V> {
    pub fn new(program: &'a Program<'a>, context: Fact) -> Self {
        Thread { program, context, registers: vec![None; program.kernel.registers.len()] }
    }

    pub fn type_of(&self, reg: Reg) -> Ty {
        self.program.kernel.registers[reg.index()]
    }

    pub fn get(&self, cx: &mut Context, reg: Reg) -> V {
        self.registers[reg.index()].unwrap_or_else(|| V::unset(cx, self.type_of(reg)))
    }

    /// `ty` is the type of a constant.
    pub fn value(&self, cx: &mut Context, operand: Operand, ty: Ty) -> V {
        match operand {
            Operand::Const(bits) => V::constant(cx, bits, ty),
            Operand::Reg(reg) => self.get(cx, reg),
        }
    }

    pub fn set(&mut self, reg: Reg, value: V) {
        self.registers[reg.index()] = Some(value);
    }

    pub fn assign(&mut self, moves: &[(Reg, V)]) {
        moves.iter().for_each(|&(reg, value)| self.set(reg, value));
    }

    /// The values that a loop's next iteration would start with.
    pub fn carried(&self, cx: &mut Context, index: usize) -> Vec<(Reg, V)> {
        self.program.carried[index].iter().map(|&reg| (reg, self.get(cx, reg))).collect()
    }

    /// The values that would outlive a loop if the thread left it now.
    pub fn live_out(&self, index: usize) -> Vec<(Reg, V)> {
        self.program.live_out[index].iter().filter_map(|&reg| Some((reg, self.registers[reg.index()]?))).collect()
    }

    pub fn merge(&self, cx: &mut Context, mut paths: Vec<Path<V>>) -> Path<V> {
        if paths.len() == 1 {
            return paths.remove(0);
        }
        let guards = Vec::from_iter(paths.iter().map(|path| path.guard));
        let (_, distinctions) = cx.terms.factor(&guards);
        let mut merged = BTreeMap::<Reg, V>::new();
        for (path, &distinction) in paths.iter().zip(&distinctions).rev() {
            for &(reg, value) in &path.moves {
                let choose = |other: &mut V| *other = V::choose(cx, distinction, value, *other, self.type_of(reg));
                merged.entry(reg).and_modify(choose).or_insert(value);
            }
        }
        Path { guard: cx.terms.any(&guards), moves: merged.into_iter().collect() }
    }

    /// Merges the paths and makes their assignments. Gives the guard of them all.
    pub fn join(&mut self, cx: &mut Context, paths: Vec<Path<V>>) -> Fact {
        let Path { guard, moves } = self.merge(cx, paths);
        self.assign(&moves);
        guard
    }

    /// The paths out of a block that the thread runs under `guard`.
    pub fn leave(&self, cx: &mut Context, id: BlockId, guard: Fact) -> Result<(Vec<Jump<V>>, Option<Trap>), Obstacle> {
        let (kernel, block) = (self.program.kernel, self.program.kernel.block(id));
        let (condition, edges) = match &block.end {
            Terminator::Exit | Terminator::Trap => return Ok((Vec::new(), None)),
            Terminator::Jump(edge) => return Ok((vec![self.follow(cx, edge, guard)], None)),
            Terminator::Branch(condition, edges) => (self.value(cx, *condition, Ty::BOOL).truth(cx), edges),
        };
        let line = || kernel.spans.location(block.end_span).line;
        let condition = condition.map_err(|value| Obstacle::OpaqueBranch { line: line(), value })?;
        let (sides, doomed) = ([condition, !condition], edges.each_ref().map(|it| self.program.doomed[it.to.index()]));
        if doomed[0] != doomed[1] {
            let side = usize::from(doomed[1]);
            let trap = Trap { to: edges[side].to, condition: sides[side] };
            return Ok((vec![self.follow(cx, &edges[1 - side], guard)], Some(trap)));
        }
        let guards = sides.map(|side| cx.terms.and(guard, side));
        let jumps = match guards.map(|own| cx.terms.and(self.context, own) != Fact::FALSE) {
            [true, true] => edges.iter().zip(guards).map(|(edge, own)| self.follow(cx, edge, own)).collect(),
            [is_taken, _] => vec![self.follow(cx, &edges[usize::from(!is_taken)], guard)],
        };
        Ok((jumps, None))
    }

    fn follow(&self, cx: &mut Context, edge: &Edge, guard: Fact) -> Jump<V> {
        let moves = edge.moves.iter().filter(|(to, _)| self.program.needed[to.index()]);
        (
            edge.to,
            Path { guard, moves: moves.map(|&(to, from)| (to, self.value(cx, from, self.type_of(to)))).collect() },
        )
    }

    /// Sorts the paths that have come out of a loop's body.
    pub(super) fn end_iteration(&self, cx: &mut Context, index: usize, mut onward: Frontier<V>) -> Iteration<V> {
        let next = self.merge(cx, onward.take(self.program.kernel.loops[index].latch));
        let mut exits = Vec::from_iter(onward.0.into_iter().map(|(to, paths)| (to, self.merge(cx, paths))));
        exits.iter_mut().for_each(|(_, path)| path.moves.extend(self.live_out(index)));
        Iteration { next, exits }
    }

    /// Turns the exits of all iterations into paths outside the loop, which the thread entered under `guard`.
    /// Blind spot: the loop is taken to end.
    pub(super) fn end_loop(
        &mut self,
        cx: &mut Context,
        index: usize,
        exits: Vec<Jump<V>>,
        guard: Fact,
    ) -> Vec<Jump<V>> {
        let live = &self.program.live_out[index];
        let (mut by_target, mut outliving) = (BTreeMap::<BlockId, Vec<Path<V>>>::new(), Vec::new());
        for (to, Path { guard, moves }) in exits {
            let (kept, moves) = moves.into_iter().partition(|(reg, _)| live.contains(reg));
            outliving.push(Path { guard, moves: kept });
            by_target.entry(to).or_default().push(Path { guard, moves });
        }
        self.join(cx, outliving);
        let mut exits = Vec::from_iter(by_target.into_iter().map(|(to, paths)| (to, self.merge(cx, paths))));
        // A thread takes exactly one exit. Saying so lets the guards cancel where the exits join.
        let mut remaining = guard;
        for (from_end, (_, path)) in (0..exits.len()).rev().zip(&mut exits) {
            let own = if from_end == 0 { Fact::TRUE } else { path.guard };
            (path.guard, remaining) = (cx.terms.and(remaining, own), cx.terms.and(remaining, !own));
        }
        exits
    }
}
