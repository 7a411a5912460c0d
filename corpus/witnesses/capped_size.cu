// The kernel has no bounds checks, and the host sends it only small matrices. A width of 64 or 96 suits both.

// expect: input-dependent-race
__global__ void fill_tiles(float *out, int width) {
  out += blockIdx.y * 32 * width + blockIdx.x * 32;
  for (int row = 0; row < 32; row++) out[row * width + threadIdx.x] = row + threadIdx.x + blockIdx.y;
}

void run(float *out, int width, int height) {
  if (width < 100) fill_tiles<<<dim3((width + 31) / 32, (height + 31) / 32), 32>>>(out, width);
}
