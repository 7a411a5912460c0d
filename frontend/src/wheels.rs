//! Fetches NVIDIA's header packages into the cache. It goes through pip, so that mirrors and proxies work.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::error::ToolchainError;
use crate::process;

/// Lays the headers of the wheels out as a toolkit has them, and leaves their libraries packed.
const UNPACK: &str = "import glob, zipfile
for wheel in map(zipfile.ZipFile, glob.glob('*.whl')):
    for member in wheel.infolist():
        package, found, name = member.filename.partition('/include/')
        if found and name and package.count('/') == 1:
            member.filename = name
            wheel.extract(member, 'root/include')";

#[derive(Clone, Copy)]
pub enum Headers {
    Runtime,
    Libraries,
}

impl Headers {
    pub fn root(self, cache: &Path) -> PathBuf {
        cache.join(match self {
            Headers::Runtime => "cuda-12.9",
            Headers::Libraries => "cuda-libraries-12.9",
        })
    }

    /// What they are, how much there is to fetch, and the packages.
    fn contents(self) -> (&'static str, &'static str, &'static [&'static str]) {
        match self {
            Headers::Runtime => (
                "CUDA",
                "115 MB",
                &[
                    "nvidia-cuda-runtime-cu12==12.9.79",
                    "nvidia-cuda-nvcc-cu12==12.9.86",
                    "nvidia-cuda-cccl-cu12==12.9.27",
                    "nvidia-curand-cu12==10.3.10.19",
                ],
            ),
            Headers::Libraries => (
                "cuBLAS, cuSPARSE and cuSOLVER",
                "1.3 GB",
                &[
                    "nvidia-cublas-cu12==12.9.1.4",
                    "nvidia-cusparse-cu12==12.5.10.65",
                    "nvidia-cusolver-cu12==11.7.5.82",
                ],
            ),
        }
    }
}

/// Gives a folder with an `include` in it, which appears whole or not at all.
pub fn fetch(headers: Headers, cache: &Path, offline: bool, announce: fn(&str)) -> Result<PathBuf, ToolchainError> {
    let (root, (what, size, packages)) = (headers.root(cache), headers.contents());
    let in_cache = |error| ToolchainError::Cache(cache.to_owned(), error);
    let lock = fs::File::create(cache.join("fetch.lock")).map_err(in_cache)?;
    lock.lock().map_err(in_cache)?;
    if root.join("include").is_dir() {
        return Ok(root);
    } else if offline {
        return Err(ToolchainError::Offline(what));
    }
    announce(&format!(
        "no CUDA toolkit has the {what} headers; fetching NVIDIA's packages with pip ({size}, once) into {}",
        root.display()
    ));
    let scratch = tempfile::tempdir_in(cache).map_err(in_cache)?;
    let download = ["-m", "pip", "download", "--quiet", "--no-deps", "--no-cache-dir", "--only-binary=:all:"];
    for words in [[&download, packages].concat(), vec!["-c", UNPACK]] {
        // Not in the user's folder: `python3 -m` would run a `pip.py` that lies there.
        let (mut python, log) = (Command::new("python3"), scratch.path().join("log"));
        python.args(words).current_dir(scratch.path()).stdin(Stdio::null()).stdout(Stdio::null());
        let status = process::run_within(python.stderr(fs::File::create(&log).map_err(in_cache)?), Duration::MAX);
        let status = status.map_err(|error| ToolchainError::Fetch(what, format!("python3: {error}")))?;
        if !status.is_some_and(|status| status.success()) {
            let stderr = fs::read(log).map_err(in_cache)?;
            return Err(ToolchainError::Fetch(what, String::from_utf8_lossy(&stderr).trim().to_owned()));
        }
    }
    // clang takes a folder for a toolkit only if it has these.
    ["root/bin", "root/lib64"].iter().try_for_each(|it| fs::create_dir(scratch.path().join(it))).map_err(in_cache)?;
    fs::rename(scratch.path().join("root"), &root).map_err(in_cache)?;
    Ok(root)
}
