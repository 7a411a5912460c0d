// A condition that is negated, voted on or repeated keeps its meaning.
// flags: --only bugs

#define AT_EDGE t < 4 || t > 59

// expect: barrier-divergence fixed
__global__ void wide(const unsigned long long *masks, int *out) {
  int t = threadIdx.x;
  for (unsigned long long left = masks[t]; left; left &= left - 1) __syncthreads();
}

// expect: barrier-divergence fixed
__global__ void not_a_number(const float *in, float *out) {
  float values[2] = {in[threadIdx.x], in[threadIdx.x + 64] - 96};
  for (float v : values) {
    if (v < 0) continue;
    __syncthreads();
    out[threadIdx.x] += v;
  }
}

// expect: data-race fixed
__global__ void loose_macro(int *out) {
  __shared__ int s[64];
  int t = threadIdx.x;
  if (AT_EDGE) return;
  s[t] = t;
  out[t] = s[63 - t];
}

struct Cursor {
  int at, end;
  __device__ void skip() { at = end; }
  __device__ void step(int *s, const int *in, int *out) {
    if (at < end) {
      if (in[at] == -9999) skip();
      s[threadIdx.x] = 1;
      out[threadIdx.x] = s[39 - threadIdx.x];
    }
  }
};

// expect: data-race fixed
__global__ void changed_member(const int *in, int *out) {
  __shared__ int s[64];
  Cursor{(int)threadIdx.x, 40}.step(s, in, out);
}

void launch(unsigned long long *masks, float *in, float *sums, int *data, int *out) {
  wide<<<1, 64>>>(masks, out);
  not_a_number<<<1, 64>>>(in, sums);
  loose_macro<<<1, 64>>>(out);
  changed_member<<<1, 64>>>(data, out);
}
