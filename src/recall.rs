//! The report of an earlier run, for as long as nothing that it depended on has changed.
//!
//! Blind spot: a header that only `__has_include` asked for, and that has appeared since.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use cufix_frontend::{Cache, Compiler, LeftOut, Unit, digest, program_identity};
use serde::{Deserialize, Serialize};

use crate::analysis::{Analysis, Request};
use crate::inputs::Inputs;
use crate::options::{Check, Common};
use crate::project::Project;
use crate::report::FileStatus;
use crate::{Report, settings, units};

/// A header is named by at most this many of its path's last parts.
const LONGEST_NAME: usize = 3;

pub struct Recall {
    cache: Cache,
    key: u128,
}

#[derive(Serialize, Deserialize)]
struct Entry<R> {
    /// The digest of each file that mattered; `None` for one that must not appear.
    files: BTreeMap<PathBuf, Option<String>>,
    /// The files that did not compile. What they read is not known, so they are tried again.
    failures: Vec<(Arc<Path>, String)>,
    report: R,
    patch: Vec<u8>,
    patched: BTreeMap<Arc<Path>, Vec<u8>>,
}

fn state(path: &Path) -> Option<String> {
    path.is_file().then(|| std::fs::read(path).ok()).flatten().map(|bytes| fingerprint(&bytes))
}

fn fingerprint(bytes: &[u8]) -> String {
    format!("{:032x}", digest(&bytes))
}

impl Recall {
    pub fn new(request: &Request, inputs: &Inputs, project: &mut Project) -> Result<Recall> {
        let (toolchain, program) = (request.compiler.toolchain(), program_identity()?);
        let check = Check { write: false, diff: false, write_baseline: None, ..request.check.clone() };
        let common = Common { format: Default::default(), verbose: false, jobs: None, ..request.common.clone() };
        let options = format!("{:?}", (check, common, &request.limits.baselines, &inputs.unreadable));
        let files = inputs.sources.iter().chain(&inputs.headers);
        let builds = files.map(|path| Ok((path, project.builds_of(path)?))).collect::<Result<Vec<_>>>()?;
        // The path picks the Python, and so the PyTorch.
        let tools = (
            &toolchain.clang_version,
            cufix_prove::solver_version(),
            &toolchain.cuda.root,
            state(&toolchain.cuda.root.join("include/cuda_runtime_api.h")),
            std::env::var_os("PATH"),
        );
        let key = digest(&(program, std::env::current_dir()?, options, builds, tools));
        Ok(Recall { cache: Cache::new(toolchain.cache.join("reports")), key })
    }

    pub fn report(&self, compiler: &Compiler, project: &mut Project) -> Option<Report> {
        let entry: Entry<Report> = serde_json::from_slice(&self.cache.get(self.key)?).ok()?;
        entry.files.iter().all(|(path, known)| state(path) == *known).then_some(())?;
        for (path, reason) in &entry.failures {
            let fails = |(_, flags): &(_, _)| units::lower(path, || compiler.compile_device(path, flags), &[]).err();
            project.builds_of(path).ok()?.iter().find_map(fails).filter(|now| now == reason)?;
        }
        let mut report = Report { patch: entry.patch, patched: entry.patched, ..entry.report };
        report.read_texts();
        Some(report)
    }

    pub fn keep(&self, Analysis { report, units, .. }: &Analysis) {
        let lacks_torch = |unit: &Unit| unit.left_out().iter().any(|it| matches!(it, LeftOut::Torch(_)));
        // Both can pass with no file changing. A shard also depends on what the other shards' files include.
        if units.iter().any(|it| lacks_torch(&it.unit) || it.unit.host_failure.is_some()) || report.shard.is_some() {
            return;
        }
        let paths: BTreeSet<PathBuf> = units.iter().flat_map(|lowered| dependencies(&lowered.unit)).collect();
        let mut files: BTreeMap<_, _> = paths.into_iter().map(|path| (path.clone(), state(&path))).collect();
        // As they were analysed: one may have been saved again since.
        let sources = units.iter().flat_map(|lowered| lowered.unit.sources());
        files.extend(sources.map(|(path, source)| (path.to_path_buf(), Some(fingerprint(&source.text.bytes)))));
        let is_failure = |file: &&crate::report::File| {
            file.status == FileStatus::Failed && units.iter().all(|lowered| lowered.unit.path != file.path)
        };
        let failures =
            report.files.iter().filter(is_failure).map(|it| (it.path.clone(), it.reason.clone().unwrap_or_default()));
        let entry = Entry {
            files,
            failures: failures.collect(),
            report,
            patch: report.patch.clone(),
            patched: report.patched.clone(),
        };
        if let Ok(bytes) = serde_json::to_vec(&entry) {
            self.cache.put(self.key, &bytes);
        }
    }
}

/// The files that were read, the places where a new header would be found first, and those of settings.
fn dependencies(unit: &Unit) -> BTreeSet<PathBuf> {
    let (read, absent) = unit.dependencies();
    let beside: BTreeSet<&Path> = unit.sources().keys().filter_map(|path| path.parent()).collect();
    let named = unit.flags.includes.iter().chain(&unit.flags.system_includes).map(PathBuf::as_path);
    let endings = unit.sources().keys().flat_map(|path| {
        let parts: Vec<_> = path.iter().collect();
        (1..=LONGEST_NAME.min(parts.len())).map(move |count| PathBuf::from_iter(&parts[parts.len() - count..]))
    });
    let names: BTreeSet<PathBuf> = endings.chain(absent.iter().map(PathBuf::from)).collect();
    let rivals = beside.iter().copied().chain(named).flat_map(|folder| names.iter().map(move |name| folder.join(name)));
    let real = unit.sources().keys().filter_map(|path| path.canonicalize().ok());
    let settings =
        real.flat_map(|path| Vec::from_iter(path.ancestors().skip(1).map(|it| it.join(settings::FILE_NAME))));
    let torch = unit.torch_folders().into_iter().take(1).map(|include| include.with_file_name("version.py"));
    read.into_iter().map(Path::to_owned).chain(rivals).chain(settings).chain(torch).collect()
}
