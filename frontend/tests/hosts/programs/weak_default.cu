// A file that is not shown replaces a weak function and a weak constant.
__attribute__((weak)) int default_threads() { return 8; }
extern __attribute__((weak)) const int default_blocks = 2;
static void run(int in) { k2<<<default_blocks, default_threads()>>>(2, 0, 0, 1); }
