//! `cufix pr`, `--since` and `--suggest` from end to end: real git, a local bare remote, and a stand-in for GitHub's API.

#[path = "../common/mod.rs"]
#[allow(dead_code)]
mod common;
mod github;
mod python;
mod servers;
mod since;
mod suggestions;

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use common::{Folder, Run, text};
use github::{GitHub, TOKEN};
use serde_json::json;

const BUGS: &str = "cufix/bugs/main";
const RACY: &str = "\
__global__ void reverse(int *data) {
  __shared__ int staged[64];
  staged[threadIdx.x] = data[threadIdx.x];
  data[threadIdx.x] = staged[63 - threadIdx.x];
}
void run(int *data) { reverse<<<1, 64>>>(data); }
";
const IDLE: &str = "\
__global__ void fill(int *data) {
  data[threadIdx.x] = 1;
  __syncthreads();
}
void start(int *data) { fill<<<1, 64>>>(data); }
";

struct World {
    folder: Folder,
    github: GitHub,
}

impl World {
    fn new() -> World {
        let world = World { folder: Folder::new().with("work/README", ""), github: GitHub::start() };
        world.shell(
            "git init -q --bare -b main ../remote.git && git init -q -b main && git remote add origin ../remote.git",
        );
        world.github.state().clone_url = world.folder.path("remote.git").display().to_string();
        world
    }

    fn racy() -> World {
        let world = World::new();
        world.push("k.cu", RACY);
        world
    }

    fn shell(&self, line: &str) -> String {
        let mut shell = self.folder.command("sh");
        for role in ["AUTHOR", "COMMITTER"] {
            shell.env(format!("GIT_{role}_NAME"), "test").env(format!("GIT_{role}_EMAIL"), "test@example.invalid");
        }
        let run = Run::from(shell.current_dir(self.folder.path("work")).args(["-c", line]).output().unwrap());
        assert_eq!(run.exit, 0, "{line}: {}", run.stderr);
        String::from_utf8(run.stdout).unwrap()
    }

