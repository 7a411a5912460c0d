// A `.cu` file is HIP once it includes a header of HIP's. It then sees hipcc's macros and none of nvcc's.
// flags: -D USE_ROCM
#ifdef USE_ROCM
#include <hip/hip_bfloat16.h>
#include <hip/hip_complex.h>
#include <hip/hip_fp16.h>
#include <hip/hip_fp8.h>
#include <hip/hip_runtime.h>
#define cudaStream_t hipStream_t
#define cudaGetDeviceProperties hipGetDeviceProperties
#define cudaStreamNonBlocking hipStreamNonBlocking
#define cudaDeviceProp hipDeviceProp_t
#endif

#if defined(__CUDA_ARCH__) || defined(__CUDACC__) || defined(__NVCC__) || !defined(__HIP_PLATFORM_AMD__)
#error the wrong platform
#endif
#if __HIP_DEVICE_COMPILE__ && !(__gfx90a__ && __GFX9__ && __AMDGCN_WAVEFRONT_SIZE__ == 64)
#error the wrong architecture
#endif

// expect: clean
__global__ void types(__half *halves, __hip_bfloat162 *new_floats, hip_bfloat16 *old_floats, float4 *vectors,
                      hipFloatComplex *numbers) {
  const int t = threadIdx.x;
  if (__bitextract_u32(t, 4, 4) != t / 16 % 16) halves[0] = t;
  halves[t] = __hadd(halves[t], __float2half(1));
  new_floats[t] = __float2bfloat162_rn(float(__hip_fp8_e4m3(1.0f)));
  old_floats[t] += hip_bfloat16(1.0f);
  vectors[t] += 2 * vectors[t] - vectors[t] / make_float4(1, 2, 3, 4);
  numbers[t] = hipCmulf(numbers[t], make_hipFloatComplex(0, 1));
}

// The host asks for the warp size, so the block has two wavefronts and not one.
// expect: data-race fixed
__global__ void mirror(int *data) {
  __shared__ int staged[128];
  staged[threadIdx.x] = data[threadIdx.x];
  data[threadIdx.x] = staged[blockDim.x - 1 - threadIdx.x];
}

void run(int *data, hipStream_t stream) {
  hipStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  cudaDeviceProp device;
  cudaGetDeviceProperties(&device, 0);
  mirror<<<1, 2 * device.warpSize, 0, stream>>>(data);
}
