// Conditional text that cannot need a barrier does not keep it.
// flags: --only redundant
#include "only_defines.h"

#ifdef OLD_GPU
#define FILL 0
#else
#define FILL 1
#endif

// expect: redundant-barrier fixed
__global__ void own_slot(int *out) {
  __shared__ int tile[2 * WIDTH];
  tile[2 * threadIdx.x] = 1;
  __syncthreads();
  out[threadIdx.x] = tile[2 * threadIdx.x];
}

__global__ void at_the_end(int *out) {
  out[threadIdx.x] = FILL;
  __syncthreads();
}

void launch(int *out) {
  own_slot<<<1, WIDTH>>>(out);
  at_the_end<<<1, WIDTH>>>(out);
}
