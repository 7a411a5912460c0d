//! The final check: the patched text is compiled afresh, searched, and compared with the original's lockstep run.

use std::collections::{BTreeMap, BTreeSet};

use cufix_detect::{Exploration, Finding, Rule, SearchOptions, same_results, search};
use cufix_frontend::{CompileError, Compiler, Unit};
use cufix_ir::Kernel;
use rayon::prelude::*;

use super::lanes::stranded;
use super::stage::{recompile, same_kernels};
use super::subject::Subject;
use crate::draft::Draft;
use crate::{Analysed, Examined, Memo, Options, Verdict};

/// How many inputs the results are compared on. Those that showed errors come first.
const COMPARED_INPUTS: usize = 12;

#[derive(Default)]
pub struct Checked {
    pub units: BTreeMap<usize, Unit>,
    /// By subject, for those whose code the patch changes.
    pub kernels: BTreeMap<usize, Examined>,
    pub faults: Vec<Fault>,
}

pub struct Fault {
    pub subject: usize,
    pub origins: BTreeSet<usize>,
    pub why: String,
    /// It may go if the threads that `return` are left to do so.
    pub needs_exits: bool,
}

pub fn check(
    compiler: &Compiler,
    units: &[Analysed],
    subjects: &[Subject],
    draft: &Draft,
    options: &Options,
) -> Result<Checked, CompileError> {
    let changed: Vec<usize> = (0..subjects.len()).filter(|&id| subjects[id].is_changed_by(draft)).collect();
    let mut checked = Checked::default();
    let mut patched: Vec<(usize, Kernel)> = Vec::new();
    for index in changed.iter().map(|&id| subjects[id].unit).collect::<BTreeSet<_>>() {
        let unit = recompile(compiler, units[index].unit, draft)?;
        let own = || changed.iter().copied().filter(|&id| subjects[id].unit == index && subjects[id].index.is_some());
        patched.extend(
            own().zip(same_kernels(&unit, &own().map(|id| &subjects[id].examined.kernel).collect::<Vec<_>>())?),
        );
        checked.units.insert(index, unit);
    }
    let memo = Memo::new(compiler);
    let judge = |(id, kernel)| (id, judge(memo, id, &subjects[id], kernel, draft, options));
    for (id, (examined, faults)) in patched.into_par_iter().map(judge).collect::<Vec<_>>() {
        checked.kernels.insert(id, examined);
        checked.faults.extend(faults);
    }
    Ok(checked)
}

fn judge(
    memo: Memo,
    id: usize,
    subject: &Subject,
    kernel: Kernel,
    draft: &Draft,
    options: &Options,
) -> (Examined, Vec<Fault>) {
    let (old, is_bystander) = (&*subject.examined, subject.targets.is_empty());
    let kept = SearchOptions { inputs: subject.inputs.clone(), only_given: true, ..options.search() };
    let mut exploration = search(&kernel, &old.facts, &kept);
    let mut faults = faults_in(id, subject, &kernel, &exploration, draft);
    // Only an input that the original ran to its end can show that the patched kernel does not.
    let could_end = old.exploration.incomplete.is_none() && subject.inputs.iter().any(|input| input.cut_at.is_none());
    let stall = exploration.incomplete.clone().filter(|_| could_end);
    let mut verdict = Verdict::Unproved("the prover did not run on the patched kernel".to_owned());
    if faults.is_empty() && !is_bystander {
        // Exactly what a second run of cufix would do.
        Examined { exploration, verdict, .. } = memo.examine(kernel.clone(), old.facts.clone(), options);
        faults = faults_in(id, subject, &kernel, &exploration, draft);
    }
    if faults.is_empty() {
        let inputs = subject.inputs.par_iter().take(COMPARED_INPUTS);
        let why = match stall {
            Some(why) => Some(format!("`{}` could not be run: {why}", kernel.name)),
            None => (inputs.find_map_first(|input| same_results(&old.kernel, &kernel, input).err()))
                .map(|how| format!("the results of `{}` would change: {how}", kernel.name)),
        };
        faults.extend(why.map(|why| Fault { subject: id, origins: BTreeSet::new(), why, needs_exits: false }));
    }
    if faults.is_empty() {
        faults.extend(newly_stranded(subject, &kernel, draft).map(|line| Fault {
            subject: id,
            origins: BTreeSet::new(),
            why: format!("the warp operation at line {line} would wait for lanes that wait at a barrier"),
            needs_exits: true,
        }));
    }
    (Examined { kernel, facts: old.facts.clone(), exploration, verdict }, faults)
}

/// The line of a warp operation whose absent lanes used to exit.
fn newly_stranded(subject: &Subject, patched: &Kernel, draft: &Draft) -> Option<u32> {
    let inputs = &subject.inputs[..subject.inputs.len().min(COMPARED_INPUTS)];
    let now = Some(stranded(patched, inputs)).filter(|now| !now.is_empty())?;
    let before = stranded(&subject.examined.kernel, inputs);
    let new = now.iter().find(|place| !before.iter().any(|old| draft.descends_from(place, old)))?;
    Some(draft.original_line(&new.path, new.line))
}

/// The errors of the patched kernel, but for those that the patch does not claim to mend.
fn faults_in(id: usize, subject: &Subject, kernel: &Kernel, exploration: &Exploration, draft: &Draft) -> Vec<Fault> {
    let fault = |origins, why| Fault { subject: id, origins, why, needs_exits: false };
    let is_excused = |index: &usize| subject.findings()[*index].rule.is_error() && !subject.targets.contains(index);
    let remaining = |finding: &Finding| {
        let origins = subject.origins(draft, finding.rule == Rule::DataRace, &finding.places);
        let excused = match finding.rule {
            Rule::OutOfBounds => subject.findings().iter().any(|old| old.rule == Rule::OutOfBounds),
            _ => origins.iter().any(is_excused),
        };
        let line = finding.places.first().map_or(0, |place| draft.original_line(&place.path, place.line));
        (!excused).then(|| fault(origins, format!("`{}` would still have an error near line {line}", kernel.name)))
    };
    exploration.errors().filter_map(remaining).collect()
}
