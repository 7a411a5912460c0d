// Atomics of different sizes on the same bytes. PTX makes each half of a packed pair atomic on its own, and promises
// nothing for other mixtures, although GPUs carry them out indivisibly.
#include <cuda_fp16.h>

// expect: proved
__global__ void halves(__half2 *sums) {
  if (threadIdx.x % 2) {
    atomicAdd(sums, __floats2half2_rn(1, 1));
  } else {
    atomicAdd(reinterpret_cast<__half *>(sums), __float2half(1));
  }
}

// expect: tested
__global__ void words(unsigned long long *count) {
  if (threadIdx.x % 2) {
    atomicAdd(count, 1);
  } else {
    atomicAdd(reinterpret_cast<unsigned *>(count), 1);
  }
}

void launch(__half2 *sums, unsigned long long *count) {
  halves<<<2, 64>>>(sums);
  words<<<2, 64>>>(count);
}
