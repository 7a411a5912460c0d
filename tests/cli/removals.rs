//! Removals that depend on the project's other files, and what a removal saves.

use crate::*;

/// Its barrier is idle for a block of up to 64.
const KERNEL: &str = "\
__global__ void fold(int *__restrict__ out) {
  __shared__ int s[128];
  s[threadIdx.x] = 1;
  __syncthreads();
  out[threadIdx.x] = s[threadIdx.x % 64];
}
";
const MAIN: &str = "#include \"k.cuh\"\nint main() { int *out; cudaMalloc(&out, 512); fold<<<1, 64>>>(out); }\n";

fn removes(folder: &Folder) -> bool {
    folder.report("a.cu --only redundant")["patch"] != ""
}

#[test]
fn a_programs_header_loses_its_barrier_until_another_file_names_the_kernel() {
    let folder = Folder::new().with("k.cuh", KERNEL).with("a.cu", MAIN);
    assert!(removes(&folder));
    assert!(!removes(&folder.with("b.cu", MAIN.replace("64", "128"))));
}

#[test]
fn a_header_that_others_could_use_keeps_its_barrier() {
    let library = "#include \"k.cuh\"\nvoid run(int *out) { fold<<<1, 64>>>(out); }\n";
    assert!(!removes(&Folder::new().with("k.cuh", KERNEL).with("a.cu", library)));
    let elsewhere = MAIN.replace("k.cuh", "include/k.cuh");
    assert!(!removes(&Folder::new().with("include/k.cuh", KERNEL).with("a.cu", elsewhere)));
    let with_launcher = format!("{KERNEL}inline void wide(int *out) {{ fold<<<1, 128>>>(out); }}\n");
    assert!(!removes(&Folder::new().with("k.cuh", with_launcher).with("a.cu", MAIN)));
}

#[test]
fn the_requires_that_a_note_suggests_settles_the_removal() {
    let source = format!("{KERNEL}void run(int *out) {{ fold<<<1, 64>>>(out); }}\n");
    let report = Folder::new().with("a.cu", &source).report("a.cu");
    let comment = text(&report["findings"][0]["suggestion"]).split('`').find(|it| it.starts_with("// cufix")).unwrap();
    assert!(removes(&Folder::new().with("a.cu", format!("{comment}\n{source}"))));
}

#[test]
fn a_removal_gives_the_barriers_run_before_and_after() {
    let looped = fixed(RACY).replace("t];\n}", "t];\n  for (int i = 0; i < 5; ++i) __syncthreads();\n}");
    let folder = Folder::new().with("k.cu", looped);
    let saving = &folder.report("k.cu")["findings"][0]["saving"];
    assert_eq!([&saving["before"], &saving["after"]], [6, 1]);
    assert!(folder.run("k.cu").out().contains("a block of `reverse`: 6 before, 1 after (grid 1, block 64)"));
}
