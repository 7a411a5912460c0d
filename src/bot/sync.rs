//! Brings one pull request in line with what the analysis finds now.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use cufix_frontend::{Compiler, Flags, kernel_library_headers};
use serde_json::json;

use super::api::{Api, PullRequest};
use super::open_request::{self, OpenRequest};
use super::proposal::{self, Metadata, Proposal};
use super::worktree::Worktree;
use crate::cli::options::{Check, Common, Job, PullRequests};
use crate::cli::values::RepositoryName;
use crate::git::Tip;
use crate::pipeline::analysis::{self, Analysis};
use crate::pipeline::request::{Request, Restrictions};
use crate::project::baseline::Baseline;
use crate::project::builds::Project;
use crate::project::extracts;
use crate::project::inputs::Inputs;
use crate::render;
use crate::report::Report;
use crate::runtime::console;
use crate::verify::regression;

pub struct Bot<'a> {
    pub options: &'a PullRequests,
    pub api: &'a Api,
    pub compiler: &'a Compiler,
}

fn print_status(name: &RepositoryName, branch: &str, what: impl std::fmt::Display) -> Result<()> {
    console::print(std::io::stdout(), format!("{name} {branch}: {what}\n").as_bytes())
}

impl Bot<'_> {
    /// Opens, updates or closes the pull request of one job.
    pub fn sync(&self, worktree: &Worktree, name: Option<&RepositoryName>, job: Job) -> Result<()> {
        let Some(name) = name.filter(|_| !self.options.dry_run) else { return self.dry_run(worktree, job) };
        let (branch, requests) = self.branch(worktree, name, job)?;
        let tip = worktree.git.tip(&branch)?;
        let is_merged = |tip: &Tip| requests.iter().any(|request| request.is_merged && request.head == tip.commit);
        if tip.as_ref().is_some_and(|tip| !tip.is_ours && !is_merged(tip)) {
            return print_status(name, &branch, "left alone, because someone else has pushed to it");
        }
        let open = requests.iter().find(|request| request.is_open);
        let is_declined = |request: &&PullRequest| {
            !request.is_open && !request.is_merged && !Metadata::of(&request.body).is_withdrawn()
        };
        let declined: Vec<Metadata> =
            requests.iter().filter(is_declined).map(|request| Metadata::of(&request.body)).collect();
        let known = declined.iter().flat_map(|metadata| metadata.findings.iter().cloned());
        let analysis = self.analyse(worktree, job, Baseline::of_fingerprints(worktree.root.clone(), known))?;
        let report = &analysis.report;
        if let Some(request) = open {
            if let Some(why) = self.reason_to_keep(worktree, job, request, tip.as_ref(), &analysis)? {
                let why = why.replace(char::is_control, " ");
                return print_status(name, &branch, format_args!("{} stays open as it is, because {why}", request.url));
            } else if report.patch.is_empty() {
                self.api.change(name, request.number, &json!({"state": "closed", "body": proposal::withdrawal()}))?;
                return print_status(name, &branch, format_args!("closed {}", request.url));
            }
        } else if report.patch.is_empty() {
            return print_status(name, &branch, "nothing to propose");
        }

        let proposal =
            Proposal::new(report, job, &worktree.root, &open_request::digests(&analysis, worktree, self.options));
        let is_pushed = tip.as_ref().is_some_and(|tip| tip.message.contains(&proposal.trailer()) && !is_merged(tip));
        // Someone may have edited the body, and then only the branch tells what was declined.
        let was_declined = is_pushed && requests.first().is_some_and(|last| is_declined(&last));
        if open.is_none() && (was_declined || declined.iter().any(|metadata| metadata.id == proposal.id)) {
            return print_status(name, &branch, "this patch was declined");
        } else if !is_pushed {
            worktree.git.push(&commit(worktree, report, &proposal)?, &branch, tip.as_ref())?;
        }
        let fields = json!({"title": proposal.title, "body": proposal.body});
        let update = |request: &PullRequest| {
            let id = Metadata::of(&request.body).id;
            if is_pushed && (id == proposal.id || id.is_empty()) {
                return print_status(name, &branch, format_args!("{} is up to date", request.url));
            }
            self.api.change(name, request.number, &fields)?;
            print_status(name, &branch, format_args!("updated {}", request.url))
        };
        if let Some(request) = open {
            return update(request);
        }
        match self.api.open(name, [&branch, &worktree.base.name], &proposal.title, &proposal.body)? {
            Some(request) => print_status(name, &branch, format_args!("opened {}", request.url)),
            None => {
                let existing = self.api.pull_requests(name, &branch)?.into_iter().find(|request| request.is_open);
                update(&existing.context("GitHub says that the pull request exists, and does not list it")?)
            }
        }
    }

    fn dry_run(&self, worktree: &Worktree, job: Job) -> Result<()> {
        let report = self.analyse(worktree, job, Baseline::default())?.report;
        if report.patch.is_empty() {
            console::notice(if job == Job::Bugs { "no bug fix to propose" } else { "no barrier removal to propose" });
            return Ok(());
        }
        let Proposal { title, body, .. } = Proposal::new(&report, job, &worktree.root, &[]);
        console::print(std::io::stdout(), &[format!("{title}\n\n{body}\n").as_bytes(), &report.patch, b"\n"].concat())
    }

    /// The branch to use, and all the requests that the bot has made for this job.
    ///
    /// git cannot have both `cufix` and `cufix/bugs/main`, so there is a fallback name.
    fn branch(&self, worktree: &Worktree, name: &RepositoryName, job: Job) -> Result<(String, Vec<PullRequest>)> {
        let (word, base) = (if job == Job::Bugs { "bugs" } else { "redundant" }, &worktree.base.name);
        let [usual, fallback] = [format!("cufix/{word}/{base}"), format!("cufix-{word}-{base}")];
        let (mut requests, others) = (self.api.pull_requests(name, &usual)?, self.api.pull_requests(name, &fallback)?);
        let clashes =
            |it: &String| *it != usual && (Path::new(it).starts_with(&usual) || Path::new(&usual).starts_with(it));
        let is_taken =
            others.iter().any(|it| it.is_open) || worktree.git.branches("refs/heads/cufix*")?.iter().any(clashes);
        let is_in_use = requests.iter().any(|request| request.is_open);
        requests.extend(others);
        requests.sort_by_key(|request| std::cmp::Reverse(request.number));
        Ok((if is_taken && !is_in_use { fallback } else { usual }, requests))
    }

    /// Why this run may neither close an open request nor replace its patch, if so.
    fn reason_to_keep(
        &self,
        worktree: &Worktree,
        job: Job,
        request: &PullRequest,
        tip: Option<&Tip>,
        analysis: &Analysis,
    ) -> Result<Option<String>> {
        let changed = tip.map(|tip| worktree.git.changed_by(&tip.commit)).transpose()?.unwrap_or_default();
        let scope = OpenRequest::new(worktree, analysis, Metadata::of(&request.body), &changed);
        Ok(match tip {
            _ if !analysis.report.patch.is_empty() => scope.unanalysed(),
            None => Some("its branch is gone, and with it the list of its files".to_owned()),
            // A removal that is no longer proved has to go, whatever the cause.
            Some(_) if job == Job::Redundant => scope.analysis_gap(),
            Some(tip) => scope
                .analysis_gap()
                .or_else(|| scope.remaining_bug(self.options))
                .or_else(|| (tip.parent == worktree.base.commit).then(|| "the base branch has not changed".to_owned())),
        })
    }

    fn analyse(&self, worktree: &Worktree, job: Job, declined: Baseline) -> Result<Analysis> {
        let PullRequests { paths, baseline, seed, strict, build, .. } = self.options;
        let check = Check { paths: paths.clone(), only: Some(job), ..Check::default() };
        let common = Common { seed: *seed, strict: *strict, build: build.clone(), ..Common::default() };
        let mut project = Project::new(build)?;
        let mut inputs = Inputs::find(paths, false, &mut project)?;
        inputs.retain(|path| worktree.tracked(path).is_some());

        let trusted = self.trusted_folders()?;
        let baselines =
            baseline.iter().map(|file| Baseline::read(file)).chain([Ok(declined)]).collect::<Result<_>>()?;
        let restrictions = Restrictions {
            baselines,
            may_change: &|path| worktree.tracked(path).is_some(),
            may_use: &|unit| worktree.check_includes(unit, &trusted),
        };
        let request = Request { check: &check, common: &common, compiler: self.compiler, restrictions: &restrictions };
        let mut analysis = analysis::analyse(&request, &inputs, &mut project, &|_, _| {})?;
        let report = &mut analysis.report;
        report.texts.retain(|path, _| worktree.tracked(path).is_some());
        if job == Job::Bugs || self.options.only.is_some() {
            render::print_not_covered(report);
            render::print_warnings(report);
        }
        // An error, and not an empty patch, which would close the pull request.
        match regression::find(report, &check, &common, self.compiler)? {
            Some(why) => anyhow::bail!("the patch is not proposed: {}", why.replace(char::is_control, " ")),
            None => Ok(analysis),
        }
    }

    /// The folders outside the repository that may be included: the toolchain's, and those given by an absolute path.
    /// A relative one could be a link in the repository.
    fn trusted_folders(&self) -> Result<Vec<PathBuf>> {
        let (build, toolchain, mut flags) = (&self.options.build, self.compiler.toolchain(), Flags::default());
        flags.read(&build.compiler_flags, Path::new(""))?;
        let named = [build.includes.clone(), flags.includes, flags.system_includes, flags.forced_includes].concat();
        let clang = toolchain.clang.canonicalize()?.ancestors().nth(2).map(|prefix| prefix.join("lib/clang"));
        let own = [toolchain.cuda.root.join("include"), self.compiler.support().to_owned(), extracts::folder()];
        let own = own.into_iter().chain(kernel_library_headers(&build.headers.toolchain_options()));
        Ok(named.into_iter().filter(|path| path.is_absolute()).chain(clang).chain(own).collect())
    }
}

fn commit(worktree: &Worktree, report: &Report, proposal: &Proposal) -> Result<String> {
    let changes = report.patched.iter().map(|(path, new)| {
        let (name, mode) =
            worktree.tracked(path).with_context(|| format!("{} is not in the repository", path.display()))?;
        Ok((name, mode, &new[..]))
    });
    let message = format!("{}\n\n{}", proposal.title, proposal.trailer());
    worktree.git.commit(&worktree.base.commit, &worktree.root, &changes.collect::<Result<Vec<_>>>()?, &message)
}
