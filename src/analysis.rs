//! One analysis of some files: compile, examine each kernel, make one patch.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use cufix_detect::SearchOptions;
use cufix_frontend::{Compiler, Sources, Unit};
use cufix_ir::{Op, Place};
use cufix_rewrite::unified_diff;
use cufix_synthesize::{
    Analysed, Confidence, Examined, FindingId, Jobs, Memo, Options, Patch, Redundant, Remedy, Spared, Verdict,
};

use crate::annotations::Annotations;
use crate::baseline::Baseline;
use crate::includes::{self, Paths};
use crate::inputs::Inputs;
use crate::launches::Launched;
use crate::options::{Check, Common, Format, Job};
use crate::overrides::{Part, Way};
use crate::project::Project;
use crate::replay::Replay;
use crate::report::{self, FileStatus, Fix, Level, Line, Location, Report, Status, Witness};
use crate::units::{Compiled, Lowered};
use crate::{assumptions, describe, gaps, launches, picture, replay, slips, supervisor, units, unseen, work};

pub struct Request<'a> {
    pub check: &'a Check,
    pub common: &'a Common,
    pub compiler: &'a Compiler,
    pub limits: &'a Limits<'a>,
}

/// What is neither reported nor changed.
pub struct Limits<'a> {
    pub baselines: Vec<Baseline>,
    pub may_change: &'a (dyn Fn(&Path) -> bool + Sync),
    /// A file that fails this is reported as failed, and nothing that it reads is changed.
    pub may_use: &'a (dyn Fn(&Unit) -> Result<(), String> + Sync),
}

impl Default for Limits<'_> {
    fn default() -> Self {
        Limits { baselines: Vec::new(), may_change: &|_| true, may_use: &|_| Ok(()) }
    }
}

pub struct Analysis {
    pub report: Report,
    pub units: Vec<Lowered>,
    /// The block barriers that the kernels run.
    pub barriers: BTreeSet<Line>,
    /// The kernels that are in the text, and that nothing gave code for.
    pub without_code: BTreeSet<Line>,
    /// The files whose kernels were looked for.
    pub seen: Paths,
    /// The files that failed only because `#if` hides their kernels.
    pub hidden: Paths,
    /// Of `--kernel` and `--instantiate`, the complaints that only a merge of all shards can uphold.
    pub unmatched: BTreeSet<String>,
    /// False if it also depends on which other files the project has.
    pub is_repeatable: bool,
}

type Findings = BTreeMap<FindingId, report::Finding>;

struct Run<'a> {
    check: &'a Check,
    common: &'a Common,
    compiler: &'a Compiler,
    baselines: &'a [Baseline],
    units: Vec<Lowered>,
    sources: Sources,
    /// The files that no patch may touch.
    frozen: BTreeSet<Arc<Path>>,
    /// The files whose barriers a build that failed may need.
    unsure: Paths,
    annotations: Vec<Annotations>,
    report: Report,
}

/// The kernels of one unit.
#[derive(Default)]
struct Results {
    examined: Vec<Examined>,
    ways: Vec<Vec<Way>>,
}

