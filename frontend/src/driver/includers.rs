//! Finds the files of a project that include a header, without compiling any.
//!
//! Blind spot: an `#include` whose name comes from a macro or a flag. The search path is not known, so a name that is
//! not found beside its includer is taken to mean every file that has it.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::sync::{Arc, LazyLock};

use regex::bytes::{Captures, Regex};

use super::compiler::Compiler;

const EXTENSIONS: [&str; 12] = ["cu", "hip", "cuh", "h", "hh", "hpp", "hxx", "inl", "inc", "cc", "cpp", "cxx"];

static INCLUDE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?m-u)^[ \t]*#[ \t]*include[ \t]*(["<])([^">\n]+)[">]"#).expect("a fixed pattern"));

/// What an `#include` means: the real path of a file beside the includer, or else a bare file name.
fn included(includer: &Path, parts: &Captures) -> PathBuf {
    let name = Path::new(OsStr::from_bytes(&parts[2]));
    let beside = includer.with_file_name(name).canonicalize().ok().filter(|_| &parts[1] == b"\"");
    beside.unwrap_or_else(|| name.file_name().unwrap_or_default().into())
}

impl Compiler {
    /// The C++ and CUDA files of the project, which is the Git repository that holds `file`, or else the working
    /// directory if that does, or else the file's own folder.
    pub fn project_files(&self, file: &Path) -> std::io::Result<Vec<PathBuf>> {
        self.has_searched_project.store(true, Ordering::Relaxed);
        let (real, here) = (file.canonicalize()?, std::env::current_dir()?);
        let repository = real.ancestors().find(|folder| folder.join(".git").exists());
        let root = repository.or(real.ancestors().find(|&folder| folder == here)).or(real.parent()).unwrap_or(&real);

        let mut files = Vec::new();
        for entry in ignore::WalkBuilder::new(root).require_git(false).git_global(false).build() {
            let path = entry.map_err(std::io::Error::other)?.into_path();
            if path.extension().is_some_and(|own| EXTENSIONS.iter().any(|it| own == *it)) && path.is_file() {
                files.push(path);
            }
        }
        Ok(files)
    }

    /// The text of each file of the project that includes `header`, through other headers too.
    pub fn includers(&self, header: &Path) -> std::io::Result<BTreeMap<Arc<Path>, Vec<u8>>> {
        let (real, mut files) = (header.canonicalize()?, Vec::new());
        for path in self.project_files(header)? {
            let text = std::fs::read(&path)?;
            let names: Vec<PathBuf> = INCLUDE.captures_iter(&text).map(|parts| included(&path, &parts)).collect();
            files.push((path, names));
        }
        let (mut found, mut work) = (BTreeMap::new(), vec![real.clone()]);
        while let Some(next) = work.pop() {
            let is_next = |name: &PathBuf| *name == next || Some(name.as_os_str()) == next.file_name();
            for (path, _) in files.extract_if(.., |(_, names)| names.iter().any(is_next)) {
                found.insert(crate::paths::display_path(&path), std::fs::read(&path)?);
                work.push(path.canonicalize()?);
            }
        }
        Ok(found)
    }

    /// Whether a result may depend on files that no compile read.
    pub fn has_searched_project(&self) -> bool {
        self.has_searched_project.load(Ordering::Relaxed)
    }
}
