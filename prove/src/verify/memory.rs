//! What both kinds of proof take memory to be: arrays of aligned elements, read and written whole.

use std::collections::BTreeMap;

use cufix_ir::address::{BufferId, Region};
use cufix_ir::{Cast, Kernel, Space, Ty};

use super::reason::Reason;
use crate::exec::{Array, Context, Domain, Launch, Opaque, Position, Value, signature_of};
use crate::logic::{Fact, Level, Range, Term};

/// The most entries of a constant table that an unknown index picks from.
const MOST_ENTRIES: usize = 256;

/// An array, and an offset in bytes.
pub type Address = (Region, Term);

pub trait Memory {
    /// The result is right where `guard` holds.
    fn load(&mut self, cx: &mut Context, address: Address, ty: Ty, guard: Fact) -> Result<Value, Reason>;

    fn store(&mut self, cx: &mut Context, address: Address, ty: Ty, value: Value, guard: Fact) -> Result<(), Reason>;

    /// Any value, chosen anew each time that a thread comes here.
    fn arbitrary(&mut self, cx: &mut Context, ty: Ty) -> Value;
}

/// What a thread, or a contract, can see of a launch.
#[derive(Clone, Copy)]
pub struct Environment<'a> {
    pub kernel: &'a Kernel,
    pub launch: &'a Launch<Value>,
    /// The buffers whose start the host code shows, with their sizes in bytes where it shows those too.
    pub allocations: &'a BTreeMap<BufferId, Option<Value>>,
    pub position: Position<Value>,
}

impl Environment<'_> {
    /// When an element lies within its array, as far as the array's ends are known.
    pub fn is_inside(&self, cx: &mut Context, (region, offset): Address, ty: Ty, guard: Fact) -> Result<Fact, Reason> {
        let size = match region {
            Region::Nowhere => return Err(Reason::NullPointer),
            Region::Buffer(id) => match self.allocations.get(&id) {
                Some(&size) => size,
                None => return Ok(Fact::TRUE),
            },
            Region::Object(id) => match self.kernel.object(id).bytes {
                None if self.kernel.is_shared(region) => self.launch.shared_bytes,
                bytes => bytes.map(Value::Bits),
            },
        };
        let starts_inside = cx.terms.at_most(Term::ZERO, offset);
        let Some(size) = size else { return Ok(starts_inside) };
        let size = size.read(cx, Ty::I64, Cast::Unsigned, guard).map_err(Reason::OpaqueCondition)?;
        let end = cx.terms.offset(offset, ty.bytes().into());
        let ends_inside = cx.terms.at_most(end, size);
        Ok(cx.terms.and(starts_inside, ends_inside))
    }
}

pub fn space(kernel: &Kernel, region: Region) -> Space {
    if let Region::Object(id) = region { kernel.object(id).space } else { Space::Global }
}

/// The contents before the launch; `None` for shared and local memory, which has none.
pub fn initial(cx: &mut Context, kernel: &Kernel, (region, offset): Address, ty: Ty) -> Option<Value> {
    let (array, name) = match region {
        Region::Nowhere => return None,
        Region::Buffer(id) => (Array::Buffer(id), kernel.params.get(id.0 as usize).map_or("buffer", |it| &it.name)),
        Region::Object(id) => match kernel.object(id) {
            object if matches!(object.space, Space::Shared | Space::Local) => return None,
            object if object.is_final => return Some(entry(cx, object.initial.as_deref()?, offset, ty)),
            object => (Array::Variable(object.symbol.clone()), &*object.name),
        },
    };
    let declare = || cx.terms.declare(signature_of(name, Level::Thread, ty));
    let symbol = *cx.inputs.entry((array, ty)).or_insert_with(declare);
    let term = cx.terms.apply(symbol, &[offset]);
    Some(Value::of_term(cx, term, ty))
}

/// Of a constant table, in which zeros follow the image.
fn entry(cx: &mut Context, image: &[u8], offset: Term, ty: Ty) -> Value {
    let width = ty.bytes() as usize;
    let at = |start: usize| image.iter().skip(start).take(width).rev().fold(0, |all, &byte| all << 8 | u64::from(byte));
    match cx.terms.value(offset) {
        Some(start) => Value::Bits(at(start as usize)),
        None if image.len() > MOST_ENTRIES * width => Value::Opaque(Opaque::BigTable),
        None => (0..image.len()).step_by(width).fold(Value::Bits(0), |others, start| {
            let is_here = cx.terms.within(offset, Range::point(start as i128));
            Value::choose(cx, is_here, Value::Bits(at(start)), others, ty)
        }),
    }
}

/// Two aligned elements of one size overlap only if they are the same.
pub fn require_aligned(cx: &mut Context, offset: Term, bytes: u32, guard: Fact) -> Result<(), Reason> {
    if cx.terms.content(offset) % i128::from(bytes) == 0 {
        return Ok(());
    }
    let rest = cx.terms.modulo(offset, bytes.into());
    let is_misaligned = cx.terms.nonzero(rest);
    let violation = cx.terms.and(guard, is_misaligned);
    if cx.follows(guard, !is_misaligned) || cx.rules_out(violation) { Ok(()) } else { Err(Reason::Misaligned) }
}
