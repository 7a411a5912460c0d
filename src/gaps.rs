//! What a run did not analyse, so that none of it is taken for clean.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use cufix_frontend::{LeftOut, Unit};
use cufix_ir::{Kernel, Place, Space};
use cufix_rewrite::{KernelDefinition, Source};
use regex::Regex;

use crate::inputs::Inputs;
use crate::report::{self, FileStatus, Inactive, Line};
use crate::units::{self, Lowered};

static BARRIER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"__syncthreads|__syncwarp|(\.|::)\s*sync\s*\(|\b(bar|barrier)\.(sync|arrive)").expect("a fixed pattern")
});

fn errors(unit: &Unit) -> impl Iterator<Item = (&Place, &str)> {
    unit.left_out().into_iter().filter_map(|left_out| match left_out {
        LeftOut::Code(place, message) => Some((place, message.as_str())),
        _ => None,
    })
}

fn absent_headers(unit: &Unit) -> impl Iterator<Item = &str> {
    unit.left_out().into_iter().filter_map(|left_out| match left_out {
        LeftOut::Header(name) => Some(name.as_str()),
        _ => None,
    })
}

pub fn has_compile_error(lowered: &Lowered) -> bool {
    errors(&lowered.unit).next().is_some()
}

pub fn file_entry(lowered: &Lowered, inputs: &Inputs) -> report::File {
    let unit = &lowered.unit;
    let headers = absent_headers(unit).map(|name| {
        let hint = inputs.folder_with(name.as_ref()).map(|folder| format!("; -I {} supplies one", folder.display()));
        format!("header `{name}` was not found{}", hint.unwrap_or_default())
    });
    let torch = unit.left_out().into_iter().filter_map(|left_out| match left_out {
        LeftOut::Torch(remedy) => Some(format!("PyTorch's headers, because {remedy}")),
        _ => None,
    });
    let code = errors(unit).map(|(place, message)| format!("{place}: {message}"));
    let host = unit.host_failure.iter().map(|why| format!("all the host code, and so its launches: {why}"));
    let reason = hidden_kernels(lowered);
    let status = if reason.is_some() { FileStatus::Failed } else { FileStatus::Analysed };
    report::File {
        path: unit.path.clone(),
        status,
        reason,
        left_out: torch.chain(headers).chain(code).chain(host).collect(),
    }
}

/// Why the file may hold kernels that cannot even be listed.
fn hidden_kernels(Lowered { unit, names, .. }: &Lowered) -> Option<String> {
    let defines_none = || unit.sources().values().all(|source| source.kernel_definitions().is_empty());
    let has_none = names.is_empty() && defines_none();
    if let Some(name) = absent_headers(unit).find(|name| has_none && (name.ends_with(".cuh") || name.ends_with(".cu")))
    {
        return Some(format!("header `{name}` was not found; name its folder with -I"));
    }
    let is_unreadable = has_none && absent_headers(unit).next().is_none();
    let in_unlisted_kernel = |place: &Place| {
        unit.sources().get(&place.path).is_some_and(|source| {
            let code = String::from_utf8_lossy(source.text.line(place.line));
            let is_listed = || source.kernel_definitions().iter().any(|kernel| kernel.lines.contains(&place.line));
            code.contains("__global__") && !code.trim_end().ends_with(';') && !is_listed()
        })
    };
    let fatal = errors(unit)
        .find(|(place, message)| is_unreadable || message.starts_with("--instantiate") || in_unlisted_kernel(place));
    fatal.map(|(place, message)| format!("{place}: {message}"))
}

/// The first compile error in the code that a kernel runs.
pub fn compile_error_in(unit: &Unit, kernel: &Kernel) -> Option<String> {
    let runs = |place: &Place| {
        let Some(source) = unit.sources().get(&place.path) else { return false };
        let Some(lines) = source.function_lines(source.offset_of(place)) else { return false };
        kernel.spans.frames().iter().any(|frame| frame.place.path == place.path && lines.contains(&frame.place.line))
    };
    errors(unit).find(|(place, _)| runs(place)).map(|(place, message)| does_not_compile(unit, place, message))
}

fn does_not_compile(unit: &Unit, place: &Place, message: &str) -> String {
    let absent = absent_headers(unit).next().map(|name| format!(" (header `{name}` was not found)"));
    format!("{place} does not compile: {message}{}", absent.unwrap_or_default())
}

/// The kernels that are in the text, but that no file of the run gave code for.
pub fn kernels_without_code(units: &[Lowered], wanted: &[String]) -> Vec<report::Kernel> {
    let with_code: BTreeSet<(&Arc<Path>, u32)> =
        units.iter().flat_map(|unit| &unit.kernels).map(|kernel| (&kernel.place.path, kernel.place.line)).collect();
    let mut missing = Vec::new();
    for Lowered { unit, .. } in units {
        for (path, source) in unit.sources() {
            for definition in source.kernel_definitions() {
                let lines = (path, *definition.lines.start())..=(path, *definition.lines.end());
                if units::is_wanted(wanted, "", &definition.name) && with_code.range(lines).next().is_none() {
                    let reason = why_no_code(unit, path, &definition);
                    let at = Line { path: path.clone(), line: definition.line };
                    missing.push(report::Kernel::incomplete(definition.name, at, reason));
                }
            }
        }
    }
    missing
}

fn why_no_code(unit: &Unit, path: &Arc<Path>, definition: &KernelDefinition) -> String {
    match errors(unit).find(|(place, _)| place.path == *path && definition.lines.contains(&place.line)) {
        Some((place, message)) => does_not_compile(unit, place, message),
        None if definition.is_template => {
            format!("nothing instantiates this template; supply it with --instantiate '{}<...>'", definition.name)
        }
        None => "nothing uses this kernel, so the compiler gave no code for it".to_owned(),
    }
}

/// The `#if` text that every file of the run left out, and that holds a kernel, a barrier or a shared access.
pub fn inactive_text(units: &[Lowered]) -> Vec<Inactive> {
    let objects = units.iter().flat_map(|unit| &unit.kernels).flat_map(|kernel| &kernel.objects);
    let shared: BTreeSet<&str> =
        objects.filter(|object| object.space == Space::Shared).map(|object| object.name.as_str()).collect();
    let sources = || units.iter().flat_map(|lowered| lowered.unit.sources().values());
    let paths: BTreeSet<&Arc<Path>> = sources().map(|source| &source.path).collect();
    let mut found = Vec::new();
    for path in paths {
        let copies: Vec<&Arc<Source>> = sources().filter(|source| source.path == *path).collect();
        for text in copies[0].inactive() {
            let Some(holds) = what_matters(&text.code, &shared) else { continue };
            let hides =
                |copy: &&Arc<Source>| copy.inactive().iter().any(|other| other.lines.contains(&text.lines.start));
            if copies[1..].iter().all(hides) {
                let start = Line { path: path.clone(), line: text.lines.start };
                found.push(Inactive { start, end_line: text.lines.end - 1, holds: holds.to_owned() });
            }
        }
    }
    found
}

fn what_matters(code: &str, shared: &BTreeSet<&str>) -> Option<&'static str> {
    let is_name = |c: char| c.is_alphanumeric() || c == '_';
    let mut indexed =
        code.split('[').rev().skip(1).filter_map(|before| before.trim_end().rsplit(|c| !is_name(c)).next());
    if code.contains("__global__") && code.contains('{') {
        Some("kernel")
    } else if BARRIER.is_match(code) {
        Some("barrier")
    } else if code.contains("__shared__") || indexed.any(|name| shared.contains(name)) {
        Some("shared access")
    } else {
        None
    }
}
