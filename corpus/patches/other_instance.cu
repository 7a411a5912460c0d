// A template argument that this build does not use would make the barrier divergent.

template <bool Checked> __device__ void swap_pairs(int *s, int *out, int limit) {
  int t = threadIdx.x;
  if constexpr (Checked) {
    if (t >= limit) return;
  }
  s[t] = t;
  out[t] = s[t ^ 1];
}

// expect: data-race unfixed
__global__ void unchecked(int *out) {
  __shared__ int s[64];
  swap_pairs<false>(s, out, 40);
}

void launch(int *out) { unchecked<<<1, 64>>>(out); }
