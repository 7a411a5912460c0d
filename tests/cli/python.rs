//! CUDA source in Python strings. How the strings are worked out is tested in `cufix-rewrite`.

use super::common::{Folder, errors, list, places, text};
use super::{RACY, column, fixed};

/// Line 7 races with line 8.
const MODEL: &str = "\
import cupy as cp
SIZE = 64
reverse = cp.RawKernel(f'''
extern \"C\" __global__ void reverse(int *data) {{
  __shared__ int staged[{SIZE}];
  int t = threadIdx.x;
  staged[{SIZE} - 1 - t] = data[t];
  data[t] = staged[t];
}}''', 'reverse')
reverse((1,), (SIZE,), (cp.arange(SIZE),))
";

fn model() -> Folder {
    Folder::new().with("src/model.py", MODEL)
}

#[test]
fn a_finding_and_its_patch_lie_in_the_python_file() {
    let folder = model();
    let report = folder.report(".");
    let [race] = errors(&report)[..] else { panic!("{report:#}") };
    assert_eq!(places(race), ["src/model.py:7:3", "src/model.py:8:13"]);
    assert_eq!(race["locations"][0]["end_column"], 25);
    assert_eq!(race["fix"]["summary"], "insert __syncthreads() before line 8");
    assert_eq!(race["witness"]["launch"], "grid 1, block 64 (src/model.py:10)");
    assert!(!report.to_string().contains("extracts"), "{report:#}");
    folder.assert_replays(race);

    assert_eq!(folder.run(". --write").exit, 0);
    assert_eq!(folder.read("src/model.py"), fixed(MODEL));
    assert_eq!(column(&folder.report("."), "kernels", "status"), ["proved"]);
    let needed = folder.report("explain src/model.py:8");
    assert_eq!((&needed["barrier"]["status"], &needed["barrier"]["line"]), (&"needed".into(), &8.into()));
    folder.assert_replays(&needed["findings"][0]);
}

#[test]
fn the_cache_and_a_baseline_follow_lines_that_shift() {
    let folder = model();
    assert_eq!(folder.run(". --write-baseline known.json").exit, 0);
    assert!(folder.read("known.json").contains("src/model.py"));
    assert_eq!(folder.run(".").exit, 1);
    let folder = folder.with("src/model.py", format!("import os\n{MODEL}"));
    assert_eq!(folder.report(".")["kernels"][0]["line"], 5);
    assert_eq!(folder.run(". --baseline known.json").exit, 0);
}

#[test]
fn source_that_cannot_be_worked_out_is_no_clean_run() {
    let folder = model().with("src/model.py", MODEL.replace("= 64", "= size_for(device)"));
    let report = folder.report(".");
    let left_out = text(&report["files"][0]["left_out"][0]);
    assert_eq!(left_out, "the CUDA source at src/model.py:3: `size_for(device)` (line 2) could not be worked out");
    assert_eq!(folder.run(".").exit, 3);
}

#[test]
fn python_with_no_cuda_is_not_listed_and_is_never_run() {
    let folder = model().with("train.py", "open('ran', 'w')\n").with("strings.py", format!("CODE = '''{RACY}'''"));
    let report = folder.report(".");
    assert_eq!(column(&report, "files", "path"), ["src/model.py"]);
    assert!(text(&report["warnings"][0]).starts_with("strings.py seems to define a kernel"));
    assert_eq!(folder.run("train.py --force-exclude").exit, 0);
    assert_eq!(places(errors(&folder.report("strings.py train.py"))[0]), ["strings.py:4:3", "strings.py:5:13"]);
    assert!(!folder.path("ran").exists());
}

