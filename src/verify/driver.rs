//! Verifies one file: each build of it, each kernel, and each launch configuration.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use cufix_frontend::{Compiler, Flags};
use cufix_ir::Kernel;
use cufix_prove::contract::{Claim, Contract, Example, Script};

use super::case::Case;
use super::clauses::{self, Clauses};
use super::reason::Reason;
use super::reporter::Reporter;
use super::samples::{self, Contradiction};
use super::{decide, elements, vacuity};
use crate::cli::options::{Check, Common, Verify};
use crate::pipeline::describe::replay::Replay;
use crate::pipeline::gaps::{file_status, missing_code};
use crate::pipeline::launches::{self, KernelLaunches};
use crate::pipeline::unit::{self, LoweredUnit};
use crate::project::annotations::Annotations;
use crate::project::builds::Project;
use crate::project::inputs::{self, Inputs};
use crate::project::{arguments, kernel_name};
use crate::report::exit::Exit;
use crate::report::{self, Report, Status};
use crate::runtime::{parallel, supervisor, write};

/// The options of one verification.
pub(super) struct Task<'a> {
    /// Only its grid and its block count.
    pub launch: &'a Check,
    pub common: &'a Common,
    pub compiler: &'a Compiler,
    /// `None` when a patch is being checked.
    pub options: Option<&'a Verify>,
}

pub fn report(options: &Verify) -> Result<Report> {
    let (file, common) = (&options.file, &options.common);
    inputs::check_file(file)?;
    ensure!(common.build.arch.len() <= 1, "`verify` takes one --arch");
    let (mut project, compiler) = (Project::new(&common.build)?, unit::compiler(&common.build)?);
    let wanted: Vec<String> = options.kernel.iter().chain(&options.same_as).cloned().collect();
    let launch = Check { grid: options.grid, block: options.block, ..Check::default() };
    let task = Task { launch: &launch, common, compiler: &compiler, options: Some(options) };
    let (mut report, mut builds) = (Report::new([]), Vec::new());
    project.broken_entry(file)?.into_iter().for_each(|why| report.fail(&cufix_frontend::display_path(file), why));
    for (variant, flags) in project.builds_of(file)? {
        let flags = Flags { shows_undefined: true, ..flags };
        match unit::lower(file, || compiler.compile(file, &flags), &wanted) {
            Ok(lowered) => builds.push(LoweredUnit { variant, ..lowered }),
            Err(reason) => report.files.push(report::File::failed(cufix_frontend::display_path(file), reason)),
        }
    }
    // A kernel that is asked for need not be in every build.
    if !wanted.is_empty() && builds.iter().any(|build| !build.kernels.is_empty()) {
        builds.retain(|build| !build.kernels.is_empty());
    }
    for build in builds {
        report.append(verify_build(build, &task, &mut project)?);
    }
    report.normalize();
    let is_empty = report.kernels.is_empty() && report.exit() == Exit::Clean;
    ensure!(!is_empty, "{}: no kernel has an `assert`, an `ensures`, an `invariant` or a `protocol`", file.display());
    Ok(report)
}

