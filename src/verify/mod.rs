//! `cufix verify`: checks assertions and contracts, for one launch or for every size.

mod case;
mod decide;
mod elements;
mod guard;
mod midway;
mod prepare;
mod record;
mod samples;
mod tell;
mod vacuity;
mod witness;

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use cufix_frontend::{Compiler, Flags};
use cufix_ir::Kernel;
use cufix_prove::contract::{Claim, Contract, Example, Script};

use self::case::Case;
pub use self::guard::objection;
use self::prepare::{Clauses, has_conditions};
use self::samples::Contradiction;
use self::tell::Teller;
use crate::annotations::Annotations;
use crate::inputs::{self, Inputs};
use crate::launches::{self, Launched};
use crate::options::{Check, Common, Verify};
use crate::project::Project;
use crate::replay::Replay;
use crate::report::{self, Line, Report, Status};
use crate::units::{self, Lowered};
use crate::{Exit, arguments, gaps, render, work, write};

/// How the origin starts of a condition that the front end took from the kernel's own code.
const DEMANDS: [&str; 2] = ["assert at ", "assumed at "];

struct Request<'a> {
    /// Only its grid and its block count.
    launch: &'a Check,
    common: &'a Common,
    compiler: &'a Compiler,
    /// `None` when a patch is being checked.
    options: Option<&'a Verify>,
}

pub fn run(options: &Verify) -> Result<Exit> {
    let (file, common) = (&options.file, &options.common);
    inputs::check_file(file)?;
    ensure!(common.build.arch.len() <= 1, "`verify` takes one --arch");
    let (mut project, compiler) = (Project::new(&common.build)?, units::compiler(&common.build)?);
    let wanted: Vec<String> = options.kernel.iter().chain(&options.same_as).cloned().collect();
    let launch = Check { grid: options.grid, block: options.block, ..Check::default() };
    let request = Request { launch: &launch, common, compiler: &compiler, options: Some(options) };
    let (mut report, mut builds) = (Report::new(Vec::new()), Vec::new());
    project.broken_entry(file)?.into_iter().for_each(|why| report.fail(&cufix_frontend::display_path(file), why));
    for (variant, flags) in project.builds_of(file)? {
        let flags = Flags { shows_undefined: true, ..flags };
        match units::lower(file, || compiler.compile(file, &flags), &wanted) {
            Ok(lowered) => builds.push(Lowered { variant, ..lowered }),
            Err(reason) => report.files.push(report::File::failed(cufix_frontend::display_path(file), reason)),
        }
    }
    // A kernel that is asked for need not be in every build.
    if !wanted.is_empty() && builds.iter().any(|build| !build.kernels.is_empty()) {
        builds.retain(|build| !build.kernels.is_empty());
    }
    for build in builds {
        let Report { files, kernels, findings, conditions, texts, .. } = verify(build, &request, &mut project)?;
        report.files.extend(files);
        report.kernels.extend(kernels);
        report.findings.extend(findings);
        report.conditions.extend(conditions);
        report.texts.extend(texts);
    }
    report.settle();
    let is_empty = report.kernels.is_empty() && report.exit() == Exit::Clean;
    ensure!(!is_empty, "{}: no kernel has an `assert`, an `ensures`, an `invariant` or a `protocol`", file.display());
    render::report(&report, common.format, common.verbose)?;
    Ok(report.exit())
}