pub fn analyse(request: &Request, inputs: &Inputs, project: &mut Project) -> Result<Analysis> {
    let Request { check, common, compiler, limits } = *request;
    let Compiled { mut units, files, has_looked_outside } = units::lower_all(compiler, inputs, project, &check.kernel)?;
    let (mut report, mut frozen) = (Report::new(files), BTreeSet::new());
    units.retain(|Lowered { unit, .. }| {
        let refusal = (limits.may_use)(unit).map_err(|why| report.fail(&unit.path, why));
        frozen.extend(unit.sources().keys().filter(|path| refusal.is_err() || !(limits.may_change)(path)).cloned());
        refusal.is_ok()
    });
    let sources: Sources = units.iter().flat_map(|lowered| lowered.unit.sources().clone()).collect();
    let mut excluded = inputs.excluded(sources.keys(), project)?;
    let foreign = foreign_files(&units, inputs);
    frozen.extend(foreign.iter().cloned());
    excluded.extend(foreign);

    // A run of one file has no other result to lose, and there a comment that cannot be read is bad usage.
    let is_alone = check.shard.is_none() && inputs.sources.len() + inputs.headers.len() == 1;
    let (annotations, bad_comments) = slips::read_comments(&units);
    for (path, why) in bad_comments {
        frozen.insert(path.clone());
        if excluded.insert(path.clone()) {
            ensure!(!is_alone, why);
            report.fail(&path, why);
        }
    }

    let mut hidden = Paths::new();
    let paths: Paths = report.files.iter().map(|file| file.path.clone()).collect();
    unseen::launching_unknown(&units).into_iter().for_each(|(path, why)| report.fail(&path, why));
    let unsure = possibly_needed(&report, &units, &sources, check);
    for (path, why) in unseen::behind_conditions(paths.iter(), &units, &excluded) {
        hidden.extend(report.failed_files().all(|failed| *failed != path).then(|| path.clone()));
        report.fail(&path, why);
    }
    report.kernels = gaps::kernels_without_code(&units, &check.kernel);
    report.inactive = gaps::inactive_text(&units);
    report.warnings.extend(slips::passed_over(inputs, &sources));
    // A name may belong to a kernel of another shard, or of a file that failed.
    let unmatched = slips::unmatched_options(check, common, &units);
    if check.shard.is_none() && report.failed_files().next().is_none() {
        ensure!(unmatched.is_empty(), "{}{}", unmatched.first().map_or("", String::as_str), units::found(&units));
        report.warnings.extend(slips::unmatched_launches(check, project, &units));
    }

    units.iter_mut().for_each(|lowered| lowered.kernels.retain(|kernel| !excluded.contains(&kernel.place.path)));
    report.kernels.retain(|kernel| !excluded.contains(&kernel.path));
    report.inactive.retain(|text| !excluded.contains(&text.start.path));
    let without_code: BTreeSet<Line> =
        report.kernels.iter().map(|it| Line { path: it.path.clone(), line: it.line }).collect();
    let unsure = &unsure | &lost_in_one_build(&without_code, &units, check);

    let mut launched = launches::infer(&mut units);
    launches::drop_copies(&mut launched, &units);
    if let Some(why) = slips::refuse_bad_requires(&mut launched, &annotations).filter(|_| is_alone) {
        bail!(why);
    }
    launches::apply_overrides(&mut launched, &annotations, project, (check, common))?;

    let (baselines, seen) = (&limits.baselines, sources.keys().filter(|&it| !excluded.contains(it)).cloned().collect());
    let mut run = Run { check, common, compiler, baselines, units, sources, frozen, unsure, annotations, report };
    let results = run.examine(launched);
    let (mut findings, mut spared) = run.describe(&results);
    let known = run.known(&findings.values().collect::<Vec<_>>());
    let known: Vec<FindingId> =
        findings.keys().zip(known).filter_map(|(&id, is_known)| is_known.then_some(id)).collect();
    run.report.known = known.len();
    findings.retain(|id, _| !known.contains(id));
    spared.extend(known);
    let patch = run.patch(&results, &findings, spared);
    run.finish(&results, findings, patch);

    let kernels = results.iter().flat_map(|results| &results.examined).map(|examined| &examined.kernel);
    let barriers = kernels.flat_map(|kernel| {
        kernel.insts().filter(|(_, inst)| matches!(inst.op, Op::Barrier(_))).map(|(id, _)| kernel.place_of(id).into())
    });
    let (Run { report, units, .. }, barriers) = (run, barriers.collect());
    Ok(Analysis { report, units, barriers, without_code, seen, hidden, unmatched, is_repeatable: !has_looked_outside })
}

/// The files that only borrowed units read.
fn foreign_files(units: &[Lowered], inputs: &Inputs) -> Paths {
    let read_by = |is_borrowed: bool| -> Paths {
        units
            .iter()
            .filter(|it| it.is_borrowed == is_borrowed)
            .flat_map(|it| it.unit.sources().keys().cloned())
            .collect()
    };
    &(&read_by(true) - &read_by(false)) - &inputs.headers
}

/// The files that a failed build may have read. Nothing is known of what it needs from their barriers.
fn possibly_needed(report: &Report, units: &[Lowered], sources: &Sources, check: &Check) -> Paths {
    let failed: Paths = report.failed_files().filter(|_| !check.unsafe_fixes).cloned().collect();
    let siblings = units.iter().filter(|it| failed.contains(&it.unit.path)).flat_map(|it| it.unit.sources().keys());
    &includes::included_by(&failed, &sources.keys().cloned().collect()) | &siblings.cloned().collect()
}

/// The files with a kernel that one unit gave code for, and that another could not compile.
fn lost_in_one_build(without_code: &BTreeSet<Line>, units: &[Lowered], check: &Check) -> Paths {
    let kernels = units.iter().flat_map(|lowered| &lowered.kernels).filter(|_| !check.unsafe_fixes);
    kernels.filter(|it| without_code.contains(&(&it.place).into())).map(|it| it.place.path.clone()).collect()
}

