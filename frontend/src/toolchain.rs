//! Finds clang and the CUDA headers, and fetches the headers when there is no toolkit.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::compile::{digest, write_whole};

const CUDA_VERSION: &str = "12.9";
const WHEELS: [&str; 4] = [
    "nvidia-cuda-runtime-cu12==12.9.79",
    "nvidia-cuda-nvcc-cu12==12.9.86",
    "nvidia-cuda-cccl-cu12==12.9.27",
    "nvidia-curand-cu12==10.3.10.19",
];

#[derive(Debug, thiserror::Error)]
pub enum ToolchainError {
    #[error("clang 22 was not found; install it with `sudo apt-get install clang-22`, or name it in CUFIX_CLANG")]
    NoClang,
    #[error("{0} is not a CUDA toolkit: it has no include/cuda_runtime.h")]
    NotAToolkit(PathBuf),
    #[error(
        "no CUDA headers were found and --offline forbids fetching them; pass --cuda-path, or run cufix once without --offline"
    )]
    Offline,
    #[error(
        "pip could not fetch the CUDA headers (`sudo apt-get install python3-pip` installs pip; --cuda-path names a toolkit): {0}"
    )]
    Fetch(String),
    #[error("cannot use the cache folder {0} (CUFIX_CACHE_DIR names another): {1}")]
    Cache(PathBuf, io::Error),
}

#[derive(Clone, Debug, Default)]
pub struct ToolchainOptions {
    pub cuda_path: Option<PathBuf>,
    pub offline: bool,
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
    pub clang_version: String,
    pub cuda: CudaHeaders,
    pub cache: PathBuf,
}

impl Toolchain {
    /// `announce` is told before anything is downloaded.
    pub fn set_up(options: &ToolchainOptions, announce: impl Fn(&str)) -> Result<Toolchain, ToolchainError> {
        let (clang, clang_version) = find_clang()?;
        let cache = cache_folder();
        fs::create_dir_all(&cache).map_err(|error| ToolchainError::Cache(cache.clone(), error))?;
        let cuda = match find_cuda(options)? {
            Some(found) => found,
            None if options.offline => return Err(ToolchainError::Offline),
            None => fetch(&cache, announce)?,
        };
        Ok(Toolchain { clang, clang_version, cuda, cache })
    }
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
    let note =
        cache_folder().join(format!("clang-{:032x}", digest(&(clang, metadata.len(), metadata.modified().ok()?))));
    fs::read_to_string(&note).ok().filter(|line| line.contains("version 22.")).or_else(|| {
        let output = Command::new(clang).arg("--version").output().ok()?;
        let line = String::from_utf8_lossy(&output.stdout).lines().next()?.to_owned();
        _ = write_whole(&note, line.as_bytes());
        Some(line)
    })
}

fn is_toolkit(root: &Path) -> bool {
    root.join("include/cuda_runtime.h").is_file()
}

fn fetched(cache: &Path) -> CudaHeaders {
    CudaHeaders { root: cache.join(format!("cuda-{CUDA_VERSION}")), origin: "fetched by cufix" }
}

/// The headers that are already on this machine.
pub fn find_cuda(options: &ToolchainOptions) -> Result<Option<CudaHeaders>, ToolchainError> {
    if let Some(root) = options.cuda_path.as_ref().filter(|root| !is_toolkit(root)) {
        return Err(ToolchainError::NotAToolkit(root.clone()));
    }
    let above_nvcc = |nvcc: PathBuf| Some(nvcc.parent()?.parent()?.to_owned());
    let nvcc = which::which("nvcc").ok();
    let places = [
        (options.cuda_path.clone(), "--cuda-path"),
        (std::env::var_os("CUDA_HOME").map(PathBuf::from), "CUDA_HOME"),
        (nvcc.and_then(|nvcc| nvcc.canonicalize().ok()).and_then(above_nvcc), "nvcc on the path"),
    ];
    let named =
        places.into_iter().filter_map(|(root, origin)| Some(CudaHeaders { root: root?.canonicalize().ok()?, origin }));
    Ok(named.chain([fetched(&cache_folder())]).find(|headers| is_toolkit(&headers.root)))
}

fn fetch(cache: &Path, announce: impl Fn(&str)) -> Result<CudaHeaders, ToolchainError> {
    let headers = fetched(cache);
    let in_cache = |error| ToolchainError::Cache(cache.to_owned(), error);
    let lock = fs::File::create(cache.join("fetch.lock")).map_err(in_cache)?;
    lock.lock().map_err(in_cache)?;
    if is_toolkit(&headers.root) {
        return Ok(headers);
    }
    announce(&format!(
        "no CUDA toolkit was found; fetching NVIDIA's CUDA {CUDA_VERSION} headers with pip (115 MB, once) into {}",
        headers.root.display()
    ));
    let scratch = tempfile::tempdir_in(cache).map_err(in_cache)?;
    let mut pip = Command::new("python3");
    // Not in the user's folder: `python3 -m` would run a `pip.py` that lies there.
    pip.current_dir(scratch.path()).stdin(Stdio::null());
    pip.args([
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-deps",
        "--no-compile",
        "--only-binary=:all:",
        "--target=wheels",
    ]);
    let output = pip.args(WHEELS).output().map_err(|error| ToolchainError::Fetch(format!("python3: {error}")))?;
    if !output.status.success() {
        return Err(ToolchainError::Fetch(String::from_utf8_lossy(&output.stderr).trim().to_owned()));
    }
    join_wheels(&scratch.path().join("wheels/nvidia"), &scratch.path().join("cuda")).map_err(in_cache)?;
    fs::rename(scratch.path().join("cuda"), &headers.root).map_err(in_cache)?;
    Ok(headers)
}

/// Lays the wheels' headers out as a toolkit has them.
fn join_wheels(wheels: &Path, root: &Path) -> io::Result<()> {
    for folder in ["include", "bin", "lib64"] {
        fs::create_dir_all(root.join(folder))?;
    }
    for wheel in fs::read_dir(wheels)? {
        for entry in fs::read_dir(wheel?.path().join("include")).into_iter().flatten() {
            let entry = entry?;
            fs::rename(entry.path(), root.join("include").join(entry.file_name()))?;
        }
    }
    Ok(())
}