fn verify(mut lowered: Lowered, request: &Request, project: &mut Project) -> Result<Report> {
    let named = request.options.and_then(|options| options.kernel.as_ref());
    let wanted: Vec<String> =
        named.into_iter().chain(request.options.and_then(|it| it.same_as.as_ref())).cloned().collect();
    let mut report = Report::new(vec![gaps::file_entry(&lowered, &Inputs::default())]);
    let clauses = Clauses::read(&lowered.unit)?;
    let annotations = Annotations::read(&lowered.unit)?.without_requires(&clauses.lines());
    report.kernels = gaps::kernels_without_code(std::slice::from_ref(&lowered), &wanted);
    for name in &wanted {
        let has_code = lowered.kernels.iter().any(|kernel| units::is_named(name, &kernel.symbol, &kernel.name));
        let is_known = has_code || report.kernels.iter().any(|kernel| units::is_named(name, "", &kernel.name));
        ensure!(is_known, units::no_such_kernel(name, std::slice::from_ref(&lowered)));
    }

    let contracts = clauses.contracts(request.compiler, &lowered.unit, &lowered.kernels)?;
    match clauses.unused_invariant(&lowered.unit, &contracts).filter(|_| request.options.is_some() && named.is_none()) {
        Some(error) if report.kernels.is_empty() => return Err(error),
        // It may lie in any kernel that has no code.
        Some(_) => {}
        None => report.kernels.retain(|kernel| {
            let at = Line { path: kernel.path.clone(), line: kernel.line };
            named.is_some() || clauses.makes_claims_of(&at)
        }),
    }
    report.kernels.extend(
        prepare::bare_specializations(&lowered.unit, &contracts)
            .filter(|_| request.options.is_none_or(|it| it.same_as.is_none())),
    );
    let launched = launches::infer(std::slice::from_mut(&mut lowered));
    let mut chosen: Vec<(&Contract, Launched)> = contracts.iter().zip(launched).collect();
    chosen.retain(|(contract, _)| named.is_some() || has_conditions(contract) || !contract.protocols.is_empty());
    for arg in request.common.args.iter().filter(|_| request.options.is_some() && !chosen.is_empty()) {
        if !chosen.iter().any(|(contract, _)| arguments::index_of(&contract.kernel, &arg.name).is_some()) {
            arguments::require(&chosen[0].0.kernel, &arg.name)?;
        }
    }
    let cases = cases(chosen, request, (&clauses, &annotations, project), &mut report)?;

    let replay =
        Replay { file: &lowered.unit.path, names: &lowered.names, options: request.common, variant: &lowered.variant };
    let teller = Teller { unit: &lowered.unit, clauses: &clauses, replay };
    match request.options.and_then(|options| options.input.as_ref()) {
        Some(text) => cases.iter().try_for_each(|case| replay_input(case, text, &teller, &mut report))?,
        None => decide_all(cases, &teller, request.options.and_then(|it| it.emit_smt.as_deref()), &mut report)?,
    }
    report.locate(lowered.unit.sources());
    report.settle();
    Ok(report)
}

fn contradiction(kernel: &Kernel) -> anyhow::Error {
    anyhow!("{}: the `requires` of `{}` contradict each other or its launch", kernel.place, kernel.name)
}

/// Each kernel in each way of launching it; with `--same-as`, paired with each way of launching that kernel.
fn cases<'a>(
    chosen: Vec<(&'a Contract, Launched)>,
    request: &Request,
    (clauses, annotations, project): (&Clauses, &Annotations, &mut Project),
    report: &mut Report,
) -> Result<Vec<Case<'a>>> {
    let (mut own, mut references) = (Vec::new(), Vec::new());
    for (contract, mut launched) in chosen {
        let kernel = &contract.kernel;
        let ways = match &mut launched.ways {
            Ok(ways) => ways,
            Err(why) => {
                report.kernels.push(report::Kernel::incomplete(
                    kernel.name.clone(),
                    (&kernel.place).into(),
                    why.clone(),
                ));
                continue;
            }
        };
        // The search takes a kernel's assertions for facts about its launch, and here they are what is to be shown.
        ways.iter_mut()
            .for_each(|way| way.facts.guards.retain(|(_, origin)| !DEMANDS.iter().any(|it| origin.starts_with(it))));
        let mut common = request.common.clone();
        common.args.retain(|arg| arguments::index_of(kernel, &arg.name).is_some());
        let is = |name: &Option<String>| {
            name.as_ref().is_some_and(|name| units::is_named(name, &kernel.symbol, &kernel.name))
        };
        let reference = request.options.filter(|options| is(&options.same_as));
        let reference = reference
            .map(|it| (Check { grid: it.same_as_grid, block: it.same_as_block, ..Check::default() }, &mut references));
        let subject = request.options.is_none_or(|options| options.kernel.is_none() || is(&options.kernel));
        for (launch, cases) in subject.then(|| (request.launch.clone(), &mut own)).into_iter().chain(reference) {
            let mut one = [Launched { unit: 0, kernel: kernel.clone(), ways: launched.ways.clone() }];
            launches::apply_overrides(&mut one, std::slice::from_ref(annotations), project, (&launch, &common))?;
            let ways = one[0].ways.as_ref().map_err(|why| anyhow!("{why}").context(contradiction(kernel)))?;
            cases.extend(ways.iter().map(|way| Case::new(contract, way, clauses)));
        }
    }
    if request.options.is_none_or(|options| options.same_as.is_none()) {
        return Ok(own);
    }
    own.iter().flat_map(|case| references.iter().map(|reference| case.compared_with(reference))).collect()
}

