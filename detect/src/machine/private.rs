//! Each thread's own arrays. The threads' copies of one word lie side by side, as they are used together.

use cufix_ir::address::Region;
use cufix_ir::{Ty, Unmodelled};

use super::pages::{Stamp, low_bytes};
use super::state::Executor;
use crate::outcome::Ending;

const MAX_PRIVATE_WORDS: usize = 32 << 20;

impl Executor<'_, '_> {
    /// Calls `each` with a lane, its word and its bit offset there, for as long as the accesses stay inside the window
    /// and inside one word. Gives how many it made.
    #[inline(always)]
    fn each_private(
        &mut self,
        first: Stamp,
        addresses: &[u64],
        width: usize,
        mut each: impl FnMut(usize, &mut u64, u64),
    ) -> Result<usize, Ending> {
        let (block, machine) = (&mut *self.block, &mut *self.machine);
        let Region::Object(id) = block.window.region else { unreachable!("private memory is made of objects") };
        let (words, window, threads) = (&mut block.private[id.0 as usize], block.window.clone(), block.threads);
        let mut done = 0;
        while let Some(&address) = addresses.get(done)
            && window.holds(address, width)
            && address as usize % 8 + width <= 8
        {
            let row = (address - window.start) as usize / 8;
            let needed = (row + 1).saturating_mul(threads);
            if needed > MAX_PRIVATE_WORDS {
                let inst = machine.program.steps[machine.history.pc_at(first.epoch)].id;
                let size = machine.program.kernel.object(id).bytes.unwrap_or(0);
                return Err(Ending::Unsupported(inst, Unmodelled::HugeLocalArray(size)));
            } else if needed > words.len() {
                machine.steps += (needed - words.len()) as u64 / 2;
                words.resize(needed, u64::from_le_bytes([u8::from(machine.perturbed); 8]));
            }
            let rest = &addresses[done..];
            let is_uniform = done == 0 && rest.iter().fold(true, |same, &other| same & (other == address));
            let count = if is_uniform { rest.len() } else { 1 };
            for (lane, word) in (done..).zip(&mut words[row * threads + first.thread() + done..][..count]) {
                each(lane, word, address % 8 * 8);
            }
            done += count;
        }
        Ok(done)
    }

    pub fn read_private(&mut self, first: Stamp, addresses: &[u64], ty: Ty, out: &mut [u64]) -> Result<usize, Ending> {
        let mask = ty.mask();
        self.each_private(first, addresses, ty.bytes() as usize, |lane, word, shift| out[lane] = *word >> shift & mask)
    }

    pub fn write_private(&mut self, first: Stamp, addresses: &[u64], ty: Ty, values: &[u64]) -> Result<usize, Ending> {
        let own = low_bytes(ty.bytes() as usize);
        self.each_private(first, addresses, ty.bytes() as usize, |lane, word, shift| {
            *word = *word & !(own << shift) | (values[lane] & own) << shift;
        })
    }
}
