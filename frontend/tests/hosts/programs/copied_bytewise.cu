// A pointer is copied one byte at a time, and the copy is written through.
static void copy(void *to, const void *from, int bytes) {
  for (int at = 0; at < bytes; at++) ((char *)to)[at] = ((const char *)from)[at];
}
static void run(int in) {
  int threads = 8, *from = &threads, *to;
  copy(&to, &from, sizeof to);
  *to = 9 + in;
  k2<<<1, threads>>>(2, 0, 0, 1);
}
