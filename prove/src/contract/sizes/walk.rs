//! Runs the kernel once, for an arbitrary thread.

use cufix_ir::{BlockId, Inst, Loop, Op, Strength, Ty};

use super::stores::Stores;
use super::writers::Index;
use crate::contract::algebra::{Bounds, Sort, Term};
use crate::contract::launch::Start;
use crate::contract::memory::Memory;
use crate::contract::paths::{Code, Duties, Frontier, Path, Position, Step};
use crate::contract::solver::Logic;
use crate::contract::values::Value;

/// An integer that a loop carries and that is no counter: its unknown, and the values that flow into it with their guards.
pub struct Carried {
    pub unknown: Term,
    pub ty: Ty,
    pub sources: Vec<(Value, Term)>,
}

pub struct Walk<'a> {
    pub code: &'a Code<'a>,
    pub position: Position<'a>,
    pub stores: Stores<'a>,
    pub duties: Duties,
    pub carried: Vec<Carried>,
}

impl<'a> Walk<'a> {
    pub fn through(logic: &mut Logic, code: &'a Code<'a>, start: &'a Start) -> Result<Walk<'a>, String> {
        let mut exists = Vec::new();
        let mut axes = |name: &str, extents: [Term; 3]| {
            let (mut values, mut indices) = ([Value::Bits(0); 3], Vec::new());
            for (axis, extent) in extents.into_iter().enumerate() {
                let last = logic.terms.bounds(extent).high - 1;
                if last > 0 {
                    let name = format!("{name}.{}", ["x", "y", "z"][axis]);
                    let variable = logic.terms.fresh(&name, Sort::Integer, Bounds::new(0, last), &[]);
                    exists.push(logic.terms.less(variable, extent));
                    values[axis] = Value::Word(variable);
                    indices.push(Index { variable, extent: Some(extent) });
                }
            }
            (values, indices)
        };
        let ((thread, in_block), (block, in_grid)) = (axes("threadIdx", start.block), axes("blockIdx", start.grid));
        let mut walk = Walk {
            code,
            position: Position { kernel: code.kernel, start, thread, block },
            stores: Stores::new(code.kernel, in_block, in_grid),
            duties: Duties::default(),
            carried: Vec::new(),
        };
        let mut frontier = code.entry(logic.terms.all(&exists), &mut walk.duties);
        walk.run_to(logic, &mut frontier, None)?;
        Ok(walk)
    }

    /// Runs one round. Gives the path that starts the next, and those that leave the loop.
    pub fn round(&mut self, logic: &mut Logic, found: Loop, path: Path) -> Result<(Option<Path>, Frontier), String> {
        let mut frontier = Frontier::default();
        self.block(logic, found.header, path, &mut frontier)?;
        self.run_to(logic, &mut frontier, Some(found.latch))?;
        let next = frontier.0.remove(&found.latch);
        self.duties.visits.entry(found.latch).or_default().extend(next.as_ref().map(|next| next.guard));
        Ok((next, frontier))
    }

    fn run_to(&mut self, logic: &mut Logic, frontier: &mut Frontier, end: Option<BlockId>) -> Result<(), String> {
        let kernel = self.code.kernel;
        while let Some(next) = frontier.0.first_entry().filter(|next| end.is_none_or(|end| *next.key() < end)) {
            let (block, path) = next.remove_entry();
            let mut holders =
                kernel.loops.iter().filter(|it| it.contains(block) && end.is_none_or(|end| it.latch < end));
            match holders.next() {
                None => self.block(logic, block, path, frontier)?,
                Some(&found) if found.header == block => {
                    let exits = self.run_loop(logic, found, path)?;
                    exits.0.into_iter().for_each(|(to, path)| frontier.add(logic, kernel, to, path));
                }
                Some(_) => return Err("a jump leads into the middle of a loop".to_owned()),
            }
        }
        Ok(())
    }

    fn block(
        &mut self,
        logic: &mut Logic,
        block: BlockId,
        mut path: Path,
        onward: &mut Frontier,
    ) -> Result<(), String> {
        let kernel = self.code.kernel;
        for inst in &kernel.block(block).insts {
            self.inst(logic, inst, &mut path)
                .map_err(|why| format!("{why} (line {})", kernel.spans.place(inst.span).line))?;
        }
        self.code.leave(logic, block, path, onward, &mut self.duties)
    }

    /// What other threads hand over, in an atomic or an exchange, is unknown.
    fn inst(&mut self, logic: &mut Logic, inst: &Inst, path: &mut Path) -> Result<(), String> {
        let (code, position) = (self.code, &self.position);
        let mut step = Step { logic, code, position, memory: &mut self.stores, duties: &mut self.duties };
        match (&inst.op, inst.op.strength()) {
            (&(Op::Load(ty, _) | Op::Store(ty, _) | Op::Atomic(_, ty, ..)), Strength::Atomic(..)) => {
                let (place, value) =
                    (step.locate(path.value(inst.args[0]), ty, path.guard)?, Value::Unmodelled("atomics"));
                self.stores.store(logic, place, ty, value, path.guard)?;
            }
            (Op::Barrier(_) | Op::Collective(_), _) => self.stores.steering.push(path.guard),
            _ => return step.run(inst, path),
        }
        if let Some(result) = inst.result {
            path.set(inst.result, self.stores.anything(logic, code.kernel.registers[result.index()]));
        }
        Ok(())
    }
}
