//! The `cufix:` comments of a compiled file.

use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use cufix_frontend::Unit;
use cufix_ir::Kernel;
use cufix_rewrite::contract::Condition;
use cufix_rewrite::{CommentKind, Source};

use crate::overrides::Override;
use crate::report::{Finding, Line, RULES};

#[derive(Default)]
pub struct Annotations {
    ignores: Vec<(Line, String)>,
    /// Each with the lines on which its kernel's name stands.
    requires: Vec<(Arc<Path>, RangeInclusive<u32>, Override)>,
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
                let origin = at(comment.line).to_string();
                match comment.kind {
                    CommentKind::Ignore(rules) => {
                        for rule in rules {
                            let known = RULES.contains(&rule.as_str());
                            ensure!(known, "{origin}: `{rule}` is not a rule; the rules are {}", RULES.join(", "));
                            found.ignores.push((at(comment.applies_to), rule));
                        }
                    }
                    // Only `cufix verify` can use these.
                    CommentKind::Requires(text) if Condition::parse(&text).is_ok_and(|it| it.speaks_of_data()) => {}
                    CommentKind::Requires(condition) => {
                        let lines = kernel_below(source, comment.applies_to)
                            .ok_or_else(|| anyhow!("{origin}: `requires` must stand above a kernel's definition"))?;
                        let condition = Override { requires: vec![condition], origin, ..Override::default() };
                        found.requires.push((path.clone(), lines, condition));
                    }
                    CommentKind::Keep | CommentKind::Contract => {}
                }
            }
        }
        Ok(found)
    }

    pub fn requires<'a>(&'a self, kernel: &'a Kernel) -> impl Iterator<Item = &'a Override> {
        let own = self
            .requires
            .iter()
            .filter(|(path, lines, _)| *path == kernel.place.path && lines.contains(&kernel.place.line));
        own.map(|(_, _, condition)| condition)
    }

    /// Without the `requires` on these lines, which the caller reads in a way of its own.
    pub fn without_requires(mut self, lines: &[Line]) -> Annotations {
        self.requires.retain(|(_, _, condition)| lines.iter().all(|line| line.to_string() != condition.origin));
        self
    }

    /// A comment at a call covers what is found inside it.
    pub fn ignores(&self, finding: &Finding) -> bool {
        let mut lines = finding.locations.iter().flat_map(|place| std::iter::once(&place.at).chain(&place.callers));
        lines.any(|line| self.ignores.iter().any(|(at, rule)| at == line && *rule == finding.rule))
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
