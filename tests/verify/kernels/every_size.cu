#include <cassert>

// No host code, and any width of block.
// expect reverses: proved-for-every-size
// cufix: requires n >= 0 && gridDim.x * blockDim.x >= n && gridDim.x <= 65535
// cufix: ensures forall i in 0..n: out[i] == in[n - 1 - i]
__global__ void reverses(const int *in, int *out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  out[n - 1 - i] = in[i];
}

// expect swaps_in_place: proved-for-every-size
// cufix: requires n <= 1000000
// cufix: ensures forall i in 0..n: data[i] == old(data[n - 1 - i])
__global__ void swaps_in_place(float *data, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n / 2) {
    float low = data[i];
    data[i] = data[n - 1 - i];
    data[n - 1 - i] = low;
  }
}

// expect strides: proved-for-every-size
// cufix: requires n <= 1 << 30
// cufix: ensures forall i in 0..n: y[i] == a * x[i] + old(y[i])
__global__ void strides(float a, const float *x, float *y, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x) y[i] += a * x[i];
}

// Each thread moves four elements.
// expect transposes: proved-for-every-size
// cufix: requires width % 32 == 0 && width <= 16384
// cufix: ensures forall y in 0..width, x in 0..width: out[x * width + y] == in[y * width + x]
__global__ void transposes(float *out, const float *in, int width) {
  __shared__ float tile[32][33];
  int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
  for (int j = 0; j < 32; j += 8) tile[threadIdx.y + j][threadIdx.x] = in[(y + j) * width + x];
  __syncthreads();
  x = blockIdx.y * 32 + threadIdx.x, y = blockIdx.x * 32 + threadIdx.y;
  for (int j = 0; j < 32; j += 8) out[(y + j) * width + x] = tile[threadIdx.x][threadIdx.y + j];
}

// Rectangular, with ragged edges, and counting tiles.
// expect multiplies: proved-for-every-size
// cufix: requires 0 < m && m < 30000 && 0 < n && n < 30000 && 0 <= depth && depth < 30000
// cufix: ensures forall i in 0..m, j in 0..n: c[i * n + j] == sum(k in 0..depth: a[i * depth + k] * b[k * n + j])
__global__ void multiplies(const float *a, const float *b, float *c, int m, int n, int depth) {
  __shared__ float as[4][4], bs[4][4];
  int tx = threadIdx.x, ty = threadIdx.y, row = blockIdx.y * 4 + ty, col = blockIdx.x * 4 + tx;
  float acc = 0;
  // cufix: invariant row < m && col < n ==> acc == sum(k in 0..min(4 * t, depth): a[row * depth + k] * b[k * n + col])
  for (int t = 0; t < (depth + 3) / 4; ++t) {
    as[ty][tx] = row < m && 4 * t + tx < depth ? a[row * depth + 4 * t + tx] : 0.0f;
    bs[ty][tx] = col < n && 4 * t + ty < depth ? b[(4 * t + ty) * n + col] : 0.0f;
    __syncthreads();
#pragma unroll
    for (int k = 0; k < 4; ++k) acc += as[ty][k] * bs[k][tx];
    __syncthreads();
  }
  if (row < m && col < n) c[row * n + col] = acc;
}

// The sum of integers may wrap around, in the contract as in the code.
// expect row_sums: proved-for-every-size
// cufix: requires rows <= 30000 && 0 <= cols && cols <= 30000
// cufix: ensures forall r in 0..rows: out[r] == sum(c in 0..cols: in[r * cols + c])
__global__ void row_sums(const int *in, int *out, int rows, int cols) {
  int r = blockIdx.x * blockDim.x + threadIdx.x, total = 0, c = 0;
  if (r >= rows) return;
  // cufix: invariant total == sum(k in 0..c: in[r * cols + k])
  while (c < cols) total += in[r * cols + c++];
  out[r] = total;
}

// expect looks_up: proved-for-every-size
// cufix: requires n <= 1000000
// cufix: requires forall i in 0..n: 0 <= keys[i] && keys[i] < 10
// cufix: ensures forall i in 0..n: out[i] == table[keys[i]]
__global__ void looks_up(const int *keys, const int *table, int *out, size_t n) {
  size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) {
    assert(keys[i] < 10);
    out[i] = table[keys[i]];
  }
}

// One index for the whole matrix, and unsigned ones in the code.
// expect flat: proved-for-every-size
// cufix: requires 0 < n && n < 30000
// cufix: ensures forall i in 0..n * n: out[i] == in[i % n * n + i / n]
__global__ void flat(const float *in, float *out, int n) {
  unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < n && y < n) out[y * n + x] = in[x * n + y];
}

void run(float *x, float *y, float *z, int *a, int *b, int *c, int m, int n, int k, size_t count, float scale) {
  swaps_in_place<<<n / 256 + 1, 128>>>(x, n);
  strides<<<8, 128>>>(scale, x, y, n);
  transposes<<<dim3(n / 32, n / 32), dim3(32, 8)>>>(x, y, n);
  multiplies<<<dim3((n + 3) / 4, (m + 3) / 4), dim3(4, 4)>>>(x, y, z, m, n, k);
  flat<<<dim3((n + 7) / 8, (n + 3) / 4), dim3(8, 4)>>>(x, y, n);
  row_sums<<<(m + 31) / 32, 32>>>(a, b, m, n);
  if (count > 0 && count < 5000000) looks_up<<<(count + 31) / 32, 32>>>(a, b, c, count);
}
