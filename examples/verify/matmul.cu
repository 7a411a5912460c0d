// A product of square matrices through tiles in shared memory, and the plain one that it should agree with.
#define TILE 16

// cufix: requires n % 16 == 0 && n <= 32768
// cufix: ensures forall i in 0..n, j in 0..n: c[i * n + j] == sum(k in 0..n: a[i * n + k] * b[k * n + j])
// cufix: protocol left: (write sync read sync)*
__global__ void tiled(const float *a, const float *b, float *c, int n) {
  __shared__ float left[TILE][TILE], right[TILE][TILE];
  int x = threadIdx.x, y = threadIdx.y;
  int row = blockIdx.y * TILE + y, col = blockIdx.x * TILE + x;
  float sum = 0;
  // cufix: invariant sum == sum(k in 0..at: a[row * n + k] * b[k * n + col])
  for (int at = 0; at < n; at += TILE) {
    left[y][x] = a[row * n + at + x];
    right[y][x] = b[(at + y) * n + col];
    __syncthreads();
    for (int k = 0; k < TILE; ++k) sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  c[row * n + col] = sum;
}

// cufix: requires n <= 32768
__global__ void naive(const float *a, const float *b, float *c, int n) {
  int row = blockIdx.y * blockDim.y + threadIdx.y, col = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= n || col >= n) return;
  float sum = 0;
  // cufix: invariant sum == sum(j in 0..k: a[row * n + j] * b[j * n + col])
  for (int k = 0; k < n; ++k) sum += a[row * n + k] * b[k * n + col];
  c[row * n + col] = sum;
}

void run_tiled(const float *a, const float *b, float *c, int n) {
  tiled<<<dim3(n / TILE, n / TILE), dim3(TILE, TILE)>>>(a, b, c, n);
}

void run_naive(const float *a, const float *b, float *c, int n) {
  naive<<<dim3((n + 31) / 32, (n + 7) / 8), dim3(32, 8)>>>(a, b, c, n);
}
