//! Callers that the proof of a removal did not see: other files, other kernels, and text that was not compiled.

use std::collections::BTreeSet;

use cufix_frontend::Unit;
use cufix_ir::{Callers, Kernel, Op, Place};
use cufix_rewrite::{Definition, Source, words};

use super::barrier::{Barrier, Caller, Run};

/// Whether code that is not in the run can launch the kernel.
pub fn of_kernel(run: &Run, caller: &Caller) -> Callers {
    let (unit, kernel) = (caller.unit, &caller.examined.kernel);
    let name = BTreeSet::from([kernel.plain_name()]);
    let is_in_header = definitions(unit).any(|(source, it)| is_header(unit, source) && it.uses_any(&name));
    let is_in_inactive_text = unit.sources().values().any(|source| {
        let mut naming = source.inactive().into_iter().filter(|it| words(&it.code).any(|word| name.contains(word)));
        naming.any(|it| !run.is_compiled(unit, source, it.lines.start))
    });
    let is_open = run.exports(caller.unit_index).is_none_or(|it| {
        !it.has_main && it.functions.iter().any(|at| (&at.path, at.line) == (&kernel.place.path, kernel.place.line))
    });
    let is_own = unit.sources().get(&kernel.place.path).is_some_and(|source| !is_header(unit, source));
    if is_own && !is_in_header && !is_in_inactive_text && !is_open { Callers::Seen } else { Callers::Any }
}

/// What must hold of the callers that were not analysed for the barrier to go, as a clause.
pub fn premise(run: &Run, barrier: &Barrier) -> Option<String> {
    let readers = (0..run.units.len()).filter(|&at| run.units[at].unit.sources().contains_key(&barrier.place.path));
    { readers }.find_map(|index| unexamined_kernel(run, index, &barrier.place).or_else(|| by_text(run, index, barrier)))
}

fn not_analysed(name: &str) -> String {
    format!("`{name}`, which was not analysed, does not need it")
}

fn unexamined_kernel(run: &Run, index: usize, place: &Place) -> Option<String> {
    let crate::Analysed { unit, kernels } = run.units[index];
    let is_other = |symbol: &str, _: &str| kernels.iter().all(|it| it.kernel.symbol != symbol);
    let Ok(others) = unit.kernels(&is_other) else { return Some(not_analysed(&unit.path.display().to_string())) };
    let runs_it = |kernel: &&Kernel| {
        kernel.insts().any(|(id, inst)| matches!(inst.op, Op::Barrier(_)) && kernel.place_of(id) == place)
    };
    others.iter().find(runs_it).map(|kernel| not_analysed(&kernel.name))
}

/// Follows the name of the barrier's function up to the kernels. Code that was not compiled has only its text.
fn by_text(run: &Run, index: usize, barrier: &Barrier) -> Option<String> {
    let unit = run.units[index].unit;
    let holds = |source: &Source, it: &Definition, at: &Place| source.path == at.path && it.lines.contains(&at.line);
    let is_user = |source: &Source, it: &Definition| {
        barrier.uses.iter().any(|used| holds(source, it, &run.kernels[used.kernel].examined.kernel.place))
    };
    let mut work = Vec::from_iter(definitions(unit).filter(|(source, it)| holds(source, it, &barrier.place)));
    if work.is_empty() {
        return Some("no other code runs it, since the text around it could not be parsed".to_owned());
    }
    let mut names = BTreeSet::new();
    while let Some((source, definition)) = work.pop() {
        let name = definition.names.first().map_or("the code around it", String::as_str);
        let is_kernel = || source.kernel_definitions().iter().any(|it| definition.lines.contains(&it.line));
        let is_exported =
            || run.exports(index).is_none_or(|it| it.functions.iter().any(|at| holds(source, definition, at)));
        if !definition.is_active {
            if run.is_compiled(unit, source, *definition.lines.start()) {
                continue;
            }
            let place = Place { path: source.path.clone(), line: *definition.lines.start(), column: 1 };
            return Some(format!("no build needs it with the inactive text at {place}"));
        } else if is_user(source, definition) {
            continue;
        } else if is_kernel() {
            return Some(not_analysed(name));
        } else if is_header(unit, source) {
            return Some("no other caller of this header's function needs it".to_owned());
        } else if is_exported() {
            return Some(format!("no other file calls `{name}`; declare it `static` if none may"));
        }
        let new = BTreeSet::from_iter(definition.names.iter().map(String::as_str).filter(|&it| names.insert(it)));
        work.extend(definitions(unit).filter(|(_, it)| it.uses_any(&new)));
    }
    None
}

pub fn definitions(unit: &Unit) -> impl Iterator<Item = (&Source, &Definition)> {
    unit.sources().values().flat_map(|source| source.definitions().iter().map(move |it| (&**source, it)))
}

/// Whether other files may include it.
pub fn is_header(unit: &Unit, source: &Source) -> bool {
    source.path != unit.path || source.path.extension() != Some("cu".as_ref())
}
