//! The `cufix:` comments.

use crate::projects::status;
use crate::*;

#[test]
fn ignore_works_on_or_above_either_line_for_its_own_rule() {
    for (old, new, is_ignored) in [
        ("data[t];", "data[t];  // cufix: ignore[data-race] known", true),
        ("  data[t] =", "  /* cufix: ignore[early-exit, data-race] */\n  data[t] =", true),
        ("data[t];", "data[t];  // cufix: ignore[early-exit]", false),
        ("threadIdx.x;", "threadIdx.x;  // cufix: ignore[data-race]", false),
    ] {
        let run = Folder::new().with("k.cu", RACY.replace(old, new)).run("k.cu --format json");
        let report = run.json();
        assert_eq!(run.exit, i32::from(!is_ignored), "{new}");
        assert_eq!((report["ignored"] == 1, report["patch"] == ""), (is_ignored, is_ignored), "{new}");
        assert_ne!(report["kernels"][0]["status"], "proved");
    }
}

#[test]
fn keep_and_ignore_save_an_idle_barrier() {
    for comment in ["keep", "ignore[redundant-barrier]"] {
        let marked = format!("__syncthreads();  // cufix: {comment}");
        let source = include_str!("../../examples/redundant.cu").replacen("__syncthreads();", &marked, 1);
        let folder = Folder::new().with("k.cu", &source);
        let report = folder.report("k.cu --write");
        assert!(list(&report["findings"]).is_empty(), "{report:#}");
        assert_eq!(folder.read("k.cu"), source);
    }
}

#[test]
fn requires_holds_for_the_search_and_the_prover() {
    let with = |comment: &str| Folder::new().with("k.cu", format!("{comment}\n{WRAPS}"));
    let line = "k.cu --strict --grid 1 --block 64";
    assert_eq!(status(&with(""), line), "buggy");
    let folder = with("// cufix: requires width % blockDim.x == 0");
    let report = folder.report(line);
    assert_eq!(column(&report, "kernels", "status"), ["proved"]);
    assert!(assumptions(&report).iter().any(|fact| fact.ends_with("(required at k.cu:1)")), "{report:#}");
    assert_eq!(status(&folder, &format!("{line} --arg width=3")), "incomplete");
}

#[test]
fn a_comment_that_cannot_be_read_is_pointed_at() {
    for (comment, cause) in [
        ("ignore data-race", "needs a rule in brackets"),
        ("ignore[race]", "`race` is not a rule"),
        ("requires height > 0", "height"),
        ("requires", "needs a condition"),
        ("skip", "`skip` is not one of"),
    ] {
        let run = Folder::new().with("k.cu", format!("\n// cufix: {comment}\n{WRAPS}")).run("k.cu");
        assert!(run.exit == 2 && run.stderr.contains("k.cu:2: ") && run.stderr.contains(cause), "{}", run.stderr);
    }
    let misplaced = Folder::new().with("k.cu", format!("// cufix: requires width > 0\nint unrelated;\n{WRAPS}"));
    misplaced.assert_refuses("k.cu", "must stand above a kernel");
}
