//! The tensor maps that a launch hands to its kernel: which call encoded each, and with what.
//!
//! A map's bytes are followed back through copies, on the host and to the device. Only the search uses the result, so
//! code out of sight is trusted to leave a map alone. Blind spots: a map that is kept from an earlier call is taken to
//! be like the one that this call would encode, and one from a container like the locals of its holder's type.

use cufix_ir::{BinOp, Bulk, Expr, Kernel, Op, Param, Space, TensorMap, Ty};
use rustc_hash::FxHashSet;

use super::algebra::{self, displace};
use super::cell::Cell;
use super::frames::At;
use super::library::{self, Encoder};
use super::pointers::split_constant;
use super::slicer::Slicer;
use super::unknowns::Class;
use crate::llvm::{Opcode, Value};

const MAP_BYTES: u64 = 128;
const MAP_WORDS: usize = 16;
const MAP_ALIGNMENT: u64 = 64;
/// How many maps are sought behind one pointer.
const MAX_IN_ROW: u64 = 16;
const MAX_STEPS: usize = 400;

/// A map whose `base` is not yet one of the kernel's buffers, and the host's address of its tensor.
pub type Encoded = (TensorMap<Expr>, Option<Expr>);

/// What a walk back from one map has found.
#[derive(Default)]
struct Trail {
    seen: FxHashSet<(At, Expr)>,
    encodings: Vec<(At, Encoder)>,
    /// `cuTensorMapReplaceAddress` may have been called on it.
    has_moved: bool,
}

pub fn has_tensor_copy(kernel: &Kernel) -> bool {
    kernel.any_op(|op| matches!(op, Op::Bulk(Bulk::TensorLoad { .. } | Bulk::TensorStore { .. })))
}

/// The name of the declared parameter that a field belongs to.
fn holder_of(param: &Param) -> &str {
    param.name.split(['.', '[']).next().unwrap_or_default()
}

fn may_be_map(words: &[Param]) -> bool {
    let (index, start) = words[0].position;
    let is_word = |(number, word): (u64, &Param)| (word.ty, word.position) == (Ty::I64, (index, start + 8 * number));
    start.is_multiple_of(MAP_ALIGNMENT) && (0..).zip(words).all(is_word)
}

/// In shared memory, by `CUtensorMapDataType`. The types that a copy pads are left out: they fill more than they count.
fn element_bits(data_type: u64) -> Option<u32> {
    [8, 16, 32, 32, 64, 64, 16, 32, 64, 16, 32, 32, 32, 4].get(usize::try_from(data_type).ok()?).copied()
}

/// What both say, if they agree on the box.
fn common((mut map, base): Encoded, (other, other_base): Encoded) -> Option<Encoded> {
    if (&map.extents, &map.strides) != (&other.extents, &other.strides) {
        (map.extents, map.strides) = Default::default();
    }
    let agrees =
        (map.element_bits, map.swizzle, &map.box_extents) == (other.element_bits, other.swizzle, &other.box_extents);
    agrees.then(|| (map, base.filter(|base| Some(base) == other_base.as_ref())))
}