#[test]
fn a_source_that_is_read_from_a_file_is_patched_there() {
    let kernel = RACY.rsplit_once("void run").unwrap().0;
    let code = "k = SourceModule(open('k.cu').read()).get_function('reverse')\nk(data, block=(64, 1, 1))\n";
    let folder = Folder::new().with("run.py", code).with("k.cu", kernel);
    assert_eq!(folder.report("run.py")["findings"][0]["witness"]["launch"], "grid 1, block 64 (run.py:2)");
    assert_eq!(folder.run(". --write").exit, 0);
    assert_eq!((folder.read("k.cu"), folder.read("run.py")), (fixed(kernel), code.to_owned()));
}

#[test]
fn a_barrier_goes_only_if_no_other_value_or_launch_could_need_it() {
    let module = |offset: &str, rest: &str| {
        let body = format!("s[t] = t;\n  __syncthreads();\n  out[t] = s[t ^ {offset}];");
        let kernel = format!(
            "__global__ void k(int *out, int n) {{\n  __shared__ int s[1024]; int t = threadIdx.x;\n  {body}\n}}"
        );
        format!("SourceModule('''{kernel}'''{rest}).get_function('k')(out, 0, block=(64, 1, 1))\n")
    };
    let files = [("always.py", module("0", "")), ("filled.py", module("%d", " % 0")), ("launch.py", module("n", ""))];
    let folder = files.iter().fold(Folder::new(), |folder, (name, code)| folder.with(name, code));
    folder.run(". --write");
    assert_eq!(files.map(|(name, _)| folder.read(name).contains("__syncthreads")), [false, true, true]);
}

#[test]
fn a_fix_that_would_freeze_a_placeholder_is_only_advised() {
    let code = "\
SourceModule('''__global__ void k(int *out) {
  __shared__ int s[64];
  int t = threadIdx.x;
  s[t] = t;
  __syncthreads();
  if (t < %d) s[t] = s[t + 1];
  __syncthreads();
  out[t] = s[t];
}''' % 48).get_function('k')(out, block=(64, 1, 1))
";
    let report = Folder::new().with("k.py", code).report("k.py");
    let race = errors(&report)[0];
    assert!(race["fix"].is_null() && text(&race["suggestion"]).ends_with("a value that Python fills in"), "{race:#}");
    assert_eq!(report["patch"], "");
}

#[test]
fn shards_and_settings_treat_it_as_any_file() {
    let folder = model().with("k.cu", RACY).with("src/cufix.toml", "[[launch]]\nkernel = 'reverse'\nblock = [48]\n");
    for shard in [1, 2] {
        let run = folder.run(&format!(". --shard {shard}/2 --format json"));
        std::fs::write(folder.path(format!("{shard}.json")), run.stdout).unwrap();
    }
    let (merged, whole) = (folder.report("merge 1.json 2.json"), folder.report("."));
    assert_eq!((&merged["findings"], &merged["patch"]), (&whole["findings"], &whole["patch"]));
    assert!(text(&list(&whole["findings"])[1]["witness"]["launch"]).contains("block 48 (src/cufix.toml:"));
}

#[test]
fn a_contract_in_a_string_is_verified() {
    let code =
        fixed(MODEL).replace("f'''\n", "f'''\n// cufix: ensures forall i in 0..64: data[i] == old(data[63 - i])\n");
    let report = model().with("src/model.py", code).report("verify src/model.py");
    let condition = &report["conditions"][0];
    assert!(text(&condition["status"]).starts_with("proved"), "{report:#}");
    assert_eq!((text(&condition["path"]), &condition["line"]), ("src/model.py", &4.into()));
}

#[test]
fn the_headers_of_cupy_come_from_the_active_python() {
    let folder = Folder::new()
        .with("site/cupy/__init__.py", "raise SystemExit('imported')")
        .with("site/cupy/_core/include/cupy/size.cuh", "constexpr int length = 64;")
        .with("model.py", MODEL.replace("f'''", "f'''#include <cupy/size.cuh>").replace("{SIZE}", "length"));
    assert_eq!(folder.run("model.py").exit, 3);
    let run = folder.command("cufix").arg("model.py").env("PYTHONPATH", folder.path("site")).output().unwrap();
    assert_eq!(run.status.code(), Some(1));
}
