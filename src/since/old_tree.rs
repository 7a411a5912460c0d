//! A copy of the checkout as it was at the merge base, with the build's flags pointed into it.
//!
//! Each file lies at its own absolute path below a temporary folder, so relative paths keep their meaning. What git
//! does not track, such as a generated header, is copied as it is now.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use cufix_frontend::{Flags, Unit, read_entries};
use serde_json::json;
use tempfile::TempDir;

use super::changes::Changes;
use super::graph::real;
use crate::cli::options::Build;
use crate::git::Git;
use crate::project::builds::{databases_above, named_database};
use crate::project::extracts::is_python;
use crate::project::includes::Paths;
use crate::project::{inputs, settings};

pub struct OldTree<'a> {
    changes: &'a Changes,
    _folder: TempDir,
    top: PathBuf,
    /// The old name of each file that was renamed.
    old_names: BTreeMap<PathBuf, PathBuf>,
}

impl<'a> OldTree<'a> {
    pub fn new(changes: &'a Changes) -> Result<OldTree<'a>> {
        let folder = tempfile::tempdir()?;
        let top = folder.path().canonicalize()?;
        let mut tree = OldTree { changes, _folder: folder, top, old_names: BTreeMap::new() };
        for repository in &changes.repositories {
            let (folder, base) = (&repository.folder, &repository.base);
            // Of a submodule that has not changed, only what is read gets copied.
            if folder != changes.root() && !changes.paths.iter().any(|path| path.starts_with(folder)) {
                continue;
            }
            let git = Git::borrowing(folder)?;
            git.check_out_into(base, &tree.copy_of(folder))?;
            // It marks the project's root.
            fs::create_dir_all(tree.copy_of(folder).join(".git"))?;
            let code = changes.paths.iter().filter(|it| !it.is_dir() && (inputs::is_source_code(it) || is_python(it)));
            let own = code.filter_map(|path| changes.locate(path)).filter(|(holder, _)| holder.folder == *folder);
            let own = Vec::from_iter(own.map(|(_, name)| name));
            // Without its old name, a file's findings count as new.
            let renames = git.renames(base, folder, &own).unwrap_or_default();
            tree.old_names.extend(renames.into_iter().map(|[old, new]| (folder.join(new), folder.join(old))));
        }
        Ok(tree)
    }

    fn copy_of(&self, path: &Path) -> PathBuf {
        self.top.join(path.strip_prefix("/").unwrap_or(path))
    }

    /// The old version of a file of the working tree. It may not exist.
    pub fn old(&self, path: &Path) -> PathBuf {
        let path = real(path);
        self.copy_of(self.old_names.get(&*path).map_or(&path, PathBuf::as_path))
    }

    /// The file of the working tree that an old one has become.
    pub fn current(&self, old: &Path) -> PathBuf {
        let old = real(old);
        let path = old.strip_prefix(&self.top).map_or(old.to_path_buf(), |rest| Path::new("/").join(rest));
        self.old_names.iter().find(|(_, name)| **name == path).map_or(path.clone(), |(new, _)| new.clone())
    }

    /// Copies those of `inputs` and of the files that the units read which the merge base lacks, and their settings.
    pub fn complete<'u>(&self, units: impl Iterator<Item = &'u Unit>, inputs: &Paths) -> Result<()> {
        let mut files: Paths = inputs.iter().map(|path| real(path)).collect();
        for unit in units {
            let torch = Vec::from_iter(unit.torch_folders().iter().map(|it| real(it)));
            let read = unit.dependencies().0.into_iter().chain(unit.precompiled_headers()).map(real);
            files.extend(
                read.filter(|it| it.starts_with(self.changes.root()) && !torch.iter().any(|up| it.starts_with(up))),
            );
            files.extend(unit.sources().keys().map(|path| real(path)));
        }
        let folders: BTreeSet<&Path> = files.iter().flat_map(|path| path.ancestors().skip(1)).collect();
        let settings = Vec::from_iter(folders.iter().map(|folder| folder.join(settings::FILE_NAME)));
        for path in files.iter().map(AsRef::as_ref).chain(settings.iter().map(PathBuf::as_path)) {
            if path.is_file() && !self.changes.has_changed(path) && self.copy_of(path).symlink_metadata().is_err() {
                self.write(&self.copy_of(path), &fs::read(path)?)?;
            }
        }
        // `includes` may name the checkout by its absolute path.
        let root = self.changes.root();
        for (path, text) in
            settings.iter().map(|it| self.copy_of(it)).filter_map(|it| Some((it.clone(), fs::read_to_string(it).ok()?)))
        {
            let moved = ['"', '\''].iter().fold(text.clone(), |text, quote| {
                text.replace(&format!("{quote}{}", root.display()), &format!("{quote}{}", self.copy_of(root).display()))
            });
            if moved != text {
                self.write(&path, moved.as_bytes())?;
            }
        }
        Ok(())
    }

