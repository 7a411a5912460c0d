//! One test for each `.cu` and `.hip` file under `corpus/`. `corpus/README.md` describes the files.

mod common;

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;
use std::path::Path;

use common::{Folder, errors, list, places, text};
use libtest_mimic::{Arguments, Trial};
use serde_json::Value;

fn main() {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus");
    let files =
        ignore::WalkBuilder::new(&corpus).sort_by_file_path(Path::cmp).build().map(|entry| entry.unwrap().into_path());
    let trials = files.filter(|path| path.extension().is_some_and(|it| it == "cu" || it == "hip")).map(|path| {
        let name = path.strip_prefix(&corpus).unwrap().with_extension("").display().to_string();
        Trial::test(name, move || {
            check(&path);
            Ok(())
        })
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit();
}

fn check(path: &Path) {
    let (source, name) = (fs::read_to_string(path).unwrap(), path.file_name().unwrap().to_str().unwrap());
    let mut folder = Folder::new().with(name, &source);
    for neighbour in fs::read_dir(path.parent().unwrap()).unwrap().map(|entry| entry.unwrap().path()) {
        if neighbour.extension().is_some_and(|extension| extension == "h" || extension == "cuh") {
            folder = folder.with(neighbour.file_name().unwrap(), fs::read(&neighbour).unwrap());
        }
    }
    let flags: Vec<&str> = comments(&source, "// flags:").map(|(_, flags)| flags).collect();
    let command = format!("{name} {}", flags.join(" "));

    let report = folder.report(&command);
    check_expectations(&source, name, &report);
    check_snapshot(path, &snapshot(&report));
    errors(&report).into_iter().for_each(|error| folder.assert_replays(error));
    if report["patch"] != "" {
        folder.git_apply(text(&report["patch"]).as_bytes());
        check_second_run(&report, &folder.report(&command));
    }
}

/// What follows `prefix` on each line that starts with it, with the line's number.
fn comments<'a>(source: &'a str, prefix: &'a str) -> impl Iterator<Item = (u64, &'a str)> {
    (1..).zip(source.lines()).filter_map(move |(number, line)| Some((number, line.trim().strip_prefix(prefix)?.trim())))
}

fn check_expectations(source: &str, name: &str, report: &Value) {
    assert_eq!(report["files"][0]["status"], "analysed", "{:#}", report["files"]);
    let expectations: Vec<(u64, &str)> = comments(source, "// expect:").collect();
    assert!(!expectations.is_empty(), "the file has no `// expect:` comment");
    let mut faults = Vec::new();
    for (index, &(start, expected)) in expectations.iter().enumerate() {
        let end = expectations.get(index + 1).map_or(u64::MAX, |(next, _)| *next);
        // The first comment also covers the kernels in headers.
        let is_covered = |kernel: &&Value| match kernel["line"].as_u64().unwrap() {
            line if kernel["path"] == name => line < end && (index == 0 || start <= line),
            _ => index == 0,
        };
        let kernels: Vec<&Value> = list(&report["kernels"]).iter().filter(is_covered).collect();
        let expected: BTreeSet<&str> = expected.split(',').map(str::trim).collect();
        assert!(!kernels.is_empty(), "{name}:{start}: no kernel stands below this `expect`");
        for instances in kernels.chunk_by(|a, b| (&a["path"], &a["line"]) == (&b["path"], &b["line"])) {
            let found = outcome(report, instances, &expected);
            if !found.iter().eq(&expected) {
                let [kernel, reason] = ["name", "reason"].map(|key| &instances[0][key]);
                faults.push(format!("{name}:{start}: {kernel} gives {found:?}, not {expected:?} ({reason})"));
            }
        }
    }
    assert!(faults.is_empty(), "{}\n\n{}", faults.join("\n"), snapshot(report));
}

/// In the words of an `expect` comment. Fixes and proofs are listed only where it asks about them.
fn outcome(report: &Value, kernels: &[&Value], expected: &BTreeSet<&str>) -> BTreeSet<String> {
    let own = list(&report["findings"]).iter().filter(|found| kernels.iter().any(|k| k["name"] == found["kernel"]));
    let mut words: BTreeSet<String> = own
        .map(|finding| match text(&finding["rule"]) {
            rule if expected.contains(rule) => rule.to_owned(),
            rule => format!("{rule} {}", if finding["fix"].is_null() { "unfixed" } else { "fixed" }),
        })
        .collect();
    words.extend(kernels.iter().any(|kernel| kernel["complete"] == false).then(|| "incomplete".to_owned()));
    if expected.contains("proved") && kernels.iter().all(|kernel| kernel["status"] == "proved") {
        words.insert("proved".to_owned());
    }
    if expected.contains("tested") && kernels.iter().all(|kernel| kernel["status"] == "tested") {
        words.insert("tested".to_owned());
    }
    if words.is_empty() {
        words.insert("clean".to_owned());
    }
    words
}

/// Witnesses are left out: which one the search meets first is no part of the result, and replays check them.
fn snapshot(report: &Value) -> String {
    let mut out = String::new();
    for finding in list(&report["findings"]) {
        let [level, rule, message] = ["level", "rule", "message"].map(|key| text(&finding[key]));
        _ = writeln!(out, "{level}[{rule}]: {message}");
        _ = writeln!(out, "  in {}, at {}", text(&finding["kernel"]), places(finding).join(" and "));
        for (name, remedy) in [("fix", &finding["fix"]["summary"]), ("help", &finding["suggestion"])] {
            out.extend(remedy.as_str().map(|remedy| format!("  {name}: {remedy}\n")));
        }
    }
    for kernel in list(&report["kernels"]).iter().filter(|kernel| kernel["complete"] == false) {
        _ = writeln!(out, "incomplete: {}: {}", text(&kernel["name"]), text(&kernel["reason"]));
    }
    out + text(&report["patch"])
}

/// Compares with `NAME.snap` beside the kernel. A file with nothing to report needs no snapshot.
fn check_snapshot(kernel: &Path, actual: &str) {
    if actual.is_empty() && !kernel.with_extension("snap").exists() {
        return;
    }
    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path(kernel.parent().unwrap());
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings.bind(|| insta::assert_snapshot!(kernel.file_stem().unwrap().to_str().unwrap(), actual));
}

fn check_second_run(first: &Value, second: &Value) {
    let left_out = |report: &Value| list(&report["files"][0]["left_out"]).len();
    let complete = |report: &Value| list(&report["kernels"]).iter().filter(|kernel| kernel["complete"] == true).count();
    assert_eq!(second["files"][0]["status"], "analysed", "the patch does not compile: {:#}", second["files"]);
    assert_eq!(left_out(second), left_out(first), "the patch does not compile: {:#}", second["files"]);
    assert!(complete(second) >= complete(first), "the patch makes a kernel incomplete:\n{}", snapshot(second));
    assert!(second["patch"] == "", "a second run changes more:\n{}", snapshot(second));
    let unfixed = errors(first).iter().filter(|error| error["fix"].is_null()).count();
    assert!(errors(second).len() <= unfixed, "errors outlive their fix:\n{}", snapshot(second));
}
