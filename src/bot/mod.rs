//! `cufix pr`: keeps one pull request with the bug fixes, and one with the barrier removals, up to date.
//!
//! The repository is not trusted, and the user's checkout is only read: all of git's work is done in a scratch
//! repository. What the bot needs to remember lies in the first line of its pull requests.

mod api;
mod git;
mod proposal;
mod tend;
mod tree;

use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, ensure};

use self::api::Api;
use self::git::{Git, Remote};
use self::tree::Tree;
use crate::options::{Job, PullRequests};
use crate::{Exit, units};

#[derive(Clone, Debug)]
pub struct RepositoryName {
    pub owner: String,
    pub name: String,
}

impl FromStr for RepositoryName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<RepositoryName, Self::Err> {
        let is_plain = |part: &str| {
            !part.trim_matches('.').is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let parts = text.split_once('/').filter(|(owner, name)| is_plain(owner) && is_plain(name));
        parts
            .map(|(owner, name)| RepositoryName { owner: owner.into(), name: name.into() })
            .ok_or("expected OWNER/NAME")
    }
}

impl std::fmt::Display for RepositoryName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.owner, self.name)
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

pub fn run(options: &PullRequests) -> Result<Exit> {
    let token = variable("GITHUB_TOKEN");
    ensure!(options.dry_run || token.is_some(), "GITHUB_TOKEN is not set; --dry-run needs none");
    let api = Api::new(&variable("GITHUB_API_URL").unwrap_or_else(|| api::GITHUB.to_owned()), token)?;
    let (mut build, here) = (options.build.clone(), std::env::current_dir()?);
    // The working directory changes, and a repository must not get to supply the interpreter.
    build.headers.python = build.headers.python.map(|it| if it.components().count() > 1 { here.join(it) } else { it });
    let bot = tend::Bot { options, api: &api, compiler: &units::compiler(&build)? };
    let tend = |tree: Result<Tree>, name: Option<&RepositoryName>| {
        let tree = tree?;
        std::env::set_current_dir(&tree.folder).with_context(|| format!("cannot enter {}", tree.folder.display()))?;
        let jobs = [Job::Bugs, Job::Redundant].into_iter().filter(|&job| options.only.is_none_or(|only| only == job));
        let outcomes: Vec<Result<()>> = jobs.map(|job| bot.tend(&tree, name, job)).collect();
        std::env::set_current_dir(&here)?;
        outcomes.into_iter().collect::<Result<()>>()
    };
    if options.repo.is_empty() {
        let root = Git::root_of(&here)?;
        let name = (!options.dry_run).then(|| name_of(&root)).transpose()?;
        tend(checkout(&root, &here, options, &api), name.as_ref()).map_err(|error| api.scrubbed(&error))?;
        return Ok(Exit::Clean);
    }
    let mut exit = Exit::Clean;
    for name in &options.repo {
        let clone = api.clone_url(name).and_then(|url| {
            let git = Git::new(Remote::new(&url, &url, &api))?;
            Tree::cloned(git.fetch_base(options.base.as_deref(), None)?, git)
        });
        if let Err(error) = tend(clone, Some(name)) {
            crate::tell(format_args!("error: {name}: {}", api.scrubbed(&error)));
            exit = Exit::Unusable;
        }
    }
    Ok(exit)
}

fn checkout(root: &Path, here: &Path, options: &PullRequests, api: &Api) -> Result<Tree> {
    let current = Git::ask(root, &["symbolic-ref", "--quiet", "--short", "HEAD"]).ok();
    let (git, base) = if options.dry_run {
        // From the checkout's own copy of the branch, so that nothing is sent.
        let (name, local) =
            (options.base.clone().or(current).unwrap_or_else(|| "HEAD".to_owned()), root.to_string_lossy());
        let known = [format!("refs/remotes/origin/{name}"), format!("refs/heads/{name}"), name.clone()].into_iter();
        let mut known = known.filter(|it| Git::ask(root, &["show-ref", "--verify", "--quiet", "--", it]).is_ok());
        let reference = known.next().with_context(|| format!("the checkout has no branch `{name}`"))?;
        let git = Git::new(Remote::new(&local, &local, api))?;
        let commit = git.fetch(&reference)?;
        (git, git::Base { name, commit })
    } else {
        let url = |flags: &[&str]| {
            let url = Git::ask(root, &[&["remote", "get-url"], flags, &["origin"]].concat());
            let url = url.context("the checkout has no remote `origin`")?;
            anyhow::Ok(if url.contains(':') { url } else { root.join(url).to_string_lossy().into_owned() })
        };
        let git = Git::new(Remote::new(&url(&[])?, &url(&["--push"])?, api))?;
        let base = git.fetch_base(options.base.as_deref(), current.as_deref())?;
        (git, base)
    };
    Tree::of_checkout(base, git, root, &PathBuf::from(here.canonicalize()?.strip_prefix(root)?))
}

fn name_of(root: &Path) -> Result<RepositoryName> {
    if let Some(name) = variable("GITHUB_REPOSITORY") {
        return name.parse().map_err(|problem| anyhow!("GITHUB_REPOSITORY: {problem}"));
    }
    let url =
        Git::ask(root, &["config", "--get", "remote.origin.url"]).context("the checkout has no remote `origin`")?;
    let parts: Vec<&str> = url.trim_end_matches('/').trim_end_matches(".git").rsplitn(3, ['/', ':']).collect();
    let name = match parts[..] {
        [name, owner, _] if url.contains(':') => format!("{owner}/{name}").parse().ok(),
        _ => None,
    };
    name.context("the address of `origin` names no GitHub repository; set GITHUB_REPOSITORY to OWNER/NAME")
}
