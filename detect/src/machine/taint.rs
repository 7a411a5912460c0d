//! Follows undefined values, as MemorySanitizer does, with one mark for each value and for each word of memory.
//!
//! clang makes a branch of `a > b ? a : b`, so a branch on such a value is no use yet. It *steers* its threads until its
//! arms meet: what they assign on the way is undefined too, and only what they do to the outside counts as a use.
//! The marks over-approximate, and [`crate::undefined`] confirms each use.
//!
//! Blind spots: values that pass through a matrix product or other opaque arithmetic, or through another block's shared
//! memory.

use cufix_ir::address::{self, Region};
use cufix_ir::{
    AtomicOp, BlockId, Collective, Compare, Footprint, InstId, Length, Op, Orders, Pure, Space, Terminator, Ty, WARP,
    mix,
};

use super::lanes::Lanes;
use super::pages::PAGE;
use super::program::{Jump, Slot, Step};
use super::state::{Executor, Group};
use super::tracking::{Garbage, Sink, Steered, Tracking};
use super::warp::{source_lane, union};
use crate::misuse::{NoValue, Source, Use};

const MOST_USES: usize = 1 << 16;
const MOST_COMPARED: usize = 3;
/// Of a longer copy or fill, only so much is followed.
const MOST_BYTES: u64 = 1 << 16;
/// A struct's padding is shorter than its alignment.
const WIDEST_ALIGNMENT: u64 = 16;

impl Executor<'_, '_> {
    fn tracking(&mut self) -> &mut Tracking {
        self.machine.tracking.as_mut().expect("only a run that tracks comes here")
    }

    pub fn undefined(&self, slot: Slot, lanes: Lanes) -> Lanes {
        self.block.taint.registers[slot.index()] & lanes
    }

    pub fn set_undefined(&mut self, slot: Slot, lanes: Lanes, undefined: Lanes) {
        let marks = &mut self.block.taint.registers[slot.index()];
        *marks = (*marks - lanes) | (undefined & lanes);
    }

    /// Comes before the step runs.
    #[inline(never)]
    pub fn follow(&mut self, step: &Step, lanes: Lanes) {
        let any = step.args.iter().fold(Lanes::default(), |all, &arg| all | self.undefined(arg, lanes));
        let Some(op) = step.op else { return self.follow_end(step, lanes, any) };
        let result = match *op {
            Op::Pure(Pure::Opaque(..)) => Lanes::default(),
            Op::Pure(Pure::Select(_)) if !any.is_empty() => {
                let first = self.block.registers.nonzero_lanes(step.args[0], &self.block.active);
                let chosen = self.undefined(step.args[1], first) | self.undefined(step.args[2], lanes - first);
                chosen | self.undefined(step.args[0], lanes)
            }
            Op::Pure(Pure::Cmp(Compare::Eq | Compare::Ne, ty @ Ty::Int(_))) => {
                self.note_comparison(step, ty, any);
                any
            }
            Op::Pure(_) => any,
            // Its result has to wait for the other lanes.
            Op::Collective(_) => return,
            Op::Load(..) | Op::Store(..) | Op::Atomic(..) | Op::Copy(_) | Op::Set | Op::AsyncCopy => {
                lanes.iter().fold(Lanes::default(), |mut result, thread| {
                    if self.follow_access(op, step, thread) {
                        result.insert(thread);
                    }
                    result
                })
            }
            _ => {
                let is_seen = matches!(op, Op::Print { .. } | Op::Surface { writes: true } | Op::Launch(_))
                    || matches!(op.effects().orders, Orders::Block | Orders::Grid | Orders::Arrivals);
                for thread in (self.block.taint.steered_lanes() & lanes).iter().filter(|_| is_seen) {
                    let sink = self.branch_of(thread);
                    self.note_use(sink, 1);
                }
                if matches!(op, Op::Barrier(..)) && !any.is_empty() { lanes } else { any }
            }
        };
        step.result.inspect(|&slot| self.set_undefined(slot, lanes, result));
    }

    fn follow_end(&mut self, step: &Step, lanes: Lanes, undefined: Lanes) {
        let kernel = self.machine.program.kernel;
        if matches!(kernel.block(step.id.block).end, Terminator::Trap) {
            for thread in (self.block.taint.steered_lanes() & lanes).iter() {
                let sink = self.branch_of(thread);
                self.note_use(sink, 1);
            }
        }
        // The outermost branch steers a thread for the longest.
        let fresh = undefined - self.block.taint.steered_lanes();
        if !fresh.is_empty() {
            self.tracking().has_branched = true;
            let until = self.tracking().joins[step.id.block.index()];
            self.block.taint.steered.push(Steered { branch: step.id, until, lanes: fresh });
        }
    }

