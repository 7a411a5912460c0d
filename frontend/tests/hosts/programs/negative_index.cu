// A pointer to the end of an array is indexed backwards.
static void run(int in) {
  int sizes[3] = {5, 40, 29}, *last = sizes + 2;
  k2<<<1, last[-(in % 3)]>>>(2, 0, 0, 1);
}
