//! The instructions that involve no other thread, on symbolic values and some kind of [`Memory`].

use cufix_ir::{Compare, Inst, Op, Pure, Strength, Ty};

use super::budget::spend;
use super::claim::{Claim, Obligations};
use super::code::Code;
use super::memory::{self, Address, Environment, Memory};
use super::reason::Reason;
use crate::exec::{Context, Domain, Opaque, Thread, Value};
use crate::logic::Fact;

const MOST_COPIED: u64 = 1 << 16;

pub struct Step<'a, M> {
    pub cx: &'a mut Context,
    pub code: &'a Code<'a>,
    pub environment: Environment<'a>,
    pub memory: &'a mut M,
    pub obligations: &'a mut Obligations,
    /// When the thread runs the instruction.
    pub guard: Fact,
}

impl<M: Memory> Step<'_, M> {
    pub fn args(&mut self, thread: &Thread<Value>, inst: &Inst) -> Vec<Value> {
        inst.args.iter().map(|&arg| thread.value(self.cx, arg, Ty::I64)).collect()
    }

    /// The address of an access. That it lies within its array becomes an obligation.
    pub fn locate(&mut self, pointer: Value, ty: Ty) -> Result<Address, Reason> {
        let address = pointer.pointer(self.cx).map_err(Reason::OpaqueAddress)?;
        memory::require_aligned(self.cx, address.1, ty.bytes(), self.guard)?;
        let is_inside = self.environment.is_inside(self.cx, address, ty, self.guard)?;
        self.obligations.add(Claim::Safe, self.cx.terms.and(self.guard, !is_inside));
        Ok(address)
    }

    pub fn run(&mut self, thread: &mut Thread<Value>, inst: &Inst) -> Result<(), Reason> {
        spend(self.cx, 1)?;
        let (args, Environment { launch, position, kernel, .. }) = (self.args(thread, inst), self.environment);
        let value = match inst.op {
            Op::Pure(op) => Value::apply(self.cx, op, &args, self.guard),
            Op::Special(special) => position.special(self.cx, launch, special).unwrap_or_else(Value::Opaque),
            Op::Param(index) => launch.args[index],
            Op::Undefined(ty) => self.memory.arbitrary(self.cx, ty),
            Op::Unspecified(_) => Value::Opaque(Opaque::Unspecified),
            Op::FrameAddress => args[0],
            Op::Load(ty, Strength::Plain | Strength::Volatile) => self.load(inst, args[0], ty)?,
            Op::Store(ty, Strength::Plain | Strength::Volatile) => return self.store(args[0], ty, args[1]),
            Op::Copy(_) | Op::Set => return self.copy(inst, &args),
            Op::Assume => {
                let holds = args[0].truth(self.cx).map_err(Reason::OpaqueCondition)?;
                let claim = Claim::Assert(kernel.spans.location(inst.span).clone());
                self.obligations.add(claim, self.cx.terms.and(self.guard, !holds));
                return Ok(());
            }
            Op::Fence(_) | Op::Site(_) | Op::Returning | Op::Print { strings: false } | Op::Progress => return Ok(()),
            Op::Unsupported(ref what) | Op::External(ref what) => {
                return Err(Reason::Unmodelled(what.clone()));
            }
            Op::PushFrame(_) | Op::PopFrame(_) => return Err(Reason::Recursion),
            Op::Malloc | Op::Free => return Err(Reason::Heap),
            Op::Print { strings: true } => return Err(Reason::PrintedString),
            Op::Texture | Op::Surface { .. } => return Err(Reason::Texture),
            Op::Launch(_) | Op::AwaitGrids => return Err(Reason::OtherGrids),
            Op::AsyncCopy
            | Op::AsyncCommit
            | Op::AsyncWait
            | Op::Bulk(_)
            | Op::Product(_)
            | Op::TensorMemory(_)
            | Op::UseResult
            | Op::ProxyFence => return Err(Reason::AsyncCopy),
            _ => return Err(Reason::Synchronization),
        };
        inst.result.inspect(|&result| thread.set(result, value));
        Ok(())
    }

    fn load(&mut self, inst: &Inst, pointer: Value, ty: Ty) -> Result<Value, Reason> {
        let address = self.locate(pointer, ty)?;
        let value = self.memory.load(self.cx, address, ty, self.guard)?;
        let is_cached = inst.result.is_some_and(|reg| self.code.contract.cached.contains(&reg));
        let before = is_cached.then(|| memory::initial(self.cx, self.code.kernel, address, ty)).flatten();
        let Some(before) = before.filter(|&before| before != value) else { return Ok(value) };
        // The cache may hold any value that the element has had.
        let is_kept = before.compare(self.cx, Compare::Eq, ty, value, self.guard).map_err(Reason::OpaqueCondition)?;
        let stale = self.memory.arbitrary(self.cx, ty);
        Ok(Value::choose(self.cx, is_kept, value, stale, ty))
    }

    pub fn store(&mut self, pointer: Value, ty: Ty, value: Value) -> Result<(), Reason> {
        let address = self.locate(pointer, ty)?;
        self.memory.store(self.cx, address, ty, value, self.guard)
    }

    /// Element by element, with all loads first.
    fn copy(&mut self, inst: &Inst, args: &[Value]) -> Result<(), Reason> {
        let (ty, guard) = (self.code.element_type(inst), self.guard);
        let offsets = match args[2] {
            Value::Bits(bytes @ ..MOST_COPIED) if bytes % u64::from(ty.bytes()) == 0 => {
                (0..bytes).step_by(ty.bytes() as usize)
            }
            _ => return Err(Reason::CopyLength),
        };
        let element = |cx: &mut Context, start, offset| {
            Value::apply(cx, Pure::Offset(Ty::I64, 1), &[start, Value::Bits(offset)], guard)
        };
        let mut values = Vec::new();
        for offset in offsets.clone() {
            values.push(match (&inst.op, args[1]) {
                (Op::Set, Value::Bits(byte)) => Value::Bits(u64::from_le_bytes([byte as u8; 8]) & ty.mask()),
                (Op::Set, _) => self.memory.arbitrary(self.cx, ty),
                (_, from) => {
                    let from = element(self.cx, from, offset);
                    self.load(inst, from, ty)?
                }
            });
        }
        offsets.zip(values).try_for_each(|(offset, value)| {
            let to = element(self.cx, args[0], offset);
            self.store(to, ty, value)
        })
    }
}
