// The same source is built for other GPUs, so no barrier goes because of lockstep or of the warp size.
#include <hip/hip_runtime.h>

// expect: proved
static __global__ void one_wavefront(int *__restrict__ data) {
  __shared__ int staged[64];
  staged[threadIdx.x] = data[threadIdx.x];
  __syncthreads();
  data[threadIdx.x] = staged[63 - threadIdx.x];
}

static __global__ void with_wave_barrier(int *__restrict__ data) {
  __shared__ int staged[64];
  staged[threadIdx.x] = data[threadIdx.x];
  __builtin_amdgcn_wave_barrier();
  __syncthreads();
  data[threadIdx.x] = staged[63 - threadIdx.x];
}

// Each thread reads its own slot only where a wavefront has 64 lanes.
// expect: redundant-barrier unfixed
static __global__ void by_warp_size(int *__restrict__ data) {
  __shared__ int staged[64];
  staged[threadIdx.x] = data[threadIdx.x];
  __syncthreads();
  data[threadIdx.x] = staged[threadIdx.x % warpSize];
}

static __global__ void by_lane(int *__restrict__ data) {
  __shared__ int staged[64];
  staged[threadIdx.x] = data[threadIdx.x];
  __syncthreads();
  data[threadIdx.x] = staged[__lane_id()];
}

__host__ __device__ constexpr int lanes() { return warpSize; }

static __global__ void by_constant(int *__restrict__ data) {
  constexpr int width = lanes();
  __shared__ int staged[64];
  staged[threadIdx.x] = data[threadIdx.x];
  __syncthreads();
  data[threadIdx.x] = staged[threadIdx.x % width];
}

// expect: redundant-barrier fixed
static __global__ void own_slot(int *__restrict__ data) {
  __shared__ int staged[64];
  staged[threadIdx.x] = data[threadIdx.x];
  __syncthreads();
  data[threadIdx.x] = staged[threadIdx.x];
}

void run(int *data) {
  one_wavefront<<<1, 64>>>(data);
  with_wave_barrier<<<1, 64>>>(data);
  by_warp_size<<<1, 64>>>(data);
  by_lane<<<1, 64>>>(data);
  by_constant<<<1, 64>>>(data);
  hipLaunchKernelGGL(own_slot, 1, 64, 0, 0, data);
}
