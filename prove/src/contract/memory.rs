//! What both kinds of proof take memory to be: arrays of aligned elements, read and written whole.

use cufix_ir::address::Region;
use cufix_ir::{Kernel, Space, Ty};

use super::Array;
use super::algebra::{TRUE, Term};
use super::paths::Position;
use super::solver::Logic;
use super::values::{Value, domain};

/// The most entries of a constant table that an unknown index picks from.
const MOST_ENTRIES: usize = 256;

/// An array, and an offset in bytes.
pub type Place = (Region, Term);

pub const MIXED: &str = "an array is accessed in pieces of different sizes";

pub trait Memory {
    /// The result is right where `guard` holds.
    fn load(&mut self, logic: &mut Logic, place: Place, ty: Ty, guard: Term) -> Result<Value, String>;

    fn store(&mut self, logic: &mut Logic, place: Place, ty: Ty, value: Value, guard: Term) -> Result<(), String>;

    /// Any value, chosen anew each time that a thread comes here.
    fn anything(&mut self, logic: &mut Logic, ty: Ty) -> Value;
}

pub fn space(kernel: &Kernel, region: Region) -> Space {
    if let Region::Object(id) = region { kernel.object(id).space } else { Space::Global }
}

/// The contents before the launch; `None` for shared and local memory, which has none.
pub fn initial(logic: &mut Logic, kernel: &Kernel, (region, offset): Place, ty: Ty) -> Option<Value> {
    let (array, name) = match region {
        Region::Nowhere => return None,
        Region::Buffer(id) => (Array::Buffer(id), kernel.params.get(id.0 as usize).map_or("buffer", |it| &it.name)),
        Region::Object(id) => match kernel.object(id) {
            object if matches!(object.space, Space::Shared | Space::Local) => return None,
            object if object.is_final => return Some(entry(logic, object.initial.as_deref()?, offset, ty)),
            object => (Array::Variable(object.symbol.clone()), &*object.name),
        },
    };
    let (sort, bounds) = domain(ty);
    let function = *logic.inputs.entry((array, ty)).or_insert_with(|| logic.terms.function(name, sort, bounds));
    let term = logic.terms.apply(function, &[offset]);
    Some(logic.value_of(term, ty))
}

/// Zeros follow the image.
fn entry(logic: &mut Logic, image: &[u8], offset: Term, ty: Ty) -> Value {
    let width = ty.bytes() as usize;
    let at = |start: usize| image.iter().skip(start).take(width).rev().fold(0, |all, &byte| all << 8 | u64::from(byte));
    match logic.terms.whole(offset) {
        Some(start) => Value::Bits(at(start as usize)),
        None if image.len() > MOST_ENTRIES * width => Value::Unmodelled("an unknown entry of a big table"),
        None => (0..image.len()).step_by(width).fold(Value::Bits(0), |others, start| {
            let own = logic.terms.integer(start as i128);
            let is_here = logic.terms.equal(offset, own);
            logic.choose(is_here, Value::Bits(at(start)), others, ty)
        }),
    }
}

/// The place of an access, and when it lies outside its array.
pub fn locate(
    logic: &mut Logic,
    position: &Position,
    address: Value,
    ty: Ty,
    guard: Term,
) -> Result<(Place, Term), String> {
    let (region, offset) = logic.pointer(address).map_err(|what| format!("an address depends on {what}"))?;
    require_aligned(logic, offset, ty.bytes(), guard)?;
    if region == Region::Nowhere {
        return Err("a null pointer is used".to_owned());
    }
    let inside = is_inside(logic, position, (region, offset), ty, guard)?;
    Ok(((region, offset), logic.terms.and_not(guard, inside)))
}

/// When an element lies within its array, as far as the array's ends are known.
pub fn is_inside(
    logic: &mut Logic,
    position: &Position,
    (region, offset): Place,
    ty: Ty,
    guard: Term,
) -> Result<Term, String> {
    let size = match region {
        Region::Nowhere => return Err("a null pointer is used".to_owned()),
        Region::Buffer(id) => match position.start.allocations.get(&id) {
            Some(&size) => size,
            None => return Ok(TRUE),
        },
        Region::Object(id) => match position.kernel.object(id).bytes {
            None if position.kernel.is_shared(region) => position.start.shared,
            bytes => bytes.map(Value::Bits),
        },
    };
    let (zero, end) = (logic.terms.integer(0), logic.terms.plus(offset, ty.bytes().into()));
    let mut inside = vec![logic.terms.at_most(zero, offset)];
    if let Some(size) = size {
        let size = logic.exact(size, Ty::I64, false, guard)?;
        inside.push(logic.terms.at_most(end, size));
    }
    Ok(logic.terms.all(&inside))
}

/// Two aligned elements of one size overlap only if they are the same.
pub fn require_aligned(logic: &mut Logic, offset: Term, bytes: u32, guard: Term) -> Result<(), String> {
    let width = i128::from(bytes);
    if logic.terms.parts(offset).iter().all(|part| part.1.above % width == 0) {
        return Ok(());
    }
    let (width, zero) = (logic.terms.integer(width), logic.terms.integer(0));
    let rest = logic.terms.remainder(offset, width);
    let is_aligned = logic.terms.equal(rest, zero);
    let broken = logic.terms.and_not(guard, is_aligned);
    let is_sure = logic.follows(guard, is_aligned) || logic.rules_out(broken);
    if is_sure { Ok(()) } else { Err("an access may not be aligned".to_owned()) }
}
