#define INDEX (int)(blockIdx.x * blockDim.x + threadIdx.x)

// expect stores_far_out: out-of-bounds
// cufix: ensures forall i in 0..4: out[i] == in[i]
__global__ void stores_far_out(const int *in, int *out) {
  out[INDEX] = in[INDEX];
  if (in[INDEX] == 77) out[INDEX + 1000] = 0;
}

// expect stores_before_the_start: unknown
// cufix: ensures forall i in 0..3: out[i] == 1
__global__ void stores_before_the_start(int *out) { out[INDEX - 1] = 1; }

// expect overruns_for_one_size: unknown
// cufix: requires n <= 100000
// cufix: ensures forall i in 0..n: out[i] == 1
__global__ void overruns_for_one_size(int *out, int n) {
  if (INDEX < n || INDEX == 77777) out[INDEX] = 1;
}

// expect fits: proved-for-every-size
// cufix: requires n <= 100000
// cufix: ensures forall i in 0..n: out[i] == 1
__global__ void fits(int *out, int n) {
  if (INDEX < n) out[INDEX] = 1;
}

// Nothing relates the allocation to `n`, so the buffer is taken to be big enough.
// expect size_out_of_sight: proved-for-every-size
// cufix: requires n <= 100000
// cufix: ensures forall i in 0..n: out[i] == 1
__global__ void size_out_of_sight(int *out, int n) {
  if (INDEX < n) out[INDEX] = 1;
}

__device__ const int table[2] = {0, 0};

// expect claims_too_much: unknown
// cufix: ensures forall i in 0..3: table[i] == out[0]
__global__ void claims_too_much(int *out) { out[0] = 0; }

// `keep` may hold on to the address of the count, and `other` may then change it.
// expect count_may_change: unknown
// cufix: ensures out[0] == 5
__global__ void count_may_change(int *out, int count) { out[0] = count; }

void keep(int *), other();

void start(int *out) {
  int count;
  keep(&count);
  count = 5;
  other();
  count_may_change<<<1, 1>>>(out, count);
}

void run(const int *in, int n, size_t bytes) {
  int *four, *some, *sized;
  cudaMalloc(&four, 4 * sizeof(int));
  cudaMalloc(&some, bytes);
  cudaMalloc(&sized, n * sizeof(int));
  stores_far_out<<<1, 4>>>(in, four);
  stores_before_the_start<<<1, 4>>>(some);
  overruns_for_one_size<<<(n + 15) / 16, 16>>>(sized, n);
  fits<<<(n + 15) / 16, 16>>>(sized, n);
  size_out_of_sight<<<(n + 15) / 16, 16>>>(some, n);
  claims_too_much<<<1, 1>>>(four);
}
