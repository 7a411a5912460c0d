//! Instruments a kernel to log registers at chosen points, and reads the log back after a simulation.

use cufix_detect::Memory;
use cufix_ir::address::{self, BufferId};
use cufix_ir::{AtomicOp, BinOp, Inst, InstId, Kernel, Op, Operand, Order, Pure, Reg, Scope, Special, Strength, Ty};

/// The log's buffer, which no parameter points to. Its first word counts the bytes that follow.
const LOG: BufferId = BufferId(0x8000);
const WORD: u64 = 8;
const INDICES: [Special; 6] = [
    Special::ThreadIdx(0),
    Special::ThreadIdx(1),
    Special::ThreadIdx(2),
    Special::BlockIdx(0),
    Special::BlockIdx(1),
    Special::BlockIdx(2),
];

/// Just before an instruction, with the operands to log.
pub type LogPoint = (InstId, Vec<Operand>);

/// One thread at one point.
pub struct LogEntry {
    pub point: usize,
    pub thread: [u32; 3],
    pub block: [u32; 3],
    pub values: Vec<u64>,
}

fn type_of(kernel: &Kernel, operand: Operand) -> Ty {
    operand.reg().map_or(Ty::I64, |reg| kernel.registers[reg.index()])
}

/// A copy of the kernel that logs. `points` are in the order of the layout.
pub fn with_logging(kernel: &Kernel, points: &[LogPoint]) -> Kernel {
    let mut copy = kernel.clone();
    for (number, (at, operands)) in points.iter().enumerate().rev() {
        let (span, mut insts) = (kernel.block(at.block).end_span, Vec::new());
        let mut emit = |op: Op, result: Option<Ty>, args: Vec<Operand>| {
            let reg = Reg(copy.registers.len() as u32);
            copy.registers.extend(result);
            insts.push(Inst { op, result: result.map(|_| reg), args, span });
            Operand::Reg(reg)
        };
        let mut words = vec![(Operand::Const(number as u64), Ty::I64)];
        words.extend(INDICES.map(|index| (emit(Op::Special(index), Some(Ty::I32), Vec::new()), Ty::I32)));
        words.extend(operands.iter().map(|&operand| (operand, type_of(kernel, operand))));
        let (start, add) = (address::of_buffer(LOG), AtomicOp::Apply(BinOp::Add));
        let args = vec![Operand::Const(start), Operand::Const(WORD * words.len() as u64)];
        let used = emit(Op::Atomic(add, Ty::I64, Scope::Device, Order::default()), Some(Ty::I64), args);
        for (slot, (value, ty)) in (1..).zip(words) {
            let address = emit(
                Op::Pure(Pure::Offset(Ty::I64, 1)),
                Some(Ty::Ptr),
                vec![Operand::Const(start + WORD * slot), used],
            );
            emit(Op::Store(ty, Strength::Plain), None, vec![address, value]);
        }
        copy.blocks[at.block.index()].insts.splice(at.index as usize..at.index as usize, insts);
    }
    copy
}

/// The log of a finished run, in the order of execution.
pub fn entries<'a>(kernel: &'a Kernel, points: &'a [LogPoint], memory: Memory<'a>) -> impl Iterator<Item = LogEntry> {
    let mut at = address::of_buffer(LOG);
    let end = at + memory(at, Ty::I64);
    std::iter::from_fn(move || {
        let is_left = at < end;
        let mut next = |ty: Ty| {
            at += WORD;
            memory(at, ty)
        };
        let point = is_left.then(|| next(Ty::I64) as usize)?;
        let [thread, block] = [(); 2].map(|()| [(); 3].map(|()| next(Ty::I32) as u32));
        let values = points.get(point)?.1.iter().map(|&operand| next(type_of(kernel, operand))).collect();
        Some(LogEntry { point, thread, block, values })
    })
}
