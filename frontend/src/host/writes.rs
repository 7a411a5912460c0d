//! Finds the writes that a load of host memory can see, by walking back through blocks and calls.
//!
//! Blind spot: another host thread that writes a plain variable with nothing to order it, which is a race.

use cufix_ir::Expr;
use rustc_hash::FxHashSet;

use super::cell::{Cell, Source};
use super::effects::{Effect, EffectKind};
use super::frames::{At, FrameId};
use super::overlap::Overlap;
use super::program::Callee;
use super::slicer::Slicer;
use super::summaries::Routes;
use crate::llvm::Value;

const MAX_STEPS: usize = 20_000;

/// The part of a block that is still to be read, from its end backwards.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Segment {
    frame: FrameId,
    block: usize,
    end: usize,
    /// The unknowns in the cell's address had other values then.
    is_earlier_iteration: bool,
    /// Its last instruction was left by an exception.
    has_thrown: bool,
}

enum Outcome {
    None,
    Found(Source),
    /// Depends on what happens in this call.
    Within(FrameId),
}

impl Slicer<'_> {
    /// Paths that come to `since` end there, with no source. `None` if the search was too long.
    pub(super) fn sources(&mut self, at: At, cell: &Cell, since: Option<At>) -> Option<Vec<Source>> {
        let program = self.program;
        let before = |(frame, inst): At, is_earlier_iteration| {
            let (block, end) = program.graph(inst.function()).position(inst)?;
            Some(Segment { frame, block, end, is_earlier_iteration, has_thrown: false })
        };
        let (mut work, mut seen, mut sources) = (vec![before(at, false)?], FxHashSet::default(), Vec::new());
        let (since, floor) = (since.and_then(|at| before(at, false)), self.budget.saturating_sub(MAX_STEPS));
        let routes = cell.uses.as_ref().map(|uses| self.summaries.routes(uses)).unwrap_or_default();
        let moves = !self.is_invariant(&cell.address);
        'walks: while let Some(segment @ Segment { frame, block, end, is_earlier_iteration, .. }) = work.pop() {
            if !seen.insert(segment) {
                continue;
            }
            let graph = program.graph(self.frame(frame).function);
            let effects = self.summaries.effects(self.frame(frame).function);
            self.budget = self.budget.checked_sub(effects[block].len() + 1).filter(|&left| left > floor)?;
            let start = since.filter(|it| (it.frame, it.block) == (frame, block) && it.end <= end).map(|it| it.end);
            for effect in effects[block].iter().rev().filter(|it| (start.unwrap_or(0)..end).contains(&it.index)) {
                match self.outcome(segment, effect, cell, routes) {
                    Outcome::None => continue,
                    // It may have stopped anywhere.
                    _ if segment.has_thrown && effect.index + 1 == end => {
                        sources.push(Source::Clobber((frame, effect.inst)))
                    }
                    Outcome::Found(source) => sources.push(source),
                    Outcome::Within(frame) => {
                        let callee = program.graph(self.frame(frame).function);
                        work.extend(callee.returns().map(|block| Segment {
                            frame,
                            block,
                            end: callee.insts[block].len(),
                            is_earlier_iteration,
                            has_thrown: false,
                        }));
                    }
                }
                continue 'walks;
            }
            match self.frame(frame).caller {
                _ if start.is_some() => {}
                _ if block != 0 => work.extend(graph.predecessors[block].iter().map(|&from| Segment {
                    frame,
                    block: from,
                    end: graph.insts[from].len(),
                    is_earlier_iteration: is_earlier_iteration || (moves && from >= block),
                    has_thrown: graph.unwinds(from, block),
                })),
                Some(call) => work.push(before(call, is_earlier_iteration)?),
                None => sources.push(Source::Entry),
            }
        }
        let mut distinct = FxHashSet::default();
        sources.retain(|source| distinct.insert(*source));
        Some(sources)
    }

    fn outcome(&mut self, segment: Segment, effect: &Effect, cell: &Cell, routes: Routes) -> Outcome {
        let at @ (frame, inst) = (segment.frame, effect.inst);
        let mut overlap = Overlap::None;
        for target in &effect.targets {
            overlap = overlap.max(self.overlap(frame, effect.action, target, cell, segment.is_earlier_iteration));
        }
        match effect.action {
            EffectKind::Local if cell.variable == Some(at) => Outcome::Found(Source::Uninitialised),
            EffectKind::Call(Callee::Allocator) if self.value(frame, inst) == Expr::Var(cell.object) => {
                Outcome::Found(Source::Clobber(at))
            }
            EffectKind::Call(Callee::Body(callee)) => {
                match overlap != Overlap::None || self.is_reached_in(callee, cell, routes) {
                    true => self.enter(at, callee).map_or(Outcome::Found(Source::Clobber(at)), Outcome::Within),
                    false => Outcome::None,
                }
            }
            _ if overlap == Overlap::Exact => Outcome::Found(Source::Write(at)),
            _ if overlap == Overlap::Possible || self.is_reached_by(effect, cell, routes) => {
                Outcome::Found(Source::Clobber(at))
            }
            _ => Outcome::None,
        }
    }

    /// Whether a function that is handed no pointer to the cell has to be read all the same.
    fn is_reached_in(&mut self, function: Value, cell: &Cell, routes: Routes) -> bool {
        let Some(uses) = cell.uses.as_ref().filter(|uses| !uses.is_lost) else { return true };
        let is_opaque = self.summaries.opaque.contains(&function);
        uses.writing.contains(&function)
            || (is_opaque && (uses.is_exported || routes.by_pointer || cell.is_managed()))
            || ((cell.is_shared() || (is_opaque && routes.from_outside)) && self.assumes_worst_of(cell))
    }

    /// Whether code that is not followed may write the cell, other than through a pointer that it is handed.
    fn is_reached_by(&mut self, effect: &Effect, cell: &Cell, routes: Routes) -> bool {
        let uses = cell.uses.as_deref();
        let is_likely = match effect.action {
            action if !action.is_opaque() => return false,
            EffectKind::Call(Callee::Launch) => {
                return cell.is_managed() || (cell.is_shared() && self.assumes_worst_of(cell));
            }
            EffectKind::Call(Callee::ReturnsTwice) => true,
            _ if uses.is_some_and(|uses| uses.handed.contains(&effect.inst)) => true,
            EffectKind::Call(Callee::Indirect) => routes.by_pointer,
            EffectKind::Call(Callee::Unseen) => routes.by_callback || uses.is_some_and(|uses| uses.is_exported),
            _ => routes.by_callback,
        };
        let is_possible = cell.is_shared() || cell.is_managed() || routes.by_pointer || routes.from_outside;
        is_likely || (is_possible && self.assumes_worst_of(cell))
    }
}
