// Each barrier is idle in a block of one thread, and the host code first sets that size. Then its address escapes.

#include <cstring>

#define MIRROR                                                                                                         \
  __shared__ int slots[1024];                                                                                          \
  slots[threadIdx.x] = threadIdx.x

// expect: clean
__global__ void after_range_for(int *out) {
  MIRROR;
  __syncthreads();
  out[threadIdx.x] = slots[blockDim.x - 1 - threadIdx.x];
}

__global__ void after_option_table(int *out) {
  MIRROR;
  __syncthreads();
  out[threadIdx.x] = slots[blockDim.x - 1 - threadIdx.x];
}

__global__ void after_callback(int *out) {
  MIRROR;
  __syncthreads();
  out[threadIdx.x] = slots[blockDim.x - 1 - threadIdx.x];
}

__global__ void after_other_file(int *out) {
  MIRROR;
  __syncthreads();
  out[threadIdx.x] = slots[blockDim.x - 1 - threadIdx.x];
}

struct Option {
  const char *name;
  int *value;
};

int exported;
static int called_back = 1;
static void on_size(int size) { called_back = size; }
void parse(void (*)(int));
extern "C" void customize();

int main(int, char **argv) {
  int *out, shape[2] = {1, 1}, verbose = 0, threads = 1;
  cudaMalloc(&out, 4096);

  for (int &extent : shape) extent *= 8;
  after_range_for<<<1, shape[1]>>>(out);

  Option options[] = {{"-v", &verbose}, {"-t", &threads}};
  for (Option &option : options)
    if (!strcmp(argv[1], option.name)) *option.value = atoi(argv[2]);
  after_option_table<<<1, threads>>>(out);

  parse(on_size);
  after_callback<<<1, called_back>>>(out);

  exported = 1;
  customize();
  after_other_file<<<1, exported>>>(out);
}
