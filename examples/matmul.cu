// A tiled matrix product. The next iteration overwrites the tiles while slower threads still read them.
constexpr int TILE = 16;

__global__ void matmul(const float *a, const float *b, float *c, int n) {
  __shared__ float tile[TILE][TILE], other[TILE][TILE];
  int x = threadIdx.x, y = threadIdx.y;
  int row = blockIdx.y * TILE + y, col = blockIdx.x * TILE + x;
  float sum = 0;
  for (int at = 0; at < n; at += TILE) {
    tile[y][x] = a[row * n + at + x];
    other[y][x] = b[(at + y) * n + col];
    __syncthreads();
    for (int k = 0; k < TILE; ++k) sum += tile[y][k] * other[k][x];
  }
  c[row * n + col] = sum;
}

void multiply(const float *a, const float *b, float *c, int tiles) {
  matmul<<<dim3(tiles, tiles), dim3(TILE, TILE)>>>(a, b, c, tiles * TILE);
}
