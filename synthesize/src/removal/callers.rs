//! Callers that the proof of a removal did not cover: other files, other kernels, and code that was not compiled.

use std::collections::BTreeSet;
use std::path::Path;

use cufix_frontend::Unit;
use cufix_ir::{Callers, Kernel, Location, Op};
use cufix_rewrite::{Defines, Source, words};

use super::candidates::{Candidate, Candidates, UnitKernel};
use super::references::{Defined, holds};
use crate::analysis::AnalysedUnit;
use crate::reasons::RemovalAssumption;

/// Whether code that is not in the run can launch the kernel.
pub fn of_kernel(candidates: &Candidates, caller: &UnitKernel) -> Callers {
    let (unit, kernel) = (caller.unit, &caller.analysis.kernel);
    let name = BTreeSet::from([kernel.plain_name()]);
    let references = candidates.references(caller.unit_index);
    let in_headers = references.all().filter(|(source, it)| is_header(unit, source) && it.uses_any(&name));
    let in_headers = Vec::from_iter(in_headers);
    let is_in_inactive_text = unit.sources().values().any(|source| {
        let mut naming = source.inactive().into_iter().filter(|it| words(&it.code).any(|word| name.contains(word)));
        naming.any(|it| !candidates.is_compiled(unit, source, it.lines.start))
    });
    let is_open = candidates.exports(caller.unit_index).is_none_or(|it| {
        !it.has_main
            && it.functions.iter().any(|at| (&at.path, at.line) == (&kernel.location.path, kernel.location.line))
    });
    let is_own = unit.sources().get(&kernel.location.path).is_some_and(|source| !is_header(unit, source));
    // A launcher or a macro in a header would let an includer launch the kernel without naming it.
    let is_private = || {
        in_headers.iter().all(|(_, it)| it.kind != Defines::Macro && it.defines_any(&name))
            && is_private(candidates, caller.unit_index, &kernel.location.path, kernel.plain_name())
    };
    let is_seen = !is_in_inactive_text && (is_own && in_headers.is_empty() && !is_open || is_private());
    if is_seen { Callers::Seen } else { Callers::Any }
}

fn is_private(candidates: &Candidates, index: usize, home: &Path, name: &str) -> bool {
    let has_main = candidates.exports(index).is_some_and(|it| it.has_main);
    candidates.project.is_private(candidates.units[index].unit, has_main, home, name)
}

/// What must hold of the callers that were not analysed for the barrier to go.
pub fn assumption(candidates: &Candidates, barrier: &Candidate) -> Option<RemovalAssumption> {
    let readers =
        (0..candidates.units.len()).filter(|&at| candidates.units[at].unit.sources().contains_key(&barrier.place.path));
    { readers }.find_map(|index| {
        unanalysed_kernel(candidates, index, &barrier.place).or_else(|| uncovered_caller(candidates, index, barrier))
    })
}

fn unanalysed_kernel(candidates: &Candidates, index: usize, place: &Location) -> Option<RemovalAssumption> {
    let AnalysedUnit { unit, kernels } = candidates.units[index];
    let is_other = |symbol: &str, _: &str| kernels.iter().all(|it| it.kernel.symbol != symbol);
    let Ok(others) = unit.kernels(&is_other) else {
        return Some(RemovalAssumption::UnanalysedCaller(unit.path.display().to_string()));
    };
    let runs_it = |kernel: &&Kernel| {
        kernel.insts().any(|(id, inst)| matches!(inst.op, Op::Barrier(..)) && kernel.location_of(id) == place)
    };
    others.iter().find(runs_it).map(|kernel| RemovalAssumption::UnanalysedCaller(kernel.name.clone()))
}

/// Follows the callers of the barrier's function up to the kernels that the proof covers.
fn uncovered_caller(candidates: &Candidates, index: usize, barrier: &Candidate) -> Option<RemovalAssumption> {
    let unit = candidates.units[index].unit;
    let is_covered = |defined @ (source, definition): Defined| match definition.is_active {
        true => {
            barrier.copies.iter().any(|used| holds(defined, &candidates.kernels[used.kernel].analysis.kernel.location))
        }
        false => candidates.is_compiled(unit, source, *definition.lines.start()),
    };
    let callers = candidates.references(index).users(&|it| holds(it, &barrier.place), &is_covered);
    if callers.is_empty() {
        return Some(RemovalAssumption::Unparsed);
    }
    let is_exported =
        |defined: Defined| candidates.exports(index).is_none_or(|it| it.functions.iter().any(|at| holds(defined, at)));
    // A function that no kernel here runs is there for some other file.
    let is_only_for_kernels = |defined @ (source, definition): Defined| {
        let kernels = barrier.copies.iter().map(|used| &candidates.kernels[used.kernel].analysis.kernel);
        let is_plain = |name: &String| words(name).eq([name.as_str()]) && !name.starts_with("operator");
        definition.kind == Defines::Function
            && kernels.flat_map(|it| it.spans.frames()).any(|frame| holds(defined, &frame.location))
            && matches!(&definition.names[..], [name] if is_plain(name) && is_private(candidates, index, &source.path, name))
    };
    callers.into_iter().filter(|&it| !is_covered(it)).find_map(|defined @ (source, definition)| {
        let name = || definition.names.first().map_or("the code around it", String::as_str).to_owned();
        Some(if !definition.is_active {
            RemovalAssumption::InactiveText(line_start(source, *definition.lines.start()))
        } else if source.kernel_definitions().iter().any(|it| definition.lines.contains(&it.line)) {
            RemovalAssumption::UnanalysedCaller(name())
        } else if !is_header(unit, source) && !is_exported(defined) || is_only_for_kernels(defined) {
            return None;
        } else if is_header(unit, source) {
            RemovalAssumption::HeaderFunction
        } else {
            RemovalAssumption::ExportedFunction(name())
        })
    })
}

pub fn line_start(source: &Source, line: u32) -> Location {
    Location { path: source.path.clone(), line, column: 1 }
}

/// Whether other files may include it.
pub fn is_header(unit: &Unit, source: &Source) -> bool {
    source.path != unit.path || source.path.extension().is_none_or(|it| it != "cu" && it != "hip")
}
