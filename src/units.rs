//! Compiles the files of a run and lowers the kernels that it asks for.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use cufix_frontend::{CompileError, Compiler, Toolchain, Unit, display_path};
use cufix_ir::Kernel;
use cufix_rewrite::Source;

use crate::inputs::Inputs;
use crate::options::Build;
use crate::project::{Project, Variant};
use crate::report::{self, FileStatus};
use crate::{gaps, work};

pub struct Lowered {
    pub unit: Unit,
    /// The ones that were asked for.
    pub kernels: Vec<Kernel>,
    /// The name of every kernel in the file.
    pub names: Vec<String>,
    pub variant: Variant,
}

pub fn compiler(build: &Build) -> Result<Compiler> {
    let toolchain = Toolchain::set_up(&build.headers.toolchain_options(), |message| crate::tell(message))?;
    Ok(Compiler::new(toolchain, !build.no_cache)?)
}

/// Whether `wanted` names a kernel: with or without its namespaces and template arguments, or by its symbol.
pub fn is_named(wanted: &str, symbol: &str, name: &str) -> bool {
    let [wanted_name, name] = [wanted, name].map(|text| text.replace(' ', ""));
    let fits = |name: &str| name.strip_suffix(&wanted_name).is_some_and(|rest| rest.is_empty() || rest.ends_with("::"));
    wanted == symbol || fits(&name) || name.split_once('<').is_some_and(|(untemplated, _)| fits(untemplated))
}

/// No names at all stand for every kernel.
pub fn is_wanted(wanted: &[String], symbol: &str, name: &str) -> bool {
    wanted.is_empty() || wanted.iter().any(|wanted| is_named(wanted, symbol, name))
}

pub fn no_such_kernel(wanted: &str, units: &[Lowered]) -> String {
    const MAX_LISTED: usize = 12;
    let names: BTreeSet<&str> = units.iter().flat_map(|lowered| &lowered.names).map(String::as_str).collect();
    let listed = names.iter().copied().take(MAX_LISTED).chain((names.len() > MAX_LISTED).then_some("..."));
    let there_are = if names.is_empty() { "none".to_owned() } else { listed.collect::<Vec<_>>().join("; ") };
    format!("no kernel is named `{wanted}` (found: {there_are})")
}

pub fn lower(
    path: &Path,
    compile: impl FnOnce() -> Result<Unit, CompileError>,
    wanted: &[String],
) -> Result<Lowered, String> {
    let lowered = work::contained(|| {
        let is_plain = display_path(path).to_str().is_some_and(|name| !name.contains([';', '\n']));
        ensure!(is_plain, "clang cannot be given a name that holds `;`, a line break or bytes that are not UTF-8");
        let (unit, names) = (compile()?, RefCell::new(Vec::new()));
        unit.sources().values().try_for_each(|source| check_line_ends(source))?;
        let kernels = unit.kernels(&|symbol, name| {
            names.borrow_mut().push(name.to_owned());
            is_wanted(wanted, symbol, name)
        })?;
        anyhow::Ok(Lowered { unit, kernels, names: names.into_inner(), variant: Variant::default() })
    });
    lowered?.map_err(|error| error.to_string())
}

/// clang ends a line at a lone carriage return and git does not, so no place or patch would be right after one.
fn check_line_ends(source: &Source) -> Result<()> {
    let bytes = source.text.bytes.trim_ascii_end();
    if let Some(at) = bytes.windows(2).position(|pair| pair[0] == b'\r' && pair[1] != b'\n') {
        bail!("{}: a carriage return has no line feed after it; save the file with LF or CRLF", source.place_at(at));
    }
    Ok(())
}

/// The files that compiled, and the report's entry for every file.
pub fn lower_all(
    compiler: &Compiler,
    inputs: &Inputs,
    project: &mut Project,
    wanted: &[String],
) -> Result<(Vec<Lowered>, Vec<report::File>)> {
    let mut lower_each = |paths: Vec<Arc<Path>>| -> Result<Vec<_>> {
        let mut jobs = Vec::new();
        for path in paths {
            jobs.extend(project.builds_of(&path)?.into_iter().map(|build| (build, path.clone())));
        }
        Ok(work::each("compiling", jobs, |((variant, flags), path)| {
            (
                lower(&path, || compiler.compile(&path, &flags), wanted).map(|lowered| Lowered { variant, ..lowered }),
                path,
            )
        }))
    };
    let mut results = lower_each(inputs.sources.iter().cloned().collect())?;
    let included = |results: &[(Result<Lowered, String>, Arc<Path>)], path: &Arc<Path>| {
        let mut units = results.iter().filter_map(|(lowered, _)| lowered.as_ref().ok());
        units.any(|Lowered { unit, .. }| unit.path != *path && unit.sources().contains_key(path))
    };
    let (mut covered, lone): (Vec<_>, _) = inputs.headers.iter().cloned().partition(|path| included(&results, path));
    results.extend(lower_each(lone)?);

    // A file that is only meant to be included need not compile alone.
    let is_fragment = |(lowered, path): &(Result<Lowered, String>, Arc<Path>)| {
        lowered.as_ref().map_or(true, gaps::has_compile_error) && included(&results, path)
    };
    let mut fragments: Vec<bool> = results.iter().map(is_fragment).collect();
    let whole = |path: &Arc<Path>, fragments: &[bool]| {
        let mut wholes = results.iter().zip(fragments).filter(|(_, is_fragment)| !**is_fragment);
        wholes.any(|(result, _)| included(std::slice::from_ref(result), path))
    };
    fragments = results.iter().zip(&fragments).map(|((_, path), is)| *is && whole(path, &fragments)).collect();

    let mut files: Vec<_> =
        inputs.unreadable.iter().cloned().map(|(path, why)| report::File::failed(path, why)).collect();
    let mut units = Vec::new();
    for ((lowered, path), is_fragment) in results.into_iter().zip(fragments) {
        match lowered {
            _ if is_fragment => covered.push(path),
            Err(reason) => files.push(report::File::failed(path, reason)),
            Ok(lowered) => {
                files.push(gaps::file_entry(&lowered, inputs));
                units.push(lowered);
            }
        }
    }
    let analysed = |path| report::File { path, status: FileStatus::Analysed, reason: None, left_out: Vec::new() };
    files.extend(covered.into_iter().map(analysed));
    Ok((units, files))
}

#[cfg(test)]
mod tests {
    use super::is_named;

    #[test]
    fn a_kernel_has_several_names() {
        let named = |wanted| is_named(wanted, "_ZN2ns3sumIfLi4EEEvv", "ns::sum<float, 4>");
        for wanted in ["sum", "ns::sum", "sum<float,4>", "ns::sum<float, 4>", "_ZN2ns3sumIfLi4EEEvv"] {
            assert!(named(wanted), "{wanted}");
        }
        for wanted in ["um", "ns", "sum<int, 4>", ""] {
            assert!(!named(wanted), "{wanted}");
        }
    }
}
