// A cut ends a scope early, so what lives in that scope has to be lifted, or the cut refused.

struct Publish {
  int *flag;
  __device__ Publish(int *flag) : flag(flag) {}
  __device__ ~Publish() { atomicAdd(flag, 1); }
};

struct Span {
  const int *first;
};

// expect: data-race unfixed
__global__ void destructor(int *out, int *done) {
  __shared__ int s[64];
  int t = threadIdx.x;
  if (t < 40) {
    Publish when_done(done);
    s[t] = t;
    out[t] = s[39 - t];
  }
}

// expect: data-race unfixed
__global__ void kept_array(const int *in, int *out) {
  __shared__ int s[64];
  int t = threadIdx.x;
  if (t < 40) {
    int taps[2] = {in[t], 3};
    Span span = {taps};
    s[t] = t;
    out[t] = span.first[0] * s[39 - t];
  }
}

// expect: data-race fixed
__global__ void kept_scalar(const int *in, int *out, int parts) {
  __shared__ int s[64];
  int t = threadIdx.x;
  if (t < 40 && parts != 0) {
    int tap = in[t];
    Span span = {&tap};
    int share = 1000 / parts;
    s[t] = t;
    out[t] = span.first[0] * s[39 - t] + share;
  }
}

void launch(const int *in, int *out, int *done, int parts) {
  destructor<<<1, 64>>>(out, done);
  kept_array<<<1, 64>>>(in, out);
  kept_scalar<<<1, 64>>>(in, out, parts);
}
