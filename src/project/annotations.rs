//! The `cufix:` comments of a compiled file.

use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use cufix_frontend::Unit;
use cufix_ir::{Kernel, Location};
use cufix_rewrite::contract::Condition;
use cufix_rewrite::{CommentKind, Source};

use super::overrides::Override;
use crate::report::{Finding, Line, Rule};

#[derive(Default)]
pub struct Annotations {
    ignores: Vec<(Line, Rule)>,
    preconditions: Vec<Precondition>,
}

/// A `requires` comment.
struct Precondition {
    at: Line,
    /// The lines on which its kernel's name may stand.
    kernel_lines: RangeInclusive<u32>,
    condition: Override,
}

impl Annotations {
    pub fn read(unit: &Unit) -> Result<Annotations> {
        Annotations::of(unit.sources())
    }

    pub fn of<'a>(sources: impl IntoIterator<Item = (&'a Arc<Path>, &'a Arc<Source>)>) -> Result<Annotations> {
        let mut found = Annotations::default();
        for (path, source) in sources {
            let at = |line| Line { path: path.clone(), line };
            for comment in source.comments().map_err(|error| anyhow!("{}: {error}", at(error.line)))? {
                let origin = at(comment.line);
                match comment.kind {
                    CommentKind::Ignore(rules) => {
                        for rule in rules {
                            let unknown =
                                || anyhow!("{origin}: `{rule}` is not a rule; the rules are {}", Rule::listed());
                            found.ignores.push((at(comment.applies_to), Rule::from_name(&rule).ok_or_else(unknown)?));
                        }
                    }
                    // Only `cufix verify` can use these.
                    CommentKind::Requires(text) if Condition::parse(&text).is_ok_and(|it| it.needs_verifier()) => {}
                    CommentKind::Requires(condition) => {
                        let kernel_lines = kernel_below(source, comment.applies_to)
                            .ok_or_else(|| anyhow!("{origin}: `requires` must stand above a kernel's definition"))?;
                        let location = Some(Location { path: path.clone(), line: comment.line, column: 1 });
                        let condition = Override { requires: vec![condition], location, ..Override::default() };
                        found.preconditions.push(Precondition { at: origin, kernel_lines, condition });
                    }
                    CommentKind::Keep | CommentKind::Contract => {}
                }
            }
        }
        Ok(found)
    }

    pub fn requires<'a>(&'a self, kernel: &'a Kernel) -> impl Iterator<Item = &'a Override> {
        let is_own =
            |it: &&Precondition| it.at.path == kernel.location.path && it.kernel_lines.contains(&kernel.location.line);
        self.preconditions.iter().filter(is_own).map(|precondition| &precondition.condition)
    }

    /// Without the `requires` on these lines, which `cufix verify` reads itself.
    pub fn without_requires(mut self, lines: &[Line]) -> Annotations {
        self.preconditions.retain(|precondition| !lines.contains(&precondition.at));
        self
    }

    /// A comment at a call covers what is found inside it.
    pub fn ignores(&self, finding: &Finding) -> bool {
        let mut lines = finding.locations.iter().flat_map(|place| std::iter::once(&place.at).chain(&place.callers));
        lines.any(|line| self.ignores.iter().any(|(at, rule)| at == line && Some(*rule) == finding.rule()))
    }
}

/// The lines of the kernel that starts at `line`, or of the macro call there, which may define some.
fn kernel_below(source: &Source, line: u32) -> Option<RangeInclusive<u32>> {
    let code = |line| String::from_utf8_lossy(source.text.line(line));
    let next = source.kernel_definitions().into_iter().find(|kernel| *kernel.lines.end() >= line);
    let starts_here = |start: u32| (line..start).all(|above| !code(above).contains([';', '{', '}']));
    let is_macro =
        || code(line).trim_start().split_once('(').is_some_and(|(name, _)| !name.contains(char::is_lowercase));
    match next {
        _ if is_macro() && source.function_lines(source.text.line_end(line) - 1).is_none() => Some(line..=line),
        Some(kernel) if starts_here(*kernel.lines.start()) => Some(kernel.lines),
        _ => None,
    }
}
