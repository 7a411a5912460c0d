//! Finds the files of a project that include a header, without compiling any.
//!
//! Blind spot: an `#include` whose name comes from a macro or a flag. Names are compared without their folders, so the
//! includers of a namesake are found too.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::Ordering;
use std::sync::{Arc, LazyLock};

use regex::bytes::Regex;

use super::Compiler;

const EXTENSIONS: [&str; 11] = ["cu", "cuh", "h", "hh", "hpp", "hxx", "inl", "inc", "cc", "cpp", "cxx"];

static INCLUDE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m-u)^[ \t]*#[ \t]*include[ \t]*["<](?:[^">\n]*/)?([^">/\n]+)[">]"#).expect("a fixed pattern")
});

impl Compiler {
    /// The text of each file that includes `header`, through other headers too. The project is the Git repository that
    /// holds the header, or else the working directory if that does, or else the header's own folder.
    pub fn includers(&self, header: &Path) -> std::io::Result<BTreeMap<Arc<Path>, Vec<u8>>> {
        self.has_searched_project.store(true, Ordering::Relaxed);
        let (real, here) = (header.canonicalize()?, std::env::current_dir()?);
        let repository = real.ancestors().find(|folder| folder.join(".git").exists());
        let root = repository.or(real.ancestors().find(|&folder| folder == here)).or(real.parent()).unwrap_or(&real);

        let mut files = Vec::new();
        for entry in ignore::WalkBuilder::new(root).require_git(false).git_global(false).build() {
            let path = entry.map_err(std::io::Error::other)?.into_path();
            if path.extension().is_some_and(|own| EXTENSIONS.iter().any(|it| own == *it)) && path.is_file() {
                let text = std::fs::read(&path)?;
                files.push((path, Vec::from_iter(INCLUDE.captures_iter(&text).map(|parts| parts[1].to_vec()))));
            }
        }
        let (mut found, mut work) = (BTreeMap::new(), vec![header.to_owned()]);
        while let Some(included) = work.pop() {
            let name = included.file_name().unwrap_or_default().as_encoded_bytes();
            for (path, _) in files.extract_if(.., |(_, names)| names.iter().any(|it| it == name)) {
                found.insert(crate::display_path(&path), std::fs::read(&path)?);
                work.push(path);
            }
        }
        Ok(found)
    }

    /// Whether a result may depend on files that no compile read.
    pub fn has_searched_project(&self) -> bool {
        self.has_searched_project.load(Ordering::Relaxed)
    }
}
