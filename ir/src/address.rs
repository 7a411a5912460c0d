//! The simulated address space.
//!
//! Each object has a window of its own with its first byte in the middle, so an address names its
//! object even when it is out of bounds. Shared windows lie below 2^31, because PTX passes shared
//! addresses as 32-bit integers.

use serde::{Deserialize, Serialize};

const SHARED_START: u64 = 1 << 30;
const SHARED_SHIFT: u32 = 21;
const REMOTE_START: u64 = 1 << 29;
const REMOTE_REACH: i64 = 1 << 18;
const WIDE_SHIFT: u32 = 40;
const FIRST_BUFFER_WINDOW: u64 = 1 << 20;
const FUNCTION_START: u64 = 0x7000_0000_0000_0000;

/// Shared objects need an id below this.
pub const SHARED_WINDOWS: u32 = 512;

/// How far from its first byte an address still names a shared object.
pub const SHARED_REACH: u64 = 1 << (SHARED_SHIFT - 1);

/// A CUDA address space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    Shared,
    Global,
    Constant,
    Local,
}

/// An index into a kernel's `objects`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ObjectId(pub u32);

/// A global buffer of one launch. Buffer `i` belongs to parameter `i`; later ones come from pointers
/// in memory and from `malloc`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct BufferId(pub u32);

/// What an address points into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Region {
    Object(ObjectId),
    Buffer(BufferId),
    /// Null, or an integer that never was a pointer.
    Nowhere,
}

pub fn of_object(id: ObjectId, space: Space) -> u64 {
    match space {
        Space::Shared => SHARED_START + (u64::from(id.0) << SHARED_SHIFT) + (1 << (SHARED_SHIFT - 1)),
        _ => wide(u64::from(id.0) + 1),
    }
}

pub fn of_buffer(id: BufferId) -> u64 {
    wide(FIRST_BUFFER_WINDOW + u64::from(id.0))
}

/// The value of a pointer to the kernel's `index`th addressable function.
pub fn of_function(index: usize) -> u64 {
    FUNCTION_START + 16 * index as u64
}

fn wide(window: u64) -> u64 {
    (window << WIDE_SHIFT) + (1 << (WIDE_SHIFT - 1))
}

#[inline]
pub fn is_shared(address: u64) -> bool {
    address >> 30 == 1
}

/// The address by which the other blocks of a cluster reach `local` in the block of this rank. There is room for the
/// first 64 objects, and for as many bytes as a block can have.
pub fn in_rank(local: u64, rank: u32) -> Option<u64> {
    let (Region::Object(ObjectId(id @ ..64)), offset) = split(local) else { return None };
    let offset = u64::try_from(offset + REMOTE_REACH).ok().filter(|&offset| offset < 2 * REMOTE_REACH as u64)?;
    (is_shared(local) && rank < 16).then(|| REMOTE_START | u64::from(rank) << 25 | u64::from(id) << 19 | offset)
}

/// The inverse of [`in_rank`].
#[inline]
pub fn remote(address: u64) -> Option<(u64, u32)> {
    (address / REMOTE_START == 1).then(|| {
        let start = of_object(ObjectId((address >> 19) as u32 % 64), Space::Shared);
        (start.wrapping_add_signed(address as i64 % (2 * REMOTE_REACH) - REMOTE_REACH), (address >> 25) as u32 % 16)
    })
}

/// The region of an address, and its offset from that region's first byte.
#[inline]
pub fn split(address: u64) -> (Region, i64) {
    if is_shared(address) {
        let inside = address - SHARED_START;
        let offset = (inside & ((1 << SHARED_SHIFT) - 1)) as i64 - (1 << (SHARED_SHIFT - 1));
        return (Region::Object(ObjectId((inside >> SHARED_SHIFT) as u32)), offset);
    }
    let window = address >> WIDE_SHIFT;
    let offset = (address & ((1 << WIDE_SHIFT) - 1)) as i64 - (1 << (WIDE_SHIFT - 1));
    let region = match window {
        1..FIRST_BUFFER_WINDOW => Region::Object(ObjectId(window as u32 - 1)),
        FIRST_BUFFER_WINDOW..0x60_0000 => Region::Buffer(BufferId((window - FIRST_BUFFER_WINDOW) as u32)),
        _ => Region::Nowhere,
    };
    (region, offset)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_before_its_object_still_names_it() {
        for space in [Space::Shared, Space::Local] {
            assert_eq!(split(of_object(ObjectId(7), space) - 4), (Region::Object(ObjectId(7)), -4));
        }
        assert_eq!(split(of_buffer(BufferId(2)) + 9), (Region::Buffer(BufferId(2)), 9));
        assert_eq!(split(64).0, Region::Nowhere);
        assert_eq!(split(of_function(1)).0, Region::Nowhere);
    }
}
