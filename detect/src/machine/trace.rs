//! A record of who touched what between which barriers, for a picture of one launch.

use cufix_ir::address::{self, Region};
use cufix_ir::{Footprint, InstId, Length, Op, Space};

use super::program::Step;
use super::schedule::Run;
use crate::ThreadId;

const MOST_TOUCHES: usize = 2_000_000;

/// One thread's shared or global access.
#[derive(Clone, Copy, Debug)]
pub struct Touched {
    pub inst: InstId,
    pub by: ThreadId,
    /// How many block barriers its block had passed.
    pub interval: u32,
    pub region: Region,
    pub offset: i64,
    pub bytes: u32,
    pub writes: bool,
}

pub struct Trace {
    pub blocks: [u64; 2],
    /// `None` for all.
    pub region: Option<Region>,
    pub touches: Vec<Touched>,
}

impl Run<'_, '_> {
    #[cold]
    pub fn record(&mut self, op: &Op, step: &Step) {
        let (block, kernel) = (&*self.block, self.machine.program.kernel);
        let Some(trace) = self.machine.trace.as_mut().filter(|trace| trace.blocks.contains(&block.index)) else {
            return;
        };
        for (footprint, writes) in op.effects().footprints() {
            let Footprint::Bytes { address: at, length } = footprint else { continue };
            for thread in block.active.threads().take(MOST_TOUCHES - trace.touches.len()) {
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
                    trace.touches.push(Touched { inst: step.id, by, interval, region, offset, bytes, writes });
                }
            }
        }
    }
}
