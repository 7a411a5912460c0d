//! Kernels in Python strings, for the bot.

use crate::since::mended;
use crate::*;

fn module(source: &str) -> String {
    format!("load_inline('m', '', '''\n{source}''')\n")
}

#[test]
fn the_bot_patches_the_string_and_closes_its_request_when_the_bug_is_gone() {
    let world = World::new();
    world.push("model.py", &module(RACY));
    assert_eq!(world.run_bot(""), wrote("POST", true));
    assert_eq!(world.shell(&format!("git -C ../remote.git show {BUGS}:model.py")).trim(), module(&mended(RACY)).trim());
    assert!(world.body(0).contains("model.py:5"), "{}", world.body(0));
    world.push("model.py", &module(&mended(RACY)));
    assert!(world.run_bot("").0.contains("PATCH"));
}
