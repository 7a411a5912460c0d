//! Headers that a build would generate, and that are absent.

use crate::*;

const TEMPLATE: &str = "#pragma once
#cmakedefine LIB_DOUBLE
#cmakedefine01 LIB_LOCKSTEP
#cmakedefine LIB_CHECKED
#define LIB_VERSION @PROJECT_VERSION_MAJOR@
#define LIB_BEGIN namespace lib {
#define LIB_END }
#ifdef LIB_DOUBLE
typedef double real;
#else
typedef float real;
#endif
";

const SOURCE: &str = r#"#include "lib/config.h"
#include "lib_export.h"
#if LIB_VERSION < 2
#error "version 2 is needed"
#endif
LIB_BEGIN
__global__ void mirror(int *data) {
  __shared__ int slots[64];
  slots[threadIdx.x] = data[threadIdx.x];
  data[threadIdx.x] = slots[63 - threadIdx.x];
}
__global__ void settled(int *data) {
#ifdef LIB_CHECKED
  data[threadIdx.x] = 1;
#endif
}
__device__ void wait() {
#if LIB_LOCKSTEP
  __syncwarp();
#endif
}
__global__ void waits(int *data) {
  data[threadIdx.x] = 1;
  wait();
  data[31 - threadIdx.x] = 2;
}
__global__ void typed(real *data) { data[threadIdx.x] = 1; }
LIB_EXPORT void run(int *data) {
  mirror<<<1, 64>>>(data);
  settled<<<1, 64>>>(data);
  waits<<<1, 32>>>(data);
}
LIB_END
"#;

fn project() -> Folder {
    Folder::new().with("src/k.cu", SOURCE).with("cmake/config.h.in", TEMPLATE)
}

fn statuses(folder: &Folder, flags: &str) -> String {
    let report = folder.report(&format!("src --no-fix {flags}"));
    let all = list(&report["files"]).iter().chain(list(&report["kernels"]));
    Vec::from_iter(all.map(|it| text(&it["status"]))).join(" ")
}

#[test]
fn only_the_kernels_that_need_the_header_are_incomplete() {
    assert_eq!(statuses(&project(), "-DLIB_CHECKED"), "failed buggy tested incomplete incomplete");
    let run = project().run("src --no-fix");
    let hints = ["the macro `LIB_LOCKSTEP`", "the macro `LIB_DOUBLE`", "generates it from cmake/config.h.in"];
    assert!(hints.iter().all(|hint| run.out().contains(hint)), "{}", run.out());
}

#[test]
fn flags_or_a_changed_template_settle_the_macros() {
    let (folder, flags) = (project(), "-DLIB_VERSION=2 -DLIB_CHECKED -DLIB_LOCKSTEP=1");
    assert_eq!(statuses(&folder, flags), "analysed buggy tested tested incomplete");
    let folder = folder.with("cmake/config.h.in", TEMPLATE.replace("#cmakedefine LIB_DOUBLE", "#define LIB_DOUBLE"));
    assert_eq!(statuses(&folder, flags), "analysed buggy tested tested tested");
}
