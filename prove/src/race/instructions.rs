//! The events and the result of each instruction, from the table of effects.

use cufix_ir::provenance::Targets;
use cufix_ir::{
    BinOp, Cast, Compare, Footprint, Inst, InstId, Length, Op, Operand, Orders, Pure, Special, Strength, Ty, Varies,
    Visible, conflict,
};

use super::recorder::Recorder;
use super::regions::Area;
use super::trace::{Access, Action};
use super::verdict::Reason;
use crate::exec::{Context, Domain, Overflow, Word, range_of};
use crate::logic::{Bounds, Fact, Level, Term};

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
            let value = self.result(cx, id, ty, guard);
            self.thread.set(result, value);
            if matches!(inst.op, Op::Pure(Pure::Exact(..))) {
                self.check_overflow(cx, id, value, ty, guard);
            }
        }
        self.note_effects(cx, id, guard);
    }

    fn action(&self, cx: &mut Context, inst: &Inst) -> Option<Action> {
        let (effects, unmodelled) = (inst.op.effects(), |reason| Some(Action::Unmodelled(reason)));
        match (effects.orders, &inst.op) {
            (Orders::Block, _) => Some(Action::Barrier),
            (Orders::Grid, _) => Some(Action::GridSync),
            (Orders::Lanes, _) if self.setup.regions.kernel.target.amd().is_some() => Some(Action::Meeting),
            (Orders::Lanes, _) if inst.args[0] == Operand::Const(0) => None,
            (Orders::Lanes, _) => Some(Action::WarpSync(self.unsigned(cx, inst.args[0], Ty::I32))),
            (Orders::Arrivals, Op::NamedBarrier { .. }) => unmodelled(Reason::NamedBarrier),
            (Orders::Pipeline, _) => unmodelled(Reason::Pipeline),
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
    pub fn unsigned(&self, cx: &mut Context, operand: Operand, ty: Ty) -> Term {
        let ty = operand.reg().map_or(ty, |reg| self.thread.type_of(reg));
        let word = self.thread.value(cx, operand, ty);
        cx.read(word, ty, Cast::Unsigned, Fact::TRUE)
    }

    fn result(&mut self, cx: &mut Context, id: InstId, ty: Ty, guard: Fact) -> Word {
        let inst = self.thread.program.kernel.inst(id);
        let known = match inst.op {
            Op::Pure(Pure::Opaque(..)) => None,
            Op::Pure(Pure::Cast(Cast::Unsigned, Ty::I32, Ty::I64))
                if let Some(index) = self.unwrapped_index(cx, inst) =>
            {
                Some(index)
            }
            Op::Pure(op) => Some(self.pure(cx, op, &inst.args)),
            Op::Special(Special::DynamicSharedBytes) => Some(Word::congruent(self.inputs.shared_bytes)),
            Op::Special(special) => self.inputs.position().special(cx, &self.inputs.launch, special).ok(),
            Op::Param(index) => Some(self.inputs.launch.args[index]),
            Op::Load(_, Strength::Plain) => self.load(cx, id, ty, guard),
            Op::Atomic(..) => self.ticket(cx, id, ty),
            _ => None,
        };
        known.unwrap_or_else(|| match inst.op.effects().result {
            Varies::ByLaunch => self.arbitrary(cx, ty, Level::Launch),
            Varies::ByBlock => self.arbitrary(cx, ty, Level::Block),
            Varies::ByThread | Varies::WithOperands => self.arbitrary(cx, ty, Level::Thread),
        })
    }

    /// An unsigned index that a signed size takes part in. Below zero it has overflowed, which a proof may rule out.
    fn unwrapped_index(&self, cx: &mut Context, inst: &Inst) -> Option<Word> {
        let is_index = inst.result.is_some_and(|result| self.setup.slice.indices.contains(&result));
        let term = self.thread.value(cx, inst.args[0], Ty::I32).term;
        let (Bounds { sure, usual }, signed) = (cx.terms.attributes(term).bounds, range_of(Ty::I32, Cast::Signed));
        let may_wrap = sure.low < 0 && !sure.within(signed) && usual.within(signed);
        (is_index && may_wrap && cx.overflow == Overflow::UsuallyAbsent).then(|| {
            cx.assumed_no_overflow = true;
            Word::exact(term, Cast::Signed)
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
}
