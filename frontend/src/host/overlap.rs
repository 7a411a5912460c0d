//! Whether one write may touch the bytes that a load reads.

use cufix_ir::{Expr, Ty, VarId};

use super::cell::Cell;
use super::effects::{EffectKind, Target};
use super::frames::FrameId;
use super::pointers::split_constant;
use super::slicer::Slicer;
use super::unknowns::{Class, PointerSource};
use crate::llvm::Opcode;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Overlap {
    None,
    /// It does, and at a known distance.
    Exact,
    Possible,
}

/// C++ lets no store of a float or a pointer change an object of another type. A copy of a struct is split into
/// integers of any size, so those tell nothing.
fn are_compatible(stored: Ty, loaded: Ty) -> bool {
    stored == loaded
        || loaded == Ty::I64
        || matches!(stored, Ty::I64 | Ty::Int(8))
        || matches!((stored, loaded), (Ty::Int(_), Ty::Int(_)) | (_, Ty::Int(8)))
}

impl Slicer<'_> {
    pub(super) fn overlap(
        &mut self,
        frame: FrameId,
        action: EffectKind,
        target: &Target,
        cell: &Cell,
        is_earlier_iteration: bool,
    ) -> Overlap {
        let is_alias = cell.uses.as_ref().is_some_and(|uses| uses.aliases.contains(&target.pointer));
        let is_other_local = target.base.opcode() == Some(Opcode::LLVMAlloca)
            && cell.variable != Some((frame, target.base))
            && !matches!(self.class(cell.object), Class::Pointer(_));
        if is_other_local || !(is_alias || cell.is_shared()) || (target.is_const && !self.assumes_worst_of(cell)) {
            return Overlap::None;
        }
        let base = self.value(frame, target.base);
        let objects: Vec<Option<VarId>> = match self.cases(&base) {
            Some(cases) => cases.iter().filter(|case| case.object.is_some()).map(|case| case.object).collect(),
            None if base.vars().contains(&cell.object) => return Overlap::Possible,
            None => vec![None],
        };
        let is_possible = match objects[..] {
            [only] if only == Some(cell.object) => {
                return self.within_object(frame, action, target, cell, is_earlier_iteration);
            }
            _ if objects.contains(&Some(cell.object)) => true,
            _ if target.ty.is_some_and(|stored| !are_compatible(stored, cell.ty)) => false,
            _ => objects.into_iter().any(|other| self.may_be_same(frame, other, target, cell, is_alias)),
        };
        if is_possible { Overlap::Possible } else { Overlap::None }
    }

    fn within_object(
        &mut self,
        frame: FrameId,
        action: EffectKind,
        target: &Target,
        cell: &Cell,
        is_earlier_iteration: bool,
    ) -> Overlap {
        if is_earlier_iteration {
            return Overlap::Possible;
        }
        let (read, offset) = split_constant(&cell.address);
        let meets = |start: i64, bytes: Option<u64>| {
            start < offset.saturating_add(cell.ty.bytes().into())
                && bytes.is_none_or(|bytes| offset < start.saturating_add_unsigned(bytes))
        };
        let address = self.value(frame, target.pointer);
        let (written, start) = split_constant(&address);
        let is_apart = match target.array {
            _ if written == read && meets(start, target.bytes) => return Overlap::Exact,
            _ if written == read => true,
            Some((array, bytes)) => {
                let array = self.value(frame, array);
                matches!(split_constant(&array), (base, start) if base == read && !meets(start, Some(bytes)))
            }
            // The fields before an index, as long as that is not negative.
            None => matches!(read, Expr::Var(_)) && !meets(start, None) && !self.assumes_worst_of(cell),
        };
        // A function that is handed one field can find the others.
        let may_stray = action.is_opaque() && target.bytes.is_none();
        if is_apart && !(may_stray && self.assumes_worst_of(cell)) { Overlap::None } else { Overlap::Possible }
    }

    /// Whether the target, which points into `other` or who knows where, may point into the cell's object too.
    fn may_be_same(
        &mut self,
        frame: FrameId,
        other: Option<VarId>,
        target: &Target,
        cell: &Cell,
        is_alias: bool,
    ) -> bool {
        let source = |object: VarId| if let Class::Pointer(source) = *self.class(object) { Some(source) } else { None };
        let is_like = target.ty == Some(cell.ty);
        let is_likely = match (other.map_or(Some(PointerSource::Lost), source), source(cell.object)) {
            (None, None) => return false,
            // A parameter was there before the locals and the allocations.
            (Some(PointerSource::Parameter), None) if self.is_created_in_slice(cell.object) => return false,
            (None, Some(PointerSource::Parameter)) if other.is_some_and(|other| self.is_created_in_slice(other)) => {
                return false;
            }
            (Some(_), None) => is_alias || (is_like && cell.uses.as_ref().is_some_and(|uses| uses.is_lost)),
            (None, Some(source)) => {
                let uses = other.and_then(|other| self.uses_of(other));
                if uses.is_some_and(|uses| !uses.is_copied && !uses.is_exported) {
                    return false;
                }
                is_like && source == PointerSource::Lost && self.is_same_field(frame, target, cell)
            }
            (Some(_), Some(_)) => is_like && self.is_same_field(frame, target, cell),
        };
        is_likely || self.assumes_worst_of(cell)
    }

    fn is_same_field(&mut self, frame: FrameId, target: &Target, cell: &Cell) -> bool {
        let address = self.value(frame, target.pointer);
        matches!(split_constant(&address), (Expr::Var(_), start) if start == split_constant(&cell.address).1)
    }
}
