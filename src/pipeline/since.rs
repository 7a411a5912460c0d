//! `--since`: analyses the files that a change can affect, and keeps the findings that the old version lacks.
//!
//! The old version is analysed only where there are findings now, and its findings make a baseline. A new finding or a
//! patch in a header brings in the header's other users: it may be old in one of them, and the patch must hold for all.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use cufix_frontend::display_path;
use cufix_ir::deadline::{self, Deadline};
use cufix_rewrite::LineMap;

use super::analysis::{self, Analysis};
use super::request::{Request, Restrictions};
use super::shard;
use crate::cli::options::{Check, Common, Job};
use crate::project::baseline::Baseline;
use crate::project::builds::Project;
use crate::project::includes::Paths;
use crate::project::inputs::Inputs;
use crate::report::fingerprint::{self, FindingKey};
use crate::report::shard_data::Shard;
use crate::report::{Finding, Level, Report, Rule, coverage};
use crate::runtime::parallel;
use crate::since::old_tree::OldTree;
use crate::since::scope::Scope;

/// The report, if there is nothing to analyse.
pub fn unaffected(scope: &Scope, inputs: &Inputs) -> Option<Report> {
    let rest = scope.narrow(inputs, &Paths::new());
    let is_empty = scope.affected.is_empty() && rest.unreadable.is_empty() && rest.skipped_cpp.is_empty();
    is_empty.then(|| Report { warnings: scope.warnings.clone(), ..Report::new([]) })
}

pub fn analyse(
    scope: &Scope,
    request: &Request,
    inputs: &Inputs,
    project: &mut Project,
    deadline: &Arc<Deadline>,
) -> Result<Report> {
    let affected: Paths = scope.affected.iter().flatten().cloned().collect();
    let taken = request.check.shard.map_or(affected.clone(), |shard| shard::assign(&scope.affected, shard));
    // As in a shard, a kernel that an option or the settings name may be in a file that is left out.
    let names_kernels = !request.check.kernel.is_empty() || !request.common.build.instantiate.is_empty();
    let shard = request.check.shard.or(names_kernels.then_some(Shard { index: 1, count: 1 }));
    let check = Check { paths: Vec::new(), shard, ..request.check.clone() };
    let mut run =
        Run { scope, request: Request { check: &check, ..*request }, inputs, deadline, taken, owned: Paths::new() };

    let mut analysis = run.new_findings(project)?;
    analysis.report.warnings.extend(scope.warnings.iter().cloned());
    if scope.has_named_kernels {
        analysis.program.unmatched.clear();
    }
    if let Some(shard) = request.check.shard {
        let id = shard::run_id(request, &Vec::from_iter(affected), project)?;
        shard::add_data(&mut analysis, shard, id + &scope.changes.repositories[0].base, run.owned);
    } else if let Some(error) =
        analysis.program.unmatched.first().filter(|_| analysis.report.failed_files().next().is_none())
    {
        bail!("{error}");
    }
    Ok(analysis.report)
}

struct Run<'a> {
    scope: &'a Scope,
    request: Request<'a>,
    inputs: &'a Inputs,
    deadline: &'a Arc<Deadline>,
    taken: Paths,
    /// The headers whose users were brought in, and those users.
    owned: Paths,
}

/// What the old version says about an analysis.
#[derive(Default)]
struct Comparison {
    baselines: Vec<Baseline>,
    warnings: Vec<String>,
}

impl Comparison {
    /// For each finding, whether it is known.
    fn knows(&self, report: &Report) -> Vec<bool> {
        let findings = Vec::from_iter(&report.findings);
        let each = Vec::from_iter(self.baselines.iter().map(|it| it.knows(&findings, |at| report.code(at))));
        (0..findings.len()).map(|index| each.iter().any(|known| known[index])).collect()
    }

    fn findings<'r>(&self, report: &'r Report, is_known: bool) -> impl Iterator<Item = &'r Finding> + use<'r> {
        report
            .findings
            .iter()
            .zip(self.knows(report))
            .filter(move |(_, it)| *it == is_known)
            .map(|(finding, _)| finding)
    }
}

