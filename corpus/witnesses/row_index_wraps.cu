// Only a matrix of over four billion elements wraps the index.

// expect: clean
#include <cstdint>

struct Matrix {
  float *data;
  int64_t count, width;
};

__global__ void relative(const float *in, float *out, unsigned width) {
  __shared__ float base;
  in += blockIdx.x * width;
  out += blockIdx.x * width;
  if (threadIdx.x == 0) base = in[0];
  __syncthreads();
  for (unsigned c = threadIdx.x; c < width; c += blockDim.x) out[c] = in[c] - base;
}

void make_relative(const Matrix &in, Matrix &out) {
  relative<<<in.count / in.width, 256>>>(in.data, out.data, in.width);
}
