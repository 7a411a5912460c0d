//! The kernels of `examples/verify/`, as they are and with mistakes put in.

use crate::*;

const REVERSE: &str = include_str!("../../examples/verify/reverse.cu");
const TRANSPOSE: &str = include_str!("../../examples/verify/transpose.cu");
const SUM: &str = include_str!("../../examples/verify/sum.cu");
const SCAN: &str = include_str!("../../examples/verify/scan.cu");
const HISTOGRAM: &str = include_str!("../../examples/verify/histogram.cu");
const MATMUL: &str = include_str!("../../examples/verify/matmul.cu");

#[track_caller]
fn assert_proved(source: &str, kernel: &str, options: &str, status: &str) -> Value {
    let run = verify(&Folder::new().with("k.cu", source), &format!("k.cu --kernel {kernel} {options}"));
    let report = run.json();
    assert_eq!((run.exit, outcome(&report, kernel)), (0, status), "{report:#}");
    report
}

/// Each mistake is a piece of text, what replaces it, and the rule that reports it.
#[track_caller]
fn assert_refuted(source: &str, kernel: &str, options: &str, mistakes: &[(&str, &str, &str)]) {
    for (right, wrong, rule) in mistakes {
        assert!(source.contains(right), "{right}");
        let folder = Folder::new().with("k.cu", source.replacen(right, wrong, 1));
        let run = verify(&folder, &format!("k.cu --kernel {kernel} {options}"));
        let report = run.json();
        let finding = list(&report["findings"]).iter().find(|finding| finding["rule"] == *rule);
        assert!(run.exit == 1 && finding.is_some(), "`{wrong}`: {report:#}");
        folder.assert_replays(finding.unwrap());
    }
}

#[test]
fn reversal() {
    assert_proved(REVERSE, "reverse", "--arg n=256", THIS_LAUNCH);
    assert_proved(REVERSE, "reverse", "", EVERY_SIZE);
    let mistakes = [
        ("in[blockIdx.x * BLOCK + t]", "in[blockIdx.x * BLOCK + t + 1]", "contract"),
        ("__syncthreads();", "", "data-race"),
    ];
    assert_refuted(REVERSE, "reverse", "", &mistakes);
}

#[test]
fn transpose() {
    assert_proved(TRANSPOSE, "transpose", "--arg rows=20 --arg cols=35", THIS_LAUNCH);
    let report = assert_proved(TRANSPOSE, "transpose", "", EVERY_SIZE);
    assert!(
        list(&report["kernels"][0]["assumptions"]).iter().any(|it| text(it).starts_with("floats are real numbers"))
    );
    let mistakes = [("col < cols) out", "col < cols - 1) out", "contract"), ("__syncthreads();", "", "data-race")];
    assert_refuted(TRANSPOSE, "transpose", "", &mistakes);
}

#[test]
fn tree_sum() {
    assert_proved(SUM, "tree_sum", "", THIS_LAUNCH);
    assert_refuted(SUM, "tree_sum", "", &[("half > 0", "half > 1", "contract"), ("i < n ?", "i <= n ?", "contract")]);
}

#[test]
fn prefix_scan() {
    assert_proved(SCAN, "scan", "", THIS_LAUNCH);
    let mistakes = [("t >= reach", "t > reach", "contract"), ("0;\n    __syncthreads();", "0;", "data-race")];
    assert_refuted(SCAN, "scan", "", &mistakes);
}

#[test]
fn histogram() {
    let report = assert_proved(HISTOGRAM, "histogram", "", THIS_LAUNCH);
    assert_eq!(report["conditions"][0]["schedules"], 1);
    let mistakes =
        [("i < n; i +=", "i < n - 1; i +=", "contract"), ("&bins[in[i]]", "&bins[in[i] + 1]", "out-of-bounds")];
    assert_refuted(HISTOGRAM, "histogram", "", &mistakes);
}

#[test]
fn matrix_product() {
    assert_proved(MATMUL, "tiled", "--arg n=32", THIS_LAUNCH);
    assert_proved(MATMUL, "tiled", "", EVERY_SIZE);
    let mistakes = [("k < TILE;", "k < TILE - 1;", "contract"), ("[x];\n    __syncthreads();", "[x];", "data-race")];
    assert_refuted(MATMUL, "tiled", "", &mistakes);
}

#[test]
fn the_tiled_product_equals_the_naive_one() {
    assert_proved(MATMUL, "tiled", "--same-as naive --arg n=32", THIS_LAUNCH);
    assert_proved(MATMUL, "tiled", "--same-as naive", EVERY_SIZE);
    assert_refuted(MATMUL, "tiled", "--same-as naive --arg n=16", &[("right[k][x]", "right[x][k]", "contract")]);
}
