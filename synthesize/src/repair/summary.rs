//! Says what a patch does, by the lines of the text as it was read.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use cufix_rewrite::{Side, Site, Source, Step};

use super::reshape::Reshaping;
use crate::draft::Draft;

/// Lists of lines are cut off after this many.
const MOST_LINES: usize = 4;

/// One thing that a patch does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Deed {
    /// The words ahead of the line's number.
    action: String,
    path: Arc<Path>,
    line: u32,
    /// Pairs of a subject and one of its findings.
    pub serves: BTreeSet<(usize, usize)>,
}

impl Deed {
    pub fn reshaping(draft: &Draft, Reshaping { source, change, serves }: &Reshaping) -> Deed {
        let action = match change.step {
            Step::SplitStatement => "split the statement at".to_owned(),
            Step::SplitBranch => "split the branch at".to_owned(),
            Step::LiftBarrier => "lift the barrier out of the branch at".to_owned(),
            Step::MakeLoopUniform => "give all threads one trip count in the loop at".to_owned(),
            Step::GuardJump(jump) => format!("make a guard of the `{}` at", jump.keyword()),
        };
        let line = draft.original_line(&source.path, source.text.line_of(change.at));
        Deed { action, path: source.path.clone(), line, serves: serves.clone() }
    }

    pub fn insertion(
        draft: &Draft,
        source: &Source,
        site: &Site,
        statement: &str,
        serves: BTreeSet<(usize, usize)>,
    ) -> Deed {
        let (side, line) = source.nearest_line(site);
        let side = if side == Side::Before { "before" } else { "after" };
        let is_old = draft.original(&source.place_at(source.text.line_range(line).start)).is_some();
        let action = format!("insert {} {}", statement.trim_end_matches(';'), if is_old { side } else { "at" });
        Deed { action, path: source.path.clone(), line: draft.original_line(&source.path, line), serves }
    }
}

/// As in "split the statement at line 7; insert __syncthreads() at line 7". Only files other than `home` are named.
pub fn describe(deeds: &[&Deed], home: &Path) -> String {
    let mut kinds: Vec<(&Deed, BTreeSet<u32>)> = Vec::new();
    for &deed in deeds {
        match kinds.iter_mut().find(|(first, _)| first.action == deed.action && first.path == deed.path) {
            Some((_, lines)) => _ = lines.insert(deed.line),
            None => kinds.push((deed, [deed.line].into())),
        }
    }
    let clause = |(deed, lines): &(&Deed, BTreeSet<u32>)| {
        let mut numbers: Vec<String> = lines.iter().take(MOST_LINES).map(u32::to_string).collect();
        numbers.extend((lines.len() > MOST_LINES).then(|| format!("{} more", lines.len() - MOST_LINES)));
        let list = match &numbers[..] {
            [most @ .., last] if !most.is_empty() => format!("lines {} and {last}", most.join(", ")),
            _ => format!("line {}", numbers.concat()),
        };
        let file = if *deed.path == *home { String::new() } else { format!(" of {}", deed.path.display()) };
        format!("{} {list}{file}", deed.action)
    };
    kinds.iter().map(clause).collect::<Vec<_>>().join("; ")
}
