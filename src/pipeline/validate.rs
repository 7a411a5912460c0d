//! Checks comments, options and settings against the compiled code. A mistake fails only its own file or kernel.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use cufix_frontend::Sources;

use super::launches::KernelLaunches;
use super::unit::{self, LoweredUnit};
use crate::cli::options::{Check, Common};
use crate::project::annotations::Annotations;
use crate::project::builds::Project;
use crate::project::extracts::is_python;
use crate::project::inputs::Inputs;
use crate::project::kernel_name;

/// The annotations of each unit, and an error for each file with a comment that cannot be read. Such a file has none.
pub fn read_comments(units: &[LoweredUnit]) -> (Vec<Annotations>, BTreeMap<Arc<Path>, String>) {
    let mut bad = BTreeMap::new();
    let each = units.iter().map(|LoweredUnit { unit, .. }| {
        Annotations::read(unit).unwrap_or_else(|_| {
            let error = |file| Annotations::of([file]).err().map(|error| format!("{error:#}"));
            bad.extend(unit.sources().iter().filter_map(|file| Some((file.0.clone(), error(file)?))));
            Annotations::of(unit.sources().iter().filter(|(path, _)| !bad.contains_key(*path))).unwrap_or_default()
        })
    });
    (each.collect(), bad)
}

/// Makes each kernel incomplete whose `requires` does not fit it. Returns the first error.
pub fn check_preconditions(all: &mut [KernelLaunches], annotations: &[Annotations]) -> Option<String> {
    let mut first = None;
    for KernelLaunches { unit, kernel, configs } in all {
        let Some(mut facts) = configs.iter().flatten().next().map(|config| config.facts.clone()) else { continue };
        if let Err(error) = annotations[*unit].requires(kernel).try_for_each(|it| it.add_conditions(kernel, &mut facts))
        {
            first.get_or_insert(format!("{error:#}"));
            *configs = Err(format!("{error:#}"));
        }
    }
    first
}

fn names_kernel(wanted: &str, units: &[LoweredUnit]) -> bool {
    units.iter().any(|LoweredUnit { unit, kernels, names, .. }| {
        let mut names = names.iter().chain(unit.kernel_heads().iter().map(|head| &head.name));
        names.any(|name| kernel_name::matches(wanted, "", name)) || kernels.iter().any(|kernel| kernel.symbol == wanted)
    })
}

/// An error for each `--kernel` and `--instantiate` that matches nothing, so that a typo cannot make a run pass.
pub fn unmatched_options(check: &Check, common: &Common, units: &[LoweredUnit]) -> BTreeSet<String> {
    let kernels = check.kernel.iter().filter(|wanted| !names_kernel(wanted, units));
    let templates = common.build.instantiate.iter().filter_map(|it| it.split('<').next()?.rsplit("::").next());
    let templates = templates.filter(|name| !names_kernel(name, units));
    let templates = templates.map(|name| format!("--instantiate: no kernel template is named `{name}`"));
    kernels.map(|name| format!("no kernel is named `{name}`")).chain(templates).collect()
}

/// A warning for each `[[launch]]` that matches nothing. It is no error, since macros may leave the kernel out.
pub fn unmatched_launches(check: &Check, project: &Project, units: &[LoweredUnit]) -> Vec<String> {
    let launches = project.settings_within(&check.paths).flat_map(|settings| &settings.launches);
    let unmatched = launches.filter(|(wanted, _)| !names_kernel(wanted, units));
    unmatched.map(|(wanted, launch)| format!("{}: {}", launch.origin(), unit::no_such_kernel(wanted, units))).collect()
}

/// A warning for each C++ or Python file with a kernel that the run did not read.
pub fn skipped_cpp<'a>(inputs: &'a Inputs, read: &'a Sources) -> impl Iterator<Item = String> {
    inputs.skipped_cpp.iter().filter(|path| !read.contains_key(*path)).map(|path| {
        let other_remedy = if is_python(path) { "" } else { ", or give its build with -p" };
        format!("{} seems to define a kernel and was not analysed; name it{other_remedy}", path.display())
    })
}
