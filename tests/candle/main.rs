//! Outside code that nobody wrote for cufix: the `.cu` files of the `candle-kernels` crate.

#[path = "../common/mod.rs"]
#[allow(dead_code)]
mod common;

use std::path::{Path, PathBuf};

use common::{Folder, Run, list, text};

/// Cargo fetches the crate, and checks it against the lock file beside this test.
fn sources(folder: &Folder) -> PathBuf {
    let manifest = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/candle/Cargo.toml");
    let mut cargo = folder.command(env!("CARGO"));
    cargo.args(["metadata", "--locked", "--format-version=1", "--manifest-path", manifest]);
    let metadata = Run::from(cargo.current_dir(env!("CARGO_MANIFEST_DIR")).output().unwrap()).json();
    let package = list(&metadata["packages"]).iter().find(|package| package["name"] == "candle-kernels").unwrap();
    Path::new(text(&package["manifest_path"])).with_file_name("src")
}

#[test]
fn the_reductions_and_sorts_are_analysed() {
    check(&["reduce.cu", "sort.cu"], 2);
}

#[test]
#[ignore = "takes minutes; `make soak` runs it"]
fn every_kernel_is_analysed() {
    check(&["."], 11);
}

fn check(names: &[&str], file_count: usize) {
    let folder = Folder::new();
    let sources = sources(&folder);
    let paths: Vec<PathBuf> = names.iter().map(|name| sources.join(name)).collect();
    let arguments = paths.iter().map(|path| path.to_str().unwrap()).chain(["--no-fix", "--format=json"]);
    let report = folder.cufix(&arguments.collect::<Vec<_>>()).json();

    let files: Vec<_> = list(&report["files"]).iter().filter(|file| text(&file["path"]).ends_with(".cu")).collect();
    assert_eq!(files.len(), file_count);
    for file in files {
        // With no `__CUDA_ARCH__`, the host side also sees the atomics that candle defines for old GPUs.
        let is_harmless = |what| text(what).ends_with("redefinition of 'atomicAdd'");
        assert!(file["status"] == "analysed" && list(&file["left_out"]).iter().all(is_harmless), "{file:#}");
    }
    let kernels = list(&report["kernels"]);
    let skipped = kernels.iter().filter(|kernel| kernel["complete"] == false);
    let skipped: Vec<_> = skipped.map(|kernel| format!("{}: {}", kernel["name"], kernel["reason"])).collect();
    assert!(skipped.is_empty(), "{skipped:#?}");
}
