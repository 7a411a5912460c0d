// The expected values are worked out from the CUDA math API and the PTX manual.
#define PTX(text) ({ int result; asm("{" text ";}" : "=r"(result)); result; })

// expect wide_factors: contract
// cufix: ensures out[0] == in[0] * in[1]
__global__ void wide_factors(const int *in, int *out) { out[0] = __mul24(in[0], in[1]); }

// expect narrow_factors: proved-for-this-launch
// cufix: requires -1000 < in[0] && in[0] < 1000
// cufix: ensures out[0] == in[0] * 3
__global__ void narrow_factors(const int *in, int *out) { out[0] = __mul24(in[0], 3); }

// expect half_turn: contract
// cufix: ensures out[0] == sinf(in[0])
__global__ void half_turn(const float *in, float *out) { sincospif(in[0], out, out + 1); }

// expect library: proved-for-this-launch
// cufix: ensures forall i in 0..5: holds[i]
__global__ void library(int *holds) {
  *holds++ = __mul24(0x1800000, 2) == -0x1000000;
  *holds++ = __umul24(0x1800000, 2) == 0x1000000;
  *holds++ = __hadd(0x7fffffff, 0x7ffffffe) == 0x7ffffffe && __rhadd(-3, 0) == -1;
  *holds++ = __uhadd(~0u, 1) == 0x80000000 && __urhadd(~0u, 0) == 0x80000000;
  *holds++ = __sad(-1, 1, 5) == 7 && __usad(~0u, 1, 0) == 0xfffffffe;
}

// expect instructions: proved-for-this-launch
// cufix: ensures forall i in 0..13: holds[i]
__global__ void instructions(int *holds) {
  *holds++ = PTX("mul24.lo.s32 %0, 0x1ffffff, 5") == -5;
  *holds++ = PTX("mad24.hi.u32 %0, 0x1800000, 0x400, 1") == 0x20001;
  *holds++ = PTX("copysign.f32 %0, -1.0, 2.0") == (int)0xc0000000;
  *holds++ = PTX("cvt.s8.s32 %0, 0x180") == -128;
  *holds++ = PTX("bfe.u32 %0, 0xabcd, 0x104, 0x108") == 0xbc;
  *holds++ = PTX("bfe.s32 %0, 0xabcd, 4, 8") == -0x44 && PTX("bfe.s32 %0, -1, 4, 0") == 0;
  *holds++ = PTX("bfi.b32 %0, 0xff, 0, 0x104, 0x104") == 0xf0;
  *holds++ = PTX("add.s32 %0, 010, 0") == 8;
  *holds++ = PTX("mov.f32 %0, 0d3FF0000000000000") == 0x3f800000;
  *holds++ = PTX(".reg .b16 h; mov.b32 {_, h}, 0x12345678; cvt.u32.u16 %0, h") == 0x1234;
  *holds++ = PTX(".reg .b16 h; shl.b16 h, 1, 0x10000; cvt.u32.u16 %0, h") == 0;
  *holds++ = PTX("set.eq.u32.f16x2 %0, 0x3c003c00, 0x40003c00") == 0xffff;
  *holds++ = PTX("set.equ.u32.f32 %0, 0f7FC00000, 1.0") == -1 && PTX("set.ne.u32.f32 %0, 0f7FC00000, 1.0") == 0;
}

// A modifier or an operand with no model leaves the value unknown.
// expect third_operand: unknown
// cufix: ensures out[0] == fminf(in[0], in[1])
__global__ void third_operand(const float *in, float *out) {
  asm("min.f32 %0, %1, %2, %3;" : "=f"(out[0]) : "f"(in[0]), "f"(in[1]), "f"(in[2]));
}

// expect saturated: unknown
// cufix: ensures out[0] == in[0] + in[1]
__global__ void saturated(const float *in, float *out) { out[0] = __nvvm_add_rn_sat_f(in[0], in[1]); }

void run(int *a, int *b, float *x, float *y) {
  wide_factors<<<1, 1>>>(a, b);
  narrow_factors<<<1, 1>>>(a, b);
  half_turn<<<1, 1>>>(x, y);
  library<<<1, 1>>>(a);
  instructions<<<1, 1>>>(a);
  third_operand<<<1, 1>>>(x, y);
  saturated<<<1, 1>>>(x, y);
}
