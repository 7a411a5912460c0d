//! `cufix explain FILE:LINE`.

use crate::*;

const BARRIERS: &str = "\
static __global__ void mix(int *data, int shift) {
  __shared__ int s[64];
  int t = threadIdx.x;
  s[t] = data[t];
  __syncthreads();
  int v = s[63 - t];
  __syncthreads();  // cufix: keep
  __shared__ int pairs[64];
  pairs[t] = v;
  __syncwarp();
  data[t] = pairs[t ^ 1];
  __syncthreads();
}
void run(int *data) { mix<<<1, 64>>>(data, 0); }
";

#[test]
fn a_needed_barrier_comes_with_races_that_replay() {
    let folder = Folder::new().with("k.cu", BARRIERS);
    for (line, accesses) in [(5, [4, 6]), (10, [9, 11])] {
        let report = folder.report(&format!("explain k.cu:{line}"));
        assert_eq!(report["barrier"]["status"], "needed");
        assert_eq!(report["barrier"]["needed_by"][0], "mix");
        let race = &report["findings"][0];
        assert_eq!(Vec::from_iter(list(&race["locations"]).iter().map(|it| it["line"].clone())), accesses);
        let replay = text(&race["witness"]["replay"]).strip_prefix("cufix ").unwrap();
        assert_eq!(folder.run(replay).exit, 1);
        assert_eq!(folder.run(&replay.replace(&format!("--without=k.cu:{line}"), "")).exit, 0);
    }
    let run = folder.run("explain ./k.cu:5");
    assert!(run.exit == 0 && run.out().starts_with("needed: k.cu:5: "), "{}", run.out());
}

#[test]
fn any_other_barrier_comes_with_its_reason() {
    let folder = Folder::new().with("k.cu", BARRIERS);
    let (kept, idle) = (folder.report("explain k.cu:7"), folder.report("explain k.cu:12"));
    assert_eq!([&kept["barrier"]["status"], &kept["barrier"]["reason"]], ["kept", "a `cufix:` comment keeps it"]);
    assert_eq!(idle["barrier"]["status"], "idle");
    assert_eq!([&idle["barrier"]["saving"]["before"], &idle["barrier"]["saving"]["after"]], [3, 2]);

    let folder = Folder::new().with("k.cu", BARRIERS.replace("63 - t", "(t + shift) % 64"));
    let barrier = &folder.report("explain k.cu:5")["barrier"];
    assert_eq!(barrier["status"], "maybe-idle");
    assert!(text(&barrier["suggestion"]).contains("lines 4 and 6 may race; `// cufix: requires shift == 0`"));
}

#[test]
fn a_barrier_in_a_header_is_explained_for_its_includers() {
    let header = "inline __device__ void wait() {\n  __syncthreads();\n}\n";
    let source = format!("#include \"wait.cuh\"\n{}", fixed(RACY).replace("__syncthreads", "wait"));
    let folder = Folder::new().with("wait.cuh", header).with("k.cu", source);
    assert_eq!(folder.report("explain wait.cuh:2 k.cu")["barrier"]["status"], "needed");
}

#[test]
fn a_line_with_no_barrier_is_refused() {
    let folder = Folder::new().with("k.cu", BARRIERS);
    folder.assert_refuses("explain k.cu:4", "no kernel runs a barrier at k.cu:4");
    folder.assert_refuses("explain k.cu:0", "expected FILE:LINE");
    folder.assert_refuses("explain gone.cu:5", "cannot read gone.cu");
    folder.assert_refuses("explain k.cu:5 --format sarif", "text or json");
    folder.assert_refuses("simulate k.cu --kernel mix --grid 1 --block 64 --without k.cu:4", "no barrier at k.cu:4");
}
