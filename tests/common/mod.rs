//! Runs the real binary in a scratch folder.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

const BINARY: &str = env!("CARGO_BIN_EXE_cufix");

pub struct Folder(TempDir);

pub struct Run {
    pub exit: i32,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Folder {
    pub fn new() -> Folder {
        Folder(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn with(self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> Folder {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    /// Any program, with the binary under test first on its path.
    pub fn command(&self, program: &str) -> Command {
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let folders =
            Path::new(BINARY).parent().map(Path::to_owned).into_iter().chain(std::env::split_paths(&inherited));
        let mut command = Command::new(if program == "cufix" { BINARY } else { program });
        command.current_dir(self.0.path()).env("PATH", std::env::join_paths(folders).unwrap());
        command.env_remove("CLICOLOR_FORCE").env_remove("NO_COLOR").env_remove("CUFIX_LOG");
        command
    }

    pub fn cufix(&self, words: &[impl AsRef<OsStr>]) -> Run {
        self.command("cufix").args(words).output().unwrap().into()
    }

    /// The JSON report for a command line, which is split as a shell would.
    pub fn report(&self, line: &str) -> Value {
        self.cufix(&shlex::split(&format!("--format json {line}")).unwrap()).json()
    }

    /// Fails unless the finding's replay command, run by a shell, shows the same finding.
    pub fn assert_replays(&self, finding: &Value) {
        let replay = text(&finding["witness"]["replay"]);
        let line = replay.replacen("cufix", "cufix --format json", 1);
        let report = Run::from(self.command("sh").args(["-c", &line]).output().unwrap()).json();
        let is_same = |other: &Value| other["rule"] == finding["rule"] && places(other) == places(finding);
        assert!(list(&report["findings"]).iter().any(is_same), "`{replay}` does not show {finding:#}\nbut {report:#}");
    }

    pub fn git_apply(&self, patch: &[u8]) {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, patch).unwrap();
        let run = Run::from(self.command("git").arg("apply").arg(file.path()).output().unwrap());
        assert_eq!(run.exit, 0, "git apply: {}\n{}", run.stderr, String::from_utf8_lossy(patch));
    }
}

impl From<Output> for Run {
    fn from(output: Output) -> Run {
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        assert!(!stderr.contains("panicked"), "{stderr}");
        let exit = output.status.code().unwrap_or_else(|| panic!("{}: {stderr}", output.status));
        Run { exit, stdout: output.stdout, stderr }
    }
}

impl Run {
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.stdout).unwrap_or_else(|error| panic!("no report ({error}): {}", self.stderr))
    }
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is not a list"))
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

pub fn errors(report: &Value) -> Vec<&Value> {
    list(&report["findings"]).iter().filter(|finding| finding["level"] == "error").collect()
}

/// A finding's places, sorted, as `path:line:column`.
pub fn places(finding: &Value) -> Vec<String> {
    let mut places: Vec<_> = list(&finding["locations"]).iter().collect();
    places.sort_by_key(|at| (text(&at["path"]), at["line"].as_u64(), at["column"].as_u64()));
    places.iter().map(|at| format!("{}:{}:{}", text(&at["path"]), at["line"], at["column"])).collect()
}
