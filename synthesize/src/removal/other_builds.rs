//! Compiles the arms of an `#if` that the run's builds left out, so that a removal can be proved in those too.
//!
//! Each arm is forced in every build so far, which gives all the combinations. Directives with the same test go
//! together. An arm that does not compile, or one too many, leaves the removal a note.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use cufix_detect::Exploration;
use cufix_frontend::Unit;
use cufix_ir::{Kernel, LaunchFacts, Location, Preconditions};
use cufix_rewrite::{Conditional, Source};
use rayon::prelude::*;

use super::builds;
use super::candidates::{Candidate, Candidates};
use crate::analysis::{AnalysedUnit, KernelAnalysis};
use crate::draft::Draft;
use crate::reasons::{NotProved, ProofStatus, RemovalAssumption};
use crate::recompile::recompile;

/// For one file, beyond those of the run.
const MOST_BUILDS: usize = 7;

/// A conditional, by its file and first line.
type Directive = (Arc<Path>, u32);
/// The index of the arm to take in each conditional, or `None` for no arm.
type Arms = BTreeMap<Directive, Option<usize>>;

pub struct OtherBuild {
    /// Which of the file's builds in the run it started from, and what was forced there.
    origin: (usize, Arms),
    unit: Unit,
    kernels: Vec<KernelAnalysis>,
}

impl OtherBuild {
    pub fn analysed(&self) -> AnalysedUnit<'_> {
        AnalysedUnit { unit: &self.unit, kernels: &self.kernels }
    }
}

/// The builds that the removal of these barriers lacks.
pub fn compile(candidates: &Candidates, barriers: &[&Candidate]) -> Vec<OtherBuild> {
    let places = BTreeSet::from_iter(barriers.iter().map(|it| &it.place));
    let copies = barriers.iter().flat_map(|it| &it.copies);
    let files = BTreeSet::from_iter(copies.map(|it| &candidates.kernels[it.kernel].unit.path));
    files.into_par_iter().flat_map_iter(|file| of_file(candidates, file, &places)).collect()
}

fn of_file(candidates: &Candidates, file: &Path, places: &BTreeSet<&Location>) -> Vec<OtherBuild> {
    let own = Vec::from_iter(candidates.units.iter().copied().filter(|it| *it.unit.path == *file));
    let (mut others, mut tried) = (Vec::<OtherBuild>::new(), BTreeSet::new());
    loop {
        let units = Vec::from_iter(own.iter().copied().chain(others.iter().map(OtherBuild::analysed)));
        let all = Candidates::new(candidates.project, &units, &|place| places.contains(place));
        let mut lacking = all.barriers.iter().filter_map(|it| arms_for(&units, &builds::assumption(&all, it)?));
        let Some(arms) = lacking.find(|arms| tried.insert(arms.clone())) else { return others };

        let origins = (0..own.len()).map(|at| (at, Arms::new())).chain(others.iter().map(|it| it.origin.clone()));
        let mut next = BTreeMap::new();
        for ((start, mut forced), &from) in origins.zip(&units) {
            let draft = forcing(from.unit, &arms);
            forced.extend(arms.clone());
            if !draft.is_empty() && others.iter().all(|it| it.origin != (start, forced.clone())) {
                next.entry((start, forced)).or_insert((from, draft));
            }
        }
        if others.len() + next.len() <= MOST_BUILDS {
            let build = |(origin, (from, draft))| build(candidates, from, &draft, origin, places);
            let built: Option<Vec<OtherBuild>> = next.into_iter().map(build).collect();
            others.extend(built.into_iter().flatten());
        }
    }
}

