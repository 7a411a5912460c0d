//! Repairs asynchronous pipelines: a missing wait, commit, proxy fence or barrier.
//!
//! Which wait orders two accesses depends on stages and parities, which no set of sites describes. So the text proposes
//! statements for each race, all are compiled at once behind switches, and the likeliest that ends the race in the
//! simulator, without a hang, is kept.
//!
//! Blind spot: only insertions are tried. A wrong count or parity, or an arrival that comes too early, gets advice.

mod faults;
mod marks;
mod plans;
mod search;
mod switches;
mod trials;

pub use self::marks::is_pipelined;
pub use self::search::{Mended, mend, witnesses};
