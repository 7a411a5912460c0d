//! Puts the results of the analyses into the report's types and words. Nothing reads this text back.

pub mod assumptions;
mod deadlock;
pub mod findings;
mod hazard;
mod misuse;
mod names;
pub mod plot;
mod precondition;
pub mod replay;
mod timeline;