    /// The merge base may hold links that lead out of the copy, and nothing is written through one.
    fn write(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        let folder = path.parent().unwrap_or(path);
        let existing = folder.ancestors().find(|it| it.symlink_metadata().is_ok());
        if existing.and_then(|it| it.canonicalize().ok()).is_some_and(|it| it.starts_with(&self.top)) {
            fs::create_dir_all(folder)?;
            _ = fs::remove_file(path);
            fs::write(path, bytes)?;
        }
        Ok(())
    }

    /// The options with which to compile the old versions of `files`. It also writes their databases.
    pub fn build<'f>(&self, build: &Build, files: impl Iterator<Item = &'f Path>) -> Result<Build> {
        let mut flags = Flags::default();
        flags.read(&build.compiler_flags, Path::new(""))?;
        let mut old = Build { compiler_flags: self.moved(flags).words(), ..build.clone() };
        old.includes.iter_mut().for_each(|folder| self.move_path(folder));
        if let Some(named) = named_database(build) {
            old.build_folder = Some(self.copy_of(&real(&named)));
            self.move_database(&real(&named))?;
        } else {
            let above: BTreeSet<PathBuf> =
                files.flat_map(|file| Vec::from_iter(databases_above(&real(file)))).collect();
            above.iter().try_for_each(|database| self.move_database(database))?;
        }
        Ok(old)
    }

    fn move_database(&self, database: &Path) -> Result<()> {
        let copy = self.copy_of(database);
        // A link that git tracks may lead into a build folder that it ignores.
        let source = if self.changes.has_changed(database) || self.changes.has_changed(&real(database)) {
            &copy
        } else {
            database
        };
        if !source.is_file() {
            return Ok(());
        }
        let mut entries = Vec::new();
        for (file, listed) in read_entries(source)? {
            let file = if file.starts_with(&self.top) { file } else { self.old(&file) };
            for flags in listed.flags {
                let words = [["nvcc", "-x", "cu"].map(str::to_owned).to_vec(), self.moved(flags).words()].concat();
                entries.push(json!({"directory": "/", "file": file.to_string_lossy(), "arguments": words}));
            }
        }
        self.write(&copy, &serde_json::to_vec(&entries)?)
    }

    fn moved(&self, mut flags: Flags) -> Flags {
        let forced = flags.forced_includes.iter_mut().filter(|file| file.is_absolute() || file.exists());
        flags.includes.iter_mut().chain(&mut flags.system_includes).chain(forced).for_each(|path| self.move_path(path));
        flags
    }

    fn move_path(&self, path: &mut PathBuf) {
        // A link on the way may have led elsewhere.
        let spelt = std::path::absolute(&path).ok().filter(|it| self.changes.has_changed(it));
        let place = spelt.unwrap_or_else(|| real(path).to_path_buf());
        if place.starts_with(self.changes.root()) && !place.starts_with(&self.top) {
            *path = self.copy_of(&place);
        }
    }

    /// Fails if a unit of the old version reads a changed file as it is now, which would make a new finding seem old.
    pub fn check_includes(&self, unit: &Unit) -> Result<(), String> {
        let read = unit.dependencies().0.into_iter().chain(unit.sources().keys().map(AsRef::as_ref)).map(real);
        let mut current = read.filter(|path| !path.starts_with(&self.top) && self.changes.has_changed(path));
        current.next().map_or(Ok(()), |path| Err(format!("it reads today's {}", path.display())))
    }
}
