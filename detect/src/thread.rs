//! The name of a thread in a launch.

use serde::{Deserialize, Serialize};

/// A thread, by the linear index of its block in the grid and its own in the block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ThreadId {
    pub block: u64,
    pub thread: u32,
}
