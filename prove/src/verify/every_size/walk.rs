//! Runs the kernel once, for an arbitrary thread.

use cufix_ir::{BlockId, Inst, Op, Strength, Ty};

use super::stores::Stores;
use super::writers::Index;
use crate::exec::{Context, Executor, Jump, Opaque, Position, Thread, Trap, Value, Word};
use crate::logic::{Bounds, Fact, Level, Range, Signature, Symbol, Term};
use crate::verify::claim::Obligations;
use crate::verify::code::Code;
use crate::verify::launch::Start;
use crate::verify::memory::{Environment, Memory};
use crate::verify::reason::Reason;
use crate::verify::step::Step;

/// An integer that a loop carries and that is no counter.
pub struct Carried {
    /// The function that stands for it.
    pub symbol: Symbol,
    pub ty: Ty,
    /// The values that flow into it, with their guards.
    pub sources: Vec<(Value, Fact)>,
}

pub struct Walk<'a> {
    pub code: &'a Code<'a>,
    pub start: &'a Start,
    pub environment: Environment<'a>,
    pub thread: Thread<'a, Value>,
    pub stores: Stores<'a>,
    pub obligations: Obligations,
    pub carried: Vec<Carried>,
}

impl<'a> Walk<'a> {
    pub fn through(cx: &mut Context, code: &'a Code<'a>, start: &'a Start) -> Result<Walk<'a>, Reason> {
        let mut exists = Vec::new();
        let mut axes = |name: &str, extents: [Term; 3]| {
            let (mut values, mut indices) = ([Value::Bits(0); 3], Vec::new());
            for ((value, extent), axis) in values.iter_mut().zip(extents).zip(["x", "y", "z"]) {
                if let last @ 1.. = cx.terms.range(extent).high - 1 {
                    let bounds = Bounds::of(Range::new(0, last));
                    let variable =
                        cx.terms.variable(Signature::integer(&format!("{name}.{axis}"), Level::Thread, bounds));
                    exists.push(cx.terms.less(variable.term, extent));
                    *value = Value::Word(Word::natural(variable.term));
                    indices.push(Index { variable, extent: Some(extent) });
                }
            }
            (values, indices)
        };
        let ((thread, in_block), (block, in_grid)) =
            (axes("threadIdx", start.launch.block), axes("blockIdx", start.launch.grid));
        let mut walk = Walk {
            code,
            start,
            environment: Environment { position: Position { thread, block }, ..start.environment(code.kernel) },
            thread: Thread::new(&code.program, cx.terms.all(&exists)),
            stores: Stores::new(code.kernel, in_block, in_grid),
            obligations: Obligations::default(),
            carried: Vec::new(),
        };
        if code.may_enter(BlockId(0), walk.thread.context, &mut walk.obligations) {
            walk.run_kernel(cx)?;
        }
        Ok(walk)
    }

    /// What other threads hand over, in an atomic or an exchange, is unknown.
    fn run_instruction(&mut self, cx: &mut Context, inst: &Inst, guard: Fact) -> Result<(), Reason> {
        let (code, environment) = (self.code, self.environment);
        let mut step =
            Step { cx, code, environment, memory: &mut self.stores, obligations: &mut self.obligations, guard };
        match (&inst.op, inst.op.strength()) {
            (&(Op::Load(ty, _) | Op::Store(ty, _) | Op::Atomic(_, ty, ..)), Strength::Atomic(..)) => {
                let pointer = self.thread.value(step.cx, inst.args[0], Ty::Ptr);
                step.store(pointer, ty, Value::Opaque(Opaque::AtomicWrite))?;
            }
            (Op::Barrier(..) | Op::Collective(_), _) => self.stores.control.push(cx.terms.flag(guard)),
            _ => return step.run(&mut self.thread, inst),
        }
        if let Some(result) = inst.result {
            self.thread.set(result, self.stores.arbitrary(cx, self.thread.type_of(result)));
        }
        Ok(())
    }
}

impl<'a> Executor<'a> for Walk<'a> {
    type Value = Value;
    type Error = Reason;

    fn thread(&mut self) -> &mut Thread<'a, Value> {
        &mut self.thread
    }

    fn run_block(&mut self, cx: &mut Context, block: BlockId, guard: Fact) -> Result<(), Reason> {
        let kernel = self.code.kernel;
        for inst in &kernel.block(block).insts {
            self.run_instruction(cx, inst, guard).map_err(|it| it.at_line(kernel.spans.location(inst.span).line))?;
        }
        self.code.finish_block(cx, &self.thread, block, guard, &mut self.obligations)
    }

    fn may_trap(&mut self, cx: &mut Context, _: BlockId, guard: Fact, trap: Trap) {
        self.code.may_enter(trap.to, cx.terms.and(guard, trap.condition), &mut self.obligations);
    }

    fn run_loop(&mut self, cx: &mut Context, index: usize) -> Result<Vec<Jump<Value>>, Reason> {
        self.unroll_or_induct(cx, index)
    }
}
