// A macro can use a name, or hold statements, that the text of the function does not show.

#define SCALED(x) ((x) * scale)
#define NEAR(x) ((x) + neighbor)
#define STEP(i) s[t] += s[t ^ 1]; total += i

__constant__ int neighbor;

// expect: data-race unfixed
__global__ void shadowed(const int *in, int *out, int scale) {
  __shared__ int s[64];
  int t = threadIdx.x;
  if (t < 40) {
    int scale = in[t];
    s[t] = t;
    out[t] = SCALED(s[39 - t]);
  }
}

// expect: data-race fixed
__global__ void taken_name(int *data) {
  data[threadIdx.x] += data[threadIdx.x ^ 1];
  data[threadIdx.x + 64] = NEAR(1);
}

// expect: data-race unfixed
__global__ void two_statements(int *s) {
  int t = threadIdx.x, total = 0, i;
  for (i = 0; i < 2; ++i) STEP(i);
  s[t + 64] = total;
}

void launch(const int *in, int *out, int scale) {
  shadowed<<<1, 64>>>(in, out, scale);
  taken_name<<<1, 64>>>(out);
  two_statements<<<1, 64>>>(out);
}
