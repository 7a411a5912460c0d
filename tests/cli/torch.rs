//! PyTorch extensions, against a few declarations of our own that have torch's names. `make torch` uses the real one.

use std::os::unix::fs::PermissionsExt;

use crate::common::{Folder, list, text};
use crate::{assumptions, column};

const HEADER: &str = r#"#pragma once
#include <initializer_list>
namespace c10 {
template <class T> struct ArrayRef {
  const T *data; size_t length;
  ArrayRef(const std::initializer_list<T> &list) : data(list.begin()), length(list.size()) {}
};
[[noreturn]] void fail();
}
#define TORCH_CHECK(holds) if (!(holds)) c10::fail();
namespace at {
struct TensorBase {
  void *impl;
  ~TensorBase();
  long size(long) const; long numel() const; long stride(long) const;
  template <class T> T *data_ptr() const;
};
struct Tensor : TensorBase {};
Tensor empty(c10::ArrayRef<long>);
namespace cuda { cudaDeviceProp *getCurrentDeviceProperties(); }
}
"#;

const EXTENSION: &str = r#"#include <torch/extension.h>
__global__ void mirror(const float *in, float *out, long width, long pitch, long total) {
  __shared__ float row[64];
  row[threadIdx.x] = in[blockIdx.x * width + threadIdx.x] / total;
  out[blockIdx.x * pitch + threadIdx.x] = row[63 - threadIdx.x];
}
void forward(const at::Tensor &in) {
  TORCH_CHECK(in.size(1) % 64 == 0)
  at::Tensor out = at::empty({in.size(0), 64});
  mirror<<<in.size(0), 2 * at::cuda::getCurrentDeviceProperties()->warpSize>>>(
      in.data_ptr<float>(), out.data_ptr<float>(), in.size(1), out.stride(0), in.numel());
}
"#;

fn with_python(folder: Folder, torch: Option<&str>) -> Folder {
    let answer =
        serde_json::json!({"torch": torch.map(|name| folder.path(name)), "python": folder.path("env/include")});
    let folder = folder.with("env/python", format!("#!/bin/sh\necho '{answer}'\n")).with("env/include/Python.h", "");
    std::fs::set_permissions(folder.path("env/python"), std::fs::Permissions::from_mode(0o755)).unwrap();
    folder.with("ext.cu", EXTENSION)
}

#[test]
fn tensors_give_the_launch() {
    let empty = ["ATen/ATen.h", "ATen/cuda/CUDAContext.h", "c10/cuda/CUDAGuard.h"]
        .map(|name| format!("env/torch/include/{name}"));
    let libraries = ["cublas/include/cublas_v2.h", "cusparse/include/cusparse.h", "cusolver/include/cusolverDn.h"];
    let names = empty.into_iter().chain(libraries.map(|name| format!("env/nvidia/{name}")));
    let folder = names
        .fold(Folder::new(), |folder, name| folder.with(name, ""))
        .with("env/torch/include/torch/extension.h", HEADER);

    let report = with_python(folder, Some("env/torch")).report("ext.cu --python env/python");

    assert_eq!(column(&report, "findings", "rule"), ["data-race"]);
    assert!(text(&report["patch"]).contains("+  __syncthreads();"));
    let facts = assumptions(&report).join("\n");
    for fact in ["blockDim = 64,1,1", "pitch = 64", "total = (size * width) * numel", "(width % 64) == 0"] {
        assert!(facts.contains(fact), "{fact}:\n{facts}");
    }
}

#[test]
fn with_no_torch_it_says_what_to_install() {
    let report = with_python(Folder::new(), None).report("ext.cu --python env/python");
    assert!(
        list(&report["files"][0]["left_out"]).iter().any(|what| text(what).contains("`pip install torch`")),
        "{report:#}"
    );
}
