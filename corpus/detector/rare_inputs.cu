// flags: --only bugs

// The loop goes round twice only for more rows than a grid can have.
// expect: data-race fixed
__global__ void capped_grid(const float *in, float *out, int rows) {
  __shared__ float row_sum;
  for (int row = blockIdx.y; row < rows; row += gridDim.y) {
    if (threadIdx.x == 0) row_sum = in[row];
    __syncthreads();
    out[(size_t)row * 64 + threadIdx.x] = row_sum;
  }
}

// Offsets that overlap make blocks meet too, which must not keep the race within a block from being mended.
// expect: data-race fixed, input-dependent-race
__global__ void ragged_rows(const int *starts, int *items, int *out) {
  int start = starts[blockIdx.x];
  if (threadIdx.x == 0) items[start] = blockIdx.x + 7;
  out[blockIdx.x * 64 + threadIdx.x] = items[start];
}

void launch(const float *in, float *out, int *starts, int *items, int *sums, int rows) {
  capped_grid<<<dim3(1, min(rows, 65535)), 64>>>(in, out, rows);
  ragged_rows<<<rows, 64>>>(starts, items, sums);
}
