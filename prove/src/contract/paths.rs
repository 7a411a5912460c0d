//! Runs a thread's instructions on symbolic values. Both ways of a branch are run, in the order of the layout, and
//! joined where they meet, so the work grows with the code and not with the number of paths.

use std::collections::{BTreeMap, BTreeSet};

use cufix_ir::address::Region;
use cufix_ir::provenance::Provenance;
use cufix_ir::{
    Block, BlockId, Compare, Edge, Inst, Kernel, Op, Operand, Place, Pure, Reg, Space, Special, Strength, Terminator,
    Ty, cfg,
};
use cufix_rewrite::contract::Mark;

use super::algebra::{FALSE, TRUE, Term};
use super::launch::Start;
use super::memory::{self, Memory};
use super::solver::Logic;
use super::spec::{Spec, Symbolic};
use super::values::Value;
use super::{Claim, Contract, Part};

const MOST_COPIED: u64 = 1 << 16;

/// What a run leaves to be settled.
#[derive(Clone, Default)]
pub struct Duties {
    /// For each claim, the conditions under which it fails.
    pub failures: BTreeMap<Claim, Vec<Term>>,
    /// The claims that have no model, each with the reason.
    pub unmodelled: BTreeMap<Claim, String>,
    /// For each block, the conditions under which a thread comes to it.
    pub visits: BTreeMap<BlockId, BTreeSet<Term>>,
}

impl Duties {
    pub fn add(&mut self, claim: Claim, failure: Term) {
        if failure != FALSE {
            self.failures.entry(claim).or_default().push(failure);
        }
    }
}

pub struct Position<'a> {
    pub kernel: &'a Kernel,
    pub start: &'a Start,
    pub thread: [Value; 3],
    pub block: [Value; 3],
}

impl<'a> Position<'a> {
    /// For what holds of the launch as a whole.
    pub fn nobody(kernel: &'a Kernel, start: &'a Start) -> Position<'a> {
        let index = [Value::Unmodelled("a thread's index"); 3];
        Position { kernel, start, thread: index, block: index }
    }

    pub fn special(&self, special: Special) -> Value {
        match special {
            Special::ThreadIdx(axis) => self.thread[axis],
            Special::BlockIdx(axis) => self.block[axis],
            Special::GridDim(axis) => self.start.extents[0][axis],
            Special::BlockDim(axis) => self.start.extents[1][axis],
            Special::DynamicSharedBytes => Value::Unmodelled("the size of dynamic shared memory"),
            Special::Clock => Value::Unmodelled("the clock"),
        }
    }
}

#[derive(Clone)]
pub struct Path {
    /// When the thread is on this path.
    pub guard: Term,
    pub registers: Vec<Option<Value>>,
}

impl Path {
    pub fn new(kernel: &Kernel, guard: Term) -> Path {
        Path { guard, registers: vec![None; kernel.registers.len()] }
    }

    pub fn get(&self, reg: Reg) -> Value {
        self.registers[reg.index()].unwrap_or(Value::Unmodelled("a variable that has no value yet"))
    }

    pub fn value(&self, operand: Operand) -> Value {
        match operand {
            Operand::Const(bits) => Value::Bits(bits),
            Operand::Reg(reg) => self.get(reg),
        }
    }

    pub fn set(&mut self, reg: Option<Reg>, value: Value) {
        reg.inspect(|reg| self.registers[reg.index()] = Some(value));
    }
}

/// The paths that wait at the start of each block. No two guards hold at once.
#[derive(Default)]
pub struct Frontier(pub BTreeMap<BlockId, Path>);

impl Frontier {
    pub fn add(&mut self, logic: &mut Logic, kernel: &Kernel, to: BlockId, mut path: Path) {
        if let Some(other) = self.0.remove(&to) {
            let (own, others) =
                (logic.terms.beyond(path.guard, other.guard), logic.terms.beyond(other.guard, path.guard));
            for ((value, other), &ty) in path.registers.iter_mut().zip(other.registers).zip(&kernel.registers) {
                *value = value.zip(other).map(|(yes, no)| logic.choose(own, yes, no, ty)).or(*value).or(other);
            }
            let (shared, either) = (logic.terms.beyond(path.guard, own), logic.terms.any(&[own, others]));
            path.guard = logic.terms.and(shared, either);
            logic.terms.work += kernel.registers.len() as u64 / 8;
        }
        self.0.insert(to, path);
    }
}

