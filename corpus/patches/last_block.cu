// With no barrier, threads read a stale flag and sum parts that are not there yet. One barrier mends both.
// flags: --only bugs

__device__ unsigned arrived;

// expect: data-race fixed
__global__ void total(float *parts, float *sums) {
  __shared__ bool is_last;
  if (threadIdx.x == 0) {
    parts[blockIdx.x] = blockIdx.x + 1;
    __threadfence();
    is_last = atomicInc(&arrived, gridDim.x) == gridDim.x - 1;
  }
  if (is_last) sums[threadIdx.x] = parts[threadIdx.x % 2];
}

void launch(float *parts, float *sums) { total<<<2, 64>>>(parts, sums); }
