//! The `#if` branches that no build of the run compiled.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Arc, LazyLock};

use cufix_ir::Space;
use cufix_rewrite::Source;
use regex::Regex;

use crate::pipeline::unit::LoweredUnit;
use crate::project::inputs;
use crate::report::left_out::InactiveContent;
use crate::report::{Inactive, Line};

static BARRIER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"__syncthreads|__syncwarp|(\.|::)\s*sync\s*\(|\b(bar|barrier)\.(sync|arrive)").expect("a fixed pattern")
});

/// A branch of an `#if` that was left out.
pub struct InactiveBranch<'a> {
    pub source: &'a Source,
    pub text: cufix_rewrite::Inactive,
    /// Each directive from the `#if` to the one that opens the branch, with its line.
    pub conditions: Vec<(u32, String)>,
}

impl InactiveBranch<'_> {
    /// The macros that its conditions test. With none, as in `#if 0`, no build has it.
    pub fn macros(&self) -> Vec<&str> {
        let tested = self.conditions.iter().flat_map(|(_, directive)| identifiers(directive).skip(1));
        Vec::from_iter(tested.filter(|word| !["defined", "true", "false"].contains(word)).collect::<BTreeSet<_>>())
    }

    /// The option that would bring the branch into a build.
    pub fn remedy(&self) -> String {
        let is_plain = |(_, text): &(u32, String)| !text.contains(['!', '=', '<', '>']) && !text.contains("ifndef");
        match &self.macros()[..] {
            all if all.iter().any(|name| is_set_by_arch(name)) => "another --arch may bring it in".to_owned(),
            [name] if self.conditions.len() == 1 && self.conditions.iter().all(is_plain) => {
                format!("-D {name} brings it in")
            }
            all => format!("set {} otherwise, with -D or `-- -U`", all.join(" or ")),
        }
    }
}

fn is_set_by_arch(name: &str) -> bool {
    ["__CUDA_ARCH__", "__HIPCC__", "__HIP__"].contains(&name)
        || ["__gfx", "__GFX", "__AMDGCN", "__HIP_PLATFORM_"].iter().any(|start| name.starts_with(start))
}

/// The branches that every file of the run left out.
pub fn branches(units: &[LoweredUnit]) -> Vec<InactiveBranch<'_>> {
    let mut copies: BTreeMap<&Arc<Path>, Vec<&Arc<Source>>> = BTreeMap::new();
    units.iter().flat_map(|it| it.unit.sources()).for_each(|(path, copy)| copies.entry(path).or_default().push(copy));
    let mut found = Vec::new();
    for copies in copies.into_values() {
        let each: Vec<Vec<cufix_rewrite::Inactive>> = copies.iter().map(|copy| copy.inactive()).collect();
        let mut starts = BTreeSet::new();
        for (&source, text) in copies.iter().zip(&each).flat_map(|(copy, own)| own.iter().map(move |it| (copy, it))) {
            let hides = |own: &Vec<cufix_rewrite::Inactive>| own.iter().any(|it| it.lines.contains(&text.lines.start));
            if starts.insert(text.lines.start) && each.iter().all(hides) {
                found.push(InactiveBranch { source, conditions: source.conditions_of(text), text: text.clone() });
            }
        }
    }
    found
}

/// The inactive branches that hold a kernel, a barrier or a shared access.
pub fn report_entries(units: &[LoweredUnit]) -> Vec<Inactive> {
    let objects = units.iter().flat_map(|unit| &unit.kernels).flat_map(|kernel| &kernel.objects);
    let shared: BTreeSet<&str> =
        objects.filter(|object| object.space == Space::Shared).map(|object| object.name.as_str()).collect();
    let entries = branches(units).into_iter().filter_map(|InactiveBranch { source, text, conditions }| {
        Some(Inactive {
            holds: content(&text.code, &shared)?.to_string(),
            start: Line { path: source.path.clone(), line: text.lines.start },
            end_line: text.lines.end - 1,
            condition: Vec::from_iter(conditions.into_iter().map(|(_, directive)| directive)).join(" ... "),
        })
    });
    entries.collect()
}

fn ends_word(letter: char) -> bool {
    !letter.is_alphanumeric() && letter != '_'
}

/// The identifiers in a piece of code.
pub fn identifiers(code: &str) -> impl Iterator<Item = &str> {
    code.split(ends_word).filter(|word| word.starts_with(|letter: char| !letter.is_ascii_digit()))
}

fn content(code: &str, shared: &BTreeSet<&str>) -> Option<InactiveContent> {
    let mut indexed = code.split('[').rev().skip(1).filter_map(|before| before.trim_end().rsplit(ends_word).next());
    if inputs::defines_kernel(code) {
        Some(InactiveContent::Kernel)
    } else if BARRIER.is_match(code) {
        Some(InactiveContent::Barrier)
    } else if code.contains("__shared__") || indexed.any(|name| shared.contains(name)) {
        Some(InactiveContent::SharedAccess)
    } else {
        None
    }
}
