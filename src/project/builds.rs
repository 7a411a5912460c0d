//! The settings and compiler flags of each file.
//!
//! They depend only on where the file lies and on the command line, never on which other files are in
//! the run. So a replay command that names one file compiles it as the run did.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, bail};
use cufix_frontend::{Entries, Flags, display_path, kernel_library_headers, read_entries};

use super::extracts::{self, Container, Extract, Extracts};
use super::settings::{self, Settings};
use crate::cli::options::Build;

pub const DATABASE: &str = "compile_commands.json";

type Database = BTreeMap<PathBuf, Entries>;

/// What sets one of a file's builds apart from the others.
#[derive(Clone, Default, Hash)]
pub struct Variant {
    pub arch: Option<String>,
    pub defines: Vec<String>,
    /// Its number among the file's entries in the database, or among its CUDA strings, if there are several.
    pub entry: Option<NonZeroUsize>,
    /// What is compiled in place of the file.
    pub extract: Option<Arc<Extract>>,
}

impl Variant {
    /// What the files of one program have in common. Any entry of one may be linked with any of another, but an
    /// extract is a program of its own.
    pub fn program(&self) -> (&Option<String>, &[String], Option<&Path>) {
        (&self.arch, &self.defines, self.extract.as_ref().map(|extract| &*extract.path))
    }

    /// The path to give the compiler for this build of a file.
    pub fn compiled<'a>(&'a self, file: &'a Path) -> &'a Path {
        self.extract.as_ref().map_or(file, |extract| &extract.path)
    }
}

/// Finds and caches each file's `cufix.toml` and `compile_commands.json`.
pub struct Project {
    command_line: Flags,
    build: Build,
    settings: BTreeMap<PathBuf, Arc<Settings>>,
    databases: BTreeMap<PathBuf, Database>,
    containers: BTreeMap<Arc<Path>, Arc<Container>>,
    extracts: Extracts,
    stdin: Option<Arc<Container>>,
    library_headers: OnceLock<Vec<PathBuf>>,
}

impl Project {
    pub fn new(build: &Build) -> Result<Project> {
        let mut trailing = Flags::default();
        trailing.read(&build.compiler_flags, Path::new(""))?;
        let command_line = trailing.overridden_by(&Flags {
            includes: build.includes.clone(),
            macros: build.defines.iter().map(|definition| (definition.clone(), true)).collect(),
            arch: build.arch.first().cloned(),
            instantiations: build.instantiate.clone(),
            ..Flags::default()
        });
        Ok(Project {
            command_line,
            build: build.clone(),
            settings: BTreeMap::new(),
            databases: BTreeMap::new(),
            containers: BTreeMap::new(),
            extracts: Extracts::default(),
            stdin: None,
            library_headers: OnceLock::new(),
        })
    }

    /// Has `bytes` stand for the file, which need not exist.
    pub fn set_stdin(&mut self, file: &Path, bytes: Vec<u8>) -> Result<()> {
        self.stdin = Some(self.add_container(display_path(file), bytes)?);
        Ok(())
    }

    pub fn stdin(&self) -> Option<&Container> {
        self.stdin.as_deref()
    }

    /// `None` for a file that is compiled as it is.
    pub fn container(&mut self, file: &Path) -> Result<Option<Arc<Container>>> {
        let known = (self.stdin.is_some() || extracts::is_python(file)).then(|| display_path(file));
        match known.as_ref().map(|path| (path, self.containers.get(path))) {
            Some((_, Some(container))) => Ok(Some(container.clone())),
            Some((path, None)) if extracts::is_python(file) => {
                let bytes = std::fs::read(file).with_context(|| format!("cannot read {}", path.display()))?;
                self.add_container(path.clone(), bytes).map(Some)
            }
            _ => Ok(None),
        }
    }

    fn add_container(&mut self, path: Arc<Path>, bytes: Vec<u8>) -> Result<Arc<Container>> {
        let container = Arc::new(Container::new(path.clone(), bytes));
        self.extracts.add(&container.extract()?);
        self.containers.insert(path, container.clone());
        Ok(container)
    }

    /// Those of the containers that were read so far.
    pub fn extracts(&self) -> &Extracts {
        &self.extracts
    }

