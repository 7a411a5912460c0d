// Threads that used to skip some code now run its header, or wait behind it.

// expect: data-race fixed
__global__ void endless_for_nobody(int *out, int n, int stride) {
  __shared__ int s[64];
  int t = threadIdx.x;
  if (t < stride && t < 40) {
    for (int i = 0; i < n; i += stride) {
      s[t] = i;
      out[t] += s[t / 2];
    }
  }
}

// expect: data-race fixed
__global__ void lanes_that_exit(int *out) {
  __shared__ int s[64];
  int t = threadIdx.x;
  if (t >= 40) return;
  s[t] = __ballot_sync(0xffffffff, out[t] > 0);
  out[t] = s[39 - t];
}

// expect: data-race fixed
__global__ void vote_behind_return(int *out) {
  __shared__ int s[64];
  int t = threadIdx.x;
  s[t] = t;
  if (t % 7 == 2) return;
  for (int i = 0; i < t % 3; ++i) s[t] ^= s[(t + 7) % 64];
  out[t] = s[t];
}

void launch(int *out, int n, int stride) {
  vote_behind_return<<<1, 64>>>(out);
  if (n <= 64) endless_for_nobody<<<1, 64>>>(out, n, stride);
  lanes_that_exit<<<1, 64>>>(out);
}
