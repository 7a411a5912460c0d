//! A run that did not see a file's kernels must say so, in every format and from the cache too.

use std::os::unix::fs::symlink;

use serde_json::json;

use crate::*;

const FINE: &str = "__global__ void fine(int *out) {}\n";
/// Races unless `SHIFT` is 0.
const SHIFTED: &str = "\
__global__ void shift(int *data) {
  __shared__ int staged[64];
  staged[threadIdx.x] = data[threadIdx.x];
  data[threadIdx.x] = staged[(threadIdx.x + SHIFT) % 64];
}
void run(int *data) { shift<<<1, 64>>>(data); }
";

fn guarded(condition: &str) -> String {
    format!("{condition}\n{RACY}#endif\n")
}

#[test]
fn a_file_whose_kernels_were_not_seen_fails_with_the_flag_that_helps() {
    let (kernel, launch) = RACY.split_at(RACY.find("void run").unwrap());
    let by_macro = kernel.replace("__global__", "ENTRY");
    let cases = [
        ("arch.cu", guarded("#if __CUDA_ARCH__ >= 900"), "--arch"),
        ("declared.cu", format!("#include \"export.h\"\n{FINE}{by_macro}"), "`export.h` was not found"),
        (
            "emptied.cu",
            format!("#if GPU\n#define ENTRY __global__\n#else\n#define ENTRY\n#endif\n{by_macro}"),
            "-D GPU",
        ),
        ("guarded.cu", guarded("#ifdef USE_CUDA"), "-D USE_CUDA"),
        ("included.cu", "#if WITH_GPU\n#include \"inc/k.txt\"\n#endif\n".to_owned(), "-D WITH_GPU"),
        ("launched.cu", format!("#include \"more.h\"\n{FINE}{launch}"), "launches `reverse`"),
        ("missing.cu", format!("#include \"k.txt\"\n{launch}"), "-I inc"),
        ("system.cu", "#include <library.txt>\n".to_owned(), "-isystem"),
    ];
    let folder = Folder::new().with("inc/k.txt", kernel).with("system/library.txt", FINE);
    let folder = cases.iter().fold(folder, |folder, (name, source, _)| folder.with(name, source));
    let run = folder.run(". --no-fix --format json -- -isystem system");
    assert_eq!((run.exit, list(&run.json()["files"]).len()), (3, cases.len()));
    for (file, (name, _, help)) in list(&run.json()["files"]).iter().zip(cases) {
        assert!(file["path"] == name && file["reason"].as_str().is_some_and(|it| it.contains(help)), "{file:#}");
    }
}

#[test]
fn text_that_no_build_has_or_that_one_build_has_is_no_failure() {
    let folder = Folder::new()
        .with("dead.cu", guarded("#if 0"))
        .with("host.cu", "#include <cudnn.h>\n#ifdef _WIN32\n#include <io.h>\n#endif\n")
        .with("sets/k.cu", format!("#ifdef ON\n{FINE}#endif\n"))
        .with("sets/cufix.toml", "define_sets = [[], ['ON']]");
    let run = folder.run(". --no-fix");
    assert_eq!(run.exit, 0, "{}", run.out());
}

#[test]
fn kernels_are_found_after_line_directives_through_links_and_in_macros() {
    let template = "#define MAKE(name) template <int> __global__ void name() {}\nMAKE(made)\n";
    let folder =
        Folder::new().with("real/k.cu", format!("#line 90 \"gen.in\"\n{RACY}")).with("project/lone.h", template);
    for (target, link) in [("../real", "project/kernels"), ("../real", "project/twice"), ("..", "project/up")] {
        symlink(target, folder.path(link)).unwrap();
    }
    let report = folder.report("project --no-fix");
    assert_eq!(column(&report, "kernels", "status"), ["incomplete", "buggy"]);
    assert_eq!(common::places(&report["findings"][0]), ["real/k.cu:5:3", "real/k.cu:6:13"]);
}

