//! The first stage: compiles the files, reports what cannot be analysed, and works out each kernel's launches.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use cufix_frontend::Sources;

use super::compile::{self, Compiled};
use super::gaps::missing_code::{self, MissingKernel};
use super::gaps::{hidden_kernels, inactive};
use super::launches::{self, KernelLaunches};
use super::request::Request;
use super::restore;
use super::unit::{self, LoweredUnit};
use super::validate;
use crate::cli::options::Check;
use crate::project::annotations::Annotations;
use crate::project::baseline::Baseline;
use crate::project::builds::Project;
use crate::project::extracts::Extracts;
use crate::project::includes::{self, Paths};
use crate::project::inputs::Inputs;
use crate::report::{self, Finding, Line, Report, Uninstantiated};

/// The compiled files of a run, and what may be done to each.
#[derive(Default)]
pub struct Program {
    pub units: Vec<LoweredUnit>,
    /// One for each unit.
    pub annotations: Vec<Annotations>,
    pub sources: Sources,
    pub extracts: Extracts,
    /// The files whose kernels are not reported.
    pub excluded: Paths,
    /// The files that no patch may touch.
    pub read_only: Paths,
    /// The files whose barriers stay, because a build that failed may need them.
    pub keeps_barriers: Paths,
    /// The kernels that are in the text, and that nothing gave code for.
    pub without_code: BTreeSet<Line>,
    /// The files that failed only because `#if` hides their kernels.
    pub hidden: Paths,
    /// An error for each `--kernel` and `--instantiate` that matched nothing. In a shard only the merge raises it.
    pub unmatched: BTreeSet<String>,
    /// Whether the result also depends on which other files the project has.
    pub has_searched_project: bool,
}

/// Returns the program, the kernels to examine, and a report with the files and the kernels that have no code.
pub fn prepare(
    request: &Request,
    inputs: &Inputs,
    project: &mut Project,
) -> Result<(Program, Vec<KernelLaunches>, Report)> {
    stages(request, inputs, project).map_err(|error| restore::error(error, project.extracts()))
}

fn stages(request: &Request, inputs: &Inputs, project: &mut Project) -> Result<(Program, Vec<KernelLaunches>, Report)> {
    let Request { check, common, .. } = *request;
    let (mut program, mut report) = Program::compile(request, inputs, project)?;
    // A run of one file has no other result to lose, so there a comment that cannot be read is bad usage.
    let is_single_file = check.shard.is_none() && inputs.sources.len() + inputs.headers.len() == 1;
    program.read_comments(is_single_file, &mut report)?;
    program.find_gaps(check, inputs, &mut report);

    report.warnings.extend(validate::skipped_cpp(inputs, &program.sources));
    program.unmatched = validate::unmatched_options(check, common, &program.units);
    // A name may belong to a kernel of another shard, or of a file that failed.
    if check.shard.is_none() && report.failed_files().next().is_none() {
        if let Some(error) = program.unmatched.first() {
            bail!("{error}{}", unit::kernels_found(&program.units));
        }
        report.warnings.extend(validate::unmatched_launches(check, project, &program.units));
    }
    program.drop_excluded(check, &mut report);

    let mut kernels = launches::infer(&mut program.units);
    launches::drop_copies(&mut kernels, &program.units);
    if let Some(error) = validate::check_preconditions(&mut kernels, &program.annotations).filter(|_| is_single_file) {
        bail!(error);
    }
    launches::apply_overrides(&mut kernels, &program.annotations, project, (check, common))?;
    Ok((program, kernels, report))
}

impl Program {
    fn compile(request: &Request, inputs: &Inputs, project: &mut Project) -> Result<(Program, Report)> {
        let Request { check, compiler, restrictions, .. } = *request;
        let Compiled { mut units, files, has_searched_project } =
            compile::lower_all(compiler, inputs, project, &check.kernel)?;
        let (mut report, mut read_only) = (Report::new(files), Paths::new());
        let extracts = project.extracts().clone();
        // With standard input no file is written, so a patch has to lie in that text alone.
        let may_change = |path: &Arc<Path>| match project.stdin() {
            Some(_) => extracts.get(path).is_some(),
            None => (restrictions.may_change)(extracts.file_of(path)),
        };
        units.retain(|LoweredUnit { unit, .. }| {
            let is_usable = (restrictions.may_use)(unit).map_err(|why| report.fail(&unit.path, why)).is_ok();
            read_only.extend(unit.sources().keys().filter(|path| !is_usable || !may_change(path)).cloned());
            is_usable
        });
        let sources: Sources = units.iter().flat_map(|lowered| lowered.unit.sources().clone()).collect();
        let auxiliary = auxiliary_files(&units, inputs);
        let excluded = &inputs.excluded(sources.keys(), project)? | &auxiliary;
        read_only.extend(auxiliary);
        Ok((
            Program { units, sources, extracts, excluded, read_only, has_searched_project, ..Program::default() },
            report,
        ))
    }

