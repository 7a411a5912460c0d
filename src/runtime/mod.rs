//! What every command needs from the process: threads, crash isolation, signals, logging, output and file writes.
//! Nothing here knows about kernels.

pub mod console;
pub mod interrupt;
pub mod logging;
pub mod parallel;
pub mod supervisor;
pub mod write;
