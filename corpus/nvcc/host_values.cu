// What the host code settles is a fact; what it only seems to settle is not.
// flags: --only bugs
#include <cublas_v2.h>

// Safe only because the host checks that the size is a power of two.
// expect: clean
__global__ void pairs(int *data, unsigned size) {
  unsigned first = (threadIdx.x & ~(size - 1)) * 2 + (threadIdx.x & (size - 1));
  data[first] += data[first + size];
}

// cuBLAS's header is what declares this type, also where cuBLAS is not installed.
// expect: clean
__global__ void widen(__nv_bfloat16 *values) { values[threadIdx.x] = __float2bfloat16(1.0f); }

// The block's width is read from a volatile, so it is a guess, and a race on a guessed width is no finding.
// expect: clean
__global__ void wrapped(int *data) { data[threadIdx.x % 32] = threadIdx.x; }

static unsigned odd_part(unsigned size) {
  while ((size & 1) == 0) size >>= 1;
  return size;
}

void run(int *data, unsigned size) {
  assert(size > 0 && size <= 64 && odd_part(size) == 1);
  pairs<<<1, 64>>>(data, size);

  __nv_bfloat16 *values;
  cudaMalloc(&values, 64 * 2);
  widen<<<1, 64>>>(values);

  volatile int width = 32;
  wrapped<<<1, width>>>(data);
}
