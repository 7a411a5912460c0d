//! The data of a finding's plots in the HTML format: threads against addresses, one plot for each barrier interval.

use serde::{Deserialize, Serialize};

/// The accesses to one variable, before and after the patch.
#[derive(Serialize, Deserialize)]
pub struct Picture {
    pub variable: String,
    pub before: Plots,
    pub after: Option<Plots>,
}

#[derive(Serialize, Deserialize)]
pub struct Plots {
    pub threads: u64,
    pub bytes: std::ops::Range<i64>,
    /// Columns and rows.
    pub size: [u64; 2],
    pub interval_count: usize,
    /// Each with its number, and with an SVG path around the cells of its reads, its writes and its conflicts.
    pub intervals: Vec<(u32, [String; 3])>,
}
