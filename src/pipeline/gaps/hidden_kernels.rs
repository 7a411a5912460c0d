//! Why a file that compiled may hold kernels that cannot even be listed. Each reason names the flag that would help.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use cufix_frontend::{DiagnosticKind, Unit};
use cufix_ir::Location;
use cufix_rewrite::Source;
use regex::Regex;

use super::compile_errors;
use super::inactive::{self, InactiveBranch};
use crate::pipeline::unit::LoweredUnit;
use crate::project::includes::{self, Paths};
use crate::project::inputs::{self, Inputs};
use crate::project::kernel_name;

static DEVICE_CODE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("threadIdx|blockIdx|__syncthreads|__shared__").expect("a fixed pattern"));
static KERNEL_MACRO: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"#\s*define\s+(\w+)(?:.*\\\r?\n)*.*__global__").expect("a fixed pattern"));
static LAUNCH: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"((?:\w+::)*)(\w+)\s*(?:<[^;]*>\s*)?<<<").expect("a fixed pattern"));
static HIP_LAUNCH: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"hipLaunchKernelGGL[\s(]*(?:HIP_KERNEL_NAME[\s(]*)?((?:\w+::)*)(\w+)").expect("a fixed pattern")
});

/// Why one build of one file may hold unlisted kernels, judged without the other files.
pub fn in_unit(lowered: &LoweredUnit, inputs: &Inputs) -> Option<String> {
    let (unit, has_none) = (&lowered.unit, !sees_kernel(lowered));
    let unknown = unit.unknown_headers();
    let absent = unknown.iter().find(|name| unit.template_of(name).is_some()).or(unknown.first()).map(|name| {
        let folder = inputs.folder_with(name.as_ref()).map(|folder| format!("-I {} supplies one", folder.display()));
        if folder.is_none() && unit.template_of(name).is_some() {
            return compile_errors::absent_header(unit, name);
        }
        format!("header `{name}` was not found; {}", folder.as_deref().unwrap_or("name its folder with -I"))
    });
    if let Some(absent) = absent.as_ref().filter(|_| has_none) {
        return Some(format!("no kernel was seen, and {absent}"));
    } else if let Some((header, line)) = has_none.then(|| unit.system_kernel()).flatten() {
        return Some(format!(
            "no kernel was seen, and the one at {}:{line} is in a system header; name its folder with -I and not \
             -isystem, and take out any `#pragma system_header`",
            header.display()
        ));
    }
    let is_unreadable = has_none && unit.dependencies().1.is_empty();
    let (place, error) = compile_errors::errors(unit).find(|(place, error)| {
        let in_kernel = || unit.sources().get(&place.path).is_some_and(|source| heads_unlisted_kernel(source, place));
        is_unreadable || matches!(error.kind, DiagnosticKind::Instantiate | DiagnosticKind::Directive) || in_kernel()
    })?;
    let remedy = absent
        .or_else(|| (error.kind == DiagnosticKind::UnknownType).then(|| "if it is a macro, -D defines it".into()));
    Some(format!("{place}: {error}{}", remedy.map(|remedy| format!(" ({remedy})")).unwrap_or_default()))
}

fn sees_kernel(LoweredUnit { unit, names, .. }: &LoweredUnit) -> bool {
    !names.is_empty() || !unit.kernel_heads().is_empty()
}

/// Whether an error is in the head of what looks like a kernel, and no kernel is known there.
fn heads_unlisted_kernel(source: &Source, place: &Location) -> bool {
    let code = |line| String::from_utf8_lossy(source.text.line(line));
    let lines = source.function_lines(source.offset_of(place)).unwrap_or(place.line..=place.line);
    let in_head = (*lines.start()..place.line).all(|line| !code(line).contains('{'));
    let (own, function) = (code(place.line), lines.map(code).collect::<String>());
    let looks_like_kernel = own.contains("__global__") && !own.trim_end().ends_with(';')
        || in_head && (inputs::defines_kernel(&function) || runs_on_device(&function));
    looks_like_kernel && !source.kernel_definitions().iter().any(|kernel| kernel.lines.contains(&place.line))
}

/// Whether this is device code with a body, and not marked as a `__device__` function.
fn runs_on_device(code: &str) -> bool {
    DEVICE_CODE.is_match(code) && code.contains('{') && !code.contains("__device__")
}

