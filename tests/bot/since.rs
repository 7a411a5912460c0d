//! `--since`: which files are analysed, and which findings are new.

use serde_json::Value;

use crate::common::list;
use crate::*;

/// It races once `SHIFT` is not 0.
const SHIFTED: &str = "\
#include <shift.h>
__global__ void rotate(int *data) {
  __shared__ int staged[65];
  staged[threadIdx.x] = data[threadIdx.x];
  data[threadIdx.x] = staged[(threadIdx.x + SHIFT) % 64];
}
void turn(int *data) { rotate<<<1, 64>>>(data); }
";

pub fn named(source: &str, name: &str) -> String {
    source.replace("reverse", name).replace("void run", &format!("void run_{name}"))
}

pub fn mended(source: &str) -> String {
    source.replace("  data[threadIdx.x] = staged", "  __syncthreads();\n  data[threadIdx.x] = staged")
}

impl World {
    fn with(files: &[(&str, &str)]) -> World {
        let world = World::new();
        files.iter().for_each(|(name, contents)| world.write(name, contents));
        world.commit();
        world
    }

    pub fn run(&self, words: &str) -> Run {
        self.cufix(words).output().unwrap().into()
    }

    /// The exit status, the files, the kernels of the findings, and how many are known.
    fn since(&self, words: &str) -> String {
        outcome(&self.run(&format!("--since main --format json {words}")))
    }
}

fn outcome(run: &Run) -> String {
    let report = run.json();
    let all = |key: &str, field: &str| Vec::from_iter(list(&report[key]).iter().map(|it| text(&it[field]))).join(" ");
    format!("{} [{}] [{}] {}", run.exit, all("files", "path"), all("findings", "kernel"), report["known"])
}

#[test]
fn only_new_findings_in_affected_files_are_shown_and_fixed() {
    let world = World::with(&[("k.cu", RACY), ("other.cu", &named(RACY, "other")), ("broken.cu", "#error no\n")]);
    world.shell("git checkout -qb topic && touch *.cu && echo text > README");
    assert_eq!(world.since("."), "0 [] [] 0");
    assert_eq!(world.run(". --since main").stdout, b"The change affects no CUDA file of this run.\n");

    world.write("k.cu", format!("// lines shift\n{RACY}"));
    world.commit();
    // The base moves on, and what it gains is no part of the change.
    world.shell("git checkout -q main && echo >> broken.cu && git commit -qam more && git checkout -q topic");
    assert_eq!(world.since("."), "0 [k.cu] [] 1");

    let added = named(RACY, "added");
    world.write("k.cu", format!("{added}{RACY}"));
    world.write("untracked.cu", named(RACY, "untracked"));
    let state = || world.shell("find . -type f | sort | xargs cksum");
    let before = state();
    assert_eq!(world.since("."), "1 [k.cu untracked.cu] [added untracked] 1");
    assert_eq!(state(), before);

    for format in ["text", "sarif", "github", "html"] {
        let shown = String::from_utf8(world.run(&format!("k.cu --since main --format {format}")).stdout).unwrap();
        assert!(shown.contains("--kernel added") && !shown.contains("--kernel reverse"), "{shown}");
    }
    let diff = String::from_utf8(world.run("k.cu --since main --diff").stdout).unwrap();
    assert_eq!(diff.matches("+  __syncthreads();").count(), 1, "{diff}");
    assert_eq!(world.run("k.cu --since main --write").exit, 0);
    assert_eq!(world.shell("cat k.cu"), mended(&added) + RACY);

    world.write("broken.cu", "#error still\n");
    assert_eq!(world.since("broken.cu other.cu"), "3 [broken.cu] [] 0");
}

