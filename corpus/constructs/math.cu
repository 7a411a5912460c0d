// The math library gives real values: an index that is computed through it decides whether threads collide.
// flags: --only bugs --block 64 --grid 1

// expect: clean
__global__ void exact_functions(float *out) {
  float t = threadIdx.x;
  int slot = (int)rintf(sqrtf(t * t)) + (int)floorf(0.5f) + (int)fminf(0.f, fabsf(t)) + __float2int_rz(log2f(1.f));
  out[slot] = expf(t) + __expf(t) + tanhf(t) + rsqrtf(t + 1) + erff(t) + powf(t, 2.f) + fmaf(t, t, t) + sin((double)t);
}

__global__ void results_through_pointers(float *out) {
  float sine, cosine, whole;
  int exponent;
  sincosf(threadIdx.x, &sine, &cosine);
  float fraction = modff(threadIdx.x + 0.25f, &whole) + frexpf(sine, &exponent);
  out[(int)whole] = cosine + fraction + exponent + __fdividef(sine, 2.f) + __saturatef(sine);
}

__global__ void bit_functions(int *out) {
  unsigned t = threadIdx.x;
  out[__brev(t) >> 26] = __popc(t) + __clz(t) + __ffs(t) + __umulhi(t, t) + __byte_perm(t, t, 0x0123) + __mul24(t, t) +
                         __funnelshift_l(t, t, 3) + __dp4a((int)t, 1, 0) + __vadd4(t, t) + __sad(t, 1, 0);
}

// expect: data-race
__global__ void rounded_together(float *out) { out[(int)sqrtf(threadIdx.x)] = threadIdx.x; }
