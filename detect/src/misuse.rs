//! What a run shows of wrong warp masks, and of undefined values that are used.

use cufix_ir::InstId;
use cufix_ir::address::Region;
use serde::{Deserialize, Serialize};

use crate::thread::ThreadId;

/// A shuffle, a vote or a `__syncwarp` whose mask does not fit the lanes that run it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MaskFault {
    pub inst: InstId,
    pub by: ThreadId,
    pub mask: u64,
    /// The lanes of that thread's warp that ran it together.
    pub present: u64,
    /// A thread that the mask names, and where it waits instead. `None` if the mask leaves out `by` itself.
    pub absent: Option<(ThreadId, InstId)>,
}

/// Where an undefined value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Source {
    /// Shared memory that nothing has written.
    Memory { region: Region, offset: i64 },
    /// A lane that gives a shuffle no value.
    Lane { lane: u32, why: NoValue },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum NoValue {
    OutsideMask,
    /// The mask names it, but it has exited or gone past.
    Absent,
    /// The block's last warp is partial.
    NoSuchLane,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Use {
    /// It is stored in global memory, or printed.
    Output,
    Address,
    Branch,
}

/// An undefined value that changes what a launch does.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UndefinedUse {
    /// The read or the shuffle that gives it.
    pub origin: InstId,
    pub reader: ThreadId,
    pub source: Source,
    /// For [`Use::Branch`], the instruction that works out the condition.
    pub sink: InstId,
    pub user: ThreadId,
    pub how: Use,
}