#[test]
fn a_renamed_file_keeps_its_findings_and_a_copy_does_not() {
    let world = World::with(&[("src/k.cu", RACY)]);
    world.shell("mv src/k.cu 'src/new name.cu'");
    let run = |words: &str| Run::from(world.cufix(words).current_dir(world.folder.path("work/src")).output().unwrap());
    assert_eq!(outcome(&run(". --since main --format json")), "0 [new name.cu] [] 1");
    world.shell("git checkout -q src/k.cu");
    assert_eq!(world.since("."), "1 [src/new name.cu] [reverse] 0");
}

#[test]
fn a_header_affects_its_includers_when_it_changes_appears_or_goes() {
    let headers = [("b/shift.h", "#include \"deep.h\"\n"), ("b/deep.h", "#define SHIFT 0\n")];
    let world = World::with(&[&headers[..], &[("k.cu", SHIFTED), ("other.cu", RACY)]].concat());
    let flags = format!(". -I a -I {}", world.folder.path("work/b").display());
    world.write("b/deep.h", "#define SHIFT 1\n");
    assert_eq!(world.since(&flags), "1 [k.cu] [rotate] 0");
    world.commit();
    world.write("b/deep.h", "#define SHIFT 2\n");
    assert_eq!(world.since(&flags), "0 [k.cu] [] 1");

    world.write("a/shift.h", "#define SHIFT 0\n");
    world.commit();
    world.shell("rm a/shift.h");
    assert_eq!(world.since(&flags), "1 [k.cu] [rotate] 0");
    world.write("b/deep.h", "#define SHIFT 0\n");
    world.commit();
    world.write("a/shift.h", "#define SHIFT 1\n");
    assert_eq!(world.since(&flags), "1 [k.cu] [rotate] 0");
}

#[test]
fn an_include_folder_that_is_a_link_leads_where_it_did() {
    let world =
        World::with(&[("a/shift.h", "#define SHIFT 0\n"), ("b/shift.h", "#define SHIFT 1\n"), ("k.cu", SHIFTED)]);
    world.shell("ln -s a chosen");
    world.commit();
    world.shell("ln -sfn b chosen");
    assert_eq!(world.since("k.cu -I chosen"), "1 [k.cu] [rotate] 0");
}

#[test]
fn a_header_that_a_macro_or_a_flag_includes_counts() {
    let source = SHIFTED.replace("<shift.h>", "SETTINGS");
    let world = World::with(&[("k.cu", &source), ("shift.def", "#define SHIFT 0\n"), ("empty.h", "")]);
    world.write("README", "no code");
    assert_eq!(world.since(". -DSETTINGS=\"shift.def\""), "0 [] [] 0");
    world.write("shift.def", "#define SHIFT 1\n");
    assert_eq!(world.since(". -DSETTINGS=\"shift.def\""), "1 [k.cu] [rotate] 0");
    assert_eq!(world.since(". -DSETTINGS=\"empty.h\" -- -include shift.def"), "1 [k.cu] [rotate] 0");
}

#[test]
fn changed_settings_and_flags_count() {
    let world = World::with(&[("k.cu", SHIFTED), ("shift.h", ""), ("cufix.toml", "defines = [\"SHIFT=0\"]\n")]);
    world.write("cufix.toml", "defines = [\"SHIFT=1\"]\n");
    assert_eq!(world.since(". -I ."), "1 [k.cu] [rotate] 0");

    let database =
        |shift| json!([{"directory": ".", "file": "k.cu", "command": format!("nvcc -I. -DSHIFT={shift} k.cu")}]);
    world.shell("rm cufix.toml");
    world.write("compile_commands.json", database(0).to_string());
    world.commit();
    world.write("compile_commands.json", database(1).to_string());
    assert_eq!(world.since("."), "1 [k.cu] [rotate] 0");
    world.commit();
    world.write("compile_commands.json", database(2).to_string());
    assert_eq!(world.since("."), "0 [k.cu] [] 1");
}

