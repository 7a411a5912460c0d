//! `--suggest`: what is posted, and what a click on it does.

use crate::since::{mended, named};
use crate::*;

const SUGGEST: &str = ". --since main --suggest 7";

/// Two races, `gap` lines apart.
fn twice(gap: usize) -> String {
    let filler = String::from_iter((0..gap).map(|line| format!("  // step {line}\n")));
    let again = "  __shared__ int more[64];\n  more[threadIdx.x] = data[threadIdx.x];\n  data[threadIdx.x] = more[63 - threadIdx.x];\n}\n";
    RACY.replacen("}\n", &format!("{filler}{again}"), 1)
}

impl World {
    /// Opens pull request 7, which changes `k.cu`.
    fn proposing(old: &str, new: &str) -> World {
        let world = World::new();
        world.write("k.cu", old);
        world.commit();
        world.shell("git checkout -qb topic");
        world.propose(new);
        world
    }

    fn propose(&self, new: &str) {
        self.propose_in("k.cu", new);
    }

    fn propose_in(&self, file: &str, new: &str) {
        self.write(file, new);
        self.commit();
        let diff = self.shell(&format!("git diff main...topic -- {file}"));
        let reviewed = &mut self.github.state().reviewed;
        reviewed.files =
            vec![json!({"filename": "big.bin"}), json!({"filename": file, "patch": diff[diff.find("@@").unwrap()..]})];
        reviewed.head = self.shell("git rev-parse topic").trim().to_owned();
    }

    /// Gives the methods of the API's writes.
    #[track_caller]
    fn suggest(&self, says: &str) -> String {
        let run = self.run(SUGGEST);
        assert!(run.exit == 1 && run.stderr.contains(says) && !run.stderr.contains(TOKEN), "{}", run.stderr);
        std::mem::take(&mut self.github.state().writes).join(" ")
    }

    fn comments(&self) -> Vec<String> {
        self.github.state().reviewed.comments.iter().map(|it| text(&it["body"]).to_owned()).collect()
    }

    fn clicked(&self) -> String {
        self.clicked_in("k.cu")
    }

    /// The head's file after a click on each suggestion.
    fn clicked_in(&self, file: &str) -> String {
        let head = self.shell(&format!("git show topic:{file}"));
        let mut lines = Vec::from_iter(head.split_inclusive('\n').map(str::to_owned));
        let mut comments = self.github.state().reviewed.comments.clone();
        comments.sort_by_key(|it| std::cmp::Reverse(it["line"].as_u64()));
        for comment in comments {
            let [first, last] = [comment.get("start_line").unwrap_or(&comment["line"]), &comment["line"]];
            let [first, last] = [first, last].map(|it| it.as_u64().unwrap() as usize);
            lines.splice(first - 1..last, [block(text(&comment["body"]), "suggestion")]);
        }
        lines.concat()
    }

    fn written(&self) -> String {
        assert_eq!(self.run(". --since main --write").exit, 0);
        self.shell("cat k.cu")
    }
}

/// The text of a fenced block, which as in Markdown ends at a fence that is no shorter.
fn block(body: &str, language: &str) -> String {
    let mut lines = body.split_inclusive('\n');
    let opening =
        lines.find(|line| line.starts_with("```") && line.trim_start_matches('`').trim() == language).unwrap();
    let fence = opening.trim().trim_end_matches(language);
    lines.take_while(|line| !line.trim().starts_with(fence)).collect()
}

#[test]
fn a_click_gives_the_patched_text_and_a_second_run_posts_nothing() {
    let new = format!("{RACY}{}{}", named(RACY, "added"), IDLE);
    let world = World::proposing(RACY, &new);
    assert_eq!(world.suggest("posted 2 suggestions and 0 diffs"), "POST");
    assert!(world.comments().iter().all(|it| !it.contains("Part ") && it.contains("**proved**")));
    let clicked = world.clicked();
    assert_eq!(clicked, format!("{RACY}{}{}", mended(&named(RACY, "added")), IDLE.replace("  __syncthreads();\n", "")));
    assert_eq!(world.written(), clicked);

    world.propose(&format!("// lines shift\n{new}"));
    assert_eq!(world.suggest("nothing new"), "");
    world.github.state().reviewed.comments[0]["line"] = json!(null);
    assert_eq!(world.suggest("posted 1 suggestion"), "POST", "an outdated suggestion cannot be applied");
}

