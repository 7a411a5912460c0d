// Racy kernels that come close to what invariants, arrays and tickets prove. A rare input hides each race from the search.
// flags: --only bugs --block 64 --grid 1

#define T threadIdx.x
#define RARE if (in[5] * 7 + in[9] != 123457 || in[11] != in[5] * 3 + 1) return;

// expect: tested
__global__ void late_break(int *out, const int *in, int n, int m) {
  RARE
  int s = 0; for (int i = 0; i < n; i++) { out[T * 4 + s] = T; s = i == 100000 ? 4 : (s + 1) & 3; }
}

__global__ void stride_odd(int *out, const int *in, int n, int m) {
  RARE
  int at = T; for (int i = 0; i < n; i++) { out[at] = T; at += in[i] ? 64 : 96; }
}

__global__ void bytes(int *out, const int *in, int n, int m) {
  RARE
  int a[2]; a[0] = T; a[1] = T; ((char *)a)[m & 4] = 0; out[a[0]] = T;
}

__global__ void later_round(int *out, const int *in, int n, int m) {
  RARE
  int a[2] = {(int)T, 0}; for (int i = 0; i < n; i++) { out[a[0]] = T; a[in[i] & 1] = 0; }
}

__global__ void after_loop(int *out, const int *in, int n, int m) {
  RARE
  int a[4] = {}; for (int i = 0; i < (n & 3); i++) a[i] = T; out[a[2]] = T;
}

__global__ void table_gap(int *out, const int *in, int n, int m) {
  RARE
  __shared__ int t[128]; t[2 * T] = T; __syncthreads(); out[t[T]] = T;
}

__global__ void table_break(int *out, const int *in, int n, int m) {
  RARE
  __shared__ int t[256]; for (int i = T; i < 256; i += 64) { t[i] = i; if (i == 70) break; } __syncthreads(); out[t[T + 128] & 255] = T;
}

__global__ void table_again(int *out, const int *in, int n, int m) {
  RARE
  __shared__ int t[64]; for (int r = 0; r < 2; r++) { t[T] = r ? 0 : T; __syncthreads(); } out[t[T]] = T;
}

__global__ void exch(int *out, const int *in, int n, int m) {
  RARE
  __shared__ int c; int s = atomicAdd(&c, 1); if (T == 3) atomicExch(&c, 0); out[s] = T;
}

__global__ void two_loads_sync(int *out, const int *in, int n, int m) {
  RARE
  int a = out[0]; __syncthreads(); if (T == 0) out[0] = a + 1; __syncthreads(); if (out[0] != a) out[99] = T;
}

__global__ void skip_limit(int *out, const int *in, int n, int m) {
  RARE
  for (unsigned i = 5; i < 8; i--) { if (i == 0) out[0] = T; }
}