/// The arm that an assumption is about, in its conditional and in all that have the same test and took the same arm.
fn arms_for(units: &[AnalysedUnit], assumption: &RemovalAssumption) -> Option<Arms> {
    units.iter().find_map(|AnalysedUnit { unit, .. }| {
        let (source, conditional, arm) = match assumption {
            RemovalAssumption::InactiveText(text) => {
                let source = unit.sources().get(&text.path)?;
                let arm = |it: &Conditional| it.arms.iter().position(|lines| lines.contains(&text.line));
                let around = source.conditionals().into_iter().filter_map(|it| Some((arm(&it)?, it)));
                let (arm, innermost) = around.max_by_key(|(_, it)| it.line)?;
                (source, innermost, Some(arm))
            }
            RemovalAssumption::ActiveText(directive) => {
                let source = unit.sources().get(&directive.path)?;
                let conditional = source.conditionals().into_iter().find(|it| it.line == directive.line)?;
                let last = conditional.has_else.then(|| conditional.arms.len() - 1);
                (source, conditional, last)
            }
            _ => return None,
        };
        let key =
            |source: &Source, it: &Conditional| (String::from_iter(it.tests.split_whitespace()), source.arm_taken(it));
        let wanted = key(source, &conditional);
        let alike = conditionals(unit).filter(|(source, it)| key(source, it) == wanted);
        Some(alike.map(|(source, it)| ((source.path.clone(), it.line), arm)).collect())
    })
}

fn conditionals(unit: &Unit) -> impl Iterator<Item = (&Source, Conditional)> {
    unit.sources().values().flat_map(|source| source.conditionals().into_iter().map(move |it| (&**source, it)))
}

fn forcing(unit: &Unit, arms: &Arms) -> Draft {
    Draft::default().edited(conditionals(unit).flat_map(|(source, it)| {
        let arm = arms.get(&(source.path.clone(), it.line)).filter(|&&arm| arm != source.arm_taken(&it));
        arm.map(|&arm| source.force_arm(&it, arm)).into_iter().flatten().map(move |edit| (source, edit))
    }))
}

/// It has the kernels that run one of `places`. `None` unless each of those in `from` is still there.
fn build(
    candidates: &Candidates,
    from: AnalysedUnit,
    draft: &Draft,
    origin: (usize, Arms),
    places: &BTreeSet<&Location>,
) -> Option<OtherBuild> {
    let runs_one = |kernel: &&Kernel| kernel.insts().any(|(id, _)| places.contains(kernel.location_of(id)));
    let old = Vec::from_iter(from.kernels.iter().map(|it| &it.kernel).filter(runs_one));
    let unit = recompile(candidates.compiler, from.unit, draft).ok()?;
    let kernels = unit.kernels(&|_, name| old.iter().any(|it| name.contains(it.plain_name()))).ok()?;
    let kernels = Vec::from_iter(kernels.into_iter().filter_map(|it| with_launches(it, from)));
    let is_there = |old: &&Kernel| kernels.iter().any(|it| it.kernel.location == old.location);
    old.iter().all(is_there).then_some(OtherBuild { origin, unit, kernels })
}

/// The kernel with the launches of the one that it takes the place of. It is not searched.
fn with_launches(kernel: Kernel, from: AnalysedUnit) -> Option<KernelAnalysis> {
    let types = |kernel: &Kernel| Vec::from_iter(kernel.params.iter().map(|it| (it.ty, it.position)));
    let alike = from.kernels.iter().filter(|it| it.kernel.location == kernel.location);
    let alike = Vec::from_iter(alike.filter(|it| types(&it.kernel) == types(&kernel)));
    let same = alike.iter().find(|it| it.kernel.symbol == kernel.symbol);
    let old = same.map_or(&alike[..], std::slice::from_ref).iter().flat_map(|it| &it.facts);
    // A `requires`, an `assert` or a launch bound may be absent from this build, or name a macro that differs in it.
    let bare =
        |it: &LaunchFacts| LaunchFacts { guards: Vec::new(), preconditions: Preconditions::default(), ..it.clone() };
    let facts = Vec::from_iter(old.map(bare));
    let proof = ProofStatus::Unproved(NotProved::SearchOnly);
    (!facts.is_empty()).then(|| KernelAnalysis { kernel, facts, exploration: Exploration::default(), proof })
}
