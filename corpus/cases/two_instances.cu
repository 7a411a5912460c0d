// One patch has to serve both instantiations, in a group's own spelling.
// expect: data-race fixed
#include "case.h"
#include <cooperative_groups.h>
namespace cg = cooperative_groups;

template <int SIZE, int SHIFT> __global__ void rotate(const int *in, int *out) {
  cg::thread_block block = cg::this_thread_block();
  __shared__ int ring[SIZE];
  int t = block.thread_rank();
  ring[t] = in[t];
  block.sync();
  int moved = ring[(t + SHIFT) % SIZE];
  ring[t] = moved * 2;
  block.sync();
  out[t] = ring[SIZE - 1 - t];
}

int main() {
  int *in = numbers(128), *out = zeros(128);
  rotate<64, 0><<<1, 64>>>(in, out);
  rotate<128, 33><<<1, 128>>>(out, in);
  return print_hash(in, 128);
}
