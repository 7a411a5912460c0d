//! Records what a repair has done, and for which errors.

use std::collections::BTreeSet;

use cufix_rewrite::{Change, Site, Source};

use crate::draft::Draft;
use crate::reasons::{Action, ActionKind};

/// Pairs of an affected kernel's index and one of its findings.
pub type Errors = BTreeSet<(usize, usize)>;

#[derive(Clone, Debug)]
pub struct AppliedAction {
    pub action: Action,
    pub serves: Errors,
}

pub fn restructuring(draft: &Draft, source: &Source, change: &Change) -> Action {
    let line = draft.original_line(&source.path, source.text.line_of(change.at));
    Action { kind: ActionKind::Restructure(change.step), path: source.path.clone(), line }
}

pub fn insertion(draft: &Draft, source: &Source, site: &Site, statement: &str) -> Action {
    let (side, line) = source.nearest_line(site);
    let is_old = draft.original(&source.place_at(source.text.line_range(line).start)).is_some();
    let kind = ActionKind::Insert { statement: statement.to_owned(), side: is_old.then_some(side) };
    Action { kind, path: source.path.clone(), line: draft.original_line(&source.path, line) }
}
