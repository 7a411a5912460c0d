//! Which files of a run use each other's host functions and variables.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use inkwell::context::Context;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::compile::recover::Compiled;
use crate::driver::unit::Unit;
use crate::llvm;

/// The most files that are read together.
const MAX_FILES: usize = 24;

struct File {
    path: Arc<Path>,
    host: Arc<Compiled>,
    /// The files that define what this one only declares.
    uses: BTreeSet<usize>,
}

pub struct Links(Vec<File>);

/// The functions and variables that a module offers to others, and those that it needs from them.
fn symbols(host: &Compiled) -> (Vec<String>, Vec<String>) {
    let context = Context::create();
    let functions = llvm::load(&context, &host.result.bitcode).map(|module| {
        let visible =
            llvm::functions(&module).into_iter().chain(llvm::globals(&module)).filter(|function| function.is_visible());
        visible.map(|function| (function.name(), function.is_declaration())).collect::<Vec<_>>()
    });
    let (needed, offered): (Vec<_>, Vec<_>) = functions.into_iter().flatten().partition(|(_, is_needed)| *is_needed);
    [offered, needed].map(|list| list.into_iter().map(|(name, _)| name).collect()).into()
}

impl Links {
    pub fn new(units: &[&Unit]) -> Links {
        let file =
            |unit: &&Unit| Some(File { path: unit.path.clone(), host: unit.host.clone()?, uses: BTreeSet::new() });
        let mut files: Vec<File> = units.iter().filter_map(file).collect();
        if files.len() < 2 {
            return Links(files);
        }
        let symbols: Vec<_> = files.par_iter().map(|file| symbols(&file.host)).collect();
        let mut definers: FxHashMap<&str, Vec<usize>> = FxHashMap::default();
        for (index, (offered, _)) in symbols.iter().enumerate() {
            offered.iter().for_each(|name| definers.entry(name).or_default().push(index));
        }
        for (index, (_, needed)) in symbols.iter().enumerate() {
            // A repository of many programs defines one name many times: the nearest files are meant.
            let nearness =
                |&other: &usize| files[index].path.iter().zip(&*files[other].path).take_while(|(a, b)| a == b).count();
            let nearest = needed.iter().filter_map(|name| definers.get(name.as_str())).flat_map(|all| {
                let best = all.iter().map(nearness).max();
                all.iter().copied().filter(move |other| Some(nearness(other)) == best)
            });
            let uses = nearest.collect();
            files[index].uses = uses;
        }
        Links(files)
    }

    /// The unit's host side, then those of its callers and its helpers; and whether no caller was left out.
    pub fn related(&self, unit: &Unit) -> Option<(Vec<Arc<Compiled>>, bool)> {
        let own = unit.host.as_ref()?;
        let Some(start) = self.0.iter().position(|file| Arc::ptr_eq(&file.host, own)) else {
            return Some((vec![own.clone()], true));
        };
        let (mut chosen, mut next) = (vec![start], 0);
        while let Some(&used) = chosen.get(next).filter(|_| chosen.len() <= MAX_FILES) {
            let callers: Vec<usize> =
                (0..self.0.len()).filter(|at| self.0[*at].uses.contains(&used) && !chosen.contains(at)).collect();
            chosen.extend(callers);
            next += 1;
        }
        let has_every_caller = chosen.len() <= MAX_FILES;
        let helpers: Vec<usize> = self.0[start].uses.iter().copied().filter(|at| !chosen.contains(at)).collect();
        let sides = chosen.into_iter().chain(helpers).take(MAX_FILES).map(|at| self.0[at].host.clone());
        Some((sides.collect(), has_every_caller))
    }
}
