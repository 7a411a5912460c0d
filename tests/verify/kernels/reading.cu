// expect in_a_block_comment: contract
/**
 * Copies a value.
 * cufix: ensures out[0] == in[0]
 */
__global__ void in_a_block_comment(const int *in, int *out) { out[0] = 0; }

// expect continued: contract
// cufix: ensures out[0] == in[0]  // the first
//             && out[1] == in[0]
__global__ void continued(const int *in, int *out) { out[0] = in[0]; }

// expect continued_by_a_product: contract
/* cufix: ensures out[0] == in[0]
                            * 2 */
__global__ void continued_by_a_product(const int *in, int *out) { out[0] = in[0]; }

// expect among_prose: proved-for-this-launch
/*
 * cufix: ensures forall i in 0..2:
 *     out[i] == in[i] \
 *     + 1
 * ------
 * Increments
 * cufix: a tool that reads the `cufix: ensures` above.
 */
__global__ void among_prose(const int *in, int *out) { out[threadIdx.x] = in[threadIdx.x] + 1; }

#define LIMIT 020

// expect same_condition: proved-for-every-size
// cufix: requires n < LIMIT && small > 100 && size - 1 < 8 && out != nullptr
// cufix: ensures n < 16 && small > 100 && 1 <= size && size <= 8
__global__ void same_condition(int *out, unsigned n, unsigned char small, size_t size) { out[0] = n; }

// expect unsigned_is_never_negative: contract
// cufix: requires n >= 0
// cufix: ensures out[0] >= 0
__global__ void unsigned_is_never_negative(int *out, unsigned n) { out[0] = n; }

// expect product_does_not_overflow: proved-for-every-size
// cufix: requires n >= 0 && n * 4 <= 64
// cufix: ensures out[0] <= 16
__global__ void product_does_not_overflow(int *out, int n) { out[0] = n; }

// One launch needs no invariant, but it is a claim all the same.
// expect wrong_invariant: contract
// cufix: ensures out[0] == 3
__global__ void wrong_invariant(int *out) {
  int count = 0;
  // cufix: invariant count < 3
  for (int i = 0; i < 3; ++i) ++count;
  out[0] = count;
}

// expect invariant_of_a_range: unknown
__global__ void invariant_of_a_range(int *out) {
  int steps[] = {1, 2}, total = 0;
  // cufix: invariant total < 0
  for (int step : steps) { total += step; }
  out[0] = total;
}

void run(int *a, int *b, unsigned n, unsigned char small, size_t size, int count) {
  in_a_block_comment<<<1, 1>>>(a, b);
  continued<<<1, 1>>>(a, b);
  continued_by_a_product<<<1, 1>>>(a, b);
  among_prose<<<1, 2>>>(a, b);
  same_condition<<<1, 1>>>(a, n, small, size);
  unsigned_is_never_negative<<<1, 1>>>(a, n);
  product_does_not_overflow<<<1, 1>>>(a, count);
  wrong_invariant<<<1, 1>>>(a);
  invariant_of_a_range<<<1, 1>>>(a);
}
