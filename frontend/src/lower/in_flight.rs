//! Finds the uses of registers that a `wgmma` or a load from tensor memory may still be writing.
//!
//! Each such value travels with the ticket of its operation: through joins in a register of its own, and through a
//! private array in a second array. Before any other use of it goes an [`Op::UseResult`]. Accumulating is no use, since
//! the next `wgmma` does not read its registers in the IR.
//!
//! Blind spots: a write to a register that is in flight, unless that lies in an array, and the registers that hold
//! matrix A.

use std::collections::BTreeMap;

use cufix_ir::address::{self, ObjectId, Region};
use cufix_ir::provenance::Provenance;
use cufix_ir::{
    BinOp, Footprint, Inst, Kernel, Object, Op, Operand, Pure, Reg, Space, SpanId, Strength, Ty, Unmodelled,
};
use rustc_hash::{FxHashMap, FxHashSet};

const NO_TICKET: Operand = Operand::Const(0);
const TICKET: Ty = Ty::I64;

/// A private array that results are stored in.
#[derive(Clone, Copy)]
struct Accumulator {
    start: u64,
    /// The bytes that are always written together, and so share a ticket.
    granule: u64,
    /// The address of the array of their tickets.
    tickets: u64,
}

struct Tracker {
    tickets: FxHashMap<Reg, Operand>,
    accumulators: BTreeMap<ObjectId, Accumulator>,
    /// Each address that is another plus a constant.
    displaced: FxHashMap<Reg, (Operand, u64)>,
    provenance: Provenance,
    registers: Vec<Ty>,
    /// The block that is being rewritten.
    insts: Vec<Inst>,
    span: SpanId,
}

/// `tickets` has the ticket of each register that an asynchronous operation sets.
pub fn mark_uses(kernel: &mut Kernel, tickets: FxHashMap<Reg, Operand>) {
    if tickets.is_empty() {
        return;
    }
    let mut tracker = Tracker {
        tickets,
        accumulators: BTreeMap::new(),
        displaced: displacements(kernel),
        provenance: Provenance::new(kernel),
        registers: kernel.registers.clone(),
        insts: Vec::new(),
        span: SpanId(0),
    };
    tracker.spread(kernel);
    tracker.find_accumulators(kernel);
    tracker.drop_idle_accesses(kernel);
    for index in 0..kernel.blocks.len() {
        let insts = std::mem::take(&mut kernel.blocks[index].insts);
        kernel.blocks[index].insts = tracker.rewritten(insts, kernel);
        for edge in kernel.blocks[index].end.edges_mut() {
            let carried = |&(target, value): &(Reg, Operand)| {
                Some((tracker.tickets.get(&target)?.reg()?, tracker.ticket(value).unwrap_or(NO_TICKET)))
            };
            edge.moves.extend(Vec::from_iter(edge.moves.iter().filter_map(carried)));
        }
    }
    tracker.clear_tickets(kernel);
    kernel.registers = tracker.registers;
}

fn displacements(kernel: &Kernel) -> FxHashMap<Reg, (Operand, u64)> {
    let found = kernel.insts().filter_map(|(_, inst)| match (&inst.op, &inst.args[..]) {
        (&Op::Pure(Pure::Offset(ty, scale)), &[base, Operand::Const(index)]) => {
            Some((inst.result?, (base, ty.signed(index).wrapping_mul(scale) as u64)))
        }
        _ => None,
    });
    found.collect()
}

/// LLVM packs neighbouring fields into one register with these, which the GPU does not do.
fn only_moves_bits(op: &Op) -> bool {
    matches!(
        op,
        Op::Pure(
            Pure::Cast(_, Ty::Int(_), Ty::Int(_))
                | Pure::Bin(BinOp::And | BinOp::Or | BinOp::Shl | BinOp::LShr, Ty::I64)
        )
    )
}

