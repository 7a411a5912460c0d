//! Bad input, the files that `verify` writes, and its hold on `--write`.

use crate::*;

const FILL: &str = "\
__global__ void fill(int *out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = 7;
}
void run(int *out, int n) { fill<<<(n + 63) / 64, 64>>>(out, n); }
";
const FILLED: &str = "// cufix: requires n < 1000000\n// cufix: ensures forall i in 0..n: out[i] == 7\n";

#[track_caller]
fn assert_refuses(comments: &str, options: &str, cause: &str) {
    let run = verify(&Folder::new().with("k.cu", format!("{comments}\n{FILL}")), &format!("k.cu {options}"));
    assert!(run.exit == 2 && run.stderr.contains(cause), "`{comments}` gave {}: {}", run.exit, run.stderr);
}

#[test]
fn a_contract_that_cannot_be_read_is_pointed_at() {
    for (comment, cause) in [
        ("ensures forall i in 0..n out[i] == 7", "expected `:`, found `out`"),
        ("ensures out[0] == seven", "use of undeclared identifier 'seven'"),
        ("ensures out[threadIdx.x] == 7", "`threadIdx.x` differs from thread to thread"),
        ("ensures out == 7", "each name must be a number, and a pointer needs a subscript"),
        ("invariant n > 0", "`invariant` must stand above a loop"),
        ("protocol tile: write", "the kernel uses no shared array `tile`"),
    ] {
        assert_refuses(
            &format!("\n// cufix: {comment}"),
            "",
            &format!("k.cu:2: cannot read this `cufix:` comment: {cause}"),
        );
    }
}

#[test]
fn contradictory_requires_are_an_error() {
    for required in ["n > 5 && n < 3", "n > 0\n// cufix: requires forall i in 0..n: out[i] > 5 && out[i] < 3"] {
        assert_refuses(&format!("// cufix: requires {required}\n// cufix: ensures false"), "", "contradict");
    }
    assert_refuses(FILLED, "--arg n=1000000", "contradict");
}

#[test]
fn bad_options_name_their_cause() {
    assert_refuses(FILLED, "--kernel fil", "no kernel is named `fil`");
    assert_refuses(FILLED, "--arg n=4 --input out=1", "`out=1` is no element");
    assert_refuses("", "", "no kernel has an `assert`");
}

#[test]
fn a_huge_launch_is_proved_by_its_conditions_or_is_unknown() {
    let folder = Folder::new().with("k.cu", format!("{FILLED}{FILL}"));
    assert_eq!(outcome(&verify(&folder, "k.cu --arg n=999999").json(), "fill"), THIS_LAUNCH);
    let run = verify(&folder, "k.cu --arg n=5 --grid 2147483647,65535 --block 1024");
    assert_eq!((run.exit, outcome(&run.json(), "fill")), (3, "unknown"));
}

#[test]
fn emitted_conditions_leave_out_the_code_that_cannot_affect_them() {
    let source = FILL.replace("int n)", "int n, int *other)").replace("(out, n)", "(out, n, other)");
    let source = source.replace("out[i] = 7;", "{ out[i] = 7 + i; other[i] *= 3; }");
    let folder = Folder::new().with("k.cu", format!("{}{source}", FILLED.replace("== 7", "- i >= 7")));
    assert_eq!(verify(&folder, "k.cu --emit-smt smt").exit, 0);
    let files = std::fs::read_dir(folder.path("smt")).unwrap().map(|entry| entry.unwrap().path());
    let scripts: Vec<String> = files.map(|path| std::fs::read_to_string(path).unwrap()).collect();
    assert!(scripts.iter().any(|script| script.starts_with("; k.cu:2: ensures")));
    assert!(scripts.iter().any(|script| script.contains("(declare-fun |n#")));
    assert!(scripts.iter().all(|script| script.ends_with("(check-sat)\n") && !script.contains("|other#")));
}

#[test]
fn write_refuses_a_patch_that_breaks_a_contract() {
    let source = |protocol: &str| {
        format!(
            "// cufix: requires forall i in 0..64: data[i] >= 0\n// cufix: protocol staged: {protocol}\n\
             __global__ void turn(int *data) {{\n  __shared__ int staged[64];\n  staged[threadIdx.x] = data[threadIdx.x];\n  \
             __syncthreads();\n  data[threadIdx.x] = staged[63 - threadIdx.x];\n  __syncthreads();\n}}\n\
             void run(int *data) {{ turn<<<1, 64>>>(data); }}\n"
        )
    };
    for (protocol, is_refused) in [("write sync read sync", true), ("write sync read", false)] {
        let folder = Folder::new().with("k.cu", source(protocol));
        let run = folder.cufix(&["k.cu", "--write"]);
        let is_unchanged = std::fs::read_to_string(folder.path("k.cu")).unwrap() == source(protocol);
        assert_eq!((run.exit, is_unchanged), (is_refused.into(), is_refused), "{}", run.stderr);
        assert_eq!(run.stderr.contains("the patch was not applied: k.cu:2: `protocol staged"), is_refused);
    }
}