fn decide_all(cases: Vec<Case>, teller: &Teller, smt_folder: Option<&Path>, report: &mut Report) -> Result<()> {
    let clauses = teller.clauses;
    let decisions = work::each("verifying", cases.iter().collect(), |case| {
        let mut scripts = Vec::new();
        (work::contained(|| decide::decide(case, clauses, smt_folder.map(|_| &mut scripts))), scripts)
    });
    let (mut decided, mut contradictory, mut failed) = (Vec::new(), Vec::new(), Vec::new());
    for (number, (case, (decision, scripts))) in cases.iter().zip(decisions).enumerate() {
        smt_folder.map(|folder| write_scripts(folder, number, (case, teller), scripts)).transpose()?;
        let kernel = case.kernel();
        match decision {
            Ok(Ok(decision)) => decided.push((case, decision)),
            Ok(Err(Contradiction)) => contradictory.push(case),
            Err(why) => {
                failed.push(case);
                report.kernels.push(report::Kernel::incomplete(kernel.name.clone(), (&kernel.place).into(), why))
            }
        }
    }
    let is_alike = |a: &Case, b: &Case| std::ptr::eq(a.kernel(), b.kernel());
    let others = || decided.iter().map(|it| it.0).chain(failed.iter().copied());
    if let Some(case) = contradictory.iter().find(|case| !others().any(|other| is_alike(case, other))) {
        return Err(contradiction(case.kernel()));
    }
    for ways in decided.chunk_by_mut(|a, b| is_alike(a.0, b.0)) {
        let first = ways[0].0;
        let mut sides = cases.iter().filter(|case| is_alike(case, first)).flat_map(|case| &case.sides);
        let broken = sides.find_map(|(_, facts)| facts.demands.broken.clone()).or_else(|| {
            let facts = &contradictory.iter().find(|case| is_alike(case, first))?.sides[0].1;
            let launch = facts.place.as_ref().map_or("a launch".to_owned(), |place| format!("the launch at {place}"));
            Some(format!("{launch} cannot meet the `requires`, or is not a legal one"))
        });
        let broken = broken.or_else(|| ways.iter().find_map(|(case, _)| case.doubt_about_variables(teller.unit)));
        vacuity::withdraw(first.sides[0].0, &mut Vec::from_iter(ways.iter_mut().map(|it| &mut it.1)), broken);
    }
    decided.into_iter().for_each(|(case, decision)| teller.tell(case, decision, report));
    Ok(())
}

fn write_scripts(folder: &Path, number: usize, (case, teller): (&Case, &Teller), scripts: Vec<Script>) -> Result<()> {
    std::fs::create_dir_all(folder).with_context(|| format!("--emit-smt: cannot create {}", folder.display()))?;
    for (index, Script { claim, text }) in scripts.into_iter().enumerate() {
        let (kind, title) = match claim.map(|claim| teller.name(case, &claim)) {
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
fn replay_input(case: &Case, text: &str, teller: &Teller, report: &mut Report) -> Result<()> {
    let kernel = case.kernel();
    let launches = samples::launches(case).map_err(|Contradiction| contradiction(kernel))?;
    let Some(launch) = launches.first() else { bail!("--input: give the launch with --grid, --block and --arg") };
    let example = Example { values: launch.plain_values(), elements: elements::parse(kernel, text)? };
    let mut claims = Claim::all(&launch.subjects(), true);
    claims.extend(case.sides[0].0.protocols.iter().map(|protocol| Claim::Clause(protocol.0)));
    let findings: Vec<_> = claims.iter().flat_map(|claim| teller.findings(launch, claim, &example)).collect();
    let status = if findings.is_empty() { Status::Tested } else { Status::Buggy };
    let entry = report::Kernel::incomplete(kernel.name.clone(), (&kernel.place).into(), String::new());
    report.kernels.push(report::Kernel {
        status,
        reason: None,
        complete: true,
        assumptions: case.assumptions.clone(),
        ..entry
    });
    report.findings.extend(findings);
    Ok(())
}
