//! The command, as a user runs it. What it finds in which kernel is tested by the corpus.

mod comments;
#[path = "../common/mod.rs"]
mod common;
mod explain;
mod formats;
mod generated;
mod inspect;
mod output;
mod patches;
mod pipelines;
mod projects;
mod python;
mod readable;
mod released;
mod removals;
mod robustness;
mod scale;
mod settings;
mod silence;
mod simulate;
mod stdin;
mod streams;
mod time;
mod torch;
mod usage;

use common::{Folder, Run, list, text};
use serde_json::Value;

/// Line 4 races with line 5.
const RACY: &str = "\
__global__ void reverse(int *data) {
  __shared__ int staged[64];
  int t = threadIdx.x;
  staged[t] = data[t];
  data[t] = staged[63 - t];
}
void run(int *data) { reverse<<<1, 64>>>(data); }
";

/// Races when `width` is below the block's size, and has no launch.
const WRAPS: &str = "\
__global__ void wraps(int *out, int width) {
  out[blockIdx.x * 1024 + (threadIdx.x & (width - 1))] = threadIdx.x;
}
";

fn fixed(racy: &str) -> String {
    racy.replace("  data[t] = staged", "  __syncthreads();\n  data[t] = staged")
}

fn racy() -> Folder {
    Folder::new().with("k.cu", RACY)
}

impl Folder {
    fn run(&self, line: &str) -> Run {
        self.cufix(&shlex::split(line).unwrap())
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// Fails unless the command line is turned down with a message that holds `cause`.
    #[track_caller]
    fn assert_refuses(&self, line: &str, cause: &str) {
        let run = self.run(line);
        assert!(run.exit == 2 && run.stderr.contains(cause), "`{line}` gave {}: {}", run.exit, run.stderr);
        assert_eq!(run.out(), "");
    }
}

impl Run {
    fn out(&self) -> &str {
        str::from_utf8(&self.stdout).unwrap()
    }
}

/// One field of each entry in one of the report's lists.
fn column<'a>(report: &'a Value, entries: &str, field: &str) -> Vec<&'a str> {
    list(&report[entries]).iter().map(|entry| text(&entry[field])).collect()
}

fn assumptions(report: &Value) -> Vec<&str> {
    list(&report["kernels"][0]["assumptions"]).iter().map(text).collect()
}
