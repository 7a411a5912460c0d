// The read and the write are in one statement.
// expect: data-race fixed
#include "case.h"

__global__ void shift_left(int *data) {
  int t = threadIdx.x;
  data[t] = data[(t + 1) % 64] + 1;
}

int main() {
  int *data = numbers(64);
  shift_left<<<1, 64>>>(data);
  return print_hash(data, 64);
}
