//! The symbolic meaning of each instruction.

use cufix_ir::address::{self, Region};
use cufix_ir::provenance::Targets;
use cufix_ir::{
    BinOp, Cast, Compare, Footprint, Inst, InstId, Length, Op, Operand, Orders, Pure, Space, Special, Strength, Ty,
    Varies, Visible,
};

use super::slice::type_of;
use super::{Access, Action, Area, Walker};
use crate::regions::Overlap;
use crate::term::{Bounds, Contents, Fact, Level};
use crate::word::{Word, default_sign, range_of};

/// Tells the contents of unchanging memory apart from other unknown functions.
const CONTENTS: u32 = u32::MAX;

impl Walker<'_> {
    pub(super) fn run(&mut self, id: InstId, guard: Fact) {
        let inst = self.kernel.inst(id);
        if self.subject.watched == Some(id) {
            self.record(id, Action::Watched, guard);
        }
        self.record_accesses(id, guard);
        if let Some(action) = self.action(inst) {
            self.record(id, action, guard);
        }
        if let Some(result) = inst.result.filter(|result| self.subject.slice.needed[result.index()]) {
            let ty = self.kernel.registers[result.index()];
            let value = self.result(inst, ty);
            self.registers[result.index()] = Some(value);
            if matches!(inst.op, Op::Pure(Pure::Exact(..))) {
                self.check_overflow(id, value, ty, guard);
            }
        }
    }

    fn action(&mut self, inst: &Inst) -> Option<Action> {
        let unmodelled = |what: &str| Some(Action::Unmodelled(format!("the prover has no model of {what}")));
        let effects = inst.op.effects();
        match (effects.orders, &inst.op) {
            (Orders::Block, _) => Some(Action::Barrier),
            (Orders::Grid, _) => Some(Action::GridSync),
            (Orders::Lanes, _) if inst.args[0] == Operand::Const(0) => None,
            (Orders::Lanes, _) => {
                let mask = self.value(inst.args[0], Ty::I32);
                Some(Action::WarpSync(self.trace.words.read(mask, Ty::I32, Cast::Unsigned)))
            }
            (Orders::Arrivals, Op::NamedBarrier { .. }) => unmodelled("named barriers"),
            (Orders::Arrivals, _) => unmodelled("`mbarrier` phases"),
            (Orders::Anything, Op::Unsupported(reason)) => Some(Action::Unmodelled(reason.to_string())),
            (Orders::Anything, Op::External(what)) => unmodelled(&what.to_string()),
            (Orders::Anything, _) => unmodelled("an instruction that may do anything"),
            // To leave out an order can only cost a proof.
            (Orders::Fence(_) | Orders::Copies, _) => None,
            (Orders::Nothing, Op::Launch(_)) => Some(Action::Spawns),
            (Orders::Nothing, _) if effects.is_asynchronous => unmodelled("asynchronous copies"),
            (Orders::Nothing, _) if !effects.is_control => None,
            (Orders::Nothing, Op::Site(_)) => None,
            (Orders::Nothing, Op::Returning) => {
                self.kernel.spans.frame(inst.span).caller.is_none().then_some(Action::Return)
            }
            (Orders::Nothing, Op::Assume) => {
                let condition = self.value(inst.args[0], Ty::BOOL);
                Some(Action::Assume(self.trace.words.truth(condition)))
            }
            (Orders::Nothing, _) => unmodelled("recursion"),
        }
    }

    fn record_accesses(&mut self, id: InstId, guard: Fact) {
        let inst = self.kernel.inst(id);
        let (effects, provenance) = (inst.op.effects(), &self.subject.slice.provenance);
        let is_service = matches!(effects.visible, Visible::Output | Visible::Heap);
        let mut areas = Vec::from_iter(is_service.then_some((Area::Service(effects.visible), true)));
        for (footprint, writes) in effects.footprints() {
            let area = match footprint {
                Footprint::Bytes { address, length } => {
                    let targets = provenance.of(inst.args[address]);
                    if !targets.may_be_visible(self.kernel) {
                        continue;
                    }
                    let length = match length {
                        Length::Fixed(bytes) => self.trace.words.terms.constant(bytes.into()),
                        Length::Operand(at) => self.unsigned(inst.args[at]),
                    };
                    Area::Bytes { address: self.unsigned(inst.args[address]), length, targets }
                }
                Footprint::Pointees(at) => Area::Regions(provenance.pointees(inst.args[at])),
                Footprint::Textures => Area::Textures,
                Footprint::Surfaces => Area::Surfaces,
                Footprint::Allocation(_) | Footprint::Global => Area::Global,
                // What may touch anything has no model, and its action says so.
                Footprint::Nothing | Footprint::Anything => continue,
            };
            areas.push((area, writes));
        }
        for (area, writes) in areas {
            self.record(id, Action::Access(Access { area, writes, strength: effects.strength }), guard);
        }
    }

    /// Signed overflow is taken not to happen, but not where the launch alone can bring it about.
    fn check_overflow(&mut self, id: InstId, value: Word, ty: Ty, guard: Fact) {
        let (inputs, terms, fits) = (&self.trace.inputs, &mut self.trace.words.terms, range_of(ty, Cast::Signed));
        let bounds = terms.traits(value.term).bounds;
        if bounds.sure != bounds.usual || bounds.sure.within(fits) {
            return;
        }
        let (mut used, mut fixed) = (Contents::default(), Contents::default());
        used.add_term(terms, value.term);
        let sources = [&inputs.thread[..], &inputs.block, &inputs.block_dim, &inputs.grid_dim, &self.rounds];
        sources.into_iter().flatten().for_each(|&source| fixed.add_term(terms, source));
        if used.symbols(terms).all(|symbol| fixed.symbols(terms).any(|it| it == symbol)) {
            let outside = !terms.between(value.term, fits.low, fits.high);
            let (guard, line) = (terms.all(&[guard, outside]), self.kernel.place_of(id).line);
            self.record(
                id,
                Action::Unmodelled(format!("this launch overflows a signed integer at line {line}")),
                guard,
            );
        }
    }

    fn unsigned(&mut self, operand: Operand) -> crate::term::Term {
        let ty = type_of(self.kernel, operand, Ty::Ptr);
        let word = self.value(operand, ty);
        self.trace.words.read(word, ty, Cast::Unsigned)
    }

    fn result(&mut self, inst: &Inst, ty: Ty) -> Word {
        let inputs = &self.trace.inputs;
        match inst.op {
            Op::Pure(Pure::Opaque(..)) => self.arbitrary(ty, Level::Thread),
            Op::Pure(op) => self.pure(op, &inst.args),
            Op::Special(Special::ThreadIdx(axis)) => Word::natural(inputs.thread[axis]),
            Op::Special(Special::BlockIdx(axis)) => Word::natural(inputs.block[axis]),
            Op::Special(Special::BlockDim(axis)) => Word::natural(inputs.block_dim[axis]),
            Op::Special(Special::GridDim(axis)) => Word::natural(inputs.grid_dim[axis]),
            Op::Special(Special::DynamicSharedBytes) => Word::congruent(inputs.shared_bytes.term),
            Op::Param(index) => inputs.args[index],
            Op::Load(_, Strength::Plain) => self.load(inst.args[0], ty),
            _ => match inst.op.effects().result {
                Varies::ByLaunch => self.arbitrary(ty, Level::Launch),
                Varies::ByBlock => self.arbitrary(ty, Level::Block),
                Varies::ByThread | Varies::WithOperands => self.arbitrary(ty, Level::Thread),
            },
        }
    }

    fn pure(&mut self, op: Pure, operands: &[Operand]) -> Word {
        let args: Vec<Word> = (0..).zip(operands).map(|(at, &operand)| self.value(operand, op.operand(at))).collect();
        if !matches!(op, Pure::Cmp(..) | Pure::Bin(BinOp::Sub, _) | Pure::Exact(BinOp::Sub, _)) {
            return self.trace.words.apply(op, &args);
        }
        let words = &mut self.trace.words;
        if let Pure::Cmp(how @ (Compare::Eq | Compare::Ne), _) = op
            && let Some(null) = operands.iter().position(|operand| operand.constant() == Some(0))
            && let [(_, present)] =
                self.trace.inputs.presence.iter().filter(|(at, _)| *at == args[1 - null].term).collect::<Vec<_>>()[..]
        {
            return Word::congruent(words.terms.flag(present.negated_if(how == Compare::Eq)));
        }
        // The model's buffers lie far apart and are never null, which says nothing about the real ones.
        let [a, b] = [0, 1].map(|at| self.subject.slice.provenance.of(operands[at]));
        let in_buffer = |targets: &Targets| targets.known.iter().any(|&region| self.subject.regions.is_buffer(region));
        let is_displacement = !matches!(op, Pure::Cmp(..)) && b.known.is_empty();
        match (in_buffer(&a) || in_buffer(&b)) && !is_displacement && (a.only().is_none() || a.only() != b.only()) {
            true => words.function(op, &args),
            false => words.apply(op, &args),
        }
    }

    /// Threads that run one load together at one address get one value.
    fn load(&mut self, from: Operand, ty: Ty) -> Word {
        let subject = self.subject;
        let targets = subject.slice.provenance.of(from);
        let has = |space| targets.known.iter().any(|&region| subject.regions.space(region) == space);
        if targets.known.is_empty() && !targets.anywhere
            || has(Space::Local)
            || (targets.anywhere && subject.slice.has_locals)
        {
            return self.arbitrary(ty, Level::Thread);
        }
        let address = self.unsigned(from);
        if let Some(bits) = self.trace.words.terms.value(address).and_then(|at| self.constant_at(at as u64, ty)) {
            return self.trace.words.constant(bits, ty);
        }
        let is_written =
            subject.slice.written.iter().any(|to| subject.regions.overlap(&targets, to, false) != Overlap::Never);
        let changes = targets.anywhere || has(Space::Shared) || is_written;
        let terms = &mut self.trace.words.terms;
        let (symbol, args) = match changes {
            true => {
                let bounds = Bounds::of(range_of(ty, default_sign(ty)));
                (terms.symbol(Level::Block, bounds), [&[address], &self.rounds[..]].concat())
            }
            false => (self.trace.words.function_symbol(Pure::Opaque(CONTENTS, ty)), vec![address]),
        };
        let value = self.trace.words.terms.apply(symbol, &args);
        self.trace.loads.extend((!ty.is_float()).then_some(symbol));
        Word::congruent(value)
    }

    fn constant_at(&self, at: u64, ty: Ty) -> Option<u64> {
        let (Region::Object(id), offset) = address::split(at) else { return None };
        let object = self.kernel.objects.get(id.0 as usize).filter(|object| object.is_final)?;
        let bytes = object.initial.as_ref()?.get(usize::try_from(offset).ok()?..)?.get(..ty.bytes() as usize)?;
        Some(bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }
}
