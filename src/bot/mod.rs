//! `cufix pr`: keeps one pull request with the bug fixes, and one with the barrier removals, up to date.
//!
//! The repository is not trusted, and the user's checkout is only read: all of git's work is done in a scratch
//! repository. What the bot needs to remember lies in the first line of its pull requests.

mod address;
mod api;
mod git;
mod proposal;
mod scope;
mod tend;
mod tree;

use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, ensure};
use cufix_frontend::Flags;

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
    let (mut build, here) = (options.build.clone(), std::env::current_dir()?);
    let sends = !options.dry_run || !options.repo.is_empty();
    let root = match variable("GITHUB_API_URL") {
        Some(root) => root,
        None if sends => address::default_api(variable("GITHUB_SERVER_URL"), &origins(&here))?.to_owned(),
        None => address::default_api(None, &[])?.to_owned(),
    };
    let authorities = variable("SSL_CERT_FILE").filter(|_| sends).map(|file| here.join(file));
    let api = Api::new(&root, token, authorities)?;
    // The working directory changes, and a repository must not get to supply the interpreter.
    build.headers.python = build.headers.python.map(|it| if it.components().count() > 1 { here.join(it) } else { it });
    let compiler = units::compiler(&build)?;
    let tend = |tree: Result<Tree>, name: Option<&RepositoryName>, options: &PullRequests| {
        let (tree, bot) = (tree?, tend::Bot { options, api: &api, compiler: &compiler });
        std::env::set_current_dir(&tree.root).with_context(|| format!("cannot enter {}", tree.root.display()))?;
        let jobs = [Job::Bugs, Job::Redundant].into_iter().filter(|&job| options.only.is_none_or(|only| only == job));
        let outcomes: Vec<Result<()>> = jobs.map(|job| bot.tend(&tree, name, job)).collect();
        std::env::set_current_dir(&here)?;
        outcomes.into_iter().collect::<Result<()>>()
    };
    if options.repo.is_empty() {
        let root = Git::root_of(&here)?;
        let name = (!options.dry_run).then(|| name_of(&root)).transpose()?;
        let options = from_root(options, &here, &root)?;
        tend(checkout(&root, &options, &api), name.as_ref(), &options).map_err(|error| api.scrubbed(&error))?;
        return Ok(Exit::Clean);
    }
    let mut exit = Exit::Clean;
    for name in &options.repo {
        let clone = api.clone_url(name).and_then(|url| {
            let git = Git::new(Remote::new(&url, &url, &api))?;
            Tree::cloned(git.fetch_base(options.base.as_deref(), None)?, git)
        });
        if let Err(error) = tend(clone, Some(name), options) {
            crate::tell(format_args!("error: {name}: {}", api.scrubbed(&error)));
            exit = Exit::Unusable;
        }
    }
    Ok(exit)
}

/// The options as they would be given at the root of the checkout, from where a pull request spells its paths.
fn from_root(options: &PullRequests, here: &Path, root: &Path) -> Result<PullRequests> {
    let (mut options, within) = (options.clone(), here.canonicalize()?.strip_prefix(root)?.to_owned());
    for path in options.paths.iter_mut().filter(|path| path.is_absolute()) {
        // A copy of the base branch may be analysed in place of the checkout.
        if let Some(inside) = path.canonicalize().ok().and_then(|real| pathdiff::diff_paths(real, here)) {
            *path = Path::new(".").join(inside);
        }
    }
    if within.as_os_str().is_empty() {
        return Ok(options);
    }
    let PullRequests { paths, baseline, build, .. } = &mut options;
    let mut flags = Flags::default();
    flags.read(&build.compiler_flags, Path::new(""))?;
    let folders = [paths, &mut build.includes, &mut flags.includes, &mut flags.system_includes].into_iter().flatten();
    let files = [baseline, &mut build.build_folder, &mut build.headers.cuda_path].into_iter().flatten();
    let forced = flags.forced_includes.iter_mut().filter(|file| file.exists());
    folders.chain(files).chain(forced).for_each(|path| *path = within.join(&path));
    build.compiler_flags = flags.words();
    Ok(options)
}

/// Each spelling of the address of `origin`.
fn origins(folder: &Path) -> Vec<String> {
    let questions = [["config", "--get", "remote.origin.url"], ["remote", "get-url", "origin"]];
    questions.iter().filter_map(|words| Git::ask(folder, words).ok()).collect()
}

fn checkout(root: &Path, options: &PullRequests, api: &Api) -> Result<Tree> {
    let current = Git::ask(root, &["symbolic-ref", "--quiet", "HEAD"]).ok();
    let current = current.and_then(|reference| Some(reference.strip_prefix("refs/heads/")?.to_owned()));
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
    Tree::of_checkout(base, git, root)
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
