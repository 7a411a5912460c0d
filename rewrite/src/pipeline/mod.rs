//! Proposes the waits, fences and barriers that an asynchronous pipeline may lack, in the file's own idiom.
//!
//! The compiled code says what each statement does, as [`Mark`]s. The text gives the names: barriers, stages, parities
//! and helpers. A [`Proposal`] is only a guess with a cost. The synthesizer compiles and simulates it.
//!
//! Blind spot: a barrier, stage or parity that has no name in the function which needs it.

mod barriers;
mod calls;
mod groups;
mod helpers;
mod marks;
mod mbarriers;
mod parity;
mod places;
mod proposal;
mod spelling;
mod waits;

pub use self::marks::{AsyncGroup, Library, Mark, Pipeline, Role};
pub use self::proposal::{Proposal, Remedy};
