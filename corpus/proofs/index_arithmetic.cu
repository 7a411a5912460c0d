// The usual index patterns, each proved for any grid, any loop bound and, unless it is named, any block width.
// flags: --only bugs

// expect: proved
__global__ void halving(float *out) {
  extern __shared__ float sums[];
  unsigned t = threadIdx.x;
  sums[t] = t;
  __syncthreads();
  for (unsigned gap = blockDim.x / 2; gap > 0; gap >>= 1) {
    if (t < gap) sums[t] += sums[t + gap];
    __syncthreads();
  }
  if (t == 0) out[blockIdx.x] = sums[0];
}

__global__ void doubling(float *out) {
  extern __shared__ float sums[];
  unsigned t = threadIdx.x;
  sums[t] = t;
  __syncthreads();
  for (unsigned gap = 1; gap < blockDim.x; gap *= 2) {
    if (t % (2 * gap) == 0) sums[t] += sums[t + gap];
    __syncthreads();
  }
  if (t == 0) out[blockIdx.x] = sums[0];
}

__global__ void butterfly(int rounds) {
  __shared__ int slots[1024];
  for (int gap = 1; gap < rounds; ++gap) {
    slots[threadIdx.x ^ (gap & 31)] = gap;
    __syncthreads();
  }
}

__global__ void grid_stride(float4 *data, size_t n) {
  for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x) data[i].x += data[i].y;
}

__global__ void unflatten(float *out, int rows, int width) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < rows * width) out[i / width * width + i % width] = i;
}

__global__ void swapped_buffers(int *out, int rounds) {
  __shared__ int first[1024], second[1024];
  int *from = first, *to = second;
  from[threadIdx.x] = 1;
  for (int round = 0; round < rounds; ++round) {
    __syncthreads();
    to[threadIdx.x] = from[blockDim.x - 1 - threadIdx.x] + 1;
    int *old = from;
    from = to;
    to = old;
  }
  out[blockIdx.x * blockDim.x + threadIdx.x] = from[threadIdx.x];
}

__global__ void warp_tail(int *out) {
  __shared__ int sums[1056];
  int t = threadIdx.x;
  sums[t] = t;
  __syncthreads();
  if (t < 32) {
    for (int gap = 16; gap > 0; gap /= 2) {
      int other = sums[t + gap];
      __syncwarp();
      sums[t] += other;
      __syncwarp();
    }
  }
  if (t == 0) out[blockIdx.x] = sums[0];
}

__global__ void unsigned_rows(float *out, unsigned rows, unsigned width) {
  unsigned row = blockIdx.y * blockDim.y + threadIdx.y, column = blockIdx.x * blockDim.x + threadIdx.x;
  if (row < rows && column < width) out[row * width + column] += 1;
}