impl Slicer<'_> {
    /// `holders` has the address of each of the kernel's arguments at `at`, and `args` the value of each parameter.
    pub fn tensor_maps(&mut self, at: At, kernel: &Kernel, holders: &[Expr], args: &[Expr]) -> Vec<Encoded> {
        let mut maps = Vec::new();
        for words in kernel.params.windows(MAP_WORDS).filter(|words| may_be_map(words)) {
            let (index, offset) = words[0].position;
            maps.extend(self.tensor_map(at, holder_of(&words[0]), &holders[index], offset));
        }
        for object in kernel.objects.iter().filter(|object| matches!(object.space, Space::Constant | Space::Global)) {
            let shadow = self.program.variable(&object.symbol).filter(|_| object.bytes >= Some(MAP_BYTES));
            if let Some(start) = shadow.map(|shadow| self.value(Slicer::ROOT, shadow)) {
                maps.extend(self.maps_in_row(at, &object.symbol, &start));
            }
        }
        let mut lost = Vec::new();
        for (param, address) in kernel.params.iter().zip(args).filter(|(param, _)| param.ty == Ty::Ptr) {
            let found = self.maps_in_row(at, &param.name, address);
            lost.extend((found.is_empty() && self.bytes_from(address).is_none()).then_some(param));
            maps.extend(found);
        }
        // A pointer that an earlier iteration may have stored is unknown at first, and known to a closer look.
        self.values.clear();
        self.contents.clear();
        for param in lost {
            let (index, offset) = param.position;
            let address = self.load(at, &displace(holders[index].clone(), offset as i64), Ty::Ptr, "");
            maps.extend(self.maps_in_row(at, &param.name, &address));
        }
        maps
    }

    fn maps_in_row(&mut self, at: At, holder: &str, start: &Expr) -> Vec<Encoded> {
        let most = self.bytes_from(start).map_or(1, |bytes| (bytes / MAP_BYTES).min(MAX_IN_ROW));
        (0..most).map_while(|index| self.tensor_map(at, holder, start, index * MAP_BYTES)).collect()
    }

    /// Spares the search the unknowns of a map's own bytes, and of the padding around it.
    pub fn settle_tensor_maps(&self, kernel: &Kernel, maps: &[Encoded], args: &mut [Expr]) {
        for (param, arg) in kernel.params.iter().zip(args) {
            let holds = |(map, _): &Encoded| {
                map.holder == holder_of(param) && (map.offset..map.offset + MAP_BYTES).contains(&param.position.1)
            };
            let is_padding = matches!(arg, Expr::Var(var) if self.unknowns[var.index()].is_uninitialised);
            if param.ty != Ty::Ptr && (is_padding || maps.iter().any(holds)) {
                *arg = Expr::Const(0);
            }
        }
    }

    fn bytes_from(&self, address: &Expr) -> Option<u64> {
        self.cases(address)?.into_iter().find_map(|case| {
            let bytes = match self.class(case.object?) {
                Class::Allocation { bytes, .. } => bytes.as_ref()?.constant()?,
                Class::Symbol((_, global)) if global.is_global() => self.program.layout.size(global.value_type()),
                _ => return None,
            };
            bytes.checked_sub(case.offset.constant()?)
        })
    }

    fn tensor_map(&mut self, at: At, holder: &str, start: &Expr, offset: u64) -> Option<Encoded> {
        let mut trail = Trail::default();
        self.renew_budget();
        self.follow_map(at, &displace(start.clone(), offset as i64), &mut trail);
        if trail.encodings.is_empty() {
            self.follow_siblings(at, start, offset, &mut trail);
        }
        let mut each = trail.encodings.into_iter().map(|(call, encoder)| self.encoded(call, encoder));
        let first = each.next()??;
        let (map, base) = each.try_fold(first, |known, other| common(known, other?))?;
        Some((TensorMap { holder: holder.to_owned(), offset, ..map }, base.filter(|_| !trail.has_moved)))
    }

    /// A struct that went through a container is taken to be like the callers' other locals of its type. Its type says
    /// what its maps are for, as that of a bare map does not.
    fn follow_siblings(&mut self, at: At, holder: &Expr, offset: u64, trail: &mut Trail) -> Option<()> {
        let Class::Symbol((_, local)) = *self.class(self.object_of(holder)?.0) else { return None };
        let ty = (local.opcode() == Some(Opcode::LLVMAlloca)).then(|| local.allocated_type())?;
        (ty.is_struct() && !ty.is_tensor_map() && self.program.layout.holds_tensor_map(ty)).then_some(())?;
        for frame in self.stack(at.0).into_iter().map(|((frame, _), _)| frame).chain([at.0]) {
            let is_sibling = |inst: &Value| inst.opcode() == Some(Opcode::LLVMAlloca) && inst.allocated_type() == ty;
            for sibling in self.frame(frame).function.body().filter(is_sibling) {
                let address = displace(self.value(frame, sibling), offset as i64);
                for call in sibling.users().into_iter().filter(|user| user.is_call()) {
                    self.follow_map((frame, call), &address, trail);
                }
            }
        }
        Some(())
    }

    fn follow_map(&mut self, at: At, address: &Expr, trail: &mut Trail) {
        for case in self.cases(address).unwrap_or_default() {
            let (Some(object), Some(offset)) = (case.object, case.offset.constant()) else { continue };
            let address = displace(Expr::Var(object), offset as i64);
            if trail.seen.len() > MAX_STEPS || !trail.seen.insert((at, address.clone())) {
                continue;
            }
            let variable = if let Class::Symbol(variable) = *self.class(object) { Some(variable) } else { None };
            let cell = Cell { address, ty: Ty::Int(8), object, variable, uses: self.uses_of(object) };
            let mut sources = self.sources(at, &cell, None).unwrap_or_default();
            self.drop_dead_writes(&mut sources);
            for write in sources.iter().filter_map(|source| source.at()) {
                if self.follow_write(write, &cell, trail).is_none() {
                    self.follow_map(write, &cell.address, trail);
                }
            }
        }
    }

    /// `None` if the instruction is taken to leave the map as it was.
    fn follow_write(&mut self, write @ (frame, inst): At, cell: &Cell, trail: &mut Trail) -> Option<()> {
        let (is_store, operands) = (inst.opcode() == Some(Opcode::LLVMStore), inst.operands());
        let target = self.value(frame, *operands.get(usize::from(is_store))?);
        self.cases(&target)?.iter().find(|case| case.object == Some(cell.object))?;
        let ((written, start), (read, offset)) = (split_constant(&target), split_constant(&cell.address));
        // An index that is not constant may pick this map of an array.
        let within = if written == read { offset.wrapping_sub(start) } else { 0 };
        if is_store {
            let load = Some(operands[0]).filter(|value| value.opcode() == Some(Opcode::LLVMLoad))?;
            let from = displace(self.value(frame, load.operand(0)), within);
            self.follow_map((frame, load), &from, trail);
            return Some(());
        }
        let callee = inst.called_function()?.name();
        let within = match library::plain(&callee) {
            "llvm.memcpy" | "llvm.memmove" | "memcpy" | "memmove" | "cudaMemcpy" | "cudaMemcpyAsync" => within,
            "cudaMemcpyToSymbol" | "cudaMemcpyToSymbolAsync" => {
                self.value(frame, *operands.get(3)?).constant().map_or(0, |start| within.wrapping_sub(start as i64))
            }
            name => {
                trail.has_moved |= name == "cuTensorMapReplaceAddress";
                trail.encodings.push((write, Encoder::named(name).filter(|_| within == 0)?));
                return Some(());
            }
        };
        let bytes = self.value(frame, *operands.get(2)?).constant().unwrap_or(u64::MAX);
        u64::try_from(within).ok().filter(|&within| within < bytes)?;
        let from = displace(self.value(frame, operands[1]), within);
        self.follow_map(write, &from, trail);
        Some(())
    }

    fn encoded(&mut self, at @ (frame, call): At, encoder: Encoder) -> Option<Encoded> {
        self.renew_budget();
        let args = Vec::from_iter(call.arguments().into_iter().map(|arg| self.value(frame, arg)));
        let number = |index: usize| args.get(index)?.constant();
        let rank = number(2).filter(|rank| (1..=5).contains(rank))? as i64;
        let (interleave, swizzle) = match encoder {
            Encoder::Tiled => (8, 9),
            Encoder::Im2col => (11, 12),
            Encoder::Im2colWide => (11, 13),
        };
        number(interleave).filter(|&layout| layout == 0)?;
        let mut map = TensorMap {
            holder: String::new(),
            offset: 0,
            element_bits: element_bits(number(1)?)?,
            box_extents: Vec::new(),
            swizzle: [0, 32, 64, 128][number(swizzle)?.min(3) as usize],
            extents: Vec::new(),
            strides: Vec::new(),
            base: None,
        };
        if encoder != Encoder::Tiled {
            map.box_extents =
                Vec::from_iter([8, 9].map(|index| algebra::resize(args[index].clone(), Ty::I32, Ty::I64)));
            return Some((map, None));
        }
        let mut array = |index: usize, length: i64, ty: Ty| {
            let element = |position| displace(args[index].clone(), position * i64::from(ty.bytes()));
            Vec::from_iter(
                (0..length).map(|position| algebra::resize(self.load(at, &element(position), ty, ""), ty, Ty::I64)),
            )
        };
        let (mut steps, spans) = (array(7, rank, Ty::I32), array(6, rank, Ty::I32));
        // The innermost step counts only in an interleaved layout.
        steps[0] = Expr::Const(1);
        if steps.iter().all(|step| *step == Expr::Const(1)) {
            (map.extents, map.strides) = (array(4, rank, Ty::I64), array(5, rank - 1, Ty::I64));
        }
        for (span, step) in spans.into_iter().zip(steps) {
            let padded = displace(span, step.constant().filter(|&step| step > 0)? as i64 - 1);
            map.box_extents.push(algebra::binary(BinOp::UDiv, Ty::I64, padded, step));
        }
        Some((map, Some(args[3].clone())))
    }
}