impl Run<'_> {
    fn options(&self) -> Options {
        let jobs = match self.check.only {
            None => Jobs::Both,
            Some(Job::Bugs) => Jobs::Bugs,
            Some(Job::Redundant) => Jobs::Redundant,
        };
        Options { jobs, strict: self.common.strict, unsafe_fixes: self.check.unsafe_fixes, seed: self.common.seed }
    }

    fn examine(&mut self, launched: Vec<Launched>) -> Vec<Results> {
        let (options, no_fix, memo) = (self.options(), self.check.no_fix, Memo::new(self.compiler));
        let outcomes = work::each("analysing", launched, |Launched { unit, kernel, ways }| {
            let (name, at) = (kernel.name.clone(), (&kernel.place).into());
            let piece = (kernel.place.clone(), name.clone());
            let examine = |ways: Vec<Way>| {
                let facts = ways.iter().map(|way| way.facts.clone()).collect();
                let examine = || match no_fix {
                    true => search_only(kernel, facts, &options),
                    false => memo.examine(kernel, facts, &options),
                };
                Ok((unit, supervisor::guarded(piece, examine)?, ways))
            };
            ways.and_then(examine).map_err(|reason| Box::new(report::Kernel::incomplete(name, at, reason)))
        });
        let mut results: Vec<Results> = self.units.iter().map(|_| Results::default()).collect();
        for outcome in outcomes {
            match outcome {
                Ok((unit, examined, ways)) => {
                    results[unit].examined.push(examined);
                    results[unit].ways.push(ways);
                }
                Err(incomplete) => self.report.kernels.push(*incomplete),
            }
        }
        results
    }

    /// Reports the kernels. Gives their findings, and apart from them those that comments ignore.
    fn describe(&mut self, results: &[Results]) -> (Findings, BTreeSet<FindingId>) {
        let (mut findings, mut ignored) = (BTreeMap::new(), BTreeSet::new());
        for (unit, (lowered, results)) in self.units.iter().zip(results).enumerate() {
            let replay = Replay {
                file: &lowered.unit.path,
                names: &lowered.names,
                options: self.common,
                variant: &lowered.variant,
            };
            for (index, (examined, ways)) in results.examined.iter().zip(&results.ways).enumerate() {
                let Examined { kernel, exploration, verdict, .. } = examined;
                let mut has_errors = false;
                let numbered = exploration.findings.iter().enumerate();
                for (number, found) in numbered.filter(|(_, found)| describe::is_worth_telling(kernel, found)) {
                    let (id, input) = (FindingId { unit, kernel: index, finding: number }, &found.witness);
                    let origin = ways.get(input.facts).and_then(|way| assumptions::origin(way, Part::Block));
                    let witness = Witness {
                        launch: replay::in_words(kernel, &input.launch, origin),
                        replay: replay.command(kernel, input, &replay::blocks_searched(input)),
                    };
                    let finding = describe::finding(kernel, found, witness);
                    if self.annotations[unit].ignores(&finding) {
                        ignored.insert(id);
                    } else if found.rule.is_error() || self.check.only != Some(Job::Redundant) {
                        has_errors |= found.rule.is_error();
                        findings.insert(id, finding);
                    }
                }
                let assumptions = assumptions::list(kernel, ways, &exploration.guesses);
                let mut entry = describe::kernel(&lowered.unit, kernel, exploration, has_errors, assumptions);
                entry.launched = ways.iter().any(|way| way.facts.place.is_some());
                match verdict {
                    _ if entry.status != Status::Tested => {}
                    _ if exploration.errors().next().is_some() => entry.reason = Some("its errors are ignored".into()),
                    Verdict::Proved(assumptions) => {
                        entry.status = Status::Proved;
                        entry.assumptions.extend(assumptions.iter().cloned());
                    }
                    Verdict::Unproved(why) => entry.reason = Some(why.clone()),
                }
                self.report.kernels.push(entry);
            }
        }
        self.report.ignored = ignored.len();
        (findings, ignored)
    }

    fn known(&self, findings: &[&report::Finding]) -> Vec<bool> {
        let code = |at: &Line| {
            let line = self.sources.get(&at.path).map(|source| source.text.line(at.line)).unwrap_or_default();
            String::from_utf8_lossy(line).trim_start_matches('\u{feff}').to_owned()
        };
        let each = self.baselines.iter().map(|baseline| baseline.knows(findings, code));
        each.fold(vec![false; findings.len()], |all, own| all.iter().zip(own).map(|(known, own)| known | own).collect())
    }

    /// A patch that would touch a frozen file or a known barrier is made again without what led there.
    fn patch(&mut self, results: &[Results], findings: &Findings, mut errors: BTreeSet<FindingId>) -> Patch {
        let (frozen, kept) = (self.frozen.clone(), &self.frozen | &self.unsure);
        let mut patch = self.synthesize(results, &Spared { errors: &errors, barriers: &|it| kept.contains(&it.path) });
        let idle: Vec<report::Finding> = patch.redundant.iter().map(redundant).collect();
        let known = self.known(&idle.iter().collect::<Vec<_>>());
        self.report.known += known.iter().filter(|&&is_known| is_known).count();
        let strays = patch.texts.keys().any(|path| frozen.contains(path));
        let removes_known = idle.iter().zip(&known).any(|(finding, &is_known)| is_known && finding.fix.is_some());
        let mut known = known.into_iter();
        patch.redundant.retain(|_| known.next() == Some(false));
        if !strays && !removes_known {
            return patch;
        }
        let runs_frozen = |id: &&FindingId| {
            let frames = results[id.unit].examined[id.kernel].kernel.spans.frames();
            strays && frames.iter().any(|frame| frozen.contains(&frame.place.path))
        };
        errors.extend(findings.keys().filter(runs_frozen));
        let new: BTreeSet<Place> = patch.redundant.into_iter().map(|barrier| barrier.place).collect();
        let is_spared = |place: &Place| kept.contains(&place.path) || removes_known && !new.contains(place);
        self.synthesize(results, &Spared { errors: &errors, barriers: &is_spared })
    }

    fn synthesize(&mut self, results: &[Results], spared: &Spared) -> Patch {
        if self.check.no_fix {
            return Patch::default();
        }
        let units = self.units.iter().zip(results);
        let analysed: Vec<Analysed> =
            units.map(|(lowered, results)| Analysed { unit: &lowered.unit, kernels: &results.examined }).collect();
        let options = self.options();
        let synthesize = || cufix_synthesize::synthesize(self.compiler, &analysed, spared, &options);
        work::with_spinner("patching", || supervisor::guarded("patching", synthesize)).unwrap_or_else(|why| {
            for file in self.report.files.iter_mut().filter(|file| file.status == FileStatus::Analysed) {
                (file.status, file.reason) = (FileStatus::Failed, Some(format!("no patch could be made: {why}")));
            }
            Patch::default()
        })
    }

    fn finish(&mut self, results: &[Results], findings: Findings, mut patch: Patch) {
        let mut painter = picture::Painter::new(self.compiler, &patch.texts);
        let (report, draws) = (&mut self.report, self.common.format == Format::Html || self.check.shard.is_some());
        for (id, finding) in findings {
            let (mut finding, examined) =
                (with_remedy(finding, patch.remedies.remove(&id)), &results[id.unit].examined[id.kernel]);
            let shown = &examined.exploration.findings[id.finding];
            finding.picture =
                draws.then(|| painter.paint(&self.units[id.unit].unit, examined, Some(shown), &finding)).flatten();
            report.findings.push(finding);
        }
        for mut finding in patch.redundant.iter().map(redundant) {
            let mut all =
                self.units.iter().zip(results).flat_map(|(it, own)| own.examined.iter().map(|own| (&it.unit, own)));
            let runner = all.find(|(_, examined)| draws && examined.kernel.name == finding.kernel);
            finding.picture = runner.and_then(|(unit, examined)| painter.paint(unit, examined, None, &finding));
            report.findings.push(finding);
        }
        report.patch = patch
            .texts
            .iter()
            .flat_map(|(path, new)| unified_diff(path, &self.sources[path].text.bytes, new))
            .collect();
        report.patched = patch.texts;
        report.locate(&self.sources);
        report.settle();
    }
}

