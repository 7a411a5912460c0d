//! The files that the paths on the command line stand for.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use anyhow::{Context, Result, ensure};
use cufix_frontend::display_path;
use cufix_rewrite::python::names_compiler;
use ignore::WalkBuilder;
use regex::Regex;

use super::builds::Project;
use super::extracts::is_python;
use super::includes::{self, Paths};
use super::settings;
use crate::cli::options::Check;

/// The path that stands for standard input.
pub const STDIN: &str = "-";
const HEADERS: [&str; 7] = ["cuh", "h", "hh", "hpp", "hxx", "inl", "inc"];
const HOST_SOURCES: [&str; 4] = ["c", "cc", "cpp", "cxx"];

static COMMENT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"//.*|/\*(?s:.*?)\*/").expect("a fixed pattern"));
/// Portable code often spells `__global__` with a macro.
static KERNEL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u:\b)(__global__|[A-Z_]*(KERNEL|GLOBAL)[A-Z_]*\s+void)[^;{#]*\([^;{]*\{").expect("a fixed pattern")
});

#[derive(Clone, Default)]
pub struct Inputs {
    pub sources: Paths,
    /// Compiled alone only if no source includes them.
    pub headers: Paths,
    /// The headers that the command line names one by one.
    pub named_headers: Paths,
    /// What could not be searched, each with why.
    pub unreadable: Vec<(Arc<Path>, String)>,
    /// C++ and Python files that seem to define a kernel, and that no build is known to compile as CUDA.
    pub skipped_cpp: Paths,
    /// Every file in the folders that were searched.
    all_files: Vec<PathBuf>,
}

impl Inputs {
    pub fn of(check: &Check, project: &mut Project) -> Result<Inputs> {
        let is_stdin = |path: &PathBuf| path.as_os_str() == STDIN;
        if !check.paths.iter().any(is_stdin) {
            ensure!(check.stdin_filename.is_none(), "--stdin-filename needs the path `-`");
            return Inputs::find(&check.paths, check.force_exclude, project);
        }
        ensure!(check.paths.len() == 1, "`-` stands for standard input, and takes no other path beside it");
        ensure!(check.shard.is_none(), "standard input cannot be split into shards");
        let bytes = check.stdin.clone().context("`-` stands for standard input, which only the command reads")?;
        let file = check.stdin_filename.as_deref().unwrap_or(Path::new("stdin.cu"));
        project.set_stdin(file, bytes)?;
        let is_excluded = check.force_exclude && project.excludes(file)?;
        Ok(Inputs { sources: (!is_excluded).then(|| display_path(file)).into_iter().collect(), ..Inputs::default() })
    }

    /// In a folder, `.gitignore` and `excludes` are respected. For a file that is named, `excludes` must be forced.
    pub fn find(paths: &[PathBuf], force_exclude: bool, project: &mut Project) -> Result<Inputs> {
        let mut inputs = Inputs::default();
        for path in paths {
            if path.is_dir() {
                inputs.search(path, project)?;
                continue;
            }
            check_file(path)?;
            // A commit hook names every Python file that has changed.
            let is_other_python = force_exclude && is_python(path) && !compiles_cuda(path);
            if !is_other_python && (!force_exclude || !project.excludes(path)?) {
                inputs.add(path);
                inputs.named_headers.extend(is_header(path).then(|| display_path(path)));
            }
        }
        Ok(inputs)
    }

    fn search(&mut self, folder: &Path, project: &mut Project) -> Result<()> {
        project.settings(folder)?;
        for entry in walk(folder) {
            let path = match entry {
                Ok(path) => path,
                Err((path, why)) => {
                    let is_cuda = matches!(extension(&path), "cu" | "cuh" | "hip");
                    if (path.exists() || is_cuda) && !project.excludes(&path)? {
                        self.unreadable.push((display_path(&path), why));
                    }
                    continue;
                }
            };
            let is_host_source = HOST_SOURCES.contains(&extension(&path));
            let is_cuda = match extension(&path) {
                "cu" | "hip" => true,
                _ if is_python(&path) => compiles_cuda(&path),
                _ if is_host_source => {
                    project.builds(&path)? || matches!(extension(&path.with_extension("")), "cu" | "hip")
                }
                _ => is_header(&path) && may_define_kernel(&path),
            };
            if is_cuda && !project.excludes(&path)? {
                self.add(&path);
            } else if (is_host_source || is_python(&path)) && may_define_kernel(&path) && !project.excludes(&path)? {
                self.skipped_cpp.insert(display_path(&path));
            }
            self.all_files.push(path);
        }
        Ok(())
    }

    /// The include folder that would supply a header, if the searched folders hold exactly one of that name.
    pub fn folder_with(&self, header: &Path) -> Option<Arc<Path>> {
        let found: Vec<&PathBuf> = self.all_files.iter().filter(|path| path.ends_with(header)).collect();
        let [only] = found[..] else { return None };
        let folder = display_path(only.ancestors().nth(header.components().count())?);
        Some(if folder.as_os_str().is_empty() { Path::new(".").into() } else { folder })
    }

