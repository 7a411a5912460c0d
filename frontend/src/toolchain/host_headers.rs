//! Checks for the headers of the C and C++ standard libraries, which every CUDA file includes.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::error::ToolchainError;

/// Whether they lie where a distribution puts them, for the GCC that clang picks. This spares a run of clang.
pub fn are_in_usual_place() -> bool {
    let children = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
    let native = children(Path::new("/usr/lib/gcc")).filter(|target| {
        target
            .file_name()
            .to_str()
            .is_some_and(|name| name.starts_with(std::env::consts::ARCH) && name.contains("linux"))
    });
    let versions = native.flat_map(|target| children(&target.path()));
    let newest = versions.filter_map(|version| version.file_name().to_str()?.parse::<u32>().ok()).max();
    newest.is_some_and(|version| Path::new(&format!("/usr/include/c++/{version}/cmath")).is_file())
        && Path::new("/usr/include/stdio.h").is_file()
}

/// Asks clang, and gives the folder of the C++ headers.
pub fn find(clang: &Path) -> Result<PathBuf, ToolchainError> {
    let mut command = Command::new(clang);
    command.args(["-xc++", "-v", "-M", "-include", "cmath", "-include", "stdio.h", "-"]).stdin(Stdio::null());
    let output = command.output().map_err(|_| ToolchainError::NoClang)?;
    let (listed, log) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    if !output.status.success() {
        let cause = log.lines().find_map(|line| Some(line.split_once("error: ")?.1.to_owned()));
        return Err(ToolchainError::NoHostHeaders(cause.unwrap_or_else(|| output.status.to_string()), remedy(&log)));
    }
    let folder = listed.split_whitespace().find_map(|file| file.strip_suffix("/cmath")).map(Path::new);
    Ok(folder.and_then(|folder| folder.canonicalize().ok()).unwrap_or_default())
}

fn remedy(log: &str) -> String {
    let has = |program| which::which(program).is_ok();
    if has("apt-get") {
        format!("`sudo apt-get install {}`", debian_package(log))
    } else if has("dnf") {
        "`sudo dnf install gcc-c++`".to_owned()
    } else {
        "this system's package of g++".to_owned()
    }
}

/// clang takes the newest GCC even if only its C part is installed, and then the default g++ does not help.
fn debian_package(log: &str) -> String {
    let selected = log.lines().find_map(|line| line.strip_prefix("Selected GCC installation: "));
    let version = selected.and_then(|folder| folder.rsplit('/').next()?.parse::<u32>().ok());
    version.map_or("g++".to_owned(), |version| format!("libstdc++-{version}-dev"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_package_is_that_of_the_gcc_that_clang_picked() {
        let log = "Found candidate GCC installation: /usr/lib/gcc/x86_64-linux-gnu/11\n\
            Selected GCC installation: /usr/lib/gcc/x86_64-linux-gnu/12\n";
        assert_eq!(debian_package(log), "libstdc++-12-dev");
        assert_eq!(debian_package("Target: x86_64-pc-linux-gnu\n"), "g++");
    }
}
