// With no launch in sight, a block that overfills a named barrier is a wrong guess.
// flags: --only bugs

// expect: clean
__global__ void one_pair(int *out) {
  __shared__ int slots[256];
  int t = threadIdx.x;
  slots[t] = t;
  asm volatile("bar.sync 1, 64;" ::: "memory");
  out[blockIdx.x * 256 + t] = slots[t ^ 32];
}
