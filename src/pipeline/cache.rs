//! The report of an earlier run, for as long as nothing that it depended on has changed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use cufix_frontend::{Cache, Compiler, LeftOut, Lookups, Unit, clang_environment, digest, program_identity};
use serde::{Deserialize, Serialize};

use super::analysis::Analysis;
use super::request::Request;
use super::unit::{self, LoweredUnit};
use crate::cli::options::{Check, Common};
use crate::project::builds::{self, Project, Variant};
use crate::project::inputs::Inputs;
use crate::project::settings;
use crate::report::left_out::LeftOutKind;
use crate::report::{FileStatus, Report};

/// The environment variables that choose the Python, and so the PyTorch.
const PYTHON_VARIABLES: [&str; 5] = ["CUFIX_PYTHON", "PATH", "PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV"];

pub struct ReportCache {
    cache: Cache,
    key: u128,
}

#[derive(Serialize, Deserialize)]
struct Entry<R> {
    /// The digest of each file that mattered; `None` for one that must not appear.
    files: BTreeMap<PathBuf, Option<String>>,
    environment: Environment,
    /// [`Environment::state`] as it was.
    state: String,
    /// The files that did not compile. What they read is not known, so they are tried again.
    failures: Vec<(Arc<Path>, String)>,
    report: R,
    /// The fields below are those of the report that JSON leaves out or alters.
    left_out_kinds: BTreeMap<String, LeftOutKind>,
    patch: Vec<u8>,
    patched: BTreeMap<Arc<Path>, Vec<u8>>,
}

/// What a run depended on beside the files that it read itself.
#[derive(Default, Serialize, Deserialize)]
struct Environment {
    lookups: Lookups,
    precompiled: BTreeSet<PathBuf>,
    /// The headers that were not found. The report may name a folder that has one.
    absent: BTreeSet<PathBuf>,
}

impl Environment {
    fn state(&self, inputs: &Inputs) -> String {
        let stamps = self.precompiled.iter().map(|path| path.metadata().ok().map(|it| (it.len(), it.modified().ok())));
        let hints = self.absent.iter().map(|name| inputs.folder_with(name));
        format!("{:032x}", digest(&(self.lookups.candidates(), Vec::from_iter(stamps), Vec::from_iter(hints))))
    }
}

fn state(path: &Path) -> Option<String> {
    path.is_file().then(|| std::fs::read(path).ok()).flatten().map(|bytes| fingerprint(&bytes))
}

/// No compile reads a container, so it is in no unit's list of files.
fn container_state(path: &Path, project: &mut Project) -> Result<Option<String>> {
    Ok(project.container(path)?.map(|container| fingerprint(&container.text().bytes)))
}

fn fingerprint(bytes: &[u8]) -> String {
    format!("{:032x}", digest(&bytes))
}

impl ReportCache {
    pub fn new(request: &Request, inputs: &Inputs, project: &mut Project) -> Result<ReportCache> {
        let (toolchain, program) = (request.compiler.toolchain(), program_identity()?);
        let check = Check { write: false, diff: false, notes: false, write_baseline: None, ..request.check.clone() };
        let check = Check { time_limit: None, ..check };
        let common = Common { format: Default::default(), verbose: false, jobs: None, ..request.common.clone() };
        let options =
            format!("{:?}", (check, common, &request.restrictions.baselines, &inputs.unreadable, &inputs.skipped_cpp));
        let files = inputs.sources.iter().chain(&inputs.headers);
        let builds = files
            .map(|path| {
                Ok((path, project.builds_of(path)?, project.broken_entry(path)?, container_state(path, project)?))
            })
            .collect::<Result<Vec<_>>>()?;
        let tools = (
            &toolchain.clang_version,
            cufix_prove::solver_version(),
            &toolchain.cuda.root,
            state(&toolchain.cuda.root.join("include/cuda_runtime_api.h")),
            PYTHON_VARIABLES.map(std::env::var_os),
            clang_environment(),
        );
        let key = digest(&(program, std::env::current_dir()?, options, builds, tools));
        Ok(ReportCache { cache: Cache::new(toolchain.cache.join("reports")), key })
    }

