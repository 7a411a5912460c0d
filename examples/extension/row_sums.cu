// A PyTorch extension. Thread 0 adds up the parts before the others have stored them.
#include <ATen/cuda/CUDAContext.h>
#include <torch/extension.h>

template <typename scalar_t> __global__ void row_sums(const scalar_t *in, scalar_t *out, int64_t width) {
  __shared__ float parts[128];
  float sum = 0;
  for (int64_t column = threadIdx.x; column < width; column += blockDim.x) sum += in[blockIdx.x * width + column];
  parts[threadIdx.x] = sum;
  if (threadIdx.x == 0) {
    for (int part = 1; part < 128; ++part) sum += parts[part];
    out[blockIdx.x] = sum;
  }
}

torch::Tensor forward(torch::Tensor in) {
  TORCH_CHECK(in.dim() == 2 && in.is_contiguous());
  auto out = torch::empty({in.size(0)}, in.options());
  AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, in.scalar_type(), "row_sums", [&] {
    row_sums<scalar_t><<<in.size(0), 128, 0, at::cuda::getCurrentCUDAStream()>>>(
        in.data_ptr<scalar_t>(), out.data_ptr<scalar_t>(), in.size(1));
  });
  return out;
}
