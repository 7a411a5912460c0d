//! What an output format has to supply.

use std::fmt;

use crate::report::groups::{self, FindingGroup};
use crate::report::{Finding, Level, Report};

/// One value of `--format`.
#[derive(Clone, Copy)]
pub struct Format {
    pub name: &'static str,
    /// Its line in `--help`.
    pub help: &'static str,
    pub render: fn(&Report, &RenderOptions) -> String,
    /// Whether the text has ANSI styles, which are dropped unless standard output is a terminal.
    pub is_styled: bool,
    /// Whether it shows `Finding::picture`, which costs more simulation and is not cached.
    pub has_pictures: bool,
}

pub struct RenderOptions {
    /// `--verbose`: also list each kernel.
    pub verbose: bool,
    /// `--notes`: show each note, in place of a count.
    pub notes: bool,
}

impl RenderOptions {
    /// The report's groups of findings: those to show in full, and the notes to sum up. A note that the patch acts on
    /// is shown, so that no change goes unexplained.
    pub fn select<'a>(&self, report: &'a Report) -> (Vec<FindingGroup<'a>>, Vec<FindingGroup<'a>>) {
        let is_shown =
            |finding: &Finding| self.notes || self.verbose || finding.level != Level::Note || finding.fix.is_some();
        groups::of(report).into_iter().partition(|group| is_shown(group.shown()))
    }
}

impl Format {
    pub const fn new(name: &'static str, help: &'static str, render: fn(&Report, &RenderOptions) -> String) -> Format {
        Format { name, help, render, is_styled: false, has_pictures: false }
    }
}

/// Options are digested through `Debug`, so it must not show the function's address.
impl fmt::Debug for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}
