// An address is rounded by arithmetic, and another is reached by its distance from a third.
static void run(int in) {
  int threads = 8, blocks = 2, other;
  *(int *)(((size_t)&threads + 3) / 4 * 4) = 9 + in;
  long distance = (long)&blocks - (long)&other;
  *(int *)((long)&other + distance) = 3;
  k2<<<blocks, threads>>>(2, 0, 0, 1);
}