pub struct Code<'a> {
    pub contract: &'a Contract,
    pub kernel: &'a Kernel,
    pub provenance: Provenance,
    pub parts: BTreeMap<Part, Vec<BlockId>>,
    /// For each block from which a thread can only trap, the places of those traps.
    traps: Vec<BTreeSet<Place>>,
}

impl<'a> Code<'a> {
    pub fn new(contract: &'a Contract) -> Code<'a> {
        let kernel = &contract.kernel;
        let (doomed, mut traps) = (cfg::doomed(kernel, |_| false), vec![BTreeSet::new(); kernel.blocks.len()]);
        for block in kernel.block_ids().rev().filter(|block| doomed[block.index()]) {
            traps[block.index()] = match kernel.block(block) {
                Block { end: Terminator::Trap, end_span, .. } => [kernel.spans.place(*end_span).clone()].into(),
                _ => cfg::successors(kernel, block).flat_map(|to| traps[to.index()].clone()).collect(),
            };
        }
        Code { contract, kernel, provenance: Provenance::new(kernel), parts: Part::of_code(kernel), traps }
    }

    /// The frontier with which a thread starts.
    pub fn entry(&self, guard: Term, duties: &mut Duties) -> Frontier {
        self.traps[0].iter().for_each(|place| duties.add(Claim::Assert(place.clone()), guard));
        Frontier(self.traps[0].is_empty().then(|| (BlockId(0), Path::new(self.kernel, guard))).into_iter().collect())
    }

    /// Takes a path out of a block. A branch to a trap becomes a duty, and the path goes on as if it were not there.
    pub fn leave(
        &self,
        logic: &mut Logic,
        block: BlockId,
        path: Path,
        onward: &mut Frontier,
        duties: &mut Duties,
    ) -> Result<(), String> {
        duties.visits.entry(block).or_default().insert(path.guard);
        for &(mark, pointer, span) in self.contract.marks.get(&block).into_iter().flatten() {
            self.check_mark(logic, mark, path.value(pointer), path.guard)
                .map_err(|why| format!("{why} (line {})", self.kernel.spans.place(span).line))?;
        }
        let (condition, edges) = match &self.kernel.block(block).end {
            Terminator::Exit | Terminator::Trap => return Ok(()),
            Terminator::Jump(edge) => (TRUE, [edge, edge]),
            Terminator::Branch(condition, [yes, no]) => {
                let line = || self.kernel.spans.place(self.kernel.block(block).end_span).line;
                let condition = logic.truth(path.value(*condition));
                (condition.map_err(|what| format!("the branch at line {} depends on {what}", line()))?, [yes, no])
            }
        };
        let guards = [logic.terms.and(path.guard, condition), logic.terms.and_not(path.guard, condition)];
        for side in 0..2 {
            let traps = &self.traps[edges[side].to.index()];
            if !traps.is_empty() {
                traps.iter().for_each(|place| duties.add(Claim::Assert(place.clone()), guards[side]));
                self.take(logic, edges[1 - side], path, onward);
                return Ok(());
            }
        }
        match guards {
            [FALSE, FALSE] => {}
            [guard, FALSE] => self.take(logic, edges[0], Path { guard, ..path }, onward),
            [FALSE, guard] => self.take(logic, edges[1], Path { guard, ..path }, onward),
            [yes, no] => {
                self.take(logic, edges[0], Path { guard: yes, ..path.clone() }, onward);
                self.take(logic, edges[1], Path { guard: no, ..path }, onward);
            }
        }
        Ok(())
    }

    fn check_mark(&self, logic: &mut Logic, mark: Mark, pointer: Value, guard: Term) -> Result<(), String> {
        let (region, offset) = logic.pointer(pointer).map_err(|what| format!("an address depends on {what}"))?;
        match (mark, memory::space(self.kernel, region)) {
            (Mark::Aligned(bytes), _) => memory::require_aligned(logic, offset, bytes, guard),
            // The IR tells only shared memory from the rest.
            (Mark::SpaceTested, Space::Local | Space::Constant) => {
                Err("there is no model of testing for local or constant memory".to_owned())
            }
            (Mark::SpaceTested | Mark::Cached, _) => Ok(()),
        }
    }

    fn take(&self, logic: &mut Logic, edge: &Edge, mut path: Path, onward: &mut Frontier) {
        let values: Vec<Value> = edge.moves.iter().map(|&(_, from)| path.value(from)).collect();
        edge.moves.iter().zip(values).for_each(|(&(to, _), value)| path.set(Some(to), value));
        onward.add(logic, self.kernel, edge.to, path);
    }

    /// An invariant, at the start of a round.
    pub fn invariant(&self, logic: &mut Logic, position: &Position, spec: &Spec, path: &Path) -> Result<Term, String> {
        let mut reader = |logic: &mut Logic, place: memory::Place, ty, _| {
            let value =
                memory::initial(logic, self.kernel, place, ty).filter(|_| !self.may_write(position.start, place.0));
            value.ok_or_else(|| "it reads memory that the kernel writes, and not through `old`".to_owned())
        };
        Symbolic { logic, position, path: Some(path), reader: Some(&mut reader) }.fact(spec, path.guard)
    }

    fn may_write(&self, start: &Start, region: Region) -> bool {
        self.kernel
            .insts()
            .any(|(_, inst)| inst.op.writes().is_some_and(|at| self.may_reach(start, inst.args[at], region)))
    }

    /// Provenance names a buffer by its parameter, and the launch says which buffer that is.
    pub fn may_reach(&self, start: &Start, address: Operand, region: Region) -> bool {
        let targets = self.provenance.of(address);
        let is_same = |&target: &Region| match target {
            Region::Buffer(param) => match start.args[param.0 as usize] {
                Value::Pointer(actual, _) => actual == region,
                other => other != Value::Bits(0),
            },
            _ => target == region,
        };
        targets.is_unknown() || targets.known.iter().any(is_same)
    }

    /// The type in which a copy or a fill moves bytes: one that the arrays are accessed in elsewhere.
    fn element_type(&self, copy: &Inst) -> Ty {
        let ends: Vec<_> = copy.args[..2].iter().flat_map(|&address| self.provenance.of(address).known).collect();
        let in_code = self.kernel.insts().find_map(|(_, inst)| match inst.op {
            Op::Load(ty, _) | Op::Store(ty, _) | Op::Atomic(_, ty, ..) => {
                self.provenance.of(inst.args[0]).known.iter().any(|region| ends.contains(region)).then_some(ty)
            }
            _ => None,
        });
        let mut in_contract = self.contract.ensures.iter().flat_map(|(_, spec)| spec.parts());
        let in_contract =
            || in_contract.find_map(|spec| if let Spec::Load(_, ty, _) = spec { Some(*ty) } else { None });
        in_code.or_else(in_contract).unwrap_or(Ty::I32)
    }
}

/// One thread, at an instruction that involves no other.
pub struct Step<'a, M> {
    pub logic: &'a mut Logic,
    pub code: &'a Code<'a>,
    pub position: &'a Position<'a>,
    pub memory: &'a mut M,
    pub duties: &'a mut Duties,
}

