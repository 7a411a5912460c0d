// No barrier may stand in the helper: a kernel outside the run calls it from one thread.
// flags: --kernel everyone

__device__ int exchange(int *tile, int t, int value) {
  tile[t] = value;
  return tile[63 - t];
}

// expect: data-race unfixed
__global__ void everyone(int *out) {
  __shared__ int tile[64];
  out[threadIdx.x] = exchange(tile, threadIdx.x, out[threadIdx.x]);
}

__global__ void one_thread(int *out) {
  if (threadIdx.x == 0) exchange(out, 0, 1);
  __syncthreads();
}

void launch(int *out) {
  everyone<<<1, 64>>>(out);
  one_thread<<<1, 64>>>(out);
}
