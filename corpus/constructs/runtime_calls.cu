// printf, assert, malloc, new, memcpy and memset on the device.
// flags: --only bugs --block 64 --grid 1
#include <cassert>
#include <cstdio>

// expect: clean
__global__ void asserted_stride(int *out, int stride) {
  assert(stride >= 1 && stride < 100);
  printf("thread %d of %s: %f\n", threadIdx.x, "the block", 1.0);
  out[threadIdx.x * stride] = threadIdx.x;
}

__global__ void own_allocations(int *out) {
  int *first = (int *)malloc(4 * sizeof(int)), *second = new int[4];
  memset(first, 0, 4 * sizeof(int));
  first[1] = threadIdx.x;
  memcpy(second, first, 4 * sizeof(int));
  out[second[1]] = threadIdx.x;
  free(first);
  delete[] second;
}

// expect: data-race fixed
__global__ void shared_allocation(int *out) {
  __shared__ int *slots;
  if (threadIdx.x == 0) slots = (int *)malloc(64 * sizeof(int));
  __syncthreads();
  slots[threadIdx.x] = threadIdx.x;
  out[threadIdx.x] = slots[63 - threadIdx.x];
}
