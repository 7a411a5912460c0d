//! `cufix doctor`: what cufix depends on, and how to get what is missing.

use std::process::{Command, Stdio};

use anyhow::Result;
use cufix_frontend::{Toolchain, ToolchainError, cache_folder, find_clang, find_cuda};

use crate::cli::options::Headers;
use crate::report::exit::Exit;
use crate::runtime::console;
use crate::second_opinion::cvc5::Cvc5;

pub fn run(headers: &Headers) -> Result<Exit> {
    let clang = find_clang().map_err(|error| error.to_string());
    let host_headers = match &clang {
        Ok((path, _)) => Toolchain::find_host_headers(path).map_err(|error| error.to_string()),
        Err(_) => Err("they cannot be checked without clang".to_owned()),
    };
    let checks = [
        ("clang", clang.map(|(path, version)| format!("{} ({version})", path.display()))),
        ("Z3", Ok(cufix_prove::solver_version().to_owned())),
        ("C++ headers", host_headers.map(|folder| folder.display().to_string())),
        ("CUDA headers", cuda(headers)),
        ("cache", cache()),
    ];
    let mut text = format!("cufix {}\n", env!("CARGO_PKG_VERSION"));
    for (name, state) in &checks {
        text += &match state {
            Ok(found) => format!("ok       {name}: {found}\n"),
            Err(problem) => format!("missing  {name}: {problem}\n"),
        };
    }
    text += &match Cvc5::find(headers.python.as_deref()) {
        Ok(found) => format!("ok       cvc5: {}\n", found.version),
        Err(problem) => format!("optional cvc5, for --cross-check: {problem:#}\n"),
    };
    console::print(std::io::stdout(), text.as_bytes())?;
    Ok(if checks.iter().all(|(_, state)| state.is_ok()) { Exit::Clean } else { Exit::Unusable })
}

fn cuda(headers: &Headers) -> Result<String, String> {
    match find_cuda(&headers.toolchain_options()).map_err(|error| error.to_string())? {
        Some(found) => Ok(format!("{} ({})", found.root.display(), found.origin)),
        None if headers.offline => Err(ToolchainError::Offline("CUDA").to_string()),
        None if has_pip() => Ok("none yet; the first run fetches them with pip".to_owned()),
        None => Err("fetching them needs pip: `sudo apt-get install python3-pip`; or pass --cuda-path".to_owned()),
    }
}

fn has_pip() -> bool {
    let mut pip = Command::new("python3");
    // Not in the user's folder: `python3 -m` would run a `pip.py` that lies there.
    pip.args(["-m", "pip", "--version"]).current_dir("/").stdin(Stdio::null());
    pip.output().is_ok_and(|output| output.status.success())
}

fn cache() -> Result<String, String> {
    let folder = cache_folder();
    let writable = std::fs::create_dir_all(&folder).and_then(|()| tempfile::tempfile_in(&folder));
    writable.map(|_| folder.display().to_string()).map_err(|error| ToolchainError::Cache(folder, error).to_string())
}
