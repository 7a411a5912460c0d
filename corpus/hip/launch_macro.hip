// HIP's launch macro gives the block, with a plain name and with template arguments.
#include <hip/hip_runtime.h>

// expect: data-race fixed
__global__ void rotate(float *data) {
  __shared__ float ring[256];
  float *mine = data + hipBlockIdx_x * 256;
  ring[hipThreadIdx_x] = mine[hipThreadIdx_x];
  mine[hipThreadIdx_x] = ring[(hipThreadIdx_x + 100) % 256];
}

// expect: out-of-bounds
template <class T, int step> __global__ void spread(T *out) {
  HIP_DYNAMIC_SHARED(T, staged)
  staged[threadIdx.x * step] = 1;
  __syncthreads();
  out[threadIdx.x] = staged[(127 - threadIdx.x) * step];
}

hipError_t run(float *data, int rows, hipStream_t stream) {
  hipLaunchKernelGGL(rotate, dim3(rows), dim3(256), 0, stream, data);
  hipLaunchKernelGGL(HIP_KERNEL_NAME(spread<float, 2>), 1, 128, 128 * sizeof(float), stream, data);
  return hipGetLastError();
}