fn greatest_common_divisor(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

impl Tracker {
    fn ticket(&self, value: Operand) -> Option<Operand> {
        self.tickets.get(&value.reg()?).copied()
    }

    fn register(&mut self, ty: Ty) -> Reg {
        self.registers.push(ty);
        Reg(self.registers.len() as u32 - 1)
    }

    /// Gives a register for its ticket to each register that a result may be moved to.
    fn spread(&mut self, kernel: &Kernel) {
        let mut moves: FxHashMap<Reg, Vec<Reg>> = FxHashMap::default();
        let packing = kernel.insts().filter(|(_, inst)| only_moves_bits(&inst.op));
        let packing = packing.flat_map(|(_, inst)| inst.args.iter().filter_map(|&arg| Some((inst.result?, arg))));
        for (target, value) in kernel.moves().copied().chain(packing) {
            value.reg().into_iter().for_each(|from| moves.entry(from).or_default().push(target));
        }
        let mut work = Vec::from_iter(self.tickets.keys().copied());
        work.sort();
        while let Some(from) = work.pop() {
            for target in moves.remove(&from).unwrap_or_default() {
                if !self.tickets.contains_key(&target) {
                    let ticket = Operand::Reg(self.register(TICKET));
                    self.tickets.insert(target, ticket);
                    work.push(target);
                }
            }
        }
    }

    /// An address as a register, if it has one, and a constant.
    fn split(&self, mut address: Operand) -> (Option<Reg>, u64) {
        let mut offset = 0u64;
        while let Some(&(base, more)) = address.reg().and_then(|reg| self.displaced.get(&reg)) {
            (address, offset) = (base, offset.wrapping_add(more));
        }
        (address.reg(), offset.wrapping_add(address.constant().unwrap_or(0)))
    }

    fn object_at(&self, address: Operand) -> Option<ObjectId> {
        if let Region::Object(id) = self.provenance.of(address).only()? { Some(id) } else { None }
    }

    fn accumulator_at(&self, address: Operand) -> Option<Accumulator> {
        self.accumulators.get(&self.object_at(address)?).copied()
    }

    /// For each store of a result, how many bytes of that result the stores just before it have put just below it.
    fn runs(&self, insts: &[Inst]) -> Vec<Option<u64>> {
        let mut last = None;
        let runs = insts.iter().map(|inst| {
            let Op::Store(ty, _) = inst.op else { return None };
            let (ticket, (base, offset)) = (self.ticket(inst.args[1])?, self.split(inst.args[0]));
            let before = last.filter(|&(end, _)| end == (ticket, base, offset)).map_or(0, |(_, bytes)| bytes);
            let bytes = u64::from(ty.bytes());
            last = Some(((ticket, base, offset.wrapping_add(bytes)), before + bytes));
            Some(before)
        });
        runs.collect()
    }

    fn find_accumulators(&mut self, kernel: &mut Kernel) {
        let mut granules: BTreeMap<ObjectId, u64> = BTreeMap::new();
        for block in &kernel.blocks {
            let stores = block.insts.iter().zip(self.runs(&block.insts)).filter_map(|(inst, run)| Some((inst, run?)));
            let mut stores = stores.peekable();
            while let Some((inst, before)) = stores.next() {
                let ends_run = stores.peek().is_none_or(|&(_, next)| next == 0);
                let id = self.object_at(inst.args[0]).filter(|&id| ends_run && kernel.object(id).space == Space::Local);
                if let (Some(id), Op::Store(ty, _)) = (id, &inst.op) {
                    let granule = granules.entry(id).or_insert(kernel.object(id).bytes.unwrap_or(0));
                    *granule = greatest_common_divisor(*granule, before + u64::from(ty.bytes()));
                }
            }
        }
        for (id, granule) in granules {
            let bytes = kernel.object(id).bytes.map(|bytes| bytes / granule * u64::from(TICKET.bytes()));
            let tickets = address::of_object(ObjectId(kernel.objects.len() as u32), Space::Local);
            kernel.objects.push(Object::unnamed(
                &format!("tickets of {}", kernel.object(id).name),
                Space::Local,
                bytes,
            ));
            self.accumulators.insert(id, Accumulator { start: address::of_object(id, Space::Local), granule, tickets });
        }
    }

    /// An `asm` statement loads each accumulator that it names, and stores back those that it does not change.
    fn drop_idle_accesses(&self, kernel: &mut Kernel) {
        for block in &mut kernel.blocks {
            let mut loaded: FxHashMap<Operand, Operand> = FxHashMap::default();
            block.insts.retain(|inst| match (&inst.op, inst.result) {
                (Op::Load(..), Some(result)) if self.accumulator_at(inst.args[0]).is_some() => {
                    loaded.insert(Operand::Reg(result), inst.args[0]);
                    true
                }
                (Op::Store(..), _) if loaded.get(&inst.args[1]) == Some(&inst.args[0]) => false,
                (op, _) => {
                    if op.effects().writes != Footprint::Nothing {
                        loaded.clear();
                    }
                    true
                }
            });
        }
        let args = kernel.insts().flat_map(|(_, inst)| inst.args.iter().copied());
        let conditions = kernel.blocks.iter().filter_map(|block| block.end.condition());
        let used = FxHashSet::from_iter(args.chain(conditions).chain(kernel.moves().map(|&(_, value)| value)));
        let is_idle = |inst: &Inst| {
            matches!(inst.op, Op::Load(..))
                && inst.result.is_none_or(|result| !used.contains(&Operand::Reg(result)))
                && self.accumulator_at(inst.args[0]).is_some()
        };
        kernel.blocks.iter_mut().for_each(|block| block.insts.retain(|inst| !is_idle(inst)));
    }

    fn push(&mut self, op: Op, result: Option<Reg>, args: &[Operand]) {
        self.insts.push(Inst { op, result, args: args.to_vec(), span: self.span });
    }

    fn value(&mut self, op: Op, ty: Ty, args: &[Operand]) -> Operand {
        let result = self.register(ty);
        self.push(op, Some(result), args);
        Operand::Reg(result)
    }

    /// Where the ticket of the bytes at `address` is kept.
    fn slot(&mut self, Accumulator { start, granule, tickets }: Accumulator, address: Operand) -> Operand {
        let bytes = u64::from(TICKET.bytes());
        if let Operand::Const(address) = address {
            return Operand::Const(tickets.wrapping_add(address.wrapping_sub(start) / granule * bytes));
        }
        let offset = self.value(Op::Pure(Pure::Bin(BinOp::Sub, Ty::I64)), Ty::I64, &[address, Operand::Const(start)]);
        let index = self.value(Op::Pure(Pure::Bin(BinOp::UDiv, Ty::I64)), Ty::I64, &[offset, Operand::Const(granule)]);
        self.value(Op::Pure(Pure::Offset(Ty::I64, bytes as i64)), Ty::Ptr, &[Operand::Const(tickets), index])
    }

    fn rewritten(&mut self, insts: Vec<Inst>, kernel: &Kernel) -> Vec<Inst> {
        let mut checked = FxHashSet::default();
        for (run, inst) in self.runs(&insts).into_iter().zip(insts) {
            self.span = inst.span;
            let mut tickets = Vec::from_iter(inst.args.iter().filter_map(|&arg| self.ticket(arg)));
            match (run, inst.result.and_then(|result| self.ticket(Operand::Reg(result))?.reg())) {
                (Some(before), _) if self.may_be_private(inst.args[0], kernel) => self.keep_ticket(&inst, before),
                (_, Some(own)) if only_moves_bits(&inst.op) => {
                    tickets.resize(2, NO_TICKET);
                    self.push(Op::Pure(Pure::Bin(BinOp::UMax, TICKET)), Some(own), &tickets);
                }
                _ => {
                    for address in [inst.op.reads(), inst.op.writes()].into_iter().flatten().map(|at| inst.args[at]) {
                        if let Some(accumulator) = self.accumulator_at(address) {
                            let slot = self.slot(accumulator, address);
                            tickets.push(self.value(Op::Load(TICKET, Strength::Plain), TICKET, &[slot]));
                        }
                    }
                    for ticket in tickets.into_iter().filter(|&ticket| checked.insert(ticket)) {
                        self.push(Op::UseResult, None, &[ticket]);
                    }
                }
            }
            self.insts.push(inst);
        }
        std::mem::take(&mut self.insts)
    }

    fn may_be_private(&self, address: Operand, kernel: &Kernel) -> bool {
        let is_private =
            |region: &Region| matches!(region, Region::Object(id) if kernel.object(*id).space == Space::Local);
        self.provenance.of(address).known.iter().any(is_private)
    }

    /// `before` is as [`Tracker::runs`] gives it.
    fn keep_ticket(&mut self, store: &Inst, before: u64) {
        let Some(accumulator) = self.accumulator_at(store.args[0]) else {
            return self.push(
                Op::Unsupported(Unmodelled::Ptx("with an accumulator in one of several arrays".into())),
                None,
                &[],
            );
        };
        if let Some(ticket) = self.ticket(store.args[1]).filter(|_| before.is_multiple_of(accumulator.granule)) {
            let slot = self.slot(accumulator, store.args[0]);
            self.push(Op::Store(TICKET, Strength::Plain), None, &[slot, ticket]);
        }
    }

    fn clear_tickets(&self, kernel: &mut Kernel) {
        let added = &kernel.objects[kernel.objects.len() - self.accumulators.len()..];
        let span = kernel.blocks[0].end_span;
        let clearing = self.accumulators.values().zip(added).map(|(accumulator, object)| {
            let args = [accumulator.tickets, 0, object.bytes.unwrap_or(0)].map(Operand::Const).to_vec();
            Inst { op: Op::Set, result: None, args, span }
        });
        kernel.blocks[0].insts.splice(0..0, Vec::from_iter(clearing));
    }
}
