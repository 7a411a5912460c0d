//! `cufix.toml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use cufix_frontend::{Flags, display_path};
use cufix_ir::{Dim3, Location};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use serde::Deserialize;
use toml::Spanned;

use super::overrides::{ArgValue, Override};
use crate::cli::values;

pub const FILE_NAME: &str = "cufix.toml";

#[derive(Default)]
pub struct Settings {
    /// The digest of the file's text, whatever its line ends.
    pub digest: u128,
    pub flags: Flags,
    pub define_sets: Vec<Vec<String>>,
    excludes: Option<Gitignore>,
    /// The `[[launch]]` tables, each with the name of its kernel.
    pub launches: Vec<(String, Override)>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Document {
    includes: Vec<PathBuf>,
    defines: Vec<String>,
    define_sets: Vec<Vec<String>>,
    excludes: Vec<String>,
    arch: Option<String>,
    instantiate: Vec<String>,
    launch: Vec<Spanned<LaunchTable>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LaunchTable {
    kernel: String,
    grid: Option<Extents>,
    block: Option<Extents>,
    shared: Option<u64>,
    #[serde(default)]
    args: BTreeMap<String, Argument>,
    #[serde(default)]
    requires: Vec<String>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a whole number, or a list such as [16, 16]")]
enum Extents {
    One(u32),
    Several(Vec<u32>),
}

#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields)]
#[serde(expecting = "expected a number, a boolean, a string, or a range such as { min = 1, max = 4096 }")]
enum Argument {
    Integer(i64),
    Float(f64),
    Boolean(bool),
    Text(String),
    Range { min: Option<i64>, max: Option<i64> },
}

impl Settings {
    /// `path` is absolute.
    pub fn read(path: &Path) -> Result<Settings> {
        let (shown, folder) = (display_path(path), path.parent().unwrap_or(path));
        let read = || -> Result<Settings> {
            let text = cufix_frontend::read_text(path)?;
            let document: Document = toml::from_str(&text).map_err(|error| anyhow!("{}", error.to_string().trim()))?;
            let mut excludes = GitignoreBuilder::new(folder);
            for pattern in &document.excludes {
                excludes.add_line(None, pattern)?;
            }
            let instantiations = document.instantiate.iter().map(|text| values::instantiation(text));
            let flags = Flags {
                includes: document.includes.iter().map(|include| folder.join(include)).collect(),
                macros: document.defines.into_iter().map(|definition| (definition, true)).collect(),
                arch: document.arch.as_deref().map(values::arch).transpose().map_err(anyhow::Error::msg)?,
                instantiations: instantiations.collect::<Result<_, _>>().map_err(anyhow::Error::msg)?,
                ..Flags::default()
            };
            let launches = document.launch.into_iter().map(|table| {
                let line = text[..table.span().start].matches('\n').count() + 1;
                let location = Location { path: shown.clone(), line: line as u32, column: 1 };
                table.into_inner().into_override(location).with_context(|| format!("the launch at line {line}"))
            });
            Ok(Settings {
                digest: cufix_frontend::digest(&text.replace('\r', "")),
                flags,
                define_sets: document.define_sets,
                excludes: Some(excludes.build()?),
                launches: launches.collect::<Result<_>>()?,
            })
        };
        read().with_context(|| shown.display().to_string())
    }

    /// `path` is absolute.
    pub fn excludes(&self, path: &Path, is_folder: bool) -> bool {
        let excludes = self.excludes.as_ref().filter(|excludes| path.starts_with(excludes.path()));
        excludes.is_some_and(|excludes| excludes.matched_path_or_any_parents(path, is_folder).is_ignore())
    }
}

impl LaunchTable {
    fn into_override(self, location: Location) -> Result<(String, Override)> {
        ensure!(!self.kernel.trim().is_empty(), "`kernel` is empty");
        let args = self.args.into_iter().map(|(name, argument)| {
            let value = match argument {
                Argument::Integer(value) => ArgValue::Exactly(value.to_string()),
                Argument::Float(value) => ArgValue::Exactly(value.to_string()),
                Argument::Boolean(value) => ArgValue::Exactly(value.to_string()),
                Argument::Text(text) => ArgValue::Exactly(text),
                Argument::Range { min, max } => {
                    ensure!(min.zip(max).is_none_or(|(min, max)| min <= max), "the range of `{name}` is empty");
                    ArgValue::Between(min, max)
                }
            };
            Ok((name, value))
        });
        let launch = Override {
            grid: self.grid.map(|extents| extents.read(values::grid)).transpose()?,
            block: self.block.map(|extents| extents.read(values::block)).transpose()?,
            shared: self.shared,
            args: args.collect::<Result<_>>()?,
            requires: self.requires,
            location: Some(location),
        };
        Ok((self.kernel, launch))
    }
}

impl Extents {
    fn read(self, parse: fn(&str) -> Result<Dim3, String>) -> Result<Dim3> {
        let text = match self {
            Extents::One(extent) => extent.to_string(),
            Extents::Several(extents) => extents.iter().map(u32::to_string).collect::<Vec<_>>().join(","),
        };
        parse(&text).map_err(anyhow::Error::msg)
    }
}
