//! Names the threads, variables and statements of one launch.

use cufix_detect::{BarrierPhase, ThreadId};
use cufix_ir::address::Region;
use cufix_ir::{InstId, Kernel, Launch};

use crate::project::arguments;
use crate::report::{Line, Location};

/// The threads of a warp group.
pub const WARP_GROUP: u32 = 128;

#[derive(Clone, Copy)]
pub struct Names<'a> {
    pub kernel: &'a Kernel,
    pub launch: &'a Launch,
}

impl Names<'_> {
    pub fn location(&self, inst: InstId, label: String, is_primary: bool) -> Location {
        let callers = self.kernel.spans.user_stack(self.kernel.inst(inst).span).skip(1).map(Line::from).collect();
        Location { callers, ..Location::new(self.kernel.location_of(inst), label, is_primary) }
    }

    pub fn thread(&self, id: ThreadId, with_block: bool) -> String {
        let thread = format!("thread ({})", self.launch.block.coordinates(id.thread.into()));
        if with_block { format!("{thread} of block ({})", self.launch.grid.coordinates(id.block)) } else { thread }
    }

    pub fn variable(&self, region: Region) -> String {
        arguments::region_name(self.kernel, region)
            .map_or_else(|| "a buffer in global memory".to_owned(), |name| format!("`{name}`"))
    }

    /// `tile[0][1]` for an array. A pointer's element type is not known, so it goes by bytes.
    pub fn element(&self, region: Region, offset: i64) -> String {
        let name = arguments::region_name(self.kernel, region).unwrap_or_else(|| "the buffer".to_owned());
        let Region::Object(id) = region else { return format!("byte {offset} of {name}") };
        let object = self.kernel.object(id);
        let size = object.element_bytes.max(1) as i64;
        let (mut index, inside) = (offset.div_euclid(size), offset.rem_euclid(size));
        let mut subscripts = String::new();
        for &extent in object.extents.iter().skip(1).rev() {
            let extent = extent.max(1) as i64;
            subscripts.insert_str(0, &format!("[{}]", index.rem_euclid(extent)));
            index = index.div_euclid(extent);
        }
        if !object.extents.is_empty() || object.bytes.is_none() || index != 0 {
            subscripts.insert_str(0, &format!("[{index}]"));
        }
        if inside == 0 { format!("{name}{subscripts}") } else { format!("byte {inside} of {name}{subscripts}") }
    }

    /// As in `full[1]`, or `the mbarrier at byte 4096 of smem` in an array of anything else.
    pub fn mbarrier(&self, barrier: &BarrierPhase) -> String {
        self.mbarrier_variable(barrier).map_or_else(
            || format!("the mbarrier at byte {} of {}", barrier.offset, self.variable(barrier.region)),
            |name| format!("`{name}`"),
        )
    }

    /// `None` unless the barrier is a variable of its own, or in an array of barriers.
    pub fn mbarrier_variable(&self, barrier: &BarrierPhase) -> Option<String> {
        let Region::Object(id) = barrier.region else { return None };
        let object = self.kernel.object(id);
        match (object.bytes, &object.extents[..]) {
            _ if object.element_bytes == 8 => Some(self.element(barrier.region, barrier.offset)),
            (Some(8), _) => Some(object.name.clone()),
            (Some(bytes), &[count] | &[count, 8]) if bytes == 8 * count => {
                Some(format!("{}[{}]", object.name, barrier.offset / 8))
            }
            _ => None,
        }
    }

    /// As in `warp group 1`, with its block in a cluster.
    pub fn warp_group(&self, thread: ThreadId) -> String {
        format!("warp group {}{}", thread.thread / WARP_GROUP, self.of_block(thread.block))
    }

    /// Nothing unless the launch has clusters.
    pub fn of_block(&self, block: u64) -> String {
        match self.launch.cluster.volume() {
            1 => String::new(),
            _ => format!(" of block ({})", self.launch.grid.coordinates(block)),
        }
    }

    /// The line of the kernel itself that leads to the instruction.
    pub fn line_in_kernel(&self, inst: InstId) -> u32 {
        self.kernel.spans.user_stack(self.kernel.inst(inst).span).last().map_or(0, |place| place.line)
    }
}
