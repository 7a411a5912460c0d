// The loop stops doubling at the row's length, so a row of 32 gets one warp.

// expect: clean
__global__ void one_warp_a_row(float *out) { out[blockIdx.x * 32 + threadIdx.x] = blockIdx.x; }

void run(float *out, int columns) {
  int threads = 32;
  while (threads < columns && threads < 1024) threads *= 2;
  if (columns == 32) one_warp_a_row<<<4, threads>>>(out);
}
