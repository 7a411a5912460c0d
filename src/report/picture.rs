//! The data of a finding's pictures in the HTML format: threads against addresses, with one plot for each barrier
//! interval, or a pipeline's timeline.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// The accesses to one variable or else a timeline, before and after the patch.
#[derive(Default, Serialize, Deserialize)]
pub struct Picture {
    pub variable: String,
    pub before: Option<Plots>,
    pub after: Option<Plots>,
    /// The second is that of the patched kernel.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub timelines: Vec<Timeline>,
}

#[derive(Serialize, Deserialize)]
pub struct Plots {
    pub threads: u64,
    pub bytes: Range<i64>,
    /// Columns and rows.
    pub size: [u64; 2],
    pub interval_count: usize,
    /// Each with its number, and with an SVG path around the cells of its reads, its writes and its conflicts.
    pub intervals: Vec<(u32, [String; 3])>,
}

#[derive(Serialize, Deserialize)]
pub struct Timeline {
    /// One for each time at which a bar starts or ends.
    pub columns: u32,
    pub rows: Vec<Row>,
    /// How many bars it has, of all that the run would give.
    pub shown: usize,
    pub total: usize,
}

/// One warp group.
#[derive(Serialize, Deserialize)]
pub struct Row {
    pub name: String,
    pub bars: Vec<Bar>,
}

#[derive(Serialize, Deserialize)]
pub struct Bar {
    pub kind: BarKind,
    /// Bars that overlap in time lie on different tracks.
    pub track: u32,
    pub span: Range<u32>,
    pub text: String,
    pub title: String,
    /// Its instruction is one of the finding's.
    pub is_marked: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum BarKind {
    Copy,
    Product,
    Wait,
    Arrival,
    Stuck,
}
