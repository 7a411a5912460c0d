__device__ inline int exchange(int *s, int value, int other) {
  s[threadIdx.x] = value;
  return s[other];
}

__device__ inline int mirror(int *s, int value) {
  s[threadIdx.x] = value;
  return s[63 - threadIdx.x];
}
