// Pointers go through `...`, to a setter and to a launcher.
#include <stdarg.h>
static void set_all(int count, ...) {
  va_list list;
  va_start(list, count);
  while (count--) *va_arg(list, int *) = 9;
  va_end(list);
}
static void launch(int threads, ...) {
  va_list list;
  va_start(list, threads);
  int *from = va_arg(list, int *), *to = va_arg(list, int *);
  k2<<<1, threads>>>(2, from, to, 1);
  va_end(list);
}
static void run(int in) {
  int threads = 8, *a;
  cudaMalloc((void **)&a, 400);
  set_all(1, &threads);
  launch(threads, a, a);
}
