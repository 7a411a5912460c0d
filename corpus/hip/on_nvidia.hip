// For an NVIDIA GPU, HIP has no lockstep. The fix is still no `__syncwarp()`, which older versions of HIP lack.
// flags: --arch sm_80
#include <hip/hip_runtime.h>

#if !defined(__HIP_PLATFORM_NVIDIA__) || defined(__HIP_PLATFORM_AMD__)
#error the wrong platform
#endif

// expect: data-race fixed
__global__ void neighbours(int *data) {
  __shared__ int staged[64];
  staged[threadIdx.x] = __shfl_xor(data[threadIdx.x], 2) + __lane_id();
  data[threadIdx.x] = staged[threadIdx.x ^ 1];
}

void run(int *data) { hipLaunchKernelGGL(neighbours, 1, 64, 0, 0, data); }
