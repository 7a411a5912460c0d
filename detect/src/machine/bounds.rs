//! Finds the object or buffer that an address is in, and notes accesses outside it.

use cufix_ir::Space;
use cufix_ir::address::{self, Region};

use super::contents::FIRST_MALLOC;
use super::pages::Stamp;
use super::state::{ACCESS_COST, Executor};
use super::window::Window;
use crate::outcome::{Ending, OutOfBounds};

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
        let extent: u64 = if space == Space::Shared { 1 << 20 } else { 1 << 39 };
        self.block.window = Window {
            region,
            space,
            start,
            may_race: space != Space::Constant
                && self.machine.written.as_ref().is_none_or(|written| written.contains(&region)),
            inside: size.map_or(start - extent..start + extent, |size| start..start + size.min(extent)),
        };
        let Some(size) = size.filter(|&size| offset < 0 || offset as u64 + width as u64 > size) else {
            return Ok(true);
        };
        self.machine.out_of_bounds.entry(access.inst).or_insert(OutOfBounds {
            access,
            region,
            offset,
            bytes: width as u32,
            size,
        });
        self.machine.steps += 4 * ACCESS_COST as u64;
        Ok(space != Space::Local)
    }
}
