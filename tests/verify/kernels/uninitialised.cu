// expect in_one_branch: contract
// cufix: ensures forall i in 0..4: out[i] == in[2 * i] + in[2 * i + 1]
__global__ void in_one_branch(const int *in, int *out) {
  int t = threadIdx.x, total;
  if (t == 0) total = 0;
  for (int k = 0; k < 2; ++k) total += in[2 * t + k];
  out[t] = total;
}

// Each iteration has a variable of its own.
// expect in_each_iteration: contract
// cufix: ensures out[0] == in[0] + in[1]
__global__ void in_each_iteration(const int *in, int *out) {
  for (int k = 0; k < 2; ++k) {
    int total;
    if (k == 0) total = 0;
    out[0] = total += in[k];
  }
}

// expect array_in_each_iteration: contract
// cufix: ensures out[0] == 5
__global__ void array_in_each_iteration(int *out) {
  for (int k = 0; k < 2; ++k) {
    int cells[2];
    cells[k] = 5;
    out[0] = cells[0];
  }
}

struct Total {
  char tag;
  int value;
  __device__ Total(bool clears) { if (clears) value = 0; }
};

// expect in_a_temporary: contract
// cufix: ensures forall i in 0..4: out[i] == 0
__global__ void in_a_temporary(int *out) { out[threadIdx.x] = Total(threadIdx.x == 0).value; }

// expect for_some_size: contract
// cufix: requires 0 <= n && n < 1000
// cufix: ensures out[0] == 1
__global__ void for_some_size(int *out, int n) {
  int seen;
  if (n > 2) seen = 1;
  out[0] = seen;
}

// expect set_before_use: proved-for-this-launch
// cufix: ensures forall i in 0..4: out[i] == in[i] + 1
__global__ void set_before_use(const int *in, int *out) {
  if (threadIdx.x >= 4) return;
  int value, cells[4];
  Total total(true);
  if (in[threadIdx.x] != 0) value = in[threadIdx.x];
  for (int k = 0; k < 4; ++k) cells[k] = 1;
  out[threadIdx.x] = total.value + cells[threadIdx.x] + (in[threadIdx.x] != 0 ? value : 0);
}

void run(int *a, int *b, int n) {
  in_one_branch<<<1, 4>>>(a, b);
  in_each_iteration<<<1, 1>>>(a, b);
  array_in_each_iteration<<<1, 1>>>(a);
  in_a_temporary<<<1, 4>>>(a);
  for_some_size<<<1, 1>>>(a, n);
  set_before_use<<<1, 8>>>(a, b);
}
