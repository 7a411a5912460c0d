// Each kernel is safe only as the host launches it, so each is clean only if its launch is found.
// flags: --only bugs

// expect: clean
__global__ void through_locals(int *out) { out[threadIdx.x % 8 + 8 * threadIdx.y] = threadIdx.x; }
__global__ void through_wrapper(int *out) { out[threadIdx.x % 16] = threadIdx.x; }
__global__ void through_macro(int *out) { out[threadIdx.x % 16] = threadIdx.x; }
__global__ void through_pointer(int *out) { out[threadIdx.x % 16] = threadIdx.x; }
__global__ void through_api(int *out, int width) { out[threadIdx.x % width] = threadIdx.x; }
__global__ void grid_follows_size(int *out, int n) { out[(blockIdx.x * 32 + threadIdx.x) % n] = threadIdx.x + blockIdx.x; }

template <int N>
__global__ void through_switch(int *out) { out[threadIdx.x % N] = threadIdx.x; }

// expect: data-race unfixed
__global__ void same_buffer_twice(const int *in, int *out) { out[blockIdx.x] = in[1 - blockIdx.x] + 1; }

#define LAUNCH(kernel, ...) kernel<<<1, 16>>>(__VA_ARGS__)

static void wrapper(int *out, int threads) { through_wrapper<<<1, threads>>>(out); }

void run(int *out, int threads, int n) {
  dim3 block(8);
  block.y = 4;
  through_locals<<<1, block>>>(out);
  wrapper(out, 16);
  LAUNCH(through_macro, out);

  void (*kernel)(int *) = through_pointer;
  kernel<<<1, 16>>>(out);

  int width = 16;
  void *arguments[] = {&out, &width};
  cudaLaunchKernel((void *)through_api, 1, 16, arguments, 0, nullptr);

  grid_follows_size<<<n / 32, 32>>>(out, n);

  switch (threads) {
    case 16: through_switch<16><<<1, threads>>>(out); break;
    case 64: through_switch<64><<<1, threads>>>(out); break;
  }
  same_buffer_twice<<<2, 1>>>(out, out);
}