    /// `excludes` also covers a header that is only included, but never a file that was named.
    pub fn excluded<'a>(&self, paths: impl Iterator<Item = &'a Arc<Path>>, project: &mut Project) -> Result<Paths> {
        let mut excluded = BTreeSet::new();
        for path in paths.filter(|&path| !self.contains(path)) {
            if project.excludes(path)? {
                excluded.insert(path.clone());
            }
        }
        Ok(excluded)
    }

    /// The sources outside the run that may include these headers, in the projects that hold them.
    pub fn includers_of(&self, headers: &Paths, project: &mut Project) -> Result<Paths> {
        let mut all = Inputs::default();
        for root in headers.iter().filter_map(|header| project_root(header)).collect::<BTreeSet<_>>() {
            all.search(&root, project)?;
        }
        let between = all.all_files.iter().filter(|path| is_header(path)).map(|path| display_path(path));
        let found = includes::including(headers, &between.chain(all.sources.iter().cloned()).collect());
        Ok(&(&found & &all.sources) - &self.sources)
    }

    pub fn contains(&self, path: &Path) -> bool {
        self.sources.contains(path) || self.headers.contains(path)
    }

    /// Keeps only some of the files.
    pub fn retain(&mut self, keeps: impl Fn(&Path) -> bool) {
        for paths in [&mut self.sources, &mut self.headers, &mut self.named_headers] {
            paths.retain(|path| keeps(path));
        }
    }

    fn add(&mut self, path: &Path) {
        if is_header(path) { &mut self.headers } else { &mut self.sources }.insert(display_path(path));
    }
}

/// The files in and below a folder. A link to a folder is followed once, unless it leads back above the start.
fn walk(folder: &Path) -> impl Iterator<Item = Result<PathBuf, (PathBuf, String)>> {
    let (start, followed) = (folder.canonicalize().unwrap_or_default(), Mutex::new(BTreeSet::new()));
    let is_new = move |link: &Path| {
        let mut followed = followed.lock().unwrap_or_else(PoisonError::into_inner);
        link.canonicalize().is_ok_and(|target| !start.starts_with(&target) && followed.insert(target))
    };
    let mut walk = WalkBuilder::new(Path::new(".").join(folder));
    walk.require_git(false).git_global(false).follow_links(true).sort_by_file_name(Ord::cmp);
    walk.filter_entry(move |it| it.depth() == 0 || !it.path_is_symlink() || !it.path().is_dir() || is_new(it.path()));
    walk.build().filter_map(move |entry| match entry {
        Ok(entry) => entry.path().is_file().then(|| Ok(entry.into_path())),
        Err(error) => path_of(&error, folder).map(|path| {
            let why = error.io_error().map_or_else(|| error.to_string(), |cause| cause.kind().to_string());
            Err((path.strip_prefix(".").unwrap_or(path).to_owned(), format!("it cannot be read: {why}")))
        }),
    })
}

/// The path that an error is about. `None` for a link to a folder that is being searched already.
fn path_of<'a>(error: &'a ignore::Error, outer: &'a Path) -> Option<&'a Path> {
    match error {
        ignore::Error::Loop { .. } => None,
        ignore::Error::WithDepth { err, .. } => path_of(err, outer),
        ignore::Error::WithPath { path, err } => path_of(err, path),
        _ => Some(outer),
    }
}

/// The checkout or the folder of the settings; failing those, the working directory or the file's own.
fn project_root(file: &Path) -> Option<PathBuf> {
    let (file, here) = (file.canonicalize().ok()?, std::env::current_dir().ok()?);
    let marked = [".git", settings::FILE_NAME].iter().find_map(|it| file.ancestors().find(|up| up.join(it).exists()));
    let is_near = file.starts_with(&here) && here.parent().is_some();
    Some(marked.or(is_near.then_some(&here)).or(file.parent())?.to_owned())
}

/// Fails unless the path is a regular file: clang would wait for ever on a pipe or a terminal.
pub fn check_file(path: &Path) -> Result<()> {
    let metadata = path.metadata().with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(metadata.is_file(), "{} is not a regular file", path.display());
    Ok(())
}

fn extension(path: &Path) -> &str {
    match path.extension().and_then(|extension| extension.to_str()).unwrap_or_default() {
        "CU" => "cu",
        "CUH" => "cuh",
        other => other,
    }
}

pub fn is_header(path: &Path) -> bool {
    HEADERS.contains(&extension(path))
}

pub fn is_source_code(path: &Path) -> bool {
    is_header(path) || matches!(extension(path), "cu" | "hip") || HOST_SOURCES.contains(&extension(path))
}

/// Whether the text looks like it defines a kernel. It is neither preprocessed nor parsed.
pub fn defines_kernel(text: &str) -> bool {
    KERNEL.is_match(text) && KERNEL.is_match(&COMMENT.replace_all(text, " "))
}

fn compiles_cuda(python: &Path) -> bool {
    std::fs::read(python).is_ok_and(|bytes| names_compiler(&bytes))
}

fn may_define_kernel(file: &Path) -> bool {
    let is_cuda = extension(file) == "cuh";
    let Ok(bytes) = std::fs::read(file) else { return is_cuda };
    // Without its zeros UTF-16 shows its kernels, and is then rejected with a clear reason.
    let text = String::from_utf8_lossy(&bytes).replace('\0', "");
    match is_python(file) {
        true => text.contains("__global__") && defines_kernel(&text),
        false => is_cuda && text.contains("__global__") || defines_kernel(&text),
    }
}
