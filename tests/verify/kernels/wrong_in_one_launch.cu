#include <cassert>

// expect overflows: contract
// cufix: ensures out[0] > in[0]
__global__ void overflows(const int *in, int *out) { out[0] = in[0] + 1; }

// expect rare_value: contract
// cufix: ensures forall i in 0..4: out[i] == in[i]
__global__ void rare_value(const int *in, int *out) {
  if (in[threadIdx.x] == 123456) return;
  out[threadIdx.x] = in[threadIdx.x];
}

// expect unwritten_shared: contract
// cufix: ensures out[0] == 0
__global__ void unwritten_shared(int *out) {
  __shared__ int total[1];
  out[0] = total[0];
}

// expect scatters: data-race
// cufix: ensures true
__global__ void scatters(const int *to, int *out) {
  if (to[threadIdx.x] > 5) out[to[threadIdx.x]] = threadIdx.x;
}

// expect asserts: contract
__global__ void asserts(const int *in) { assert(in[threadIdx.x] / 2 * 2 <= in[threadIdx.x]); }

// expect same_buffer: contract
// cufix: ensures out[0] == in[0] + 1
__global__ void same_buffer(const int *in, int *out) { out[0] = in[0] + 1; }

// expect truncates: contract
// cufix: ensures out[0] == in[0]
__global__ void truncates(const int *in, int *out) { out[0] = (short)in[0]; }

// expect puns: unknown
// cufix: ensures out[0] == in[0]
__global__ void puns(const int *in, int *out) {
  out[0] = in[0];
  reinterpret_cast<char *>(out)[1] = 0;
}

// expect clocks: unknown
// cufix: ensures out[0] == 0
__global__ void clocks(int *out) { out[0] = clock(); }

// expect endless: unknown
// cufix: ensures out[0] == 1
__global__ void endless(const int *next, int *out) {
  int at = 0;
  while (next[at] != 0) at = next[at];
  out[0] = at == 0;
}

void run(int *a, int *b) {
  overflows<<<1, 1>>>(a, b);
  rare_value<<<1, 4>>>(a, b);
  unwritten_shared<<<1, 1>>>(a);
  scatters<<<1, 4>>>(a, b);
  asserts<<<1, 4>>>(a);
  same_buffer<<<1, 1>>>(a, a);
  truncates<<<1, 1>>>(a, b);
  puns<<<1, 1>>>(a, b);
  clocks<<<1, 1>>>(a);
  endless<<<1, 1>>>(a, b);
}
