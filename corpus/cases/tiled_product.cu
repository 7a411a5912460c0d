// The next round overwrites tiles still being read; needs two rounds.
// expect: data-race fixed
#include "case.h"

constexpr int TILE = 8;

__global__ void tiled_product(const int *a, const int *b, int *c, int n) {
  __shared__ int left[TILE][TILE], right[TILE][TILE];
  int x = threadIdx.x, y = threadIdx.y;
  int row = blockIdx.y * TILE + y, col = blockIdx.x * TILE + x;
  unsigned sum = 0;
  for (int at = 0; at < n; at += TILE) {
    left[y][x] = a[row * n + at + x];
    right[y][x] = b[(at + y) * n + col];
    __syncthreads();
    for (int k = 0; k < TILE; ++k) sum += left[y][k] * right[k][x];
  }
  c[row * n + col] = sum;
}

int main() {
  int tiles = runtime(2), n = tiles * TILE;
  int *a = numbers(n * n), *b = numbers(n * n), *c = zeros(n * n);
  dim3 grid(tiles, tiles), block(TILE, TILE);
  tiled_product<<<grid, block>>>(a, b, c, n);
  return print_hash(c, n * n);
}
