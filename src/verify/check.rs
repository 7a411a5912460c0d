//! Checks the cases of one build, by proof or on the input of `--input`, and adds the results to the report.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use cufix_ir::Kernel;
use cufix_prove::verify::{Claim, Example, Script};

use super::case::Case;
use super::reason::Reason;
use super::reporter::Reporter;
use super::samples::{self, Contradiction};
use super::{decide, elements, vacuity};
use crate::report::{self, Report, Status};
use crate::runtime::{parallel, supervisor, write};

/// Decides the cases in parallel, then judges the proofs of each kernel over all its configurations together.
pub fn by_proof(cases: Vec<Case>, reporter: &Reporter, smt_folder: Option<&Path>, report: &mut Report) -> Result<()> {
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
            Some(Reason::LaunchExcluded(facts.location.clone()))
        };
        let aliasing = || configs.iter().find_map(|(case, _)| case.may_alias_variable(reporter.unit));
        let uncovered_launch = violation.or_else(excluded).or_else(aliasing);
        let mut results = Vec::from_iter(configs.iter_mut().map(|(_, result)| result));
        vacuity::withdraw(first.sides[0].0, &mut results, uncovered_launch);
    }
    decided.into_iter().for_each(|(case, result)| reporter.add(case, result, report));
    Ok(())
}

/// `--emit-smt`.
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
pub fn on_input(case: &Case, text: &str, reporter: &Reporter, report: &mut Report) -> Result<()> {
    let kernel = case.kernel();
    let launches = samples::launches(case).map_err(|Contradiction| contradiction(kernel))?;
    let Some(launch) = launches.first() else { bail!("--input: give the launch with --grid, --block and --arg") };
    let example = Example { values: launch.plain_values(), elements: elements::parse(kernel, text)? };
    let mut claims = Claim::all(&launch.targets(), true);
    claims.extend(case.sides[0].0.protocols.iter().map(|protocol| Claim::Clause(protocol.0)));
    let findings: Vec<_> = claims.iter().flat_map(|claim| reporter.findings(launch, claim, &example)).collect();
    let status = if findings.is_empty() { Status::Tested } else { Status::Buggy };
    report.kernels.push(report::Kernel::analysed(kernel, status, case.assumptions.clone()));
    report.findings.extend(findings);
    Ok(())
}

/// The error for a kernel that no launch is left for.
pub fn contradiction(kernel: &Kernel) -> anyhow::Error {
    anyhow!("{}: the `requires` of `{}` contradict each other or its launch", kernel.location, kernel.name)
}
