// `--unsafe-fixes` puts `__syncwarp()` in place of a barrier that orders only the lanes of one warp.
// flags: --unsafe-fixes

// expect: redundant-barrier fixed
static __global__ void neighbours(int *out) {
  __shared__ int s[128];
  s[threadIdx.x] = out[threadIdx.x];
  __syncthreads();
  out[threadIdx.x] = s[threadIdx.x ^ 1];
}

// expect: clean
static __global__ void next_thread(int *out) {
  __shared__ int s[128];
  s[threadIdx.x] = out[threadIdx.x];
  __syncthreads();
  out[threadIdx.x] = s[(threadIdx.x + 1) % 128];
}

// A row of 24 threads can lie in two warps.
static __global__ void rows(int *out) {
  __shared__ int s[4][24];
  s[threadIdx.y][threadIdx.x] = 1;
  __syncthreads();
  out[threadIdx.y * 24 + threadIdx.x] = s[threadIdx.y][23 - threadIdx.x];
}

void run(int *out) {
  neighbours<<<1, 128>>>(out);
  next_thread<<<1, 128>>>(out);
  rows<<<1, dim3(24, 4)>>>(out);
}