pub(super) fn verify_build(mut lowered: LoweredUnit, task: &Task, project: &mut Project) -> Result<Report> {
    let named = task.options.and_then(|options| options.kernel.as_ref());
    let wanted: Vec<String> =
        named.into_iter().chain(task.options.and_then(|it| it.same_as.as_ref())).cloned().collect();
    let mut report = Report::new([file_status::of_unit(&lowered, &Inputs::default())]);
    let clauses = Clauses::read(&lowered.unit)?;
    let annotations = Annotations::read(&lowered.unit)?.without_requires(&clauses.lines());
    report.kernels = missing_code::kernels(std::slice::from_ref(&lowered), &wanted);
    for name in &wanted {
        let has_code = lowered.kernels.iter().any(|kernel| kernel_name::matches(name, &kernel.symbol, &kernel.name));
        let is_known = has_code || report.kernels.iter().any(|kernel| kernel_name::matches(name, "", &kernel.name));
        ensure!(is_known, unit::no_such_kernel(name, std::slice::from_ref(&lowered)));
    }

    let contracts = clauses.contracts(task.compiler, &lowered.unit, &lowered.kernels)?;
    match clauses.unused_invariant(&lowered.unit, &contracts).filter(|_| task.options.is_some() && named.is_none()) {
        Some(error) if report.kernels.is_empty() => return Err(error),
        // The invariant may lie in any kernel that has no code.
        Some(_) => {}
        None => report.kernels.retain(|kernel| named.is_some() || clauses.has_obligations_for(&kernel.at())),
    }
    report.kernels.extend(
        clauses::specializations_without_ensures(&lowered.unit, &contracts)
            .filter(|_| task.options.is_none_or(|it| it.same_as.is_none())),
    );
    let launched = launches::infer(std::slice::from_mut(&mut lowered));
    let mut chosen: Vec<(&Contract, KernelLaunches)> = contracts.iter().zip(launched).collect();
    chosen
        .retain(|(contract, _)| named.is_some() || clauses::has_conditions(contract) || !contract.protocols.is_empty());
    for arg in task.common.args.iter().filter(|_| task.options.is_some() && !chosen.is_empty()) {
        if !chosen.iter().any(|(contract, _)| arguments::index_of(&contract.kernel, &arg.name).is_some()) {
            arguments::require(&chosen[0].0.kernel, &arg.name)?;
        }
    }
    let cases = cases(chosen, task, (&clauses, &annotations, project), &mut report)?;

    let replay = Replay::new(&lowered, task.common);
    let reporter = Reporter { unit: &lowered.unit, clauses: &clauses, replay };
    match task.options.and_then(|options| options.input.as_ref()) {
        Some(text) => cases.iter().try_for_each(|case| replay_input(case, text, &reporter, &mut report))?,
        None => decide_all(cases, &reporter, task.options.and_then(|it| it.emit_smt.as_deref()), &mut report)?,
    }
    report.attach_sources(lowered.unit.sources());
    report.normalize();
    Ok(report)
}

fn contradiction(kernel: &Kernel) -> anyhow::Error {
    anyhow!("{}: the `requires` of `{}` contradict each other or its launch", kernel.place, kernel.name)
}

/// Each kernel in each launch configuration; with `--same-as`, paired with each configuration of that kernel.
fn cases<'a>(
    chosen: Vec<(&'a Contract, KernelLaunches)>,
    task: &Task,
    (clauses, annotations, project): (&Clauses, &Annotations, &mut Project),
    report: &mut Report,
) -> Result<Vec<Case<'a>>> {
    let (mut own, mut references) = (Vec::new(), Vec::new());
    for (contract, mut launched) in chosen {
        let kernel = &contract.kernel;
        let configs = match &mut launched.configs {
            Ok(configs) => configs,
            Err(why) => {
                report.kernels.push(report::Kernel::not_analysed(kernel, why));
                continue;
            }
        };
        // The search takes a kernel's assertions as facts about its launch. Here they are obligations.
        configs.iter_mut().for_each(|config| config.facts.forget_assertions());
        let mut common = task.common.clone();
        common.args.retain(|arg| arguments::index_of(kernel, &arg.name).is_some());
        let is = |name: &Option<String>| {
            name.as_ref().is_some_and(|name| kernel_name::matches(name, &kernel.symbol, &kernel.name))
        };
        let reference = task.options.filter(|options| is(&options.same_as));
        let reference = reference
            .map(|it| (Check { grid: it.same_as_grid, block: it.same_as_block, ..Check::default() }, &mut references));
        let is_selected = task.options.is_none_or(|options| options.kernel.is_none() || is(&options.kernel));
        for (launch, cases) in is_selected.then(|| (task.launch.clone(), &mut own)).into_iter().chain(reference) {
            let mut one = [KernelLaunches { unit: 0, kernel: kernel.clone(), configs: launched.configs.clone() }];
            launches::apply_overrides(&mut one, std::slice::from_ref(annotations), project, (&launch, &common))?;
            let configs = one[0].configs.as_ref().map_err(|why| anyhow!("{why}").context(contradiction(kernel)))?;
            cases.extend(configs.iter().map(|config| Case::new(contract, config, clauses)));
        }
    }
    if task.options.is_none_or(|options| options.same_as.is_none()) {
        return Ok(own);
    }
    own.iter().flat_map(|case| references.iter().map(|reference| case.compared_with(reference))).collect()
}

