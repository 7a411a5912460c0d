//! Kernels that are in the source and have no IR.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use cufix_frontend::Unit;
use cufix_rewrite::KernelDefinition;

use super::{compile_errors, inactive};
use crate::pipeline::unit::LoweredUnit;
use crate::project::kernel_name;
use crate::report::{self, Line};

pub struct MissingKernel {
    /// Its status is `incomplete`.
    pub entry: report::Kernel,
    /// Whether it lacks code only because nothing uses it, with no compile error that could hide a use.
    pub is_unused: bool,
}

/// The entries of [`find`].
pub fn kernels(units: &[LoweredUnit], wanted: &[String]) -> Vec<report::Kernel> {
    find(units, wanted).into_iter().map(|missing| missing.entry).collect()
}

/// The kernels that are in the text, but that no file of the run gave code for, or that one build could not compile.
pub fn find(units: &[LoweredUnit], wanted: &[String]) -> Vec<MissingKernel> {
    let mut with_code: BTreeMap<(&Arc<Path>, u32), Vec<&Unit>> = BTreeMap::new();
    for LoweredUnit { unit, kernels, .. } in units {
        kernels.iter().for_each(|it| with_code.entry((&it.location.path, it.location.line)).or_default().push(unit));
    }
    let mut missing = Vec::new();
    for LoweredUnit { unit, .. } in units {
        let possibly_used = LazyCell::new(|| possibly_used(unit));
        for (path, source) in unit.sources() {
            let mut definitions = source.kernel_definitions();
            // Add the kernels that a macro writes, and those that tree-sitter cannot read.
            let heads = unit.kernel_heads().iter().filter(|head| head.path == *path);
            let others = heads.filter(|head| definitions.iter().all(|known| !known.lines.contains(&head.line)));
            let has_code =
                |name: &str| units.iter().flat_map(|it| &it.names).any(|it| kernel_name::matches(name, "", it));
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
                let compiled_in = Vec::from_iter(with_code.range(lines).flat_map(|(_, compiled_in)| compiled_in));
                let is_broken =
                    compile_errors::errors(unit).any(|(at, _)| at.path == *path && definition.lines.contains(&at.line));
                let fails_only_here = is_broken && compiled_in.iter().all(|other| !std::ptr::eq(**other, unit));
                if kernel_name::is_selected(wanted, "", &definition.name)
                    && (index >= listed || compiled_in.is_empty() || fails_only_here)
                {
                    let reason = why_no_code(unit, path, &definition);
                    let at = Line { path: path.clone(), line: definition.line };
                    let is_unused = !is_broken
                        && !inactive::identifiers(&definition.name)
                            .last()
                            .is_some_and(|name| possibly_used.contains(name));
                    missing.push(MissingKernel {
                        entry: report::Kernel::incomplete(definition.name, at, reason),
                        is_unused,
                    });
                }
            }
        }
    }
    missing
}

/// The names that code which did not compile may use, directly or through a template: any that the unit spells twice.
fn possibly_used(unit: &Unit) -> BTreeSet<String> {
    if compile_errors::errors(unit).next().is_none() && unit.host_failure.is_none() {
        return BTreeSet::new();
    }
    let texts = Vec::from_iter(unit.sources().values().map(|source| String::from_utf8_lossy(&source.text.bytes)));
    let mut seen = BTreeSet::new();
    texts
        .iter()
        .flat_map(|text| inactive::identifiers(text))
        .filter(|&name| !seen.insert(name))
        .map(str::to_owned)
        .collect()
}

fn why_no_code(unit: &Unit, path: &Arc<Path>, definition: &KernelDefinition) -> String {
    match compile_errors::errors(unit).find(|(place, _)| place.path == *path && definition.lines.contains(&place.line))
    {
        Some((place, error)) => compile_errors::does_not_compile(unit, place, error),
        None if definition.is_template => {
            format!("nothing instantiates this template; supply it with --instantiate '{}<...>'", definition.name)
        }
        None => "nothing uses this kernel, so the compiler gave no code for it".to_owned(),
    }
}
