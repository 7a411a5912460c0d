// The order of two arms says nothing. Memory with no old value has to be written first.

// expect: data-race fixed
__global__ void exchange(const int *in, int *out) {
  __shared__ int mail[64];
  int t = threadIdx.x;
  if (t < 32) {
    mail[t] = in[t];
    out[t] = mail[t + 32];
  } else {
    mail[t] = -in[t];
    out[t] = mail[t - 32];
  }
}

// expect: data-race unfixed
__global__ void old_or_new(int *data) {
  int t = threadIdx.x;
  if (t >= 32) {
    data[t] = data[t - 32];
  } else {
    data[t] = 1;
  }
}

// expect: data-race unfixed
__global__ void two_branches(const int *in, int *out) {
  __shared__ int mail[32];
  int t = threadIdx.x;
  if (t >= 32) out[t] = mail[t - 32];
  if (t < 32) mail[t] = in[t];
}

void launch(const int *in, int *out) {
  exchange<<<1, 64>>>(in, out);
  old_or_new<<<1, 64>>>(out);
  two_branches<<<1, 64>>>(in, out);
}