fn redundant(barrier: &Redundant) -> report::Finding {
    let finding = report::Finding {
        rule: report::REDUNDANT_BARRIER.to_owned(),
        level: if barrier.proved { Level::Warning } else { Level::Note },
        kernel: barrier.kernel.clone(),
        message: barrier.message.clone(),
        locations: vec![Location::new(&barrier.place, "this barrier".to_owned(), true)],
        witness: None,
        fix: None,
        suggestion: None,
        picture: None,
    };
    with_remedy(finding, Some(barrier.remedy.clone()))
}

fn search_only(kernel: cufix_ir::Kernel, facts: Vec<cufix_ir::LaunchFacts>, options: &Options) -> Examined {
    let search = SearchOptions { seed: options.seed, strict: options.strict, ..SearchOptions::default() };
    let exploration = cufix_detect::search(&kernel, &facts, &search);
    Examined { kernel, facts, exploration, verdict: Verdict::Unproved("--no-fix tries no proof".to_owned()) }
}

fn with_remedy(mut finding: report::Finding, remedy: Option<Remedy>) -> report::Finding {
    match remedy {
        Some(Remedy::Fix { summary, evidence }) => {
            let evidence = if evidence == Confidence::Proved { Status::Proved } else { Status::Tested };
            finding.fix = Some(Fix { summary, evidence });
        }
        Some(Remedy::Suggestion(advice)) => finding.suggestion = Some(advice),
        None => {}
    }
    finding
}
