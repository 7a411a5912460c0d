// No walk at random meets the host's conditions, so the solver supplies the first launch.

// expect: data-race fixed
__global__ void mirror(int *data, int a, int b) {
  __shared__ int staged[64];
  staged[threadIdx.x] = data[threadIdx.x] + a - b;
  data[threadIdx.x] = staged[63 - threadIdx.x];
}

void run(int *data, int a, int b, int c) {
  if (a > 0 && b > 0 && a < 9000 && 7 * a + 13 * b == 30011 && 3 * c - a == 1777) mirror<<<1, 64>>>(data, a, b);
}
