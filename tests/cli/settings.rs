//! `cufix.toml`, and launches given on the command line.

use crate::projects::{configured, status};
use crate::*;

#[test]
fn the_nearest_settings_give_the_flags() {
    let folder = configured().with("cufix.toml", "includes = ['my include']\ndefines = ['MIRROR']\narch = 'sm_86'\n");
    assert_eq!(status(&folder, "src"), "buggy");
    assert_eq!(status(&folder, "src --arch sm_80"), "tested");
    assert_eq!(status(&folder.with("src/cufix.toml", "includes = ['../my include']\n"), "src"), "tested");
}

#[test]
fn excludes_hide_all_but_the_files_that_are_named() {
    let folder = Folder::new()
        .with("k.cu", format!("#include \"vendor/k.cuh\"\n{RACY}"))
        .with("vendor/k.cuh", format!("{WRAPS}template <int> __global__ void unused() {{}}\n"))
        .with("vendor/k.cu", RACY)
        .with("cufix.toml", "excludes = ['vendor/']\n");
    let report = folder.report(". --no-fix");
    assert_eq!([column(&report, "files", "path"), column(&report, "kernels", "path")], [["k.cu"]; 2]);
    assert_eq!(column(&folder.report("vendor/k.cu --no-fix"), "files", "path"), ["vendor/k.cu"]);
}

#[test]
fn a_launch_table_limits_the_search() {
    let with = |args: &str| {
        let table = format!("\n[[launch]]\nkernel = 'wraps'\ngrid = 1\nblock = [64, 1]\n{args}\n");
        Folder::new().with("k.cu", WRAPS).with("cufix.toml", table)
    };
    let exact = with("args = { width = 64 }");
    let report = exact.report("k.cu");
    assert_eq!(column(&report, "kernels", "status"), ["proved"]);
    for fact in ["blockDim = 64,1,1 (cufix.toml:2)", "width = 64 (cufix.toml:2)"] {
        assert!(assumptions(&report).contains(&fact), "{report:#}");
    }
    assert_eq!(status(&exact, "k.cu --strict --arg width=32"), "buggy");
    assert_eq!(status(&exact, "k.cu --strict --block 128"), "buggy");
    assert_eq!(status(&with("args = { width = { min = 64, max = 64 } }"), "k.cu --strict"), "tested");
    assert_eq!(status(&with("args = { width = { min = 32, max = 64 } }"), "k.cu --strict"), "buggy");
    assert_eq!(status(&with("requires = ['width % 128 == 0']"), "k.cu --strict"), "tested");
}

#[test]
fn a_launch_table_that_fits_no_kernel_is_pointed_out() {
    let folder = racy().with("cufix.toml", "[[launch]]\nkernel = 'revers'\nblock = 32\n");
    assert!(folder.run(". --no-fix").stderr.contains("cufix.toml:1: no kernel is named `revers`"));
    assert_eq!(folder.run("k.cu --no-fix").stderr, "", "the kernel may be in a file outside the run");
}

#[test]
fn bad_settings_name_the_file_and_the_fault() {
    for (settings, cause) in [
        ("include = ['a']", "unknown field `include`"),
        ("includes = 'a'", "expected a sequence"),
        ("includes = [", "line 1"),
        ("arch = 'ampere'", "such as sm_80"),
        ("excludes = ['a{']", "a{"),
        ("[[launch]]\nkernel = 'wraps'\nblocks = 1", "unknown field `blocks`"),
        ("[[launch]]\nkernel = 'wraps'\nblock = [64, 64]", "at most 1024 threads"),
        ("[[launch]]\nkernel = 'wraps'\nargs = { n = 1 }", "cufix.toml:1: `wraps` has no parameter `n`"),
        ("[[launch]]\nkernel = 'wraps'\nargs = { width = 1.5 }", "a whole number of 32 bits"),
        ("[[launch]]\nkernel = 'wraps'\nargs = { width = { min = 2, max = 1 } }", "is empty"),
        ("[[launch]]\nkernel = 'wraps'\nrequires = ['width >']", "cufix.toml:1: cannot read this `requires`"),
    ] {
        let run = Folder::new().with("k.cu", WRAPS).with("cufix.toml", settings).run("k.cu");
        let is_named = run.stderr.contains("cufix.toml") && run.stderr.contains(cause);
        assert!(run.exit == 2 && is_named, "{settings}\ngave {}: {}", run.exit, run.stderr);
    }
}

#[test]
fn settings_and_databases_are_read_as_people_save_them() {
    let database = r#"[{"directory": "..", "file": "k.cu", "command": "nvcc -DWIDTH=64 -DWHO=@ -c k.cu"}]"#;
    for (name, text) in [("cufix.toml", "# @\r\ndefines = ['WIDTH=64']"), ("build/compile_commands.json", database)] {
        let folder = || Folder::new().with("k.cu", crate::RACY.replace("1, 64", "1, WIDTH"));
        let (head, tail) = text.split_once('@').unwrap();
        let latin1 = [b"\xef\xbb\xbf", head.as_bytes(), b"caf\xe9", tail.as_bytes()].concat();
        assert!(assumptions(&folder().with(name, latin1).report("k.cu"))[0].starts_with("blockDim = 64,1,1 (k.cu"));
        let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        folder().with(name, utf16).assert_refuses("k.cu", &format!("{name}: it is UTF-16"));
    }
}
