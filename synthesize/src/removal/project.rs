//! What the project's other files could do with a kernel or a function, by their text.
//!
//! A library has callers that no search can find. A program has none outside its project, so there a name that no other
//! file spells is the unit's own.
//!
//! Blind spots: names made by token pasting, and files that `.gitignore` hides or that are not C++ or CUDA.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex};

use cufix_frontend::{Compiler, Unit, display_path};
use cufix_rewrite::words;
use regex::Regex;

static MAIN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?m)^int\s+main\s*\(").expect("a fixed pattern"));

type Texts = BTreeMap<Arc<Path>, String>;

pub struct Project<'a> {
    pub compiler: &'a Compiler,
    /// The files of each project that was read.
    read: Mutex<Vec<Arc<Texts>>>,
}

impl<'a> Project<'a> {
    pub fn new(compiler: &'a Compiler) -> Project<'a> {
        Project { compiler, read: Mutex::default() }
    }

    /// Whether only the files that the unit reads have this name, which is defined in `home`.
    pub fn is_private(&self, unit: &Unit, has_main: bool, home: &Path, name: &str) -> bool {
        // A header in another folder is there to be shared.
        let Some(texts) = (home.parent() == unit.path.parent()).then(|| self.around(&unit.path)).flatten() else {
            return false;
        };
        let mut others = texts.iter().filter(|(path, _)| !unit.sources().contains_key(*path));
        (has_main || is_linked_with_main(unit, &texts))
            && !others.any(|(_, text)| text.contains(name) && words(text).any(|word| word == name))
    }

    /// `None` if a file cannot be read, or the search would not find this one.
    fn around(&self, file: &Arc<Path>) -> Option<Arc<Texts>> {
        let mut read = self.read.lock().expect("nothing panics while it holds the lock");
        if let Some(known) = read.iter().find(|it| it.contains_key(file)) {
            return Some(known.clone());
        }
        let paths = BTreeSet::from_iter(self.compiler.project_files(file).ok()?.iter().map(|it| display_path(it)));
        paths.contains(file).then_some(())?;
        let text = |path: Arc<Path>| Some((path.clone(), String::from_utf8_lossy(&std::fs::read(path).ok()?).into()));
        read.push(Arc::new(paths.into_iter().map(text).collect::<Option<_>>()?));
        read.last().cloned()
    }
}

/// Whether a file beside the unit's has `main`, and includes the header that is named after the unit.
fn is_linked_with_main(unit: &Unit, texts: &Texts) -> bool {
    let stem = unit.path.file_stem().unwrap_or_default().to_string_lossy();
    let includes = ["h", "cuh", "hpp"].map(|extension| format!("#include \"{stem}.{extension}\""));
    let mut beside = texts.iter().filter(|(path, _)| path.parent() == unit.path.parent());
    beside.any(|(_, text)| MAIN.is_match(text) && includes.iter().any(|it| text.contains(it)))
}
