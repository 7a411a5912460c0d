// The host takes any degree, and the kernel was written for one. Too low a degree overruns the buffer.
// flags: --only bugs

// expect: input-dependent-race
__global__ void two_planes(float *out, int plane) {
  out[threadIdx.x] = 1;
  out[plane + threadIdx.x] = 2;
}

void launch(int degree) {
  float *out;
  int plane = 8 * (degree % 12);
  cudaMalloc(&out, 2 * plane * sizeof(float));
  two_planes<<<1, 64>>>(out, plane);
}
