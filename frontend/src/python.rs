//! Asks a Python where its packages with headers are. It imports none of them.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::Deserialize;

use crate::toolchain::{ToolchainOptions, default_python};

const LOCATE: &str = "import importlib.util, json, sysconfig
def folder(name):
    spec = importlib.util.find_spec(name)
    return spec and spec.submodule_search_locations and list(spec.submodule_search_locations)[0] or None
print(json.dumps(dict({it: folder(it) for it in ('torch', 'cupy', 'pycuda')}, python=sysconfig.get_path('include'))))";

#[derive(Deserialize)]
pub struct Located {
    pub torch: Option<PathBuf>,
    cupy: Option<PathBuf>,
    pycuda: Option<PathBuf>,
    /// The folder of `Python.h`.
    pub python: PathBuf,
}

/// The include folders that CuPy and PyCUDA give to the source that they compile, as far as they are installed.
pub fn kernel_library_headers(options: &ToolchainOptions) -> Vec<PathBuf> {
    let python = options.python.clone().or_else(default_python).unwrap_or("python3".into());
    let Ok(Located { cupy, pycuda, .. }) = locate(&python) else { return Vec::new() };
    cupy.map(|it| it.join("_core/include")).into_iter().chain(pycuda.map(|it| it.join("cuda"))).collect()
}

pub fn locate(python: &Path) -> Result<Located, String> {
    let failure =
        |why: String| format!("{} cannot say where torch is ({why}); --python names another", python.display());
    // Not in the project's folder, where a file could choose the interpreter or stand in for a module.
    let program = which::which(python).map_err(|error| failure(error.to_string()))?;
    let program = std::path::absolute(&program).unwrap_or(program);
    let output = Command::new(program).args(["-c", LOCATE]).current_dir("/").stdin(Stdio::null()).output();
    let output = output.map_err(|error| failure(error.to_string()))?;
    serde_json::from_slice(&output.stdout).map_err(|_| failure(output.status.to_string()))
}
