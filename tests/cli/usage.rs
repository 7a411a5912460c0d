//! Exit codes, and the messages for bad input.

use crate::*;

#[test]
fn the_exit_status_tells_the_outcome() {
    let template = "template <class T> __global__ void unused(T *out) { *out = 1; }\n";
    let folder = racy().with("clean.cu", fixed(RACY)).with("template.cu", template);
    for (line, exit) in [("clean.cu", 0), ("k.cu", 1), ("template.cu", 3), (".", 1), ("clean.cu template.cu", 3)] {
        assert_eq!(folder.run(line).exit, exit, "{line}");
    }
    assert_eq!(folder.read("k.cu"), RACY);
}

#[test]
fn bad_usage_names_its_cause() {
    let folder = racy();
    for (line, cause) in [
        ("", "Usage:"),
        ("absent.cu", "cannot read absent.cu: No such file"),
        ("/dev/null", "not a regular file"),
        ("k.cu --block 2048", "at most 1024 threads"),
        ("k.cu --grid 0", "at least 1"),
        ("k.cu --grid 2x2", "is not X, X,Y or X,Y,Z"),
        ("k.cu --arch pascal", "such as sm_80"),
        ("k.cu --kernel ''", "a value is required"),
        ("k.cu --jobs 0", "--jobs"),
        ("k.cu --arg n", "NAME=VALUE"),
        ("k.cu --arg n=1", "has no parameter `n`; it has data"),
        ("k.cu --arg data=7", "takes `null`"),
        ("k.cu --kernel revers", "no kernel is named `revers` (found: reverse)"),
        ("k.cu --instantiate reverse", "is not of the form"),
        ("k.cu --instantiate 'other<int>'", "no kernel template is named `other`"),
        ("k.cu -p nowhere", "nowhere/compile_commands.json"),
        ("k.cu --cuda-path .", "is not a CUDA toolkit"),
        ("k.cu --diff --format json", "cannot be used with"),
    ] {
        folder.assert_refuses(line, cause);
    }
}

#[test]
fn a_file_with_no_kernel_is_said_to_have_none() {
    let folder = Folder::new().with("empty.cu", "").with("host.cu", "int main() {}\n").with("docs/notes.txt", "");
    for (line, message) in
        [("empty.cu host.cu", "No kernel was found in 2 files.\n"), ("docs", "No CUDA file was found.\n")]
    {
        let run = folder.run(line);
        assert_eq!((run.exit, run.out()), (0, message));
    }
}

#[test]
fn a_file_that_does_not_compile_loses_only_its_own_results() {
    let folder = racy().with("prose.cu", "This is not CUDA.\n").with("binary.cu", [0x7f, b'E', b'L', b'F', 0, 0xff, 1]);
    let report = folder.report(".");
    assert_eq!(column(&report, "files", "status"), ["failed", "analysed", "failed"]);
    assert_eq!(column(&report, "findings", "rule"), ["data-race"]);
    let run = folder.run("prose.cu");
    assert!(run.exit == 3 && run.out().starts_with("failed: prose.cu:1"), "{}", run.out());
}

#[test]
fn text_that_would_be_misread_is_turned_down() {
    let utf16: Vec<u8> = format!("\u{feff}{RACY}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (bytes, cause) in [(RACY.replace('\n', "\r").into_bytes(), "k.cu:1: a carriage return"), (utf16, "UTF-16")] {
        let run = Folder::new().with("k.cu", bytes).run("k.cu --write");
        assert!(run.exit == 3 && run.out().contains(cause), "{}", run.out());
    }
    assert!(Folder::new().with("a;b.cu", RACY).run(".").out().contains("a name that holds `;`"));
}

#[test]
fn doctor_names_what_is_used_and_what_is_missing() {
    let folder = racy();
    assert_eq!(folder.run("k.cu --no-fix").exit, 1, "this fetches the headers, if that is needed");
    let sound = folder.run("doctor");
    assert_eq!(sound.exit, 0);
    for line in ["ok       clang: ", "ok       Z3: ", "ok       CUDA headers: /"] {
        assert!(sound.out().contains(line), "{}", sound.out());
    }
    let without_clang = |words: &[&str]| {
        Run::from(folder.command("cufix").args(words).env("CUFIX_CLANG", "no-such-clang").output().unwrap())
    };
    let (doctor, check) = (without_clang(&["doctor"]), without_clang(&["k.cu"]));
    assert_eq!((doctor.exit, check.exit), (2, 2));
    assert!(doctor.out().contains("missing  clang") && doctor.out().contains("apt-get install clang-22"));
    assert!(check.stderr.contains("apt-get install clang-22"), "{}", check.stderr);
}