fn files_of<'a>(findings: impl Iterator<Item = &'a Finding>) -> Paths {
    findings.flat_map(|finding| &finding.locations).map(|location| location.at.path.clone()).collect()
}

impl Run<'_> {
    fn new_findings(&mut self, project: &mut Project) -> Result<Analysis> {
        let mut analysis = self.analyse(&self.taken, &Restrictions::default(), project)?;
        let (mut old, is_in_time) = loop {
            let (old, report) = (self.compare(&analysis), &analysis.report);
            let mut files = files_of(old.findings(report, false).filter(|it| it.level != Level::Note));
            if old.findings(report, false).any(|it| it.fix.is_some()) {
                files.extend(report.patched.keys().cloned());
            }
            let mut users = self.scope.users_of(&files);
            users.retain(|path| self.inputs.contains(path) && !self.taken.contains(path));
            if users.is_empty() {
                break (old, true);
            }
            let taken = &self.taken | &users;
            let Some(wider) = self.again(&taken, &Restrictions::default(), project, report)? else {
                break (old, false);
            };
            self.owned.extend(files.into_iter().chain(users));
            (self.taken, analysis) = (taken, wider);
        };

        let report = &mut analysis.report;
        let [fixes_new, fixes_known] = [false, true].map(|it| old.findings(report, it).any(|it| it.fix.is_some()));
        if fixes_new && fixes_known && is_in_time {
            let shared = self.scope.read_by_others(&self.taken, self.inputs);
            let may_change = |path: &Path| !shared.contains(path);
            let restrictions =
                Restrictions { baselines: old.baselines.clone(), may_change: &may_change, ..Default::default() };
            if let Some(mut last) = self.again(&self.taken, &restrictions, project, report)? {
                last.report.warnings.extend(old.warnings);
                return Ok(last);
            }
        }
        let mut known = old.knows(report).into_iter();
        report.known += report.findings.extract_if(.., |_| known.next() == Some(true)).count();
        if fixes_known || !is_in_time {
            report.findings.iter_mut().for_each(|finding| (finding.fix, finding.saving) = (None, None));
            report.patch.clear();
            report.patched.clear();
            old.warnings.extend(fixes_new.then(|| "the time ran out before the patch was made".to_owned()));
        }
        report.warnings.extend(old.warnings);
        Ok(analysis)
    }

    fn analyse(&self, files: &Paths, restrictions: &Restrictions, project: &mut Project) -> Result<Analysis> {
        let inputs = self.scope.narrow(self.inputs, files);
        analysis::analyse(&Request { restrictions, ..self.request }, &inputs, project, &|_, _| {})
    }

    /// `None` if the time ran out, so that the `earlier` report says more.
    fn again(
        &self,
        files: &Paths,
        restrictions: &Restrictions,
        project: &mut Project,
        earlier: &Report,
    ) -> Result<Option<Analysis>> {
        let has_lost = |it: &Analysis| coverage::gaps(&it.report).count() > coverage::gaps(earlier).count();
        let is_cut = |it: &Analysis| deadline::passed().is_some() || deadline::is_half_spent() && has_lost(it);
        Ok(deadline::catch(|| self.analyse(files, restrictions, project)).ok().transpose()?.filter(|it| !is_cut(it)))
    }

    /// Whatever goes wrong with the old version, the findings count as new.
    fn compare(&self, now: &Analysis) -> Comparison {
        let mut old = Comparison { baselines: self.request.restrictions.baselines.clone(), warnings: Vec::new() };
        if old.findings(&now.report, false).next().is_none() {
            return old;
        }
        // The threads of another pool have no auditor, so `--emit-proof` and `--cross-check` see only today's proofs.
        let (scope, request, inputs, deadline) = (self.scope, &self.request, self.inputs, self.deadline);
        let files = files_of(now.report.findings.iter());
        let found = parallel::with_pool(request.common.jobs, || {
            let work = || old_findings(scope, request, inputs, now, &files);
            parallel::until(deadline, work).map_err(|why| anyhow::anyhow!("{why}"))?
        });
        let since = &scope.changes.since;
        match found {
            Ok((baseline, failed)) => {
                old.baselines.iter_mut().for_each(|listed| listed.edited = baseline.edited.clone());
                old.baselines.push(baseline);
                old.warnings.extend(failed.iter().map(|path| {
                    format!(
                        "{} could not be analysed in full as of {since}, so its findings may count as new",
                        path.display()
                    )
                }));
            }
            Err(why) => {
                old.warnings.push(format!("all findings count as new, as {since} could not be analysed: {why:#}"))
            }
        }
        old
    }
}

