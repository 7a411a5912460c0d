//! Finds clang and the CUDA headers.
//!
//! The wheel's launcher says where its parts are, in `CUFIX_CLANG`, `CUFIX_PYTHON` and `CUFIX_PACKAGE_PATH`.

mod host_headers;
mod packages;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::cache::{digest, write_whole};
use crate::error::ToolchainError;
use crate::wheels::{self, Headers};

const CONDA_TARGET: &str = if cfg!(target_arch = "aarch64") { "sbsa-linux" } else { "x86_64-linux" };

#[derive(Clone, Debug, Default)]
pub struct ToolchainOptions {
    pub cuda_path: Option<PathBuf>,
    pub offline: bool,
    /// The interpreter whose environment has PyTorch.
    pub python: Option<PathBuf>,
}

#[derive(Clone, Debug)]
pub struct CudaHeaders {
    pub root: PathBuf,
    /// How they were found.
    pub origin: &'static str,
}

#[derive(Clone, Debug)]
pub struct Toolchain {
    pub clang: PathBuf,
    /// With where it is installed, since precompiled headers refer to its own.
    pub clang_version: String,
    pub cuda: CudaHeaders,
    pub cache: PathBuf,
    pub python: Option<PathBuf>,
    pub offline: bool,
    /// Is told before anything is downloaded, and before a long wait.
    pub announce: fn(&str),
}

impl Toolchain {
    pub fn set_up(options: &ToolchainOptions, announce: fn(&str)) -> Result<Toolchain, ToolchainError> {
        let (clang, clang_version) = find_clang()?;
        if !host_headers::are_in_usual_place() {
            host_headers::find(&clang)?;
        }
        let cache = cache_folder();
        fs::create_dir_all(&cache).map_err(|error| ToolchainError::Cache(cache.clone(), error))?;
        let cuda = match find_cuda(options)? {
            Some(found) => found,
            None => wheels::fetch(Headers::Runtime, &cache, options.offline, announce).map(|_| fetched(&cache))?,
        };
        Ok(Toolchain {
            clang,
            clang_version,
            cuda,
            cache,
            python: options.python.clone().or_else(default_python),
            offline: options.offline,
            announce,
        })
    }

    /// The folder of the C++ standard headers that this clang reads. The error says what to install.
    pub fn find_host_headers(clang: &Path) -> Result<PathBuf, ToolchainError> {
        host_headers::find(clang)
    }
}

/// The interpreter to ask for PyTorch, where that is not the first `python3` on the path.
pub fn default_python() -> Option<PathBuf> {
    std::env::var_os("CUFIX_PYTHON").map(PathBuf::from).or_else(|| {
        // pre-commit puts the hook's own environment ahead of the user's.
        let hook = PathBuf::from(std::env::var_os("PRE_COMMIT").and(std::env::var_os("VIRTUAL_ENV"))?);
        hook.file_name()?.to_str()?.starts_with("py_env-").then_some(())?;
        which::which_all("python3").ok()?.find(|python| !python.starts_with(&hook))
    })
}

pub fn cache_folder() -> PathBuf {
    let chosen = std::env::var_os("CUFIX_CACHE_DIR").and_then(|folder| std::path::absolute(folder).ok());
    chosen.unwrap_or_else(|| dirs::cache_dir().unwrap_or_else(std::env::temp_dir).join("cufix"))
}

/// A clang whose bitcode the linked LLVM reads, and its version line.
pub fn find_clang() -> Result<(PathBuf, String), ToolchainError> {
    let names = match std::env::var_os("CUFIX_CLANG") {
        Some(chosen) => vec![chosen],
        None => vec!["clang-22".into(), "clang".into()],
    };
    let found = names.into_iter().find_map(|name| {
        let path = which::which(name).ok()?;
        let version = version_of(&path)?;
        version.contains("version 22.").then_some((path, version))
    });
    found.ok_or(ToolchainError::NoClang)
}

/// Starting clang takes longer than many a simulation, so its answer is kept until the program changes.
fn version_of(clang: &Path) -> Option<String> {
    let metadata = clang.metadata().ok()?;
    let note = cache_folder()
        .join(format!("clang-version-{:032x}", digest(&(clang, metadata.len(), metadata.modified().ok()?))));
    fs::read_to_string(&note).ok().filter(|line| line.contains("version 22.")).or_else(|| {
        let output = Command::new(clang).arg("--version").output().ok()?;
        let answer = String::from_utf8_lossy(&output.stdout);
        let folder = answer.lines().find_map(|line| line.strip_prefix("InstalledDir: "));
        let line = answer.lines().next()?.to_owned() + &folder.map(|it| format!(", in {it}")).unwrap_or_default();
        _ = write_whole(&note, line.as_bytes());
        Some(line)
    })
}

fn is_toolkit(root: &Path) -> bool {
    root.join("include/cuda_runtime.h").is_file()
}

/// Where NVIDIA's installer puts the toolkit. Nobody chose it for cufix, so an old one is passed over.
fn default_toolkit() -> Option<PathBuf> {
    let root = PathBuf::from("/usr/local/cuda");
    let header = fs::read_to_string(root.join("include/cuda_runtime_api.h")).ok()?;
    let version = header.lines().find_map(|line| line.strip_prefix("#define CUDART_VERSION")?.trim().parse().ok());
    version.is_some_and(|version: u32| version >= 12000).then_some(root)
}

fn fetched(cache: &Path) -> CudaHeaders {
    CudaHeaders { root: Headers::Runtime.root(cache), origin: "fetched by cufix" }
}

/// The headers that are already on this machine.
pub fn find_cuda(options: &ToolchainOptions) -> Result<Option<CudaHeaders>, ToolchainError> {
    if let Some(root) = options.cuda_path.as_ref().filter(|root| !is_toolkit(root)) {
        return Err(ToolchainError::NotAToolkit(root.clone()));
    }
    let above_nvcc = |nvcc: PathBuf| Some(nvcc.parent()?.parent()?.to_owned());
    let nvcc = which::which("nvcc").ok().and_then(|nvcc| nvcc.canonicalize().ok()).and_then(above_nvcc);
    let candidates = [
        (options.cuda_path.clone(), "--cuda-path"),
        (std::env::var_os("CUDA_HOME").map(PathBuf::from), "CUDA_HOME"),
        (nvcc.clone(), "nvcc on the path"),
        // conda keeps the headers apart from the programs.
        (nvcc.map(|root| root.join(format!("targets/{CONDA_TARGET}"))), "nvcc on the path"),
        (default_toolkit(), "the machine's toolkit"),
    ];
    let mut toolkits = candidates
        .into_iter()
        .filter_map(|(root, origin)| Some(CudaHeaders { root: root?.canonicalize().ok()?, origin }));
    if let Some(found) = toolkits.find(|headers| is_toolkit(&headers.root)) {
        return Ok(Some(found));
    }
    let cache = cache_folder();
    let import_path = Vec::from_iter(std::env::var_os("CUFIX_PACKAGE_PATH").iter().flat_map(std::env::split_paths));
    let joined = packages::joined(&import_path, &cache).map_err(|error| ToolchainError::Cache(cache.clone(), error))?;
    let joined = joined.map(|root| CudaHeaders { root, origin: "NVIDIA's Python packages" });
    Ok(joined.into_iter().chain([fetched(&cache)]).find(|headers| is_toolkit(&headers.root)))
}

/// Whether this is the include folder of some CUDA toolkit.
pub fn is_toolkit_folder(folder: &Path) -> bool {
    folder.join("crt/host_defines.h").exists()
}