    /// The nearest `cufix.toml` in or above a path; failing that, above the link that leads there.
    pub fn settings(&mut self, path: &Path) -> Result<Arc<Settings>> {
        let path = self.extracts.get(path).map_or(path, |extract| &extract.container.path);
        let found = spellings(path)?.iter().find_map(|path| nearest(path, settings::FILE_NAME));
        self.settings_in(found)
    }

    fn settings_in(&mut self, file: Option<PathBuf>) -> Result<Arc<Settings>> {
        let Some(file) = file else { return Ok(Arc::default()) };
        Ok(match self.settings.entry(file) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(slot) => {
                let settings = Settings::read(slot.key())?;
                slot.insert(Arc::new(settings)).clone()
            }
        })
    }

    /// The settings that were read, and that lie in or below one of `paths`.
    pub fn settings_within(&self, paths: &[PathBuf]) -> impl Iterator<Item = &Settings> {
        let folders: Vec<PathBuf> = paths.iter().filter_map(|path| real(path).ok()).collect();
        let inside =
            self.settings.iter().filter(move |(file, _)| folders.iter().any(|folder| file.starts_with(folder)));
        inside.map(|(_, settings)| settings.as_ref())
    }

    pub fn excludes(&mut self, file: &Path) -> Result<bool> {
        if self.extracts.get(file).is_some() {
            return Ok(false);
        }
        for path in spellings(file)? {
            if self.settings_in(nearest(&path, settings::FILE_NAME))?.excludes(&path, path.is_dir()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the build compiles this file as CUDA, whatever its name.
    pub fn builds(&mut self, file: &Path) -> Result<bool> {
        let file = real(file)?;
        Ok(self.database(&file)?.is_some_and(|database| database.contains_key(&file)))
    }

    /// Why one of the file's own entries in the database cannot be read, if so.
    pub fn broken_entry(&mut self, file: &Path) -> Result<Option<String>> {
        let file = self.real(file)?;
        Ok(self.database(&file)?.and_then(|database| database.get(&file)?.broken.as_ref()).map(ToString::to_string))
    }

    /// The file's first build, or that of each of its CUDA strings, for a command that runs one launch.
    pub fn first_builds(&mut self, file: &Path) -> Result<Vec<(Variant, Flags)>> {
        if let Some(why) = self.broken_entry(file)? {
            bail!(why);
        }
        let mut entries = self.entries(file)?;
        if !extracts::is_python(file) {
            entries.truncate(1);
            entries.iter_mut().for_each(|(variant, _)| variant.entry = None);
        }
        Ok(entries)
    }

    /// Each entry in the database, or each CUDA string of a Python file. The command line overrides `cufix.toml`, and
    /// that overrides the build's own flags.
    fn entries(&mut self, file: &Path) -> Result<Vec<(Variant, Flags)>> {
        let (settings, real, container) = (self.settings(file)?, self.real(file)?, self.container(file)?);
        let is_own = |it: &&Arc<Extract>| container.as_ref().is_some_and(|own| own.path == it.container.path);
        let mut own = Vec::from_iter(self.extracts.all().filter(is_own).cloned());
        own.sort_by_key(|extract| extract.index);
        let built: Vec<(Option<Arc<Extract>>, Flags)> = if extracts::is_python(file) {
            own.into_iter().map(|extract| (Some(extract), Flags::default())).collect()
        } else {
            let listed = self.database(&real)?.and_then(|database| closest_entry(database, &real));
            let listed = listed.map(|it| it.flags.clone()).filter(|all| !all.is_empty());
            listed.unwrap_or(vec![Flags::default()]).into_iter().map(|flags| (own.first().cloned(), flags)).collect()
        };
        let count = built.len();
        if let Some(wanted) = self.build.entry.filter(|wanted| wanted.get() > count) {
            bail!("--entry: the build has no command {wanted} for {}", display_path(file).display());
        }
        let chosen =
            (1..).zip(built).filter(|(number, _)| self.build.entry.is_none_or(|wanted| wanted.get() == *number));
        let each = chosen.map(|(number, (extract, flags))| {
            let libraries = || {
                self.library_headers
                    .get_or_init(|| kernel_library_headers(&self.build.headers.toolchain_options()))
                    .clone()
            };
            let own = extract.as_ref().map(|extract| extract.flags(libraries)).unwrap_or_default();
            let flags = flags.overridden_by(&own).overridden_by(&settings.flags).overridden_by(&self.command_line);
            (Variant { entry: NonZeroUsize::new(number).filter(|_| count > 1), extract, ..Variant::default() }, flags)
        });
        Ok(each.collect())
    }

    /// Each entry in the database, with each set of defines in `cufix.toml`, for each `--arch`.
    pub fn builds_of(&mut self, file: &Path) -> Result<Vec<(Variant, Flags)>> {
        let (entries, sets) = (self.entries(file)?, self.settings(file)?.define_sets.clone());
        let archs =
            if self.build.arch.len() > 1 { self.build.arch.iter().cloned().map(Some).collect() } else { vec![None] };
        let sets = if sets.is_empty() { vec![Vec::new()] } else { sets };
        let mut builds = Vec::new();
        for (arch, defines) in archs.iter().flat_map(|arch| sets.iter().map(move |set| (arch, set))) {
            let macros = defines.iter().map(|definition| (definition.clone(), true));
            let macros = macros.chain(self.command_line.macros.iter().filter(|_| !defines.is_empty()).cloned());
            let own = Flags { arch: arch.clone(), macros: macros.collect(), ..Flags::default() };
            builds.extend(entries.iter().map(|(variant, flags)| {
                (
                    Variant { arch: arch.clone(), defines: defines.clone(), ..variant.clone() },
                    flags.clone().overridden_by(&own),
                )
            }));
        }
        Ok(builds)
    }

    fn real(&self, file: &Path) -> Result<PathBuf> {
        let is_stdin = self.stdin().is_some_and(|stdin| *stdin.path == *file);
        if is_stdin && !file.exists() { Ok(std::path::absolute(file)?) } else { real(file) }
    }

    fn database(&mut self, file: &Path) -> Result<Option<&Database>> {
        let Some(path) = database_of(&self.build, file) else { return Ok(None) };
        Ok(Some(match self.databases.entry(path) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(slot) => {
                let database = read_entries(slot.key())?;
                slot.insert(database)
            }
        }))
    }
}

/// The one that `-p` names.
pub fn named_database(build: &Build) -> Option<PathBuf> {
    build.build_folder.as_ref().map(|path| if path.is_file() { path.clone() } else { path.join(DATABASE) })
}

/// The `compile_commands.json` that applies to a file.
pub fn database_of(build: &Build, file: &Path) -> Option<PathBuf> {
    named_database(build).or_else(|| databases_above(file).find(|it| it.is_file()))
}

/// Where one is sought, nearest first.
pub fn databases_above(file: &Path) -> impl Iterator<Item = PathBuf> {
    file.ancestors().skip(1).flat_map(|folder| [folder.join(DATABASE), folder.join("build").join(DATABASE)])
}

fn real(path: &Path) -> Result<PathBuf> {
    path.canonicalize().with_context(|| format!("cannot read {}", path.display()))
}

/// The absolute path with its links resolved, and then as it is spelt.
pub fn spellings(path: &Path) -> Result<Vec<PathBuf>> {
    let spelt = std::path::absolute(path).with_context(|| format!("cannot read {}", path.display()))?;
    let is_plain = spelt.iter().all(|part| part != "..");
    let mut all = Vec::from_iter(path.canonicalize().into_iter().chain(is_plain.then_some(spelt)));
    all.dedup();
    Ok(all)
}

fn nearest(path: &Path, name: &str) -> Option<PathBuf> {
    path.ancestors().map(|folder| folder.join(name)).find(|found| found.is_file())
}

/// A file that the build does not list, such as a header, borrows the flags of its nearest neighbour.
fn closest_entry<'a>(database: &'a Database, file: &Path) -> Option<&'a Entries> {
    let shared_parts = |other: &Path| other.components().zip(file.components()).take_while(|(a, b)| a == b).count();
    database.iter().rev().max_by_key(|(other, _)| shared_parts(other)).map(|(_, entries)| entries)
}
