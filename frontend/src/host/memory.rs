//! The value that a load of host memory gives.

use cufix_ir::{BinOp, Compare, Expr, Pure, Ty, VarKind};

use super::algebra::{self, binary, compare, displace, select};
use super::library;
use super::pointers::split_constant;
use super::slicer::{At, MAX_NESTING, MAX_SIZE, Origin, Slicer, word};
use super::tensors;
use super::writes::{Cell, Source};
use crate::llvm::{Kind, Opcode, Value};
use crate::names;

/// An array with more elements is not read as a list of choices.
const MAX_TABLE: u64 = 48;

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
        let variable = match *self.origin(object) {
            Origin::Symbol((_, symbol)) if symbol.is_function() => return None,
            Origin::Symbol(variable) => Some(variable),
            _ => None,
        };
        let uses = variable.map(|(_, variable)| self.program.uses(variable));
        let is_exposed = uses.as_ref().is_none_or(|uses| uses.escapes);
        let cell = Cell { address: address.clone(), ty, object, variable, is_exposed };
        if let Some(element) = variable.and_then(|(_, array)| self.table(at, &cell, array, &offset, name)) {
            return Some(element);
        }
        if let Some(property) = self.global_property(&cell, &offset) {
            return Some(property);
        }
        let is_unwritten = !is_exposed && uses.is_some_and(|uses| uses.writers.is_empty());
        let is_fixed = |global: &Value| {
            global.is_constant_global() || (is_unwritten && (self.program.is_whole || !global.is_visible()))
        };
        if let Some(value) = cell.global().filter(is_fixed).and_then(|_| self.initial(&cell)) {
            return Some(value);
        }
        let name =
            &if name.is_empty() { self.unknowns[object.index()].var.name.clone() } else { names::variable(name) };
        let sources = self.sources(at, &cell)?;
        // A write in a loop that is not the only one may be from any earlier round.
        let is_stale = |source: &Source| sources.len() > 1 && matches!(*source, Source::Write(at) if self.repeats(at));
        let (is_stale, key) = (sources.iter().any(is_stale), (address.clone(), ty.bits(), sources.clone()));
        if let Some(known) = self.contents.get(&key).filter(|_| !is_stale) {
            return Some(known.clone());
        }
        let written = sources.iter().filter(|&&source| source != Source::Uninitialised);
        let values: Vec<Option<Expr>> = written.map(|&source| self.written(source, &cell, name)).collect();
        let hint = values.iter().flatten().find_map(Expr::constant);
        let is_usable = |value: &Expr| !is_stale || value.constant().is_some();
        let value = values.into_iter().map(|value| value.filter(is_usable)).collect::<Option<Vec<Expr>>>();
        let value = value.and_then(|values| self.choose(name, ty, values)).unwrap_or_else(|| {
            let is_input = sources.contains(&Source::Entry) && (cell.global().is_some() || self.is_input(address));
            let hint = hint.or_else(|| self.initial(&cell)?.constant()).filter(|&hint| hint != 0);
            let unknown = self.fresh(name, ty);
            (self.newest().is_input, self.newest().var.hint) = (is_input, hint);
            unknown
        });
        self.contents.insert(key, value.clone());
        Some(value)
    }

    fn repeats(&self, at: At) -> bool {
        std::iter::successors(Some(at), |at| self.frame(at.0).caller).any(|(_, inst)| {
            let graph = self.program.graph(inst.function());
            graph.number(inst.block()).is_some_and(|block| graph.repeats(block))
        })
    }

    /// An element of a short array, by an index that is not constant.
    fn table(&mut self, at: At, cell: &Cell, array: Value, offset: &Expr, name: &str) -> Option<Expr> {
        let (scaled, start) = split_constant(offset);
        let (BinOp::Mul, index, &Expr::Const(stride @ 1..)) = algebra::as_binary(scaled)? else { return None };
        let ty = if array.opcode().is_some() { array.allocated_type() } else { array.value_type() };
        let length = self.program.layout.size(ty).checked_sub(start.try_into().ok()?)?.div_ceil(stride);
        let last = length.checked_sub(1).filter(|&last| last < MAX_TABLE)?;
        let mut element = |position: u64| {
            self.load(at, &displace(Expr::Var(cell.object), start + (position * stride) as i64), cell.ty, name)
        };
        let elements: Vec<Expr> = (0..=last).map(&mut element).collect();
        let mut rising = (0..length as u32).zip(&elements).rev();
        let (_, last) = rising.next()?;
        let value = rising.fold(last.clone(), |rest, (position, element)| {
            let is_it = compare(Compare::Eq, Ty::I64, index.clone(), Expr::Const(position.into()));
            select(word(cell.ty), is_it, element.clone(), rest)
        });
        let is_known = |element: &Expr| match element {
            Expr::Var(var) => matches!(self.origin(*var), Origin::Symbol(_)),
            _ => true,
        };
        elements.iter().all(is_known).then_some(value)
    }

    /// What the cell of a global variable holds when the program starts.
    fn initial(&mut self, cell: &Cell) -> Option<Expr> {
        let (mut constant, mut offset) = (cell.global()?.initializer()?, self.object_of(&cell.address)?.1.constant()?);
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
            let half = Cell { address: displace(cell.address.clone(), offset), ty: Ty::I32, ..*cell };
            read(self, &half).map(|half| algebra::resize(half, Ty::I32, Ty::I64))
        });
        Some(binary(BinOp::Or, Ty::I64, low?, binary(BinOp::Shl, Ty::I64, high?, Expr::Const(32))))
    }

    fn written(&mut self, source: Source, cell: &Cell, name: &str) -> Option<Expr> {
        let Source::Write((frame, inst)) = source else { return self.on_entry(cell, name) };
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
            call if call.starts_with("llvm.memcpy") || call.starts_with("llvm.memmove") => {
                let from = displace(self.value(frame, operands[1]), within.filter(is_covered)?);
                Some(self.load((frame, inst), &from, cell.ty, name))
            }
            call if call.starts_with("llvm.memset") => {
                within.filter(is_covered).and(operands[1].integer().filter(|&byte| byte == 0)).map(Expr::Const)
            }
            "cudaGetDeviceProperties" => {
                let program = self.program;
                self.device_property(program.properties.get(&within?)?, cell.ty, inst)
            }
            "cudaDeviceGetAttribute" => {
                let field = library::device_attribute(self.value(frame, operands[1]).constant()?)?;
                self.device_property(field, cell.ty, inst)
            }
            call if call.starts_with("cudaOccupancyMaxActiveBlocks") && within == Some(0) => {
                self.device_property("blocksPerMultiProcessor", cell.ty, inst)
            }
            "cudaMallocPitch" if self.value(frame, operands[1]) == cell.address && cell.ty == Ty::I64 => {
                // Rows are padded to 256 or 512 bytes.
                let padded = displace(self.value(frame, operands[2]), 255);
                let spare = self.declare("padding", Ty::I64, VarKind::OneOf(vec![0, 256]), Origin::Number);
                Some(binary(BinOp::Add, Ty::I64, binary(BinOp::And, Ty::I64, padded, Expr::Const(!255)), spare))
            }
            call if call.starts_with("cudaOccupancy") && cell.ty == Ty::I32 => {
                let is_block = call.contains("PotentialBlockSize") && self.value(frame, operands[1]) == cell.address;
                // A limit that the caller sets may come back as it is.
                let limit = inst.arguments().get(4).map(|&limit| self.value(frame, limit).constant());
                if is_block && limit.flatten().is_some_and(|limit| limit % 32 == 0) {
                    let most = limit.flatten().filter(|&limit| limit > 0).unwrap_or(1024).min(1024);
                    let sizes = (1..=most / 32).rev().map(|warps| 32 * warps).collect();
                    return Some(self.declare(name, cell.ty, VarKind::OneOf(sizes), Origin::Number));
                }
                None
            }
            call if tensors::is_from_torch(call) => {
                (within == Some(0) && cell.ty == Ty::Ptr).then_some(())?;
                self.made_tensor((frame, inst), tensors::classify(call)?, name)
            }
            call => {
                let size = library::device_allocator(call)?;
                (within == Some(0) && cell.ty.bits() == 64).then_some(())?;
                let bytes = size.and_then(|index| operands.get(index)).map(|&bytes| self.value(frame, bytes));
                Some(self.allocation((frame, inst), name, bytes))
            }
        }
    }

    /// What a global variable holds when the outermost function is called.
    fn on_entry(&mut self, cell: &Cell, name: &str) -> Option<Expr> {
        let global = cell.global().filter(|_| !cell.is_exposed)?;
        let uses = self.program.uses(global);
        let runs_first =
            |function: &Value| function.name().contains("global_var_init") || function.name().starts_with("_GLOBAL__");
        if self.frame(Slicer::ROOT).function.name() == "main" && !uses.writing.iter().any(runs_first) {
            return self.initial(cell);
        }
        // One function often allocates the buffers that others use.
        let allocates =
            |writer: &Value| writer.called_function().is_some_and(|f| library::device_allocator(&f.name()).is_some());
        let is_own = (self.program.is_whole || !global.is_visible()) && global.value_type().scalar() == Some(Ty::Ptr);
        (is_own && !uses.writers.is_empty() && uses.writers.iter().all(allocates))
            .then(|| self.allocation((Slicer::ROOT, uses.writers[0]), name, None))
    }

    /// A field of a global `cudaDeviceProp`, wherever that is filled in.
    fn global_property(&mut self, cell: &Cell, offset: &Expr) -> Option<Expr> {
        let uses = self.program.uses(cell.global()?);
        let is_query = |call: &Value| {
            call.called_function().is_some_and(|f| library::plain(&f.name()) == "cudaGetDeviceProperties")
        };
        let query = *uses.writers.first().filter(|_| uses.writers.iter().all(is_query))?;
        self.property_at(&cell.address, offset, cell.ty, query)
    }

    /// A field of a `cudaDeviceProp` that never changes.
    fn property_at(&mut self, address: &Expr, offset: &Expr, ty: Ty, query: Value) -> Option<Expr> {
        let (program, key) = (self.program, (address.clone(), ty.bits(), Vec::new()));
        if !self.contents.contains_key(&key) {
            let value = self.device_property(program.properties.get(&(offset.constant()? as i64))?, ty, query)?;
            self.contents.insert(key.clone(), value);
        }
        self.contents.get(&key).cloned()
    }

    fn device_property(&mut self, field: &str, ty: Ty, query: Value) -> Option<Expr> {
        let [least, usual, most] = library::device_property(field, self.program.arch)?;
        if least == most {
            return Some(Expr::Const(least));
        }
        let value = self.fresh(field, ty);
        self.newest().var.hint = Some(usual);
        self.axioms.push((compare(Compare::ULe, ty, Expr::Const(least), value.clone()), query));
        self.axioms.push((compare(Compare::ULe, ty, value.clone(), Expr::Const(most)), query));
        Some(value)
    }
}