    /// The stored report, if it is still valid.
    pub fn get(&self, compiler: &Compiler, inputs: &Inputs, project: &mut Project) -> Option<Report> {
        let entry: Entry<Report> = serde_json::from_slice(&self.cache.get(self.key)?).ok()?;
        entry.files.iter().all(|(path, known)| state(path) == *known).then_some(())?;
        (entry.environment.state(inputs) == entry.state).then_some(())?;
        for (path, reason) in &entry.failures {
            let fails = |(variant, flags): &(Variant, _)| {
                let path = variant.compiled(path);
                unit::lower(path, || compiler.compile_device(path, flags), &[]).err()
            };
            project.builds_of(path).ok()?.iter().find_map(fails).filter(|now| now == reason)?;
        }
        let Entry { report, left_out_kinds, patch, patched, .. } = entry;
        let mut report = Report { left_out_kinds, patch, patched, ..report };
        report.reload_sources();
        Some(report)
    }

    /// Stores the report, unless it depends on something that [`ReportCache::get`] cannot check.
    pub fn put(&self, Analysis { report, program, .. }: &Analysis, inputs: &Inputs) {
        let units = &program.units;
        let mut environment = Environment::default();
        for unit in units.iter().map(|lowered| &lowered.unit) {
            unit.lookups().for_each(|own| environment.lookups.extend(own));
            environment.precompiled.extend(unit.precompiled_headers().map(Path::to_owned));
            environment.absent.extend(unit.dependencies().1.into_iter().map(PathBuf::from));
        }
        // These failures can go away although no file that was read changes.
        let may_change = |unit: &Unit| {
            let lacks_torch = unit.left_out().iter().any(|it| matches!(it, LeftOut::Torch(_)));
            lacks_torch
                || unit.host_failure.is_some()
                || report.failed_files().any(|path| path == program.extracts.file_of(&unit.path))
        };
        // A shard also depends on what the other shards' files include.
        let is_known = !program.has_searched_project && report.shard.is_none() && !environment.lookups.is_partial;
        // A stored report quotes the files on disk, and standard input is none.
        if !is_known || report.patched_source.is_some() || units.iter().any(|lowered| may_change(&lowered.unit)) {
            return;
        }
        let paths: BTreeSet<PathBuf> = units.iter().flat_map(dependencies).collect();
        let mut files: BTreeMap<_, _> = paths.into_iter().map(|path| (path.clone(), state(&path))).collect();
        // Digest the sources as they were analysed: one may have been saved again since.
        let sources = units.iter().flat_map(|lowered| lowered.unit.sources());
        files.extend(sources.map(|(path, source)| (path.to_path_buf(), Some(fingerprint(&source.text.bytes)))));
        let failed = report.files.iter().filter(|file| file.status == FileStatus::Failed);
        let failures = failed.map(|it| (it.path.clone(), it.reason.clone().unwrap_or_default()));
        let entry = Entry {
            files,
            state: environment.state(inputs),
            environment,
            failures: failures.collect(),
            report,
            left_out_kinds: report.left_out_kinds.clone(),
            patch: report.patch.clone(),
            patched: report.patched.clone(),
        };
        if let Ok(bytes) = serde_json::to_vec(&entry) {
            self.cache.put(self.key, &bytes);
        }
    }
}

/// The files that were read, and the places where settings would be found.
fn dependencies(LoweredUnit { unit, variant, .. }: &LoweredUnit) -> BTreeSet<PathBuf> {
    let containers = variant.extract.iter().map(|extract| &extract.container.path);
    let absolute = unit.sources().keys().chain(containers).flat_map(|path| builds::spellings(path).unwrap_or_default());
    let settings =
        absolute.flat_map(|path| Vec::from_iter(path.ancestors().skip(1).map(|it| it.join(settings::FILE_NAME))));
    let torch = unit.torch_folders().into_iter().take(1).map(|include| include.with_file_name("version.py"));
    unit.dependencies().0.into_iter().map(Path::to_owned).chain(settings).chain(torch).collect()
}
