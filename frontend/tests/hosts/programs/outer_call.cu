// A recursive call writes the local of the call round it, under the name of its own.
static int *outer;
static void descend(int depth) {
  int threads = 8;
  if (depth == 0) {
    *outer = 9;
    return;
  }
  outer = &threads;
  descend(depth - 1);
  k2<<<1, threads>>>(2, 0, 0, 1);
}
static void run(int in) { descend(in + 1); }
