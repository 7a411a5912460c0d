// No barrier goes where the text of another build would make it divergent. Other inactive text is no obstacle.

// expect: data-race unfixed
__global__ void guarded(int *out, int n) {
  __shared__ int s[64];
  int t = threadIdx.x;
#ifdef CHECK_BOUNDS
  if (t < n)
#endif
  {
    s[t] = t;
    out[t] = s[63 - t];
  }
}

// expect: data-race unfixed
__global__ void other_bound(int *out, int n) {
  __shared__ int s[64];
  int t = threadIdx.x;
#ifdef RAGGED
  int limit = n - t;
#else
  int limit = n;
#endif
  if (limit > 0) {
    s[t] = t;
    out[t] = s[63 - t];
  }
}

// expect: data-race fixed
__global__ void traced(int *out, int n) {
  __shared__ int s[64];
  int t = threadIdx.x;
#ifdef TRACE
  if (t == 0) printf("%d\n", n);
#endif
#ifdef SKIP_EMPTY
  if (n > 0)
#endif
  {
    s[t] = t;
    out[t] = s[63 - t];
  }
}

void launch(int *out, int n) {
  guarded<<<1, 64>>>(out, n);
  other_bound<<<1, 64>>>(out, n);
  traced<<<1, 64>>>(out, n);
}
