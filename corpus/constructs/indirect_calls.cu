// Function pointers, virtual calls, recursion and lambdas decide which slot a thread reads.
// flags: --only bugs --block 64 --grid 1
__device__ int same(int t) { return t; }
__device__ int mirrored(int t) { return 63 - t; }
__device__ int (*const choices[])(int) = {same, mirrored};

struct Picker {
  __device__ virtual int pick(int t) const { return t; }
};
struct Mirror : Picker {
  __device__ int pick(int t) const override { return 63 - t; }
};

__device__ int count_down(int n) { return n == 0 ? 0 : 1 + count_down(n - 1); }

template <class Pick>
__device__ int exchange(Pick pick) {
  __shared__ int slots[64];
  slots[threadIdx.x] = threadIdx.x;
  return slots[pick(threadIdx.x)];
}

// expect: clean
__global__ void pointer_to_own(int *out) { out[threadIdx.x] = exchange([](int t) { return choices[t / 64](t); }); }

__global__ void virtual_to_own(int *out) {
  Picker plain;
  const Picker &picker = plain;
  out[threadIdx.x] = exchange([&](int t) { return picker.pick(t); });
}

__global__ void recursion_to_own(int *out) { out[threadIdx.x] = exchange([](int t) { return t / 8 * 8 + count_down(t % 8); }); }

// expect: data-race fixed
__global__ void pointer_to_other(int *out, bool flip) {
  out[threadIdx.x] = exchange([=](int t) { return choices[flip](t); });
}

__global__ void virtual_to_other(int *out) {
  Mirror mirror;
  const Picker &picker = mirror;
  out[threadIdx.x] = exchange([&](int t) { return picker.pick(t); });
}

__global__ void recursion_to_other(int *out) { out[threadIdx.x] = exchange([](int t) { return 32 + count_down(t % 8); }); }
