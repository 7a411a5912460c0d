//! `--dump-ir` and `CUFIX_LOG`.

use crate::*;

/// Free of races, which takes the solver to show.
const HASHED: &str = "\
__global__ void hashed(int *out) { out[(threadIdx.x ^ (threadIdx.x >> 1)) * 3 % 64] = threadIdx.x; }
void run(int *out) { hashed<<<1, 64>>>(out); }
";

fn logged(folder: &Folder, filter: &str, line: &str) -> Run {
    folder.command("cufix").args(line.split(' ')).env("CUFIX_LOG", filter).output().unwrap().into()
}

#[test]
fn the_dump_has_the_selected_kernels_and_their_launches_as_overridden() {
    let folder = racy().with("wraps.cu", WRAPS);
    let all = folder.run(". --dump-ir");
    assert_eq!(all.exit, 0, "a race is no error here: {}", all.stderr);
    for expected in ["reverse", "wraps", "staged", "load", "store", "k.cu:7"] {
        assert!(all.out().contains(expected), "no `{expected}` in:\n{}", all.out());
    }
    let one = folder.run(". --dump-ir --kernel wraps --block 977");
    assert!(one.out().contains("977") && !one.out().contains("reverse"), "{}", one.out());
}

#[test]
fn the_dump_names_what_it_lacks_and_changes_no_file() {
    let folder = racy().with("prose.cu", "This is not CUDA.\n");
    let run = folder.run(". --dump-ir");
    assert!(run.exit == 3 && run.out().contains("reverse"), "{}", run.out());
    assert!(run.stderr.contains("prose.cu:1: not analysed"), "{}", run.stderr);
    folder.assert_refuses("k.cu --dump-ir --write", "cannot be used with");
    folder.assert_refuses("k.cu --dump-ir --format json", "cannot be used with");
}

#[test]
fn the_log_times_each_stage_and_leaves_the_report_alone() {
    let (folder, line) = (racy(), "k.cu --no-cache --format json");
    let [silent, timed] = ["", "info"].map(|filter| logged(&folder, filter, line));
    assert_eq!((timed.exit, timed.out()), (1, silent.out()));
    assert!(!silent.stderr.contains("INFO") && !timed.stderr.contains("DEBUG"), "{}", timed.stderr);
    for stage in ["compiling", "reading launches", "analysing", "patching", "rendering"] {
        let is_timed = |line: &str| line.contains(&format!("stage{{name=\"{stage}\"")) && line.contains("time.busy=");
        assert!(timed.stderr.lines().any(is_timed), "no time for {stage} in:\n{}", timed.stderr);
    }
}

#[test]
fn the_debug_log_shows_the_launches_tried_and_the_solvers_queries_by_crate() {
    let folder = Folder::new().with("k.cu", HASHED);
    let shown = |filter| {
        let log = logged(&folder, filter, "k.cu --no-cache").stderr;
        ["launch tried grid=", "solver query", "in SMT-LIB"].map(|event| log.contains(event))
    };
    assert_eq!(shown("debug"), [true, true, false]);
    assert_eq!(shown("info,cufix_detect=debug"), [true, false, false]);
    assert_eq!(shown("cufix_prove=trace"), [false, true, true]);
}

#[test]
fn a_bad_log_filter_is_refused() {
    for filter in ["verbose", "cufix_prove=loud", "z3=debug"] {
        let run = logged(&racy(), filter, "k.cu");
        assert_eq!((run.exit, run.out()), (2, ""));
        assert!(run.stderr.contains(&format!("CUFIX_LOG: cannot read `{filter}`; expected a level")), "{}", run.stderr);
    }
}