    fn push(&self, name: &str, contents: &str) {
        self.write(name, contents);
        self.shell("git add -A && git commit -qm change && git push -q origin main");
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.folder.path("work").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    fn commit(&self) {
        self.shell("git add -A && git commit -qm change");
    }

    fn command(&self, words: &str) -> std::process::Command {
        self.cufix(&format!("pr {words}"))
    }

    fn cufix(&self, words: &str) -> std::process::Command {
        let mut cufix = self.folder.command("cufix");
        cufix.current_dir(self.folder.path("work")).args(words.split_whitespace());
        cufix
            .env("GITHUB_TOKEN", TOKEN)
            .env("GITHUB_API_URL", &self.github.url)
            .env("GITHUB_REPOSITORY", "team/kernels");
        cufix.env("NO_PROXY", "127.0.0.1").env("no_proxy", "127.0.0.1");
        cufix
    }

    fn pr(&self, words: &str) -> Run {
        let run = Run::from(self.command(words).output().unwrap());
        assert!(!format!("{}{}", run.stderr, String::from_utf8_lossy(&run.stdout)).contains(TOKEN));
        run
    }

    /// Gives the methods of the API's writes, and whether the remote's branches moved.
    #[track_caller]
    fn run_bot(&self, words: &str) -> (String, bool) {
        let (before, run) = (self.branches(), self.pr(words));
        assert_eq!(run.exit, 0, "{}", run.stderr);
        (std::mem::take(&mut self.github.state().writes).join(" "), before != self.branches())
    }

    fn branches(&self) -> String {
        self.shell("git -C ../remote.git for-each-ref")
    }

    fn changed_on(&self, branch: &str) -> String {
        self.shell(&format!("git -C ../remote.git diff-tree -r --name-only --no-commit-id {branch}"))
    }

    fn body(&self, index: usize) -> String {
        text(&self.github.state().pulls[index]["body"]).to_owned()
    }
}

fn wrote(methods: &str, pushed: bool) -> (String, bool) {
    (methods.to_owned(), pushed)
}

#[test]
fn fixes_and_removals_go_apart_and_a_second_run_writes_nothing() {
    let world = World::racy();
    world.push("idle.cu", IDLE);
    assert_eq!(world.run_bot(""), wrote("POST POST", true));
    assert_eq!([BUGS, "cufix/redundant/main"].map(|branch| world.changed_on(branch)), ["k.cu\n", "idle.cu\n"]);
    for part in ["`k.cu:3`", "`k.cu:4`", "block 64", "cufix simulate k.cu", "**proved**"] {
        assert!(world.body(0).contains(part), "{part}: {}", world.body(0));
    }
    assert_eq!(world.run_bot(""), wrote("", false));
    world.push("README", "the base moves on");
    assert_eq!(world.run_bot(""), wrote("", false));
}

#[test]
fn a_changed_patch_updates_the_request_and_a_vanished_one_closes_it() {
    let world = World::racy();
    world.run_bot("--only bugs");
    world.push("more.cu", &RACY.replace("reverse", "mirror").replace("run", "go"));
    assert_eq!(world.run_bot("--only bugs"), wrote("PATCH", true));
    assert_eq!(world.changed_on(BUGS), "k.cu\nmore.cu\n");

    world.push("more.cu", "");
    world.push("k.cu", "#error broken\n");
    assert_eq!(world.run_bot("--only bugs"), wrote("", false), "what is not analysed has not vanished");
    world.push("k.cu", "");
    assert_eq!(world.run_bot("--only bugs"), wrote("PATCH", false));
    assert_eq!(world.github.state().pulls[0]["state"], "closed");
    world.push("k.cu", RACY);
    assert_eq!(world.run_bot("--only bugs"), wrote("POST", true), "the bot's own closing declines nothing");
}

#[test]
fn a_request_stays_until_a_run_has_seen_its_bug_gone() {
    let (world, other) = (World::racy(), RACY.replace("reverse", "mirror").replace("run", "go"));
    world.shell("mkdir docs");
    world.run_bot("--only bugs");
    world.push("docs/example.cu", "");
    assert_eq!(world.run_bot("--only bugs docs"), wrote("", false), "other paths");
    world.push("docs/example.cu", &other);
    assert_eq!(world.run_bot("--only bugs docs"), wrote("", false), "a patch that lacks its file");
    world.push("docs/example.cu", "");

    let read = "  data[threadIdx.x] = staged[63 - threadIdx.x];\n";
    world.push("k.cu", &RACY.replace(read, &format!("#ifdef MIRROR\n{read}#endif\n")));
    assert_eq!(world.run_bot("--only bugs"), wrote("", false), "a macro hides the bug");
    world.push("k.cu", &RACY.replace(read, "  data[64] = threadIdx.x;\n"));
    assert_eq!(world.run_bot("--only bugs"), wrote("", false), "no barrier fixes it now");
    world.push("k.cu", &RACY.replace(read, &format!("  __syncthreads();\n{read}")));
    assert_eq!(world.run_bot("--only bugs"), wrote("PATCH", false));
}

#[test]
fn it_copes_with_a_branch_named_cufix_and_spells_paths_from_the_root() {
    let world = World::new();
    world.shell("mkdir -p src/include && echo '#define LAST 63' > src/include/last.h");
    world.push("src/k.cu", &format!("#include \"last.h\"\n{}", RACY.replace("63", "LAST")));
    world.shell("git push -q origin main:cufix");
    for writes in [&["POST"][..], &[]] {
        let run = Run::from(
            world.command("--only bugs -I include").current_dir(world.folder.path("work/src")).output().unwrap(),
        );
        assert_eq!(std::mem::take(&mut world.github.state().writes), writes, "{}", run.stderr);
    }
    assert_eq!(world.changed_on("cufix-bugs-main"), "src/k.cu\n");
    for part in ["`src/k.cu:4`", "cufix simulate src/k.cu", "-I src/include"] {
        assert!(world.body(0).contains(part), "{part}: {}", world.body(0));
    }
    let annotations = world.shell("cd src && cufix k.cu -I include --format github || true");
    assert!(annotations.starts_with("::error file=src/k.cu,line=5,"), "{annotations}");
}

#[test]
fn what_a_person_declined_is_not_proposed_again() {
    let world = World::racy();
    world.run_bot("--only bugs");
    world.github.state().pulls[0]["state"] = json!("closed");
    world.shell(&format!("git push -q origin :{BUGS}"));
    world.push("k.cu", &format!("// lines shift\n{RACY}"));
    assert_eq!(world.run_bot("--only bugs"), wrote("", false));
    world.push("more.cu", &RACY.replace("reverse", "mirror").replace("run", "go"));
    assert_eq!(world.run_bot("--only bugs"), wrote("POST", true));
    assert_eq!(world.changed_on(BUGS), "more.cu\n");
}

#[test]
fn a_persons_commit_is_never_overwritten() {
    let world = World::racy();
    world.run_bot("--only bugs");
    world.shell(&format!(
        "git fetch -q && git push -q origin $(git commit-tree -m own -p origin/{BUGS} HEAD^{{tree}}):{BUGS}"
    ));
    world.push("more.cu", RACY);
    assert_eq!(world.run_bot("--only bugs"), wrote("", false));
}

#[test]
fn the_checkout_is_left_as_it_was_and_its_own_changes_stay_out() {
    let world = World::racy();
    world.shell("git checkout -qb topic && echo '// staged' >> k.cu && git add k.cu && echo '// unsaved' >> k.cu");
    let state = || world.shell("find . -type f | sort | xargs cksum");
    let before = state();
    assert_eq!(world.run_bot("--only bugs"), wrote("POST", true));
    assert_eq!(state(), before);
    let proposed = world.shell(&format!("git -C ../remote.git show {BUGS}:k.cu"));
    assert_eq!(proposed.replace("  __syncthreads();\n", ""), RACY);
}

#[test]
fn a_patch_that_breaks_a_contract_is_not_proposed() {
    let (world, store) = (World::new(), "  data[threadIdx.x] = staged[63 - threadIdx.x];\n");
    let source = RACY.replace(store, &format!("  __syncthreads();\n{store}  __syncthreads();\n"));
    world.push("k.cu", &format!("// cufix: protocol staged: write sync read sync\n{source}"));
    let run = world.pr("--only redundant");
    assert!(run.exit == 2 && run.stderr.contains("the patch is not proposed: k.cu:1: `protocol"), "{}", run.stderr);
    assert!(world.github.state().writes.is_empty());
}

#[test]
fn a_dry_run_prints_and_sends_nothing() {
    let world = World::racy();
    let (before, run) = (world.branches(), world.pr("--dry-run"));
    let out = String::from_utf8(run.stdout).unwrap();
    assert!(
        out.starts_with("Fix 1 synchronization bug") && out.contains("Replay") && out.contains("+  __syncthreads();"),
        "{out}"
    );
    assert!(world.github.state().writes.is_empty() && world.branches() == before);
}

#[test]
fn it_goes_on_past_a_repository_that_fails() {
    let world = World::racy();
    let run = world.pr("--only bugs --repo team/absent --repo team/kernels");
    assert!(run.exit == 2 && run.stderr.contains("team/absent: cannot find the repository"), "{}", run.stderr);
    assert_eq!(world.changed_on(BUGS), "k.cu\n");
}

#[test]
fn limits_are_waited_out_and_a_lost_answer_makes_no_second_request() {
    let world = World::racy();
    let wait = || Some("Retry-After: 0".to_owned());
    let spam = json!({"message": "Validation Failed", "errors": [{"message": "was submitted too quickly"}]});
    world.github.state().faults.extend([(403, json!({}), wait()), (429, json!({}), wait()), (422, spam, wait())]);
    assert_eq!(world.run_bot("--only bugs"), wrote("POST POST POST POST", true));

    world.push("idle.cu", IDLE);
    world.github.state().loses_answer = true;
    assert_eq!(world.run_bot("--only redundant").0, "POST POST PATCH");
    assert_eq!(world.github.state().pulls.len(), 2);
}

#[test]
fn refusals_name_their_cause_and_retries_end() {
    let world = World::racy();
    let refusals = [
        (403, format!("Resource not accessible with {TOKEN}"), None, 1, "`pull-requests: write`"),
        (422, "No commits between them".to_owned(), None, 1, "No commits between them"),
        (429, "Slow down".to_owned(), Some("Retry-After: 0".to_owned()), 4, "try again later"),
    ];
    for (status, message, header, tries, cause) in refusals {
        world.github.state().faults = vec![(status, json!({"message": message}), header); 9].into();
        let run = world.pr("--only bugs");
        assert!(run.exit == 2 && run.stderr.contains(cause), "{}", run.stderr);
        assert_eq!(std::mem::take(&mut world.github.state().writes).len(), tries);
    }
}

#[test]
fn nothing_of_the_repository_runs_and_nothing_outside_it_is_touched_or_told() {
    let world = World::new();
    let outside = RACY.replace("reverse", "private_name");
    fs::write(world.folder.path("outside.cuh"), &outside).unwrap();
    symlink("../outside.cuh", world.folder.path("work/link.cu")).unwrap();
    world.push("reads.cu", "#include \"../outside.cuh\"\n");
    world.push("`@all`.cu", RACY);
    let hook = world.folder.path("work/.git/hooks/pre-push");
    fs::create_dir_all(hook.parent().unwrap()).unwrap();
    fs::write(&hook, format!("#!/bin/sh\ntouch {}\n", world.folder.path("ran").display())).unwrap();
    fs::set_permissions(&hook, fs::Permissions::from_mode(0o755)).unwrap();
    world.shell(&format!("git config core.fsmonitor {}", hook.display()));

    assert_eq!(world.run_bot("--only bugs"), wrote("POST", true));

    assert!(!world.folder.path("ran").exists());
    assert_eq!(fs::read_to_string(world.folder.path("outside.cuh")).unwrap(), outside);
    assert_eq!(world.changed_on(BUGS), "`@all`.cu\n");
    let body = world.body(0);
    assert!(!body.contains("private_name") && body.contains("`` `@all`.cu:3 ``"), "{body}");
    assert!(!fs::read_to_string(world.folder.path("work/.git/config")).unwrap().contains(TOKEN));
}
