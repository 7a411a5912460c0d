// Right kernels that Dafny verifies as they are written out. `dafny.rs` puts a mistake into each.
#include <cassert>

// cufix: requires n <= 1 << 20
// cufix: ensures forall i in 0..n: y[i] == 2 * x[i] + old(y[i])
__global__ void axpy(const float *x, float *y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += 2 * x[i];
}

// A thread's own loop, with an invariant.
// cufix: requires n <= 1 << 20 && 0 <= taps && taps <= 100
// cufix: ensures forall i in 0..n: out[i] == sum(j in 0..taps: in[i + j])
__global__ void window(const float *in, float *out, int n, int taps) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float total = 0;
  // cufix: invariant total == sum(j in 0..k: in[i + j])
  for (int k = 0; k < taps; ++k) total += in[i + k];
  out[i] = total;
}

// A loop round barriers, with a value that each thread carries through it.
// cufix: requires 0 <= rounds && rounds <= 1000
// cufix: ensures forall i in 0..64: out[i] == sum(j in 0..rounds: in[j * 64 + (63 - i)])
__global__ void staged(const float *in, float *out, int rounds) {
  __shared__ float tile[64];
  int t = threadIdx.x;
  float total = 0;
  // cufix: invariant total == sum(j in 0..round: in[j * 64 + (63 - t)])
  for (int round = 0; round < rounds; ++round) {
    tile[t] = in[round * 64 + t];
    __syncthreads();
    total += tile[63 - t];
    __syncthreads();
  }
  out[t] = total;
}

// Some threads return ahead of a barrier.
// cufix: requires 0 < n && n <= 64
// cufix: ensures forall i in 0..n: out[i] == in[n - 1 - i]
// cufix: ensures forall i in n..64: out[i] == old(out[i])
__global__ void partial(const int *in, int *out, int n) {
  __shared__ int tile[64];
  int t = threadIdx.x;
  if (t >= n) return;
  tile[t] = in[t];
  __syncthreads();
  out[t] = tile[n - 1 - t];
}

// cufix: requires n <= 1 << 30
// cufix: ensures forall i in 0..n: out[i] == 7
__global__ void strided(int *out, int n) {
  for (int at = blockIdx.x * blockDim.x + threadIdx.x; at < n; at += gridDim.x * blockDim.x) out[at] = 7;
}

// An invariant about memory that the kernel writes, which cufix itself cannot use.
// cufix: requires 0 < n && n <= 1000
// cufix: ensures forall i in 0..n: steps[i] == 2 * i
__global__ void ramp(int *steps, int n) {
  steps[0] = 0;
  // cufix: invariant forall j in 0..at: steps[j] == 2 * j
  for (int at = 1; at < n; ++at) steps[at] = steps[at - 1] + 2;
}

// cufix: requires forall i in 0..64: bins[i] < 16
__global__ void lookup(const unsigned char *bins, int *out) {
  __shared__ int table[16];
  if (threadIdx.x < 16) table[threadIdx.x] = threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = table[bins[threadIdx.x]];
  assert(out[threadIdx.x] == bins[threadIdx.x]);
}

void run_axpy(const float *x, float *y, int n) { axpy<<<(n + 63) / 64, 64>>>(x, y, n); }
void run_window(const float *in, float *out, int n, int taps) { window<<<(n + 63) / 64, 64>>>(in, out, n, taps); }
void run_staged(const float *in, float *out, int rounds) { staged<<<1, 64>>>(in, out, rounds); }
void run_partial(const int *in, int *out, int n) { partial<<<1, 64>>>(in, out, n); }
void run_strided(int *out, int n) { strided<<<1, 64>>>(out, n); }
void run_ramp(int *steps, int n) { ramp<<<1, 1>>>(steps, n); }
void run_lookup(const unsigned char *bins, int *out) { lookup<<<1, 64>>>(bins, out); }
