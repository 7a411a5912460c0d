//! Takes the idle barriers out of the mended text.
//!
//! A barrier that only a repair made idle was misplaced. Its removal completes a move, and is part of that fix.

use std::collections::BTreeMap;

use cufix_frontend::{CompileError, Compiler, Unit};
use cufix_ir::{InstId, Kernel, Op, Place};
use cufix_prove::Pointers;
use rayon::prelude::*;

use crate::draft::Draft;
use crate::repair::{Repair, recompile, same_kernels};
use crate::{Analysed, Examined, FindingId, Jobs, Memo, Options, Patch, Redundant, Remedy, Spared, removal};

pub fn prune(compiler: &Compiler, units: &[Analysed], mut repair: Repair, spared: &Spared, options: &Options) -> Patch {
    let mut redundant = Vec::new();
    let wanted = options.jobs != Jobs::Bugs || !repair.kernels.is_empty();
    // Without every caller in its mended form, no barrier can be shown idle.
    if let Some(Ok(mended)) = wanted.then(|| mended_units(compiler, units, &mut repair)) {
        let current = units
            .iter()
            .enumerate()
            .map(|(index, &old)| mended.get(&index).map_or(old, |(unit, kernels)| Analysed { unit, kernels }));
        redundant = take_out(compiler, units, &current.collect::<Vec<_>>(), &mut repair, spared, options);
    }
    Patch { texts: repair.draft.texts(), remedies: repair.remedies, redundant }
}

/// The units that the repair changes, with all their kernels.
fn mended_units(
    compiler: &Compiler,
    units: &[Analysed],
    repair: &mut Repair,
) -> Result<BTreeMap<usize, (Unit, Vec<Examined>)>, CompileError> {
    let mut mended = BTreeMap::new();
    for (index, old) in units.iter().enumerate().filter(|(_, old)| repair.draft.outdates(old.unit)) {
        let unit = match repair.units.remove(&index).filter(|unit| !repair.draft.outdates(unit)) {
            Some(unit) => unit,
            None => recompile(compiler, old.unit, &repair.draft)?,
        };
        let kernels = same_kernels(&unit, &old.kernels.iter().map(|examined| &examined.kernel).collect::<Vec<_>>())?;
        let examined = kernels.into_iter().enumerate().map(|(at, kernel)| Examined {
            kernel,
            ..repair.kernels.get(&(index, at)).unwrap_or(&old.kernels[at]).clone()
        });
        mended.insert(index, (unit, examined.collect()));
    }
    Ok(mended)
}

fn take_out(
    compiler: &Compiler,
    original: &[Analysed],
    current: &[Analysed],
    repair: &mut Repair,
    spared: &Spared,
    options: &Options,
) -> Vec<Redundant> {
    let (draft, memo) = (repair.draft.clone(), Memo::new(compiler));
    let source_of = |place: &Place| current.iter().find_map(|it| it.unit.sources().get(&place.path));
    let fixes_at = |place: &Place| -> Vec<FindingId> {
        let fixes =
            repair.remedies.iter().filter(|(_, remedy)| matches!(remedy, Remedy::Fix { .. })).map(|(&id, _)| id);
        fixes.filter(|id| !barriers_at(&current[id.unit].kernels[id.kernel].kernel, place).is_empty()).collect()
    };
    let was_needed = |place: &Place, id: &FindingId| {
        let Examined { kernel, facts, .. } = &original[id.unit].kernels[id.kernel];
        let pointers = if options.unsafe_fixes { Pointers::Distinct } else { Pointers::MayOverlap };
        draft
            .original(place)
            .is_none_or(|old| !memo.idle(kernel, facts, &barriers_at(kernel, &old), pointers).is_proved())
    };

    let is_spared = |place: &Place| draft.original(place).is_some_and(|old| (spared.barriers)(&old));
    let candidate = |place: &Place| !is_spared(place) && (options.jobs != Jobs::Bugs || !fixes_at(place).is_empty());
    let (mut reported, mut moved, mut edits) = (Vec::new(), Vec::new(), Vec::new());
    for idle in removal::idle_barriers(memo, current, &candidate, options) {
        let edit = source_of(&idle.place)
            .filter(|_| matches!(idle.remedy, Remedy::Fix { .. }))
            .and_then(|source| Some((&**source, source.remove_barrier(source.offset_of(&idle.place))?)));
        let fixes = fixes_at(&idle.place);
        if fixes.first().is_some_and(|id| was_needed(&idle.place, id)) {
            let line = draft.original_line(&idle.place.path, idle.place.line);
            moved.extend(fixes.into_iter().filter(|_| edit.is_some()).map(|id| (id, line)));
            edits.extend(edit);
        } else if let Some(place) = draft.original(&idle.place).filter(|_| options.jobs != Jobs::Bugs) {
            let remedy = match idle.remedy {
                Remedy::Fix { .. } if edit.is_none() => Remedy::Suggestion(NOT_A_STATEMENT.to_owned()),
                Remedy::Fix { evidence, .. } if place.line != idle.place.line => {
                    Remedy::Fix { summary: format!("remove the barrier at line {}", place.line), evidence }
                }
                remedy => remedy,
            };
            reported.push(Redundant { place, remedy, ..idle });
            edits.extend(edit);
        }
    }

    let pruned = draft.edited(edits);
    match first_failure(compiler, current, &pruned) {
        None => {
            repair.draft = pruned;
            for (id, line) in moved {
                if let Some(Remedy::Fix { summary, .. }) = repair.remedies.get_mut(&id) {
                    *summary += &format!("; remove the barrier at line {line}, which is then idle");
                }
            }
        }
        Some(error) => {
            for idle in reported.iter_mut().filter(|idle| matches!(idle.remedy, Remedy::Fix { .. })) {
                idle.remedy = Remedy::Suggestion(format!("remove it by hand; the patch did not compile: {error}"));
            }
        }
    }
    reported
}

const NOT_A_STATEMENT: &str = "remove it by hand: it is not a statement of its own";

fn first_failure(compiler: &Compiler, units: &[Analysed], draft: &Draft) -> Option<CompileError> {
    units.par_iter().filter(|it| draft.outdates(it.unit)).find_map_first(|it| recompile(compiler, it.unit, draft).err())
}

fn barriers_at(kernel: &Kernel, place: &Place) -> Vec<InstId> {
    let barriers = kernel.insts().filter(|(_, inst)| matches!(inst.op, Op::Barrier(_))).map(|(id, _)| id);
    barriers.filter(|&id| kernel.place_of(id) == place).collect()
}
