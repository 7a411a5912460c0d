//! What a run did not analyse, so that none of it is taken for clean.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Arc, LazyLock};

use cufix_frontend::{LeftOut, Unit};
use cufix_ir::{Kernel, Place, Space};
use cufix_rewrite::{KernelDefinition, Source};
use regex::Regex;

use crate::inputs::{self, Inputs};
use crate::report::{self, FileStatus, Inactive, Line};
use crate::units::{self, Lowered};
use crate::unseen;

static BARRIER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"__syncthreads|__syncwarp|(\.|::)\s*sync\s*\(|\b(bar|barrier)\.(sync|arrive)").expect("a fixed pattern")
});

pub fn errors(unit: &Unit) -> impl Iterator<Item = (&Place, &str)> {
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
    let reason = unseen::in_unit(lowered, inputs);
    let status = if reason.is_some() { FileStatus::Failed } else { FileStatus::Analysed };
    report::File {
        path: unit.path.clone(),
        status,
        reason,
        left_out: torch.chain(headers).chain(code).chain(host).collect(),
    }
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

/// The kernels that are in the text, but that no file of the run gave code for, or that one build could not compile.
pub fn kernels_without_code(units: &[Lowered], wanted: &[String]) -> Vec<report::Kernel> {
    let mut with_code: BTreeMap<(&Arc<Path>, u32), Vec<&Unit>> = BTreeMap::new();
    for Lowered { unit, kernels, .. } in units {
        kernels.iter().for_each(|it| with_code.entry((&it.place.path, it.place.line)).or_default().push(unit));
    }
    let mut missing = Vec::new();
    for Lowered { unit, .. } in units {
        for (path, source) in unit.sources() {
            let mut definitions = source.kernel_definitions();
            // Those that a macro writes, and those that tree-sitter cannot read.
            let heads = unit.kernel_heads().iter().filter(|head| head.path == *path);
            let others = heads.filter(|head| definitions.iter().all(|known| !known.lines.contains(&head.line)));
            let has_code = |name: &str| units.iter().flat_map(|it| &it.names).any(|it| units::is_named(name, "", it));
            let others = Vec::from_iter(others.filter(|head| !has_code(&head.name)));
            let listed = definitions.len();
            definitions.extend(others.into_iter().map(|head| KernelDefinition {
                name: head.name.clone(),
                line: head.line,
                lines: head.line..=head.line,
                is_template: true,
            }));
            for (index, definition) in definitions.into_iter().enumerate() {
                let lines = (path, *definition.lines.start())..=(path, *definition.lines.end());
                let givers = Vec::from_iter(with_code.range(lines).flat_map(|(_, givers)| givers));
                let is_broken = errors(unit).any(|(at, _)| at.path == *path && definition.lines.contains(&at.line));
                let is_lost_here = is_broken && givers.iter().all(|giver| !std::ptr::eq(**giver, unit));
                if units::is_wanted(wanted, "", &definition.name)
                    && (index >= listed || givers.is_empty() || is_lost_here)
                {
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

/// A branch of an `#if` that was left out.
pub struct Branch<'a> {
    pub source: &'a Source,
    pub text: cufix_rewrite::Inactive,
    /// Each directive from the `#if` to the one that opens the branch, with its line.
    pub conditions: Vec<(u32, String)>,
}

impl Branch<'_> {
    /// Those that decide it. With none, as in `#if 0`, no build has it.
    pub fn macros(&self) -> Vec<&str> {
        let tested = self.conditions.iter().flat_map(|(_, directive)| words(directive).skip(1));
        Vec::from_iter(tested.filter(|word| !["defined", "true", "false"].contains(word)).collect::<BTreeSet<_>>())
    }

    pub fn remedy(&self) -> String {
        let is_plain = |(_, text): &(u32, String)| !text.contains(['!', '=', '<', '>']) && !text.contains("ifndef");
        match &self.macros()[..] {
            all if all.contains(&"__CUDA_ARCH__") => "another --arch may bring it in".to_owned(),
            [name] if self.conditions.len() == 1 && self.conditions.iter().all(is_plain) => {
                format!("-D {name} brings it in")
            }
            all => format!("set {} otherwise, with -D or `-- -U`", all.join(" or ")),
        }
    }
}

/// The branches that every file of the run left out.
pub fn inactive_everywhere(units: &[Lowered]) -> Vec<Branch<'_>> {
    let mut copies: BTreeMap<&Arc<Path>, Vec<&Arc<Source>>> = BTreeMap::new();
    units.iter().flat_map(|it| it.unit.sources()).for_each(|(path, copy)| copies.entry(path).or_default().push(copy));
    let mut found = Vec::new();
    for copies in copies.into_values() {
        let each: Vec<Vec<cufix_rewrite::Inactive>> = copies.iter().map(|copy| copy.inactive()).collect();
        let mut starts = BTreeSet::new();
        for (&source, text) in copies.iter().zip(&each).flat_map(|(copy, own)| own.iter().map(move |it| (copy, it))) {
            let hides = |own: &Vec<cufix_rewrite::Inactive>| own.iter().any(|it| it.lines.contains(&text.lines.start));
            if starts.insert(text.lines.start) && each.iter().all(hides) {
                found.push(Branch { source, conditions: source.conditions_of(text), text: text.clone() });
            }
        }
    }
    found
}

/// Those of them that hold a kernel, a barrier or a shared access.
pub fn inactive_text(units: &[Lowered]) -> Vec<Inactive> {
    let objects = units.iter().flat_map(|unit| &unit.kernels).flat_map(|kernel| &kernel.objects);
    let shared: BTreeSet<&str> =
        objects.filter(|object| object.space == Space::Shared).map(|object| object.name.as_str()).collect();
    let told = inactive_everywhere(units).into_iter().filter_map(|Branch { source, text, conditions }| {
        Some(Inactive {
            holds: what_matters(&text.code, &shared)?.to_owned(),
            start: Line { path: source.path.clone(), line: text.lines.start },
            end_line: text.lines.end - 1,
            condition: Vec::from_iter(conditions.into_iter().map(|(_, directive)| directive)).join(" ... "),
        })
    });
    told.collect()
}

fn ends_word(letter: char) -> bool {
    !letter.is_alphanumeric() && letter != '_'
}

/// The identifiers in a piece of code.
pub fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(ends_word).filter(|word| word.starts_with(|letter: char| !letter.is_ascii_digit()))
}

fn what_matters(code: &str, shared: &BTreeSet<&str>) -> Option<&'static str> {
    let mut indexed = code.split('[').rev().skip(1).filter_map(|before| before.trim_end().rsplit(ends_word).next());
    if inputs::defines_kernel(code) {
        Some("kernel")
    } else if BARRIER.is_match(code) {
        Some("barrier")
    } else if code.contains("__shared__") || indexed.any(|name| shared.contains(name)) {
        Some("shared access")
    } else {
        None
    }
}
