//! Runs git. The user's repository is only asked questions, and all else is done in a scratch repository.
//!
//! That has no hooks, filters or settings but ours, and the token reaches git by the environment.

use std::ffi::OsStr;
use std::fs;
use std::io::{Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

const NAME: &str = "cufix";
const EMAIL: &str = "bot@cufix.invalid";
const TIME_LIMIT: Duration = Duration::from_secs(1800);

/// The git settings that define `origin` and how to log in to it.
pub struct Remote(pub Vec<(String, String)>);

pub struct Base {
    pub name: String,
    pub commit: String,
}

/// The last commit of the bot's branch.
pub struct Tip {
    pub commit: String,
    pub parent: String,
    pub is_ours: bool,
    pub message: String,
}

pub struct Git {
    folder: TempDir,
    remote: Remote,
}

fn command() -> Command {
    let mut git = Command::new("git");
    for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GITHUB_TOKEN", "GIT_TRACE_CURL"]
    {
        git.env_remove(name);
    }
    git.args([
        "-c",
        "core.hooksPath=/dev/null",
        "-c",
        "core.fsmonitor=false",
        "-c",
        "protocol.ext.allow=never",
        "-c",
        "gc.auto=0",
    ]);
    git.env("GIT_TERMINAL_PROMPT", "0").env("GIT_OPTIONAL_LOCKS", "0").env("LC_ALL", "C").stdin(Stdio::null());
    git
}

fn output(git: &mut Command) -> Result<Vec<u8>> {
    let folder = tempfile::tempdir()?;
    let [out, errors] = ["out", "errors"].map(|name| folder.path().join(name));
    git.stdout(fs::File::create(&out)?).stderr(fs::File::create(&errors)?);
    let status = cufix_frontend::process::run_within(git, TIME_LIMIT).context("cannot run git")?;
    let succeeded = status.context("git gave no answer")?.success();
    ensure!(succeeded, "git: {}", String::from_utf8_lossy(&fs::read(errors)?).trim());
    Ok(fs::read(out)?)
}

fn text(git: &mut Command) -> Result<String> {
    Ok(String::from_utf8_lossy(&output(git)?).trim_end().to_owned())
}

/// The entries of a listing that was made with `-z`.
pub fn entries(listing: &[u8]) -> impl Iterator<Item = &[u8]> {
    listing.split(|&byte| byte == 0).filter(|entry| !entry.is_empty())
}

pub fn path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

impl Git {
    /// Runs a read-only command in the user's own repository.
    pub fn query(checkout: &Path, words: &[&str]) -> Result<String> {
        text(command().current_dir(checkout).args(words))
    }

    /// As [`Git::query`], with the answer byte for byte.
    pub fn query_bytes(checkout: &Path, words: &[&str]) -> Result<Vec<u8>> {
        output(command().current_dir(checkout).args(words))
    }

    /// A file of the user's repository, as a commit has it.
    pub fn stored(checkout: &Path, commit: &str, file: &Path) -> Result<Vec<u8>> {
        let name = [commit.as_bytes(), b":", file.as_os_str().as_bytes()].concat();
        output(command().current_dir(checkout).args(["cat-file", "blob", "--end-of-options"]).arg(path(&name)))
    }

    pub fn root_of(folder: &Path) -> Result<PathBuf> {
        Ok(path(Git::query_bytes(folder, &["rev-parse", "--show-toplevel"])?.trim_ascii_end()).canonicalize()?)
    }

    pub fn new(remote: Remote) -> Result<Git> {
        Git::create(remote, &[])
    }

    /// One that reads the objects of the user's repository in place.
    pub fn borrowing(checkout: &Path) -> Result<Git> {
        let format = Git::query(checkout, &["rev-parse", "--show-object-format"])?;
        let objects = Git::query_bytes(checkout, &["rev-parse", "--git-path", "objects"])?;
        let git = Git::create(Remote(Vec::new()), &[&format!("--object-format={format}")])?;
        fs::write(git.store().join("objects/info/alternates"), checkout.join(path(&objects)).as_os_str().as_bytes())?;
        Ok(git)
    }

    fn create(remote: Remote, options: &[&str]) -> Result<Git> {
        let git = Git { folder: tempfile::tempdir()?, remote };
        output(command().args(["init", "--quiet", "--bare", "--template="]).args(options).arg(git.store()))?;
        fs::create_dir_all(git.store().join("info"))?;
        // These outrank the repository's own attributes, which could start a filter program.
        fs::write(git.store().join("info/attributes"), "* -filter -ident -working-tree-encoding !diff\n")?;
        Ok(git)
    }

    fn store(&self) -> PathBuf {
        self.folder.path().join("store")
    }

    fn git(&self, words: &[&str]) -> Command {
        let mut git = command();
        git.current_dir(self.folder.path()).env("GIT_DIR", self.store()).args(words);
        // The user's own settings may come the same way.
        let first = std::env::var("GIT_CONFIG_COUNT").ok().and_then(|count| count.trim().parse().ok()).unwrap_or(0);
        for (index, (key, value)) in (first..).zip(&self.remote.0) {
            git.env(format!("GIT_CONFIG_KEY_{index}"), key).env(format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        git.env("GIT_CONFIG_COUNT", (first + self.remote.0.len()).to_string());
        for role in ["AUTHOR", "COMMITTER"] {
            git.env(format!("GIT_{role}_NAME"), NAME).env(format!("GIT_{role}_EMAIL"), EMAIL);
        }
        git
    }

    fn in_tree(&self, tree: &Path, words: &[&str]) -> Command {
        let mut git = self.git(words);
        git.current_dir(tree).env("GIT_WORK_TREE", tree);
        git
    }

    /// Fetches a commit and its parent, which shows what it changed.
    pub fn fetch(&self, reference: &str) -> Result<String> {
        output(&mut self.git(&[
            "fetch",
            "--quiet",
            "--no-tags",
            "--depth=2",
            "origin",
            &format!("+{reference}:refs/fetched"),
        ]))?;
        text(&mut self.git(&["rev-parse", "refs/fetched"]))
    }

    fn has_branch(&self, name: &str) -> Result<bool> {
        let reference = format!("refs/heads/{name}");
        Ok(self.branches(&reference)?.iter().any(|found| found == name))
    }

    /// The branches on `origin` that a pattern of `git ls-remote` finds.
    pub fn branches(&self, pattern: &str) -> Result<Vec<String>> {
        let found = text(&mut self.git(&["ls-remote", "origin", pattern]))?;
        Ok(found.lines().filter_map(|line| Some(line.split_once("\trefs/heads/")?.1.to_owned())).collect())
    }

    pub fn fetch_base(&self, named: Option<&str>, current: Option<&str>) -> Result<Base> {
        let name = match named.or(current) {
            Some(name) if self.has_branch(name)? => name.to_owned(),
            _ => {
                ensure!(named.is_none(), "origin has no branch `{}`", named.unwrap_or_default());
                let head = text(&mut self.git(&["ls-remote", "--symref", "origin", "HEAD"]))?;
                let name = head.strip_prefix("ref: refs/heads/").and_then(|rest| rest.split('\t').next());
                name.context("origin has no default branch; name one with --base")?.to_owned()
            }
        };
        Ok(Base { commit: self.fetch(&format!("refs/heads/{name}"))?, name })
    }

    pub fn tip(&self, branch: &str) -> Result<Option<Tip>> {
        let Some(commit) = self.has_branch(branch)?.then(|| self.fetch(&format!("refs/heads/{branch}"))).transpose()?
        else {
            return Ok(None);
        };
        let shown = text(&mut self.git(&["log", "-1", "--no-show-signature", "--format=%P%n%ae %ce%n%B", &commit]))?;
        let mut parts = shown.splitn(3, '\n').map(str::to_owned);
        let [parent, people, message] = [(); 3].map(|()| parts.next().unwrap_or_default());
        Ok(Some(Tip { is_ours: people == format!("{EMAIL} {EMAIL}"), parent, message, commit }))
    }

    pub fn changed_by(&self, commit: &str) -> Result<Vec<PathBuf>> {
        let names = output(&mut self.git(&["diff-tree", "-r", "-z", "--name-only", "--no-commit-id", commit]))?;
        Ok(entries(&names).map(|name| path(name).to_owned()).collect())
    }

    /// The plain files of a commit, each with its mode. Links and submodules are left out.
    pub fn files(&self, commit: &str) -> Result<Vec<(PathBuf, String)>> {
        let listing = output(&mut self.git(&["ls-tree", "-r", "-z", commit]))?;
        let files = listing.split(|&byte| byte == 0).filter(|entry| entry.starts_with(b"100")).filter_map(|entry| {
            let name = &entry[entry.iter().position(|&byte| byte == b'\t')? + 1..];
            Some((OsStr::from_bytes(name).into(), String::from_utf8_lossy(entry.get(..6)?).into_owned()))
        });
        Ok(files.collect())
    }

    /// Whether each file of the commit is in the folder, unchanged.
    pub fn is_checked_out(&self, commit: &str, tree: &Path) -> Result<bool> {
        output(&mut self.git(&["read-tree", commit]))?;
        Ok(output(&mut self.in_tree(tree, &["diff", "--quiet", "--no-ext-diff", "--ignore-submodules"])).is_ok())
    }

    pub fn check_out(&self, commit: &str) -> Result<PathBuf> {
        let tree = self.folder.path().join("tree");
        self.check_out_into(commit, &tree)?;
        Ok(tree.canonicalize()?)
    }

    pub fn check_out_into(&self, commit: &str, tree: &Path) -> Result<()> {
        fs::create_dir_all(tree)?;
        output(&mut self.git(&["read-tree", commit]))?;
        output(&mut self.in_tree(tree, &["checkout-index", "--all"])).map(drop)
    }

    /// Those of `files` that were renamed between the commit and the folder, each with its old name and its new one.
    pub fn renames(&self, commit: &str, tree: &Path, files: &[&Path]) -> Result<Vec<[PathBuf; 2]>> {
        let mut names = tempfile::tempfile()?;
        files.iter().try_for_each(|file| names.write_all(&[file.as_os_str().as_bytes(), b"\0"].concat()))?;
        names.rewind()?;
        output(&mut self.git(&["read-tree", commit]))?;
        output(self.in_tree(tree, &["update-index", "--add", "--remove", "--replace", "-z", "--stdin"]).stdin(names))?;
        let words = ["diff-index", "--cached", "-M", "-z", "--name-status", "--diff-filter=R", commit];
        let listing = output(&mut self.git(&words))?;
        let fields = Vec::from_iter(entries(&listing).map(path));
        Ok(fields.chunks_exact(3).map(|row| [row[1].to_owned(), row[2].to_owned()]).collect())
    }

    /// Each change has a path in `tree`, a mode and the new text.
    pub fn commit(
        &self,
        parent: &str,
        tree: &Path,
        changes: &[(PathBuf, &str, &[u8])],
        message: &str,
    ) -> Result<String> {
        output(&mut self.git(&["read-tree", parent]))?;
        for (path, mode, new) in changes {
            let mut copy = tempfile::tempfile()?;
            copy.write_all(new)?;
            copy.rewind()?;
            // Line ends are converted back only if the checkout has converted them.
            let stored = output(
                self.git(&["cat-file", "blob"]).arg(OsStr::from_bytes(&[b":0:", path.as_os_str().as_bytes()].concat())),
            )?;
            let mut hash = self.in_tree(tree, &["hash-object", "-w", "--stdin"]);
            if stored == fs::read(tree.join(path))? {
                hash.arg("--no-filters")
            } else {
                hash.arg("--path").arg(path)
            };
            let blob = text(hash.stdin(copy))?;
            output(self.in_tree(tree, &["update-index", "--cacheinfo", mode, &blob]).arg(path))?;
        }
        let tree = text(&mut self.git(&["write-tree"]))?;
        text(&mut self.git(&["commit-tree", "--no-gpg-sign", &tree, "-p", parent, "-m", message]))
    }

    /// Fails if the branch has moved from `tip`.
    pub fn push(&self, commit: &str, branch: &str, tip: Option<&Tip>) -> Result<()> {
        let lease = format!("--force-with-lease=refs/heads/{branch}:{}", tip.map_or("", |tip| &tip.commit));
        let pushed =
            output(&mut self.git(&["push", "--quiet", &lease, "origin", &format!("{commit}:refs/heads/{branch}")]));
        pushed
            .map(drop)
            .with_context(|| format!("cannot push `{branch}`, which takes the permission `contents: write`"))
    }
}
