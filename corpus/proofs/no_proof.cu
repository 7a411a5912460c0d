// No run shows a race in these, and none of them may be called proved.
// flags: --only bugs
#include <cassert>

// Several blocks run on one multiprocessor.
// expect: tested
__global__ void per_multiprocessor(int *counts) {
  unsigned sm;
  asm("mov.u32 %0, %%smid;" : "=r"(sm));
  if (threadIdx.x == 0) counts[sm] += 1;
}

__global__ void mixes_widths(int *counts) {
  if (threadIdx.x % 2) atomicAdd(counts + 1, 1);
  else atomicAdd((unsigned long long *)counts, 1ull);
}

// The host may raise the flag between two threads' loads.
__global__ void polls_the_host(volatile int *stop) {
  if (!*stop) __syncthreads();
}

__global__ void overflows_a_signed_index(char *out) {
  int block = blockIdx.x, thread = threadIdx.x;
  out[block * 1024 + thread] = 1;
}

// cufix: requires blockDim.x <= 64
__global__ void launched_against_its_requires(int *out) { out[threadIdx.x % 64] = threadIdx.x; }

// cufix: requires step > 0
__global__ void launched_with_a_bad_default(int *out, int step) { out[(long)threadIdx.x * step] = 1; }

__global__ void given_no_work(int *data, int rows) {
  __shared__ int s[64];
  for (int row = 0; row < rows; ++row) {
    s[threadIdx.x] = data[row];
    data[64 + threadIdx.x] = s[63 - threadIdx.x];
  }
}

__global__ void refuses_all_work(int *data, int rows) {
  for (int row = 0; row < rows; ++row) {
    assert(false);
    data[0] = threadIdx.x;
  }
}

__global__ void wraps_in_a_long_loop(char *out, size_t rows) {
  for (unsigned i = threadIdx.x, row = 0; row < rows; i += 1000, row++) out[i] = 1;
}

// The host chooses the block's height, and the kernel does not look at it.
__global__ void ignores_an_axis(int *out) { out[threadIdx.x] += 1; }

// No launch is in sight, and a block of 512 races.
__global__ void fits_the_guessed_block(int *data) {
  __shared__ int s[256];
  s[threadIdx.x % 256] = data[threadIdx.x];
  __syncthreads();
  data[threadIdx.x] = s[255 - threadIdx.x % 256];
}

// The launch is sure to wrap the index, and the solver finds the two blocks that meet.
// expect: data-race
__global__ void wraps_its_index(char *out, unsigned pitch) { out[blockIdx.x * pitch + threadIdx.x] = blockIdx.x >> 8; }

void run(int *a, char *bytes, int n) {
  per_multiprocessor<<<1024, 64>>>(a);
  mixes_widths<<<1, 64>>>(a);
  polls_the_host<<<1, 64>>>(a);
  overflows_a_signed_index<<<3 << 20, 1024>>>(bytes);
  launched_against_its_requires<<<1, 64>>>(a);
  launched_against_its_requires<<<1, 128>>>(a);
  wraps_in_a_long_loop<<<1, 1000>>>(bytes, 5 << 20);
  ignores_an_axis<<<1, dim3(32, n)>>>(a);
  launched_with_a_bad_default<<<1, 64>>>(a, n > 8 ? n : 0);
  given_no_work<<<1, 64>>>(a, 0);
  refuses_all_work<<<1, 64>>>(a, n);
  wraps_its_index<<<n > 1 ? 8192 : 12288, 64>>>(bytes, 1 << 20);
}
