// Printing runs the program's own code, and so do a signal and the end of an exception.
#include <ostream>
#include <signal.h>
static int threads, blocks, count;
struct Counter : std::streambuf {
  int overflow(int c) override { return threads++, c; }
};
struct Failure { ~Failure() { count = 5; } };
static void run(int in) {
  Counter counter;
  std::ostream out(&counter);
  signal(SIGUSR1, [](int) { blocks = 3; });
  blocks = 2;
  raise(SIGUSR1);
  k2<<<blocks, 8>>>(2, 0, 0, 1);
  threads = 8;
  out << "ab";
  k3<<<1, threads>>>(3, 0, 0, 1);
  try { throw Failure(); } catch (Failure &) { count = 4; }
  k4<<<1, 8>>>(4, 0, 0, count);
}
