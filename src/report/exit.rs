//! The exit status, which follows from the report unless the command could not run at all.

/// The command's exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Clean = 0,
    Findings = 1,
    Unusable = 2,
    Incomplete = 3,
}
