// While one lane polls, the rest of its wavefront waits for it, and other wavefronts do not.
#include <hip/hip_runtime.h>

__device__ void hand_over(int *data, int *flag, int *out) {
  if (blockIdx.x == 1) {
    data[threadIdx.x] = 1;
    __syncthreads();
    if (threadIdx.x == 0) __hip_atomic_store(flag, 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_AGENT);
    return;
  }
  if (threadIdx.x == 0)
    while (!__hip_atomic_load(flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT)) __builtin_amdgcn_s_sleep(1);
  out[threadIdx.x] = data[threadIdx.x];
}

// expect: clean
__global__ void one_wavefront(int *data, int *flag, int *out) { hand_over(data, flag, out); }

// The lock is given back within the loop, so its holder never waits for the others.
__global__ void lock_in_loop(int *lock, int *total) {
  for (bool is_done = false; !is_done;) {
    if (atomicCAS(lock, 0, 1) == 0) {
      *total += 1;
      __threadfence();
      atomicExch(lock, 0);
      is_done = true;
    }
  }
}

// expect: data-race
__global__ void two_wavefronts(int *data, int *flag, int *out) { hand_over(data, flag, out); }

// The lane that has the lock waits behind the loop for those that want it.
// expect: incomplete
__global__ void lock_after_loop(int *lock, int *total) {
  while (atomicCAS(lock, 0, 1) != 0) {}
  *total += 1;
  __threadfence();
  atomicExch(lock, 0);
}

void run(int *data, int *out) {
  int *flag;
  hipMalloc(&flag, sizeof(int));
  hipMemset(flag, 0, sizeof(int));
  one_wavefront<<<2, 64>>>(data, flag, out);
  lock_in_loop<<<1, 128>>>(flag, out);
  two_wavefronts<<<2, 128>>>(data, flag, out);
  lock_after_loop<<<1, 64>>>(flag, out);
}
