//! Keeps `--write`, `--diff` and `cufix pr` from handing out a patch that breaks a contract which held.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use anyhow::Result;
use cufix_frontend::{Compiler, Flags};
use regex::bytes::Regex;

use super::driver::{self, VerifyRequest};
use crate::cli::options::{Check, Common};
use crate::pipeline::restore;
use crate::pipeline::unit::{self, LoweredUnit};
use crate::project::builds::Project;
use crate::project::inputs::Inputs;
use crate::report::{Condition, ConditionStatus, FileStatus, Report};

static CONTRACT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"cufix:\s*(ensures|invariant|protocol)").expect("a fixed pattern"));

/// A condition that is proved without the report's patch and not with it, in words.
pub fn find(report: &Report, check: &Check, common: &Common, compiler: &Compiler) -> Result<Option<String>> {
    let files = report.files.iter().map(|file| &file.path).chain(report.kernels.iter().map(|kernel| &kernel.path));
    let files: BTreeSet<_> = files.chain(report.patched.keys()).collect();
    let text_of =
        |path| check.stdin.clone().filter(|_| report.patched.contains_key(path)).or_else(|| std::fs::read(path).ok());
    let has_contract = |path| text_of(path).is_some_and(|text| CONTRACT.is_match(&text));
    if report.patched.is_empty() || !files.into_iter().any(has_contract) {
        return Ok(None);
    }
    let mut project = Project::new(&common.build)?;
    if check.stdin.is_some() {
        Inputs::of(check, &mut project)?;
    }
    let launch = Check { grid: check.grid, block: check.block, ..Check::default() };
    let request = VerifyRequest { launch: &launch, common, compiler, options: None };
    for file in report.files.iter().filter(|file| file.status == FileStatus::Analysed) {
        for (variant, flags) in project.builds_of(&file.path)? {
            let flags = Flags { shows_undefined: true, ..flags };
            let path = variant.compiled(&file.path).to_owned();
            let Ok(before) = unit::lower(&path, || compiler.compile(&path, &flags), &[]) else { continue };
            let sources = before.unit.sources();
            let changed = report.patched.iter().filter(|(path, _)| sources.contains_key(*path));
            let mut changed: BTreeMap<_, _> = changed.map(|(path, text)| (path.clone(), text.clone())).collect();
            let extract = variant.extract.as_ref().zip(report.patched.get(&file.path));
            changed.extend(extract.and_then(|(extract, text)| Some((extract.path.clone(), extract.text_in(text)?))));
            if changed.is_empty() || !sources.values().any(|source| CONTRACT.is_match(&source.text.bytes)) {
                continue;
            }
            let after = unit::lower(&path, || compiler.recompile(&before.unit, &changed), &[]);
            let before = match driver::verify_build(LoweredUnit { variant, ..before }, &request, &mut project, None) {
                Ok(report) => report.conditions,
                Err(error) => return Ok(Some(format!("the contracts cannot be checked against it: {error:#}"))),
            };
            let after = after.ok().and_then(|after| driver::verify_build(after, &request, &mut project, None).ok());
            let after = after.map(|report| report.conditions).unwrap_or_default();
            // Lines move, so conditions are matched by their text.
            for held in before.iter().filter(|condition| condition.status <= ConditionStatus::ProvedForThisLaunch) {
                let as_good = |all: &[Condition]| {
                    all.iter()
                        .filter(|it| (&it.kernel, &it.text) == (&held.kernel, &held.text) && it.status <= held.status)
                        .count()
                };
                if as_good(&after) < as_good(&before) {
                    let (at, text, kernel) = (restore::line(&held.at, project.extracts()), &held.text, &held.kernel);
                    return Ok(Some(format!("{at}: `{text}` is proved for `{kernel}`, and is not with the patch")));
                }
            }
        }
    }
    Ok(None)
}
