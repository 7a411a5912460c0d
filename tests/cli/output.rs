//! The text and JSON reports.

use crate::common::{errors, places};
use crate::*;

#[test]
fn the_text_shows_both_accesses_the_replay_and_the_patch() {
    let run = racy().run("k.cu");
    let mut rest = run.out();
    for part in [
        "error[data-race]: `staged` is read while other threads still write it\n --> k.cu:5:13\n",
        "4 |   staged[t] = data[t];\n  |   --------- thread (",
        ") writes staged[",
        "5 |   data[t] = staged[63 - t];\n  |             ^^^^^^^^^^^^^^ thread (",
        ") reads it\n",
        "= launch: grid 1, block 64 (k.cu:7)\n",
        "= replay: cufix simulate k.cu --kernel reverse --grid 1,1,1 --block 64,1,1",
        "= fix: insert __syncthreads() ",
        "(proved race-free)\n\n--- a/k.cu\n+++ b/k.cu\n",
        "+  __syncthreads();\n",
        "1 kernel in 1 file: 1 buggy. 1 error.\nThe patch fixes 1 finding; --write applies it.\n",
    ] {
        rest = rest.split_once(part).unwrap_or_else(|| panic!("no {part:?} in its place in\n{}", run.out())).1;
    }
    assert_eq!((rest, run.stderr.as_str()), ("", ""));
}

#[test]
fn a_finding_that_instances_share_is_shown_once_and_verbose_lists_them() {
    let template =
        format!("template <int N>\n{}", RACY.replace("reverse<<<", "reverse<1><<<1, 64>>>(data); reverse<2><<<"));
    let run = Folder::new().with("k.cu", template).run("k.cu --verbose");
    assert_eq!(run.out().matches("error[data-race]").count(), 1, "{}", run.out());
    for part in
        ["= kernel: reverse<1> and 1 more\n", "buggy: k.cu:2: reverse<2>\n  assuming blockDim = 64,1,1 (k.cu:8)\n"]
    {
        assert!(run.out().contains(part), "{}", run.out());
    }
}

#[test]
fn the_readme_shows_real_output() {
    let shown = include_str!("../../README.md").split_once("$ cufix examples/reverse.cu\n").unwrap().1;
    let folder = Folder::new().with("examples/reverse.cu", include_str!("../../examples/reverse.cu"));
    let run = folder.run("examples/reverse.cu");
    // Which two threads meet first is up to the search.
    let steady = |text: &str| text.replace(|c: char| c.is_ascii_digit(), "");
    assert!(steady(run.out()).starts_with(&steady(shown.split_once("```").unwrap().0)), "{}", run.out());
}

#[test]
fn colour_is_only_for_terminals() {
    let folder = racy();
    let forced = Run::from(folder.command("cufix").arg("k.cu").env("CLICOLOR_FORCE", "1").output().unwrap());
    assert!(forced.out().contains("\x1b["));
    assert!(!folder.run("k.cu").out().contains('\x1b'));
}

#[test]
fn the_json_has_every_documented_field() {
    let report = racy().report("./k.cu");
    assert_eq!(report["version"], 1);
    assert_eq!(
        report["files"],
        serde_json::json!([{"path": "k.cu", "status": "analysed", "reason": null, "left_out": []}])
    );
    let kernel = &report["kernels"][0];
    assert_eq!(["name", "path", "status"].map(|key| text(&kernel[key])), ["reverse", "k.cu", "buggy"]);
    assert!(kernel["line"] == 1 && kernel["reason"].is_null() && list(&kernel["uncovered"]).is_empty());
    assert!(kernel["accesses"].as_u64() >= Some(4 * 64));
    assert!(assumptions(&report).contains(&"blockDim = 64,1,1 (k.cu:7)"), "{kernel:#}");
    let [finding] = list(&report["findings"]) else { panic!("{report:#}") };
    assert_eq!(["rule", "level", "kernel"].map(|key| text(&finding[key])), ["data-race", "error", "reverse"]);
    assert_eq!(places(finding), ["k.cu:4:3", "k.cu:5:13"]);
    assert!(finding["fix"]["evidence"] == "proved" && finding["suggestion"].is_null());
    assert!(text(&report["patch"]).starts_with("--- a/k.cu\n+++ b/k.cu\n@@ "));
}

#[test]
fn the_report_does_not_depend_on_jobs_or_the_cache() {
    let folder = racy().with("wraps.cu", WRAPS).with("matmul.cu", include_str!("../../examples/matmul.cu"));
    let first = folder.report(". --jobs 1 --seed 7");
    assert!(errors(&first).len() >= 2);
    assert_eq!(first, folder.report(". --jobs 4 --seed 7 --no-cache"));
}

#[test]
fn strict_makes_errors_of_the_notes_that_depend_on_the_input() {
    let source = "\
__global__ void scatter(const int *to, int *out) { out[to[threadIdx.x]] = threadIdx.x; }
__global__ void leaves(int *out) {
  __shared__ int staged[64];
  if (threadIdx.x >= 48) return;
  staged[threadIdx.x] = out[threadIdx.x];
  __syncthreads();
  out[threadIdx.x] = staged[47 - threadIdx.x];
}
";
    let folder = Folder::new().with("k.cu", source);
    let [usual, strict] =
        ["", "--strict"].map(|flag| folder.run(&format!("k.cu --grid 1 --block 64 --only bugs --format json {flag}")));
    assert_eq!(column(&usual.json(), "findings", "rule"), ["input-dependent-race", "early-exit"]);
    assert_eq!(column(&strict.json(), "findings", "rule"), ["data-race", "barrier-divergence"]);
    assert_eq!((usual.exit, strict.exit), (0, 1));
    errors(&strict.json()).into_iter().for_each(|error| folder.assert_replays(error));
}

#[test]
fn what_was_not_analysed_is_named() {
    let source = "\
#include <absent_library.h>
__global__ void partly(int *out, int mode) {
  if (mode == 1)
    out[threadIdx.x] = 1;
#ifdef OTHER_BUILD
  __syncthreads();
#endif
}
";
    let run = Folder::new().with("k.cu", source).run("k.cu --grid 1 --block 32 --arg mode=0 --no-fix");
    for line in [
        "left out: header `absent_library.h` was not found\n",
        "inactive: k.cu:6 holds a barrier, and `#if` leaves it out of this build\n",
        "uncovered: no simulated launch of `partly` reached k.cu:4\n",
    ] {
        assert!(run.out().contains(line), "{}", run.out());
    }
}

#[test]
fn a_reader_that_stops_early_is_no_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let folder = racy();
    let run = Run::from(folder.command("cufix").args(["k.cu", "--write"]).stdout(writer).output().unwrap());
    assert_eq!((run.exit, run.stderr.as_str()), (0, ""));
    assert_eq!(folder.read("k.cu"), fixed(RACY));
}
