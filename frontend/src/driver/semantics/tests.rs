//! Each test shows one step. `/*?*/` marks a branch that only some threads take, `/*|*/` the gap or the barrier that
//! all must reach, and `/*1*/` and `/*2*/` two accesses.

use std::fs;
use std::sync::LazyLock;

use cufix_rewrite::{Obstacle, Restructurer, SyncPoint, apply};

use crate::{Clang, Compiler, Flags, Toolchain, ToolchainOptions};

static COMPILER: LazyLock<Compiler> =
    LazyLock::new(|| Compiler::new(Toolchain::set_up(&ToolchainOptions::default(), |_| {}).unwrap(), false).unwrap());

const HEADER: &str = "__global__ void k(int *s, float *f, int n) {\n  int t = threadIdx.x;";

fn step(body: &str) -> Result<String, Obstacle> {
    let (mut text, mut marks) = (format!("{HEADER}{body}\n}}"), Vec::new());
    while let Some(at) = text.find("/*") {
        marks.push((text.as_bytes()[at + 2], at));
        text.replace_range(at..at + 5, "");
    }
    let marked = |sign: u8| -> Vec<usize> { marks.iter().filter(|mark| mark.0 == sign).map(|mark| mark.1).collect() };
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("k.cu"), &text).unwrap();
    let unit = COMPILER.compile_device(&folder.path().join("k.cu"), &Flags::default()).unwrap();
    assert_eq!(unit.device_errors(), 0, "{:?}", unit.left_out());
    let (source, clang) = (&unit.sources()[&unit.path], Clang::new(&COMPILER, vec![&unit]));
    let sites = source.sites([HEADER.len() - 1]);
    let stop = |at| sites.iter().find(|site| site.offset == at).map_or(SyncPoint::Barrier(at), SyncPoint::Gap);
    let stops: Vec<SyncPoint> = marked(b'|').into_iter().map(stop).collect();
    let attempts = std::iter::repeat_with(|| match (Restructurer::with(source, &clang), stops.first()) {
        (mut restructurer, Some(&first)) => restructurer.hoist(first, &marked(b'?'), &stops),
        (mut restructurer, None) => restructurer.open_gap(marked(b'1')[0], marked(b'2')[0], true),
    });
    let change = { attempts }.find(|_| clang.confirm()).unwrap()?;
    let new = String::from_utf8(apply(text.as_bytes(), &[change.edit])).unwrap();
    Ok(new[HEADER.len()..new.len() - 2].to_owned())
}

#[track_caller]
fn check(before: &str, after: &str) {
    let found = step(before).unwrap();
    assert!(found == after, "found:{found}\n\nexpected:{after}");
}

#[test]
fn a_statement_is_split_under_its_guard() {
    check(
        "
  if (t >= n) s[t] /*2*/+= /*1*/s[t - n];  // left",
        "
  if (t >= n) {
    int neighbor = s[t - n];
    s[t] += neighbor;  // left
  }",
    );
}

#[test]
fn a_temporary_clashes_with_nothing() {
    check(
        "
  float updated = 2;
  f[t] /*2*/= /*1*/f[t + 1] * updated;",
        "
  float updated = 2;
  float result = f[t + 1] * updated;
  f[t] = result;",
    );
}

#[test]
fn locals_cross_a_cut() {
    check(
        "
  if (/*?*/t < n) {
    const int mirror = n - 1 - t;
    float value = f[t];
    s[t] = value + mirror;/*|*/
    // Read back.
    f[t] = s[mirror] - value;
  }",
        "
  const int mirror = n - 1 - t;
  float value = 0.0f;
  if (t < n) {
    value = f[t];
    s[t] = value + mirror;
  }
  if (t < n) {
    // Read back.
    f[t] = s[mirror] - value;
  }",
    );
}

#[test]
fn a_condition_with_effects_is_evaluated_once() {
    check(
        "
  if (/*?*/atomicAdd(s, 1) < n) {
    f[t] = 1;/*|*/
    f[t + n] = f[t + 1];
  }",
        "
  const bool active = atomicAdd(s, 1) < n;
  if (active) {
    f[t] = 1;
  }
  if (active) {
    f[t + n] = f[t + 1];
  }",
    );
}

#[test]
fn the_barriers_of_two_arms_merge() {
    check(
        "
  if (/*?*/t < n) {
    s[t] = 1;
    /*|*/__syncthreads();
  } else {
    s[t] = 2;
    /*|*/__syncthreads();
    f[t] = s[0];
  }",
        "
  if (t < n) {
    s[t] = 1;
  } else {
    s[t] = 2;
  }
  __syncthreads();
  if (t >= n) {
    f[t] = s[0];
  }",
    );
}

#[test]
fn a_guard_moves_into_a_uniform_loop() {
    check(
        "
  if (/*?*/t < n) {
    #pragma unroll
    for (int i = 0; i < 4; ++i) {
      s[t] += i;
      /*|*/__syncthreads();
    }
  }",
        "
  #pragma unroll
  for (int i = 0; i < 4; ++i) {
    if (t < n) {
      s[t] += i;
      __syncthreads();
    }
  }",
    );
}

#[test]
fn a_strided_loop_counts_from_the_start_of_the_block() {
    check(
        "
  for (int i = blockIdx.x * 64 + t; /*?*/i < n; i += 640) {
    s[i] = 1;
    /*|*/__syncthreads();
  }",
        "
  for (int base = blockIdx.x * 64; base < n; base += 640) {
    const int i = base + t;
    if (i < n) {
      s[i] = 1;
      __syncthreads();
    }
  }",
    );
}

#[test]
fn any_other_loop_runs_while_a_thread_has_work() {
    check(
        "
  while (/*?*/s[t] > 1) {
    s[t] /= 2;
    /*|*/__syncthreads();
  }",
        "
  bool active = true;
  while (__syncthreads_or(active = active && s[t] > 1)) {
    if (active) {
      s[t] /= 2;
      __syncthreads();
    }
  }",
    );
}

#[test]
fn a_return_becomes_a_guard_that_minds_nan() {
    check(
        "
  if (t >= n) return;
  if (/*?*/f[t] < 0.5f) return;
  s[t] = 1;/*|*/
  f[t] = s[0];",
        "
  if (t < n && !(f[t] < 0.5f)) {
    s[t] = 1;
    f[t] = s[0];
  }",
    );
}

#[test]
fn a_break_lowers_a_flag() {
    check(
        "
  for (int i = 0; i < n; ++i) {
    if (/*?*/s[t] == i) break;
    /*|*/__syncthreads();
  }",
        "
  bool active = true;
  for (int i = 0; i < n; ++i) {
    if (active) {
      if (s[t] == i) active = false;
    }
    if (active) {
      __syncthreads();
    }
  }",
    );
}

#[test]
fn text_whose_meaning_is_hidden_is_refused() {
    let refusal = |body| step(body).unwrap_err().to_string();
    assert!(refusal("\n#define SHIFT(a, i) a[i] = a[i + 1]\n  /*1*//*2*/SHIFT(s, t);").contains("macro"));
    assert!(refusal("\n  if (/*?*/t < n) {\n#if A\n s[t] = 1;\n#endif\n /*|*/__syncthreads();\n }").contains("#if"));
    assert!(refusal("\n  if (/*?*/t < n) {\n again: s[t] = 1;\n /*|*/__syncthreads();\n }").contains("label"));
}
