// Each kernel is wrong. One that is wrong only in launches too big to run has to stay unknown.
#include <cassert>
#define INDEX (int)(blockIdx.x * blockDim.x + threadIdx.x)

// `rows * cols` may overflow.
// expect overflows: unknown
// cufix: requires rows > 0 && cols > 0 && rows < 60000 && cols < 60000
// cufix: ensures forall r in 0..rows, c in 0..cols: out[(long)r * cols + c] == 1
__global__ void overflows(int *out, int rows, int cols) {
  if (INDEX < cols) out[(int)blockIdx.y * cols + INDEX] = 1;
}

// expect narrow_index: unknown
// cufix: requires n <= 100000
// cufix: ensures forall i in 0..n: out[i] == i
__global__ void narrow_index(int *out, int n) {
  if (INDEX < n) out[INDEX] = (unsigned short)INDEX;
}

// expect misses_the_tail: contract
// cufix: requires n <= 100000
// cufix: ensures forall i in 0..n: out[i] == 1
__global__ void misses_the_tail(int *out, int n) {
  if (INDEX < n) out[INDEX] = 1;
}

// expect range_too_long: contract
// cufix: requires n <= 100000
// cufix: ensures forall i in 0..n + 1: out[i] == 1
__global__ void range_too_long(int *out, int n) {
  if (INDEX < n) out[INDEX] = 1;
}

// expect returns_far_out: unknown
// cufix: requires n <= 100000
// cufix: ensures forall i in 0..n: out[i] == 1
__global__ void returns_far_out(int *out, int n) {
  if (INDEX >= n || INDEX == 77777) return;
  out[INDEX] = 1;
}

// expect races_far_out: unknown
// cufix: requires n <= 100000
// cufix: ensures forall i in 0..n: out[i] == 1
__global__ void races_far_out(int *out, int n) {
  if (INDEX == 77777) out[0] = 2;
  if (INDEX < n) out[INDEX] = 1;
}

// No race, but another thread's store comes last.
// expect overwritten_far_out: unknown
// cufix: requires n <= 100000
// cufix: ensures forall i in 0..n: out[i] == 1
__global__ void overwritten_far_out(int *out, int n) {
  if (INDEX < n) out[INDEX] = 1;
  __syncthreads();
  if (blockIdx.x == 999 && threadIdx.x == 5) out[blockIdx.x * 16] = 2;
}

// expect never_loops: contract
// cufix: requires n >= 0 && n <= 100000
// cufix: ensures out[0] == 1
__global__ void never_loops(int *out, int n) {
  int seen = 0;
  // cufix: invariant i > 0 ==> seen == 1
  for (int i = 0; i < n; ++i) seen = 1;
  out[0] = seen;
}

// expect false_at_entry: contract
// cufix: requires n >= 0 && n <= 100000
// cufix: ensures out[0] == sum(k in 0..n: in[k])
__global__ void false_at_entry(const int *in, int *out, int n) {
  int total = 1;
  // cufix: invariant total == sum(k in 0..i: in[k])
  for (int i = 0; i < n; ++i) total += in[i];
  out[0] = total;
}

// expect not_kept_far_out: unknown
// cufix: requires n >= 0 && n <= 100000
// cufix: ensures out[0] == sum(k in 0..n: in[k])
__global__ void not_kept_far_out(const int *in, int *out, int n) {
  int total = 0;
  // cufix: invariant total == sum(k in 0..i: in[k])
  for (int i = 0; i < n; ++i) total += i == 77777 ? 0 : in[i];
  out[0] = total;
}

// The kernel is right, and its invariant is not.
// expect wrong_invariant: contract
// cufix: requires n >= 0 && n <= 100000
__global__ void wrong_invariant(const int *in, int *out, int n) {
  int total = 0;
  // cufix: invariant total == sum(k in 1..i: in[k])
  for (int i = 0; i < n; ++i) total += in[i];
  out[0] = total;
}

// expect breaks_far_out: unknown
// cufix: requires n >= 0 && n <= 100000
// cufix: ensures forall i in 0..n: out[i] == 1
__global__ void breaks_far_out(int *out, int n) {
  for (int i = 0; i < n; ++i) {
    if (i == 77777) break;
    out[i] = 1;
  }
}

