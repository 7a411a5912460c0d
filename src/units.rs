//! Compiles the files of a run and lowers the kernels that it asks for.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use cufix_frontend::{CompileError, Compiler, Toolchain, Unit, display_path};
use cufix_ir::Kernel;
use cufix_rewrite::Source;

use crate::includes::{self, Paths};
use crate::inputs::{self, Inputs};
use crate::options::Build;
use crate::project::{Project, Variant};
use crate::report::{self, FileStatus};
use crate::{gaps, supervisor, work};

pub struct Lowered {
    pub unit: Unit,
    /// The ones that were asked for.
    pub kernels: Vec<Kernel>,
    /// The name of every kernel in the file.
    pub names: Vec<String>,
    pub variant: Variant,
    /// The file is no part of the run. It is compiled only for the sake of a header that is.
    pub is_borrowed: bool,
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
    format!("no kernel is named `{wanted}`{}", found(units))
}

/// The end of a complaint about a name.
pub fn found(units: &[Lowered]) -> String {
    const MAX_LISTED: usize = 12;
    let names: BTreeSet<&str> = units.iter().flat_map(|lowered| &lowered.names).map(String::as_str).collect();
    let listed = names.iter().copied().take(MAX_LISTED).chain((names.len() > MAX_LISTED).then_some("..."));
    let there_are = if names.is_empty() { "none".to_owned() } else { listed.collect::<Vec<_>>().join("; ") };
    format!(" (found: {there_are})")
}

pub fn lower(
    path: &Path,
    compile: impl FnOnce() -> Result<Unit, CompileError>,
    wanted: &[String],
) -> Result<Lowered, String> {
    let lowered = supervisor::guarded(("compiling", display_path(path)), || {
        let is_plain = display_path(path).to_str().is_some_and(|name| !name.contains([';', '\n']));
        ensure!(is_plain, "clang cannot be given a name that holds `;`, a line break or bytes that are not UTF-8");
        check_text(&std::fs::read(path)?)?;
        let (unit, names) = (compile()?, RefCell::new(Vec::new()));
        unit.sources().values().try_for_each(|source| check_line_ends(source))?;
        let kernels = unit.kernels(&|symbol, name| {
            names.borrow_mut().push(name.to_owned());
            is_wanted(wanted, symbol, name)
        })?;
        anyhow::Ok(Lowered {
            unit,
            kernels,
            names: names.into_inner(),
            variant: Variant::default(),
            is_borrowed: false,
        })
    });
    lowered?.map_err(|error| error.to_string())
}

/// clang puts up with a stray zero byte in a comment.
fn check_text(bytes: &[u8]) -> Result<()> {
    let zeros = bytes.iter().filter(|&&byte| byte == 0).count();
    let is_binary = zeros > 0 && (zeros > bytes.len() / 8 || str::from_utf8(bytes).is_err());
    ensure!(!is_binary, "it is a binary file, or UTF-16; cufix reads source in UTF-8");
    Ok(())
}

/// clang ends a line at a lone carriage return and git does not, so no place or patch would be right after one.
fn check_line_ends(source: &Source) -> Result<()> {
    let bytes = source.text.bytes.trim_ascii_end();
    if let Some(at) = bytes.windows(2).position(|pair| pair[0] == b'\r' && pair[1] != b'\n') {
        bail!("{}: a carriage return has no line feed after it; save the file with LF or CRLF", source.place_at(at));
    }
    Ok(())
}

type Outcome = (Result<Lowered, String>, Arc<Path>);

fn lower_each(compiler: &Compiler, paths: &Paths, project: &mut Project, wanted: &[String]) -> Result<Vec<Outcome>> {
    let (mut jobs, mut refused) = (Vec::new(), Vec::new());
    for path in paths {
        refused.extend(project.broken_entry(path)?.map(|why| (Err(why), path.clone())));
        jobs.extend(project.builds_of(path)?.into_iter().map(|build| (build, path.clone())));
    }
    refused.extend(work::each("compiling", jobs, |((variant, flags), path)| {
        let lowered = lower(&path, || compiler.compile(&path, &flags), wanted).map_err(|why| match variant.entry {
            Some(entry) => format!("{why} (with --entry {entry})"),
            None => why,
        });
        (lowered.map(|lowered| Lowered { variant, ..lowered }), path)
    }));
    Ok(refused)
}

fn compiled(results: &[Outcome]) -> impl Iterator<Item = &Lowered> + Clone {
    results.iter().filter_map(|(lowered, _)| lowered.as_ref().ok())
}

fn included(results: &[Outcome], path: &Arc<Path>) -> bool {
    compiled(results).any(|Lowered { unit, .. }| unit.path != *path && unit.sources().contains_key(path))
}

/// Whether a header does not compile alone, or has a kernel that nothing in the run instantiates or enables.
fn needs_includer(results: &[Outcome], header: &Arc<Path>) -> bool {
    let fails = |(lowered, path): &Outcome| path == header && lowered.as_ref().map_or(true, gaps::has_compile_error);
    let has_code = |name: &str| compiled(results).flat_map(|it| &it.names).any(|known| is_named(name, "", known));
    let mut heads =
        compiled(results).flat_map(|it| it.unit.kernel_heads()).filter(|head| head.path == *header).peekable();
    let is_hidden = heads.peek().is_none() && inputs::defines_kernel(&includes::text_of(header));
    results.iter().any(fails) || is_hidden || heads.any(|head| !has_code(&head.name))
}

pub struct Compiled {
    pub units: Vec<Lowered>,
    /// An entry for each build of each file.
    pub files: Vec<report::File>,
    /// Whether files outside the run were searched for includers.
    pub has_looked_outside: bool,
}

pub fn lower_all(compiler: &Compiler, inputs: &Inputs, project: &mut Project, wanted: &[String]) -> Result<Compiled> {
    let mut results = lower_each(compiler, &inputs.sources, project, wanted)?;
    let (mut covered, lone): (Paths, _) = inputs.headers.iter().cloned().partition(|path| included(&results, path));
    results.extend(lower_each(compiler, &lone, project, wanted)?);

    // A commit hook names only the header that changed.
    let needy: Paths = inputs.named_headers.iter().filter(|it| needs_includer(&results, it)).cloned().collect();
    let mut borrowed = lower_each(compiler, &inputs.includers_of(&needy, project)?, project, wanted)?;
    borrowed.retain(|outcome| needy.iter().any(|header| included(std::slice::from_ref(outcome), header)));
    covered.extend(needy.iter().filter(|header| included(&borrowed, header)).cloned());
    results.retain(|(_, path)| !covered.contains(path));

    // A file that is only meant to be included need not compile alone.
    let is_fragment =
        |(lowered, path): &Outcome| lowered.as_ref().map_or(true, gaps::has_compile_error) && included(&results, path);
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
            _ if is_fragment => _ = covered.insert(path),
            Err(reason) => files.push(report::File::failed(path, reason)),
            Ok(lowered) => {
                files.push(gaps::file_entry(&lowered, inputs));
                units.push(lowered);
            }
        }
    }
    let analysed = |path| report::File { path, status: FileStatus::Analysed, reason: None, left_out: Vec::new() };
    files.extend(covered.into_iter().map(analysed));
    units.extend(borrowed.into_iter().filter_map(|(lowered, _)| Some(Lowered { is_borrowed: true, ..lowered.ok()? })));
    Ok(Compiled { units, files, has_looked_outside: !needy.is_empty() })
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