#[test]
fn an_ignored_build_folder_serves_the_old_version_too() {
    let world = World::with(&[(".gitignore", "build\n"), ("k.cu", SHIFTED), ("include/value.h", "#define VALUE 0\n")]);
    let root = world.folder.path("work").display().to_string();
    let command = format!("nvcc -I{root}/build --options-file flags.rsp -c {root}/k.cu");
    let database = json!([{"directory": format!("{root}/build"), "file": format!("{root}/k.cu"), "command": command}]);
    world.write("build/compile_commands.json", database.to_string());
    world.write("build/flags.rsp", format!("-I{root}/include"));
    world.write("build/shift.h", "#include <value.h>\n#define SHIFT VALUE\n");
    world.write("include/value.h", "#define VALUE 1\n");
    assert_eq!(world.since("."), "1 [k.cu] [rotate] 0");
    world.commit();
    world.write("include/value.h", "#define VALUE 2\n");
    assert_eq!(world.since("."), "0 [k.cu] [] 1");

    // The old version can only be compiled with today's header, so it shows nothing.
    world.write("build/shift.h", format!("#include \"{root}/include/value.h\"\n#define SHIFT VALUE\n"));
    let run = world.run(". --since main --format json");
    assert_eq!(outcome(&run), "1 [k.cu] [rotate] 0");
    assert!(run.stderr.contains("k.cu could not be analysed in full as of main"), "{}", run.stderr);

    world.write("shift.h.in", "#define SHIFT 0\n");
    world.commit();
    world.write("shift.h.in", "#define SHIFT 1\n");
    world.write("build/shift.h", "#define SHIFT 1\n");
    assert_eq!(world.since("."), "1 [k.cu] [rotate] 0");
}

#[test]
fn a_submodule_is_compared_with_its_old_commit() {
    let world = World::with(&[("k.cu", SHIFTED), ("other.cu", RACY)]);
    world.write("lib/shift.h", "#define SHIFT 0\n");
    world.shell("git -C lib init -q && git -C lib add . && git -C lib commit -qm first");
    world.commit();
    assert_eq!(world.since(". -I lib"), "0 [] [] 0");
    world.shell("echo '#define SHIFT 1' > lib/shift.h && git -C lib commit -qam second");
    assert_eq!(world.since(". -I lib"), "1 [k.cu] [rotate] 0");
    world.commit();
    world.shell("echo >> k.cu");
    assert_eq!(world.since(". -I lib"), "0 [k.cu] [] 1");
}

#[test]
fn a_changed_caller_brings_in_the_file_that_launches() {
    let kernel = "\
__global__ void wrap(int *data) { data[threadIdx.x % 64] = threadIdx.x; }
namespace ops {
  void start(int *data, int threads) { wrap<<<1, threads>>>(data); }
}
";
    let main = "#include \"ops.h\"\nint main() { int *data; cudaMalloc(&data, 256); ops::go(data, 64); }\n";
    let header = "namespace ops {\nvoid start(int *, int);\ninline void go(int *data, int n) { start(data, n); }\n}\n";
    let world = World::with(&[("k.cu", kernel), ("main.cu", main), ("ops.h", header), ("other.cu", RACY)]);
    world.write("main.cu", main.replace("64", "128"));
    assert_eq!(world.since("."), "1 [k.cu main.cu] [wrap] 0");
    world.shell("rm main.cu");
    assert!(world.since(".").contains(" [k.cu] "));
}

#[test]
fn a_shared_header_is_judged_with_all_its_users() {
    let header = "\
template <int Shift> __global__ void rotate(int *data) {
  __shared__ int staged[64];
  staged[threadIdx.x] = data[threadIdx.x];
  __syncthreads();
  data[threadIdx.x] = staged[(threadIdx.x + Shift) % 64];
}
";
    let user = |name: &str, shift| {
        format!("#include \"k.cuh\"\nvoid {name}(int *data) {{ rotate<{shift}><<<1, 64>>>(data); }}\n")
    };
    let world = World::with(&[("k.cuh", header), ("a.cu", &user("a", 2)), ("b.cu", &user("b", 1))]);
    world.write("a.cu", user("a", 0));
    assert_eq!(world.run(". --since main --write").exit, 0);
    assert_eq!(world.shell("cat k.cuh"), header, "b.cu needs the barrier");

    world.write("k.cuh", header.replace("  __syncthreads();\n", ""));
    world.commit();
    world.write("c.cu", user("c", 1));
    assert_eq!(world.since("."), "0 [a.cu b.cu c.cu] [] 1", "b.cu had the race");
}

