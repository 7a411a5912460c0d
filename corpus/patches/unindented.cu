// A statement that stands at the margin does not set the indentation of the barrier after it.

// expect: data-race fixed
__global__ void mirror(int *out) {
  __shared__ int tile[64];
tile[threadIdx.x] = out[threadIdx.x];
  out[threadIdx.x] = tile[63 - threadIdx.x];
}

void launch(int *out) { mirror<<<1, 64>>>(out); }

// expect: data-race fixed
__global__ void in_rounds(int *out) {
  __shared__ int tile[64];
  for (int round = 0; round < 4; ++round) {
    tile[threadIdx.x] = round;
    __syncthreads();
out[threadIdx.x] += tile[63 - threadIdx.x];
  }
}

void launch_rounds(int *out) { in_rounds<<<1, 64>>>(out); }
