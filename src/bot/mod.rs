//! `cufix pr`: keeps one pull request with the bug fixes, and one with the barrier removals, up to date.
//!
//! The repository is not trusted, and the user's checkout is only read: all of git's work is done in a scratch
//! repository. The bot's state is stored in the first line of each pull request's body.
//!
//! [`review`] is `--suggest`, which comments on a pull request that someone else has opened.

mod address;
mod api;
mod environment;
mod markdown;
mod open_request;
mod proposal;
mod remote;
pub mod review;
mod sync;
mod worktree;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use cufix_frontend::Flags;

use self::api::Api;
use self::sync::Bot;
use self::worktree::Worktree;
use crate::cli::options::{Job, PullRequests};
use crate::cli::values::RepositoryName;
use crate::git::{self, Git};
use crate::pipeline::unit;
use crate::report::exit::Exit;
use crate::runtime::console;

pub fn run(options: &PullRequests) -> Result<Exit> {
    let token = environment::variable("GITHUB_TOKEN");
    ensure!(options.dry_run || token.is_some(), "GITHUB_TOKEN is not set; --dry-run needs none");
    let (mut build, here) = (options.build.clone(), std::env::current_dir()?);
    let sends = !options.dry_run || !options.repo.is_empty();
    let api = remote::api(&here, token, sends)?;
    // The working directory changes, and a repository must not get to supply the interpreter.
    build.headers.python = build.headers.python.map(|it| if it.components().count() > 1 { here.join(it) } else { it });
    let compiler = unit::compiler(&build)?;
    let sync = |worktree: Result<Worktree>, name: Option<&RepositoryName>, options: &PullRequests| {
        let (worktree, bot) = (worktree?, Bot { options, api: &api, compiler: &compiler });
        std::env::set_current_dir(&worktree.root)
            .with_context(|| format!("cannot enter {}", worktree.root.display()))?;
        let jobs = [Job::Bugs, Job::Redundant].into_iter().filter(|&job| options.only.is_none_or(|only| only == job));
        let outcomes: Vec<Result<()>> = jobs.map(|job| bot.sync(&worktree, name, job)).collect();
        std::env::set_current_dir(&here)?;
        outcomes.into_iter().collect::<Result<()>>()
    };
    if options.repo.is_empty() {
        let root = Git::root_of(&here).context("`cufix pr` needs a git checkout, or --repo")?;
        let name = (!options.dry_run).then(|| remote::name_of(&root)).transpose()?;
        let options = from_root(options, &here, &root)?;
        sync(checkout(&root, &options, &api), name.as_ref(), &options).map_err(|error| api.scrubbed(&error))?;
        return Ok(Exit::Clean);
    }
    let mut exit = Exit::Clean;
    for name in &options.repo {
        let clone = api.clone_url(name).and_then(|url| {
            let git = Git::new(remote::origin(&url, &url, &api))?;
            Worktree::cloned(git.fetch_base(options.base.as_deref(), None)?, git)
        });
        if let Err(error) = sync(clone, Some(name), options) {
            console::notice(format_args!("error: {name}: {}", api.scrubbed(&error)));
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

fn checkout(root: &Path, options: &PullRequests, api: &Api) -> Result<Worktree> {
    let current = Git::query(root, &["symbolic-ref", "--quiet", "HEAD"]).ok();
    let current = current.and_then(|reference| Some(reference.strip_prefix("refs/heads/")?.to_owned()));
    let (git, base) = if options.dry_run {
        // From the checkout's own copy of the branch, so that nothing is sent.
        let (name, local) =
            (options.base.clone().or(current).unwrap_or_else(|| "HEAD".to_owned()), root.to_string_lossy());
        let known = [format!("refs/remotes/origin/{name}"), format!("refs/heads/{name}"), name.clone()].into_iter();
        let mut known = known.filter(|it| Git::query(root, &["show-ref", "--verify", "--quiet", "--", it]).is_ok());
        let reference = known.next().with_context(|| format!("the checkout has no branch `{name}`"))?;
        let git = Git::new(remote::origin(&local, &local, api))?;
        let commit = git.fetch(&reference)?;
        (git, git::Base { name, commit })
    } else {
        let url = |flags: &[&str]| {
            let url = Git::query(root, &[&["remote", "get-url"], flags, &["origin"]].concat());
            let url = url.context("the checkout has no remote `origin`")?;
            anyhow::Ok(if url.contains(':') { url } else { root.join(url).to_string_lossy().into_owned() })
        };
        let git = Git::new(remote::origin(&url(&[])?, &url(&["--push"])?, api))?;
        let base = git.fetch_base(options.base.as_deref(), current.as_deref())?;
        (git, base)
    };
    Worktree::of_checkout(base, git, root)
}