    /// A file with a comment that cannot be read fails and is not changed: the comment may have been a `keep`.
    fn read_comments(&mut self, errors_are_fatal: bool, report: &mut Report) -> Result<()> {
        let (annotations, errors) = validate::read_comments(&self.units);
        self.annotations = annotations;
        for (path, error) in errors {
            self.read_only.insert(path.clone());
            if self.excluded.insert(path.clone()) {
                ensure!(!errors_are_fatal, error);
                report.fail(&path, error);
            }
        }
        Ok(())
    }

    fn find_gaps(&mut self, check: &Check, inputs: &Inputs, report: &mut Report) {
        let paths: Paths = report.files.iter().map(|file| file.path.clone()).collect();
        hidden_kernels::launching_unknown(&self.units).into_iter().for_each(|(path, why)| report.fail(&path, why));
        self.keeps_barriers = read_by_failed_builds(report, &self.units, &self.sources, check);
        self.keeps_barriers.extend(filled_in_by_python(&self.units, check));
        for (path, why) in hidden_kernels::behind_conditions(paths.iter(), &self.units, &self.excluded) {
            self.hidden.extend(report.failed_files().all(|failed| *failed != path).then(|| path.clone()));
            report.fail(&path, why);
        }
        for MissingKernel { entry, is_unused } in missing_code::find(&self.units, &check.kernel) {
            let is_asked_for = !check.kernel.is_empty() || inputs.contains(self.extracts.file_of(&entry.path));
            if is_unused && !is_asked_for {
                report.uninstantiated.push(Uninstantiated { at: entry.at(), name: entry.name });
            } else {
                report.kernels.push(entry);
            }
        }
        report.inactive = inactive::report_entries(&self.units);
    }

    fn drop_excluded(&mut self, check: &Check, report: &mut Report) {
        for lowered in &mut self.units {
            lowered.kernels.retain(|kernel| !self.excluded.contains(&kernel.location.path));
        }
        report.kernels.retain(|kernel| !self.excluded.contains(&kernel.path));
        report.uninstantiated.retain(|kernel| !self.excluded.contains(&kernel.at.path));
        report.inactive.retain(|text| !self.excluded.contains(&text.start.path));
        self.without_code = report.kernels.iter().map(report::Kernel::at).collect();
        self.keeps_barriers.extend(failing_in_one_build(&self.without_code, &self.units, check));
    }

    /// The files whose kernels were looked for.
    pub fn analysed_files(&self) -> impl Iterator<Item = &Path> {
        self.sources.keys().filter(|&path| !self.excluded.contains(path)).map(|path| &**self.extracts.file_of(path))
    }

    /// For each finding, whether one of the baselines lists it.
    pub fn known(&self, baselines: &[Baseline], findings: &[&Finding]) -> Vec<bool> {
        let code = |at: &Line| {
            let container = self.extracts.all().map(|it| &it.container).find(|it| it.path == at.path);
            let text = container.map(|it| it.text()).or(self.sources.get(&at.path).map(|source| &source.text));
            let line = text.map(|text| text.line(at.line)).unwrap_or_default();
            String::from_utf8_lossy(line).trim_start_matches('\u{feff}').to_owned()
        };
        let restored = Vec::from_iter(findings.iter().map(|finding| restore::identity(finding, &self.extracts)));
        let each = baselines.iter().map(|baseline| baseline.knows(&Vec::from_iter(&restored), code));
        each.fold(vec![false; findings.len()], |all, own| all.iter().zip(own).map(|(known, own)| known | own).collect())
    }
}

/// The files that only auxiliary units read.
fn auxiliary_files(units: &[LoweredUnit], inputs: &Inputs) -> Paths {
    let read_by = |is_auxiliary: bool| -> Paths {
        units
            .iter()
            .filter(|it| it.is_auxiliary == is_auxiliary)
            .flat_map(|it| it.unit.sources().keys().cloned())
            .collect()
    };
    &(&read_by(true) - &read_by(false)) - &inputs.headers
}

/// The files that a failed build may have read. Nothing is known of what it needs from their barriers.
fn read_by_failed_builds(report: &Report, units: &[LoweredUnit], sources: &Sources, check: &Check) -> Paths {
    let failed: Paths = report.failed_files().filter(|_| !check.unsafe_fixes).cloned().collect();
    let siblings = units.iter().filter(|it| failed.contains(&it.unit.path)).flat_map(|it| it.unit.sources().keys());
    &includes::included_by(&failed, &sources.keys().cloned().collect()) | &siblings.cloned().collect()
}

/// The files with a kernel that one unit gave code for, and that another could not compile.
fn failing_in_one_build(without_code: &BTreeSet<Line>, units: &[LoweredUnit], check: &Check) -> Paths {
    let kernels = units.iter().flat_map(|lowered| &lowered.kernels).filter(|_| !check.unsafe_fixes);
    kernels.filter(|it| without_code.contains(&(&it.location).into())).map(|it| it.location.path.clone()).collect()
}

/// The files of the sources that Python may fill in with other values, for which a barrier could be needed.
fn filled_in_by_python(units: &[LoweredUnit], check: &Check) -> Paths {
    let varies = |it: &&LoweredUnit| it.variant.extract.iter().filter_map(|it| it.string()).any(|it| !it.is_constant);
    units
        .iter()
        .filter(|_| !check.unsafe_fixes)
        .filter(varies)
        .flat_map(|it| it.unit.sources().keys().cloned())
        .collect()
}
