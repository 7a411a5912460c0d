//! The value that a load of host memory gives.

use cufix_ir::{BinOp, Compare, Expr, Pure, Ty};

use super::algebra::{self, FALSE, binary, compare, displace, select};
use super::cell::{Cell, Source};
use super::frames::At;
use super::pointers::split_constant;
use super::program::Callee;
use super::slicer::{MAX_NESTING, MAX_SIZE, Slicer, word};
use super::unknowns::{Class, PointerSource};
use super::{library, torch_calls};
use crate::llvm::{Kind, Opcode, Value};
use crate::names;

/// An array with more elements is not read as a list of choices.
const MAX_TABLE: u64 = 48;
/// How many earlier loads of one address are asked whether they saw the same value.
const MAX_EARLIER_LOADS: usize = 4;

/// Whether an instruction stores a buffer that was just allocated, and that goes nowhere else.
fn stores_new_buffer(inst: Value) -> bool {
    let stored = (inst.opcode() == Some(Opcode::LLVMStore)).then(|| inst.operand(0));
    stored.is_some_and(|buffer| {
        buffer.called_function().is_some_and(|it| library::is_allocator(&it.name())) && buffer.users().len() == 1
    })
}

impl Slicer<'_> {
    /// What `address` holds just before `at` runs.
    pub fn load(&mut self, at: At, address: &Expr, ty: Ty, name: &str) -> Expr {
        self.nesting += 1;
        let found = (self.nesting < MAX_NESTING).then(|| self.contents(at, address, ty, name)).flatten();
        self.nesting -= 1;
        found.filter(|value| value.size() <= MAX_SIZE).unwrap_or_else(|| {
            let (unknown, is_input) = (self.fresh(name, ty), self.is_input(address));
            self.newest().is_input = is_input;
            unknown
        })
    }

    fn contents(&mut self, at: At, address: &Expr, ty: Ty, name: &str) -> Option<Expr> {
        if let (Expr::Op(Pure::Select(_), args), offset) = split_constant(address) {
            let [yes, no] = [1, 2].map(|arm| self.load(at, &displace(args[arm].clone(), offset), ty, name));
            return Some(select(word(ty), args[0].clone(), yes, no));
        }
        let (object, offset) = self.object_of(address)?;
        if self.is_device_properties(&Expr::Var(object)) {
            return self.property_at(address, &offset, ty, at.1);
        }
        let variable = match *self.class(object) {
            Class::Symbol((_, symbol)) if symbol.is_function() => return None,
            Class::Symbol(variable) => Some(variable),
            _ => None,
        };
        let cell = Cell { address: address.clone(), ty, object, variable, uses: self.uses_of(object) };
        if let Some(element) = variable.and_then(|(_, array)| self.table(at, &cell, array, &offset, name)) {
            return Some(element);
        }
        if let Some(property) = self.global_property(&cell, &offset) {
            return Some(property);
        }
        if let Some(value) = self.is_fixed(&cell).then(|| self.initial(&cell)).flatten() {
            return Some(value);
        }
        let name =
            &if name.is_empty() { self.unknowns[object.index()].var.name.clone() } else { names::variable(name) };
        let mut sources = self.sources(at, &cell, None)?;
        if self.looks_closely {
            self.drop_dead_writes(&mut sources);
            if let Some(value) = self.after_loop(at, &cell, &sources) {
                return Some(value);
            }
        }
        // A write in a loop that is not the only one may be from any earlier iteration.
        let is_stale = sources.len() > 1 && sources.iter().filter_map(Source::at).any(|at| self.repeats(at));
        let is_stale = is_stale && !(self.looks_closely && ty == Ty::Ptr);
        let key = (address.clone(), ty.bits(), sources.clone());
        if is_stale {
            let earlier_loads = self.stale_loads.get(&key).cloned().unwrap_or_default();
            let mut follows = |late, early| self.sources(late, &cell, Some(early)).is_some_and(|it| it.is_empty());
            let same_load = earlier_loads
                .into_iter()
                .take(MAX_EARLIER_LOADS)
                .find(|&(other, _)| follows(at, other) || follows(other, at));
            let value = same_load.map_or_else(|| self.merged(&cell, &sources, true, name), |(_, value)| value);
            self.stale_loads.entry(key).or_default().push((at, value.clone()));
            return Some(value);
        }
        let value = self.contents.get(&key).cloned().unwrap_or_else(|| self.merged(&cell, &sources, false, name));
        self.contents.insert(key, value.clone());
        Some(value)
    }

    /// Whether the cell is in a global variable that nothing writes.
    fn is_fixed(&mut self, cell: &Cell) -> bool {
        let (Some(global), Some(uses)) = (cell.global(), &cell.uses) else { return false };
        global.is_constant_global() || (uses.writers.is_empty() && self.sees_every_writer(cell))
    }

    fn sees_every_writer(&mut self, cell: &Cell) -> bool {
        let Some(uses) = cell.uses.as_ref().filter(|uses| !uses.is_lost) else { return false };
        (self.program.is_whole || !uses.is_exported)
            && !((uses.is_kept || uses.is_named_outside) && self.assumes_worst())
    }

    /// The value that one of these sources left.
    fn merged(&mut self, cell: &Cell, sources: &[Source], is_stale: bool, name: &str) -> Expr {
        let mut values = Vec::new();
        for &source in sources.iter().filter(|&&source| source != Source::Uninitialised) {
            values.push((source, self.written(source, cell, name)));
        }
        if cell.ty == Ty::Ptr && !is_stale && values.iter().any(|(_, value)| value.is_some()) {
            return self.last_written(cell, values, name);
        }
        let hint = values.iter().filter_map(|(_, value)| value.as_ref()).find_map(Expr::constant);
        let is_usable =
            |value: &Expr| !is_stale || value.constant().is_some() || (cell.ty == Ty::Ptr && self.is_invariant(value));
        let usable = values.into_iter().map(|(_, value)| value.filter(is_usable)).collect::<Option<Vec<Expr>>>();
        usable.and_then(|values| self.choose(name, cell.ty, values)).unwrap_or_else(|| {
            let hint = hint.or_else(|| self.initial(cell)?.constant()).filter(|&hint| hint != 0);
            let unknown = self.unknown_contents(cell, sources, name);
            self.newest().var.hint = hint;
            self.newest().is_uninitialised = sources == [Source::Uninitialised];
            unknown
        })
    }

    /// Stores of one block share the condition that they ran, so two pointers that are swapped stay apart.
    fn last_written(&mut self, cell: &Cell, mut values: Vec<(Source, Option<Expr>)>, name: &str) -> Expr {
        values.sort_by_cached_key(|(source, _)| source.at().map(|at| self.order(at)));
        let mut merged = None;
        for (source, value) in values {
            let value = value.unwrap_or_else(|| self.unknown_contents(cell, &[source], name));
            merged = Some(match (merged, source) {
                (None, _) => value,
                (Some(before), Source::Write((frame, store))) => {
                    select(Ty::I64, self.happened((frame, store.block())), value, before)
                }
                (Some(before), _) => select(Ty::I64, self.fresh(name, Ty::BOOL), value, before),
            });
        }
        merged.expect("there is a source")
    }

    fn unknown_contents(&mut self, cell: &Cell, sources: &[Source], name: &str) -> Expr {
        // The callers may show what it held, or that the code out of sight cannot reach it.
        let is_open = |source: &Source| {
            *source == Source::Entry || (self.is_conservative && matches!(source, Source::Clobber(_)))
        };
        let is_input = sources.iter().any(is_open) && (cell.global().is_some() || self.is_input(&cell.address));
        let is_invariant =
            self.is_invariant(&cell.address) && !sources.iter().filter_map(Source::at).any(|at| self.repeats(at));
        let unknown = if cell.ty == Ty::Ptr && self.may_hold_copy(cell, sources) {
            self.fresh(name, cell.ty)
        } else {
            self.external(name, cell.ty)
        };
        (self.newest().is_input, self.newest().is_invariant) = (is_input, is_invariant);
        unknown
    }

    /// Whether code in sight may have put there a pointer that it also has elsewhere.
    fn may_hold_copy(&mut self, cell: &Cell, sources: &[Source]) -> bool {
        if *self.class(cell.object) == Class::Pointer(PointerSource::Lost) {
            return true;
        }
        let program = self.program;
        let copies = |inst: Value, is_latest: bool| match inst.opcode() {
            Some(Opcode::LLVMStore) => !(inst.operand(0).is_null() || (is_latest && stores_new_buffer(inst))),
            Some(Opcode::LLVMCall | Opcode::LLVMInvoke) => match program.callee(inst) {
                Callee::Body(_) | Callee::ReturnsTwice => true,
                // Memory from out of sight is within reach of every such call.
                Callee::Indirect => cell.uses.is_some(),
                Callee::Known(model) => match library::plain(&inst.callee().name()) {
                    "llvm.memcpy" | "llvm.memmove" | "llvm.va_start" | "llvm.va_copy" => true,
                    _ => model.copies && cell.uses.is_some(),
                },
                Callee::Allocator | Callee::Launch | Callee::Library | Callee::Unseen => false,
            },
            opcode => matches!(opcode, Some(Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg)) && cell.uses.is_some(),
        };
        let (mut all, mut next) = (sources.to_vec(), 0);
        while let Some(&source) = all.get(next) {
            let is_latest = next < sources.len();
            next += 1;
            match (source.at(), cell.global().and(cell.uses.as_ref())) {
                (Some((_, inst)), _) if copies(inst, is_latest) => return true,
                // A call may leave the cell as it was.
                (Some(at), _) if at.1.is_call() => match self.sources(at, cell, None) {
                    Some(before) => all.extend(Vec::from_iter(before.into_iter().filter(|it| !all.contains(it)))),
                    None => return true,
                },
                (None, Some(uses)) if uses.writers.iter().any(|&writer| copies(writer, true)) => return true,
                _ => {}
            }
        }
        false
    }

    /// An element of a short array, by an index that is not constant.
    fn table(&mut self, at: At, cell: &Cell, array: Value, offset: &Expr, name: &str) -> Option<Expr> {
        let (scaled, start) = split_constant(offset);
        let (BinOp::Mul, index, &Expr::Const(stride @ 1..)) = algebra::as_binary(scaled)? else { return None };
        let size = match array.opcode() {
            Some(_) => self.program.layout.size(array.allocated_type()).checked_mul(array.operand(0).integer()?)?,
            None => self.program.layout.size(array.value_type()),
        };
        let start = u64::try_from(start).ok().filter(|&start| start < size && stride <= size)?;
        // What lies before is another field as a rule, but a pointer to the middle of an array may go back.
        let before = if start >= stride && self.assumes_worst() { start / stride } else { 0 };
        let length = Some(before + (size - start).div_ceil(stride)).filter(|&length| length <= MAX_TABLE)?;
        let mut element = |position: u64| {
            let address = displace(Expr::Var(cell.object), (start - before * stride + position * stride) as i64);
            self.load(at, &address, cell.ty, name)
        };
        let elements: Vec<Expr> = (0..length).map(&mut element).collect();
        let index = displace(index.clone(), before as i64);
        let mut rising = (0..length as u32).zip(&elements).rev();
        let (_, last) = rising.next()?;
        let value = rising.fold(last.clone(), |rest, (position, element)| {
            let is_it = compare(Compare::Eq, Ty::I64, index.clone(), Expr::Const(position.into()));
            select(word(cell.ty), is_it, element.clone(), rest)
        });
        self.likely.push(compare(Compare::ULt, Ty::I64, index, Expr::Const(length)));
        let is_known = |element: &Expr| !matches!(element, Expr::Var(var) if *self.class(*var) == Class::Number);
        elements.iter().all(is_known).then_some(value)
    }

    /// What the cell of a global variable holds when the program starts.
    fn initial(&mut self, cell: &Cell) -> Option<Expr> {
        let global = cell.global().filter(|global| !global.is_interposable())?;
        let (mut constant, mut offset) = (global.initializer()?, self.object_of(&cell.address)?.1.constant()?);
        let layout = self.program.layout;
        while constant.ty().scalar().is_none() && !constant.is_null() {
            let index = match constant.ty().sequence() {
                Some((element, _)) => offset.checked_div(layout.size(element))?,
                None => {
                    layout.members(constant.ty()).take_while(|&(start, _)| start <= offset).count().checked_sub(1)?
                        as u64
                }
            };
            let index = u32::try_from(index).ok()?;
            (constant, offset) = (constant.element(index)?, offset - layout.member(constant.ty(), index).0);
        }
        match constant.ty().scalar() {
            _ if constant.kind() == Kind::LLVMUndefValueValueKind => None,
            _ if constant.is_null() && offset + u64::from(cell.ty.bytes()) <= layout.size(constant.ty()) => {
                Some(Expr::Const(0))
            }
            stored => self
                .part_of((Slicer::ROOT, constant), stored?, offset as i64, cell.ty)
                .or_else(|| self.halves(cell, |slicer, half| slicer.initial(half))),
        }
    }

    fn part_of(&mut self, (frame, value): At, stored: Ty, offset: i64, ty: Ty) -> Option<Expr> {
        let shift =
            u32::try_from(offset).ok().filter(|offset| offset.saturating_add(ty.bytes()) <= stored.bytes())? * 8;
        Some(algebra::slice(&self.value(frame, value), word(stored), shift, word(ty)))
    }

    /// A 64-bit integer that was written as two halves, as the x and y of a `dim3` are.
    fn halves(&mut self, cell: &Cell, read: impl Fn(&mut Self, &Cell) -> Option<Expr>) -> Option<Expr> {
        (cell.ty == Ty::I64).then_some(())?;
        let [low, high] = [0, 4].map(|offset| {
            let half = Cell { address: displace(cell.address.clone(), offset), ty: Ty::I32, ..cell.clone() };
            read(self, &half).map(|half| algebra::resize(half, Ty::I32, Ty::I64))
        });
        Some(binary(BinOp::Or, Ty::I64, low?, binary(BinOp::Shl, Ty::I64, high?, Expr::Const(32))))
    }

    fn written(&mut self, source: Source, cell: &Cell, name: &str) -> Option<Expr> {
        let (frame, inst) = match source {
            Source::Write(at) => at,
            Source::Entry => return self.on_entry(cell, name),
            Source::Clobber(_) | Source::Uninitialised => return None,
        };
        let (is_store, operands) = (inst.opcode() == Some(Opcode::LLVMStore), inst.operands());
        let target = self.value(frame, *operands.get(usize::from(is_store))?);
        let ((written, start), (read, offset)) = (split_constant(&target), split_constant(&cell.address));
        let within = (written == read).then(|| offset.wrapping_sub(start));
        let callee = inst.called_function().map(Value::name).unwrap_or_default();
        let is_covered = |within: &i64| {
            operands
                .get(2)
                .and_then(|bytes| bytes.integer())
                .is_some_and(|bytes| (0..=bytes as i64 - i64::from(cell.ty.bytes())).contains(within))
        };
        match library::plain(&callee) {
            _ if is_store => {
                self.part_of((frame, operands[0]), operands[0].ty().scalar()?, within?, cell.ty).or_else(|| {
                    let after = (frame, inst.next_instruction()?);
                    self.halves(cell, |slicer, half| Some(slicer.load(after, &half.address, half.ty, name)))
                })
            }
            "" => None,
            "llvm.memcpy" | "llvm.memmove" => {
                let from = displace(self.value(frame, operands[1]), within.filter(is_covered)?);
                Some(self.load((frame, inst), &from, cell.ty, name))
            }
            "llvm.memset" => {
                within.filter(is_covered).and(operands[1].integer().filter(|&byte| byte == 0)).map(Expr::Const)
            }
            call if torch_calls::is_from_torch(call) => {
                (within == Some(0) && cell.ty == Ty::Ptr).then_some(())?;
                self.made_tensor((frame, inst), torch_calls::classify(call)?, name)
            }
            _ => self.answer((frame, inst), cell, within, name),
        }
    }

    /// What a global variable holds when the outermost function is called.
    fn on_entry(&mut self, cell: &Cell, name: &str) -> Option<Expr> {
        let (global, uses) = (cell.global()?, cell.uses.as_ref()?);
        if self.frame(Slicer::ROOT).function.name() == "main" && !self.summaries.may_write_before_main(uses) {
            // So may the constructors of a file that was not read.
            return if uses.is_named_outside && self.assumes_worst() { None } else { self.initial(cell) };
        }
        // One function often allocates the buffers that others use.
        let only_allocated = global.initializer().is_some_and(Value::is_null)
            && global.value_type().scalar() == Some(Ty::Ptr)
            && !uses.writers.is_empty()
            && uses.writers.iter().all(|&writer| stores_new_buffer(writer));
        (only_allocated && self.sees_every_writer(cell)).then_some(())?;
        let key = (cell.address.clone(), 0, Vec::new());
        if !self.contents.contains_key(&key) {
            let buffer = self.earlier_allocation(name);
            let is_made = if self.assumes_worst() { self.fresh(name, Ty::BOOL) } else { algebra::TRUE };
            self.contents.insert(key.clone(), select(Ty::I64, is_made, buffer, FALSE));
        }
        self.contents.get(&key).cloned()
    }
}