/// Decides the cases in parallel, then judges the proofs of each kernel over all its configurations together.
fn decide_all(cases: Vec<Case>, reporter: &Reporter, smt_folder: Option<&Path>, report: &mut Report) -> Result<()> {
    let clauses = reporter.clauses;
    let results = parallel::map("verifying", cases.iter().collect(), |case| {
        let _span = tracing::info_span!("kernel", name = %case.kernel().name).entered();
        let mut scripts = Vec::new();
        (supervisor::catch_panic(|| decide::decide(case, clauses, smt_folder.map(|_| &mut scripts))), scripts)
    });
    let (mut decided, mut contradictory, mut failed) = (Vec::new(), Vec::new(), Vec::new());
    for (number, (case, (result, scripts))) in cases.iter().zip(results).enumerate() {
        smt_folder.map(|folder| write_scripts(folder, number, (case, reporter), scripts)).transpose()?;
        let kernel = case.kernel();
        match result {
            Ok(Ok(result)) => decided.push((case, result)),
            Ok(Err(Contradiction)) => contradictory.push(case),
            Err(why) => {
                failed.push(case);
                report.kernels.push(report::Kernel::not_analysed(kernel, why))
            }
        }
    }
    let is_same_kernel = |a: &Case, b: &Case| std::ptr::eq(a.kernel(), b.kernel());
    let others = || decided.iter().map(|it| it.0).chain(failed.iter().copied());
    if let Some(case) = contradictory.iter().find(|case| !others().any(|other| is_same_kernel(case, other))) {
        return Err(contradiction(case.kernel()));
    }
    for configs in decided.chunk_by_mut(|a, b| is_same_kernel(a.0, b.0)) {
        let first = configs[0].0;
        let mut sides = cases.iter().filter(|case| is_same_kernel(case, first)).flat_map(|case| &case.sides);
        let violation = sides.find_map(|(_, facts)| Some(Reason::PreconditionViolated(facts.violation()?.clone())));
        let excluded = || {
            let facts = &contradictory.iter().find(|case| is_same_kernel(case, first))?.sides[0].1;
            Some(Reason::LaunchExcluded(facts.place.clone()))
        };
        let aliasing = || configs.iter().find_map(|(case, _)| case.may_alias_variable(reporter.unit));
        let uncovered_launch = violation.or_else(excluded).or_else(aliasing);
        vacuity::withdraw(
            first.sides[0].0,
            &mut Vec::from_iter(configs.iter_mut().map(|it| &mut it.1)),
            uncovered_launch,
        );
    }
    decided.into_iter().for_each(|(case, result)| reporter.add(case, result, report));
    Ok(())
}

fn write_scripts(
    folder: &Path,
    number: usize,
    (case, reporter): (&Case, &Reporter),
    scripts: Vec<Script>,
) -> Result<()> {
    std::fs::create_dir_all(folder).with_context(|| format!("--emit-smt: cannot create {}", folder.display()))?;
    for (index, Script { claim, text }) in scripts.into_iter().enumerate() {
        let (kind, title) = match claim.map(|claim| reporter.name(case, &claim)) {
            Some((at, text)) => (format!("line-{}", at.line), format!("{at}: {text}")),
            None => ("side".to_owned(), "a side condition, such as that an index does not overflow".to_owned()),
        };
        let path = folder.join(format!("{}-{}-{:03}-{kind}.smt2", case.kernel().plain_name(), number + 1, index + 1));
        let text =
            format!("; {}\n; `unsat` means that this part of it holds.\n{text}", title.replace(['\r', '\n'], " "));
        write::replace(&path, text.as_bytes())
            .with_context(|| format!("--emit-smt: cannot write {}", path.display()))?;
    }
    Ok(())
}

/// Runs one input in the simulator, and proves nothing.
fn replay_input(case: &Case, text: &str, reporter: &Reporter, report: &mut Report) -> Result<()> {
    let kernel = case.kernel();
    let launches = samples::launches(case).map_err(|Contradiction| contradiction(kernel))?;
    let Some(launch) = launches.first() else { bail!("--input: give the launch with --grid, --block and --arg") };
    let example = Example { values: launch.plain_values(), elements: elements::parse(kernel, text)? };
    let mut claims = Claim::all(&launch.subjects(), true);
    claims.extend(case.sides[0].0.protocols.iter().map(|protocol| Claim::Clause(protocol.0)));
    let findings: Vec<_> = claims.iter().flat_map(|claim| reporter.findings(launch, claim, &example)).collect();
    let status = if findings.is_empty() { Status::Tested } else { Status::Buggy };
    report.kernels.push(report::Kernel::analysed(kernel, status, case.assumptions.clone()));
    report.findings.extend(findings);
    Ok(())
}
