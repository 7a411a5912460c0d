//! Code that could make a new barrier divergent, and that dataflow did not see: the text of other builds, and callers
//! that were not compiled.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use cufix_frontend::{Clang, Compiler};
use cufix_ir::{Op, Place, SiteId};
use cufix_rewrite::{Helper, Semantics, Source};

use super::stage::Stage;
use crate::Analysed;

/// A helper with the file that defines it.
type Defined = (Arc<Path>, Helper);

pub struct Unseen<'a> {
    compiler: &'a Compiler,
    units: &'a [Analysed<'a>],
    stage: &'a Stage,
    clang: &'a Clang<'a>,
    strict: bool,
    callers: RefCell<BTreeMap<Defined, Option<String>>>,
}

impl<'a> Unseen<'a> {
    pub fn new(
        compiler: &'a Compiler,
        units: &'a [Analysed<'a>],
        stage: &'a Stage,
        clang: &'a Clang<'a>,
        strict: bool,
    ) -> Unseen<'a> {
        Unseen { compiler, units, stage, clang, strict, callers: RefCell::default() }
    }

    /// Why a barrier at the site may be divergent although the kernels of this run all reach it, as a clause.
    pub fn doubt(&self, id: SiteId) -> Option<String> {
        self.of_other_builds(id).or_else(|| {
            let (source, site) = &self.stage.sites[id.0 as usize];
            let helper = source.helper_at(site.anchor(), self.clang.macros())?;
            let mut known = self.callers.borrow_mut();
            known
                .entry((source.path.clone(), helper))
                .or_insert_with_key(|(path, it)| self.of_callers(path, it))
                .clone()
        })
    }

    fn of_other_builds(&self, id: SiteId) -> Option<String> {
        let (source, site) = &self.stage.sites[id.0 as usize];
        let calls = self.stage.kernels.iter().flat_map(|kernel| {
            let instances = kernel.insts().filter(|(_, inst)| inst.op == Op::Site(id));
            instances.flat_map(|(_, inst)| kernel.spans.user_stack(inst.span).skip(1))
        });
        let calls = calls
            .collect::<BTreeSet<&Place>>()
            .into_iter()
            .filter_map(|call| self.stage.sources.get(&call.path).map(|source| (source, source.offset_of(call))));
        let diverges = [(source, site.anchor())].into_iter().chain(calls).find_map(|(source, offset)| {
            let line = source.diverges_in_other_builds(offset, self.clang.macros(), self.strict);
            Some((source, line.or_else(|| source.diverges_in_other_instantiations(offset, self.clang))?))
        });
        let (source, line) = diverges.or_else(|| Some((source, source.straddles_in_other_builds(site)?)))?;
        let (path, line) = (source.path.display(), self.stage.draft.original_line(&source.path, line));
        Some(format!("code at {path}:{line} that this build leaves out may keep some threads from it"))
    }

    fn of_callers(&self, path: &Arc<Path>, helper: &Helper) -> Option<String> {
        let name = &helper.name;
        let readers = || self.units.iter().map(|it| it.unit).filter(|unit| unit.sources().contains_key(path));
        let is_main_file = path.extension() == Some("cu".as_ref()) && readers().all(|unit| unit.path == *path);
        let mut texts = match (!is_main_file).then(|| self.compiler.includers(path)).transpose() {
            Ok(includers) => includers.unwrap_or_default(),
            Err(error) => return Some(format!("the other callers of `{name}` could not be looked for: {error}")),
        };
        let compiled = readers().flat_map(|unit| unit.sources().values());
        let current = compiled.map(|source| self.stage.sources.get(&source.path).unwrap_or(source));
        texts.extend(current.map(|source| (source.path.clone(), source.text.bytes.clone())));
        let files: Vec<Source> = texts.into_iter().map(|(path, text)| Source::with_all_arms(path, text)).collect();

        let frames = self.stage.kernels.iter().flat_map(|kernel| kernel.spans.frames());
        let lines: BTreeSet<(&Path, u32)> = frames.map(|frame| (&*frame.place.path, frame.place.line)).collect();
        let call = helper.divergent_call(&files, &|place| lines.contains(&(&*place.path, place.line)))?;
        let call = Place { line: self.stage.draft.original_line(&call.path, call.line), ..call };
        Some(format!("only some threads may get to `{name}` from {call}, which was not analysed"))
    }
}
