//! The object or buffer that a block accessed last. Most accesses go to the same one, and need no lookup.

use std::ops::Range;

use cufix_ir::Space;
use cufix_ir::address::Region;

/// The addresses of one object or buffer.
#[derive(Clone)]
pub struct Window {
    pub region: Region,
    pub space: Space,
    pub start: u64,
    pub inside: Range<u64>,
    /// False if no store of the kernel can go there, so that no read of it can race.
    pub may_race: bool,
}

impl Default for Window {
    fn default() -> Window {
        Window { region: Region::Nowhere, space: Space::Global, start: 0, inside: 0..0, may_race: true }
    }
}

impl Window {
    #[inline]
    pub fn holds(&self, address: u64, width: usize) -> bool {
        self.inside.start <= address && address.saturating_add(width as u64) <= self.inside.end
    }
}
