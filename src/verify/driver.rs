//! Verifies one file: each build of it, each kernel, and each launch configuration.

use anyhow::{Result, anyhow, ensure};
use cufix_frontend::{Compiler, Flags};
use cufix_prove::verify::Contract;

use super::case::Case;
use super::check;
use super::clauses::{self, Clauses};
use super::emit::Emitted;
use super::reporter::Reporter;
use crate::cli::options::{Check, Common, Verify};
use crate::pipeline::compile;
use crate::pipeline::describe::replay::Replay;
use crate::pipeline::gaps::{file_status, missing_code};
use crate::pipeline::launches::{self, KernelLaunches};
use crate::pipeline::restore;
use crate::pipeline::unit::{self, LoweredUnit};
use crate::project::annotations::Annotations;
use crate::project::builds::Project;
use crate::project::inputs::{self, Inputs};
use crate::project::{arguments, kernel_name};
use crate::report::exit::Exit;
use crate::report::{self, Report};
use crate::second_opinion;

/// The options of one verification.
pub(super) struct VerifyRequest<'a> {
    /// Only `grid` and `block` are read.
    pub launch: &'a Check,
    pub common: &'a Common,
    pub compiler: &'a Compiler,
    /// `None` when a patch is being checked.
    pub options: Option<&'a Verify>,
}

pub fn report(options: &Verify) -> Result<Report> {
    second_opinion::during(&options.second_opinion, &options.common.build.headers, || verify_file(options, None))
}

/// `--emit`.
pub fn emit(options: &Verify) -> Result<Exit> {
    let mut emitted = Emitted::default();
    let report = verify_file(options, Some(&mut emitted))?;
    emitted.print(&report)
}

/// With `emitted`, the cases go there and are not decided.
fn verify_file(options: &Verify, mut emitted: Option<&mut Emitted>) -> Result<Report> {
    let (file, common) = (&options.file, &options.common);
    inputs::check_file(file)?;
    ensure!(common.build.arch.len() <= 1, "`verify` takes one --arch");
    let (mut project, compiler) = (Project::new(&common.build)?, unit::compiler(&common.build)?);
    let wanted: Vec<String> = options.kernel.iter().chain(&options.same_as).cloned().collect();
    let launch = Check { grid: options.grid, block: options.block, ..Check::default() };
    let request = VerifyRequest { launch: &launch, common, compiler: &compiler, options: Some(options) };
    let (mut report, mut builds) =
        (Report::new(project.container(file)?.map(|it| compile::outcome_of(&it))), Vec::new());
    project.broken_entry(file)?.into_iter().for_each(|why| report.fail(&cufix_frontend::display_path(file), why));
    for (variant, flags) in project.builds_of(file)? {
        let flags = Flags { shows_undefined: true, ..flags };
        let compiled = variant.compiled(file);
        match unit::lower(compiled, || compiler.compile(compiled, &flags), &wanted) {
            Ok(lowered) => builds.push(LoweredUnit { variant, ..lowered }),
            Err(reason) => report.files.push(report::File::failed(cufix_frontend::display_path(file), reason)),
        }
    }
    // A kernel that is asked for need not be in every build.
    if !wanted.is_empty() && builds.iter().any(|build| !build.kernels.is_empty()) {
        builds.retain(|build| !build.kernels.is_empty());
    }
    for build in builds {
        let own = verify_build(build, &request, &mut project, emitted.as_deref_mut());
        report.append(own.map_err(|error| restore::error(error, project.extracts()))?);
    }
    restore::report(&mut report, project.extracts(), &[]);
    report.normalize();
    let is_empty = report.kernels.is_empty() && report.exit() == Exit::Clean && emitted.is_none_or(|it| it.is_empty());
    ensure!(!is_empty, "{}: no kernel has an `assert`, an `ensures`, an `invariant` or a `protocol`", file.display());
    Ok(report)
}