// An iteration reads what the one before it wrote.
// expect reads_its_own_store: unknown
// cufix: requires n >= 0 && n <= 100000
// cufix: ensures forall i in 0..n: data[i + 5000] == old(data[i])
__global__ void reads_its_own_store(int *data, int n) {
  for (int i = 0; i < n; ++i) data[i + 5000] = data[i];
}

// A later iteration undoes the store that comes last in the code.
// expect undone_later: unknown
// cufix: requires n >= 0 && n <= 100000
// cufix: ensures forall i in 0..n: out[i] == 1
__global__ void undone_later(int *out, int n) {
  for (int i = 0; i < n; ++i) {
    if (i >= 5000) out[i - 5000] = 2;
    out[i] = 1;
  }
}

// An assertion is no fact about the launch.
// expect asserts_its_size: contract
__global__ void asserts_its_size(int *out, int n) {
  assert(n % 16 == 0);
  out[0] = n;
}

// expect widens_too_late: contract
// cufix: requires n <= 100000
// cufix: ensures forall i in 0..n: out[i] == (long)in[i] * 2
__global__ void widens_too_late(const int *in, long *out, int n) {
  if (INDEX < n) out[INDEX] = in[INDEX] * 2;
}

// expect counter_wraps: unknown
// cufix: requires n >= 0 && n <= 100000
// cufix: ensures out[0] == n
__global__ void counter_wraps(int *out, int n) {
  unsigned short count = 0;
  for (int i = 0; i < n; ++i) ++count;
  out[0] = count;
}

// expect stale_tile: unknown
// cufix: requires n >= 0 && n <= 100000
// cufix: ensures forall i in 0..n: out[i] == in[i]
__global__ void stale_tile(const int *in, int *out, int n) {
  __shared__ int tile[16];
  for (int at = 0; at < n; at += 16) {
    if (at != 7776) tile[threadIdx.x] = in[at + 15 - threadIdx.x];
    __syncthreads();
    if (at + threadIdx.x < n) out[at + threadIdx.x] = tile[15 - threadIdx.x];
    __syncthreads();
  }
}

// expect requires_too_little: contract
// cufix: requires n <= 100000
// cufix: requires forall i in 0..n - 1: in[i] > 0
// cufix: ensures forall i in 0..n: out[i] > 0
__global__ void requires_too_little(const int *in, int *out, int n) {
  if (INDEX < n) out[INDEX] = in[INDEX];
}

// expect overruns_far_out: unknown
// cufix: requires n <= 100000
// cufix: ensures forall i in 0..n: out[i] == 1
__global__ void overruns_far_out(int *out, int n) {
  __shared__ int tile[16];
  tile[threadIdx.x + blockIdx.x / 999] = 1;
  if (INDEX < n) out[INDEX] = 1;
}

void run(int *a, int *b, long *wide, int m, int n) {
  overflows<<<dim3((n + 15) / 16, m), 16>>>(a, m, n);
  narrow_index<<<(n + 15) / 16, 16>>>(a, n);
  misses_the_tail<<<n / 16, 16>>>(a, n);
  range_too_long<<<(n + 15) / 16, 16>>>(a, n);
  returns_far_out<<<(n + 15) / 16, 16>>>(a, n);
  races_far_out<<<(n + 15) / 16, 16>>>(a, n);
  overwritten_far_out<<<(n + 15) / 16, 16>>>(a, n);
  never_loops<<<1, 1>>>(a, n);
  false_at_entry<<<1, 1>>>(a, b, n);
  not_kept_far_out<<<1, 1>>>(a, b, n);
  wrong_invariant<<<1, 1>>>(a, b, n);
  breaks_far_out<<<1, 1>>>(a, n);
  reads_its_own_store<<<1, 1>>>(a, n);
  undone_later<<<1, 1>>>(a, n);
  asserts_its_size<<<1, 1>>>(a, n);
  widens_too_late<<<(n + 15) / 16, 16>>>(a, wide, n);
  counter_wraps<<<1, 1>>>(a, n);
  stale_tile<<<1, 16>>>(a, b, n);
  requires_too_little<<<(n + 15) / 16, 16>>>(a, b, n);
  overruns_far_out<<<(n + 15) / 16, 16>>>(a, n);
}
