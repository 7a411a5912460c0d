//! The settings and compiler flags of each file.
//!
//! They depend only on where the file lies and on the command line, never on which other files are in
//! the run. So a replay command that names one file compiles it as the run did.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use cufix_frontend::{Flags, read_database};

use crate::options::Build;
use crate::settings::{self, Settings};

const DATABASE: &str = "compile_commands.json";

type Database = BTreeMap<PathBuf, Flags>;

/// What sets one of a file's builds apart from the others.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Variant {
    pub arch: Option<String>,
    pub defines: Vec<String>,
}

pub struct Project {
    archs: Vec<String>,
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
            command_line,
            named_database,
            settings: BTreeMap::new(),
            databases: BTreeMap::new(),
        })
    }

    /// The nearest `cufix.toml` in or above a path.
    pub fn settings(&mut self, path: &Path) -> Result<Arc<Settings>> {
        let Some(file) = nearest(&real(path)?, &[settings::FILE_NAME]) else { return Ok(Arc::default()) };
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
        Ok(self.settings(file)?.excludes(&real(file)?, false))
    }

    /// Whether the build compiles this file as CUDA, whatever its name.
    pub fn builds(&mut self, file: &Path) -> Result<bool> {
        let file = real(file)?;
        Ok(self.database(&file)?.is_some_and(|database| database.contains_key(&file)))
    }

    /// The command line goes before `cufix.toml`, and that before the build's own flags.
    pub fn flags(&mut self, file: &Path) -> Result<Flags> {
        let file = real(file)?;
        let built = self.database(&file)?.and_then(|database| closest_entry(database, &file)).cloned();
        Ok(built.unwrap_or_default().overridden_by(&self.settings(&file)?.flags).overridden_by(&self.command_line))
    }

    /// Each set of defines in `cufix.toml`, for each `--arch`.
    pub fn builds_of(&mut self, file: &Path) -> Result<Vec<(Variant, Flags)>> {
        let (flags, sets) = (self.flags(file)?, self.settings(file)?.define_sets.clone());
        let archs = if self.archs.len() > 1 { self.archs.iter().cloned().map(Some).collect() } else { vec![None] };
        let sets = if sets.is_empty() { vec![Vec::new()] } else { sets };
        let variants =
            archs.iter().flat_map(|arch| sets.iter().map(|set| Variant { arch: arch.clone(), defines: set.clone() }));
        let with_flags = |variant: Variant| {
            let macros = variant.defines.iter().map(|definition| (definition.clone(), true));
            let macros = macros.chain(self.command_line.macros.iter().filter(|_| !variant.defines.is_empty()).cloned());
            let own = Flags { arch: variant.arch.clone(), macros: macros.collect(), ..Flags::default() };
            (variant, flags.clone().overridden_by(&own))
        };
        Ok(variants.map(with_flags).collect())
    }

    fn database(&mut self, file: &Path) -> Result<Option<&Database>> {
        let found = || nearest(file, &[DATABASE, &format!("build/{DATABASE}")]);
        let Some(path) = self.named_database.clone().or_else(found) else { return Ok(None) };
        Ok(Some(match self.databases.entry(path) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(slot) => {
                let database = read_database(slot.key())?;
                slot.insert(database)
            }
        }))
    }
}

fn real(path: &Path) -> Result<PathBuf> {
    path.canonicalize().with_context(|| format!("cannot read {}", path.display()))
}

fn nearest(path: &Path, names: &[&str]) -> Option<PathBuf> {
    path.ancestors().flat_map(|folder| names.iter().map(|name| folder.join(name))).find(|found| found.is_file())
}

/// A file that the build does not list, such as a header, borrows the flags of its nearest neighbour.
fn closest_entry<'a>(database: &'a Database, file: &Path) -> Option<&'a Flags> {
    let shared_parts = |other: &Path| other.components().zip(file.components()).take_while(|(a, b)| a == b).count();
    database.iter().rev().max_by_key(|(other, _)| shared_parts(other)).map(|(_, flags)| flags)
}
