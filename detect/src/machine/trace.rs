//! A record of who touched what between which barriers, for a picture of one launch.

use cufix_ir::address::{self, Region};
use cufix_ir::{Footprint, Length, Op, Space};

use super::program::Step;
use super::state::Executor;
use crate::outcome::TracedAccess;

const MOST_TRACED: usize = 2_000_000;

impl Executor<'_, '_> {
    #[cold]
    pub fn record(&mut self, op: &Op, step: &Step) {
        let (block, kernel) = (&*self.block, self.machine.program.kernel);
        let Some(trace) = self.machine.trace.as_mut().filter(|trace| trace.blocks.contains(&block.index)) else {
            return;
        };
        for (footprint, writes) in op.effects().footprints() {
            let Footprint::Bytes { address: at, length } = footprint else { continue };
            for thread in block.active.threads().take(MOST_TRACED - trace.touches.len()) {
                let (region, offset) = address::split(block.registers.get(step.args[at], thread));
                let bytes = match length {
                    Length::Fixed(bytes) => bytes,
                    Length::Operand(at) => block.registers.get(step.args[at], thread) as u32,
                };
                let is_visible = match region {
                    Region::Object(id) => kernel
                        .objects
                        .get(id.0 as usize)
                        .is_some_and(|it| matches!(it.space, Space::Shared | Space::Global)),
                    other => other != Region::Nowhere,
                };
                if is_visible && trace.region.is_none_or(|wanted| wanted == region) {
                    let (by, interval) = (block.thread_id(thread), block.barriers_passed);
                    trace.touches.push(TracedAccess { inst: step.id, by, interval, region, offset, bytes, writes });
                }
            }
        }
    }
}
