//! The events and the result of each instruction, from the table of effects.

use cufix_ir::address::{self, Region};
use cufix_ir::provenance::Targets;
use cufix_ir::{
    BinOp, Cast, Compare, Footprint, Inst, InstId, Length, Op, Operand, Orders, Pure, Space, Special, Strength, Ty,
    Varies, Visible, conflict,
};

use super::recorder::{Recorder, Setup};
use super::regions::{Area, Overlap};
use super::trace::{Access, Action};
use super::verdict::Reason;
use crate::exec::{Context, Domain, Word, range_of};
use crate::logic::{Fact, Level, Term};

/// Tells the contents of unchanging memory apart from other uninterpreted functions.
const CONTENTS: u32 = u32::MAX;

impl Recorder<'_> {
    pub fn run_instruction(&mut self, cx: &mut Context, id: InstId, guard: Fact) {
        let program = self.thread.program;
        let inst = program.kernel.inst(id);
        if self.setup.watched == Some(id) {
            self.record(id, Action::Watched, guard);
        }
        for access in self.accesses(cx, inst) {
            self.record(id, Action::Access(access), guard);
        }
        if let Some(action) = self.action(cx, inst) {
            self.record(id, action, guard);
        }
        if let Some(result) = inst.result.filter(|result| program.needed[result.index()]) {
            let ty = self.thread.type_of(result);
            let value = self.result(cx, inst, ty);
            self.thread.set(result, value);
            if matches!(inst.op, Op::Pure(Pure::Exact(..))) {
                self.check_overflow(cx, id, value, ty, guard);
            }
        }
    }

    fn action(&self, cx: &mut Context, inst: &Inst) -> Option<Action> {
        let (effects, unmodelled) = (inst.op.effects(), |reason| Some(Action::Unmodelled(reason)));
        match (effects.orders, &inst.op) {
            (Orders::Block, _) => Some(Action::Barrier),
            (Orders::Grid, _) => Some(Action::GridSync),
            (Orders::Lanes, _) if inst.args[0] == Operand::Const(0) => None,
            (Orders::Lanes, _) => Some(Action::WarpSync(self.unsigned(cx, inst.args[0], Ty::I32))),
            (Orders::Arrivals, Op::NamedBarrier { .. }) => unmodelled(Reason::NamedBarrier),
            (Orders::Arrivals, _) => unmodelled(Reason::PhaseBarrier),
            (Orders::Anything, Op::Unsupported(what) | Op::External(what)) => {
                unmodelled(Reason::Unmodelled(what.clone()))
            }
            (Orders::Anything, _) => unmodelled(Reason::UnknownEffects),
            // To leave out an order can only cost a proof.
            (Orders::Fence(_) | Orders::Copies, _) => None,
            (Orders::Nothing, Op::Launch(_)) => Some(Action::Spawn),
            (Orders::Nothing, _) if effects.is_asynchronous => unmodelled(Reason::AsyncCopy),
            (Orders::Nothing, _) if !effects.is_control => None,
            (Orders::Nothing, Op::Site(_)) => None,
            (Orders::Nothing, Op::Returning) => {
                self.setup.regions.kernel.spans.frame(inst.span).caller.is_none().then_some(Action::Return)
            }
            (Orders::Nothing, Op::Assume) => {
                let condition = self.thread.value(cx, inst.args[0], Ty::BOOL);
                Some(Action::Assume(cx.truth(condition)))
            }
            (Orders::Nothing, _) => unmodelled(Reason::Recursion),
        }
    }

    fn accesses(&self, cx: &mut Context, inst: &Inst) -> Vec<Access> {
        let (effects, program) = (inst.op.effects(), self.thread.program);
        let access = |area, writes| Access { area, kind: conflict::Access::of(&inst.op, writes) };
        let is_service = matches!(effects.visible, Visible::Output | Visible::Heap);
        let mut accesses = Vec::from_iter(is_service.then(|| access(Area::Service(effects.visible), true)));
        for (footprint, writes) in effects.footprints() {
            let area = match footprint {
                Footprint::Bytes { address, length } => {
                    let targets = program.provenance.of(inst.args[address]);
                    if !targets.may_be_visible(program.kernel) {
                        continue;
                    }
                    let length = match length {
                        Length::Fixed(bytes) => cx.terms.constant(bytes.into()),
                        Length::Operand(at) => self.unsigned(cx, inst.args[at], Ty::Ptr),
                    };
                    Area::Bytes { address: self.unsigned(cx, inst.args[address], Ty::Ptr), length, targets }
                }
                Footprint::Pointees(at) => Area::Regions(program.provenance.pointees(inst.args[at])),
                Footprint::Textures => Area::Textures,
                Footprint::Surfaces => Area::Surfaces,
                Footprint::Allocation(_) | Footprint::Global => Area::Global,
                // What may touch anything has no model, and its action says so.
                Footprint::Nothing | Footprint::Anything => continue,
            };
            accesses.push(access(area, writes));
        }
        accesses
    }

    /// Signed overflow is taken not to happen, but not where the launch alone can bring it about.
    fn check_overflow(&mut self, cx: &mut Context, id: InstId, value: Word, ty: Ty, guard: Fact) {
        let (terms, fits) = (&mut cx.terms, range_of(ty, Cast::Signed));
        let bounds = terms.attributes(value.term).bounds;
        if bounds.sure != bounds.usual || bounds.sure.within(fits) {
            return;
        }
        let (inputs, launch) = (&self.inputs, &self.inputs.launch);
        let sources = [&inputs.thread[..], &inputs.block, &launch.block, &launch.grid, &self.iterations].concat();
        let fixed = Vec::from_iter(sources.into_iter().flat_map(|source| terms.symbols_in(source)));
        if terms.symbols_in(value.term).iter().all(|symbol| fixed.contains(symbol)) {
            let (overflows, line) = (!terms.within(value.term, fits), self.setup.regions.kernel.location_of(id).line);
            self.record(id, Action::Unmodelled(Reason::SignedOverflow { line }), terms.and(guard, overflows));
        }
    }

    /// `ty` is the type of a constant.
    fn unsigned(&self, cx: &mut Context, operand: Operand, ty: Ty) -> Term {
        let ty = operand.reg().map_or(ty, |reg| self.thread.type_of(reg));
        let word = self.thread.value(cx, operand, ty);
        cx.read(word, ty, Cast::Unsigned, Fact::TRUE)
    }

    fn result(&mut self, cx: &mut Context, inst: &Inst, ty: Ty) -> Word {
        let known = match inst.op {
            Op::Pure(Pure::Opaque(..)) => None,
            Op::Pure(op) => Some(self.pure(cx, op, &inst.args)),
            Op::Special(Special::DynamicSharedBytes) => Some(Word::congruent(self.inputs.shared_bytes)),
            Op::Special(special) => self.inputs.position().special(cx, &self.inputs.launch, special).ok(),
            Op::Param(index) => Some(self.inputs.launch.args[index]),
            Op::Load(_, Strength::Plain) => self.load(cx, inst.args[0], ty),
            _ => None,
        };
        known.unwrap_or_else(|| match inst.op.effects().result {
            Varies::ByLaunch => self.arbitrary(cx, ty, Level::Launch),
            Varies::ByBlock => self.arbitrary(cx, ty, Level::Block),
            Varies::ByThread | Varies::WithOperands => self.arbitrary(cx, ty, Level::Thread),
        })
    }

    fn pure(&self, cx: &mut Context, op: Pure, operands: &[Operand]) -> Word {
        let args = Vec::from_iter((0..).zip(operands).map(|(at, &it)| self.thread.value(cx, it, op.operand(at))));
        if !matches!(op, Pure::Cmp(..) | Pure::Bin(BinOp::Sub, _) | Pure::Exact(BinOp::Sub, _)) {
            return Word::apply(cx, op, &args, Fact::TRUE);
        }
        if let Pure::Cmp(how @ (Compare::Eq | Compare::Ne), _) = op
            && let Some(null) = operands.iter().position(|operand| operand.constant() == Some(0))
            && let Some(is_present) = self.inputs.presence_of(args[1 - null].term)
        {
            return cx.flag(is_present.negated_if(how == Compare::Eq));
        }
        // The trace's buffers lie far apart and are never null, which says nothing about the real ones.
        let [a, b] = [0, 1].map(|at| self.thread.program.provenance.of(operands[at]));
        let in_buffer = |targets: &Targets| targets.known.iter().any(|&region| self.setup.regions.is_buffer(region));
        let is_displacement = !matches!(op, Pure::Cmp(..)) && b.known.is_empty();
        match (in_buffer(&a) || in_buffer(&b)) && !is_displacement && (a.only().is_none() || a.only() != b.only()) {
            true => cx.function_of_words(op, &args),
            false => Word::apply(cx, op, &args, Fact::TRUE),
        }
    }

    /// Threads that run one load together at one address get one value. `None` if it may be the thread's own memory.
    fn load(&mut self, cx: &mut Context, from: Operand, ty: Ty) -> Option<Word> {
        let Setup { regions, slice, .. } = self.setup;
        let targets = slice.program.provenance.of(from);
        let has = |space| targets.known.iter().any(|&region| regions.space(region) == space);
        if has(Space::Local) || if targets.anywhere { slice.has_locals } else { targets.known.is_empty() } {
            return None;
        }
        let address = self.unsigned(cx, from, Ty::Ptr);
        if let Some(bits) = cx.terms.value(address).and_then(|at| self.constant_at(at as u64, ty)) {
            return Some(cx.word(bits, ty));
        }
        let is_written = slice.written.iter().any(|to| regions.overlap(&targets, to, false) != Overlap::Never);
        let value = if targets.anywhere || has(Space::Shared) || is_written {
            Word::arbitrary(cx, "loaded", ty, Level::Block, &[&[address], &self.iterations[..]].concat())
        } else {
            cx.function_of_words(Pure::Opaque(CONTENTS, ty), &[Word::natural(address)])
        };
        let symbol = cx.terms.as_atom(value.term).and_then(|atom| cx.terms.symbol_of(atom));
        self.loads.extend(symbol.filter(|_| !ty.is_float()));
        Some(value)
    }

    fn constant_at(&self, at: u64, ty: Ty) -> Option<u64> {
        let (Region::Object(id), offset) = address::split(at) else { return None };
        let object = self.setup.regions.kernel.objects.get(id.0 as usize).filter(|object| object.is_final)?;
        let bytes = object.initial.as_ref()?.get(usize::try_from(offset).ok()?..)?.get(..ty.bytes() as usize)?;
        Some(bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }
}
