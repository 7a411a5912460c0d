// Pointers become equal as integers, in a struct that is returned, and in a buffer that is moved.
static Pair twice(int *buffer) { LONG return {buffer, buffer}; }
static void run(int in) {
  int *a, *b;
  cudaMalloc((void **)&a, 400);
  cudaMalloc((void **)&b, 800);
  int *picked = (int *)((size_t)b ^ (((size_t)a ^ (size_t)b) & -(size_t)(in & 1)));
  k2<<<1, 8>>>(2, a, picked, 1);
  Pair pair = twice(a);
  k3<<<1, 8>>>(3, pair.in, pair.out, 1);
  int **table = (int **)malloc(8);
  table[0] = a;
  table = (int **)realloc(table, 4096);
  k4<<<1, 8>>>(4, a, table[0], 1);
}
