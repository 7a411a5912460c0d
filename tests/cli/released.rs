//! What release 0.1.0 stored and offered still works. The files in `released/` are its output, and never change.

use std::collections::BTreeSet;

use cufix::report::{FileStatus, Level, REDUNDANT_BARRIER, RULES, Standing, Status, VERSION};
use cufix::{Exit, Report};

use crate::common::errors;
use crate::*;

/// Tests start in the package's folder.
const RELEASE: &str = "tests/cli/released/0.1.0";

fn stored(name: &str) -> String {
    std::fs::read_to_string(format!("{RELEASE}/{name}")).unwrap()
}

fn project() -> Folder {
    let folder = Folder::new();
    let from = std::path::absolute(RELEASE).unwrap().join("project/.");
    assert!(folder.command("cp").arg("-R").arg(from).arg(".").status().unwrap().success());
    folder
}

/// The path of each value, with its type.
fn fields(value: &Value, path: &str) -> BTreeSet<String> {
    match value {
        Value::Null => BTreeSet::new(),
        Value::Object(all) => all.iter().flat_map(|(key, inner)| fields(inner, &format!("{path}.{key}"))).collect(),
        Value::Array(all) => all.iter().flat_map(|inner| fields(inner, path)).chain([format!("{path}[]")]).collect(),
        _ => [format!("{path}: {:?}", std::mem::discriminant(value))].into(),
    }
}

fn races(report: &Value) -> Vec<[&str; 2]> {
    errors(report).into_iter().map(|error| ["kernel", "rule"].map(|key| text(&error[key]))).collect()
}

#[test]
fn a_client_of_the_library_compiles_and_gets_the_same_answers() {
    let report: Report = cufix::analyse([&format!("{RELEASE}/project"), "--only", "bugs"]).unwrap();
    assert_eq!(
        (report.version, VERSION, report.exit(), report.written, report.known),
        (1, 1, Exit::Findings, false, 0)
    );
    assert!(report.files.iter().all(|file| file.status == FileStatus::Analysed && file.left_out.is_empty()));
    assert!(report.kernels.iter().any(|kernel| kernel.name == "reverse" && kernel.status == Status::Buggy));
    assert!(RULES.contains(&REDUNDANT_BARRIER) && report.left().count() == 2 && report.patched.len() == 2);
    for finding in &report.findings {
        assert!(finding.level == Level::Error && RULES.contains(&finding.rule.as_str()));
        assert_eq!(finding.primary().unwrap().at.line, 6);
        assert_eq!(finding.fix.as_ref().unwrap().evidence.word(), "proved");
        assert!(finding.witness.as_ref().unwrap().replay.starts_with("cufix simulate"));
    }
    let standings: Vec<&Standing> = report.conditions.iter().map(|condition| &condition.status).collect();
    assert!(standings.is_empty());
    assert_eq!(serde_json::from_str::<Report>(&stored("report.json")).unwrap().left().count(), 2);
}

#[test]
fn stored_settings_baselines_shards_and_replays_still_work() {
    let (folder, old) = (project(), serde_json::from_str::<Value>(&stored("report.json")).unwrap());
    let new = folder.report(". --only bugs");
    assert_eq!(races(&new), races(&old));
    assert_eq!(&fields(&old, "") - &fields(&new, ""), BTreeSet::new());
    assert_eq!(folder.run(". --only bugs --baseline baseline.json").exit, 0);
    list(&old["findings"]).iter().for_each(|finding| folder.assert_replays(finding));

    let folder = folder.with("1.json", stored("shard-1.json")).with("2.json", stored("shard-2.json"));
    assert_eq!(races(&folder.run("merge 1.json 2.json --format json").json()), races(&old));
}

#[test]
fn each_command_still_takes_its_flags() {
    for line in stored("flags.tsv").lines() {
        let (command, flags) = line.split_once('\t').unwrap();
        let help = Folder::new().run(&format!("{} --help", command.trim_start_matches('-')));
        let offered: BTreeSet<&str> = help.out().split([' ', '\n', ',', '[']).collect();
        assert_eq!(&flags.split(' ').collect::<BTreeSet<_>>() - &offered, BTreeSet::new(), "{command}");
    }
}
