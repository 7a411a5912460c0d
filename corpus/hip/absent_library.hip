// An argument that does not compile costs the launch macro only that argument, so the block is still known.
#include <hip/hip_runtime.h>
#include <rocblas/rocblas.h>

// expect: proved
__global__ void mirror(int *data, int bias) {
  __shared__ int staged[256];
  staged[threadIdx.x] = data[threadIdx.x];
  __syncthreads();
  data[threadIdx.x] = staged[blockDim.x - 1 - threadIdx.x] + bias;
}

void run(int *data) { hipLaunchKernelGGL(mirror, 1, 256, 0, 0, data, rocblas::bias<int>()); }
