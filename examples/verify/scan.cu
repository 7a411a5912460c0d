// An inclusive prefix sum in one block, in place.
#include <cassert>
#define BLOCK 128

// cufix: ensures forall i in 0..n: data[i] == old(sum(k in 0..i + 1: data[k]))
__global__ void scan(int *data, int n) {
  __shared__ int sums[BLOCK];
  int t = threadIdx.x;
  assert(n <= BLOCK);
  sums[t] = t < n ? data[t] : 0;
  __syncthreads();
  for (int reach = 1; reach < BLOCK; reach *= 2) {
    int left = t >= reach ? sums[t - reach] : 0;
    __syncthreads();
    sums[t] += left;
    __syncthreads();
  }
  if (t < n) data[t] = sums[t];
}

void run(int *data) { scan<<<1, BLOCK>>>(data, 100); }
