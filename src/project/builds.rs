//! The settings and compiler flags of each file.
//!
//! They depend only on where the file lies and on the command line, never on which other files are in
//! the run. So a replay command that names one file compiles it as the run did.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use cufix_frontend::{Entries, Flags, display_path, read_entries};

use super::settings::{self, Settings};
use crate::cli::options::Build;

const DATABASE: &str = "compile_commands.json";

type Database = BTreeMap<PathBuf, Entries>;

/// What sets one of a file's builds apart from the others.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Variant {
    pub arch: Option<String>,
    pub defines: Vec<String>,
    /// Its number among the file's entries in the database, if there are several.
    pub entry: Option<NonZeroUsize>,
}

impl Variant {
    /// What the files of one program have in common. Any entry of one may be linked with any of another.
    pub fn program(&self) -> (&Option<String>, &[String]) {
        (&self.arch, &self.defines)
    }
}

/// Finds and caches each file's `cufix.toml` and `compile_commands.json`.
pub struct Project {
    archs: Vec<String>,
    entry: Option<NonZeroUsize>,
    command_line: Flags,
    named_database: Option<PathBuf>,
    settings: BTreeMap<PathBuf, Arc<Settings>>,
    databases: BTreeMap<PathBuf, Database>,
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
        let named_database =
            build.build_folder.as_ref().map(|path| if path.is_file() { path.clone() } else { path.join(DATABASE) });
        Ok(Project {
            archs: build.arch.clone(),
            entry: build.entry,
            command_line,
            named_database,
            settings: BTreeMap::new(),
            databases: BTreeMap::new(),
        })
    }

    /// The nearest `cufix.toml` in or above a path; failing that, above the link that leads there.
    pub fn settings(&mut self, path: &Path) -> Result<Arc<Settings>> {
        let found = spellings(path)?.iter().find_map(|path| nearest(path, &[settings::FILE_NAME]));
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
        for path in spellings(file)? {
            if self.settings_in(nearest(&path, &[settings::FILE_NAME]))?.excludes(&path, path.is_dir()) {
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
        let file = real(file)?;
        Ok(self.database(&file)?.and_then(|database| database.get(&file)?.broken.as_ref()).map(ToString::to_string))
    }

    /// The flags of the file's first build, for a command that compiles it once.
    pub fn flags(&mut self, file: &Path) -> Result<Flags> {
        if let Some(why) = self.broken_entry(file)? {
            bail!(why);
        }
        Ok(self.entries(file)?.swap_remove(0).1)
    }

    /// The flags of each entry in the database; never empty. The command line overrides `cufix.toml`, and that
    /// overrides the build's own flags.
    fn entries(&mut self, file: &Path) -> Result<Vec<(Option<NonZeroUsize>, Flags)>> {
        let (settings, real) = (self.settings(file)?, real(file)?);
        let built = self.database(&real)?.and_then(|database| closest_entry(database, &real));
        let built = built.map(|it| it.flags.clone()).filter(|all| !all.is_empty()).unwrap_or(vec![Flags::default()]);
        let count = built.len();
        if let Some(wanted) = self.entry.filter(|wanted| wanted.get() > count) {
            bail!("--entry: the build has no command {wanted} for {}", display_path(file).display());
        }
        let chosen = (1..).zip(built).filter(|(number, _)| self.entry.is_none_or(|wanted| wanted.get() == *number));
        let overridden = |flags: Flags| flags.overridden_by(&settings.flags).overridden_by(&self.command_line);
        Ok(chosen.map(|(number, flags)| (NonZeroUsize::new(number).filter(|_| count > 1), overridden(flags))).collect())
    }

    /// Each entry in the database, with each set of defines in `cufix.toml`, for each `--arch`.
    pub fn builds_of(&mut self, file: &Path) -> Result<Vec<(Variant, Flags)>> {
        let (entries, sets) = (self.entries(file)?, self.settings(file)?.define_sets.clone());
        let archs = if self.archs.len() > 1 { self.archs.iter().cloned().map(Some).collect() } else { vec![None] };
        let sets = if sets.is_empty() { vec![Vec::new()] } else { sets };
        let mut builds = Vec::new();
        for (arch, defines) in archs.iter().flat_map(|arch| sets.iter().map(move |set| (arch, set))) {
            let macros = defines.iter().map(|definition| (definition.clone(), true));
            let macros = macros.chain(self.command_line.macros.iter().filter(|_| !defines.is_empty()).cloned());
            let own = Flags { arch: arch.clone(), macros: macros.collect(), ..Flags::default() };
            builds.extend(entries.iter().map(|(entry, flags)| {
                (
                    Variant { arch: arch.clone(), defines: defines.clone(), entry: *entry },
                    flags.clone().overridden_by(&own),
                )
            }));
        }
        Ok(builds)
    }

    fn database(&mut self, file: &Path) -> Result<Option<&Database>> {
        let found = || nearest(file, &[DATABASE, &format!("build/{DATABASE}")]);
        let Some(path) = self.named_database.clone().or_else(found) else { return Ok(None) };
        Ok(Some(match self.databases.entry(path) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(slot) => {
                let database = read_entries(slot.key())?;
                slot.insert(database)
            }
        }))
    }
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

fn nearest(path: &Path, names: &[&str]) -> Option<PathBuf> {
    path.ancestors().flat_map(|folder| names.iter().map(|name| folder.join(name))).find(|found| found.is_file())
}

/// A file that the build does not list, such as a header, borrows the flags of its nearest neighbour.
fn closest_entry<'a>(database: &'a Database, file: &Path) -> Option<&'a Entries> {
    let shared_parts = |other: &Path| other.components().zip(file.components()).take_while(|(a, b)| a == b).count();
    database.iter().rev().max_by_key(|(other, _)| shared_parts(other)).map(|(_, entries)| entries)
}
