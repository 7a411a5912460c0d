// One round outlasts a short run, so the smallest depth gets a long one.
// flags: --only bugs

// expect: clean
__global__ void churn(const unsigned *in, unsigned *out, int depth) {
  unsigned state = 0;
  for (int at = 0; at != depth; at += 8) {
    state += in[at + threadIdx.x];
    for (int k = 0; k < 12000; ++k) state = (state ^ state >> 3) * 5 + 1;
  }
  out[threadIdx.x] = state;
}

void launch(const unsigned *in, unsigned *out) { churn<<<1, 1024>>>(in, out, 4096); }
