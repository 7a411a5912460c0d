// Multi-stage cp.async pipelines as GEMM kernels write them. A copy has not landed before its wait, even for its own thread.
// flags: --only bugs
#include <cuda_pipeline.h>

__device__ void copy16(void *to, const void *from, bool is_inside = true) {
  unsigned at = (unsigned)__cvta_generic_to_shared(to);
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(at), "l"(from), "r"(is_inside ? 16 : 0));
}
__device__ void commit() { asm volatile("cp.async.commit_group;"); }
template <int PENDING> __device__ void wait() { asm volatile("cp.async.wait_group %0;" ::"n"(PENDING)); }

template <int PENDING, bool COMMITS_EMPTY, bool DRAINS>
__device__ void sum_tiles(const float4 *in, float *out, int tiles) {
  constexpr int STAGES = 3;
  __shared__ float4 stage[STAGES][64];
  int t = threadIdx.x;
  for (int k = 0; k < STAGES - 1; ++k) {
    copy16(&stage[k][t], in + 64 * k + t, k < tiles);
    commit();
  }
  float sum = 0;
  for (int k = 0; k < tiles; ++k) {
    wait<PENDING>();
    __syncthreads();
    int next = k + STAGES - 1;
    if (COMMITS_EMPTY || next < tiles) {
      copy16(&stage[next % STAGES][t], in + 64 * next + t, next < tiles);
      commit();
    }
    sum += stage[k % STAGES][63 - t].x;
  }
  if (DRAINS) wait<0>();
  __syncthreads();
  stage[0][t].x = sum;
  __syncthreads();
  out[t] = stage[0][t ^ 1].x;
}

// expect: clean
__global__ void three_stages(const float4 *in, float *out, int tiles) { sum_tiles<1, true, true>(in, out, tiles); }

__global__ void own_slot(const int *in, int *out) {
  __shared__ int slots[2][64];
  int t = threadIdx.x, sum = 0;
  __pipeline_memcpy_async(&slots[0][t], in + t, 4);
  __pipeline_commit();
  for (int k = 0; k < 4; ++k) {
    if (k < 3) __pipeline_memcpy_async(&slots[(k + 1) % 2][t], in + 64 * (k + 1) + t, 4);
    __pipeline_commit();
    __pipeline_wait_prior(1);
    sum += slots[k % 2][t];
  }
  out[t] = sum;
}

__global__ void cleared_first(const float4 *in, float *out) {
  __shared__ float4 row[64];
  int t = threadIdx.x;
  row[t] = make_float4(0, 0, 0, 0);
  if (t < 40) copy16(row + t, in + t);
  asm volatile("cp.async.wait_all;");
  out[t] = row[t].y;
}

// The last prefetch reads a row that is then overwritten, but nothing ever waits for it.
__global__ void in_place(float4 *data) {
  __shared__ float4 stage[2][64];
  int t = threadIdx.x;
  copy16(&stage[0][t], data + t);
  commit();
  for (int k = 0; k < 3; ++k) {
    copy16(&stage[(k + 1) % 2][t], data + 64 * min(k + 1, 2) + t);
    commit();
    wait<1>();
    data[64 * k + t].x = stage[k % 2][t].y + 1;
  }
}

// expect: data-race unfixed
__global__ void one_wait_short(const float4 *in, float *out, int tiles) { sum_tiles<2, true, true>(in, out, tiles); }
__global__ void no_empty_groups(const float4 *in, float *out, int tiles) { sum_tiles<1, false, true>(in, out, tiles); }

// expect: data-race fixed
__global__ void not_drained(const float4 *in, float *out, int tiles) { sum_tiles<1, true, false>(in, out, tiles); }

__global__ void not_committed(const float4 *in, float *out) {
  __shared__ float4 row[64];
  copy16(row + threadIdx.x, in + threadIdx.x);
  wait<0>();
  out[threadIdx.x] = row[threadIdx.x].x;
}

__global__ void two_copies(const float4 *old, const float4 *in, float *out) {
  __shared__ float4 row[64];
  int t = threadIdx.x;
  copy16(row + t, old + 64 + t);
  commit();
  copy16(row + t, in + t);
  commit();
  wait<0>();
  out[t] = row[t].x;
}

__global__ void own_source(float4 *data, float *out) {
  __shared__ float4 row[64];
  int t = threadIdx.x;
  copy16(row + t, data + t);
  commit();
  data[t].z = -1;
  wait<0>();
  out[t] = row[t].z;
}

// expect: data-race fixed
__global__ void source_after_wait(float4 *data, float *out) {
  __shared__ float4 row[64];
  int t = threadIdx.x;
  copy16(row + t, data + t);
  commit();
  __syncthreads();
  wait<0>();
  data[63 - t].z = -1;
  out[t] = row[t].z;
}

void run(float4 *a, float4 *b, float *c, int *d, int *e) {
  three_stages<<<1, 64>>>(a, c, 5);
  own_slot<<<1, 64>>>(d, e);
  cleared_first<<<1, 64>>>(a, c);
  in_place<<<1, 64>>>(a);
  one_wait_short<<<1, 64>>>(a, c, 5);
  no_empty_groups<<<1, 64>>>(a, c, 5);
  not_drained<<<1, 64>>>(a, c, 5);
  not_committed<<<1, 64>>>(a, c);
  two_copies<<<1, 64>>>(a, b, c);
  own_source<<<1, 64>>>(a, c);
  source_after_wait<<<1, 64>>>(a, c);
}
