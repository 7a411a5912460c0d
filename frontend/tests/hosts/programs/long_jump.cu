// After `longjmp` the launch runs again, with what was stored below it.
#include <setjmp.h>
static jmp_buf again;
static int threads;
static void run(int in) {
  threads = 8;
  int is_second = setjmp(again);
  k2<<<1, threads>>>(2, 0, 0, 1);
  threads = 9;
  if (!is_second) longjmp(again, 1);
}
