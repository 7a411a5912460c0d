// HIP on an AMD GPU. From here on the code sees hipcc's macros, and none of nvcc's.
#pragma clang system_header

#ifndef __HIP_PLATFORM_AMD__
#define __HIP_PLATFORM_AMD__ 1
#endif
#define __HIP__ 1
#define __AMDGCN_WAVEFRONT_SIZE __CUFIX_LANES
#define __AMDGCN_WAVEFRONT_SIZE__ __CUFIX_LANES
#if __CUFIX_ON_DEVICE
#define __AMDGCN__ 1
#define __AMDGPU__ 1
#endif
// Keeps `namespace cub = hipcub;` legal.
#define CUB_WRAPPED_NAMESPACE __cufix_nvidia

#include <cufix_hip_atomics.h>
#include <cufix_hip_lane.h>
#include <cufix_hip_vectors.h>
#include <cufix_hip_wavefront.h>

#include <cufix_hip_builtins.h>
#include <cufix_hip_undefine.h>
