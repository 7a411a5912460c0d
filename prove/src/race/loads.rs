//! The value that a plain load gives.
//!
//! Memory that others may write is an unknown function of the address, which all threads of the block share and which
//! lasts until the thread next writes or synchronizes. It could change in between only through a race.

use cufix_ir::address::{self, Region};
use cufix_ir::{Footprint, InstId, Orders, Pure, Space, Strength, Ty};

use super::recorder::{Recorder, Setup};
use super::regions::Overlap;
use crate::exec::{Context, Word, default_sign, range_of};
use crate::logic::{Bounds, Fact, Level, Range, Signature, Term};

/// Tells the contents of unchanging memory apart from other uninterpreted functions.
const CONTENTS: u32 = u32::MAX;
/// A constant array with more elements is read only at constant addresses.
const MOST_CONSTANTS: i128 = 32;

impl Recorder<'_> {
    /// `None` if it may be the thread's own memory, and what that holds is not known.
    pub fn load(&mut self, cx: &mut Context, id: InstId, ty: Ty, guard: Fact) -> Option<Word> {
        let Setup { regions, slice, .. } = self.setup;
        let from = regions.kernel.inst(id).args[0];
        let (targets, address) = (slice.program.provenance.of(from), self.unsigned(cx, from, Ty::Ptr));
        let followed = slice.followed.read_by(id);
        let has = |space| targets.known.iter().any(|&region| regions.space(region) == space);
        if has(Space::Local) || if targets.anywhere { slice.has_locals } else { targets.known.is_empty() } {
            return followed.map(|object| self.load_private(cx, object, address, ty, guard));
        }
        let is_written = slice.written.iter().any(|to| regions.overlap(&targets, to, false) != Overlap::Never);
        let unknown = if targets.anywhere || has(Space::Shared) || is_written {
            let signature = Signature::integer("loaded", Level::Block, Bounds::of(range_of(ty, default_sign(ty))));
            let symbol = *self.memory.entry(ty).or_insert_with(|| cx.terms.declare(signature));
            Word::congruent(cx.terms.apply(symbol, &[&[address], &self.iterations[..]].concat()))
        } else {
            cx.function_of_words(Pure::Opaque(CONTENTS, ty), &[Word::natural(address)])
        };
        let symbol = cx.terms.as_atom(unknown.term).and_then(|atom| cx.terms.symbol_of(atom));
        self.loads.extend(symbol.filter(|_| !ty.is_float()));
        let from_table = followed.and_then(|object| self.load_from_table(cx, id, object, address, unknown));
        Some(from_table.unwrap_or_else(|| self.load_constant(cx, address, ty, unknown)))
    }

    /// Takes note of what the instruction does to the values of later loads.
    pub fn note_effects(&mut self, cx: &mut Context, id: InstId, guard: Fact) {
        let effects = self.thread.program.kernel.inst(id).op.effects();
        let is_inert = effects.writes == Footprint::Nothing && effects.orders == Orders::Nothing;
        if !is_inert || effects.strength != Strength::Plain || effects.is_asynchronous {
            self.memory.clear();
            self.note_write(cx, id, guard);
        }
    }

    /// What a constant holds at the address; `unknown` wherever that is not known.
    pub fn load_constant(&self, cx: &mut Context, address: Term, ty: Ty, unknown: Word) -> Word {
        if let Some(at) = cx.terms.value(address) {
            return self.constant_at(at as u64, ty).map_or(unknown, |bits| cx.word(bits, ty));
        }
        let Some((first, count)) = self.small_constant(cx, address, ty) else { return unknown };
        (0..count).map(|index| first + index * i128::from(ty.bytes())).fold(unknown, |other, at| {
            let Some(bits) = self.constant_at(at as u64, ty) else { return other };
            let (is_here, own) = (cx.terms.within(address, Range::point(at)), cx.word(bits, ty));
            cx.choose(is_here, own, other, ty)
        })
    }

    /// The first address and the length of the array of integers that the address is based on, if it is short.
    fn small_constant(&self, cx: &Context, address: Term, ty: Ty) -> Option<(i128, i128)> {
        let base = cx.terms.constant_part(address) as u64;
        let (Region::Object(id), offset) = address::split(base) else { return None };
        let object = self.setup.regions.kernel.objects.get(id.0 as usize).filter(|object| object.is_final)?;
        let count = object.initial.as_ref()?.len() as i128 / i128::from(ty.bytes());
        (count <= MOST_CONSTANTS && !ty.is_float()).then_some((i128::from(base) - i128::from(offset), count))
    }

    fn constant_at(&self, at: u64, ty: Ty) -> Option<u64> {
        let (Region::Object(id), offset) = address::split(at) else { return None };
        let object = self.setup.regions.kernel.objects.get(id.0 as usize).filter(|object| object.is_final)?;
        let bytes = object.initial.as_ref()?.get(usize::try_from(offset).ok()?..)?.get(..ty.bytes() as usize)?;
        Some(bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }
}
