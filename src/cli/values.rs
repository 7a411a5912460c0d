//! Parsers for the values of options. `cufix.toml` uses the same ones.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use cufix_frontend::Flags;
use cufix_ir::{Dim3, Launch};

use crate::report::Rule;

/// `NAME=VALUE`.
#[derive(Clone, Debug)]
pub struct Assignment {
    pub name: String,
    pub value: String,
}

impl FromStr for Assignment {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Assignment, Self::Err> {
        let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE, as in n=1024")?;
        Ok(Assignment { name: name.trim().to_owned(), value: value.trim().to_owned() })
    }
}

pub fn grid(text: &str) -> Result<Dim3, String> {
    let grid = text.parse()?;
    Launch::new(grid, Dim3::ONE).fault().map_or(Ok(grid), |fault| Err(fault.to_owned()))
}

pub fn block(text: &str) -> Result<Dim3, String> {
    let block = text.parse()?;
    Launch::new(Dim3::ONE, block).fault().map_or(Ok(block), |fault| Err(fault.to_owned()))
}

pub fn seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.filter(|it| !it.is_zero()).ok_or_else(|| "expected a number of seconds above 0".to_owned())
}

/// As [`Flags::arch`] holds it.
pub fn arch(text: &str) -> Result<String, String> {
    let arch =
        Flags::arch_number(text).ok_or_else(|| format!("`{text}` is not an architecture such as sm_80 or gfx90a"))?;
    Flags::check_arch(arch).map(|()| arch.to_owned())
}

pub fn instantiation(text: &str) -> Result<String, String> {
    let text = text.trim();
    let is_template_id = text.contains('<') && text.ends_with('>') && !text.contains([';', '\n', '#']);
    is_template_id.then(|| text.to_owned()).ok_or_else(|| format!("`{text}` is not of the form scan<float, 256>"))
}

/// `FILE:LINE`.
#[derive(Clone, Debug)]
pub struct FileLine {
    pub file: PathBuf,
    pub line: u32,
}

impl FromStr for FileLine {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<FileLine, Self::Err> {
        let parts = text.rsplit_once(':').and_then(|(file, line)| Some((file, line.parse().ok()?)));
        let parts = parts.filter(|&(file, line)| !file.is_empty() && line > 0);
        parts.map(|(file, line)| FileLine { file: file.into(), line }).ok_or("expected FILE:LINE, as in sum.cu:12")
    }
}

/// What `cufix explain` is asked about.
#[derive(Clone, Debug)]
pub enum Subject {
    Rule(Rule),
    Barrier(FileLine),
}

pub fn subject(text: &str) -> Result<Subject, String> {
    match Rule::from_name(text) {
        Some(rule) => Ok(Subject::Rule(rule)),
        None => text.parse().map(Subject::Barrier).map_err(|why| format!("{why}, or a rule: {}", Rule::listed())),
    }
}

/// `OWNER/NAME` on GitHub.
#[derive(Clone, Debug)]
pub struct RepositoryName {
    pub owner: String,
    pub name: String,
}

impl FromStr for RepositoryName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<RepositoryName, Self::Err> {
        let is_plain = |part: &str| {
            !part.trim_matches('.').is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let parts = text.split_once('/').filter(|(owner, name)| is_plain(owner) && is_plain(name));
        parts
            .map(|(owner, name)| RepositoryName { owner: owner.into(), name: name.into() })
            .ok_or("expected OWNER/NAME")
    }
}

impl std::fmt::Display for RepositoryName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.owner, self.name)
    }
}
