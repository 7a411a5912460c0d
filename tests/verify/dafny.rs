//! `--emit dafny`, with Dafny as the judge.

use std::collections::BTreeSet;

use crate::*;

const KERNELS: &str = concat!(include_str!("../../examples/verify/reverse.cu"), include_str!("kernels/dafny.cu"));

/// cufix's run, and the kernels in whose modules Dafny finds an error.
fn failing(source: &str) -> (Run, BTreeSet<String>) {
    let folder = Folder::new().with("k.cu", source);
    let emitted = folder.cufix(&["verify", "k.cu", "--emit", "dafny"]);
    let folder = folder.with("k.dfy", &emitted.stdout);
    let mut dafny = folder.command("dafny");
    let output = dafny.args(["/compile:0", "/errorLimit:1", "/timeLimit:120", "k.dfy"]).output();
    let output = String::from_utf8(output.expect("`scripts/setup --tests` installs dafny").stdout).unwrap();
    let summary = output.lines().last().unwrap_or_default();
    assert!(summary.contains("verifier finished") && !summary.contains("time out"), "{}{output}", emitted.stderr);

    let program = Vec::from_iter(str::from_utf8(&emitted.stdout).unwrap().lines());
    let errors =
        output.lines().filter(|it| it.contains("): Error")).filter_map(|it| it.strip_prefix("k.dfy(")?.split_once(','));
    let module = |line: usize| program[..line].iter().rev().find_map(|it| it.strip_prefix("module ")?.split_once('_'));
    let kernels = errors.map(|(line, _)| module(line.parse().unwrap()).unwrap().1.trim_end_matches(" {").to_owned());
    let kernels = BTreeSet::from_iter(kernels);
    assert_eq!(kernels.is_empty(), summary.ends_with(" 0 errors"), "{output}");
    (emitted, kernels)
}

#[test]
fn right_kernels_verify() {
    let (emitted, kernels) = failing(KERNELS);
    assert_eq!((emitted.exit, kernels), (0, BTreeSet::new()), "{}", emitted.stderr);
    assert_eq!(String::from_utf8_lossy(&emitted.stdout).matches("method Launch").count(), 8);
}

#[test]
fn wrong_kernels_and_contracts_fail() {
    let mistakes = [
        ("reverse", "= staged[t];", "= staged[BLOCK - 1 - t];"),
        ("axpy", "if (i < n) y[i] +=", "if (i < n - 1) y[i] +="),
        ("window", "k < taps;", "k <= taps;"),
        ("staged", "total += tile[63 - t]", "total += tile[t]"),
        ("partial", "t >= n", "t > n"),
        ("strided", "at < n; at += grid", "at < n - 1; at += grid"),
        ("ramp", "steps[at - 1] + 2", "steps[at - 1] + 3"),
        ("lookup", "bins[i] < 16", "bins[i] <= 16"),
    ];
    let source = mistakes.iter().fold(KERNELS.to_owned(), |source, (_, right, wrong)| source.replacen(right, wrong, 1));
    let (emitted, kernels) = failing(&source);
    assert_eq!(emitted.exit, 0, "{}", emitted.stderr);
    assert_eq!(kernels, mistakes.iter().map(|it| it.0.to_owned()).collect());
}

/// Each of these meets its contract when the threads run in order.
#[test]
fn a_kernel_that_depends_on_order_or_has_an_empty_contract_fails() {
    let (emitted, kernels) = failing(
        "// cufix: ensures out[0] == 63
         __global__ void races(int *out) { out[0] = threadIdx.x; }
         // cufix: ensures forall i in 0..64: out[i] == old(*next) + i
         __global__ void tickets(int *out, int *next) { out[threadIdx.x] = atomicAdd(next, 1); }
         // cufix: requires out[1] == 0
         // cufix: ensures out[0] == old(out[0])
         __global__ void vacuous(int *out) { if (out[1] != 0) out[0] = 4; }
         void run(int *out, int *next) { races<<<1, 64>>>(out); vacuous<<<1, 1>>>(out); tickets<<<1, 64>>>(out, next); }",
    );
    assert_eq!(
        (emitted.exit, Vec::from_iter(kernels)),
        (3, Vec::from(["races", "tickets", "vacuous"].map(String::from)))
    );
    assert!(
        emitted.stderr.contains("may race") && emitted.stderr.contains("depend on their order"),
        "{}",
        emitted.stderr
    );
}
