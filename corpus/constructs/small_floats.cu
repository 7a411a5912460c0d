// half, bfloat16 and fp8 values reach the compiler as inline PTX. Races on them are exact to the byte.
// flags: --only bugs --block 64 --grid 1
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

// expect: clean
__global__ void halves(const half *in, half *out, half2 *pairs) {
  int t = threadIdx.x;
  half x = __hfma(in[t], in[t], __float2half(1.f));
  out[__half2int_rn(__int2half_rn(t))] = __hgt(x, in[t]) ? hexp(x) : __hmax(x, hsqrt(x));
  pairs[t] = __hadd2(__halves2half2(x, x), __shfl_xor_sync(~0u, pairs[t], 1));
}

__global__ void brain_floats(const nv_bfloat16 *in, nv_bfloat162 *out, nv_bfloat16 *total) {
  int t = threadIdx.x;
  nv_bfloat16 x = in[t] * in[t] + __float2bfloat16(0.5f);
  out[(int)__bfloat162float(__float2bfloat16((float)t))] = __hmul2(__bfloat162bfloat162(x), __floats2bfloat162_rn(1, 2));
  atomicAdd(total, x);
}

__global__ void eight_bits(const float *in, __nv_fp8_e4m3 *out, float *back) {
  int t = threadIdx.x;
  out[t] = __nv_fp8_e4m3(in[t]);
  back[t] = float(out[t]) + float(__nv_fp8_e5m2(in[t]));
}

__global__ void atomic_halves(half *total, half2 *pair) {
  atomicAdd(total, __float2half(1.f));
  atomicAdd(pair, __floats2half2_rn(1, 2));
}

// expect: data-race fixed
__global__ void pair_covers_neighbour(const half *in, half2 *out) {
  __shared__ __align__(4) half staged[64];
  int t = threadIdx.x;
  staged[t] = in[t];
  out[t] = reinterpret_cast<half2 *>(staged)[31 - t / 2];
}
