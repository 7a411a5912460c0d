//! A kernel's contracts in terms of its IR, with C's types and conversions worked out.

mod concrete;
mod guards;
mod probes;
pub mod symbolic;
pub mod tree;
mod typing;

pub use self::concrete::{Concrete, FailingCase};
pub use self::probes::probe;
pub use self::tree::{Contract, Spec};
