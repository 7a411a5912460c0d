// Two arrays that move together need one barrier between their reads and their writes, not one each.
// flags: --only bugs

// expect: data-race fixed
__global__ void arg_max(const float *in, int *out) {
  __shared__ float best[64];
  __shared__ int best_at[64];
  int t = threadIdx.x;
  best[t] = in[t];
  best_at[t] = t;
  for (int step = 1; step < 64; step *= 2) {
    __syncthreads();
    if (t + step < 64 && best[t] < best[t + step]) {
      best[t] = best[t + step];  // the value
      best_at[t] = best_at[t + step];
    }
  }
  if (t == 0) *out = best_at[0];
}

// The second statement reads what the first wrote, and must stay behind it.
// expect: data-race fixed
__global__ void chained(int *out) {
  __shared__ int sums[64], totals[64];
  int t = threadIdx.x;
  sums[t] = totals[t] = out[t];
  __syncthreads();
  sums[t] = sums[63 - t] + 1;
  totals[t] = totals[63 - t] + sums[t];
  out[t] = totals[t];
}

void launch(const float *in, int *out) {
  arg_max<<<1, 64>>>(in, out);
  chained<<<1, 64>>>(out);
}
