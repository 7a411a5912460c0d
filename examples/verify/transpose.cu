// A transpose through a padded tile, for any number of rows and columns.
#define TILE 16

// cufix: requires 0 < rows && rows <= 32768 && 0 < cols && cols <= 32768
// cufix: ensures forall r in 0..rows, c in 0..cols: out[c * rows + r] == in[r * cols + c]
// cufix: protocol tile: write sync read
__global__ void transpose(const float *in, float *out, int rows, int cols) {
  __shared__ float tile[TILE][TILE + 1];
  int col = blockIdx.x * TILE + threadIdx.x;
  int row = blockIdx.y * TILE + threadIdx.y;
  if (row < rows && col < cols) tile[threadIdx.y][threadIdx.x] = in[row * cols + col];
  __syncthreads();
  row = blockIdx.y * TILE + threadIdx.x;
  col = blockIdx.x * TILE + threadIdx.y;
  if (row < rows && col < cols) out[col * rows + row] = tile[threadIdx.x][threadIdx.y];
}

void run(const float *in, float *out, int rows, int cols) {
  dim3 grid((cols + TILE - 1) / TILE, (rows + TILE - 1) / TILE);
  transpose<<<grid, dim3(TILE, TILE)>>>(in, out, rows, cols);
}
