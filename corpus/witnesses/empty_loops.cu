// Only a loop that never runs leaves the two accesses without a barrier between them.

// A caller asks each block for at least one pick.
// expect: input-dependent-race
__global__ void pick(int *done, const int *picks, int *out) {
  int was_done = done[blockIdx.x];
  for (int round = 0; round < picks[blockIdx.x]; round++) {
    out[blockIdx.x * 64 + threadIdx.x] += was_done;
    __syncthreads();
  }
  if (threadIdx.x == 0) done[blockIdx.x] = was_done + 1;
}

// A sparse matrix may well have an empty row.
// expect: data-race fixed
__global__ void walk_row(int *done, const int *starts, int *out) {
  int was_done = done[blockIdx.x];
  for (int at = starts[blockIdx.x]; at < starts[blockIdx.x + 1]; at++) {
    out[blockIdx.x * 64 + threadIdx.x] += was_done;
    __syncthreads();
  }
  if (threadIdx.x == 0) done[blockIdx.x] = was_done + 1;
}

void run(int *done, const int *table, int *out) {
  pick<<<2, 64>>>(done, table, out);
  walk_row<<<2, 64>>>(done, table, out);
}
