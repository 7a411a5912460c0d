//! Kernels in Python strings, for the bot and for `--since`.

use crate::common::list;
use crate::since::{mended, named};
use crate::*;

fn module(source: &str) -> String {
    format!("load_inline('m', '', '''\n{source}''')\n")
}

#[test]
fn the_bot_patches_the_string_and_closes_its_request_when_the_bug_is_gone() {
    let world = World::new();
    world.push("model.py", &module(RACY));
    assert_eq!(world.run_bot(""), wrote("POST", true));
    assert_eq!(world.shell(&format!("git show origin/{BUGS}:model.py")).trim(), module(&mended(RACY)).trim());
    assert!(world.body(0).contains("model.py:5"), "{}", world.body(0));
    world.push("model.py", &module(&mended(RACY)));
    assert!(world.run_bot("").0.contains("PATCH"));
}

#[test]
fn only_a_new_finding_in_a_string_counts() {
    let world = World::new();
    world.push("model.py", &module(RACY));
    world.write("model.py", module(&(named(RACY, "added") + RACY)));
    let report = world.run(". --since main --format json --write").json();
    assert_eq!((list(&report["findings"]).len(), &report["known"]), (1, &1.into()));
    assert_eq!(world.shell("cat model.py").trim(), module(&(mended(&named(RACY, "added")) + RACY)).trim());
}
