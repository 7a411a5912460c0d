//! Code that could make a new barrier divergent, and that dataflow did not see: the text of other builds, and callers
//! that were not compiled.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use cufix_frontend::{Clang, Compiler};
use cufix_ir::{Location, Op, SiteId};
use cufix_rewrite::{Helper, Semantics, Source};

use super::revision::Revision;
use crate::analysis::AnalysedUnit;
use crate::reasons::DivergenceRisk;

/// A helper with the file that defines it.
type Defined = (Arc<Path>, Helper);

pub struct UncompiledCode<'a> {
    compiler: &'a Compiler,
    units: &'a [AnalysedUnit<'a>],
    revision: &'a Revision,
    clang: &'a Clang<'a>,
    strict: bool,
    callers: RefCell<BTreeMap<Defined, Option<DivergenceRisk>>>,
}

impl<'a> UncompiledCode<'a> {
    pub fn new(
        compiler: &'a Compiler,
        units: &'a [AnalysedUnit<'a>],
        revision: &'a Revision,
        clang: &'a Clang<'a>,
        strict: bool,
    ) -> UncompiledCode<'a> {
        UncompiledCode { compiler, units, revision, clang, strict, callers: RefCell::default() }
    }

    /// Why a barrier at the site may be divergent although the kernels of this run all reach it.
    pub fn risk(&self, id: SiteId) -> Option<DivergenceRisk> {
        self.of_other_builds(id).or_else(|| {
            let (source, site) = &self.revision.sites[id.0 as usize];
            let helper = source.helper_at(site.anchor(), self.clang.macros())?;
            let mut known = self.callers.borrow_mut();
            known
                .entry((source.path.clone(), helper))
                .or_insert_with_key(|(path, it)| self.of_callers(path, it))
                .clone()
        })
    }

    /// The name of the function around `offset`, if it may have a caller that was not compiled.
    pub fn unseen_caller(&self, source: &Source, offset: usize) -> Option<String> {
        let helper = source.helper_for_any_call(offset, self.clang.macros())?;
        self.of_callers(&source.path, &helper).map(|_| helper.name)
    }

    fn of_other_builds(&self, id: SiteId) -> Option<DivergenceRisk> {
        let (source, site) = &self.revision.sites[id.0 as usize];
        let calls = self.revision.kernels.iter().flat_map(|kernel| {
            let instances = kernel.insts().filter(|(_, inst)| inst.op == Op::Site(id));
            instances.flat_map(|(_, inst)| kernel.spans.user_stack(inst.span).skip(1))
        });
        let calls = calls
            .collect::<BTreeSet<&Location>>()
            .into_iter()
            .filter_map(|call| self.revision.sources.get(&call.path).map(|source| (source, source.offset_of(call))));
        let diverges = [(source, site.anchor())].into_iter().chain(calls).find_map(|(source, offset)| {
            let line = source.diverges_in_other_builds(offset, self.clang.macros(), self.strict);
            Some((source, line.or_else(|| source.diverges_in_other_instantiations(offset, self.clang))?))
        });
        let (source, line) = diverges.or_else(|| Some((source, source.straddles_in_other_builds(site)?)))?;
        let line = self.revision.draft.original_line(&source.path, line);
        Some(DivergenceRisk::OtherBuild(Location { path: source.path.clone(), line, column: 1 }))
    }

    fn of_callers(&self, path: &Arc<Path>, helper: &Helper) -> Option<DivergenceRisk> {
        let readers = || self.units.iter().map(|it| it.unit).filter(|unit| unit.sources().contains_key(path));
        let is_main_file =
            path.extension().is_some_and(|it| it == "cu" || it == "hip") && readers().all(|unit| unit.path == *path);
        let mut texts = match (!is_main_file).then(|| self.compiler.includers(path)).transpose() {
            Ok(includers) => includers.unwrap_or_default(),
            Err(error) => {
                return Some(DivergenceRisk::CallersUnknown { helper: helper.name.clone(), error: error.to_string() });
            }
        };
        let compiled = readers().flat_map(|unit| unit.sources().values());
        let current = compiled.map(|source| self.revision.sources.get(&source.path).unwrap_or(source));
        texts.extend(current.map(|source| (source.path.clone(), source.text.bytes.clone())));
        let files: Vec<Source> = texts.into_iter().map(|(path, text)| Source::with_all_arms(path, text)).collect();

        let frames = self.revision.kernels.iter().flat_map(|kernel| kernel.spans.frames());
        let lines: BTreeSet<(&Path, u32)> = frames.map(|frame| (&*frame.location.path, frame.location.line)).collect();
        let call = helper.divergent_call(&files, &|place| lines.contains(&(&*place.path, place.line)))?;
        let call = Location { line: self.revision.draft.original_line(&call.path, call.line), ..call };
        Some(DivergenceRisk::UncompiledCall { helper: helper.name.clone(), call })
    }
}
