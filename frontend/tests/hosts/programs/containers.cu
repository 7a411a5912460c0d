// Options in a map of closures, sizes that are sorted, and buffers in a vector.
#include <algorithm>
#include <functional>
#include <map>
#include <vector>
static void run(int in) {
  int threads = 8, sizes[3] = {30, 20, 10}, *a;
  std::map<int, std::function<void(int)>> options;
  options[1] = [&](int value) { threads = value; };
  threads = 8;
  if (options.count(in)) options[in](9);
  k2<<<1, threads>>>(2, 0, 0, 1);
  std::sort(sizes, sizes + 3);
  cudaMalloc((void **)&a, 400);
  std::vector<int *> buffers(2, a);
  k3<<<1, sizes[0]>>>(3, buffers[0], buffers[1], 1);
}
