// The macros that nvcc defines by itself and for its flags, on an architecture that clang lacks.
// flags: --only bugs -- -gencode arch=compute_121a,code=sm_121a -rdc=true -DFIRST=1,WAITS=1
#include <cuda/atomic>

#if !defined(__NVCC__) || !defined(__CUDACC_RDC__) || __CUDA_ARCH_LIST__ != 1210
#error "this is not nvcc"
#endif
#if defined(__CUDA_ARCH__) && (__CUDA_ARCH__ != 1210 || __CUDA_ARCH_SPECIFIC__ != 1210 || !__CUDA_ARCH_FEAT_SM121_ALL)
#error "this is not sm_121a"
#endif

// expect: proved
__global__ void mirror(int *data) {
  __shared__ int slots[64];
  slots[threadIdx.x] = data[threadIdx.x];
#if WAITS
  __syncthreads();
#endif
  data[threadIdx.x] = slots[63 - threadIdx.x];
}

// expect: clean
__global__ void count(int *total) { cuda::atomic_ref<int, cuda::thread_scope_device>(*total).fetch_add(1); }

void run(int *data) {
  mirror<<<1, 64>>>(data);
  count<<<2, 64>>>(data);
}
