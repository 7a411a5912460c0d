//! One state of the text, compiled with a marker at each site.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use cufix_frontend::{Clang, CompileError, Compiler, Sources, Unit};
use cufix_ir::{Kernel, Op, SiteId};
use cufix_rewrite::{Site, Source};
use rayon::prelude::*;

use super::subject::Subject;
use super::summary::Deed;
use crate::Analysed;
use crate::draft::Draft;

pub struct Stage {
    pub draft: Draft,
    /// The restructurings that led here.
    pub deeds: Vec<Deed>,
    /// One for each subject.
    pub kernels: Vec<Kernel>,
    /// By [`SiteId`]. A site in a header has one id, whichever unit reads it.
    pub sites: Vec<(Arc<Source>, Site)>,
    pub sources: Sources,
    /// The subjects' units, each compiled anew if the draft changes it.
    units: BTreeMap<usize, Option<Unit>>,
}

impl Stage {
    pub fn new(
        compiler: &Compiler,
        units: &[Analysed],
        subjects: &[Subject],
        draft: Draft,
        deeds: Vec<Deed>,
    ) -> Result<Stage, CompileError> {
        let mark = |index: usize| {
            let own: Vec<&Kernel> =
                subjects.iter().filter(|it| it.unit == index).map(|it| &it.examined.kernel).collect();
            let unit = units[index].unit;
            if !draft.outdates(unit) {
                return Ok((index, compiler.mark(unit, &own)?, None));
            }
            let unit = recompile(compiler, unit, &draft)?;
            let kernels = same_kernels(&unit, &own)?;
            Ok((index, compiler.mark(&unit, &kernels.iter().collect::<Vec<_>>())?, Some(unit)))
        };
        let indices: BTreeSet<usize> = subjects.iter().map(|subject| subject.unit).collect();
        let marked: Vec<_> = indices.into_par_iter().map(mark).collect::<Result<_, CompileError>>()?;

        let mut stage = Stage {
            draft,
            deeds,
            kernels: Vec::new(),
            sites: Vec::new(),
            sources: Sources::new(),
            units: BTreeMap::new(),
        };
        let mut kernels = BTreeMap::new();
        for (index, marked, unit) in marked {
            let ids: Vec<SiteId> = marked.sites.into_iter().map(|site| stage.intern(site)).collect();
            for mut kernel in marked.kernels {
                for inst in kernel.blocks.iter_mut().flat_map(|block| &mut block.insts) {
                    if let Op::Site(id) = &mut inst.op {
                        *id = ids[id.0 as usize];
                    }
                }
                kernels.insert((index, kernel.symbol.clone()), kernel);
            }
            stage.sources.extend(unit.as_ref().unwrap_or(units[index].unit).sources().clone());
            stage.units.insert(index, unit);
        }
        for subject in subjects {
            let kernel = &subject.examined.kernel;
            stage.kernels.push(kernels.remove(&(subject.unit, kernel.symbol.clone())).ok_or_else(|| lost(kernel))?);
        }
        Ok(stage)
    }

    pub fn semantics<'a>(&'a self, compiler: &'a Compiler, units: &[Analysed<'a>]) -> Clang<'a> {
        Clang::new(compiler, self.units.iter().map(|(&index, new)| new.as_ref().unwrap_or(units[index].unit)).collect())
    }

    /// A function that the original calls and this text does not.
    pub fn lost_call(&self, units: &[Analysed]) -> Result<Option<String>, CompileError> {
        let changed = self.units.iter().filter_map(|(&index, new)| Some((units[index].unit, new.as_ref()?)));
        changed.map(|(old, new)| old.call_missing_from(new)).find_map(Result::transpose).transpose()
    }

    fn intern(&mut self, (source, site): (Arc<Source>, Site)) -> SiteId {
        let known = self.sites.iter().position(|(of, other)| *other == site && of.path == source.path);
        let index = known.unwrap_or_else(|| {
            self.sites.push((source, site));
            self.sites.len() - 1
        });
        SiteId(index as u32)
    }
}

/// What became of these kernels in another compile of their unit, in the same order.
pub fn same_kernels(unit: &Unit, old: &[&Kernel]) -> Result<Vec<Kernel>, CompileError> {
    let new = unit.kernels(&|symbol, _| old.iter().any(|kernel| kernel.symbol == symbol))?;
    let mut new: BTreeMap<String, Kernel> = new.into_iter().map(|kernel| (kernel.symbol.clone(), kernel)).collect();
    old.iter().map(|kernel| new.remove(&kernel.symbol).ok_or_else(|| lost(kernel))).collect()
}

fn lost(kernel: &Kernel) -> CompileError {
    CompileError::Rejected(format!("`{}` is no longer compiled", kernel.name))
}

/// Compiles the draft. The front end leaves out what it cannot compile, and a patch may add nothing to that.
pub fn recompile(compiler: &Compiler, unit: &Unit, draft: &Draft) -> Result<Unit, CompileError> {
    let new = compiler.recompile(unit, &draft.texts())?;
    let added = new.device_errors() > unit.device_errors();
    if added { Err(CompileError::Rejected("clang rejects a changed statement".to_owned())) } else { Ok(new) }
}
