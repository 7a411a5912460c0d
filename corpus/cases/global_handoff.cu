// Threads of one block talk through global memory.
// expect: data-race fixed
#include "case.h"

__global__ void subtract_first(int *rows, int *firsts) {
  int *row = rows + blockIdx.x * blockDim.x;
  int first = row[0];
  row[threadIdx.x] -= first;
  if (threadIdx.x == 1) firsts[blockIdx.x] = first;
}

int main() {
  int *rows = numbers(128), *firsts = zeros(2);
  subtract_first<<<2, 64>>>(rows, firsts);
  return print_hash(rows, 128);
}
