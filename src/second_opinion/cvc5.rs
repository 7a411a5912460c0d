//! Runs cvc5 through its Python package, in a process of its own.

use std::fmt;
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use cufix_frontend::process;

/// In cvc5's units of work, for one obligation.
const BUDGET: u64 = 2_000_000;
/// For a process, in case cvc5 loops where it counts no work. One that has answered something is started again.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Cvc5 {
    python: PathBuf,
    pub version: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Answer {
    Unsat,
    Sat,
    Unknown,
    Unreadable,
    /// cvc5 crashed, or had to be ended.
    Missing,
}

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Answer::Unsat => "agrees",
            Answer::Sat => "finds a model where Z3 found none",
            Answer::Unknown => "gave up within its budget",
            Answer::Unreadable => "could not read the script",
            Answer::Missing => "crashed or hung",
        })
    }
}

impl Cvc5 {
    /// The error says what to install.
    pub fn find(python: Option<&Path>) -> Result<Cvc5> {
        let python = python.unwrap_or(Path::new("python3"));
        let program = if python.components().count() > 1 { std::path::absolute(python)? } else { python.to_owned() };
        let shown = python.display();
        let output = run(&program, None, Stdio::null()).with_context(|| format!("cannot run {shown}"))?;
        let (python, version) = output.trim_end().split_once('\n').with_context(|| {
            format!("{shown} has no cvc5 1.2 or later: `pip install cvc5`, or pass --python for an environment with it")
        })?;
        Ok(Cvc5 { python: python.into(), version: version.to_owned() })
    }

    /// One answer for each script.
    pub fn decide(&self, scripts: &[&str]) -> io::Result<Vec<Answer>> {
        let mut answers = Vec::new();
        while let Some(left @ [_, ..]) = scripts.get(answers.len()..) {
            let mut input = tempfile::tempfile()?;
            let lines = left.iter().map(|&script| serde_json::Value::from(script).to_string() + "\n");
            input.write_all(String::from_iter(lines).as_bytes())?;
            input.rewind()?;
            let output = run(&self.python, Some(BUDGET), input.into())?;
            answers.extend(output.lines().take(left.len()).map(|word| match word {
                "unsat" => Answer::Unsat,
                "sat" => Answer::Sat,
                "unknown" => Answer::Unknown,
                _ => Answer::Unreadable,
            }));
            answers.extend(output.is_empty().then_some(Answer::Missing));
        }
        Ok(answers)
    }
}

/// What the driver printed, however it ended.
fn run(python: &Path, budget: Option<u64>, input: Stdio) -> io::Result<String> {
    let (mut command, mut output) = (Command::new(python), tempfile::tempfile()?);
    // Not in the user's folder: Python would import a `cvc5.py` that lies there.
    command.args(["-c", include_str!("decide.py")]).args(budget.map(|it| it.to_string())).current_dir("/");
    process::run_within(command.stdin(input).stdout(output.try_clone()?).stderr(Stdio::null()), PATIENCE)?;
    output.rewind()?;
    io::read_to_string(output)
}
