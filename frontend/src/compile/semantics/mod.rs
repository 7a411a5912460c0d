//! Answers the rewriter's questions about the user's text, from what clang makes of it.

#[cfg(test)]
mod tests;

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use cufix_rewrite::{Claim, Edit, Effects, Macros, Semantics, Source, Text, apply};
use inkwell::context::Context;

use super::clang::{Invocation, Side};
use super::{CompileError, Compiler, Unit, diagnostics, recover};
use crate::lower::{SourceMap, source_effects};
use crate::{llvm, names};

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
    effects: RefCell<BTreeMap<(Arc<Path>, usize), Effects>>,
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
            let invocation =
                Invocation::new(self.compiler, &unit.path, &unit.flags, Side::Device, text.extras.clone())?;
            let mut edits = result.edits.clone();
            for (path, claim) in claims.iter().filter(|it| is_own(it)) {
                edits.entry(path.clone()).or_default().push(claim.probe());
            }
            let Err(messages) = recover::run(&invocation, text, &edits, result)? else { break };
            let (errors, before) = (diagnostics::errors(&messages), claims.len());
            for (path, edits) in edits.iter().filter(|(_, edits)| !edits.is_empty()) {
                // Several probes can stand at one offset, so each is found by its bytes in the text that was compiled.
                let probed = Text::new(apply(&text.sources[path].text.bytes, edits));
                let places = errors.iter().flat_map(|error| &error.places).filter(|place| place.path == *path);
                for at in places.map(|place| probed.offset(place.line, place.column)) {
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

    fn effects_of(&self, source: &Source, function: &Range<usize>) -> Result<Effects, CompileError> {
        let (mut all, mut next_id) = (Vec::new(), 0);
        for Unit { device, .. } in self.units.iter().filter(|unit| unit.sources().contains_key(&source.path)) {
            let map = SourceMap::new(&device.text, &device.result.edits);
            all.extend(source_effects(&device.result.bitcode, &map, (source, function), &mut next_id)?);
        }
        all.sort();
        all.dedup();
        Ok(all.into())
    }
}

impl Semantics for Clang<'_> {
    fn effects(&self, source: &Source, function: Range<usize>) -> Effects {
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

impl Unit {
    /// A function that the device code calls here and nowhere in `other`, as when another overload is chosen there.
    pub fn call_missing_from(&self, other: &Unit) -> Result<Option<String>, CompileError> {
        let callees = |unit: &Unit| -> Result<BTreeSet<String>, CompileError> {
            let context = Context::create();
            let module = llvm::load(&context, &unit.device.result.bitcode)?;
            let called = llvm::functions(&module).into_iter().filter(|function| !function.calls().is_empty());
            let symbols = called.map(|function| function.name()).filter(|symbol| !symbol.starts_with("llvm."));
            Ok(symbols.map(|symbol| names::base_symbol(&symbol).to_owned()).collect())
        };
        Ok(callees(self)?.difference(&callees(other)?).next().map(|symbol| names::readable(symbol)))
    }
}

pub(super) fn macros_of(units: &[&Unit]) -> Macros {
    let sources: BTreeMap<_, _> = units.iter().flat_map(|unit| unit.sources()).collect();
    let flags = units.iter().flat_map(|unit| &unit.flags.macros).filter(|(_, is_defined)| *is_defined);
    Macros::new(sources.into_values().map(|source| &**source), flags.map(|(text, _)| text.as_str()))
}