/// The findings that the users of `files` had, under today's paths, and those of the users that failed.
fn old_findings(
    scope: &Scope,
    request: &Request,
    inputs: &Inputs,
    now: &Analysis,
    files: &Paths,
) -> Result<(Baseline, Paths)> {
    let _stage = tracing::info_span!("stage", name = "analysing the old version").entered();
    let (changes, &Request { check, common, compiler, .. }) = (&scope.changes, request);
    ensure!(!changes.has_options_file(&common.build.compiler_flags), "a file of compiler flags has changed");
    let tree = OldTree::new(changes)?;
    tree.complete(now.program.units.iter().map(|lowered| &lowered.unit), files)?;

    let is_in_run = |path: &Arc<Path>| !path.exists() || now.report.files.iter().any(|file| file.path == *path);
    let mut users = Paths::from_iter(scope.users_of(files).into_iter().filter(is_in_run));
    users.extend(files.intersection(&inputs.headers).cloned());
    // Of a file that git does not track, the copy is today's.
    users.retain(|path| path.canonicalize().map_or(true, |it| changes.files.contains(&it)) && tree.old(path).is_file());
    let build = tree.build(&common.build, users.iter().map(AsRef::as_ref))?;
    let common = Common { build, format: Default::default(), ..common.clone() };
    let mut project = Project::new(&common.build)?;
    let mut old_inputs = Inputs::find(&Vec::from_iter(users.iter().map(|path| tree.old(path))), false, &mut project)?;
    old_inputs.named_headers.retain(|path| inputs.named_headers.contains(&display_path(&tree.current(path))));

    let has_removal = now.report.findings.iter().any(|it| it.rule() == Some(Rule::RedundantBarrier));
    let check = Check { only: check.only.or((!has_removal).then_some(Job::Bugs)), ..check.clone() };
    let may_use = |unit: &_| tree.check_includes(unit);
    let restrictions = Restrictions { may_use: &may_use, ..Restrictions::default() };
    let request = Request { check: &check, common: &common, compiler, restrictions: &restrictions };
    let mut old = analysis::analyse(&request, &old_inputs, &mut project, &|_, _| {})?.report;

    let current = |path: &Path| display_path(&tree.current(path));
    let failed =
        old.failed_files().map(|path| current(path)).filter(|it| now.report.failed_files().all(|own| own != it));
    let failed = failed.collect();
    let places = old.findings.iter_mut().flat_map(|finding| &mut finding.locations);
    places.for_each(|location| location.at.path = current(&location.at.path));
    old.texts = std::mem::take(&mut old.texts).into_iter().map(|(path, text)| (current(&path), text)).collect();
    Ok((baseline(&old, &now.report, changes.root()), failed))
}

fn baseline(old: &Report, now: &Report, root: &Path) -> Baseline {
    let key = |report: &Report, finding: &Finding| FindingKey::of(finding, root, |at| report.code(at));
    let failing = Vec::from_iter(now.left().map(|finding| key(now, finding)));
    // A note that has become a warning is new.
    let kept = old.findings.iter().filter(|it| it.level != Level::Note || !failing.contains(&key(old, it)));
    let keys = fingerprint::keys(kept, root, |at| old.code(at));
    let mut baseline = Baseline::of_fingerprints(root.to_owned(), keys.iter().map(FindingKey::fingerprint));
    for (path, before, after) in old.texts.iter().filter_map(|(path, it)| Some((path, it, now.texts.get(path)?))) {
        let map = LineMap::new(&before.bytes, &after.bytes);
        let edited = (1..=after.line_count()).filter(|&line| !map.is_unchanged(line));
        baseline.edited.extend(edited.map(|line| (path.clone(), line)));
    }
    baseline
}