#[test]
fn of_findings_that_look_alike_the_one_on_a_new_line_is_new() {
    let world = World::with(&[("k.cu", IDLE)]);
    world.write("k.cu", IDLE.replace("{\n", "{\n  __syncthreads();\n"));
    let report = world.run(". --since main --format json").json();
    let lines: Vec<&Value> = list(&report["findings"]).iter().map(|it| &it["locations"][0]["line"]).collect();
    assert_eq!((lines, &report["known"]), (vec![&json!(2)], &json!(1)));
}

#[test]
fn it_works_with_a_baseline_shards_a_time_limit_and_a_named_kernel() {
    let world = World::with(&[("k.cu", RACY), ("other.cu", &named(RACY, "other"))]);
    world.write("listed.cu", named(RACY, "listed"));
    world.run("listed.cu --write-baseline ../known.json");
    world.write("k.cu", RACY.to_owned() + &named(RACY, "added"));
    assert_eq!(world.since(". --baseline ../known.json"), "1 [k.cu listed.cu] [added] 2");

    for shard in 1..=3 {
        world.write(
            &format!("../{shard}.json"),
            world.run(&format!(". --since main --format json --shard {shard}/3")).stdout,
        );
    }
    let [merged, whole] =
        ["merge ../1.json ../2.json ../3.json", ". --since main"].map(|it| world.run(&format!("{it} --format json")));
    assert_eq!((outcome(&merged), &merged.json()["patch"]), (outcome(&whole), &whole.json()["patch"]));

    assert_eq!(world.since(". --time-limit 0.001"), "3 [k.cu listed.cu] [] 0");
    assert_eq!(world.since(". --kernel other"), "0 [k.cu listed.cu] [] 0");
    let run = world.run(". --since main --kernel absent");
    assert!(run.exit == 2 && run.stderr.contains("no kernel is named `absent`"), "{}", run.stderr);
}

#[test]
fn the_library_compares_in_the_checkout_of_its_path() {
    let world = World::with(&[("k.cu", RACY)]);
    world.write("k.cu", RACY.to_owned() + &named(RACY, "added"));
    let path = world.folder.path("work").display().to_string();
    let report = cufix::analyse([&path, "--since", "main"]).unwrap();
    assert_eq!((report.known, Vec::from_iter(report.left().map(|it| &*it.kernel))), (1, vec!["added"]));
    assert!(cufix::analyse([&path, "--since", "main", "--suggest", "7"]).is_err());
}

#[test]
fn a_commit_that_cannot_be_compared_is_bad_usage() {
    let world = World::racy();
    world.push("README", "second");
    world.shell("git clone -q --depth 1 \"file://$PWD/../remote.git\" ../shallow && mkdir ../plain");
    for (folder, words, cause) in [
        ("work", ". --since absent", "--since absent: git knows no such commit"),
        ("work", ". --since=--output=written", "expected a branch"),
        ("work", ". --since main --write-baseline b.json", "cannot be used with"),
        ("work", "- --since main", "standard input"),
        ("work", ". --suggest 7", "--since"),
        ("shallow", ". --since HEAD~1", "fetch-depth: 0"),
        ("plain", ". --since main", "--since needs a git checkout"),
    ] {
        let run = Run::from(world.cufix(words).current_dir(world.folder.path(folder)).output().unwrap());
        assert!(run.exit == 2 && run.stderr.contains(cause), "{words}: {}", run.stderr);
    }
}
