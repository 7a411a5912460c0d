//! `cufix verify`, as a user runs it.
//!
//! A file in `kernels/` holds several kernels, and says what should come of each in a comment `// expect NAME: ...`.

#[path = "../common/mod.rs"]
#[allow(dead_code)]
mod common;
mod dafny;
mod examples;
mod parser;
mod second_opinion;
mod usage;

use common::{Folder, Run, list, text};
use serde_json::Value;

const EVERY_SIZE: &str = "proved-for-every-size";
const THIS_LAUNCH: &str = "proved-for-this-launch";

fn verify(folder: &Folder, line: &str) -> Run {
    folder.cufix(&shlex::split(&format!("verify --format json {line}")).unwrap())
}

fn of_kernel<'a>(report: &'a Value, entries: &str, kernel: &str) -> Vec<&'a Value> {
    list(&report[entries]).iter().filter(|entry| entry["kernel"] == kernel).collect()
}

/// The rule of a kernel's error, or else the worst status among its conditions.
fn outcome<'a>(report: &'a Value, kernel: &str) -> &'a str {
    let conditions = of_kernel(report, "conditions", kernel);
    let worst = ["unknown", THIS_LAUNCH, EVERY_SIZE]
        .into_iter()
        .find(|status| conditions.iter().any(|it| it["status"] == *status));
    of_kernel(report, "findings", kernel).first().map(|finding| text(&finding["rule"])).or(worst).unwrap_or("nothing")
}

fn check(source: &str) -> Value {
    let report = verify(&Folder::new().with("k.cu", source), "k.cu").json();
    let expected = source.lines().filter_map(|line| line.strip_prefix("// expect ")?.split_once(": "));
    let expected: Vec<(&str, &str)> = expected.collect();
    assert_eq!(expected.len(), list(&report["kernels"]).len());
    let wrong = expected.iter().filter(|(kernel, wanted)| outcome(&report, kernel) != *wanted);
    let wrong = wrong
        .map(|(kernel, wanted)| format!("{kernel} is not {wanted}: {:#?}", of_kernel(&report, "conditions", kernel)));
    assert_eq!(wrong.collect::<Vec<_>>().join("\n"), "");
    report
}

#[test]
fn right_kernels_are_proved_in_one_launch() {
    check(include_str!("kernels/one_launch.cu"));
}

#[test]
fn right_kernels_are_proved_for_every_size() {
    check(include_str!("kernels/every_size.cu"));
}

#[test]
fn wrong_kernels_are_not_proved_in_one_launch() {
    check(include_str!("kernels/wrong_in_one_launch.cu"));
}

#[test]
fn wrong_kernels_and_invariants_are_not_proved_for_every_size() {
    check(include_str!("kernels/wrong_for_some_size.cu"));
}

#[test]
fn loop_exits_division_shifts_and_bits_follow_the_device() {
    check(include_str!("kernels/operations.cu"));
}

#[test]
fn an_uninitialised_value_is_arbitrary() {
    check(include_str!("kernels/uninitialised.cu"));
}

#[test]
fn accesses_and_contracts_stay_within_the_hosts_allocations() {
    check(include_str!("kernels/bounds.cu"));
}

#[test]
fn an_empty_proof_is_none() {
    check(include_str!("kernels/empty.cu"));
}

#[test]
fn a_contract_is_read_whole_and_as_c_reads_it() {
    check(include_str!("kernels/reading.cu"));
}

#[test]
fn intrinsics_and_ptx_compute_what_the_manuals_say() {
    check(include_str!("kernels/intrinsics.cu"));
}

#[test]
fn what_the_device_leaves_undefined_is_not_proved() {
    let report = check(include_str!("kernels/undefined.cu"));
    let special = list(&report["kernels"]).iter().find(|kernel| kernel["name"] == "specialized<2>").unwrap();
    assert_eq!(special["status"], "incomplete");
}

#[test]
fn kernels_differ_wherever_either_one_writes() {
    let folder = Folder::new().with("k.cu", include_str!("kernels/pairs.cu"));
    for (kernel, wanted) in [("in_pairs", EVERY_SIZE), ("stops_short", "contract"), ("adds_far_out", "unknown")] {
        assert_eq!(
            outcome(&verify(&folder, &format!("k.cu --kernel {kernel} --same-as plain")).json(), kernel),
            wanted
        );
    }
}

#[test]
fn protocols_are_checked_on_every_path() {
    check(include_str!("kernels/protocols.cu"));
}

#[test]
fn only_atomics_that_do_not_commute_are_reordered() {
    let report = check(include_str!("kernels/atomics.cu"));
    let schedules = |kernel| of_kernel(&report, "conditions", kernel)[0]["schedules"].as_u64().unwrap();
    assert_eq!(["counts", "tickets", "two_counters", "own_cells"].map(schedules), [1, 24, 4, 1]);
}
