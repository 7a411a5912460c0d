//! Removes the idle barriers from the repaired text.
//!
//! A barrier that only a repair made idle was misplaced. Its removal completes a move, and is part of that fix.

use std::collections::BTreeMap;

use cufix_frontend::{CompileError, Compiler, Unit};
use cufix_ir::{InstId, Kernel, Location, Op};
use cufix_prove::Pointers;
use cufix_rewrite::Source;
use rayon::prelude::*;

use crate::analysis::{AnalysedUnit, KernelAnalysis};
use crate::draft::Draft;
use crate::options::{Jobs, Options};
use crate::patch::{Exclusions, FindingId, Patch, RedundantBarrier, Resolution};
use crate::query_cache::QueryCache;
use crate::reasons::{Advice, FixSummary, Idleness};
use crate::recompile::{recompile, same_kernels};
use crate::removal;
use crate::repair::Repair;

pub fn prune(
    compiler: &Compiler,
    units: &[AnalysedUnit],
    mut repair: Repair,
    excluded: &Exclusions,
    options: &Options,
) -> Patch {
    let _span = tracing::info_span!("removal").entered();
    let mut redundant = Vec::new();
    let wanted = options.jobs != Jobs::Bugs || !repair.kernels.is_empty();
    // Without every caller in its repaired form, no barrier can be shown idle.
    if let Some(Ok(repaired)) = wanted.then(|| repaired_units(compiler, units, &mut repair)) {
        let current = units
            .iter()
            .enumerate()
            .map(|(index, &old)| repaired.get(&index).map_or(old, |(unit, kernels)| AnalysedUnit { unit, kernels }));
        redundant = remove_idle(compiler, units, &current.collect::<Vec<_>>(), &mut repair, excluded, options);
    }
    Patch { texts: repair.draft.texts(), resolutions: repair.resolutions, redundant }
}

/// The units that the repair changes, with all their kernels.
fn repaired_units(
    compiler: &Compiler,
    units: &[AnalysedUnit],
    repair: &mut Repair,
) -> Result<BTreeMap<usize, (Unit, Vec<KernelAnalysis>)>, CompileError> {
    let mut repaired = BTreeMap::new();
    for (index, old) in units.iter().enumerate().filter(|(_, old)| repair.draft.outdates(old.unit)) {
        let (unit, is_validated) = match repair.units.remove(&index).filter(|unit| !repair.draft.outdates(unit)) {
            Some(unit) => (unit, true),
            None => (recompile(compiler, old.unit, &repair.draft)?, false),
        };
        let is_current = |at: usize| is_validated && repair.kernels.contains_key(&(index, at));
        let known = |at: usize| repair.kernels.get(&(index, at)).unwrap_or(&old.kernels[at]).clone();
        let mut analyses = Vec::from_iter((0..old.kernels.len()).map(known));
        let stale = Vec::from_iter((0..old.kernels.len()).filter(|&at| !is_current(at)));
        let lowered = same_kernels(&unit, &Vec::from_iter(stale.iter().map(|&at| &old.kernels[at].kernel)))?;
        stale.into_iter().zip(lowered).for_each(|(at, kernel)| analyses[at].kernel = kernel);
        repaired.insert(index, (unit, analyses));
    }
    Ok(repaired)
}

/// Edits the repair's draft, and returns the idle barriers that are findings of their own.
fn remove_idle(
    compiler: &Compiler,
    original: &[AnalysedUnit],
    current: &[AnalysedUnit],
    repair: &mut Repair,
    excluded: &Exclusions,
    options: &Options,
) -> Vec<RedundantBarrier> {
    let (draft, cache) = (repair.draft.clone(), QueryCache::new(compiler));
    let source_of = |place: &Location| current.iter().find_map(|it| it.unit.sources().get(&place.path));
    let fixes_at = |place: &Location| -> Vec<FindingId> {
        let fixes = repair
            .resolutions
            .iter()
            .filter(|(_, resolution)| matches!(resolution, Resolution::Fix { .. }))
            .map(|(&id, _)| id);
        fixes.filter(|id| !barriers_at(&current[id.unit].kernels[id.kernel].kernel, place).is_empty()).collect()
    };
    let was_needed = |place: &Location, id: &FindingId| {
        let KernelAnalysis { kernel, facts, .. } = &original[id.unit].kernels[id.kernel];
        let pointers = if options.unsafe_fixes { Pointers::Distinct } else { Pointers::MayOverlap };
        draft
            .original(place)
            .is_none_or(|old| !cache.idle(kernel, facts, &barriers_at(kernel, &old), pointers).is_proved())
    };

    let is_excluded = |place: &Location| draft.original(place).is_some_and(|old| (excluded.barriers)(&old));
    let candidate =
        |place: &Location| !is_excluded(place) && (options.jobs != Jobs::Bugs || !fixes_at(place).is_empty());
    let (mut reported, mut moved, mut edits) = (Vec::new(), Vec::new(), Vec::new());
    for idle in removal::idle_barriers(compiler, current, &candidate, options) {
        let (fixes, is_weakened) = (fixes_at(&idle.place), matches!(idle.message, Idleness::WithinWarps(_)));
        // A repair has chosen its kernel's barriers already.
        if is_weakened && !fixes.is_empty() {
            continue;
        }
        let change = if is_weakened { Source::weaken_barrier } else { Source::remove_barrier };
        let summary = if is_weakened { FixSummary::weakening } else { FixSummary::removal };
        let edit = source_of(&idle.place)
            .filter(|_| matches!(idle.resolution, Resolution::Fix { .. }))
            .and_then(|source| Some((&**source, change(source, source.offset_of(&idle.place))?)));
        if fixes.first().is_some_and(|id| was_needed(&idle.place, id)) {
            let line = draft.original_line(&idle.place.path, idle.place.line);
            moved.extend(fixes.into_iter().filter(|_| edit.is_some()).map(|id| (id, line)));
            edits.extend(edit);
        } else if let Some(place) = draft.original(&idle.place).filter(|_| options.jobs != Jobs::Bugs) {
            let resolution = match idle.resolution {
                Resolution::Fix { .. } if edit.is_none() => Resolution::Suggestion(Advice::NotAStatement),
                Resolution::Fix { evidence, .. } => Resolution::Fix { summary: summary(&place), evidence },
                resolution => resolution,
            };
            reported.push(RedundantBarrier { place, resolution, ..idle });
            edits.extend(edit);
        }
    }

    let pruned = draft.edited(edits);
    match first_failure(compiler, current, &pruned) {
        None => {
            repair.draft = pruned;
            for (id, line) in moved {
                if let Some(Resolution::Fix { summary, .. }) = repair.resolutions.get_mut(&id) {
                    summary.made_idle.push(line);
                }
            }
        }
        Some(error) => {
            for idle in reported.iter_mut().filter(|idle| matches!(idle.resolution, Resolution::Fix { .. })) {
                idle.resolution = Resolution::Suggestion(Advice::RemovalDidNotCompile(error.to_string()));
            }
        }
    }
    reported
}

fn first_failure(compiler: &Compiler, units: &[AnalysedUnit], draft: &Draft) -> Option<CompileError> {
    units.par_iter().filter(|it| draft.outdates(it.unit)).find_map_first(|it| recompile(compiler, it.unit, draft).err())
}

fn barriers_at(kernel: &Kernel, place: &Location) -> Vec<InstId> {
    let barriers = kernel.insts().filter(|(_, inst)| matches!(inst.op, Op::Barrier(..))).map(|(id, _)| id);
    barriers.filter(|&id| kernel.location_of(id) == place).collect()
}
