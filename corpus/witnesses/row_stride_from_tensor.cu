// Strides that come from a tensor cover its rows.

// expect: input-dependent-race
#include <cstdint>

struct Tensor {
  void *data;
  int64_t shape[4];
  size_t byte_stride[4];
};

__global__ void scale_rows(const float *in, float *out, int cols, int64_t in_step, int64_t out_step) {
  __shared__ float factor;
  in += blockIdx.x * in_step;
  out += blockIdx.x * out_step;
  if (threadIdx.x == 0) factor = 1.0f / in[0];
  __syncthreads();
  for (int c = threadIdx.x; c < cols; c += blockDim.x) out[c] = in[c] * factor;
}

__global__ void shift_rows(const char *in, char *out, int n0, int n1, size_t b1, size_t b2, size_t d1, size_t d2) {
  int i1 = blockIdx.x % n1, i2 = blockIdx.x / n1;
  const float *from = (const float *)(in + i1 * b1 + i2 * b2);
  float *to = (float *)(out + i1 * d1 + i2 * d2);
  for (int c = threadIdx.x; c < n0; c += blockDim.x) to[c] = from[c] - from[0];
}

void scale(const Tensor *in, Tensor *out, cudaStream_t stream) {
  scale_rows<<<in->shape[1], 128, 0, stream>>>((const float *)in->data, (float *)out->data, in->shape[0],
                                               in->byte_stride[1] / sizeof(float), out->byte_stride[1] / sizeof(float));
}

void shift(const Tensor *in, Tensor *out, cudaStream_t stream) {
  shift_rows<<<in->shape[1] * in->shape[2], 128, 0, stream>>>(
      (const char *)in->data, (char *)out->data, in->shape[0], in->shape[1], in->byte_stride[1], in->byte_stride[2],
      out->byte_stride[1], out->byte_stride[2]);
}
