//! `--emit-proof` and `--cross-check`, with cvc5 and with stand-ins that answer otherwise.

use std::os::unix::fs::PermissionsExt;

use crate::*;

/// Its proof, the removal of its second barrier, and its contract each need the solver.
const KERNEL: &str = "\
// cufix: requires n % 64 == 0 && n <= 1 << 20
// cufix: ensures forall i in 0..n: out[i] == 1
static __global__ void k(int *out, int n) {
  __shared__ int s[64];
  int t = threadIdx.x;
  s[t] = 1;
  __syncthreads();
  int v = s[63 - t];
  if (t < 32) v = s[t];
  __shared__ int own[128];
  own[t * t % 2 + 2 * t] = v;
  __syncthreads();
  out[blockIdx.x * 64 + t] = own[t * t % 2 + 2 * t];
}
void run(int *out, int n) { k<<<n / 64, 64>>>(out, n); }
";

fn run(folder: &Folder, line: &str) -> Run {
    let mut command = folder.command("cufix");
    // Where `scripts/setup --tests` puts cvc5.
    command.env("PYTHONPATH", concat!(env!("CARGO_MANIFEST_DIR"), "/target/python"));
    command.args(line.split(' ')).args(["--format", "json"]).output().unwrap().into()
}

/// With a `./python` whose cvc5 does `action` for each obligation.
fn with_stand_in(action: &str) -> Folder {
    let script = format!("#!/bin/sh\n[ $# = 2 ] && echo \"$0\n9.9\" && exit\nwhile read -r _; do {action}; done\n");
    let folder = Folder::new().with("k.cu", KERNEL).with("python", script);
    std::fs::set_permissions(folder.path("python"), PermissionsExt::from_mode(0o755)).unwrap();
    folder
}

#[test]
fn cvc5_confirms_each_obligation_that_is_written_even_after_a_cached_run() {
    let folder = Folder::new().with("k.cu", KERNEL);
    let plain = run(&folder, "k.cu").json();
    for (line, goal) in [("k.cu", "idleness of the barrier at line 12"), ("verify k.cu", "contracts")] {
        let report = run(&folder, &format!("{line} --cross-check --emit-proof out")).json();
        assert_eq!(report["kernels"][0]["status"], "proved");
        assert!(line != "k.cu" || report["patch"] == plain["patch"]);
        let (totals, index) = (&report["cross_check"], std::fs::read_to_string(folder.path("out/index.tsv")).unwrap());
        assert!(totals["undecided"] == 0 && totals["disagreed"] == 0, "{totals}");
        assert!(index.contains(goal) && index.contains("freedom from races"), "{index}");
        let files = index.split('\t').filter(|cell| cell.ends_with(".smt2")).collect::<std::collections::BTreeSet<_>>();
        assert!(!files.is_empty() && totals["agreed"] == files.len(), "{totals}\n{index}");
        assert!(files.iter().all(|name| folder.path("out").join(name).is_file()));
    }
}

#[test]
fn a_disagreement_withdraws_proofs_removals_and_contracts() {
    let folder = with_stand_in("echo sat");
    let is_removed = |report: &Value| text(&report["patch"]).contains("-  __syncthreads");
    assert!(is_removed(&run(&folder, "k.cu").json()));
    let report = run(&folder, "k.cu --cross-check --python ./python").json();
    assert!(report["kernels"][0]["status"] == "tested" && !is_removed(&report), "{report:#}");
    assert!(text(&report["kernels"][0]["reason"]).contains("withdrawn"));
    assert_eq!(report["cross_check"]["doubts"][0]["withdrawn"], true);
    assert_eq!(run(&folder, "verify k.cu --cross-check --python ./python").exit, 3);
    assert!(is_removed(&run(&folder, "k.cu").json()));
}

#[test]
fn a_proof_that_cvc5_does_not_decide_stands_and_is_named() {
    for (action, reason) in [("echo unknown", "gave up"), ("exit 1", "crashed")] {
        let run = with_stand_in(action).cufix(&["k.cu", "--cross-check", "--python", "./python"]);
        let output = String::from_utf8(run.stdout).unwrap();
        let parts = ["1 proved", "0 agreed", "rests on Z3 alone", reason];
        assert!(parts.iter().all(|part| output.contains(part)), "{output}");
    }
}

#[test]
fn a_missing_cvc5_is_an_error_only_where_it_is_needed() {
    let folder = Folder::new().with("k.cu", KERNEL);
    let refused = run(&folder, "k.cu --cross-check --python false");
    assert!(refused.exit == 2 && refused.stderr.contains("pip install cvc5"), "{}", refused.stderr);
    let doctor = folder.cufix(&["doctor", "--python", "false"]);
    assert!(doctor.exit == 0 && String::from_utf8_lossy(&doctor.stdout).contains("optional cvc5"));
}
