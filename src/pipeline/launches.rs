//! The kernels that a run examines, each with all its launch configurations.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::hash::{BuildHasher, RandomState};

use anyhow::{Result, bail};
use cufix_frontend::{Hosts, Unit};
use cufix_ir::{Kernel, LaunchFacts};

use super::unit::LoweredUnit;
use crate::cli::options::{Check, Common};
use crate::project::annotations::Annotations;
use crate::project::builds::Project;
use crate::project::overrides::{ArgValue, LaunchConfig, Override};
use crate::project::{arguments, kernel_name};
use crate::runtime::{parallel, supervisor};

pub struct KernelLaunches {
    /// An index into the run's units.
    pub unit: usize,
    pub kernel: Kernel,
    /// Never empty. The error says why the kernel has none.
    pub configs: Result<Vec<LaunchConfig>, String>,
}

/// Takes the kernels out of `units`, with what the host code says about each.
pub fn infer(units: &mut [LoweredUnit]) -> Vec<KernelLaunches> {
    let kernels: Vec<Vec<Kernel>> = units.iter_mut().map(|lowered| std::mem::take(&mut lowered.kernels)).collect();
    // Callers count only within one build.
    let mut builds: BTreeMap<_, Vec<&Unit>> = BTreeMap::new();
    units.iter().for_each(|lowered| builds.entry(lowered.variant.program()).or_default().push(&lowered.unit));
    let hosts: BTreeMap<_, _> =
        builds.iter().map(|(&variant, units)| (variant, supervisor::catch_panic(|| Hosts::new(units)))).collect();
    let by_unit = parallel::map("reading launches", kernels.into_iter().enumerate().collect(), |(unit, kernels)| {
        let read = |hosts: &Hosts| {
            supervisor::isolate(("launches", &units[unit].unit.path), || hosts.launches(&units[unit].unit, &kernels))
        };
        let launches = hosts[&units[unit].variant.program()].as_ref().map_err(String::clone).and_then(read);
        let config = |facts: &LaunchFacts| LaunchConfig { facts: facts.clone(), given: Vec::new() };
        let launched = kernels.into_iter().enumerate().map(|(index, kernel)| {
            let configs = launches.as_ref().map(|all| all[index].iter().map(config).collect()).map_err(String::clone);
            KernelLaunches { unit, kernel, configs }
        });
        launched.collect::<Vec<_>>()
    });
    by_unit.into_iter().flatten().collect()
}

/// Lays `cufix.toml`, the command line and `requires` over the inferred launches, in that order.
pub fn apply_overrides(
    all: &mut [KernelLaunches],
    annotations: &[Annotations],
    project: &mut Project,
    (check, common): (&Check, &Common),
) -> Result<()> {
    for arg in &common.args {
        match all {
            [] => {}
            [only] => _ = arguments::require(&only.kernel, &arg.name)?,
            _ if all.iter().any(|launched| arguments::index_of(&launched.kernel, &arg.name).is_some()) => {}
            _ => bail!("--arg: no kernel has a parameter `{}`", arg.name),
        }
    }
    for KernelLaunches { unit, kernel, configs } in all {
        let Ok(inferred) = configs else { continue };
        let settings = project.settings(&kernel.location.path)?;
        let listed =
            settings.launches.iter().filter(|(name, _)| kernel_name::matches(name, &kernel.symbol, &kernel.name));
        let mut listed: Vec<Option<&Override>> = listed.map(|(_, launch)| Some(launch)).collect();
        if listed.is_empty() {
            listed.push(None);
        }
        let own_args = common.args.iter().filter(|arg| arguments::index_of(kernel, &arg.name).is_some());
        let command_line = Override {
            grid: check.grid,
            block: check.block,
            shared: common.shared,
            args: own_args.map(|arg| (arg.name.clone(), ArgValue::Exactly(arg.value.clone()))).collect(),
            requires: Vec::new(),
            location: None,
        };
        let (mut possible, mut unmet, mut violation) = (Vec::<LaunchConfig>::new(), None, None);
        for (config, setting) in inferred.iter().flat_map(|config| listed.iter().map(move |setting| (config, *setting)))
        {
            let mut config = config.clone();
            for layer in setting.into_iter().chain([&command_line]) {
                layer.set_values(kernel, &mut config)?;
            }
            for layer in setting.into_iter().chain(annotations[*unit].requires(kernel)) {
                layer.add_conditions(kernel, &mut config.facts)?;
            }
            match config.broken_condition() {
                Some(origin) => {
                    unmet = Some(format!("no launch meets the condition ({origin})"));
                    violation = violation.or(config.facts.violation().cloned());
                }
                None if possible.contains(&config) => {}
                None => possible.push(config),
            }
        }
        if let Some((config, violation)) = possible.first_mut().zip(violation) {
            config.facts.set_violation(Some(violation));
        }
        *configs = unmet.filter(|_| possible.is_empty()).map_or(Ok(possible), Err);
    }
    Ok(())
}

/// A kernel in a header is compiled once for each file that includes it. A copy is kept if its code or its
/// launches differ, but not if another file launches the kernel and this one does not.
pub fn drop_copies(all: &mut Vec<KernelLaunches>, units: &[LoweredUnit]) {
    let identity = |launched: &KernelLaunches| {
        (launched.kernel.location.clone(), launched.kernel.name.clone(), units[launched.unit].variant.program())
    };
    let is_launched =
        |launched: &KernelLaunches| launched.configs.iter().flatten().any(|config| config.facts.location.is_some());
    let (mut launchers, file) = (BTreeMap::<_, BTreeSet<_>>::new(), |it: &KernelLaunches| &units[it.unit].unit.path);
    all.iter()
        .filter(|it| is_launched(it))
        .for_each(|it| _ = launchers.entry(identity(it)).or_default().insert(file(it)));
    all.retain(|it| launchers.get(&identity(it)).is_none_or(|files| files.contains(file(it))));

    let mut seen = BTreeSet::new();
    let repeated: BTreeSet<_> = all.iter().map(identity).filter(|identity| !seen.insert(identity.clone())).collect();
    let (mut contents, hasher) = (HashSet::new(), RandomState::new());
    all.retain(|launched @ KernelLaunches { kernel, configs, .. }| {
        let code = || hasher.hash_one(format!("{:?}", (&kernel.blocks, &kernel.objects, &kernel.params)));
        let facts = || configs.iter().flatten().map(|config| config.facts.clone()).collect::<Vec<_>>();
        !repeated.contains(&identity(launched)) || contents.insert((identity(launched), code(), facts()))
    });
}