impl<M: Memory> Step<'_, M> {
    pub fn locate(&mut self, address: Value, ty: Ty, guard: Term) -> Result<memory::Place, String> {
        let (place, is_outside) = memory::locate(self.logic, self.position, address, ty, guard)?;
        self.duties.add(Claim::Safe, is_outside);
        Ok(place)
    }

    pub fn run(&mut self, inst: &Inst, path: &mut Path) -> Result<(), String> {
        self.logic.spend(1)?;
        let (args, guard): (Vec<Value>, _) = (inst.args.iter().map(|&arg| path.value(arg)).collect(), path.guard);
        let value = match inst.op {
            Op::Pure(op) => self.logic.apply(op, &args, guard),
            Op::Special(special) => self.position.special(special),
            Op::Param(index) => self.position.start.args[index],
            Op::Undefined(ty) => self.memory.anything(self.logic, ty),
            Op::Unspecified(_) => Value::Unmodelled("a value that the hardware chooses"),
            Op::FrameAddress => args[0],
            Op::Load(ty, Strength::Plain | Strength::Volatile) => {
                let place = self.locate(args[0], ty, guard)?;
                let value = self.memory.load(self.logic, place, ty, guard)?;
                let is_cached = inst.result.is_some_and(|reg| self.code.contract.cached.contains(&reg));
                let before = is_cached.then(|| memory::initial(self.logic, self.code.kernel, place, ty)).flatten();
                match before.filter(|&before| before != value) {
                    // The cache may hold any value that the element has had.
                    Some(before) => {
                        let is_kept = self.logic.compare(Compare::Eq, ty, before, value, guard)?;
                        let any = self.memory.anything(self.logic, ty);
                        self.logic.choose(is_kept, value, any, ty)
                    }
                    None => value,
                }
            }
            Op::Store(ty, Strength::Plain | Strength::Volatile) => {
                let place = self.locate(args[0], ty, guard)?;
                return self.memory.store(self.logic, place, ty, args[1], guard);
            }
            Op::Copy(_) | Op::Set => return self.copy(inst, &args, guard),
            Op::Assume => {
                let (holds, place) = (self.logic.truth(args[0])?, self.code.kernel.spans.place(inst.span));
                self.duties.add(Claim::Assert(place.clone()), self.logic.terms.and_not(guard, holds));
                return Ok(());
            }
            Op::Fence(_) | Op::Site(_) | Op::Returning | Op::Print { strings: false } | Op::Progress => return Ok(()),
            Op::Unsupported(ref what) | Op::External(ref what) => return Err(format!("there is no model of {what}")),
            Op::PushFrame(_) | Op::PopFrame(_) => return Err("there is no model of recursion".to_owned()),
            Op::Malloc | Op::Free => return Err("there is no model of `malloc` or `free`".to_owned()),
            Op::Print { strings: true } => return Err("there is no model of printing a string".to_owned()),
            Op::Texture | Op::Surface { .. } => return Err("there is no model of textures or surfaces".to_owned()),
            Op::Launch(_) | Op::AwaitGrids => return Err("there is no model of other grids".to_owned()),
            Op::AsyncCopy | Op::AsyncCommit | Op::AsyncWait => return Err("there is no model of `cp.async`".to_owned()),
            _ => return Err("there is no model of this way to synchronize".to_owned()),
        };
        path.set(inst.result, value);
        Ok(())
    }

    fn copy(&mut self, inst: &Inst, args: &[Value], guard: Term) -> Result<(), String> {
        let ty = self.code.element_type(inst);
        let bytes = match args[2] {
            Value::Bits(bytes @ ..MOST_COPIED) if bytes % u64::from(ty.bytes()) == 0 => bytes,
            _ => return Err("the length of a copy is unknown, great, or no whole number of elements".to_owned()),
        };
        let (offsets, mut values) = ((0..bytes).step_by(ty.bytes() as usize), Vec::new());
        let element = |this: &mut Self, start: Value, offset: u64| {
            let address = this.logic.apply(Pure::Offset(Ty::I64, 1), &[start, Value::Bits(offset)], guard);
            this.locate(address, ty, guard)
        };
        for offset in offsets.clone() {
            values.push(match (&inst.op, args[1]) {
                (Op::Set, Value::Bits(byte)) => Value::Bits(u64::from_le_bytes([byte as u8; 8]) & ty.mask()),
                (Op::Set, _) => self.memory.anything(self.logic, ty),
                _ => element(self, args[1], offset).and_then(|place| self.memory.load(self.logic, place, ty, guard))?,
            });
        }
        for (offset, value) in offsets.zip(values) {
            let place = element(self, args[0], offset)?;
            self.memory.store(self.logic, place, ty, value, guard)?;
        }
        Ok(())
    }
}
