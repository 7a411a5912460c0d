//! Comments, options and settings that cannot mean what the user wanted. Each costs no more than it has to.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use cufix_frontend::Sources;

use crate::annotations::Annotations;
use crate::inputs::Inputs;
use crate::launches::Launched;
use crate::options::{Check, Common};
use crate::project::Project;
use crate::units::{self, Lowered};

/// The comments of each unit, but for the files with one that cannot be read. Those come with the complaint.
pub fn read_comments(units: &[Lowered]) -> (Vec<Annotations>, BTreeMap<Arc<Path>, String>) {
    let mut bad = BTreeMap::new();
    let each = units.iter().map(|Lowered { unit, .. }| {
        Annotations::read(unit).unwrap_or_else(|_| {
            let fault = |file| Annotations::of([file]).err().map(|error| format!("{error:#}"));
            bad.extend(unit.sources().iter().filter_map(|file| Some((file.0.clone(), fault(file)?))));
            Annotations::of(unit.sources().iter().filter(|(path, _)| !bad.contains_key(*path))).unwrap_or_default()
        })
    });
    (each.collect(), bad)
}

/// Makes each kernel incomplete whose `requires` does not fit it. Gives the first complaint.
pub fn refuse_bad_requires(all: &mut [Launched], annotations: &[Annotations]) -> Option<String> {
    let mut first = None;
    for Launched { unit, kernel, ways } in all {
        let Some(mut facts) = ways.iter().flatten().next().map(|way| way.facts.clone()) else { continue };
        if let Err(error) = annotations[*unit].requires(kernel).try_for_each(|it| it.add_conditions(kernel, &mut facts))
        {
            first.get_or_insert(format!("{error:#}"));
            *ways = Err(format!("{error:#}"));
        }
    }
    first
}

fn names_kernel(wanted: &str, units: &[Lowered]) -> bool {
    units.iter().any(|Lowered { unit, kernels, names, .. }| {
        let mut names = names.iter().chain(unit.kernel_heads().iter().map(|head| &head.name));
        names.any(|name| units::is_named(wanted, "", name)) || kernels.iter().any(|kernel| kernel.symbol == wanted)
    })
}

/// A complaint for each `--kernel` and `--instantiate` that fits nothing. The run must not pass for such a slip.
pub fn unmatched_options(check: &Check, common: &Common, units: &[Lowered]) -> BTreeSet<String> {
    let kernels = check.kernel.iter().filter(|wanted| !names_kernel(wanted, units));
    let templates = common.build.instantiate.iter().filter_map(|it| it.split('<').next()?.rsplit("::").next());
    let templates = templates.filter(|name| !names_kernel(name, units));
    let templates = templates.map(|name| format!("--instantiate: no kernel template is named `{name}`"));
    kernels.map(|name| format!("no kernel is named `{name}`")).chain(templates).collect()
}

/// Only warnings: the kernel may be one that this build's macros leave out.
pub fn unmatched_launches(check: &Check, project: &Project, units: &[Lowered]) -> Vec<String> {
    let launches = project.settings_within(&check.paths).flat_map(|settings| &settings.launches);
    let unmatched = launches.filter(|(wanted, _)| !names_kernel(wanted, units));
    unmatched.map(|(wanted, launch)| format!("{}: {}", launch.origin, units::no_such_kernel(wanted, units))).collect()
}

pub fn passed_over<'a>(inputs: &'a Inputs, read: &'a Sources) -> impl Iterator<Item = String> {
    inputs.passed_over.iter().filter(|path| !read.contains_key(*path)).map(|path| {
        format!("{} seems to define a kernel and was not analysed; name it, or give its build with -p", path.display())
    })
}
