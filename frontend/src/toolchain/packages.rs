//! Joins the headers of NVIDIA's installed Python packages into one toolkit, which is what clang expects.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use crate::cache::digest;

/// The packages that the wheel depends on, by their folder in `nvidia`.
const PACKAGES: [&str; 4] = ["cuda_runtime", "cuda_nvcc", "cuda_cccl", "curand"];

/// Gives a folder in the cache, or `None` if a package is in none of the folders that Python imports from.
pub fn joined(import_path: &[PathBuf], cache: &Path) -> io::Result<Option<PathBuf>> {
    let found = PACKAGES.iter().map(|package| import_path.iter().find_map(|folder| installed(folder, package)));
    let Some((releases, includes)) = found.collect::<Option<(Vec<_>, Vec<_>)>>() else { return Ok(None) };
    let root = cache.join(format!("cuda-packages-{:016x}", digest(&releases) as u64));
    if root.is_dir() {
        return Ok(Some(root));
    }
    let _busy = crate::process::uninterrupted();
    fs::create_dir_all(cache)?;
    let scratch = tempfile::tempdir_in(cache)?;
    let made = scratch.path().join("root");
    // Copies, since headers are told from the user's by their real path.
    includes.iter().try_for_each(|include| copy_into(include, &made.join("include")))?;
    // clang takes a folder for a toolkit only if it has these.
    ["bin", "lib64"].iter().try_for_each(|name| fs::create_dir(made.join(name)))?;
    match fs::rename(made, &root) {
        // Unless another run was first.
        Err(error) if !root.is_dir() => Err(error),
        _ => Ok(Some(root)),
    }
}

/// The package's name with its version, and its headers.
fn installed(folder: &Path, package: &str) -> Option<(String, PathBuf)> {
    let include = Some(folder.join("nvidia").join(package).join("include")).filter(|it| it.is_dir())?;
    let names = fs::read_dir(folder).ok()?.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    let start = format!("nvidia_{package}_cu12-");
    Some((names.filter(|name| name.starts_with(&start)).max()?, include))
}

fn copy_into(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (source, target) = (entry.path(), to.join(entry.file_name()));
        if source.is_dir() {
            copy_into(&source, &target)?;
        } else if !target.exists() {
            fs::copy(source, target)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn install(site: &Path, package: &str, version: &str) {
        let include = site.join("nvidia").join(package).join("include/detail");
        fs::create_dir_all(&include).unwrap();
        fs::write(include.join(format!("{package}.h")), version).unwrap();
        fs::create_dir(site.join(format!("nvidia_{package}_cu12-{version}.dist-info"))).unwrap();
    }

    #[test]
    fn packages_are_joined_across_folders_and_anew_for_another_version() {
        let scratch = tempfile::tempdir().unwrap();
        let (path, cache) = (["user", "system"].map(|it| scratch.path().join(it)), scratch.path().join("cache"));
        PACKAGES[..3].iter().for_each(|package| install(&path[1], package, "1"));
        assert_eq!(joined(&path, &cache).unwrap(), None);

        let header = |package: &str| {
            let root = joined(&path, &cache).unwrap().unwrap();
            fs::read_to_string(root.join(format!("include/detail/{package}.h"))).unwrap()
        };
        install(&path[0], "curand", "1");
        assert_eq!(PACKAGES.map(header), ["1"; 4]);
        install(&path[0], "cuda_runtime", "2");
        assert_eq!(PACKAGES.map(header), ["2", "1", "1", "1"]);
    }
}
