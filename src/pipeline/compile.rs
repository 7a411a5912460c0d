//! Compiles the files of a run. A header is compiled alone only if no other file covers it.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use cufix_frontend::Compiler;
use cufix_ir::deadline::{self, Stop};

use super::gaps::{compile_errors, file_status};
use super::unit::{self, LoweredUnit};
use crate::project::builds::Project;
use crate::project::extracts::Container;
use crate::project::includes::{self, Paths};
use crate::project::inputs::{self, Inputs};
use crate::project::kernel_name;
use crate::report::left_out::{FileOutcome, LeftOutKind};
use crate::runtime::parallel;

type Outcome = (Result<LoweredUnit, String>, Arc<Path>);

fn lower_each(compiler: &Compiler, paths: &Paths, project: &mut Project, wanted: &[String]) -> Result<Vec<Outcome>> {
    let (mut jobs, mut refused) = (Vec::new(), Vec::new());
    for path in paths {
        refused.extend(project.broken_entry(path)?.map(|why| (Err(why), path.clone())));
        jobs.extend(project.builds_of(path)?.into_iter().map(|build| (build, path.clone())));
    }
    let has_started = AtomicBool::new(false);
    refused.extend(parallel::map("compiling", jobs, |((variant, flags), path)| {
        // The other half of the time is for the files that have compiled.
        if has_started.swap(true, Ordering::Relaxed) && deadline::is_half_spent() {
            return (Err(deadline::passed().unwrap_or(Stop::TimeLimit).to_string()), path);
        }
        let compiled = variant.compiled(&path);
        let lowered =
            unit::lower(compiled, || compiler.compile(compiled, &flags), wanted).map_err(|why| match variant.entry {
                Some(entry) => format!("{why} (with --entry {entry})"),
                None => why,
            });
        (lowered.map(|lowered| LoweredUnit { variant, ..lowered }), path)
    }));
    Ok(refused)
}

fn compiled(results: &[Outcome]) -> impl Iterator<Item = &LoweredUnit> + Clone {
    results.iter().filter_map(|(lowered, _)| lowered.as_ref().ok())
}

/// Whether another file that compiled includes this one.
fn included(results: &[Outcome], path: &Arc<Path>) -> bool {
    compiled(results).any(|LoweredUnit { unit, .. }| unit.path != *path && unit.sources().contains_key(path))
}

/// Whether a header does not compile alone, or has a kernel that nothing in the run instantiates or enables.
fn needs_includer(results: &[Outcome], header: &Arc<Path>) -> bool {
    let fails = |(lowered, path): &Outcome| path == header && lowered.as_ref().map_or(true, compile_errors::has_any);
    let has_code =
        |name: &str| compiled(results).flat_map(|it| &it.names).any(|known| kernel_name::matches(name, "", known));
    let mut heads =
        compiled(results).flat_map(|it| it.unit.kernel_heads()).filter(|head| head.path == *header).peekable();
    let is_hidden = heads.peek().is_none() && inputs::defines_kernel(&includes::text_of(header));
    results.iter().any(fails) || is_hidden || heads.any(|head| !has_code(&head.name))
}

pub struct Compiled {
    pub units: Vec<LoweredUnit>,
    /// An entry for each build of each file.
    pub files: Vec<FileOutcome>,
    /// Whether files outside the run were searched for includers.
    pub has_searched_project: bool,
}

pub fn lower_all(compiler: &Compiler, inputs: &Inputs, project: &mut Project, wanted: &[String]) -> Result<Compiled> {
    let mut results = lower_each(compiler, &inputs.sources, project, wanted)?;
    let (mut covered, standalone): (Paths, _) =
        inputs.headers.iter().cloned().partition(|path| included(&results, path));
    results.extend(lower_each(compiler, &standalone, project, wanted)?);

    // A commit hook names only the header that changed.
    let need_includer: Paths = inputs.named_headers.iter().filter(|it| needs_includer(&results, it)).cloned().collect();
    let mut auxiliary = lower_each(compiler, &inputs.includers_of(&need_includer, project)?, project, wanted)?;
    auxiliary.retain(|outcome| need_includer.iter().any(|header| included(std::slice::from_ref(outcome), header)));
    covered.extend(need_includer.iter().filter(|header| included(&auxiliary, header)).cloned());
    results.retain(|(_, path)| !covered.contains(path));

    // A file that is only meant to be included need not compile alone.
    let is_fragment =
        |(lowered, path): &Outcome| lowered.as_ref().map_or(true, compile_errors::has_any) && included(&results, path);
    let mut fragments: Vec<bool> = results.iter().map(is_fragment).collect();
    let whole = |path: &Arc<Path>, fragments: &[bool]| {
        let mut wholes = results.iter().zip(fragments).filter(|(_, is_fragment)| !**is_fragment);
        wholes.any(|(result, _)| included(std::slice::from_ref(result), path))
    };
    fragments = results.iter().zip(&fragments).map(|((_, path), is)| *is && whole(path, &fragments)).collect();

    let mut files: Vec<_> =
        inputs.unreadable.iter().cloned().map(|(path, why)| FileOutcome::failed(path, why)).collect();
    for path in &inputs.sources {
        files.extend(project.container(path)?.map(|container| outcome_of(&container)));
    }
    let mut units = Vec::new();
    for ((lowered, path), is_fragment) in results.into_iter().zip(fragments) {
        match lowered {
            _ if is_fragment => _ = covered.insert(path),
            Err(reason) => files.push(FileOutcome::failed(path, reason)),
            Ok(lowered) => {
                let string = lowered.variant.extract.as_ref().and_then(|extract| extract.string());
                let option = string.and_then(|it| {
                    Some(format!(
                        "a flag of the source at {}:{}: {}",
                        path.display(),
                        it.line,
                        it.unknown_option.as_ref()?
                    ))
                });
                let mut outcome = file_status::of_unit(&lowered, inputs);
                outcome.left_out.extend(option.map(|text| (LeftOutKind::Code, text)));
                files.push(outcome);
                units.push(lowered);
            }
        }
    }
    files.extend(covered.into_iter().map(FileOutcome::analysed));
    units.extend(
        auxiliary.into_iter().filter_map(|(lowered, _)| Some(LoweredUnit { is_auxiliary: true, ..lowered.ok()? })),
    );
    Ok(Compiled { units, files, has_searched_project: !need_includer.is_empty() })
}

/// A source that could not be worked out may hold any kernel, so its container does not count as analysed.
pub fn outcome_of(container: &Container) -> FileOutcome {
    let left_out = container.left_out();
    let failure = match left_out.len() {
        0 => None,
        1 => Some("a CUDA source is left out".to_owned()),
        count => Some(format!("{count} CUDA sources are left out")),
    };
    let left_out = left_out.into_iter().map(|text| (LeftOutKind::Code, text)).collect();
    FileOutcome { path: container.path.clone(), failure, left_out }
}
