//! The default command: compile, examine each kernel, make one patch, report.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use cufix_detect::SearchOptions;
use cufix_frontend::Compiler;
use cufix_rewrite::unified_diff;
use cufix_synthesize::{Analysed, Confidence, Examined, FindingId, Jobs, Options, Patch, Remedy, Verdict};

use crate::annotations::Annotations;
use crate::inputs::Inputs;
use crate::launches::Launched;
use crate::options::{Check, Common, Job};
use crate::overrides::{Part, Way};
use crate::project::Project;
use crate::replay::Replay;
use crate::report::{self, FileStatus, Fix, Level, Location, Report, Status, Witness};
use crate::units::Lowered;
use crate::{Exit, assumptions, describe, gaps, launches, render, replay, units, work, write};

struct Run<'a> {
    check: &'a Check,
    common: &'a Common,
    units: Vec<Lowered>,
    annotations: Vec<Annotations>,
    report: Report,
}

/// The kernels of one unit.
#[derive(Default)]
struct Results {
    examined: Vec<Examined>,
    ways: Vec<Vec<Way>>,
}

pub fn run(check: &Check, common: &Common) -> Result<Exit> {
    let mut project = Project::new(&common.build)?;
    let inputs = Inputs::find(&check.paths, &mut project)?;
    let compiler = units::compiler(&common.build)?;
    let (mut units, files) = units::lower_all(&compiler, &inputs, &mut project, &check.kernel)?;
    let annotations = units.iter().map(|lowered| Annotations::read(&lowered.unit)).collect::<Result<Vec<_>>>()?;

    let mut report = Report::new(files, units.iter().flat_map(|lowered| lowered.unit.sources().clone()).collect());
    report.kernels = gaps::kernels_without_code(&units, &check.kernel);
    report.inactive = gaps::inactive_text(&units);
    check_names(check, common, &project, &units, &report)?;

    let excluded = inputs.excluded(report.sources.keys(), &mut project)?;
    units.iter_mut().for_each(|lowered| lowered.kernels.retain(|kernel| !excluded.contains(&kernel.place.path)));
    report.kernels.retain(|kernel| !excluded.contains(&kernel.path));
    report.inactive.retain(|text| !excluded.contains(&text.start.path));

    let mut launched = launches::infer(&mut units);
    launches::drop_copies(&mut launched);
    launches::apply_overrides(&mut launched, &annotations, &mut project, (check, common))?;

    let mut run = Run { check, common, units, annotations, report };
    let results = run.examine(launched);
    let (findings, ignored) = run.describe(&results);
    let patch = run.synthesize(&compiler, &results, &ignored);
    run.finish(findings, patch)
}

/// A name that fits nothing is a slip, and the run must not pass for it.
fn check_names(check: &Check, common: &Common, project: &Project, units: &[Lowered], report: &Report) -> Result<()> {
    if report.files.iter().any(|file| file.status == FileStatus::Failed) {
        return Ok(());
    }
    let definitions = || report.sources.values().flat_map(|source| source.kernel_definitions());
    let is_defined = |wanted: &str| definitions().any(|kernel| units::is_named(wanted, "", &kernel.name));
    for wanted in &check.kernel {
        let mut kernels = units.iter().flat_map(|lowered| &lowered.kernels);
        if !kernels.any(|kernel| units::is_named(wanted, &kernel.symbol, &kernel.name)) && !is_defined(wanted) {
            bail!(units::no_such_kernel(wanted, units));
        }
    }
    for wanted in &common.build.instantiate {
        let name = wanted.split('<').next().and_then(|name| name.rsplit("::").next()).unwrap_or_default();
        if !is_defined(name) {
            bail!("--instantiate: no kernel template is named `{name}`");
        }
    }
    // Only a warning: the kernel may be one that this build's macros leave out.
    for (wanted, launch) in project.settings_within(&check.paths).flat_map(|settings| &settings.launches) {
        let mut names = units.iter().flat_map(|lowered| &lowered.names);
        if !names.any(|name| units::is_named(wanted, "", name)) && !is_defined(wanted) {
            crate::tell(format_args!("warning: {}: {}", launch.origin, units::no_such_kernel(wanted, units)));
        }
    }
    Ok(())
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
        let (options, no_fix) = (self.options(), self.check.no_fix);
        let outcomes = work::each("analysing", launched, |Launched { unit, kernel, ways }| {
            let (name, at) = (kernel.name.clone(), (&kernel.place).into());
            let examine = |ways: Vec<Way>| {
                let facts = ways.iter().map(|way| way.facts.clone()).collect();
                let examine = if no_fix { search_only } else { cufix_synthesize::examine };
                Ok((unit, work::contained(|| examine(kernel, facts, &options))?, ways))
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
    fn describe(&mut self, results: &[Results]) -> (BTreeMap<FindingId, report::Finding>, BTreeSet<FindingId>) {
        let (mut findings, mut ignored) = (BTreeMap::new(), BTreeSet::new());
        for (unit, (lowered, results)) in self.units.iter().zip(results).enumerate() {
            let replay = Replay { file: &lowered.unit.path, names: &lowered.names, options: self.common };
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

    fn synthesize(&mut self, compiler: &Compiler, results: &[Results], ignored: &BTreeSet<FindingId>) -> Patch {
        if self.check.no_fix {
            return Patch::default();
        }
        let units = self.units.iter().zip(results);
        let analysed: Vec<Analysed> =
            units.map(|(lowered, results)| Analysed { unit: &lowered.unit, kernels: &results.examined }).collect();
        let options = self.options();
        let synthesize = || cufix_synthesize::synthesize(compiler, &analysed, ignored, &options);
        work::with_spinner("patching", || work::contained(synthesize)).unwrap_or_else(|why| {
            for file in self.report.files.iter_mut().filter(|file| file.status == FileStatus::Analysed) {
                (file.status, file.reason) = (FileStatus::Failed, Some(format!("no patch could be made: {why}")));
            }
            Patch::default()
        })
    }

    fn finish(self, findings: BTreeMap<FindingId, report::Finding>, mut patch: Patch) -> Result<Exit> {
        let mut report = self.report;
        let remedied = findings.into_iter().map(|(id, finding)| with_remedy(finding, patch.remedies.remove(&id)));
        report.findings.extend(remedied);
        for barrier in patch.redundant {
            let finding = report::Finding {
                rule: report::REDUNDANT_BARRIER,
                level: if barrier.proved { Level::Warning } else { Level::Note },
                kernel: barrier.kernel,
                message: barrier.message,
                locations: vec![Location::new(&barrier.place, "this barrier".to_owned(), true)],
                witness: None,
                fix: None,
                suggestion: None,
            };
            report.findings.push(with_remedy(finding, Some(barrier.remedy)));
        }
        report.settle();

        let changes: Vec<write::Change> = (patch.texts.iter())
            .map(|(path, new)| write::Change { path, old: &report.sources[path].text.bytes, new })
            .collect();
        report.patch = changes.iter().flat_map(|change| unified_diff(change.path, change.old, change.new)).collect();
        let applied = if self.check.write { write::apply(&changes) } else { Ok(()) };
        report.written = self.check.write && applied.is_ok() && !report.patch.is_empty();
        if self.check.diff { render::diff(&report) } else { render::report(&report, self.common) }?;
        applied.map(|()| report.exit())
    }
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