    /// Comes before the moves of an edge.
    #[inline(never)]
    pub fn follow_jump(&mut self, jump: &Jump, lanes: Lanes) {
        let steered = self.block.taint.steered_lanes();
        jump.moves.iter().for_each(|&(to, from)| self.set_undefined(to, lanes, self.undefined(from, lanes) | steered));
        self.end_steering(jump.to, lanes);
    }

    fn end_steering(&mut self, join: BlockId, lanes: Lanes) {
        self.block.taint.steered.retain_mut(|it| {
            if it.until == Some(join) {
                it.lanes = it.lanes - lanes;
            }
            !it.lanes.is_empty()
        });
    }

    fn branch_of(&self, thread: usize) -> Option<Sink> {
        let steered = self.block.taint.steered.iter().find(|it| it.lanes.contains(thread))?;
        Some(Sink { inst: steered.branch, by: self.block.thread_id(thread), how: Use::Branch })
    }

    fn note_use(&mut self, sink: Option<Sink>, operand: u64) {
        let uses = &mut self.tracking().uses;
        if let Some(sink) = sink.filter(|sink| uses.len() < MOST_USES || uses.contains_key(sink)) {
            uses.entry(sink).and_modify(|hash| *hash = mix(*hash ^ operand)).or_insert(mix(operand));
        }
    }

    fn note_comparison(&mut self, step: &Step, ty: Ty, undefined: Lanes) {
        let Some(thread) = undefined.first() else { return };
        let defined = step.args.iter().find(|&&arg| self.undefined(arg, Lanes::only(thread)).is_empty());
        let number = defined.map(|&arg| ty.signed(self.block.registers.get(arg, thread)));
        let compared = &mut self.tracking().compared;
        compared.extend(number.filter(|number| !(-1..=1).contains(number) && compared.len() < MOST_COMPARED));
    }

    /// The space of an address, and whose mark its word has.
    fn home(&self, address: u64, thread: usize) -> Option<(Space, usize)> {
        let space = match address::split(address).0 {
            Region::Object(id) => self.machine.program.kernel.objects.get(id.0 as usize)?.space,
            Region::Buffer(_) => Space::Global,
            Region::Nowhere => return None,
        };
        Some((space, if space == Space::Local { thread } else { 0 }))
    }

    /// Gives whether the thread's result is undefined.
    fn follow_access(&mut self, op: &Op, step: &Step, thread: usize) -> bool {
        let effects = op.effects();
        let is_marked = |this: &Self, at: usize| this.block.taint.registers[step.args[at].index()].contains(thread);
        let sink = |this: &Self, how| Sink { inst: step.id, by: this.block.thread_id(thread), how };
        let mut spans = [None; 2];
        let mut is_aimless = false;
        for (span, footprint) in spans.iter_mut().zip([effects.reads, effects.writes]) {
            let Footprint::Bytes { address: at, length } = footprint else { continue };
            let bytes = match length {
                Length::Fixed(bytes) => bytes.into(),
                Length::Operand(at) => self.arg(step, at, thread).min(MOST_BYTES),
            };
            let address = self.arg(step, at, thread);
            let home = self.home(address, thread);
            if is_marked(self, at) {
                is_aimless = true;
                let sink = Some(sink(self, Use::Address)).filter(|_| !matches!(home, Some((Space::Local, _))));
                self.note_use(sink, address);
            }
            *span = home.map(|(space, owner)| (address, bytes, space, owner));
        }
        let [read, written] = spans;
        let read_at = |this: &mut Self, offset: u64, width: u64| {
            read.is_some_and(|(address, _, space, owner)| {
                let address = address.wrapping_add(offset);
                space == Space::Shared && this.reads_unwritten(op, step, thread, address, width)
                    || matches!(space, Space::Shared | Space::Local) && this.block.taint.holds(address, width, owner)
            })
        };
        let is_copy = matches!(op, Op::Copy(_) | Op::AsyncCopy);
        let old = !is_copy && read.is_some_and(|(_, bytes, ..)| read_at(self, 0, bytes));
        if let Some((address, bytes, space, owner)) = written {
            let given = !is_copy && (1..step.args.len()).any(|at| is_marked(self, at))
                || old && !matches!(op, Op::Atomic(AtomicOp::Exchange, ..));
            let (branch, width) = (self.branch_of(thread), if is_copy { 4 } else { bytes.max(1) });
            for offset in (0..bytes).step_by(width as usize) {
                let (at, width) = (address.wrapping_add(offset), width.min(bytes - offset));
                let is_undefined = given || is_copy && read_at(self, offset, width);
                if space != Space::Global {
                    self.block.taint.write(at, width, owner, is_undefined || is_aimless || branch.is_some());
                } else if let Some(sink) = branch.or(is_undefined.then(|| sink(self, Use::Output))) {
                    let stores = &mut self.tracking().stores;
                    stores.extend((stores.len() < MOST_USES).then_some((sink, at, width)));
                }
            }
        }
        old || is_aimless
    }

