//! Global memory that the caller sets before a run, and reads after it.

use cufix_ir::Ty;

use super::contents;
use super::pages::PAGE;
use super::state::Machine;

impl Machine<'_> {
    pub fn set(&mut self, address: u64, ty: Ty, bits: u64) {
        for (at, byte) in (address..).zip(bits.to_le_bytes()).take(ty.bytes() as usize) {
            self.global.page(at).write(at as usize % PAGE, 1, byte.into());
        }
    }

    /// In rising order.
    pub fn touched(&self) -> Vec<std::ops::Range<u64>> {
        let mut pages: Vec<_> = self.global.all().map(|(start, _)| start..start + PAGE as u64).collect();
        pages.sort_by_key(|page| page.start);
        pages
    }

    /// Bytes that nothing has touched hold what a plain load would find.
    pub fn get(&self, address: u64, ty: Ty) -> u64 {
        let untouched = contents::initial(self.program.kernel, self.launch, false, address, ty, false);
        (0..u64::from(ty.bytes())).fold(0, |word, byte| {
            let at = address.wrapping_add(byte);
            let page = self.global.peek(at).filter(|page| page.is_initialised(at as usize % PAGE, 1));
            word | page.map_or(untouched >> (8 * byte) & 0xff, |page| page.read(at as usize % PAGE, 1)) << (8 * byte)
        })
    }
}