#[test]
fn every_format_carries_what_was_left_out() {
    let folder = Folder::new()
        .with("k.cu", format!("#include \"config.h\"\n{FINE}{}", guarded("#ifdef HAVE_MORE")))
        .with("host.cpp", FINE)
        .with("cufix.toml", "[[launch]]\nkernel = 'fin'\n");
    for flag in ["--format=text", "--format=json", "--format=github", "--format=sarif", "--format=html", "--diff"] {
        let run = folder.run(&format!(". {flag}"));
        let output = if ["--format=text", "--diff"].contains(&flag) {
            run.out().to_owned() + &run.stderr
        } else {
            run.out().into()
        };
        for part in ["config.h", "HAVE_MORE", "host.cpp", "`fin`"] {
            assert!(output.contains(part), "{flag} lacks {part}: {output}");
        }
    }
    let sarif = folder.with("k.cu", "#error no\n").run("k.cu --format sarif").json();
    assert_eq!(sarif["runs"][0]["invocations"][0]["executionSuccessful"], false);
}

#[test]
fn a_stored_report_goes_stale_with_the_search_for_headers() {
    let source = "#include <a/b/c/d.h>\n#if __has_include(\"probed.h\")\n#error probed\n#endif\n";
    let folder = Folder::new().with("k.cu", format!("{source}{SHIFTED}")).with("late/a/b/c/d.h", "#define SHIFT 1\n");
    let line = "k.cu --no-fix -- -isystem early -isystem late";
    assert_eq!(folder.run(line).exit, 1);
    let folder = folder.with("early/a/b/c/d.h", "#define SHIFT 0\n");
    assert_eq!(folder.run(line).exit, 0);
    assert_eq!(folder.with("probed.h", "").run(line).exit, 3);
}

#[test]
fn each_entry_of_the_database_is_analysed_and_a_removal_must_hold_in_all() {
    let with = |source: &str, second: &str| {
        let entry = |flags| json!({"directory": ".", "file": "k.cu", "command": format!("nvcc {flags} -c k.cu")});
        let database = json!([entry("-DSHIFT=0"), entry(second)]).to_string();
        Folder::new().with("k.cu", source).with("compile_commands.json", database)
    };
    let folder = with(SHIFTED, "-DSHIFT=1");
    folder.assert_replays(&folder.report("k.cu --no-fix")["findings"][0]);
    folder.assert_refuses("k.cu --entry 3", "no command 3");
    let claim = with("#include <cassert>\n__global__ void k() { assert(threadIdx.x == SHIFT); }\n", "-DSHIFT=1");
    assert_eq!(["", "--entry 1"].map(|flag| claim.run(&format!("verify k.cu --grid 1 --block 1 {flag}")).exit), [1, 0]);

    let synced = SHIFTED.replace("  data[threadIdx.x] =", "  __syncthreads();\n  data[threadIdx.x] =");
    for (second, exit) in [("-DSHIFT=1", 0), ("-DSHIFT=", 3), ("--options-file absent.rsp", 3)] {
        let run = with(&synced, second).run("k.cu --diff");
        assert_eq!((run.exit, run.out()), (exit, ""), "{second}: {}", run.stderr);
    }
}

#[test]
fn shards_merge_only_if_they_ran_alike() {
    let project = || racy().with("include/width.h", "").with("other.cu", format!("#include \"width.h\"\n{FINE}"));
    let shard = |folder: &Folder, index: u32, words: &str| {
        let include = folder.path("include").canonicalize().unwrap();
        folder.run(&format!(". --shard {index}/2 --no-fix --format json -I '{}' {words}", include.display())).stdout
    };
    let first = shard(&project(), 1, "");
    let both = |second: Vec<u8>| Folder::new().with("1.json", &first).with("2.json", second);
    let merged = both(shard(&project(), 2, "--jobs 1")).run("merge 1.json 2.json --format html");
    assert!(merged.exit == 1 && merged.out().contains("<path class=\"conflict\""), "{}", merged.stderr);
    let set = project().with("cufix.toml", "[[launch]]\nkernel = 'reverse'\nblock = 1\n");
    for second in [shard(&project(), 2, "--block 1"), shard(&project(), 2, "-DFAST"), shard(&set, 2, "")] {
        both(second).assert_refuses("merge 1.json 2.json", "different files, settings or options");
    }
    let [first, second] = [1, 2].map(|index| shard(&project(), index, "--kernel revers"));
    both(second).with("1.json", first).assert_refuses("merge 1.json 2.json", "no kernel is named `revers`");
}
