//! `--diff`, `--write`, and which jobs the patch does.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::*;

const REDUNDANT: &str = include_str!("../../examples/redundant.cu");

#[test]
fn git_applies_the_diff_and_it_equals_what_write_does() {
    let names = ["plain.cu", "with space/é \"k\".cu", "-dash.cu"];
    let copies = || names.iter().fold(Folder::new(), |folder, name| folder.with(name, RACY));
    let (applied, written) = (copies(), copies());
    let diff = applied.run(". --diff");
    assert!(diff.exit == 1 && diff.out().starts_with("--- ") && diff.stderr.contains("3 errors"), "{}", diff.stderr);
    applied.git_apply(&diff.stdout);
    assert_eq!(written.run(". --write").exit, 0);
    for name in names {
        assert_eq!([applied.read(name), written.read(name)], [fixed(RACY), fixed(RACY)], "{name}");
    }
    let again = applied.run(". --diff");
    assert_eq!((again.exit, again.out()), (0, ""));
}

#[test]
fn every_other_byte_is_kept() {
    let saved_on_windows = |source: &str| {
        let text = source.trim_end().replace('\n', "\r\n").replace("  ", "\t");
        [b"\xef\xbb\xbf// caf\xe9\r\n", text.as_bytes()].concat()
    };
    let [applied, written] = [(); 2].map(|()| Folder::new().with("k.cu", saved_on_windows(RACY)));
    applied.git_apply(&applied.run("k.cu --diff").stdout);
    assert_eq!(written.run("k.cu --write").exit, 0);
    for folder in [applied, written] {
        assert_eq!(fs::read(folder.path("k.cu")).unwrap(), saved_on_windows(&fixed(RACY)));
    }
}

#[test]
fn mixed_line_ends_and_any_path_are_kept() {
    let path = "my kernels/内核 é.cu";
    // The comment is in GBK.
    let saved = |source: &str| [b"// \xd6\xd0\xce\xc4\r\n", source.replacen('\n', "\r\n", 2).as_bytes()].concat();
    let folder = Folder::new().with(path, saved(RACY));
    folder.git_apply(&folder.run(". --diff").stdout);
    assert_eq!(fs::read(folder.path(path)).unwrap(), saved(&fixed(RACY)));
}

#[test]
fn write_keeps_links_and_permissions_and_leaves_no_other_file() {
    let folder = Folder::new().with("real/k.cu", RACY);
    symlink("real/k.cu", folder.path("link.cu")).unwrap();
    fs::set_permissions(folder.path("real/k.cu"), fs::Permissions::from_mode(0o640)).unwrap();
    let report = folder.report("link.cu --write");
    assert!(report["written"] == true && report["kernels"][0]["status"] == "buggy");
    assert_eq!(folder.read("real/k.cu"), fixed(RACY));
    assert!(folder.path("link.cu").is_symlink());
    assert_eq!(folder.path("real/k.cu").metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(fs::read_dir(folder.path("real")).unwrap().count(), 1);
}

#[test]
fn write_fixes_what_it_can_and_still_fails_for_the_rest() {
    let counter = include_str!("../../examples/counter.cu");
    let folder = racy().with("counter.cu", counter);
    let run = folder.run(". --write");
    assert_eq!(run.exit, 1);
    assert!(run.out().contains("= help: ") && run.out().contains("fixes 1 finding and leaves "), "{}", run.out());
    assert_eq!([folder.read("k.cu"), folder.read("counter.cu")], [fixed(RACY), counter.to_owned()]);
}

#[test]
fn a_header_that_two_files_include_is_mended_once() {
    let (kernel, launch) = RACY.split_at(RACY.find("void run").unwrap());
    let (kernel, includer) = (format!("static {kernel}"), format!("#include \"k.cuh\"\n{launch}"));
    let folder = Folder::new().with("include/k.cuh", &kernel).with("a.cu", &includer).with("b.cu", &includer);
    let report = folder.report(". -Iinclude --write");
    assert_eq!(column(&report, "kernels", "path"), ["include/k.cuh"]);
    assert_eq!(column(&report, "findings", "rule"), ["data-race"]);
    assert_eq!(folder.read("include/k.cuh"), fixed(&kernel));
}

#[test]
fn only_the_includers_of_this_very_header_can_withhold_its_barrier() {
    let (header, elsewhere) = (
        include_str!("../../corpus/patches/exchange.cuh"),
        include_str!("../../corpus/patches/exchange_elsewhere.cuh"),
    );
    let source = include_str!("../../corpus/patches/other_includer.cu");
    let folder = Folder::new().with("a/exchange.cuh", header).with("a/k.cu", source).with("b/k.cu", elsewhere);
    let is_mended = |folder: &Folder| folder.report("a/k.cu --kernel first")["patch"] != "";
    assert!(!is_mended(&folder));
    assert!(is_mended(&folder.with("b/exchange.cuh", header)));
}

#[test]
fn a_system_header_is_never_patched() {
    let library = RACY.replace("__global__ void reverse", "__device__ void helper").replace("void run", "// ");
    let source = "#include <library.h>\n__global__ void k(int *data) { helper(data); }\n";
    let folder = Folder::new().with("system/library.h", &library).with("k.cu", source);
    let report = folder.report("k.cu --grid 1 --block 64 --write -- -isystem system");
    assert_eq!(column(&report["findings"][0], "locations", "path"), ["k.cu", "k.cu"]);
    assert_eq!([folder.read("system/library.h"), folder.read("k.cu")], [library, source.to_owned()]);
}

#[test]
fn only_chooses_the_job() {
    let folder = racy().with("redundant.cu", REDUNDANT);
    let patched = |flags: &str| {
        let report = folder.report(&format!(". {flags}"));
        let names = text(&report["patch"]).lines().filter_map(|line| line.strip_prefix("+++ b/"));
        names.collect::<Vec<_>>().join(" ")
    };
    let patched = ["", "--only bugs", "--only redundant", "--no-fix"].map(patched);
    assert_eq!(patched, ["k.cu redundant.cu", "k.cu", "redundant.cu", ""]);
}

#[test]
fn a_proved_idle_barrier_is_a_warning_until_it_is_removed() {
    let folder = Folder::new().with("k.cu", REDUNDANT);
    let run = folder.run("k.cu");
    assert!(run.exit == 1 && run.out().starts_with("warning[redundant-barrier]"), "{}", run.out());
    assert_eq!(folder.run("k.cu --write").exit, 0);
    assert_eq!(folder.read("k.cu"), REDUNDANT.replacen("  __syncthreads();\n", "", 1));
}
