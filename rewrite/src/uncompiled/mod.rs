//! Whether code that was not compiled could make a new barrier divergent.
//!
//! There is no IR of such code, so it is judged by its text. The answer can withhold a barrier and never justify one.

mod builds;
mod callers;
mod dependence;

pub use self::callers::Helper;
