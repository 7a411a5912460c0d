// Each kernel races only if its two pointers are equal.
// flags: --only bugs

#include <utility>

// expect: data-race fixed
__global__ void by_choice(const int *in, int *out) { out[threadIdx.x] = in[63 - threadIdx.x]; }

__global__ void in_second_round(const int *in, int *out) { out[threadIdx.x] = in[63 - threadIdx.x]; }

__global__ void after_swap(const int *in, int *out) { out[threadIdx.x] = in[63 - threadIdx.x]; }

// expect: proved
__global__ void opposite_choices(const int *in, int *out) { out[threadIdx.x] = in[63 - threadIdx.x]; }

__global__ void double_buffer(const int *in, int *out) { out[threadIdx.x] = in[63 - threadIdx.x]; }

__global__ void only_if_distinct(const int *in, int *out) { out[threadIdx.x] = in[63 - threadIdx.x]; }

int main(int argc, char **) {
  int *a, *b;
  cudaMalloc(&a, 256);
  cudaMalloc(&b, 256);
  by_choice<<<1, 64>>>(a, argc > 1 ? a : b);
  opposite_choices<<<1, 64>>>(argc > 1 ? a : b, argc > 1 ? b : a);

  int *in = a, *out = b;
  for (int round = 0; round < 2; round++, in = out) in_second_round<<<1, 64>>>(in, out);

  in = a;
  for (int round = 0; round < argc; round++) {
    double_buffer<<<1, 64>>>(in, out);
    std::swap(in, out);
  }
  after_swap<<<1, 64>>>(in, a);
  if (in != a) only_if_distinct<<<1, 64>>>(in, a);
}
