// Streams race as in CUDA, and the wait that mends it has HIP's names.
#include <hip/hip_runtime.h>

#define CHECK(call) do { if ((call) != hipSuccess) abort(); } while (0)

// expect: clean
__global__ void fill(int *data) { data[threadIdx.x] = 1; }

// expect: stream-race fixed
__global__ void twice(int *data) { data[threadIdx.x] *= 2; }

int main() {
  int *data;
  hipStream_t first, second;
  CHECK(hipMalloc(&data, 64 * sizeof(int)));
  CHECK(hipStreamCreate(&first));
  CHECK(hipStreamCreate(&second));
  hipLaunchKernelGGL(fill, 1, 64, 0, first, data);
  hipLaunchKernelGGL(twice, 1, 64, 0, second, data);
  CHECK(hipDeviceSynchronize());
}
