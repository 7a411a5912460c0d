//! `cufix simulate`.

use crate::*;

fn exit(folder: &Folder, flags: &str) -> i32 {
    folder.run(&format!("simulate k.cu --kernel wraps {flags}")).exit
}

#[test]
fn it_runs_exactly_the_launch_that_it_is_given() {
    let folder = Folder::new().with("k.cu", WRAPS);
    assert_eq!(exit(&folder, "--grid 1 --block 64 --arg width=32"), 1);
    assert_eq!(exit(&folder, "--grid 1 --block 32 --arg width=32"), 0);
    assert_eq!(exit(&folder, "--grid 1 --block 32 --arg width=32 --size out=124"), 1);
    let run = folder.run("simulate k.cu --kernel wraps --grid 300 --block 32 --format json");
    assert!(run.stderr.contains("runs with width = 9600; --arg sets another value"), "{}", run.stderr);
    assert_eq!(run.json()["kernels"][0]["accesses"], 9600, "every block runs");
}

#[test]
fn fills_and_overlapping_pointers_decide_the_result() {
    let source = "__global__ void wraps(const int *to, int *out) { out[to[threadIdx.x]] = threadIdx.x + 100; }\n";
    let folder = Folder::new().with("k.cu", source);
    for (flags, expected) in [("", 0), ("--fill shuffled", 0), ("--fill to=zeros", 1), ("--arg out=to+4", 1)] {
        assert_eq!(exit(&folder, &format!("--grid 1 --block 64 {flags}")), expected, "{flags}");
    }
}

#[test]
fn a_replay_survives_the_shell() {
    let source = "\
namespace { template <class T, char C> __global__ void k(T *out, float x, bool b) { if (b && x < 1) *out = threadIdx.x; } }
void run(float *a, int *b) { k<float, 'a'><<<1, 2>>>(a, -0.1f, true); k<int, 'b'><<<1, 2>>>(b, -1e30f, true); }
";
    let folder = Folder::new().with("-it's $HOME.cu", source);
    let report = folder.report(". --no-fix");
    assert_eq!(column(&report, "findings", "rule"), ["data-race"; 2]);
    list(&report["findings"]).iter().for_each(|finding| folder.assert_replays(finding));
}

#[test]
fn a_launch_that_makes_no_sense_is_refused() {
    let folder = Folder::new().with("k.cu", WRAPS);
    folder.assert_refuses("simulate k.cu --kernel wraps --block 1", "--grid");
    for (flags, cause) in [
        ("--kernel other", "no kernel is named `other`"),
        ("--arg width=5000000000", "a whole number of 32 bits"),
        ("--fill width=ones", "no pointer parameter `width`"),
        ("--fill noise", "`noise` is not a whole number"),
        ("--size out=lots", "not a count of bytes"),
        ("--size width=4", "no pointer parameter `width`"),
        ("--sample=9", "has no block 9"),
    ] {
        folder.assert_refuses(&format!("simulate k.cu --kernel wraps --grid 2 --block 2 {flags}"), cause);
    }
}
