//! The files that differ between a merge base and the working tree. All paths here are absolute.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::git::{self, Git};

/// The checkout or one of its submodules, with the commit that it is compared with.
pub struct Repository {
    pub folder: PathBuf,
    pub base: String,
}

pub struct Changes {
    /// As the user spelt it.
    pub since: String,
    /// The checkout comes first, and each submodule after the repository that holds it.
    pub repositories: Vec<Repository>,
    /// What was added, edited or deleted. A folder stands for all that is in it.
    pub paths: BTreeSet<PathBuf>,
    /// The files that git does not ignore.
    pub files: BTreeSet<PathBuf>,
    /// `config.h` for a changed `config.h.in`, from which a build may have made it.
    generated: BTreeSet<OsString>,
}

impl Changes {
    /// In the checkout of the working directory, unless `path` lies in another.
    pub fn find(since: &str, path: &Path) -> Result<Changes> {
        let (own, real) = (Git::root_of(Path::new(".")), path.canonicalize()?);
        let folder = real.ancestors().find(|it| it.is_dir()).unwrap_or(&real);
        let root = match own {
            Ok(root) if real.starts_with(&root) => Ok(root),
            own => Git::root_of(folder).or(own),
        };
        let root = root.context("--since needs a git checkout")?;
        let base = merge_base(&root, since).with_context(|| format!("--since {since}"))?;
        let (paths, files, generated) = Default::default();
        let mut changes = Changes { since: since.to_owned(), repositories: Vec::new(), paths, files, generated };
        changes.add(root, base).context("--since cannot list the changes")?;

        let links = changes.paths.iter().filter(|path| path.is_symlink());
        changes.paths.extend(Vec::from_iter(links.filter_map(|link| link.canonicalize().ok())));
        let stems = changes.paths.iter().flat_map(|path| {
            std::iter::successors(Some(path.as_path()), |&it| it.extension().and(it.file_stem()).map(Path::new))
                .skip(1)
                .filter(|name| name.extension().is_some())
        });
        changes.generated = stems.map(|name| name.as_os_str().to_owned()).collect();
        Ok(changes)
    }

    fn add(&mut self, folder: PathBuf, base: String) -> Result<()> {
        // `git diff` would write the index. Without `--numstat`, a file that was only touched would be listed.
        let words = ["diff-index", "-z", "--numstat", "--no-renames", "--ignore-submodules=dirty", &base, "--"];
        let differing = Git::query_bytes(&folder, &words)?;
        let names = git::entries(&differing).filter_map(|entry| entry.splitn(3, |&byte| byte == b'\t').nth(2));
        self.paths.extend(names.map(|name| folder.join(git::path(name))));

        let listed =
            Git::query_bytes(&folder, &["ls-files", "-z", "-v", "--cached", "--others", "--exclude-standard"])?;
        for (tag, name) in git::entries(&listed).filter_map(|entry| entry.split_at_checked(2)) {
            let path = folder.join(git::path(name));
            // The other tags are for untracked and unmerged files, and those that git was told not to look at.
            if tag != b"H " && path.symlink_metadata().is_ok() {
                self.paths.insert(path.clone());
            }
            self.files.insert(path);
        }

        let tree = Git::query_bytes(&folder, &["ls-tree", "-r", "-z", &base])?;
        self.repositories.push(Repository { folder: folder.clone(), base });
        for entry in git::entries(&tree).filter_map(|entry| entry.strip_prefix(b"160000 commit ")) {
            let Some(tab) = entry.iter().position(|&byte| byte == b'\t') else { continue };
            let (commit, inner) = (String::from_utf8_lossy(&entry[..tab]), folder.join(git::path(&entry[tab + 1..])));
            if !inner.join(".git").exists() {
                continue;
            } else if commit_of(&inner, &commit).is_ok() {
                self.paths.remove(&inner);
                self.add(inner, commit.into_owned())?;
            } else {
                self.paths.insert(inner);
            }
        }
        Ok(())
    }

    pub fn root(&self) -> &Path {
        &self.repositories[0].folder
    }

    /// The file need not exist.
    pub fn has_changed(&self, path: &Path) -> bool {
        let is_generated = path.file_name().is_some_and(|it| self.generated.contains(it)) && !self.files.contains(path);
        is_generated || path.ancestors().any(|it| self.paths.contains(it))
    }

    /// The innermost repository that holds a file, and its path there.
    pub fn locate<'a>(&self, path: &'a Path) -> Option<(&Repository, &'a Path)> {
        self.repositories.iter().rev().find_map(|it| Some((it, path.strip_prefix(&it.folder).ok()?)))
    }

    /// Empty for a file that was not there.
    pub fn old_text(&self, path: &Path) -> Vec<u8> {
        self.locate(path).and_then(|(it, name)| Git::stored(&it.folder, &it.base, name).ok()).unwrap_or_default()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.paths.iter().filter_map(|path| path.file_name()?.to_str())
    }

    /// Whether a file that holds compiler flags has changed.
    pub fn has_options_file(&self, flags: &[String]) -> bool {
        let before = flags.iter().skip(1).zip(flags).filter(|(_, flag)| *flag == "--options-file" || *flag == "-optf");
        let joined = flags
            .iter()
            .filter_map(|word| ["@", "--options-file=", "-optf="].iter().find_map(|it| word.strip_prefix(it)));
        let named =
            Vec::from_iter(before.map(|(list, _)| list.as_str()).chain(joined).flat_map(|list| list.split(',')));
        self.names().any(|name| name.ends_with(".rsp") || named.iter().any(|file| Path::new(file).ends_with(name)))
    }
}

fn commit_of(checkout: &Path, name: &str) -> Result<String> {
    let object = Git::query(checkout, &["rev-parse", "--verify", "--end-of-options", name])?;
    Git::query(checkout, &["rev-parse", "--verify", "--end-of-options", &format!("{object}^{{commit}}")])
}

fn merge_base(root: &Path, since: &str) -> Result<String> {
    let advice = || match Git::query(root, &["rev-parse", "--is-shallow-repository"]).is_ok_and(|it| it == "true") {
        true => "; this clone is shallow, so run `git fetch --unshallow`, or give actions/checkout `fetch-depth: 0`",
        false => "",
    };
    let Ok(head) = commit_of(root, "HEAD") else { bail!("the checkout has no commit yet") };
    let Ok(commit) = commit_of(root, since) else { bail!("git knows no such commit{}", advice()) };
    let Ok(base) = Git::query(root, &["merge-base", &commit, &head]) else {
        bail!("it has no history in common with HEAD{}", advice())
    };
    Ok(base)
}
