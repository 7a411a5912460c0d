//! One bad file, comment or option costs nothing else.

use crate::*;

#[test]
fn a_baseline_replaces_only_a_baseline() {
    let folder = racy().with("empty.cu", "").with("notes.txt", "mine");
    let report = folder.run("k.cu --format json").stdout;
    let folder = folder.with("report.json", report);
    for name in ["k.cu", "empty.cu", "notes.txt", "report.json"] {
        let before = folder.read(name);
        folder.assert_refuses(&format!("--write-baseline {name} k.cu"), "not a baseline");
        assert_eq!(folder.read(name), before);
    }
    assert!(folder.run("k.cu --write-baseline /dev/stdout").out().contains("\"rule\": \"data-race\""));

    assert_eq!(folder.run("k.cu --write-baseline known.json").exit, 0);
    let (known, folder) = (folder.read("known.json"), folder.with("k.cu", "#error broken\n"));
    assert_eq!(folder.run("k.cu --write-baseline known.json").exit, 3);
    assert_eq!(folder.read("known.json"), known, "a file that failed keeps its entries");
}

#[test]
fn a_bad_comment_costs_only_its_file() {
    let folder = Folder::new()
        .with("k.cu", format!("#include \"typo.h\"\n{RACY}"))
        .with("typo.h", "// cufix: ignor[data-race]\n")
        .with("wraps.cu", format!("// cufix: requires height > 0\n{WRAPS}"));
    let run = folder.run(". --write");
    assert!(run.exit == 3 && ["typo.h:1: ", "wraps.cu:1: "].iter().all(|at| run.out().contains(at)), "{}", run.out());
    assert!(folder.read("k.cu").ends_with(&fixed(RACY)));
}

#[test]
fn a_damaged_precompiled_header_is_made_again() {
    let (folder, doctor) = (racy(), racy().run("doctor"));
    let cuda = doctor.out().split_once("CUDA headers: ").unwrap().1.split_once(" (").unwrap().0;
    let shell = |line: &str| {
        let mut shell = folder.command("sh");
        Run::from(shell.args(["-c", line]).env("CUFIX_CACHE_DIR", "cache").env("CUDA_HOME", cuda).output().unwrap())
    };
    let line = "cufix simulate k.cu --kernel reverse --grid 1 --block 64 --no-cache";
    assert_eq!(shell(line).exit, 1);
    let run = shell(&format!("truncate -c -s 100000 cache/support-*/preludes/*/prelude.pch && {line}"));
    assert!(run.out().contains("error[data-race]"), "{}{}", run.out(), run.stderr);
}

#[test]
fn bombs_are_refused() {
    let doubling = String::from_iter((1..40).map(|level| format!("#define A{level} A{0} A{0}\n", level - 1)));
    let template = "template <int N, class T> constexpr int v = v<N - 1, T *> + v<N - 1, T[2]>;\n\
                    template <class T> constexpr int v<0, T> = 1;\nint all = v<40, int>;\n";
    let folder = racy().with("macro.cu", format!("{doubling}A39\n")).with("template.cu", template);
    assert_eq!(folder.run("k.cu").exit, 1, "the precompiled headers need more time than the bombs get");
    let mut cufix = folder.command("cufix");
    let report = Run::from(cufix.args([".", "--format=json"]).env("CUFIX_CLANG_SECONDS", "1").output().unwrap()).json();
    assert_eq!(column(&report, "files", "status"), ["analysed", "failed", "failed"]);
    assert!(text(&report["files"][2]["reason"]).contains("CUFIX_CLANG_SECONDS"), "{report:#}");
}

#[test]
fn a_file_that_kills_the_worker_costs_only_itself() {
    // The kernel's answer to a lack of memory, given when one file is compiled.
    let clang = "#!/bin/sh\ncase \"$*\" in *greedy.cu*) kill -9 $PPID; exit ;; esac\nexec clang-22 \"$@\"\n";
    let folder = racy().with("greedy.cu", WRAPS).with("clang", clang).with("scratch/.keep", "");
    folder.command("chmod").args(["+x", "clang"]).status().unwrap();
    let mut cufix = folder.command("cufix");
    cufix.args([".", "--no-fix", "--format=json"]).env("CUFIX_CLANG", folder.path("clang"));
    let report = Run::from(cufix.env("TMPDIR", folder.path("scratch")).output().unwrap()).json();
    assert!(text(&report["files"][0]["reason"]).contains("ran out of memory"), "{report:#}");
    assert_eq!(column(&report, "findings", "kernel"), ["reverse"]);
    assert_eq!(column(&folder.report(". --no-fix"), "files", "status"), ["analysed"; 2], "the loss is not stored");
}

#[test]
fn the_commit_hook_checks_a_header_through_its_includers_and_honours_excludes() {
    let hooks = include_str!("../../.pre-commit-hooks.yaml");
    let flags = hooks.split_once("entry: cufix").unwrap().1.lines().next().unwrap();
    let with = |width: u32| {
        Folder::new()
            .with("cufix.toml", "excludes = ['vendor/']\n")
            .with("vendor/k.cu", RACY)
            .with("fill.cuh", "template <int N> __global__ void fill(T *out) { out[threadIdx.x % N] = threadIdx.x; }\n")
            .with("all.h", "typedef int T;\n#include \"fill.cuh\"\n")
            .with("k.cu", format!("#include \"all.h\"\nvoid go(int *out) {{ fill<{width}><<<1, 32>>>(out); }}\n{RACY}"))
    };
    for (width, status) in [(32, "tested"), (16, "buggy")] {
        let report = with(width).report(&format!("{flags} --no-fix fill.cuh vendor/k.cu"));
        assert_eq!([column(&report, "files", "path"), column(&report, "kernels", "status")], [["fill.cuh"], [status]]);
    }
}
