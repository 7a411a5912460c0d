//! The names that earlier releases exported.

use std::ops::Range;

use cufix_ir::Location;

use crate::contract::clauses::{Clause, ClauseKind};
use crate::edit::Edit;
use crate::grammar::formula::Condition;
use crate::restructure::{Change, Obstacle, Restructurer, Step, SyncPoint};
use crate::semantics::{Semantics, SourceEffects};
use crate::sites::{Side, Site};
use crate::source::Source;
use crate::uncompiled::Helper;

#[deprecated(note = "renamed to `ClauseKind`")]
pub type Demand = ClauseKind;
#[deprecated(note = "renamed to `SourceEffects`")]
pub type Effects = SourceEffects;
#[deprecated(note = "renamed to `SyncPoint`")]
pub type Stop<'a> = SyncPoint<'a>;

impl Step {
    #[deprecated(note = "renamed to `MakeLoopUniform`")]
    #[allow(non_upper_case_globals)]
    pub const ShareTripCount: Step = Step::MakeLoopUniform;
}

impl Clause {
    #[deprecated(note = "renamed to `probe`")]
    pub fn evaluating(&self, expression: &str) -> Edit {
        self.probe(expression)
    }
}

impl Condition {
    #[deprecated(note = "renamed to `needs_verifier`")]
    pub fn speaks_of_data(&self) -> bool {
        self.needs_verifier()
    }
}

impl Helper {
    #[deprecated(note = "renamed to `divergent_call`")]
    pub fn doubtful_call(&self, files: &[Source], was_compiled: &dyn Fn(&Location) -> bool) -> Option<Location> {
        self.divergent_call(files, was_compiled)
    }
}

impl Restructurer<'_> {
    #[deprecated(note = "renamed to `hoist`")]
    pub fn hoisting(&mut self, point: SyncPoint, branches: &[usize], others: &[SyncPoint]) -> Result<Change, Obstacle> {
        self.hoist(point, branches, others)
    }

    #[deprecated(note = "renamed to `open_gap`")]
    pub fn parting(&mut self, first: usize, second: usize, may_split: bool) -> Result<Change, Obstacle> {
        self.open_gap(first, second, may_split)
    }

    #[deprecated(note = "renamed to `defer_read`")]
    pub fn deferring(&mut self, read: usize, write: usize) -> Result<Change, Obstacle> {
        self.defer_read(read, write)
    }
}

impl Source {
    #[deprecated(note = "renamed to `style_cost`")]
    pub fn oddness(&self, site: &Site) -> u64 {
        self.style_cost(site)
    }

    #[deprecated(note = "renamed to `insert_markers`")]
    pub fn marking(&self, statements: &[(&Site, String)]) -> Vec<Edit> {
        self.insert_markers(statements)
    }

    #[deprecated(note = "renamed to `insert_statements`")]
    pub fn inserting(&self, statements: &[(&Site, String)]) -> Vec<Edit> {
        self.insert_statements(statements)
    }

    #[deprecated(note = "renamed to `remove_barrier`")]
    pub fn removing_barrier(&self, offset: usize) -> Option<Edit> {
        self.remove_barrier(offset)
    }

    #[deprecated(note = "renamed to `leave_out`")]
    pub fn leaving_out(&self, range: Range<usize>, filler: &str) -> Edit {
        self.leave_out(range, filler)
    }

    #[deprecated(note = "renamed to `strip_shared_constructor`")]
    pub fn sharing_without_constructor(&self, offset: usize) -> Option<Vec<Edit>> {
        self.strip_shared_constructor(offset)
    }

    #[deprecated(note = "renamed to `diverges_in_other_instantiations`")]
    pub fn diverges_in_other_instances(&self, offset: usize, semantics: &dyn Semantics) -> Option<u32> {
        self.diverges_in_other_instantiations(offset, semantics)
    }

    #[deprecated(note = "use `nearest_line`")]
    pub fn landmark(&self, site: &Site) -> (&'static str, u32) {
        let (side, line) = self.nearest_line(site);
        (if side == Side::Before { "before" } else { "after" }, line)
    }
}
