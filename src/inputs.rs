//! The files that the paths on the command line stand for.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use cufix_frontend::display_path;
use ignore::WalkBuilder;

use crate::project::Project;

#[derive(Clone, Default)]
pub struct Inputs {
    pub sources: BTreeSet<Arc<Path>>,
    /// Compiled alone only if no source includes them.
    pub headers: BTreeSet<Arc<Path>>,
    /// The folders that could not be searched, each with why.
    pub unreadable: Vec<(Arc<Path>, String)>,
    /// Every file in the folders that were searched.
    seen: Vec<PathBuf>,
}

impl Inputs {
    /// A file that is named is always taken. In a folder, `.gitignore` and `excludes` are respected.
    pub fn find(paths: &[PathBuf], project: &mut Project) -> Result<Inputs> {
        let mut inputs = Inputs::default();
        for path in paths {
            if path.is_dir() {
                inputs.search(path, project)?;
            } else {
                check_file(path)?;
                inputs.add(path);
            }
        }
        Ok(inputs)
    }

    fn search(&mut self, folder: &Path, project: &mut Project) -> Result<()> {
        project.settings(folder)?;
        for entry in WalkBuilder::new(Path::new(".").join(folder)).require_git(false).git_global(false).build() {
            let path = match entry {
                Ok(entry) => entry.into_path(),
                Err(error) => {
                    self.unreadable.push((display_path(folder), error.to_string()));
                    continue;
                }
            };
            let is_cuda = match extension(&path) {
                _ if !path.is_file() => false,
                "cu" => true,
                "cuh" => may_define_kernel(&path),
                "c" | "cc" | "cpp" | "cxx" => project.builds(&path)?,
                _ => false,
            };
            if is_cuda && !project.excludes(&path)? {
                self.add(&path);
            }
            self.seen.push(path);
        }
        Ok(())
    }

    /// The include folder that would supply a header, if the searched folders hold exactly one of that name.
    pub fn folder_with(&self, header: &Path) -> Option<Arc<Path>> {
        let found: Vec<&PathBuf> = self.seen.iter().filter(|path| path.ends_with(header)).collect();
        let [only] = found[..] else { return None };
        let folder = display_path(only.ancestors().nth(header.components().count())?);
        Some(if folder.as_os_str().is_empty() { Path::new(".").into() } else { folder })
    }

    /// `excludes` also covers a header that is only included, but never a file that was named.
    pub fn excluded<'a>(
        &self,
        paths: impl Iterator<Item = &'a Arc<Path>>,
        project: &mut Project,
    ) -> Result<BTreeSet<Arc<Path>>> {
        let mut excluded = BTreeSet::new();
        for path in paths.filter(|&path| !self.sources.contains(path) && !self.headers.contains(path)) {
            if project.excludes(path)? {
                excluded.insert(path.clone());
            }
        }
        Ok(excluded)
    }

    fn add(&mut self, path: &Path) {
        let is_header = matches!(extension(path), "cuh" | "h" | "hh" | "hpp" | "inl");
        if is_header { &mut self.headers } else { &mut self.sources }.insert(display_path(path));
    }
}

/// clang would wait for ever on a pipe or a terminal.
pub fn check_file(path: &Path) -> Result<()> {
    let metadata = path.metadata().with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(metadata.is_file(), "{} is not a regular file", path.display());
    Ok(())
}

fn extension(path: &Path) -> &str {
    path.extension().and_then(|extension| extension.to_str()).unwrap_or_default()
}

fn may_define_kernel(header: &Path) -> bool {
    std::fs::read(header).map_or(true, |bytes| String::from_utf8_lossy(&bytes).contains("__global__"))
}
