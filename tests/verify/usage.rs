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
        ("ensures 0 <= out[0] < 7", "in C, `a <= b < c` compares 0 or 1 with `c`"),
        ("requires out == n", "a pointer stands only for whether it is null"),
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
fn a_contract_that_would_be_passed_over_is_refused() {
    for (comments, cause) in [
        ("\n// Fills. cufix: ensures out[0] == 8", "must start its line"),
        ("\n// CUFIX : ensures out[0] == 8", "must start its line"),
        ("\n// cufix ensures out[0] == 8", "must start its line"),
        ("\n// cufix: ensures out[0] == 7  // cufix: ensures out[1] == 8", "must start its line"),
        ("// cufix: ensures out[0] == 7\n//   out[1] == 8", "looks like part of the contract above"),
        ("// cufix: ensures out[0] == 7\n// ensures out[1] == 8", "looks like part of the contract above"),
        ("// cufix: ensures out[0] == 7\n//   && out[1] = 8", "looks like part of the contract above"),
        ("#define N 3 + 4\n// cufix: ensures out[0] * 2 == N * 2", "`N` stands for `3 + 4`, which needs parentheses"),
        ("#define AT out[n]\n// cufix: ensures forall n in 0..9: AT == 7", "cannot see the variable `n`"),
        ("#ifndef NDEBUG\n// cufix: ensures out[0] == 8\n#endif", "may or may not be active"),
        ("\n#define SEVEN 7  // cufix: ensures out[0] == 8", "on the line of a directive"),
        ("#define OTHER __global__ void other() {}\n// cufix: ensures false\nOTHER", "must stand above a kernel"),
        ("__device__ void unused(int n) {\n// cufix: invariant false\nwhile (n) --n; }", "no kernel runs this loop"),
    ] {
        let run = verify(&Folder::new().with("k.cu", format!("{comments}\n{FILL}")), "k.cu");
        assert!(
            run.exit == 2 && run.stderr.contains("k.cu:2: ") && run.stderr.contains(cause),
            "{comments}: {}",
            run.stderr
        );
    }
}

#[test]
fn every_build_of_the_file_is_verified() {
    let entry = |value| format!(r#"{{"directory": ".", "file": "k.cu", "command": "nvcc -DVALUE={value} -c k.cu"}}"#);
    let folder = Folder::new().with("k.cu", format!("{FILLED}{}", FILL.replace('7', "VALUE")));
    let folder = folder.with("compile_commands.json", format!("[{}, {}]", entry(7), entry(8)));
    let report = verify(&folder, "k.cu").json();
    assert_eq!(outcome(&report, "fill"), "contract");
    folder.assert_replays(&report["findings"][0]);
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
fn write_and_diff_refuse_a_patch_that_breaks_a_contract() {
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
        let run = folder.cufix(&["k.cu", "--diff"]);
        assert_eq!((run.stdout.is_empty(), run.stderr.contains("the patch is withheld")), (is_refused, is_refused));
        let run = folder.cufix(&["k.cu", "--write"]);
        let is_unchanged = std::fs::read_to_string(folder.path("k.cu")).unwrap() == source(protocol);
        assert_eq!((run.exit, is_unchanged), (is_refused.into(), is_refused), "{}", run.stderr);
        assert_eq!(run.stderr.contains("the patch was not applied: k.cu:2: `protocol staged"), is_refused);
    }
}
