//! Outside code that nobody wrote for cufix: the `.cu` files of the `candle-kernels` crate.

#[path = "../common/mod.rs"]
#[allow(dead_code)]
mod common;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use common::{Folder, Run, errors, list, text};
use serde_json::Value;

/// Cargo fetches the crate, and checks it against the lock file beside this test.
fn sources(folder: &Folder) -> PathBuf {
    let manifest = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/candle/Cargo.toml");
    let mut cargo = folder.command(env!("CARGO"));
    cargo.args(["metadata", "--locked", "--format-version=1", "--manifest-path", manifest]);
    let metadata = Run::from(cargo.current_dir(env!("CARGO_MANIFEST_DIR")).output().unwrap()).json();
    let package = list(&metadata["packages"]).iter().find(|package| package["name"] == "candle-kernels").unwrap();
    Path::new(text(&package["manifest_path"])).with_file_name("src")
}

/// A copy of the crate's kernels, which a test may change.
fn candle() -> Folder {
    let folder = Folder::new();
    let files = fs::read_dir(sources(&folder)).unwrap().map(|entry| entry.unwrap());
    files.fold(folder, |folder, file| folder.with(file.file_name(), fs::read(file.path()).unwrap()))
}

/// Deletes the barrier on a line, counted from 1. Returns the file as it was.
fn delete_barrier(folder: &Folder, name: &str, line: usize) -> String {
    let original = fs::read_to_string(folder.path(name)).unwrap();
    let mut lines: Vec<&str> = original.split_inclusive('\n').collect();
    assert_eq!(lines.remove(line - 1).trim(), "__syncthreads();");
    fs::write(folder.path(name), lines.concat()).unwrap();
    original
}

fn lines_of(finding: &Value) -> BTreeSet<u64> {
    list(&finding["locations"]).iter().map(|location| location["line"].as_u64().unwrap()).collect()
}

#[track_caller]
fn assert_analysed_in_full(report: &Value) {
    for file in list(&report["files"]) {
        // With no `__CUDA_ARCH__`, the host side also sees the atomics that candle defines for old GPUs.
        let is_harmless = |what| text(what).ends_with("redefinition of 'atomicAdd'");
        assert!(file["status"] == "analysed" && list(&file["left_out"]).iter().all(is_harmless), "{file:#}");
    }
    let incomplete = list(&report["kernels"]).iter().filter(|kernel| kernel["complete"] == false);
    let incomplete: Vec<_> = incomplete.map(|kernel| format!("{}: {}", kernel["name"], kernel["reason"])).collect();
    assert!(incomplete.is_empty(), "{incomplete:#?}");
}

#[test]
fn each_sort_returns_ahead_of_its_two_barriers_and_has_no_other_finding() {
    let report = candle().report("sort.cu --no-fix");
    assert_analysed_in_full(&report);
    let kernels = list(&report["kernels"]);
    assert_eq!(kernels.len(), 14);
    for kernel in kernels {
        let own = list(&report["findings"]).iter().filter(|finding| finding["kernel"] == kernel["name"]);
        let found = Vec::from_iter(own.map(|finding| (text(&finding["rule"]), lines_of(finding))));
        assert_eq!(found, [("early-exit", [21, 30].into()), ("early-exit", [21, 54].into())], "{}", kernel["name"]);
        assert_eq!(kernel["status"], "tested");
    }
}

#[test]
fn the_reductions_raise_no_error() {
    let report = candle().report("reduce.cu --no-fix");
    assert_analysed_in_full(&report);
    assert_eq!((list(&report["kernels"]).len(), errors(&report)), (64, Vec::new()));
}

#[test]
fn a_barrier_deleted_from_the_sort_gives_races_that_replay() {
    let folder = candle();
    delete_barrier(&folder, "sort.cu", 30);
    let report = folder.report("sort.cu --kernel asort_asc_f32 --no-fix");
    let races = errors(&report);
    // Line 28 fills the array that the first step of the sort reads.
    assert!(!races.is_empty() && races.iter().all(|race| race["rule"] == "data-race" && lines_of(race).contains(&28)));
    folder.assert_replays(races[0]);
}

#[test]
fn a_barrier_deleted_from_rmsnorm_is_put_back_where_it_was() {
    let folder = candle();
    let original = delete_barrier(&folder, "reduce.cu", 156);
    let report = folder.report("reduce.cu --kernel rmsnorm_f32 --only bugs --write");
    let races = Vec::from_iter(errors(&report).into_iter().map(|race| (text(&race["rule"]), lines_of(race))));
    assert_eq!(races, [("data-race", [154, 156].into())]);
    assert!(fs::read_to_string(folder.path("reduce.cu")).unwrap() == original, "{}", text(&report["patch"]));
}

#[test]
#[ignore = "takes minutes; `make test-long` runs it"]
fn every_kernel_is_analysed() {
    let report = candle().report(". --no-fix");
    assert_eq!(list(&report["files"]).iter().filter(|file| text(&file["path"]).ends_with(".cu")).count(), 11);
    assert_analysed_in_full(&report);
}
