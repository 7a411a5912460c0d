//! Finds the object or buffer that an address is in, and notes accesses outside it.

use cufix_ir::address::{self, ObjectId, Region};
use cufix_ir::{Kernel, Space};

use super::contents::FIRST_MALLOC;
use super::pages::Stamp;
use super::state::{ACCESS_COST, Executor};
use super::window::Window;
use crate::outcome::{Ending, OutOfBounds};

/// The shared array that a wild address names in its low half, as it does when a 32-bit index has wrapped.
fn wrapped_from(kernel: &Kernel, address: u64) -> Option<ObjectId> {
    let low = address & u64::from(u32::MAX);
    let (Region::Nowhere, Region::Object(id)) = (address::split(address).0, address::split(low).0) else { return None };
    kernel.objects.get(id.0 as usize).is_some_and(|object| object.space == Space::Shared).then_some(id)
}

impl Executor<'_, '_> {
    /// Points the block's window at the address, and tells whether the access may go ahead.
    #[inline(always)]
    pub fn locate(&mut self, stamp: Stamp, address: u64, width: usize, writes: bool) -> Result<bool, Ending> {
        if self.block.window.holds(address, width) { Ok(true) } else { self.move_window(stamp, address, width, writes) }
    }

    #[inline(never)]
    fn move_window(&mut self, stamp: Stamp, address: u64, width: usize, writes: bool) -> Result<bool, Ending> {
        let (program, launch, (region, offset)) = (self.machine.program, self.machine.launch, address::split(address));
        let access = self.machine.history.access(program, stamp, writes);
        if self.is_remote(address) {
            return Ok(false);
        } else if let Some((region, offset, size)) = self.left_behind(stamp, address, writes) {
            self.note_overrun(OutOfBounds { access, region, offset, bytes: width as u32, size, is_wild: true });
            return Ok(false);
        }
        let (space, size) = match region {
            Region::Object(id) => {
                let object = program
                    .kernel
                    .objects
                    .get(id.0 as usize)
                    .filter(|object| (object.space == Space::Shared) == address::is_shared(address));
                let object = object.ok_or(Ending::Fault(access.inst))?;
                let depth = if object.space == Space::Local {
                    self.block.frames.iter().map(Vec::len).max().unwrap_or(0)
                } else {
                    0
                };
                (
                    object.space,
                    object
                        .bytes
                        .or(launch.shared.filter(|_| object.space == Space::Shared))
                        .map(|bytes| bytes * (1 + depth as u64)),
                )
            }
            Region::Buffer(id) if id.0 >= FIRST_MALLOC => {
                (Space::Global, self.machine.mallocs.get((id.0 - FIRST_MALLOC) as usize).copied())
            }
            Region::Buffer(id) => (Space::Global, launch.buffer_bytes.get(id.0 as usize).copied().flatten()),
            // Under `--strict` what comes after a wild access counts too.
            Region::Nowhere if self.machine.settings.strict => {
                self.machine.fault.get_or_insert(access.inst);
                return Ok(false);
            }
            Region::Nowhere => return Err(Ending::Fault(access.inst)),
        };
        let start = address.wrapping_sub(offset as u64);
        let extent: u64 = if space == Space::Shared { address::SHARED_REACH } else { 1 << 39 };
        self.block.window = Window {
            region,
            space,
            start,
            may_race: space == Space::Shared && program.has_pipeline
                || space != Space::Constant
                    && self.machine.written.as_ref().is_none_or(|written| written.contains(&region)),
            inside: size.map_or(start - extent..start + extent, |size| start..start + size.min(extent)),
        };
        let Some(size) = size.filter(|&size| offset < 0 || offset as u64 + width as u64 > size) else {
            return Ok(true);
        };
        self.note_overrun(OutOfBounds { access, region, offset, bytes: width as u32, size, is_wild: false });
        Ok(space != Space::Local)
    }

    /// The shared array that a wild index was added to, with the offset and the array's size.
    fn left_behind(&self, stamp: Stamp, address: u64, writes: bool) -> Option<(Region, i64, u64)> {
        let program = self.machine.program;
        let known = program.steps[self.machine.history.pc_at(stamp.epoch)].shared_arrays[usize::from(writes)];
        let id = known.or_else(|| wrapped_from(program.kernel, address))?;
        let offset = address.wrapping_sub(address::of_object(id, Space::Shared)) as i64;
        // A pointer that is either the array or null has no wild index.
        let is_wild = address::split(address).0 != Region::Object(id) && address >= address::SHARED_REACH;
        let size = program.kernel.object(id).bytes.or(self.machine.launch.shared)?;
        is_wild.then_some((Region::Object(id), offset, size))
    }

    fn note_overrun(&mut self, overrun: OutOfBounds) {
        let known = self.machine.out_of_bounds.entry(overrun.access.inst).or_insert_with(|| overrun.clone());
        if overrun.is_wild && !known.is_wild {
            *known = overrun;
        }
        self.machine.steps += 4 * ACCESS_COST as u64;
    }
}
