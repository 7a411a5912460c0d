// The witness must not shrink to a width below the tile's, where the stores collide and no barrier helps.
// flags: --only bugs

// expect: data-race fixed
extern "C" __global__ void product(float *c, const float *a, const float *b, size_t depth, size_t width) {
  __shared__ float left[32][32], right[32][32];
  size_t x = threadIdx.x, y = threadIdx.y, row = 32 * blockIdx.y + y, column = 32 * blockIdx.x + x;
  float sum = 0;
  for (size_t at = 0; at <= depth - 1; at += 32) {
    left[y][x] = a[row * depth + at + x];
    right[y][x] = b[(at + y) * width + column];
    for (size_t k = 0; k < 32; ++k) sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  c[row * width + column] = sum;
}
