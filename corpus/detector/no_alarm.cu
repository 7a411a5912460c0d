// Idioms of real kernels that must raise no error.
// flags: --only bugs

__device__ unsigned arrived;

// The last block is outside any sample of so big a grid, and it resets the counter that all the others raised.
// expect: clean
__global__ void last_block_sums(float *parts, float *total) {
  __shared__ bool is_last;
  if (threadIdx.x == 0) parts[blockIdx.x] = blockIdx.x;
  __threadfence();
  if (threadIdx.x == 0) is_last = atomicInc(&arrived, gridDim.x) == gridDim.x - 1;
  __syncthreads();
  if (is_last && threadIdx.x == 0) {
    *total = parts[0] + parts[1];
    arrived = 0;
  }
}

// The race goes when the step is the block's size.
// expect: input-dependent-race
__global__ void steps_by_argument(float *out, int n, int block_size) {
  for (int i = threadIdx.x; i < n; i += block_size) out[blockIdx.x * n + i] += 1;
}

__device__ float defined_elsewhere(float);
// expect: clean
__global__ void calls_out_of_sight(float *out) { out[threadIdx.x] = defined_elsewhere(threadIdx.x); }

// expect: benign-race
__global__ void peeks_before_atomic(const int *in, int *most) {
  if (in[threadIdx.x] > *most) atomicMax(most, in[threadIdx.x]);
}

__global__ void all_store_one_value(int *out, int n) {
  __shared__ int limit;
  limit = n;
  out[threadIdx.x] = limit;
}

// With no bounds check, the width has to be whole tiles.
// expect: input-dependent-race
__global__ void whole_tiles(float *out, int width) { out[threadIdx.y * width + blockIdx.x * 32 + threadIdx.x] += 1; }

// A pitch counts bytes.
__global__ void byte_pitch(double *out, int width, size_t pitch) {
  int x = blockIdx.x * 32 + threadIdx.x;
  if (x < width) ((double *)((char *)out + threadIdx.y * pitch))[x] += 1;
}

// Only the caller knows which links the forest can hold.
__global__ void shortens_links(unsigned *parent) {
  unsigned own = parent[threadIdx.x];
  if (parent[own] == threadIdx.x) parent[own] = own;
}

void launch(float *floats, double *doubles, int *ints, unsigned *links, int n, size_t pitch) {
  last_block_sums<<<4096, 32>>>(floats, floats + 4096);
  calls_out_of_sight<<<1, 64>>>(floats);
  peeks_before_atomic<<<1, 64>>>(ints + 1, ints);
  all_store_one_value<<<1, 64>>>(ints, n);
  whole_tiles<<<(n + 31) / 32, dim3(32, 4)>>>(floats, n);
  byte_pitch<<<(n + 31) / 32, dim3(32, 4)>>>(doubles, n, pitch);
  shortens_links<<<1, 64>>>(links);
}
