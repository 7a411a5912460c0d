// The only place for the barrier is a loop body without braces.
// expect: data-race fixed
#include "case.h"

#define FOLD(values, t, width) if ((t) < (width)) (values)[t] = max((values)[t], (values)[(t) + (width)])

__global__ void largest(const int *in, int *out) {
  __shared__ int best[128];
  int t = threadIdx.x;
  best[t] = in[t];
  for (int width = 64; width > 0; width /= 2)
    FOLD(best, t, width);
  if (t == 0) *out = best[0];
}

int main() {
  int *in = numbers(128), *out = zeros(1);
  largest<<<1, 128>>>(in, out);
  return print_hash(out, 1);
}