    /// Whether the read gives an undefined value that is followed. Unwritten bytes get this run's garbage.
    fn reads_unwritten(&mut self, op: &Op, step: &Step, thread: usize, address: u64, bytes: u64) -> bool {
        let Some(first) = (0..bytes).find(|&byte| !self.is_written(address + byte)) else { return false };
        let read = (self.block.index, address + first, step.id);
        let is_followed = self.tracking().origins.contains(&step.id)
            && !self.tracking().excused.contains(&read)
            && !self.may_be_padding(step, address + first);
        let garbage = if is_followed { self.tracking().garbage } else { Garbage::Zero };
        let value = garbage.of(if let Op::Load(ty, _) | Op::Atomic(_, ty, ..) = *op { ty } else { Ty::I32 });
        for (at, byte) in (address..address + bytes).zip(value.to_le_bytes()) {
            self.block.shared.page(at).plant(at as usize % PAGE, byte);
        }
        if is_followed {
            let (region, offset) = address::split(address + first);
            self.tracking().early_reads.insert(read);
            self.note_value(step.id, thread, Source::Memory { region, offset });
        }
        is_followed
    }

    fn is_written(&mut self, address: u64) -> bool {
        self.block.shared.page(address).is_initialised(address as usize % PAGE, 1)
    }

    pub fn note_value(&mut self, origin: InstId, thread: usize, source: Source) {
        let by = self.block.thread_id(thread);
        self.tracking().first_values.entry(by).or_insert((origin, source));
    }

    /// Whether the step reads part of a struct, and the unwritten byte lies close behind a field that was written.
    fn may_be_padding(&mut self, step: &Step, address: u64) -> bool {
        let (kernel, (Region::Object(id), offset)) = (self.machine.program.kernel, address::split(address)) else {
            return false;
        };
        let (inst, object) = (kernel.inst(step.id), kernel.object(id));
        let parts = kernel.block(step.id.block).insts.iter().filter(|it| it.span == inst.span);
        let is_part = matches!(inst.op, Op::Copy(_)) || parts.filter(|it| it.op.reads().is_some()).count() > 1;
        // Raw bytes and dynamic arrays are often cast to another type.
        let within = match object.bytes {
            Some(_) if object.element_bytes > 1 => offset as u64 % object.element_bytes,
            _ => offset as u64,
        };
        is_part && (1..=within.min(WIDEST_ALIGNMENT - 1)).any(|back| self.is_written(address - back))
    }

    /// Comes once the exchange has its `results`, by thread, and puts garbage where a lane gave no value.
    #[inline(never)]
    pub fn follow_exchange(&mut self, collective: Collective, groups: &[Group], ty: Ty, results: &mut [u64]) {
        let (steps, present) = (&self.machine.program.steps, union(groups));
        let marked = |this: &Self, at: usize| {
            let each = groups.iter().filter_map(|it| Some(this.undefined(*steps[it.pc].args.get(at)?, it.lanes)));
            each.fold(Lanes::default(), |all, lanes| all | lanes)
        };
        let (given, mut undefined) = (marked(self, 1), marked(self, 0) | marked(self, 2));
        for (group, thread) in groups.iter().flat_map(|group| group.lanes.iter().map(move |it| (group, it))) {
            let (step, warp, lane) = (&steps[group.pc], thread / WARP, thread % WARP);
            let mask = Some(self.mask(group, thread)).filter(|&mask| mask != 0).unwrap_or(u32::MAX);
            let mut sources = mask & present.0[warp];
            if let Collective::Shuffle(kind) = collective {
                let source = source_lane(kind, lane, self.arg(step, 2, thread), self.arg(step, 3, thread));
                if sources >> source & 1 == 0 && source != lane && self.tracking().origins.contains(&step.id) {
                    let why = match (self.block.all.contains(warp * WARP + source), mask >> source & 1) {
                        (false, _) => NoValue::NoSuchLane,
                        (true, 0) => NoValue::OutsideMask,
                        (true, _) => NoValue::Absent,
                    };
                    self.note_value(step.id, thread, Source::Lane { lane: source as u32, why });
                    results[thread] = self.tracking().garbage.of(ty);
                    undefined.insert(thread);
                }
                sources = 1 << source;
            }
            if sources & given.0[warp] != 0 {
                undefined.insert(thread);
            }
        }
        for group in groups {
            steps[group.pc].result.inspect(|&slot| self.set_undefined(slot, group.lanes, undefined));
        }
    }
}
