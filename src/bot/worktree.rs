//! The files of the base branch on disk, and what may be read and changed there.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use cufix_frontend::Unit;

use crate::git::{Base, Git};
use crate::runtime::console;

/// Where the compiler's and the system's own headers lie.
const SYSTEM_FOLDERS: [&str; 3] = ["/usr/include", "/usr/lib", "/usr/local/include"];

pub struct Worktree {
    pub git: Git,
    pub base: Base,
    pub root: PathBuf,
    modes: BTreeMap<PathBuf, String>,
}

impl Worktree {
    pub fn cloned(base: Base, git: Git) -> Result<Worktree> {
        let root = git.check_out(&base.commit)?;
        Worktree::new(base, git, root)
    }

    /// The checkout itself if it holds the base, since it may also hold a build folder and submodules.
    pub fn of_checkout(base: Base, git: Git, root: &Path) -> Result<Worktree> {
        if git.is_checked_out(&base.commit, root)? {
            return Worktree::new(base, git, root.to_owned());
        }
        console::notice(format_args!(
            "the checkout differs from `{}`, so a copy of that branch is analysed",
            base.name
        ));
        Worktree::cloned(base, git)
    }

    fn new(base: Base, git: Git, root: PathBuf) -> Result<Worktree> {
        Ok(Worktree { modes: git.files(&base.commit)?.into_iter().collect(), git, base, root })
    }

    /// The plain files of the base branch.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.modes.keys()
    }

    /// The path and mode that a file has in the repository, once links are followed.
    pub fn tracked(&self, path: &Path) -> Option<(PathBuf, &str)> {
        let real = path.canonicalize().ok()?;
        self.modes.get_key_value(real.strip_prefix(&self.root).ok()?).map(|(path, mode)| (path.clone(), mode.as_str()))
    }

    /// Fails if the unit reads a file outside the repository and `trusted`. Included text can end up in a name or a
    /// number, and so leak into a pull request.
    pub fn check_includes(&self, unit: &Unit, trusted: &[PathBuf]) -> Result<(), String> {
        let folders = trusted.iter().cloned().chain(SYSTEM_FOLDERS.map(PathBuf::from)).chain(unit.torch_folders());
        let folders: Vec<PathBuf> = folders.filter_map(|folder| folder.canonicalize().ok()).collect();
        let is_allowed = |path: &Path| match path.strip_prefix(&self.root) {
            Ok(inside) => inside.iter().all(|part| part != ".git"),
            Err(_) => folders.iter().any(|folder| path.starts_with(folder)),
        };
        let stray = unit.dependencies().0.into_iter().find(|path| !path.canonicalize().is_ok_and(|it| is_allowed(&it)));
        stray.map_or(Ok(()), |path| Err(format!("it reads {}, which is outside the repository", path.display())))
    }
}
