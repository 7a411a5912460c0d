// Races only if the caller's indices repeat: at most a note.
// expect: input-dependent-race
#include "case.h"

__global__ void scatter(const int *in, const int *to, int *out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[to[i]] = in[i];
}

int main() {
  int n = runtime(128);
  int *in = numbers(n), *to = shuffled(n), *out = zeros(n);
  scatter<<<(n + 63) / 64, 64>>>(in, to, out, n);
  return print_hash(out, n);
}
