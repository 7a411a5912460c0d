//! Folders, headers, compiler flags and `compile_commands.json`.

use serde_json::json;

use crate::*;

/// Races only when `MIRROR` is defined, and compiles only when `size.h` is found.
pub const CONFIGURED: &str = "\
#include \"size.h\"
__global__ void copy(int *data) {
  __shared__ int staged[SIZE];
  int t = threadIdx.x;
  staged[t] = data[t];
#if defined(MIRROR) && __CUDA_ARCH__ == 860
  t = SIZE - 1 - t;
#endif
  data[threadIdx.x] = staged[t];
}
void run(int *data) { copy<<<1, SIZE>>>(data); }
";

pub fn configured() -> Folder {
    Folder::new().with("src/k.cu", CONFIGURED).with("my include/size.h", "#define SIZE 64\n")
}

/// The kernel's status, after checking that any race replays under the same flags.
pub fn status(folder: &Folder, line: &str) -> String {
    let report = folder.report(&format!("--no-fix {line}"));
    list(&report["findings"]).iter().for_each(|finding| folder.assert_replays(finding));
    column(&report, "kernels", "status").join(" ")
}

#[test]
fn a_folder_is_searched_as_git_sees_it() {
    let kernel = |name: &str| format!("__global__ void {name}(int *out) {{}}\n");
    let folder = Folder::new()
        .with(".gitignore", "build/\n")
        .with("build/generated.cu", kernel("generated"))
        .with("deep/er/a.cu", "#include \"included.cuh\"\n")
        .with("deep/er/included.cuh", kernel("included"))
        .with("lone.cuh", kernel("lone"))
        .with("helpers.cuh", "Needs its includer to compile.\n")
        .with("host.cpp", kernel("host"));
    let report = folder.report(".");
    assert_eq!(column(&report, "files", "path"), ["deep/er/a.cu", "deep/er/included.cuh", "lone.cuh"]);
    assert_eq!(column(&report, "kernels", "name"), ["included", "lone"]);
    assert_eq!(column(&folder.report("build/generated.cu host.cpp"), "kernels", "name"), ["generated", "host"]);
}

#[test]
fn flags_are_taken_in_each_spelling() {
    let folder = configured();
    assert_eq!(status(&folder, "src/k.cu"), "incomplete");
    assert_eq!(status(&folder, "src/k.cu -I 'my include' -D MIRROR"), "tested");
    assert_eq!(status(&folder, "src/k.cu '-Imy include' -DMIRROR=1 --arch sm_86"), "buggy");
    assert_eq!(status(&folder, "src/k.cu -- '-Imy include' -DMIRROR -arch=sm_86 -O3 -fsanitize=address"), "buggy");
}

#[test]
fn an_absent_header_that_the_project_holds_is_pointed_out() {
    let run = configured().run(".");
    let hint = "header `size.h` was not found; -I my include supplies one";
    assert!(run.exit == 3 && run.out().contains(hint), "{}", run.out());
}

#[test]
fn the_build_gives_each_file_its_flags() {
    let command = "nvcc -ccbin g++ --options-file flags.rsp -Xcompiler=-fPIC,-fsanitize=address -o k.o -MF k.d \
                   --generate-code=arch=compute_86,code=[compute_86,sm_86] -x cu -c ../src/k.cu";
    for build in ["build", "out"] {
        let folder = configured();
        let database = json!([{"directory": folder.path(build), "file": "../src/k.cu", "command": command}]);
        let folder = folder
            .with(format!("{build}/compile_commands.json"), database.to_string())
            .with(format!("{build}/flags.rsp"), "-I\"../my include\" -DMIRROR\n");
        let flag = if build == "out" { "-p out" } else { "" };
        assert_eq!(status(&folder, &format!("src {flag}")), "buggy");
        assert_eq!(status(&folder, &format!("src {flag} -- -UMIRROR")), "tested");
        assert_eq!(std::fs::read_dir(folder.path(build)).unwrap().count(), 2, "the build's flags wrote a file");
    }
}

#[test]
fn a_broken_database_is_named() {
    racy().with("build/compile_commands.json", "[{").assert_refuses("k.cu", "compile_commands.json: EOF");
}

#[test]
fn a_template_is_incomplete_until_it_is_instantiated() {
    let template = "template <class T, int N>\n__global__ void fill(T *out) { out[threadIdx.x % N] = threadIdx.x; }\n";
    let folder = Folder::new().with("k.cuh", template).with("other.cu", "int main() {}\n");
    let report = folder.report("k.cuh");
    assert!(text(&report["kernels"][0]["reason"]).contains("--instantiate 'fill<...>'"), "{report:#}");
    let line = ". --grid 1 --block 64 --instantiate 'fill<float, 32>' --instantiate 'fill<int, 64>'";
    assert_eq!(status(&folder, line), "buggy tested");
    let wrong = folder.run("k.cuh --instantiate 'fill<3, 3>'");
    assert!(wrong.exit == 3 && wrong.out().contains("--instantiate"), "{}", wrong.out());
}

#[test]
fn a_launch_in_another_file_of_the_run_counts() {
    let caller = "__global__ void wraps(int *, int);\nvoid run(int *out) { wraps<<<1, 64>>>(out, 64); }\n";
    let report = Folder::new().with("k.cu", WRAPS).with("caller.cu", caller).report(".");
    assert!(assumptions(&report).contains(&"width = 64 (caller.cu:2)"), "{report:#}");
    assert_eq!(column(&report, "kernels", "status"), ["proved"]);
}

#[test]
fn kernel_selects_by_name() {
    let folder = racy().with("wraps.cu", WRAPS);
    assert_eq!(column(&folder.report(". --no-fix --kernel reverse"), "kernels", "name"), ["reverse"]);
}

#[test]
fn a_deduction_guide_for_the_host_compiles_as_in_cuda_13() {
    let guide = "template <class T> struct view { view(T); };\n_CCCL_HOST view(int) -> view<long>;\n";
    let header = format!("#include <cuda/std/detail/__config>\n{guide}");
    let source = format!("#include <cuda/std/string_view>\n{RACY}");
    let report =
        Folder::new().with("cccl/cuda/std/string_view", header).with("k.cu", source).report("k.cu -- -isystem cccl");
    assert_eq!(column(&report, "kernels", "status"), ["buggy"], "{report:#}");
    assert!(list(&report["files"][0]["left_out"]).is_empty(), "{report:#}");
}
