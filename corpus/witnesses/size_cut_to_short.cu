// Blocks collide only if the width is so large that it no longer fits the `short` that the host passes it in.

// expect: tested, input-dependent-race
__global__ void columns(int *out, short width) {
  short first = 64 * blockIdx.x;
  if (first + (int)threadIdx.x < width) out[first + (int)threadIdx.x] = blockIdx.x;
}

void run(int *out, int width) {
  if (width % 64 == 0) columns<<<width / 64, 64>>>(out, width);
}
