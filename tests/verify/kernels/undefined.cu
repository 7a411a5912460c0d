// expect misaligned: unknown
// cufix: ensures forall i in 0..4: out[i] == in[i + 1]
__global__ void misaligned(const float *in, float *out) { *(float4 *)out = *(const float4 *)(in + 1); }

// expect stale_in_the_cache: unknown
// cufix: ensures out[1] == 1
__global__ void stale_in_the_cache(int *out) {
  out[2] = __ldg(out);
  out[0] = 1;
  out[1] = __ldg(out);
}

// expect cached_before_the_store: proved-for-every-size
// cufix: requires n <= 1000
// cufix: ensures forall i in 0..n: data[i] == old(data[i]) + 1
__global__ void cached_before_the_store(int *data, int n) {
  for (int i = threadIdx.x; i < n; i += 4) data[i] = __ldg(data + i) + 1;
}

__device__ int *cell(int at) {
  int cells[2];
  cells[at & 1] = 5;
  return cells + (at & 1);
}

// expect dangling: contract
// cufix: ensures out[0] == 5
__global__ void dangling(int *out) { out[0] = *cell(threadIdx.x); }

// expect tests_a_local: unknown
// cufix: ensures out[0] == 0
__global__ void tests_a_local(int *out) {
  int cells[2];
  out[0] = __isLocal(cells + (out[1] & 1));
}

// expect prints: unknown
// cufix: ensures out[0] == 0
__global__ void prints(int *out) { out[0] = printf("%d\n", out[1]); }

__device__ int total;

// expect given_the_variable: unknown
// cufix: ensures total == 1
__global__ void given_the_variable(int *out) {
  total = 1;
  out[0] = 2;
}

// expect specialized<1>: proved-for-this-launch
// cufix: ensures out[0] == N
template <int N> __global__ void specialized(int *out) { out[0] = N; }

// expect specialized<2>: nothing
template <> __global__ void specialized<2>(int *out) { out[0] = 0; }

void run(float *x, float *y, int *a, int n) {
  misaligned<<<1, 1>>>(x, y);
  stale_in_the_cache<<<1, 1>>>(a);
  cached_before_the_store<<<1, 4>>>(a, n);
  dangling<<<1, 1>>>(a);
  tests_a_local<<<1, 1>>>(a);
  prints<<<1, 1>>>(a);
  specialized<1><<<1, 1>>>(a);
  specialized<2><<<1, 1>>>(a);
  int *address;
  cudaGetSymbolAddress((void **)&address, total);
  given_the_variable<<<1, 1>>>(address);
}