#[test]
fn lines_are_those_of_the_head_when_the_merge_is_checked_out() {
    let old = format!("// one\n// two\n// three\n// four\n{}", mended(RACY));
    let world = World::proposing(&old, &old.replace("  __syncthreads();\n", ""));
    world.shell("git checkout -q main && sed -i '1i // a\\n// b\\n// c' k.cu && git commit -qam more");
    world.shell("git checkout -q --detach && git merge -q --no-edit topic");
    assert_eq!(world.suggest("posted 1 suggestion"), "POST");
    assert_eq!(world.clicked(), old);
}

#[test]
fn near_edits_are_one_suggestion_and_far_ones_say_that_they_belong_together() {
    let near = twice(2).replace("  // step 0\n", "  /*\n```\n@all\n  */\n").replace('\n', "\r\n");
    let world = World::proposing("", &near);
    world.suggest("posted 1 suggestion");
    assert!(world.comments()[0].contains("````suggestion\n"));
    assert_eq!(world.clicked(), world.written());

    let world = World::proposing("", &twice(80));
    world.suggest("posted 2 suggestions");
    for (part, comment) in (1..).zip(world.comments()) {
        assert!(comment.contains(&format!("Part {part} of 2: apply all the parts together")), "{comment}");
    }
    assert_eq!(world.clicked(), world.written());
}

#[test]
fn a_fix_that_leaves_the_diff_goes_whole_into_the_body() {
    let new = twice(20).replace("more[63 - threadIdx.x]", "more[threadIdx.x ^ FLIP]");
    let world = World::proposing(
        &format!("#define FLIP 0\n\n\n\n\n{}", mended(&new)),
        &format!("#define FLIP 63\n\n\n\n\n{new}"),
    );
    assert_eq!(world.suggest("posted 0 suggestions and 1 diff"), "POST");
    assert_eq!(world.suggest("nothing new"), "");
    let (patched, body) = (world.written(), text(&world.github.state().reviewed.reviews[0]["body"]).to_owned());
    world.write("../fix.diff", block(&body, "diff"));
    assert_eq!(world.shell("git checkout -q k.cu && git apply ../fix.diff && cat k.cu"), patched);
}

#[test]
fn a_kernel_in_a_python_string_is_compared_and_suggested_in_its_file() {
    let module = |name: &str| {
        let kernel = named(RACY, name).lines().take(5).collect::<Vec<_>>().join("\n");
        format!("{name} = cupy.RawKernel(r'''\nextern \"C\" {kernel}\n''', '{name}')\n{name}((1,), (64,), (data,))\n")
    };
    let (world, old) = (World::new(), format!("import cupy\n{}", module("first")));
    world.write("k.py", &old);
    world.commit();
    world.shell("git checkout -qb topic");
    world.propose_in("k.py", &format!("{old}{}", module("second")));
    assert_eq!(world.suggest("posted 1 suggestion"), "POST");
    assert_eq!(world.clicked_in("k.py"), old + &mended(&module("second")));
}

#[test]
fn a_refusal_is_a_warning_and_a_lost_answer_makes_no_second_review() {
    let world = World::proposing("", RACY);
    world.github.state().faults.push_back((403, json!({"message": format!("Not accessible with {TOKEN}")}), None));
    assert_eq!(world.suggest("warning: --suggest: cannot post the review: the token needs"), "POST");

    world.github.state().faults.push_back((422, json!({"message": "Line could not be resolved"}), None));
    world.github.state().loses_answer = true;
    assert_eq!(world.suggest("warning: --suggest"), "POST POST");
    assert!(text(&world.github.state().reviewed.reviews[0]["body"]).contains("+  __syncthreads();"));
    assert_eq!(world.suggest("nothing new"), "");

    let run = Run::from(world.cufix(SUGGEST).env("GITHUB_TOKEN", "").output().unwrap());
    assert!(run.exit == 2 && run.stderr.contains("--suggest needs GITHUB_TOKEN"), "{}", run.stderr);
}
