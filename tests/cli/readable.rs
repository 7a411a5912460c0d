//! A long report stays readable: findings are folded and ordered, and notes are summed up.

use crate::*;

/// In the order of the source: two notes for each of three instantiations, a warning, and an error.
fn mixed() -> Folder {
    let source = "\
template <int N> __global__ void noted(int *out, int *flag) {
  __shared__ int tile[64];
  *flag = 1;
  if (threadIdx.x >= N) return;
  tile[threadIdx.x] = 1;
  __syncthreads();
  out[threadIdx.x] = tile[N - 1 - threadIdx.x];
}
__global__ void idle(int *out) {
  __syncthreads();
}
void go(int *o, int *f) {
  noted<8><<<1, 64>>>(o, f); noted<16><<<1, 64>>>(o, f); noted<24><<<1, 64>>>(o, f); idle<<<1, 64>>>(o);
}
";
    Folder::new().with("k.cu", format!("{source}{RACY}"))
}

const NOTES: &str = "notes: 1 benign-race, 1 early-exit; --notes shows them";

fn headings(text: &str) -> Vec<&str> {
    let is_heading = |line: &&str| ["error[", "warning[", "note["].iter().any(|level| line.starts_with(level));
    text.lines().filter(is_heading).map(|line| line.split(':').next().unwrap()).collect()
}

#[test]
fn the_text_leads_with_errors_and_sums_up_notes_unless_they_are_asked_for() {
    let (folder, all) =
        (mixed(), ["error[data-race]", "warning[redundant-barrier]", "note[benign-race]", "note[early-exit]"]);
    let plain = folder.run("k.cu");
    assert_eq!(headings(plain.out()), all[..2]);
    assert!(plain.out().contains(NOTES) && plain.out().contains("1 error, 1 warning, 2 notes."), "{}", plain.out());
    for flag in ["--notes", "--verbose"] {
        let run = folder.run(&format!("k.cu {flag}"));
        assert_eq!(headings(run.out()), all);
        assert!(run.out().contains("= kernel: noted<16> and 2 more") && !run.out().contains(NOTES), "{}", run.out());
    }
}

#[test]
fn each_format_treats_notes_as_its_readers_need() {
    let folder = mixed();
    let levels = column(&folder.report("k.cu"), "findings", "level").join(" ");
    assert_eq!(levels, format!("{}warning error", "note ".repeat(6)));
    assert_eq!(
        column(&folder.run("k.cu --format sarif").json()["runs"][0], "results", "level"),
        ["error", "warning", "note", "note"]
    );

    let [github, in_full] = ["", "--notes"].map(|flag| folder.run(&format!("k.cu --format github {flag}")));
    assert_eq!([&github, &in_full].map(|run| run.out().matches("::notice file=").count()), [0, 2]);
    assert!(github.out().contains(&format!("::notice title=cufix::{NOTES}\n")), "{}", github.out());

    let page = folder.run("k.cu --format html");
    let (open, collapsed) = page.out().split_once("<details class=\"notes\"><summary>2 notes").unwrap();
    assert_eq!([open, collapsed].map(|part| part.matches("<section>").count()), [2, 2]);
}

#[test]
fn a_replay_and_a_merge_can_show_a_note() {
    let folder = mixed();
    let report = folder.report("k.cu --shard 1/1");
    let replay = text(&report["findings"][0]["witness"]["replay"]).strip_prefix("cufix ").unwrap();
    assert!(headings(folder.run(replay).out()).contains(&"note[benign-race]"));
    let folder = folder.with("1.json", report.to_string());
    assert_eq!(["", "--notes"].map(|flag| headings(folder.run(&format!("merge 1.json {flag}")).out()).len()), [2, 4]);
}

#[test]
fn instantiations_share_one_line_for_what_was_not_reached() {
    let source = "\
template <int N> __global__ void far(int *out) {
  if (threadIdx.x > 64) out[threadIdx.x] = N;
}
void go(int *out) { far<1><<<1, 32>>>(out); far<2><<<1, 32>>>(out); }
";
    let run = Folder::new().with("k.cu", source).run("k.cu");
    assert!(
        run.out().starts_with("uncovered: no simulated launch of `far<1>` and 1 more reached k.cu:2\n\n"),
        "{}",
        run.out()
    );
}

const LIBRARY: &str = "\
template <class T> __global__ void spare(T *out) { out[threadIdx.x] = 1; }
template <class T> void launch_spare(T *out) { spare<<<1, 32>>>(out); }
";

fn with_library() -> Folder {
    Folder::new().with("lib.cuh", LIBRARY).with("k.cu", format!("#include \"lib.cuh\"\n{}", fixed(RACY)))
}

#[test]
fn an_included_template_that_nothing_instantiates_is_named_and_fails_nothing() {
    let folder = with_library();
    let (run, report) = (folder.run("k.cu"), folder.report("k.cu"));
    assert_eq!((run.exit, column(&report, "kernels", "name")), (0, vec!["reverse"]));
    assert_eq!(report["uninstantiated"], serde_json::json!([{"path": "lib.cuh", "line": 1, "name": "spare"}]));
    assert!(
        run.out().starts_with("uninstantiated: lib.cuh:1: no file of this run instantiates `spare`"),
        "{}",
        run.out()
    );
}

#[test]
fn such_a_template_is_incomplete_if_it_was_asked_for_or_a_compile_error_may_hide_its_use() {
    let folder =
        with_library().with("broken.cu", "#include \"lib.cuh\"\nvoid go(int *out) { launch_spare((Unknown *)out); }\n");
    for line in ["k.cu lib.cuh", "k.cu --kernel spare", "broken.cu"] {
        let report = folder.report(line);
        let spare = list(&report["kernels"]).iter().find(|kernel| kernel["name"] == "spare");
        assert!(
            spare.is_some_and(|it| it["status"] == "incomplete") && report["uninstantiated"].is_null(),
            "{line}: {report:#}"
        );
    }
}

#[test]
fn a_template_that_another_shard_instantiates_is_not_listed_after_the_merge() {
    let mut folder = with_library().with("user.cu", "#include \"lib.cuh\"\nvoid go(int *out) { launch_spare(out); }\n");
    let shards = [1, 2].map(|index| folder.report(&format!("k.cu user.cu --shard {index}/2")));
    assert_eq!(shards.each_ref().map(|shard| shard["uninstantiated"].is_null()), [false, true]);
    for (index, shard) in shards.iter().enumerate() {
        folder = folder.with(format!("{index}.json"), shard.to_string());
    }
    assert_eq!(folder.run("merge 0.json 1.json --format json").json(), folder.report("k.cu user.cu"));
}