/// Verifies the kernels of one build that have a condition, or those that the options name.
pub(super) fn verify_build(
    mut lowered: LoweredUnit,
    request: &VerifyRequest,
    project: &mut Project,
    emitted: Option<&mut Emitted>,
) -> Result<Report> {
    let named = request.options.and_then(|options| options.kernel.as_ref());
    let wanted: Vec<String> =
        named.into_iter().chain(request.options.and_then(|it| it.same_as.as_ref())).cloned().collect();
    let mut report = Report::new([file_status::of_unit(&lowered, &Inputs::default())]);
    let clauses = Clauses::read(&lowered.unit)?;
    let annotations = Annotations::read(&lowered.unit)?.without_requires(&clauses.lines());
    report.kernels = missing_code::kernels(std::slice::from_ref(&lowered), &wanted);
    for name in &wanted {
        let has_code = lowered.kernels.iter().any(|kernel| kernel_name::matches(name, &kernel.symbol, &kernel.name));
        let is_known = has_code || report.kernels.iter().any(|kernel| kernel_name::matches(name, "", &kernel.name));
        ensure!(is_known, unit::no_such_kernel(name, std::slice::from_ref(&lowered)));
    }

    let contracts = clauses.contracts(request.compiler, &lowered.unit, &lowered.kernels)?;
    match clauses.unused_invariant(&lowered.unit, &contracts).filter(|_| request.options.is_some() && named.is_none()) {
        Some(error) if report.kernels.is_empty() => return Err(error),
        // The invariant may lie in any kernel that has no code.
        Some(_) => {}
        None => report.kernels.retain(|kernel| named.is_some() || clauses.has_obligations_for(&kernel.at())),
    }
    report.kernels.extend(
        clauses::specializations_without_ensures(&lowered.unit, &contracts)
            .filter(|_| request.options.is_none_or(|it| it.same_as.is_none())),
    );
    let launched = launches::infer(std::slice::from_mut(&mut lowered));
    let mut chosen: Vec<(&Contract, KernelLaunches)> = contracts.iter().zip(launched).collect();
    chosen
        .retain(|(contract, _)| named.is_some() || clauses::has_conditions(contract) || !contract.protocols.is_empty());
    for arg in request.common.args.iter().filter(|_| request.options.is_some() && !chosen.is_empty()) {
        if !chosen.iter().any(|(contract, _)| arguments::index_of(&contract.kernel, &arg.name).is_some()) {
            arguments::require(&chosen[0].0.kernel, &arg.name)?;
        }
    }
    let cases = cases(chosen, request, (&clauses, &annotations, project), &mut report)?;
    if let Some(emitted) = emitted {
        return emitted.add(&cases, &lowered.unit, &clauses).map(|()| report);
    }

    let replay = Replay::new(&lowered, request.common);
    let reporter = Reporter { unit: &lowered.unit, clauses: &clauses, replay };
    match request.options.and_then(|options| options.input.as_ref()) {
        Some(text) => cases.iter().try_for_each(|case| check::on_input(case, text, &reporter, &mut report))?,
        None => check::by_proof(cases, &reporter, request.options.and_then(|it| it.emit_smt.as_deref()), &mut report)?,
    }
    report.attach_sources(lowered.unit.sources());
    report.normalize();
    Ok(report)
}

/// Each kernel in each launch configuration; with `--same-as`, paired with each configuration of that kernel.
fn cases<'a>(
    chosen: Vec<(&'a Contract, KernelLaunches)>,
    request: &VerifyRequest,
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
        let mut common = request.common.clone();
        common.args.retain(|arg| arguments::index_of(kernel, &arg.name).is_some());
        let is = |name: &Option<String>| {
            name.as_ref().is_some_and(|name| kernel_name::matches(name, &kernel.symbol, &kernel.name))
        };
        let reference = request.options.filter(|options| is(&options.same_as));
        let reference = reference
            .map(|it| (Check { grid: it.same_as_grid, block: it.same_as_block, ..Check::default() }, &mut references));
        let is_selected = request.options.is_none_or(|options| options.kernel.is_none() || is(&options.kernel));
        for (launch, cases) in is_selected.then(|| (request.launch.clone(), &mut own)).into_iter().chain(reference) {
            let mut one = [KernelLaunches { unit: 0, kernel: kernel.clone(), configs: launched.configs.clone() }];
            launches::apply_overrides(&mut one, std::slice::from_ref(annotations), project, (&launch, &common))?;
            let configs =
                one[0].configs.as_ref().map_err(|why| anyhow!("{why}").context(check::contradiction(kernel)))?;
            cases.extend(configs.iter().map(|config| Case::new(contract, config, clauses)));
        }
    }
    if request.options.is_none_or(|options| options.same_as.is_none()) {
        return Ok(own);
    }
    own.iter().flat_map(|case| references.iter().map(|reference| case.compared_with(reference))).collect()
}
