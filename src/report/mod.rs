//! The result of a run. The JSON format is this data as it stands, so fields are only ever added.

mod barrier;
pub(crate) mod coverage;
mod cross_check;
pub(crate) mod exit;
pub(crate) mod fingerprint;
pub(crate) mod groups;
pub(crate) mod left_out;
pub(crate) mod merge;
mod model;
pub(crate) mod picture;
mod rule;
pub(crate) mod shard_data;
mod source_line;

pub use self::barrier::{Barrier, BarrierStatus, Saving};
pub use self::cross_check::{CrossCheck, Doubt};
/// The name that [`ConditionStatus`] was first released under.
pub use self::model::ConditionStatus as Standing;
pub use self::model::{
    Condition, ConditionStatus, File, FileStatus, Finding, Fix, Inactive, Kernel, Location, Report, Status,
    Uninstantiated, VERSION, Witness,
};
pub use self::rule::{Level, REDUNDANT_BARRIER, RULES, Rule};
pub use self::source_line::Line;
