// What the verifier shares with the race prover: values that outlive a loop, division, shifts, bits and conflicts.

// expect finds_first: proved-for-this-launch
// cufix: ensures out[0] == (in[0] == 7 ? 0 : in[1] == 7 ? 1 : in[2] == 7 ? 2 : 3)
__global__ void finds_first(const int *in, int *out) {
  int i = 0;
  for (; i < 3; ++i)
    if (in[i] == 7) break;
  out[0] = i;
}

// expect finds_last: contract
// cufix: ensures out[0] == (in[2] == 7 ? 2 : in[1] == 7 ? 1 : in[0] == 7 ? 0 : 3)
__global__ void finds_last(const int *in, int *out) {
  int i = 0;
  for (; i < 3; ++i)
    if (in[i] == 7) break;
  out[0] = i;
}

// expect leaves_two_loops: proved-for-this-launch
// cufix: ensures out[0] == (in[0] ? 100 : in[1] ? 101 : in[2] ? 110 : in[3] ? 111 : 22)
__global__ void leaves_two_loops(const int *in, int *out) {
  int i, j, found = 0;
  for (i = 0; i < 2; ++i)
    for (j = 0; j < 2; ++j)
      if (in[2 * i + j]) {
        found = 100;
        goto done;
      }
done:
  out[0] = found + 10 * i + j;
}

// expect leaves_the_inner_loop: proved-for-this-launch
// cufix: ensures out[0] == (in[0] ? 0 : in[1] ? 1 : 2) + (in[2] ? 0 : in[3] ? 1 : 2)
__global__ void leaves_the_inner_loop(const int *in, int *out) {
  int total = 0;
  for (int i = 0; i < 2; ++i) {
    int j = 0;
    while (j < 2 && !in[2 * i + j]) ++j;
    total += j;
  }
  out[0] = total;
}

// expect divides: proved-for-this-launch
// cufix: requires in[1] > 0
// cufix: ensures out[0] == in[0]
__global__ void divides(const int *in, int *out) { out[0] = in[0] / in[1] * in[1] + in[0] % in[1]; }

// The device gives all ones for a division by zero.
// expect may_divide_by_zero: contract
// cufix: requires in[0] < 100u && in[1] < 100u
// cufix: ensures out[0] < 100u
__global__ void may_divide_by_zero(const unsigned *in, unsigned *out) { out[0] = in[0] / in[1]; }

// expect shifts: proved-for-this-launch
// cufix: ensures out[0] >= 1 && out[0] <= 128
__global__ void shifts(const int *in, int *out) { out[0] = 1 << (in[0] & 7); }

// expect may_shift_too_far: unknown
// cufix: ensures out[0] <= 1
__global__ void may_shift_too_far(const unsigned *in, unsigned *out) { out[0] = 1u >> in[0]; }

// expect parity: proved-for-this-launch
// cufix: ensures out[0] == (in[0] ^ in[1] ^ in[2] ^ in[3])
__global__ void parity(const int *in, int *out) {
  int x = in[threadIdx.x];
  for (int reach = 2; reach > 0; reach /= 2) x ^= __shfl_down_sync(15, x, reach);
  if (threadIdx.x == 0) out[0] = x;
}

// expect adds_by_bits: proved-for-this-launch
// cufix: ensures out[0] == in[0] + in[1]
__global__ void adds_by_bits(const int *in, int *out) { out[0] = (in[0] | in[1]) + (in[0] & in[1]); }

// expect drops_the_carries: contract
// cufix: ensures out[0] == in[0] + in[1]
__global__ void drops_the_carries(const int *in, int *out) { out[0] = in[0] ^ in[1]; }

// expect averages: proved-for-this-launch
// cufix: ensures out[0] == (in[0] + in[1] + in[2] + 1) / 3
__global__ void averages(const float *in, float *out) { out[0] = in[0] / 3 + (in[1] + in[2] + (int)blockDim.x) / 3; }

// expect truncates_twice: contract
// cufix: ensures out[0] == (in[0] + in[1]) / 2
__global__ void truncates_twice(const int *in, int *out) { out[0] = in[0] / 2 + in[1] / 2; }

// An atomic load and a plain one do not conflict.
// expect only_reads: proved-for-this-launch
// cufix: ensures forall i in 0..4: out[i] == in[0]
__global__ void only_reads(int *in, int *out) {
  int seen;
  asm volatile("ld.relaxed.gpu.b32 %0, [%1];" : "=r"(seen) : "l"(in));
  out[threadIdx.x] = threadIdx.x ? in[0] : seen;
}

// expect splits_an_index: proved-for-every-size
// cufix: requires 0 < cols && cols <= 30000 && n <= 1 << 29
// cufix: ensures forall i in 0..n: out[i] == in[i % cols]
__global__ void splits_an_index(const int *in, int *out, int n, int cols) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i / cols * cols + i % cols] = in[i % cols];
}

// expect splits_into_lanes: proved-for-every-size
// cufix: requires n <= 1 << 29
// cufix: ensures forall i in 0..n: out[i] == i % 32
__global__ void splits_into_lanes(int *out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[(i >> 5) * 32 + (i & 31)] = i & 31;
}

// expect searches: proved-for-every-size
// cufix: requires 0 <= n && n <= 1000
// cufix: ensures out[0] == n || in[out[0]] == 7
__global__ void searches(const int *in, int *out, int n) {
  int i = 0;
  while (i < n && in[i] != 7) ++i;
  out[0] = i;
}

// expect searches_in_vain: contract
// cufix: requires 0 <= n && n <= 1000
// cufix: ensures out[0] == n
__global__ void searches_in_vain(const int *in, int *out, int n) {
  int i = 0;
  while (i < n && in[i] != 7) ++i;
  out[0] = i;
}

void run(int *a, int *b, unsigned *u, unsigned *v, float *x, float *y, int n, int cols) {
  finds_first<<<1, 1>>>(a, b);
  finds_last<<<1, 1>>>(a, b);
  leaves_two_loops<<<1, 1>>>(a, b);
  leaves_the_inner_loop<<<1, 1>>>(a, b);
  divides<<<1, 1>>>(a, b);
  may_divide_by_zero<<<1, 1>>>(u, v);
  shifts<<<1, 1>>>(a, b);
  may_shift_too_far<<<1, 1>>>(u, v);
  parity<<<1, 4>>>(a, b);
  adds_by_bits<<<1, 1>>>(a, b);
  drops_the_carries<<<1, 1>>>(a, b);
  averages<<<1, 1>>>(x, y);
  truncates_twice<<<1, 1>>>(a, b);
  only_reads<<<1, 4>>>(a, b);
  splits_an_index<<<(n + 63) / 64, 64>>>(a, b, n, cols);
  splits_into_lanes<<<(n + 63) / 64, 64>>>(a, n);
  searches<<<1, 1>>>(a, b, n);
  searches_in_vain<<<1, 1>>>(a, b, n);
}
