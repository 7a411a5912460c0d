//! The kernels that a run examines, each with every way in which it is launched.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::hash::{BuildHasher, RandomState};

use anyhow::{Result, bail};
use cufix_frontend::{Hosts, Unit};
use cufix_ir::{Kernel, LaunchFacts};

use crate::annotations::Annotations;
use crate::options::{Check, Common};
use crate::overrides::{ArgValue, Override, Way};
use crate::project::Project;
use crate::units::{self, Lowered};
use crate::{arguments, supervisor, work};

pub struct Launched {
    /// An index into the run's units.
    pub unit: usize,
    pub kernel: Kernel,
    /// Never empty. The error says why there is none.
    pub ways: Result<Vec<Way>, String>,
}

/// Takes the kernels out of `units`, with what the host code says about each.
pub fn infer(units: &mut [Lowered]) -> Vec<Launched> {
    let kernels: Vec<Vec<Kernel>> = units.iter_mut().map(|lowered| std::mem::take(&mut lowered.kernels)).collect();
    // Callers count only within one build.
    let mut builds: BTreeMap<_, Vec<&Unit>> = BTreeMap::new();
    units.iter().for_each(|lowered| builds.entry(lowered.variant.program()).or_default().push(&lowered.unit));
    let hosts: BTreeMap<_, _> =
        builds.iter().map(|(&variant, units)| (variant, work::contained(|| Hosts::new(units)))).collect();
    let by_unit = work::each("reading launches", kernels.into_iter().enumerate().collect(), |(unit, kernels)| {
        let read = |hosts: &Hosts| {
            supervisor::guarded(("launches", &units[unit].unit.path), || hosts.launches(&units[unit].unit, &kernels))
        };
        let launches = hosts[&units[unit].variant.program()].as_ref().map_err(String::clone).and_then(read);
        let way = |facts: &LaunchFacts| Way { facts: facts.clone(), given: Vec::new() };
        let launched = kernels.into_iter().enumerate().map(|(index, kernel)| {
            let ways = launches.as_ref().map(|all| all[index].iter().map(way).collect()).map_err(String::clone);
            Launched { unit, kernel, ways }
        });
        launched.collect::<Vec<_>>()
    });
    by_unit.into_iter().flatten().collect()
}

/// Lays `cufix.toml`, the command line and `requires` over the inferred launches, in that order.
pub fn apply_overrides(
    all: &mut [Launched],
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
    for Launched { unit, kernel, ways } in all {
        let Ok(inferred) = ways else { continue };
        let settings = project.settings(&kernel.place.path)?;
        let listed = settings.launches.iter().filter(|(name, _)| units::is_named(name, &kernel.symbol, &kernel.name));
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
            origin: "the command line".to_owned(),
        };
        let (mut possible, mut broken, mut left_out) = (Vec::<Way>::new(), None, None);
        for (way, setting) in inferred.iter().flat_map(|way| listed.iter().map(move |setting| (way, *setting))) {
            let mut way = way.clone();
            for layer in setting.into_iter().chain([&command_line]) {
                layer.set_values(kernel, &mut way)?;
            }
            for layer in setting.into_iter().chain(annotations[*unit].requires(kernel)) {
                layer.add_conditions(kernel, &mut way.facts)?;
            }
            match way.broken_condition() {
                Some(origin) => {
                    broken = Some(format!("no launch meets the condition ({origin})"));
                    left_out = left_out.or(way.facts.demands.broken);
                }
                None if possible.contains(&way) => {}
                None => possible.push(way),
            }
        }
        if let Some((way, left_out)) = possible.first_mut().zip(left_out) {
            way.facts.demands.broken = Some(left_out);
        }
        *ways = broken.filter(|_| possible.is_empty()).map_or(Ok(possible), Err);
    }
    Ok(())
}

/// A kernel in a header is compiled once for each file that includes it. A copy is kept if its code or its
/// launches differ, but not if another file launches the kernel and this one does not.
pub fn drop_copies(all: &mut Vec<Launched>, units: &[Lowered]) {
    let identity = |launched: &Launched| {
        (launched.kernel.place.clone(), launched.kernel.name.clone(), units[launched.unit].variant.program())
    };
    let is_launched = |launched: &Launched| launched.ways.iter().flatten().any(|way| way.facts.place.is_some());
    let (mut launchers, file) = (BTreeMap::<_, BTreeSet<_>>::new(), |it: &Launched| &units[it.unit].unit.path);
    all.iter()
        .filter(|it| is_launched(it))
        .for_each(|it| _ = launchers.entry(identity(it)).or_default().insert(file(it)));
    all.retain(|it| launchers.get(&identity(it)).is_none_or(|files| files.contains(file(it))));

    let mut seen = BTreeSet::new();
    let repeated: BTreeSet<_> = all.iter().map(identity).filter(|identity| !seen.insert(identity.clone())).collect();
    let (mut contents, hasher) = (HashSet::new(), RandomState::new());
    all.retain(|launched @ Launched { kernel, ways, .. }| {
        let code = || hasher.hash_one(format!("{:?}", (&kernel.blocks, &kernel.objects, &kernel.params)));
        let facts = || ways.iter().flatten().map(|way| way.facts.clone()).collect::<Vec<_>>();
        !repeated.contains(&identity(launched)) || contents.insert((identity(launched), code(), facts()))
    });
}
