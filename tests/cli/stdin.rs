//! `cufix -`.

use std::fs::File;

use super::common::{Folder, Run, errors, places};
use super::{RACY, fixed};

fn piped(folder: &Folder, line: &str, input: impl AsRef<[u8]>) -> Run {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, input).unwrap();
    folder.command("cufix").args(line.split(' ')).stdin(File::open(&file).unwrap()).output().unwrap().into()
}

#[test]
fn the_text_stands_for_the_named_file_with_its_headers_and_settings() {
    let folder =
        Folder::new().with("src/k.cu", "old").with("src/n.h", "#define N 64").with("cufix.toml", "defines = ['M=63']");
    let source = format!("#include \"n.h\"\n{}", RACY.replace("64", "N").replace("63", "M"));
    let report = piped(&folder, "- --stdin-filename src/k.cu --format json", &source).json();
    assert_eq!(places(errors(&report)[0]), ["src/k.cu:5:3", "src/k.cu:6:13"]);
    assert_eq!(report["patched_source"], fixed(&source));
    assert!(piped(&folder, "-", RACY).out().contains("--> stdin.cu:5:13"));
}

#[test]
fn write_prints_the_patched_text_and_changes_no_file() {
    let folder = Folder::new().with("k.cu", RACY);
    let run = piped(&folder, "- --stdin-filename k.cu --write", RACY);
    assert_eq!((run.exit, run.out()), (0, &*fixed(RACY)));
    assert!(run.stderr.contains("error[data-race]"), "{}", run.stderr);
    assert_eq!(folder.read("k.cu"), RACY);
    // An editor puts the output in place of its buffer.
    for (name, unchanged, exit) in
        [("k.cu", fixed(RACY).as_bytes(), 0), ("k.cu", b"\xff\0\0", 3), ("k.py", b"print()", 0)]
    {
        let run = piped(&folder, &format!("- --stdin-filename {name} --write"), unchanged);
        assert_eq!((run.exit, &run.stdout[..]), (exit, unchanged));
    }
}

#[test]
fn python_is_read_too() {
    let code = format!("load_inline('m', '', '''{RACY}''')\n");
    assert_eq!(piped(&Folder::new(), "- --stdin-filename m.py --write", &code).out(), fixed(&code));
}

#[test]
fn other_paths_are_refused() {
    let folder = Folder::new().with("k.cu", RACY);
    folder.assert_refuses("- k.cu", "takes no other path");
    folder.assert_refuses("k.cu --stdin-filename k.cu", "needs the path `-`");
}
