//! Answers the rewriter's questions about the user's text, from what clang makes of it.

#[cfg(test)]
mod tests;

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use cufix_rewrite::{Claim, Edit, Macros, Semantics, Source, SourceEffects, Text, apply};

use super::compiler::Compiler;
use super::unit::{Unit, macros_of};
use crate::compile::invocation::{Invocation, Side};
use crate::compile::{diagnostics, recover};
use crate::error::CompileError;
use crate::lower::source_effects::source_effects;

type Question = (Arc<Path>, Claim);

/// The semantics of some compiled files. An answer about a header holds in each of them that includes it.
///
/// Claims cost a compile, so they are taken on trust and checked together: what was made with them counts only once
/// [`Clang::confirm`] has passed.
pub struct Clang<'a> {
    compiler: &'a Compiler,
    units: Vec<&'a Unit>,
    macros: OnceCell<Macros>,
    /// By the file and the start of a function.
    effects: RefCell<BTreeMap<(Arc<Path>, usize), SourceEffects>>,
    /// `None` until it is checked.
    claims: RefCell<BTreeMap<Question, Option<bool>>>,
}

impl<'a> Clang<'a> {
    pub fn new(compiler: &'a Compiler, units: Vec<&'a Unit>) -> Clang<'a> {
        Clang { compiler, units, macros: OnceCell::new(), effects: RefCell::default(), claims: RefCell::default() }
    }

    /// Checks the claims that were taken on trust. If one was false, the work that asked has to be done again.
    pub fn confirm(&self) -> bool {
        let mut claims = self.claims.borrow_mut();
        let open: Vec<Question> = claims.iter().filter(|(_, it)| it.is_none()).map(|(it, _)| it.clone()).collect();
        let mut standing = open.clone();
        if self.units.iter().try_for_each(|unit| self.drop_false(unit, &mut standing)).is_err() {
            standing.clear();
        }
        claims.extend(open.iter().map(|question| (question.clone(), Some(standing.contains(question)))));
        standing.len() == open.len()
    }

    /// Compiles the unit with a probe for each claim, until those that are left compile.
    fn drop_false(&self, unit: &Unit, claims: &mut Vec<Question>) -> Result<(), CompileError> {
        let (text, result) = (&unit.device.text, &unit.device.result);
        let is_own = |(path, _): &Question| text.sources.contains_key(path);
        while claims.iter().any(is_own) {
            let invocation = Invocation::new(
                &self.compiler.environment,
                &unit.path,
                &unit.flags,
                Side::Device,
                text.extras.clone(),
            )?;
            let mut edits = result.edits.clone();
            for (path, claim) in claims.iter().filter(|it| is_own(it)) {
                edits.entry(path.clone()).or_default().push(claim.probe());
            }
            let Err(messages) = recover::run(&invocation, text, &edits, result)? else { break };
            let (errors, before) = (diagnostics::errors(&messages), claims.len());
            for (path, edits) in edits.iter().filter(|(_, edits)| !edits.is_empty()) {
                // Several probes can stand at one offset, so each is found by its bytes in the text that was compiled.
                let probed = Text::new(apply(&text.sources[path].text.bytes, edits));
                let locations =
                    errors.iter().flat_map(|error| &error.locations).filter(|location| location.path == *path);
                for at in locations.map(|location| probed.offset(location.line, location.column)) {
                    let is_at = |probe: Edit| {
                        (at.saturating_sub(probe.text.len() - 1)..=at)
                            .any(|it| probed.bytes[it..].starts_with(&probe.text))
                    };
                    claims.retain(|(of, claim)| of != path || !is_at(claim.probe()));
                }
            }
            if claims.len() == before {
                return Err(CompileError::Rejected(diagnostics::summary(&messages)));
            }
        }
        Ok(())
    }

    fn effects_of(&self, source: &Source, function: &Range<usize>) -> Result<SourceEffects, CompileError> {
        let (mut all, mut next_id) = (Vec::new(), 0);
        for Unit { device, .. } in self.units.iter().filter(|unit| unit.sources().contains_key(&source.path)) {
            let map = device.source_map();
            all.extend(source_effects(&device.result.bitcode, &map, (source, function), &mut next_id)?);
        }
        all.sort();
        all.dedup();
        Ok(all.into())
    }
}

impl Semantics for Clang<'_> {
    fn effects(&self, source: &Source, function: Range<usize>) -> SourceEffects {
        let mut known = self.effects.borrow_mut();
        let entry = known.entry((source.path.clone(), function.start));
        entry.or_insert_with(|| self.effects_of(source, &function).unwrap_or_default()).clone()
    }

    fn holds(&self, source: &Source, claim: Claim) -> bool {
        self.claims.borrow_mut().entry((source.path.clone(), claim)).or_default().unwrap_or(true)
    }

    fn macros(&self) -> &Macros {
        self.macros.get_or_init(|| macros_of(&self.units))
    }
}
