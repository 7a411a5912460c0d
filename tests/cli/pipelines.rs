//! A pipeline's findings in every format, and their replay.

use serde_json::json;

use crate::*;

const HELPERS: &str = include_str!("../../corpus/pipelines/async.h");
const TOO_MANY_BYTES: &str = include_str!("../../corpus/pipelines/expect_too_many.cu");
const MISSING_WAITS: &str = include_str!("../../corpus/pipelines/missing_waits.cu");
const PEER_EXITS: &str = include_str!("../../corpus/pipelines/peer_exits.cu");

fn with(source: &str) -> Folder {
    Folder::new().with("async.h", HELPERS).with("k.cu", source)
}

#[test]
fn a_deadlock_is_in_every_format_with_the_value_that_would_work() {
    let folder = with(TOO_MANY_BYTES);
    for (format, expected) in [
        ("text", "768 bytes are expected; 512 would work"),
        ("github", "title=cufix deadlock::"),
        ("html", "class=\"stuck marked\""),
    ] {
        let run = folder.run(&format!("k.cu --kernel racy --format {format}"));
        assert!(run.exit == 1 && run.out().contains(expected), "{}", run.out());
    }
    let sarif = &folder.run("k.cu --kernel racy --format sarif").json()["runs"][0];
    let index = sarif["results"][0]["ruleIndex"].as_u64().unwrap() as usize;
    assert_eq!(sarif["tool"]["driver"]["rules"][index]["id"], "deadlock");
    assert!(folder.run("explain deadlock").out().contains("The bytes that would work"));
}

#[test]
fn a_comment_or_a_baseline_silences_a_deadlock() {
    let folder = with(TOO_MANY_BYTES);
    let run = folder.run("k.cu --kernel racy --write-baseline known.json");
    assert_eq!(run.exit, 3, "the code behind the deadlock is still not analysed");
    assert_eq!(folder.report("k.cu --kernel racy --baseline known.json")["known"], 1);
    let ignored =
        TOO_MANY_BYTES.replace("gate_wait(&landed, 0);", "gate_wait(&landed, 0);  // cufix: ignore[deadlock]");
    let report = with(&ignored).report("k.cu --kernel racy");
    assert_eq!((&report["ignored"], &report["findings"]), (&json!(1), &json!([])));
}

#[test]
fn a_race_names_its_stage_and_has_a_timeline_from_before_and_after_the_patch() {
    let folder = with(MISSING_WAITS);
    let report = folder.report("k.cu --kernel consumer_runs_ahead");
    let stories = column(&report, "findings", "pipeline").join("\n");
    for words in ["in stage 0", "the producer (warp group 1)", "the consumer (warp group 0)", "phase 0 of `"] {
        assert!(stories.contains(words), "{stories}");
    }
    let page = folder.run("k.cu --kernel consumer_runs_ahead --format html");
    let (before, after) = page.out().split_once("After the patch").unwrap();
    assert!(before.contains("class=\"copy marked\"") && before.contains("<figcaption>warp group 1"));
    assert!(after.contains("waits, phase 1 of full[0]"));
}

#[test]
fn simulate_takes_tensor_maps() {
    let (folder, launch) = (with(TOO_MANY_BYTES), "simulate k.cu --kernel racy --grid 1 --block 128 --tensor-map");
    assert_eq!(folder.run(&format!("{launch} map:bits=32,box=16x8")).exit, 1);
    assert_eq!(folder.run(&format!("{launch} map:bits=32,box=16x12,extents=16x20,strides=64")).exit, 0);
    for (map, cause) in [
        ("other:bits=32,box=16", "no parameter or variable `other`"),
        ("map:box=16", "`bits` must give"),
        ("map:bits=32,box=16x8,extents=16", "one value for each axis"),
        ("map:bits=32,box=16,base=map", "no pointer parameter `map`"),
        ("map:bits=32,box=big", "`big` is not a whole number"),
    ] {
        folder.assert_refuses(&format!("{launch} {map}"), cause);
    }
}

#[test]
fn simulate_takes_a_cluster_from_the_kernel_or_the_command() {
    let launch = "simulate k.cu --kernel racy --block 64 --grid";
    assert_eq!(with(PEER_EXITS).run(&format!("{launch} 2")).exit, 1);
    with(PEER_EXITS).assert_refuses(&format!("{launch} 3"), "a grid holds whole clusters");
    with(PEER_EXITS).assert_refuses(&format!("{launch} 4 --cluster 4"), "declares another size");
    let folder = with(&PEER_EXITS.replace("__cluster_dims__(2, 1, 1)", ""));
    let report = folder.report(&format!("{launch} 4 --cluster 2"));
    assert!(text(&report["findings"][0]["witness"]["replay"]).contains("--cluster 2,1,1"));
}
