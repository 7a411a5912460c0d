// HIP's runtime and launches as CUDA's. The names that differ only by their prefix come from the toolkit's headers.
#pragma clang system_header

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <limits>
#include <thread>
#include <utility>

// Portable code defines CUDA's names as HIP's. The macros then lead back to these.
typedef cudaError_t hipError_t;
typedef cudaEvent_t hipEvent_t;
typedef cudaStream_t hipStream_t;
constexpr cudaError_t hipSuccess = cudaSuccess;

#include <cufix_hip_names.h>

#define __HIPCC__ 1
#ifdef __CUDA_ARCH__
#define __HIP_DEVICE_COMPILE__ 1
#define __CUFIX_ON_DEVICE 1
#else
#define __CUFIX_ON_DEVICE 0
#endif

#define HIP_VERSION_MAJOR 6
#define HIP_VERSION_MINOR 4
#define HIP_VERSION_PATCH 0
#define HIP_VERSION (HIP_VERSION_MAJOR * 10000000 + HIP_VERSION_MINOR * 100000 + HIP_VERSION_PATCH)

#define __HIP_ARCH_HAS_3DGRID__ __CUFIX_ON_DEVICE
#define __HIP_ARCH_HAS_DOUBLES__ __CUFIX_ON_DEVICE
#define __HIP_ARCH_HAS_FLOAT_ATOMIC_ADD__ __CUFIX_ON_DEVICE
#define __HIP_ARCH_HAS_GLOBAL_FLOAT_ATOMIC_EXCH__ __CUFIX_ON_DEVICE
#define __HIP_ARCH_HAS_GLOBAL_INT32_ATOMICS__ __CUFIX_ON_DEVICE
#define __HIP_ARCH_HAS_GLOBAL_INT64_ATOMICS__ __CUFIX_ON_DEVICE
#define __HIP_ARCH_HAS_SHARED_FLOAT_ATOMIC_EXCH__ __CUFIX_ON_DEVICE
#define __HIP_ARCH_HAS_SHARED_INT32_ATOMICS__ __CUFIX_ON_DEVICE
#define __HIP_ARCH_HAS_SHARED_INT64_ATOMICS__ __CUFIX_ON_DEVICE
#define __HIP_ARCH_HAS_THREAD_FENCE_SYSTEM__ __CUFIX_ON_DEVICE
#define __HIP_ARCH_HAS_WARP_BALLOT__ __CUFIX_ON_DEVICE
#define __HIP_ARCH_HAS_WARP_SHUFFLE__ __CUFIX_ON_DEVICE
#define __HIP_ARCH_HAS_WARP_VOTE__ __CUFIX_ON_DEVICE

#define HIP_KERNEL_NAME(...) __VA_ARGS__
#define HIP_SYMBOL(name) name
#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];
#define HIP_DYNAMIC_SHARED_ATTRIBUTE

// The parentheses keep the commas of a `HIP_KERNEL_NAME` from parting the inner macro's arguments.
#define hipLaunchKernelGGL(kernel, ...) __cufix_launch((kernel), __VA_ARGS__)
#define __cufix_launch(kernel, grid, block, bytes, stream, ...)                                                        \
  do {                                                                                                                 \
    kernel<<<(grid), (block), (bytes), (stream)>>>(__VA_ARGS__);                                                       \
  } while (0)

#define hipThreadIdx_x threadIdx.x
#define hipThreadIdx_y threadIdx.y
#define hipThreadIdx_z threadIdx.z
#define hipBlockIdx_x blockIdx.x
#define hipBlockIdx_y blockIdx.y
#define hipBlockIdx_z blockIdx.z
#define hipBlockDim_x blockDim.x
#define hipBlockDim_y blockDim.y
#define hipBlockDim_z blockDim.z
#define hipGridDim_x gridDim.x
#define hipGridDim_y gridDim.y
#define hipGridDim_z gridDim.z

struct hipDeviceArch_t {
  unsigned hasGlobalInt32Atomics, hasGlobalFloatAtomicExch, hasSharedInt32Atomics, hasSharedFloatAtomicExch,
      hasFloatAtomicAdd, hasGlobalInt64Atomics, hasSharedInt64Atomics, hasDoubles, hasWarpVote, hasWarpBallot,
      hasWarpShuffle, hasFunnelShift, hasThreadFenceSystem, hasSyncThreadsExt, hasSurfaceFuncs, has3dGrid,
      hasDynamicParallelism;
};
struct hipDeviceProp_t : cudaDeviceProp {
  char gcnArchName[256];
  size_t maxSharedMemoryPerMultiProcessor;
  int gcnArch, clockInstructionRate, isLargeBar, asicRevision;
  hipDeviceArch_t arch;
};

typedef int hipDevice_t;
typedef void *hipDeviceptr_t;
typedef cudaDeviceAttr hipDeviceAttribute_t;
typedef cudaFuncCache hipFuncCache_t;
typedef cudaLimit hipLimit_t;
typedef cudaPointerAttributes hipPointerAttribute_t;
typedef const cudaArray *hipArray_const_t;

#define hipDeviceAttributeImageSupport ((cudaDeviceAttr)10000)
#define hipDeviceAttributeWallClockRate ((cudaDeviceAttr)10001)
#define hipDeviceAttributeMemoryBusWidth cudaDevAttrGlobalMemoryBusWidth
#define hipDeviceAttributeMultiprocessorCount cudaDevAttrMultiProcessorCount
#define hipDeviceAttributeSharedMemPerBlockOptin cudaDevAttrMaxSharedMemoryPerBlockOptin
#define hipErrorInvalidHandle cudaErrorInvalidResourceHandle
#define hipErrorNotInitialized cudaErrorInitializationError
#define hipErrorOutOfMemory cudaErrorMemoryAllocation

#define hipHostFree cudaFreeHost
#define hipHostMalloc cudaMallocHost
#define hipHostMallocDefault 0
#define hipHostMallocMapped 2
#define hipHostMallocPortable 1
#define hipHostMallocWriteCombined 4
#define hipHostMallocNumaUser 0x20000000
#define hipHostMallocCoherent 0x40000000
#define hipHostMallocNonCoherent 0x80000000

#define hipMemcpyHtoD(...) cudaMemcpy(__VA_ARGS__, cudaMemcpyHostToDevice)
#define hipMemcpyDtoH(...) cudaMemcpy(__VA_ARGS__, cudaMemcpyDeviceToHost)
#define hipMemcpyDtoD(...) cudaMemcpy(__VA_ARGS__, cudaMemcpyDeviceToDevice)
#define hipMemcpyHtoDAsync(to, from, bytes, stream) cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, stream)
#define hipMemcpyDtoHAsync(to, from, bytes, stream) cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, stream)
#define hipMemcpyDtoDAsync(to, from, bytes, stream) cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, stream)
#define hipMemsetD8 cudaMemset
#define hipMemsetD8Async cudaMemsetAsync

inline cudaError_t hipInit(unsigned) { return cudaSuccess; }
inline cudaError_t hipMemcpyWithStream(void *to, const void *from, size_t bytes, cudaMemcpyKind kind,
                                       cudaStream_t stream) {
  cudaMemcpyAsync(to, from, bytes, kind, stream);
  return cudaStreamSynchronize(stream);
}

#include <cufix_hip_platform.h>
