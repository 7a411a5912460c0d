// The offsets are constants, but the data choose which are stored. Callers mark no two neighbours otherwise.
// flags: --only bugs

// expect: input-dependent-race
__global__ void shift_marked(const int *marks, int *out) {
  __shared__ int offsets[64], slots[65];
  int t = threadIdx.x;
  offsets[t] = 0;
  if (marks[t] > 500) offsets[t] = 1;
  slots[t + offsets[t]] = t;
  __syncthreads();
  out[t] = slots[t];
}

void launch(const int *marks, int *out) { shift_marked<<<1, 64>>>(marks, out); }
