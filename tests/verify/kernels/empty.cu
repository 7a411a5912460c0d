// Each condition that is expected to be unknown holds, but only where there is nothing to do.

// expect no_contents: unknown
// cufix: requires n <= 1000
// cufix: requires forall i in 0..n: in[i] > 255 && in[i] < 0
// cufix: ensures forall i in 0..n: out[i] == in[i]
__global__ void no_contents(const int *in, int *out, int n) {
  for (int i = threadIdx.x; i < n; i += 4) out[i] = 0;
}

// The solver does not know that `expf` is positive.
// expect no_real_contents: unknown
// cufix: requires expf(in[0]) < 0 && out[0] == 1
// cufix: ensures out[0] == 1
__global__ void no_real_contents(const float *in, float *out) { out[1] = in[0]; }

// expect loop_never_runs: unknown
// cufix: requires n <= 0
// cufix: ensures out[0] == 0
__global__ void loop_never_runs(const int *in, int *out, int n) {
  int total = 0;
  // cufix: invariant total == 0
  for (int i = 0; i < n; ++i) total += in[i];
  out[0] = total;
}

// expect nothing_stored: unknown
// cufix: requires in[0] == 0
// cufix: ensures out[0] == old(out[0])
__global__ void nothing_stored(const int *in, int *out) {
  if (in[0] != 0) out[0] = 1;
}

// expect range_backwards: unknown
// cufix: ensures forall i in 4..0: out[i] == 2
__global__ void range_backwards(int *out) { out[threadIdx.x] = 1; }

// expect case_ruled_out: unknown
// cufix: requires n < 0
// cufix: ensures n > 0 ==> out[0] == 2
__global__ void case_ruled_out(int *out, int n) { out[0] = 1; }

// expect one_launch_ruled_out: unknown
// cufix: requires n % 4 == 0
// cufix: ensures out[0] * 4 == n
__global__ void one_launch_ruled_out(int *out, int n) { out[0] = n / 4; }

// expect default_ruled_out: unknown
// cufix: requires n % 4 == 0
// cufix: ensures out[0] * 4 == n
__global__ void default_ruled_out(int *out, int n) { out[0] = n / 4; }

// expect odd_launch_ruled_out: unknown
// cufix: requires n % 4 == 0
// cufix: ensures out[0] * 4 == n
__global__ void odd_launch_ruled_out(int *out, int n) { out[0] = n / 4; }

// expect block_too_big: unknown
// cufix: ensures out[0] == 1
__global__ void __launch_bounds__(2) block_too_big(int *out) { out[threadIdx.x] = 1; }

// The host's own constants skip the loop and the second case, and one of its launches has nothing to do.
// expect skipped_by_the_host: proved-for-this-launch
// cufix: requires n <= 4
// cufix: ensures forall i in 0..n: out[i] == 1
// cufix: ensures n > 4 ==> out[4] == 1
__global__ void skipped_by_the_host(int *out, int n) {
  if (threadIdx.x < n) out[threadIdx.x] = 1;
  for (int i = 4 + threadIdx.x; i < n; i += 4) out[i] = 1;
}

// expect flag_from_the_caller: proved-for-every-size
// cufix: requires flag
// cufix: ensures out[0] == 1
__global__ void flag_from_the_caller(int *out, bool flag) { out[0] = flag; }

void run(int *a, int *b, float *x, float *y, int n, bool flag) {
  flag_from_the_caller<<<1, 1>>>(a, flag);
  no_contents<<<1, 4>>>(a, b, n);
  no_real_contents<<<1, 1>>>(x, y);
  loop_never_runs<<<1, 1>>>(a, b, n);
  nothing_stored<<<1, 1>>>(a, b);
  range_backwards<<<1, 4>>>(a);
  case_ruled_out<<<1, 1>>>(a, n);
  one_launch_ruled_out<<<1, 1>>>(a, 8);
  one_launch_ruled_out<<<1, 1>>>(a, 10);
  default_ruled_out<<<1, 1>>>(a, n > 8 ? n : 10);
  odd_launch_ruled_out<<<1, 1>>>(a, 8);
  odd_launch_ruled_out<<<1, 1>>>(a, 2 * n + 1);
  block_too_big<<<1, 4>>>(a);
  skipped_by_the_host<<<1, 4>>>(a, 0);
  skipped_by_the_host<<<1, 4>>>(a, 3);
}
