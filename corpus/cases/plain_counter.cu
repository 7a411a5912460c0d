// Needs an atomic; splitting the statement round a barrier would only hide the lost updates.
// expect: data-race unfixed
#include "case.h"

__global__ void count(int *counter) {
  *counter += 1;
}

int main() {
  int *counter = zeros(1);
  count<<<1, 64>>>(counter);
  return print_hash(counter, 1);
}
