// Hand-written PTX, with shared addresses passed as 32-bit integers.
// flags: --only bugs

__device__ unsigned shared_address(const void *pointer) { return __cvta_generic_to_shared(pointer); }

// A wait covers only the thread's own copies, and the other warp's rows are read too.
// expect: data-race fixed
__global__ void product(const uint4 *in, float4 *out) {
  __shared__ uint4 rows[64];
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(rows + threadIdx.x)), "l"(in + threadIdx.x));
  asm volatile("cp.async.commit_group;");
  asm volatile("cp.async.wait_group 0;");
  unsigned a, b, c, d;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(a), "=r"(b), "=r"(c), "=r"(d)
               : "r"(shared_address(rows + 63 - threadIdx.x)));
  float4 sum = {};
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%4, %5}, {%0, %1, %2, %3};"
               : "+f"(sum.x), "+f"(sum.y), "+f"(sum.z), "+f"(sum.w)
               : "r"(a), "r"(b), "r"(c), "r"(d));
  out[threadIdx.x] = sum;
}

// expect: incomplete
__global__ void other_gpus() { asm volatile("multimem.st.global.u32 [%0], 1;" ::"l"(0L)); }

void launch(const uint4 *in, float4 *out) {
  product<<<1, 64>>>(in, out);
  other_gpus<<<1, 128>>>();
}
