//! The code that may depend on macros whose values are not known.
//!
//! Names are matched as words, with no scopes, so code can seem to depend on a macro when it does not.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;

use cufix_ir::Location;

use crate::directives::Kind;
use crate::edit::Edit;
use crate::source::Source;
use crate::text::words;

/// Lines of source, each with an open macro that they may depend on.
#[derive(Debug, Default)]
pub struct Dependents(BTreeMap<Arc<Path>, Vec<(RangeInclusive<u32>, String)>>);

impl Dependents {
    pub fn new<'a>(sources: &[&'a Source], open: impl IntoIterator<Item = &'a str>) -> Dependents {
        // Each dependent name, with the macro that it comes from.
        let mut names = BTreeMap::from_iter(open.into_iter().map(|name| (name, name)));
        let mut conditionals =
            Vec::from_iter(sources.iter().flat_map(|&it| it.conditionals().into_iter().map(move |one| (it, one))));
        let mut definitions =
            Vec::from_iter(sources.iter().flat_map(|&it| it.definitions().iter().map(move |one| (it, one))));
        let mut found = Dependents::default();
        loop {
            let before = (conditionals.len(), definitions.len());
            let origin =
                |names: &BTreeMap<_, &'a str>, code: &str| words(code).find_map(|word| names.get(word).copied());
            conditionals.retain(|(source, conditional)| {
                let Some(name) = origin(&names, &conditional.tests) else { return true };
                let lines = conditional.line..=conditional.arms.last().map_or(conditional.line, |arm| arm.end);
                let code = source.code_of(lines.clone());
                let included = code.lines().filter(|line| words(line).next() == Some("include"));
                for header in included.filter_map(|line| Path::new(line.split(['"', '<', '>']).nth(1)?).file_name()) {
                    let files = sources.iter().filter(|it| it.path.file_name() == Some(header));
                    files.for_each(|file| found.add(file, 1..=file.text.line_count(), name));
                }
                found.add(source, lines, name);
                false
            });
            definitions.retain(|(source, definition)| {
                let around =
                    found.at(&source.path, *definition.lines.start()).and_then(|name| names.get(name).copied());
                let Some(name) = around.or_else(|| origin(&names, &definition.code)) else { return true };
                definition.names.iter().for_each(|defined| _ = names.entry(defined).or_insert(name));
                found.add(source, definition.lines.clone(), name);
                false
            });
            if before == (conditionals.len(), definitions.len()) {
                return found;
            }
        }
    }

    /// An open macro that the code here may depend on.
    pub fn macro_at(&self, location: &Location) -> Option<&str> {
        self.at(&location.path, location.line)
    }

    fn at(&self, path: &Path, line: u32) -> Option<&str> {
        self.0.get(path)?.iter().find(|(lines, _)| lines.contains(&line)).map(|(_, name)| name.as_str())
    }

    fn add(&mut self, source: &Source, lines: RangeInclusive<u32>, name: &str) {
        self.0.entry(source.path.clone()).or_default().push((lines, name.to_owned()));
    }
}

impl Source {
    /// Lets the preprocessor get past the directive on this line: a test counts as false, and any other is dropped.
    /// Also gives the names that decided on the directive, which are those of its own test or of the one around it.
    pub fn skip_directive(&self, line: u32) -> Option<(Edit, Vec<String>)> {
        let directives = &self.parsed().directives.lines;
        let index = directives.iter().position(|(lines, _)| lines.contains(&line))?;
        let (lines, kind) = &directives[index];
        let filler = match kind {
            Kind::If => "#if 0",
            Kind::Else => "#elif 0",
            Kind::Other => "",
            Kind::EndIf => return None,
        };
        let range = self.text.line_range(*lines.start()).start..self.text.line_end(*lines.end());
        let edit = Edit::replace(range, filler.to_owned() + &"\n".repeat((lines.end() - lines.start()) as usize));

        let (mut tests, mut depth) = (String::new(), 0);
        for (lines, kind) in directives[..=index].iter().rev() {
            if depth == 0 && matches!(kind, Kind::If | Kind::Else) {
                tests += &self.code_of(lines.clone());
            }
            match kind {
                Kind::EndIf => depth += 1,
                Kind::If if depth == 0 => break,
                Kind::If => depth -= 1,
                Kind::Else | Kind::Other => {}
            }
        }
        let is_name = |word: &&str| {
            let keywords = ["if", "ifdef", "ifndef", "elif", "else", "defined"];
            !keywords.contains(word) && !word.starts_with(|first: char| first.is_ascii_digit())
        };
        Some((edit, words(&tests).filter(is_name).map(str::to_owned).collect()))
    }
}
