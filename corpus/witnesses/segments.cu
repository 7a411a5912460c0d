// Each block counts in a part of its own, which four tables lay out together.

// expect: input-dependent-race
__global__ void count_in_parts(int *counts, const int *starts, const unsigned *ends, const unsigned *offsets,
                               const unsigned char *bins) {
  int first = starts[blockIdx.x], columns = starts[blockIdx.x + 1] - first;
  int *own = counts + blockIdx.y * ends[gridDim.x] + first;
  for (unsigned i = threadIdx.x; i < ends[blockIdx.x + 1] - ends[blockIdx.x]; i += blockDim.x) own[i] = 0;
  __syncthreads();
  if (threadIdx.x < (unsigned)columns) atomicAdd_block(own + offsets[first + threadIdx.x] + bins[threadIdx.x + 1], 1);
}

void run(int *counts, const int *starts, const unsigned *ends, const unsigned *offsets, const unsigned char *bins) {
  count_in_parts<<<dim3(2, 2), 64>>>(counts, starts, ends, offsets, bins);
}
