//! What the front end tells the verifier about an access, by storing a value to an address that no program uses.

const FIRST_ADDRESS: u64 = 0x3cf1_0000;
/// Leaves room for the members of a vector.
const SPACING: u64 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    /// The value was loaded by `__ldg`, through a cache that the kernel's own stores pass by.
    Cached,
    /// The value is a pointer that `__isLocal` or one of its kin tests.
    SpaceTested,
    /// The value is a pointer that must be a multiple of this power of two, as a `float4`'s must.
    Aligned(u32),
}

impl Mark {
    pub fn address(self) -> u64 {
        let number = match self {
            Mark::Cached => 0,
            Mark::SpaceTested => 1,
            Mark::Aligned(bytes) => 2 + bytes.trailing_zeros(),
        };
        FIRST_ADDRESS + SPACING * u64::from(number)
    }

    pub fn at(address: u64) -> Option<Mark> {
        match address.checked_sub(FIRST_ADDRESS)? / SPACING {
            0 => Some(Mark::Cached),
            1 => Some(Mark::SpaceTested),
            number @ 2..34 => Some(Mark::Aligned(1 << (number - 2))),
            _ => None,
        }
    }
}
