//! Puts the results of the analyses into the report's types and words. Nothing reads this text back.

pub mod assumptions;
pub mod findings;
pub mod plot;
mod precondition;
pub mod replay;