/// The files whose kernels `#if` hides from every build of the run, each with why.
pub fn behind_conditions<'a>(
    files: impl Iterator<Item = &'a Arc<Path>>,
    units: &[LoweredUnit],
    excluded: &Paths,
) -> Vec<(Arc<Path>, String)> {
    let mut branches = inactive::branches(units);
    branches.retain(|branch| !branch.macros().is_empty() && !excluded.contains(&branch.source.path));
    let with_kernel: BTreeSet<&Arc<Path>> =
        units.iter().flat_map(|it| it.unit.kernel_heads()).map(|it| &it.path).collect();
    let read: Paths = units.iter().flat_map(|it| it.unit.sources().keys().cloned()).collect();
    let hidden = files.filter(|&path| !with_kernel.contains(path)).filter_map(|path| {
        let unit = &units.iter().find(|it| it.unit.sources().contains_key(path))?.unit;
        let builds = Vec::from_iter(units.iter().filter(|it| it.unit.path == *path));
        // A file with no kernel at all may stand for those of its headers.
        let has_no_kernel = !builds.is_empty() && !builds.into_iter().any(sees_kernel);
        let mut own = branches
            .iter()
            .filter(|it| it.source.path == *path || has_no_kernel && unit.sources().contains_key(&it.source.path));
        let brings_kernel = |it: &InactiveBranch| includes_kernel(it, unit, &read) || spells_used_macro(it, unit);
        let branch = own.find(|it| holds_kernel(it, unit) || has_no_kernel && brings_kernel(it))?;
        let (line, condition) = branch.conditions.last()?;
        let (at, remedy) = (branch.source.path.display(), branch.remedy());
        Some((
            path.clone(),
            format!("no kernel was seen, because `{condition}` ({at}:{line}) leaves one out; {remedy}"),
        ))
    });
    hidden.collect()
}

fn holds_kernel(InactiveBranch { source, text, .. }: &InactiveBranch, unit: &Unit) -> bool {
    let spells_global = |name: &str| {
        let mut texts = unit.sources().values().map(|source| String::from_utf8_lossy(&source.text.bytes));
        texts.any(|text| KERNEL_MACRO.captures_iter(&text).any(|found| &found[1] == name))
    };
    let code = String::from_iter(text.code.split_inclusive('\n').filter(|line| !line.trim_start().starts_with('#')));
    let is_outside_functions = || source.function_lines(source.text.offset(text.lines.start, 1)).is_none();
    let mut macros = inactive::identifiers(&code)
        .filter(|word| !word.contains(char::is_lowercase))
        .collect::<BTreeSet<_>>()
        .into_iter();
    inputs::defines_kernel(&code)
        || is_outside_functions() && (source.path == unit.path && runs_on_device(&code) || macros.any(spells_global))
}

/// Whether the branch would make a macro mean `__global__`, and the file has device code for it.
fn spells_used_macro(branch: &InactiveBranch, unit: &Unit) -> bool {
    let own = String::from_utf8_lossy(&unit.sources()[&unit.path].text.bytes);
    let is_used = |name: &str| name != "__global__" && inactive::identifiers(&own).any(|word| word == name);
    DEVICE_CODE.is_match(&own) && KERNEL_MACRO.captures_iter(&branch.text.code).any(|found| is_used(&found[1]))
}

/// Whether the branch includes a kernel through a header that no file of the run has read.
fn includes_kernel(branch: &InactiveBranch, unit: &Unit, read: &Paths) -> bool {
    let find = |from: &Path, text: &str| -> Vec<Arc<Path>> {
        let folders = || from.parent().into_iter().chain(unit.flags.includes.iter().map(AsRef::as_ref));
        let found =
            includes::named_in(text).filter_map(|name| folders().map(|it| it.join(name)).find(|it| it.is_file()));
        found.map(|path| cufix_frontend::display_path(&path)).filter(|path| !read.contains(path)).collect()
    };
    let start = find(&branch.source.path, &branch.text.code).into_iter().collect();
    let all = includes::closure(&start, |header| find(header, &includes::text_of(header)));
    all.iter().any(|header| inputs::defines_kernel(&includes::text_of(header)))
}

/// The files that launch a kernel which they do not declare and which no file of the run defines, each with why.
pub fn launching_unknown(units: &[LoweredUnit]) -> Vec<(Arc<Path>, String)> {
    let heads = || units.iter().flat_map(|lowered| lowered.unit.kernel_heads());
    let found = units.iter().filter(|lowered| !lowered.is_auxiliary).filter_map(|LoweredUnit { unit, .. }| {
        let (place, name) = compile_errors::errors(unit).find_map(|(place, error)| {
            let code = String::from_utf8_lossy(unit.sources().get(&place.path)?.text.line(place.line));
            let launch = LAUNCH.captures(&code).or_else(|| HIP_LAUNCH.captures(&code))?;
            let is_named_in_error = inactive::identifiers(&launch[1])
                .chain([&launch[2]])
                .any(|name| error.quoted_names().any(|it| it == name));
            let is_defined = heads().any(|head| kernel_name::matches(&launch[2], "", &head.name));
            (is_named_in_error && !is_defined && error.kind == DiagnosticKind::Undeclared)
                .then(|| (place, launch[2].to_owned()))
        })?;
        let remedy = match unit.unknown_headers().first() {
            Some(header) => format!("header `{header}` was not found; name its folder with -I"),
            None => "-D or -p may bring it in".to_owned(),
        };
        Some((unit.path.clone(), format!("{place} launches `{name}`, which was not seen: {remedy}")))
    });
    found.collect()
}
